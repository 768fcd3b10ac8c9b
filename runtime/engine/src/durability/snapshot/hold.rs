//! Keeps the journal of a state folder from being trimmed before a copier has read it.
//!
//! Checkpoints go on and free their memory as ever. Only the rows on disk stay, and recovery would fold them again.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;

use super::{Part, Rows};
use crate::durability::shared::Shared;
use crate::durability::{Durability, DurabilityError};
use crate::store::{CatalogRows, FacetRow, ImportRow, JournalPosition, ROWS_PER_CALL, Store, StoreError};

/// A copier that falls this far behind the checkpoints loses its hold.
const MAX_UNREAD_BYTES: u64 = 1 << 30;
const BYTES_PER_READ: usize = 1 << 20;

#[derive(Default)]
pub(in crate::durability) struct Holds(Mutex<State>);

#[derive(Default)]
struct State {
    readers: FxHashMap<u64, Reader>,
    last_number: u64,
    folded_batch: u64,
    trimmed_batch: u64,
}

#[derive(Default)]
struct Reader {
    read_batch: u64,
    /// The last batch and the size of each checkpoint that it has not read to the end.
    unread: VecDeque<(u64, u64)>,
}

impl Holds {
    /// For a checkpoint that has folded `bytes` of the journal, up to `batch`.
    pub fn trim(&self, store: &dyn Store, batch: u64, bytes: u64) -> Result<(), StoreError> {
        let mut state = self.0.lock();
        state.folded_batch = batch;
        if state.readers.is_empty() {
            return store.trim(batch).map(|()| state.trimmed_batch = batch);
        }
        state.readers.retain(|_, Reader { read_batch, unread }| {
            unread.retain(|(last, _)| last > read_batch);
            let keeps_up = unread.iter().map(|(_, bytes)| bytes).sum::<u64>() <= MAX_UNREAD_BYTES;
            unread.push_back((batch, bytes));
            keeps_up
        });
        state.trim_what_is_read(store)
    }
}

impl State {
    fn trim_what_is_read(&mut self, store: &dyn Store) -> Result<(), StoreError> {
        let batch = self.readers.values().map(|reader| reader.read_batch).fold(self.folded_batch, u64::min);
        if batch > self.trimmed_batch {
            store.trim(batch)?;
            self.trimmed_batch = batch;
        }
        Ok(())
    }
}

/// Each change that a file lacks when this is made is in the journal until it has been read through this.
pub struct Hold {
    shared: Arc<Shared>,
    number: u64,
}

impl Durability {
    /// For a state folder. It fails if an object's file is damaged, because that object's changes are kept elsewhere.
    pub fn hold_journal(&self) -> Result<Hold, DurabilityError> {
        let mut state = self.shared.holds.0.lock();
        state.last_number += 1;
        let number = state.last_number;
        state.readers.insert(number, Reader::default());
        drop(state);
        let hold = Hold { shared: self.shared.clone(), number };
        let has_stranded = self.shared.ledger.lock().objects.values().any(|account| account.is_stranded);
        if has_stranded {
            self.checkpoint()?;
        }
        Ok(hold)
    }
}

/// What a copier asks of the process that has the state folder. It reads the objects' files for itself.
pub trait HeldFolder {
    /// The next few, in order of key.
    fn rows(&self, after: Option<ObjectKey>) -> Result<Rows, StoreError>;
    fn facets(&self, after: Option<ObjectKey>) -> Result<Vec<FacetRow>, StoreError>;
    fn imports(&self, after: &[u8], last: &[u8]) -> Result<Vec<ImportRow>, StoreError>;
    fn catalog(&self) -> Result<CatalogRows, StoreError>;
    fn last_batch(&self) -> Result<u64, StoreError>;
    /// The next parts up to the end of `last_batch`, as one. What comes before `after` may then be trimmed.
    fn journal(&self, after: JournalPosition, last_batch: u64) -> Result<Option<Part>, StoreError>;
    fn path(&self) -> PathBuf;
}

impl HeldFolder for Hold {
    fn rows(&self, after: Option<ObjectKey>) -> Result<Rows, StoreError> {
        self.shared.store.objects(&self.shared.store.object_keys(after, ROWS_PER_CALL as u32)?)
    }

    fn facets(&self, after: Option<ObjectKey>) -> Result<Vec<FacetRow>, StoreError> {
        self.shared.store.facet_rows(after, ROWS_PER_CALL as u32)
    }

    fn imports(&self, after: &[u8], last: &[u8]) -> Result<Vec<ImportRow>, StoreError> {
        self.shared.store.import_range(after, last, ROWS_PER_CALL as u32)
    }

    fn catalog(&self) -> Result<CatalogRows, StoreError> {
        self.shared.store.catalog()
    }

    fn last_batch(&self) -> Result<u64, StoreError> {
        self.shared.store.last_batch()
    }

    fn journal(&self, after: JournalPosition, last_batch: u64) -> Result<Option<Part>, StoreError> {
        let (mut position, mut bytes) = (after, Vec::new());
        while bytes.len() < BYTES_PER_READ
            && let Some((next, part)) = self.shared.store.part_after(position)?
            && next.batch <= last_batch
        {
            position = next;
            bytes.extend(part);
        }
        // Checked last, since a hold that lapsed meanwhile may have left a gap in what was read.
        let mut state = self.shared.holds.0.lock();
        let lapsed = || io::Error::other("the server writes faster than its journal can be copied");
        state.readers.get_mut(&self.number).ok_or_else(lapsed)?.read_batch = position.batch.saturating_sub(1);
        Ok((position != after).then_some((position, bytes)))
    }

    fn path(&self) -> PathBuf {
        self.shared.folder.path.to_path_buf()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut state = self.shared.holds.0.lock();
        state.readers.remove(&self.number);
        // If this fails, the next checkpoint does it.
        _ = state.trim_what_is_read(&*self.shared.store);
    }
}
