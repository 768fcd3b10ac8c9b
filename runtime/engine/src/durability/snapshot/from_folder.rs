//! Copies a state folder's files while checkpoints write to them, and its journal from the start to the end of that.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use solid_protocol::ObjectKey;
use solid_storage::PAGE_BYTES;

use super::draft::Draft;
use super::{HeldFolder, Snapshot};
use crate::durability::DurabilityError;
use crate::durability::folder::object_file_in;
use crate::store::JournalPosition;

/// The journal is caught up with after this much, so that the server keeps little of it.
const STEP_BYTES: u64 = 16 << 20;

struct Copier<'a> {
    source: &'a dyn HeldFolder,
    draft: Draft,
    journal: File,
    position: JournalPosition,
    bytes_in_step: u64,
    progress: &'a mut dyn FnMut(u64),
}

impl Snapshot {
    /// Its moment is the end of the copy. `path` is a new folder, and `progress` hears of each run of bytes.
    pub fn of_folder(
        source: &dyn HeldFolder,
        path: &Path,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self, DurabilityError> {
        let (draft, journal_path) = (Draft::new(path)?, path.join("records"));
        let journal = File::create_new(&journal_path).map_err(DurabilityError::file(&journal_path))?;
        let mut copier = Copier { source, draft, journal, position: Default::default(), bytes_in_step: 0, progress };
        let mut after = None;
        while let rows @ [.., (last, _)] = &*source.rows(after)? {
            let catalog = source.catalog()?;
            for (key, row) in rows.iter().filter(|(_, row)| row.pages > 0) {
                copier.copy_file(&object_file_in(&source.path(), &catalog, *key)?, *key, row.pages)?;
            }
            copier.draft.save_rows(rows)?;
            copier.catch_up()?;
            after = Some(*last);
        }
        copier.catch_up()?;
        let Copier { mut draft, mut journal, .. } = copier;
        // These only grow, so they cover all that came before.
        draft.save_facets(|after| source.facets(after))?;
        draft.save_imports(|after, last| source.imports(after, last))?;
        let catalog = source.catalog()?;
        journal.rewind().map_err(DurabilityError::file(&journal_path))?;
        draft.replay(BufReader::new(journal))?;
        std::fs::remove_file(&journal_path).map_err(DurabilityError::file(journal_path))?;
        draft.finish(catalog)
    }
}

impl Copier<'_> {
    fn copy_file(&mut self, from: &Path, key: ObjectKey, pages: u32) -> Result<(), DurabilityError> {
        let (mut copy, wanted_bytes) = (self.draft.create(key, pages)?, u64::from(pages) * PAGE_BYTES as u64);
        let original = match File::open(from) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.draft.note_short(key, 0, DurabilityError::Damaged { path: from.into(), fault: "missing" });
                return Ok(());
            }
            opened => opened.map_err(DurabilityError::file(from))?,
        };
        let mut copied_bytes = 0;
        while copied_bytes < wanted_bytes {
            let mut step = (&original).take(STEP_BYTES.min(wanted_bytes - copied_bytes));
            let step_bytes = io::copy(&mut step, &mut copy).map_err(DurabilityError::file(self.draft.path_of(key)))?;
            if step_bytes == 0 {
                let damage =
                    DurabilityError::Damaged { path: from.into(), fault: "shorter than the last checkpoint left it" };
                self.draft.note_short(key, (copied_bytes / PAGE_BYTES as u64) as u32, damage);
                break;
            }
            copied_bytes += step_bytes;
            (self.progress)(step_bytes);
            self.bytes_in_step += step_bytes;
            if self.bytes_in_step >= STEP_BYTES {
                self.catch_up()?;
            }
        }
        Ok(())
    }

    /// Ends with a whole batch.
    fn catch_up(&mut self) -> Result<(), DurabilityError> {
        self.bytes_in_step = 0;
        let last_batch = self.source.last_batch()?;
        while let Some((position, bytes)) = self.source.journal(self.position, last_batch)? {
            self.journal.write_all(&bytes).map_err(DurabilityError::file(&*self.draft.folder.path))?;
            self.position = position;
        }
        Ok(())
    }
}
