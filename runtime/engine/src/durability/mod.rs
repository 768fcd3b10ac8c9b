//! Nothing that is confirmed here is ever lost: not to a crash, a power cut or a full disk.
//!
//! Commits of all objects share one journal, synced once a batch. Checkpoints fold it into one SQLite file per object.
//! A commit that cannot be made durable fails, along with all that its object committed after it, and the object is
//! loaded again. `docs/durability.md` has the formats.

mod backlog;
mod census;
mod checkpoint;
mod copy;
mod disk;
mod error;
mod folder;
mod history;
mod imports;
mod journal;
mod known;
mod lease;
mod ledger;
mod listing;
mod load;
mod object_notes;
mod record;
mod recovery;
mod remote;
mod shared;
mod snapshot;
mod stranded;
#[cfg(test)]
mod tests;
mod vitals;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use solid_protocol::ObjectKey;
use solid_storage::Image;

pub use self::copy::{Adoption, Copied, CopyError, Place, adopt_shared_catalog, copy_store, is_note};
use self::disk::{Disk, LocalDisk};
pub use self::error::{DATABASE_FAULT, DurabilityError, JournalError};
use self::folder::StateFolder;
pub use self::history::{BUILTIN_WORKER, Found, HistoryError, Point, Retention, Span, Timeline};
pub use self::imports::Imports;
use self::journal::Submission;
pub use self::lease::{Lease, LeaseTime};
use self::ledger::Ledger;
pub use self::listing::Summary;
pub use self::object_notes::{MAX_OBJECT_NOTES, ObjectNote};
use self::remote::{Remote, UnsyncedDisk};
use self::shared::Shared;
pub use self::snapshot::{DatabaseMoment, HeldFolder, Hold, Snapshot};
pub use self::writer::{Confirmations, Entry, Writer};
use crate::catalog;
pub use crate::catalog::{Class, Declared, Migration, Namespace, Step};
use crate::store::{EmbeddedStore, SharedStore, Store};

/// An object, its name if it has one, and when its alarm is due, in milliseconds since the epoch.
pub type Alarm = (ObjectKey, Option<Arc<str>>, i64);

/// Sizes count the journal's records, and the changed pages that objects hold until those are checkpointed.
#[derive(Clone, Debug)]
pub struct Options {
    /// A checkpoint starts at this much.
    pub checkpoint_bytes: u64,
    /// It also starts after this long, so that a quiet server gives its memory back.
    pub checkpoint_interval: Duration,
    /// [`Durability::backlogged`] is true from this much. Keep it above `checkpoint_bytes`.
    pub max_backlog_bytes: u64,
    /// How long to keep asking the store whether a failed commit took effect, before giving up the lease.
    pub store_patience: Duration,
    /// With a shared store, the files of objects that are not in use are deleted past this.
    pub cache_bytes: u64,
    pub history: Retention,
}

impl Options {
    /// A dead node's backlog has to be folded before its objects can run elsewhere, so it is kept smaller.
    pub fn for_cluster() -> Self {
        Self {
            checkpoint_bytes: 8 << 20,
            checkpoint_interval: Duration::from_secs(10),
            max_backlog_bytes: 32 << 20,
            ..Self::default()
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            checkpoint_bytes: 32 << 20,
            checkpoint_interval: Duration::from_secs(30),
            max_backlog_bytes: 192 << 20,
            store_patience: Duration::from_secs(5),
            cache_bytes: 10_000_000_000,
            history: Retention::UNBOUNDED,
        }
    }
}

