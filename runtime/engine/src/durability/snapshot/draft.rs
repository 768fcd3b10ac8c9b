//! A snapshot while it is made: images that may be of different moments, and journals that bring them to one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;
use solid_storage::{Base, Image, PAGE_BYTES};

use super::Snapshot;
use crate::durability::disk::{create_file, open_base_file};
use crate::durability::folder::StateFolder;
use crate::durability::ledger::Account;
use crate::durability::record::Record;
use crate::durability::{Durability, DurabilityError};
use crate::store::{
    CatalogRows, EmbeddedStore, FacetRow, ImportChange, ImportRow, LAST_IMPORT_KEY, ObjectRow, Store, StoreError,
};

/// How much of a journal is in memory at once.
const FOLD_BYTES: u64 = 16 << 20;

pub(super) struct Draft {
    pub store: EmbeddedStore,
    pub folder: StateFolder,
    /// Images that had fewer pages than their rows count: how many, and what to say unless a journal cuts them too.
    short: FxHashMap<ObjectKey, (u32, DurabilityError)>,
}

/// It needs no catalog, which is read last.
pub(super) fn file_of(folder: &StateFolder, ObjectKey { namespace, id, facet }: ObjectKey) -> PathBuf {
    folder.objects().join(format!("{}.{id}.{facet}", namespace.0))
}

impl Draft {
    pub fn new(path: &Path) -> Result<Self, DurabilityError> {
        let folder = StateFolder::open(path)?;
        Ok(Self { store: EmbeddedStore::open(&folder.store())?, folder, short: FxHashMap::default() })
    }

    pub fn path_of(&self, key: ObjectKey) -> PathBuf {
        file_of(&self.folder, key)
    }

    /// At its full length, whatever is then written to it.
    pub fn create(&self, key: ObjectKey, pages: u32) -> Result<File, DurabilityError> {
        let path = self.path_of(key);
        let sized = |file: File| file.set_len(u64::from(pages) * PAGE_BYTES as u64).map(|()| file);
        create_file(&path).and_then(sized).map_err(DurabilityError::file(path))
    }

    pub fn note_short(&mut self, key: ObjectKey, pages: u32, damage: DurabilityError) {
        self.short.entry(key).or_insert((pages, damage));
    }

    /// Each image must be at least as new as its row.
    pub fn save_rows(&self, rows: &[(ObjectKey, ObjectRow)]) -> Result<(), DurabilityError> {
        Ok(self.store.save_objects(rows)?)
    }

    pub fn save_facets(
        &self,
        mut page_after: impl FnMut(Option<ObjectKey>) -> Result<Vec<FacetRow>, StoreError>,
    ) -> Result<(), DurabilityError> {
        let mut after = None;
        while let facets @ [.., last] = &*page_after(after)? {
            self.store.save_facets(facets)?;
            after = Some(last.key);
        }
        Ok(())
    }

    /// A server only adds rows, and a row needs only those whose keys have a lower first byte. So those are read later.
    pub fn save_imports(
        &self,
        mut page_of: impl FnMut(&[u8], &[u8]) -> Result<Vec<ImportRow>, StoreError>,
    ) -> Result<(), DurabilityError> {
        if page_of(&[], LAST_IMPORT_KEY)?.is_empty() {
            return Ok(());
        }
        let last_key_of = |first_byte: u8| [&[first_byte], &LAST_IMPORT_KEY[1..]].concat();
        for first_byte in (0..=u8::MAX).rev() {
            let mut after = first_byte.checked_sub(1).map(last_key_of).unwrap_or_default();
            while let rows @ [.., (key, _)] = &*page_of(&after, &last_key_of(first_byte))? {
                self.store.change_import_rows(ImportChange::Put(rows))?;
                after.clone_from(key);
            }
        }
        Ok(())
    }

    /// For once all rows are saved.
    pub fn replay(&mut self, mut journal: impl BufRead) -> Result<(), DurabilityError> {
        let scratch_folder = self.folder.path.clone();
        let (mut accounts, mut weight_bytes) = (BTreeMap::new(), 0);
        while !journal.fill_buf().map_err(DurabilityError::Recovery)?.is_empty() {
            let mut record = Record::read(&mut journal, &scratch_folder).map_err(DurabilityError::Recovery)?;
            let account = match accounts.entry(record.key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Account::new(self.store.object(record.key)?.unwrap_or_default())),
            };
            record.delta.take_if(|delta| delta.header().seq <= account.row.seq);
            account.check_follows(&record).map_err(DurabilityError::Recovery)?;
            account.apply(&record, 0);
            weight_bytes += record.weight_bytes();
            if let Some(delta) = &record.delta {
                let kept_pages = delta.header().kept_pages;
                if self.short.get(&record.key).is_some_and(|(pages, _)| kept_pages <= *pages) {
                    self.short.remove(&record.key);
                }
            }
            if weight_bytes >= FOLD_BYTES {
                self.fold(std::mem::take(&mut accounts), &scratch_folder)?;
                weight_bytes = 0;
            }
        }
        self.fold(accounts, &scratch_folder)
    }

    fn fold(&self, accounts: BTreeMap<ObjectKey, Account>, scratch_folder: &Arc<Path>) -> Result<(), DurabilityError> {
        let mut rows = Vec::new();
        for (key, Account { mut row, tail, .. }) in accounts {
            if let Some(last) = tail.last().map(|delta| delta.header()) {
                let path = self.path_of(key);
                let base = Base { path: path.clone(), seq: row.seq, pages: row.pages };
                let image = Image::new(base, tail, scratch_folder.clone());
                let folded: io::Result<()> = open_base_file(&path).and_then(|mut file| image.fold_into(&mut *file));
                folded.map_err(DurabilityError::file(path))?;
                (row.seq, row.pages) = (last.seq, last.pages);
            }
            rows.push((key, row));
        }
        self.save_rows(&rows)
    }

    pub fn finish(self, catalog: CatalogRows) -> Result<Snapshot, DurabilityError> {
        crate::durability::copy::refuse_unfinished(&catalog)?;
        if let Some((_, damage)) = self.short.into_values().next() {
            return Err(damage);
        }
        let path = self.folder.path.clone();
        drop((self.store, self.folder));
        Ok(Snapshot { durability: Durability::open(path, Default::default())?, catalog })
    }
}
