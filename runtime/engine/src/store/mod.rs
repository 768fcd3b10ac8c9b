//! What the engine needs of a database. A back end is only its SQL: batching, retries and recovery are written once,
//! in [`crate::durability`].
//!
//! Every method blocks. Each write is one transaction, durable when it returns `Ok`. After an `Err` it may have
//! committed or not.

mod embedded;
mod history_file;
mod part_files;
mod search;
mod shared;

use std::io::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use solid_protocol::{NamespaceId, ObjectKey};

pub use embedded::EmbeddedStore;
pub use search::{KeyRange, Search};
pub use shared::{Chunk, ChunkHash, ChunkKey, Member, NodeId, PlacementRow, SharedStore, Standing};

/// The most keys, rows or chunks to pass in one call. The journal may share a connection, and wait meanwhile.
pub const ROWS_PER_CALL: usize = 512;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    /// What a database server, or the way to it, reported. It never holds a password.
    #[error("{0}")]
    Database(String),
    #[error("this node is no longer a member of the cluster")]
    Fenced,
}

/// One row of the journal. A batch is stored as parts that count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JournalPosition {
    pub batch: u64,
    pub part: u32,
}

/// An object as of its last checkpoint. The journal may know better.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectRow {
    pub name: Option<Arc<str>>,
    /// The last delta that the base file holds.
    pub seq: u64,
    pub pages: u32,
    pub alarm_ms: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FacetRow {
    pub key: ObjectKey,
    pub parent: u32,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamespaceRow {
    pub id: NamespaceId,
    pub worker: String,
    pub class: String,
    /// The name that the class had before its last rename.
    pub former_class: Option<String>,
    pub unique_key: String,
    /// Where its objects' files are, under `do/`.
    pub folder: String,
    pub retired: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogRows {
    /// In order of id.
    pub namespaces: Vec<NamespaceRow>,
    /// The Worker and tag of each migration that has been applied.
    pub migrations: Vec<(String, String)>,
}

/// A key of at most 80 bytes and its value, in the table of what imports leave beside the objects.
pub type ImportRow = (Vec<u8>, Vec<u8>);

/// Sorts after every key of an [`ImportRow`].
pub const LAST_IMPORT_KEY: &[u8] = &[u8::MAX; 80];

/// It names no key twice.
#[derive(Clone, Copy, Debug)]
pub enum ImportChange<'a> {
    /// A key that has a row keeps it, so the first of several writers wins.
    Add(&'a [ImportRow]),
    Put(&'a [ImportRow]),
    Delete(&'a [Vec<u8>]),
}

/// A key and its value, which is under a megabyte.
pub type HistoryRow = (Vec<u8>, Vec<u8>);

pub const MAX_HISTORY_KEY_BYTES: usize = 43;

pub trait Store: Send + Sync {
    /// Commits batch number `batch`. Each `write` that `fill` makes becomes one part.
    fn append(&self, batch: u64, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<(), StoreError>;

    /// The last batch that committed, trimmed or not; 0 if none has. It waits out any `append` whose fate is open.
    fn last_batch(&self) -> Result<u64, StoreError>;

    /// The first part of the journal after `position`.
    fn part_after(&self, position: JournalPosition) -> Result<Option<(JournalPosition, Vec<u8>)>, StoreError>;

    /// Deletes every batch up to and including `batch`.
    fn trim(&self, batch: u64) -> Result<(), StoreError>;

    fn object(&self, key: ObjectKey) -> Result<Option<ObjectRow>, StoreError>;

    /// The rows that exist, in any order.
    fn objects(&self, keys: &[ObjectKey]) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        keys.iter().filter_map(|key| self.object(*key).map(|row| Some((*key, row?))).transpose()).collect()
    }

    /// Up to `limit` keys in ascending order, starting after `after`.
    fn object_keys(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<ObjectKey>, StoreError>;

    /// The first keys that match and have any pages, in ascending order.
    fn find_objects(&self, search: &Search) -> Result<Vec<ObjectKey>, StoreError>;

    /// How many objects have any pages, not counting facets, and how many pages there are in all.
    fn count_objects(&self, range: KeyRange) -> Result<(i64, i64), StoreError>;

    fn objects_with_alarms(&self) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError>;

    fn save_objects(&self, objects: &[(ObjectKey, ObjectRow)]) -> Result<(), StoreError>;

    /// The number of `parent`'s facet of this name. It is given out on first use, and never changes.
    fn facet_number(&self, parent: ObjectKey, name: &str) -> Result<u32, StoreError>;

    /// The name and number of each facet that `parent` has ever had.
    fn facets_of(&self, parent: ObjectKey) -> Result<Vec<(String, u32)>, StoreError>;

    /// Up to `limit` facets with their names and their parents' numbers, in order of key, starting after `after`.
    fn facet_rows(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<FacetRow>, StoreError>;

    /// Adds facets under the numbers that another store gave them.
    fn save_facets(&self, facets: &[FacetRow]) -> Result<(), StoreError>;

    /// The rows that exist, in any order.
    fn import_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<ImportRow>, StoreError>;

    /// Up to `limit` rows in order of key, starting after `after` and ending with `last`.
    fn import_range(&self, after: &[u8], last: &[u8], limit: u32) -> Result<Vec<ImportRow>, StoreError>;

    fn change_import_rows(&self, change: ImportChange) -> Result<(), StoreError>;

    /// Up to `limit` keys from `first` to `last`, in order.
    fn history_keys(&self, first: &[u8], last: &[u8], limit: u32) -> Result<Vec<Vec<u8>>, StoreError>;

    /// The rows that exist, in any order.
    fn history_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<HistoryRow>, StoreError>;

    /// Adds or replaces a few megabytes of rows. If it is cut short, those that it stored have the lowest keys.
    fn put_history(&self, rows: &[HistoryRow]) -> Result<(), StoreError>;

    /// It need not be atomic.
    fn delete_history(&self, keys: &[Vec<u8>]) -> Result<(), StoreError>;

    /// Whether every process that has had the journal of `node`, or else this process's own, has vouched for it.
    fn is_vouched_for(&self, node: Option<NodeId>) -> Result<bool, StoreError>;

    /// Says that this process stores a journal's history before it folds any of it, or takes that back.
    fn vouch_for(&self, node: Option<NodeId>, is_sound: bool) -> Result<(), StoreError>;

    fn catalog(&self) -> Result<CatalogRows, StoreError>;

    /// Stores `catalog`, unless what is stored is no longer `before`. Says whether it did.
    fn save_catalog(&self, before: &CatalogRows, catalog: &CatalogRows) -> Result<bool, StoreError>;
}
