//! What the callers' threads, the journal's and the checkpoint's have in common.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use solid_protocol::ObjectKey;
use solid_storage::{Base, Delta, Image};

use super::backlog::Backlog;
use super::checkpoint::Checkpoints;
use super::disk::Disk;
use super::folder::StateFolder;
use super::history::History;
use super::journal::Queue;
use super::known::KnownObjects;
use super::lease::Lease;
use super::ledger::Ledger;
use super::remote::Remote;
use super::snapshot::Holds;
use super::{DurabilityError, Options, copy};
use crate::store::{CatalogRows, ObjectRow, Store};

pub(super) struct Shared {
    pub options: Options,
    pub store: Arc<dyn Store>,
    pub disk: Arc<dyn Disk>,
    pub catalog: RwLock<CatalogRows>,
    /// Never held across I/O.
    pub ledger: Arc<Mutex<Ledger>>,
    pub known: KnownObjects,
    pub queue: Queue,
    pub backlog: Backlog,
    pub checkpoints: Checkpoints,
    pub holds: Holds,
    pub history: History,
    pub lease: Lease,
    /// With a store that nodes share.
    pub remote: Option<Remote>,
    /// Last, so that its lock is given up after the store has closed.
    pub folder: StateFolder,
}

impl Shared {
    pub fn new(
        folder: StateFolder,
        store: Arc<dyn Store>,
        disk: Arc<dyn Disk>,
        options: Options,
        ledger: Ledger,
        remote: Option<Remote>,
    ) -> Result<Arc<Self>, DurabilityError> {
        let catalog = store.catalog()?;
        copy::refuse_unfinished(&catalog)?;
        Ok(Arc::new(Self {
            catalog: catalog.into(),
            backlog: Backlog::new(ledger.journal_bytes, options.max_backlog_bytes),
            ledger: Arc::new(ledger.into()),
            queue: Queue::default(),
            checkpoints: Checkpoints::default(),
            holds: Holds::default(),
            history: History::new(),
            lease: if remote.is_some() { Lease::not_begun() } else { Lease::endless() },
            known: KnownObjects::new(),
            remote,
            options,
            store,
            disk,
            folder,
        }))
    }

    pub fn path_of(&self, key: ObjectKey) -> Result<PathBuf, DurabilityError> {
        match &self.remote {
            Some(remote) => Ok(remote.cache.path_of(key)),
            None => self.folder.object_file(&self.catalog.read(), key),
        }
    }

    pub fn image(&self, path: PathBuf, row: &ObjectRow, tail: Vec<Arc<Delta>>) -> Image {
        Image::new(Base { path, seq: row.seq, pages: row.pages }, tail, self.folder.path.clone())
    }
}
