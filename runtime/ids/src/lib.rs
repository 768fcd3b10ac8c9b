//! Imported objects keep the ids that another key gave them.
//!
//! A class with such objects has a table in the store, from names to ids. Until its import is finished, each name is
//! entered there before its id is given out, and the first entry wins: so all threads and nodes agree, for good.
//! `docs/imported-ids.md` has the rules. Every call here blocks.

mod client;
mod kv_export;
mod lookup;
mod recording;
pub mod remote;
mod resolver;
mod rows;
mod table;
#[cfg(test)]
mod tests;
mod thread_ids;
mod transfer;

use solid_engine::durability::DurabilityError;
use solid_protocol::{IdFactory, JURISDICTIONS, NamespaceId, ObjectId};

pub use client::{MigrationWorker, NAMES_PER_CALL, SECRET_VARIABLE, URL_VARIABLE};
pub use kv_export::Exported;
pub use lookup::ImportedIds;
pub use recording::Learned;
pub use rows::{ClassRecord, Name, Origin};
pub use table::IdTable;
pub use thread_ids::ThreadIds;

/// A longer name cannot be entered in the table. It is Cloudflare's limit on a whole URL.
pub const MAX_NAME_BYTES: usize = 16 * 1024;

/// What to do about imported objects whose names are not known.
pub const ADVICE: &str = "Serve with SOLID_WORKERD_MIGRATION_URL and SOLID_WORKERD_MIGRATION_SECRET, which lead to the \
    Worker that `solid-workerd import worker` writes, and each name is looked up on its first use. Or give the names to \
    `solid-workerd import names`. If the objects came from newUniqueId(), say so with `solid-workerd import finish`.";

#[derive(Clone, Debug)]
pub struct Class {
    pub namespace: NamespaceId,
    /// What its own ids derive from.
    pub unique_key: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignId {
    pub id: ObjectId,
    pub name: Option<String>,
    /// `None` if it is not known, and empty if there is none.
    pub jurisdiction: Option<String>,
}

/// None of these holds the secret.
#[derive(Debug, thiserror::Error)]
pub enum IdsError {
    #[error(transparent)]
    Store(#[from] DurabilityError),
    #[error("the table of imported ids is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Refused(String),
    /// Trying again may help.
    #[error("the migration Worker failed: {0}")]
    WorkerFailed(String),
    #[error("the migration Worker refused: {0}")]
    WorkerRefused(String),
    #[error("{0}")]
    Export(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

impl IdsError {
    /// Whether the other objects of the class would fail too.
    pub fn is_lasting(&self) -> bool {
        !matches!(self, Self::WorkerFailed(_) | Self::Export(_))
    }
}

type Result<T> = std::result::Result<T, IdsError>;

/// Whether the key gives this id, in any jurisdiction.
pub fn is_own(unique_key: &str, id: ObjectId) -> bool {
    JURISDICTIONS.iter().any(|jurisdiction| IdFactory::in_jurisdiction(unique_key, jurisdiction).has_made(id))
}
