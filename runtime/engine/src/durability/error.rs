use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use solid_protocol::NamespaceId;

use crate::store::{ChunkKey, StoreError};

/// What Workers code is told in place of a database server's error. That names hosts and users, and Workers code often
/// shows its errors to clients.
pub const DATABASE_FAULT: &str = "the store failed, for a reason that is in the server's log";

#[derive(Debug, thiserror::Error)]
pub enum DurabilityError {
    #[error(
        "the state folder {} is in use by another solid-workerd{}; stop it, or choose another folder with --persist-to",
        folder.display(),
        pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default()
    )]
    InUse { folder: PathBuf, pid: Option<u32> },
    #[error(
        "the state folder {} has format {found:?}, but this solid-workerd reads up to format {supported}; use a newer one",
        folder.display()
    )]
    UnknownFormat { folder: PathBuf, found: String, supported: u32 },
    #[error(
        "{} has objects in do/ but no store.sqlite to describe them; restore that file, or choose another folder with \
         --persist-to",
        folder.display()
    )]
    StoreMissing { folder: PathBuf },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{} is {fault}; its object cannot be used until that file is put back", path.display())]
    Damaged { path: PathBuf, fault: &'static str },
    #[error("chunk {} of object {} {fault} in the store", chunk.index, chunk.object.id)]
    DamagedChunk { chunk: ChunkKey, fault: &'static str },
    #[error(
        "{} is the cache of a cluster's node, whose objects are in its database; give --store, or choose another \
         folder with --persist-to",
        folder.display()
    )]
    OnlyACache { folder: PathBuf },
    #[error("the store holds an unfinished copy of {from}; run that `store copy` again")]
    UnfinishedCopy { from: String },
    #[error("{0}")]
    Fetch(Arc<DurabilityError>),
    #[error("the store failed: {0}")]
    Store(#[from] StoreError),
    #[error("cannot recover from the journal: {0}")]
    Recovery(io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("the store has no namespace {}", .0.0)]
    UnknownNamespace(NamespaceId),
    #[error("this process no longer owns its objects in the store")]
    LeaseLost,
}

impl DurabilityError {
    /// Whether the fault is the store's or this node's, and not the object's.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Fetch(cause) => cause.may_pass(),
            _ => matches!(self, Self::Store(_) | Self::LeaseLost),
        }
    }

    /// See [`DATABASE_FAULT`].
    pub fn is_database_fault(&self) -> bool {
        match self {
            Self::Fetch(cause) => cause.is_database_fault(),
            _ => matches!(self, Self::Store(StoreError::Database(_))),
        }
    }

    pub(super) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}

/// Why a commit was not confirmed. The object must be loaded again before it can commit any more.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("the write could not be made durable: {0}")]
    Store(StoreError),
    #[error("the journal is full, because checkpoints are failing: {0}")]
    Full(String),
    #[error("{0}")]
    Damaged(String),
    #[error("an earlier write to this object never reached the journal")]
    Gap,
    #[error("the object has been loaded again since this write")]
    Superseded,
    #[error("this process no longer owns its objects in the store")]
    LeaseLost,
}

impl JournalError {
    /// See [`DurabilityError::may_pass`].
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Full(_) | Self::LeaseLost)
    }
}