/// One state folder, owned by this process until the last reference drops. Dropping it without
/// [`shutdown`](Self::shutdown) loses nothing, but leaves the journal for the next start.
pub struct Durability {
    shared: Arc<Shared>,
    alarms_at_start: Vec<Alarm>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Durability {
    /// Creates the folder or recovers it. It is refused if another process has it, or if its format is newer.
    pub fn open(state_dir: impl AsRef<Path>, options: Options) -> Result<Arc<Self>, DurabilityError> {
        let folder = StateFolder::open(state_dir.as_ref())?;
        if folder.cache().exists() && !folder.store().exists() {
            return Err(DurabilityError::OnlyACache { folder: folder.path.to_path_buf() });
        }
        let store = EmbeddedStore::open(&folder.store())?;
        let disk = LocalDisk::new(&folder.objects()).map_err(DurabilityError::file(folder.objects()))?;
        Self::start(folder, Arc::new(store), Arc::new(disk), options)
    }

    /// For a folder that is deleted when the process ends, and so needs no syncs.
    pub fn open_disposable(state_dir: &Path) -> Result<Arc<Self>, DurabilityError> {
        let folder = StateFolder::open(state_dir)?;
        let store = EmbeddedStore::open(&folder.store())?;
        store.stop_syncing()?;
        Self::start(
            folder,
            Arc::new(store),
            Arc::new(UnsyncedDisk),
            Options { history: Retention::DEFAULT, ..Options::default() },
        )
    }

    /// For a node of a cluster. It has no lease and holds no partitions yet, and the folder is only its cache.
    pub fn open_shared(
        state_dir: impl AsRef<Path>,
        store: Arc<dyn SharedStore>,
        options: Options,
    ) -> Result<Arc<Self>, DurabilityError> {
        let folder = StateFolder::open(state_dir.as_ref())?;
        if folder.store().exists() {
            let folder = folder.path.display();
            tracing::warn!(
                "The objects stored in {folder} are not part of the cluster. `store copy` moves them there."
            );
        }
        let remote = Remote::new(store.clone(), &folder.cache(), options.cache_bytes)?;
        let shared = Shared::new(folder, store, Arc::new(UnsyncedDisk), options, Ledger::default(), Some(remote))?;
        let this = Self { shared, alarms_at_start: Vec::new(), threads: Mutex::default() };
        this.spawn("journal", journal::run)?;
        this.spawn("checkpoint", checkpoint::run)?;
        (0..remote::LOADERS).try_for_each(|_| this.spawn("loader", remote::run_loader))?;
        this.spawn_thinner()?;
        Ok(Arc::new(this))
    }

    fn start(
        folder: StateFolder,
        store: Arc<dyn Store>,
        disk: Arc<dyn Disk>,
        options: Options,
    ) -> Result<Arc<Self>, DurabilityError> {
        let ledger = recovery::recover(&*store, &folder.path)?;
        let alarms_at_start = recovery::alarms(&*store, &ledger)?;
        let shared = Shared::new(folder, store, disk, options, ledger, None)?;
        history::resume(&shared)?;
        let more_keys = shared.known.learn(&*shared.store, None)?;
        shared.checkpoints.request();

        let this = Self { shared, alarms_at_start, threads: Mutex::default() };
        this.spawn("journal", journal::run)?;
        this.spawn("checkpoint", move |shared| {
            let mut more_keys = more_keys;
            while more_keys.is_some() && !shared.checkpoints.is_stopped() {
                // If this fails, loads go on asking the store.
                more_keys = shared.known.learn(&*shared.store, more_keys).unwrap_or(None);
            }
            checkpoint::run(shared);
        })?;
        this.spawn_thinner()?;
        Ok(Arc::new(this))
    }

    /// Applies what is new in each history, and returns the namespace of each class of each Worker, in order. Call it
    /// again whenever the configuration changes. No call destroys anything.
    pub fn namespaces(&self, workers: &[Declared]) -> Result<Vec<Vec<Namespace>>, DurabilityError> {
        let current = self.shared.catalog.upgradable_read();
        let (stored, rows, namespaces) = loop {
            // Read afresh: another node may have changed it, or an earlier save taken effect although it failed.
            let stored = self.shared.store.catalog()?;
            let mut rows = stored.clone();
            let namespaces = catalog::reconcile(&mut rows, workers);
            if rows == stored || self.shared.store.save_catalog(&stored, &rows)? {
                break (stored, rows, namespaces);
            }
        };
        for (_, row) in stored.namespaces.iter().zip(&rows.namespaces).filter(|(old, new)| new.retired && !old.retired)
        {
            let folder = self.shared.folder.objects().join(&row.folder);
            let place = if self.shared.remote.is_some() { Path::new("the store") } else { &folder };
            tracing::warn!("a migration retired the objects of {}; any data stays in {}", row.class, place.display());
        }
        *parking_lot::RwLockUpgradableReadGuard::upgrade(current) = rows;
        Ok(namespaces)
    }

    /// A fact about the whole store, as of when it was opened. It stands in the catalog as a migration of the Worker
    /// `name`, which must be one that no Worker can have.
    pub fn note(&self, name: &str) -> Option<String> {
        self.shared.catalog.read().migrations.iter().find(|(worker, _)| worker == name).map(|(_, text)| text.clone())
    }

    /// Returns the note, which is `text` unless another node was first.
    pub fn note_once(&self, name: &str, text: &str) -> Result<String, DurabilityError> {
        loop {
            let stored = self.shared.store.catalog()?;
            if let Some((_, earlier)) = stored.migrations.iter().find(|(worker, _)| worker == name) {
                return Ok(earlier.clone());
            }
            let mut rows = stored.clone();
            rows.migrations.push((name.into(), text.into()));
            if self.shared.store.save_catalog(&stored, &rows)? {
                return Ok(text.into());
            }
        }
    }

    /// What [`Self::namespaces`] would return. Nothing is changed.
    pub fn plan_namespaces(&self, workers: &[Declared]) -> Result<Vec<Vec<Namespace>>, DurabilityError> {
        Ok(catalog::reconcile(&mut self.shared.store.catalog()?, workers))
    }

    /// The alarms that were set when the folder was opened, but for those of retired classes.
    pub fn alarms(&self) -> Vec<Alarm> {
        let catalog = self.shared.catalog.read();
        let is_retired = |key: &ObjectKey| catalog.namespaces.iter().any(|row| row.retired && row.id == key.namespace);
        self.alarms_at_start.iter().filter(|(key, ..)| !is_retired(key)).cloned().collect()
    }

    /// Exactly what is durable of the object. It is ready at once, unless it has to come from a shared store, or an
    /// earlier [`Writer`] of the object has entries that are not yet settled. That writer, and the database opened with
    /// it, stop working.
    pub async fn load(&self, key: ObjectKey, name: Option<Arc<str>>) -> Result<(Image, Writer), DurabilityError> {
        load::load(&self.shared, key, name).await
    }

    /// The key of `parent`'s facet of this name. The first use of a name waits for a sync.
    pub fn facet(&self, parent: ObjectKey, name: &str) -> Result<ObjectKey, DurabilityError> {
        let facet = match &self.shared.remote {
            Some(remote) => remote.facet_number(&self.shared, parent, name)?,
            None => self.shared.store.facet_number(parent, name)?,
        };
        Ok(ObjectKey { facet, ..parent })
    }

    /// Each facet that `parent` has ever had, with its name.
    pub fn facets_of(&self, parent: ObjectKey) -> Result<Vec<(String, ObjectKey)>, DurabilityError> {
        let facets = match &self.shared.remote {
            Some(remote) => remote.facets_of(&self.shared, parent)?,
            None => self.shared.store.facets_of(parent)?,
        };
        Ok(facets.into_iter().map(|(name, facet)| (name, ObjectKey { facet, ..parent })).collect())
    }

    /// Queues entries for the next batch, and never blocks. After a shutdown they fail before this returns.
    pub fn submit(&self, entries: Vec<Entry>, confirmations: &Arc<dyn Confirmations>) {
        if !entries.is_empty() {
            journal::submit(&self.shared, Submission { entries, confirmations: confirmations.clone() }, false);
        }
    }

    /// Like [`submit`](Self::submit), for a thread with nothing else to do: it may settle the entries before it returns.
    pub fn submit_while_idle(&self, entries: Vec<Entry>, confirmations: &Arc<dyn Confirmations>) {
        // A network can stall for far longer than the last few commits took.
        let can_wait = self.shared.remote.is_none();
        journal::submit(&self.shared, Submission { entries, confirmations: confirmations.clone() }, can_wait);
    }

    /// Whether new calls should wait for the journal and the checkpoint to catch up. Nothing announces that they have:
    /// ask again every few milliseconds, which costs one atomic load.
    pub fn backlogged(&self) -> bool {
        self.shared.backlog.is_too_large()
    }

    /// Blocks until the commits that are dated up to `time_ms` are all that there will be.
    pub fn close_time(&self, time_ms: i64) {
        journal::close_time(&self.shared, time_ms);
    }

    pub fn lease(&self) -> &Lease {
        &self.shared.lease
    }

    /// Blocks until all that was confirmed before the call is in the objects' own files. If one of those is
    /// damaged, the rest is done and the error names it.
    pub fn checkpoint(&self) -> Result<(), DurabilityError> {
        checkpoint::checkpoint(&self.shared)
    }

    /// Settles what was submitted, refuses any more, and checkpoints. Each object's file is then a complete, ordinary
    /// database. If this fails nothing is lost: the journal still has it.
    pub fn shutdown(&self) -> Result<(), DurabilityError> {
        self.stop_threads();
        self.checkpoint()
    }

    fn spawn(&self, name: &str, work: impl FnOnce(&Shared) + Send + 'static) -> Result<(), DurabilityError> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || work(&shared));
        self.threads.lock().push(thread.map_err(DurabilityError::Thread)?);
        Ok(())
    }

    fn spawn_thinner(&self) -> Result<(), DurabilityError> {
        if self.shared.options.history.needs_thinning() { self.spawn("thinner", history::run_thinner) } else { Ok(()) }
    }

    fn stop_threads(&self) {
        self.shared.queue.close();
        self.shared.checkpoints.stop();
        self.shared.history.wake_thinner();
        self.shared.remote.iter().for_each(|remote| remote.fetches.close());
        // The journal's own thread gets here if a `Confirmations` held the last reference.
        for thread in self.threads.lock().drain(..).filter(|it| it.thread().id() != thread::current().id()) {
            thread.join().ok();
        }
    }
}

impl Drop for Durability {
    fn drop(&mut self) {
        self.stop_threads();
    }
}
