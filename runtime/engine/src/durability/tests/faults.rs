//! The real store and the real files, with a failure or a crash at a chosen step, and a disk that can lose power.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use solid_protocol::ObjectKey;
use solid_storage::{PAGE_BYTES, PageSink};

use crate::durability::disk::{Disk, LocalDisk};
use crate::durability::folder::StateFolder;
use crate::durability::{Durability, Options};
use crate::store::{
    CatalogRows, EmbeddedStore, FacetRow, HistoryRow, ImportChange, ImportRow, JournalPosition, NodeId, ObjectRow,
    Store, StoreError,
};

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One step fails.
    Error,
    /// The process dies. What it wrote stays, synced or not.
    Kill,
    /// The process dies, and any part of what it did not sync is lost.
    PowerCut,
}

enum Change {
    Resize(usize),
    Sector(usize, Vec<u8>),
}

#[derive(Default)]
struct FileState {
    synced: Option<Vec<u8>>,
    unsynced: Vec<Change>,
}

impl FileState {
    /// Applies the unsynced changes that `keep` picks, and forgets the rest.
    fn flush(&mut self, mut keep: impl FnMut() -> bool) {
        let bytes = self.synced.get_or_insert_default();
        for change in self.unsynced.drain(..).filter(|_| keep()) {
            match change {
                Change::Resize(length) => bytes.resize(length, 0),
                Change::Sector(offset, data) => {
                    bytes.resize(bytes.len().max(offset + SECTOR_BYTES), 0);
                    bytes[offset..][..SECTOR_BYTES].copy_from_slice(&data);
                }
            }
        }
    }
}

#[derive(Default)]
struct State {
    /// The fault, and how many steps succeed before it.
    planned: Option<(Fault, u32)>,
    crash: Option<Fault>,
    files: BTreeMap<PathBuf, FileState>,
}

/// Outlives each process that runs on it.
#[derive(Clone, Default)]
pub struct Machine(Arc<Mutex<State>>);

impl Machine {
    pub fn start(&self, folder: &Path, options: Options) -> (Arc<Durability>, Arc<EmbeddedStore>) {
        let folder = StateFolder::open(folder).unwrap();
        let store = Arc::new(EmbeddedStore::open(&folder.store()).unwrap());
        let disk = Faulty { machine: self.clone(), real: LocalDisk::new(&folder.objects()).unwrap() };
        let faulty_store = Faulty { machine: self.clone(), real: store.clone() };
        (Durability::start(folder, Arc::new(faulty_store), Arc::new(disk), options).unwrap(), store)
    }

    /// Returns the plan that this replaces, if its step never came.
    pub fn plan(&self, plan: Option<(Fault, u32)>) -> Option<(Fault, u32)> {
        std::mem::replace(&mut self.0.lock().planned, plan)
    }

    pub fn crash(&self, how: Fault) {
        self.0.lock().crash = Some(how);
    }

    pub fn has_crashed(&self) -> bool {
        self.0.lock().crash.is_some()
    }

    pub fn reboot(&self, random: &mut fastrand::Rng) {
        let mut state = self.0.lock();
        if state.crash.take() != Some(Fault::PowerCut) {
            return;
        }
        for (path, file) in &mut state.files {
            if file.synced.is_none() && random.bool() {
                file.unsynced.clear();
                fs::remove_file(path).ok();
                continue;
            }
            let kept_percent = random.choice([0, 50, 95]).unwrap();
            file.flush(|| random.u8(..100) < kept_percent);
            fs::write(path, file.synced.as_ref().unwrap()).unwrap();
        }
    }

    fn step(&self) -> io::Result<()> {
        let mut state = self.0.lock();
        match &mut state.planned {
            Some((fault, 0)) => {
                state.crash = Some(*fault).filter(|fault| *fault != Fault::Error).or(state.crash);
                state.planned = None;
                return Err(io::ErrorKind::StorageFull.into());
            }
            Some((_, steps)) => *steps -= 1,
            None => {}
        }
        if state.crash.is_some() { Err(io::Error::other("the process is dead")) } else { Ok(()) }
    }

    /// A write can fail before it takes effect, or after.
    fn around<E: From<io::Error>>(&self, write: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        self.step()?;
        write()?;
        Ok(self.step()?)
    }

    fn note(&self, path: &Path, changes: impl IntoIterator<Item = Change>) {
        self.0.lock().files.entry(path.into()).or_default().unsynced.extend(changes);
    }
}

struct Faulty<T> {
    machine: Machine,
    real: T,
}

impl Disk for Faulty<LocalDisk> {
    fn open(&self, path: &Path) -> io::Result<Box<dyn PageSink>> {
        self.machine.step()?;
        self.machine.note(path, []);
        Ok(Box::new(Faulty { machine: self.machine.clone(), real: (path.to_owned(), self.real.open(path)?) }))
    }

    /// As on Linux, a sync that fails drops its pages, and the next one does not write them.
    fn sync(&self, paths: &[PathBuf]) -> io::Result<()> {
        let outcome = self.machine.step();
        if !self.machine.has_crashed() {
            let mut state = self.machine.0.lock();
            paths.iter().for_each(|path| state.files.get_mut(path).unwrap().flush(|| outcome.is_ok()));
        }
        outcome.and_then(|()| self.machine.step())
    }
}

impl PageSink for Faulty<(PathBuf, Box<dyn PageSink>)> {
    fn pages(&self) -> u32 {
        self.real.1.pages()
    }

    fn set_pages(&mut self, pages: u32) -> io::Result<()> {
        self.machine.step()?;
        self.machine.note(&self.real.0, [Change::Resize(pages as usize * PAGE_BYTES)]);
        self.real.1.set_pages(pages)
    }

    /// A run can stop after any of its pages.
    fn write_pages(&mut self, first_page: u32, pages: &[[u8; PAGE_BYTES]]) -> io::Result<()> {
        for (content, page) in pages.iter().zip(first_page..) {
            self.machine.step()?;
            let offsets = (page as usize * PAGE_BYTES..).step_by(SECTOR_BYTES);
            let sectors = content.chunks(SECTOR_BYTES).zip(offsets).map(|(data, at)| Change::Sector(at, data.into()));
            self.machine.note(&self.real.0, sectors);
            self.real.1.write_pages(page, std::slice::from_ref(content))?;
        }
        Ok(())
    }
}

impl Store for Faulty<Arc<EmbeddedStore>> {
    fn append(&self, batch: u64, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<(), StoreError> {
        self.machine.around(|| self.real.append(batch, &|parts| fill(parts).and_then(|()| self.machine.step())))
    }

    fn last_batch(&self) -> Result<u64, StoreError> {
        if self.machine.has_crashed() {
            self.machine.step()?;
        }
        self.real.last_batch()
    }

    fn trim(&self, batch: u64) -> Result<(), StoreError> {
        self.machine.around(|| self.real.trim(batch))
    }

    fn save_objects(&self, objects: &[(ObjectKey, ObjectRow)]) -> Result<(), StoreError> {
        self.machine.around(|| self.real.save_objects(objects))
    }

    fn part_after(&self, position: JournalPosition) -> Result<Option<(JournalPosition, Vec<u8>)>, StoreError> {
        self.real.part_after(position)
    }

    fn object(&self, key: ObjectKey) -> Result<Option<ObjectRow>, StoreError> {
        self.real.object(key)
    }

    fn object_keys(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<ObjectKey>, StoreError> {
        self.real.object_keys(after, limit)
    }

    fn find_objects(&self, search: &crate::store::Search) -> Result<Vec<ObjectKey>, StoreError> {
        self.real.find_objects(search)
    }

    fn count_objects(&self, range: crate::store::KeyRange) -> Result<(i64, i64), StoreError> {
        self.real.count_objects(range)
    }

    fn objects_with_alarms(&self) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        self.real.objects_with_alarms()
    }

    fn facet_number(&self, parent: ObjectKey, name: &str) -> Result<u32, StoreError> {
        self.real.facet_number(parent, name)
    }

    fn facets_of(&self, parent: ObjectKey) -> Result<Vec<(String, u32)>, StoreError> {
        self.real.facets_of(parent)
    }

    fn facet_rows(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<FacetRow>, StoreError> {
        self.real.facet_rows(after, limit)
    }

    fn save_facets(&self, facets: &[FacetRow]) -> Result<(), StoreError> {
        self.real.save_facets(facets)
    }

    fn import_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<ImportRow>, StoreError> {
        self.real.import_rows(keys)
    }

    fn import_range(&self, after: &[u8], last: &[u8], limit: u32) -> Result<Vec<ImportRow>, StoreError> {
        self.real.import_range(after, last, limit)
    }

    fn change_import_rows(&self, change: ImportChange) -> Result<(), StoreError> {
        self.real.change_import_rows(change)
    }

    fn history_keys(&self, first: &[u8], last: &[u8], limit: u32) -> Result<Vec<Vec<u8>>, StoreError> {
        self.real.history_keys(first, last, limit)
    }

    fn history_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<HistoryRow>, StoreError> {
        self.real.history_rows(keys)
    }

    /// In two halves, as a database may.
    fn put_history(&self, rows: &[HistoryRow]) -> Result<(), StoreError> {
        rows.chunks(rows.len().div_ceil(2)).try_for_each(|rows| self.machine.around(|| self.real.put_history(rows)))
    }

    fn delete_history(&self, keys: &[Vec<u8>]) -> Result<(), StoreError> {
        keys.chunks(keys.len().div_ceil(2)).try_for_each(|keys| self.machine.around(|| self.real.delete_history(keys)))
    }

    fn is_vouched_for(&self, node: Option<NodeId>) -> Result<bool, StoreError> {
        self.real.is_vouched_for(node)
    }

    fn vouch_for(&self, node: Option<NodeId>, is_sound: bool) -> Result<(), StoreError> {
        self.machine.around(|| self.real.vouch_for(node, is_sound))
    }

    fn catalog(&self) -> Result<CatalogRows, StoreError> {
        self.real.catalog()
    }

    fn save_catalog(&self, before: &CatalogRows, catalog: &CatalogRows) -> Result<bool, StoreError> {
        self.real.save_catalog(before, catalog)
    }
}
