//! One object's SQLite connection, and the deltas that it produces.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, TransactionState};

use super::overlay::Overlay;
use super::vfs::VfsConnection;
use super::{Delta, Image, ImageHandle, PAGE_BYTES};

/// The journal is scratch, but never `OFF`: rollbacks and savepoints need it.
const PRAGMAS: &str = "PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=OFF; PRAGMA journal_mode=TRUNCATE";

#[derive(Debug, thiserror::Error)]
pub enum PagesError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("a write transaction is still open")]
    InTransaction,
}

/// All that one turn changed in one object. It becomes durable whole or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    pub delta: Option<Delta>,
    /// `Some` if the alarm or the durable mailbox's due time changed: the earlier of the two, in milliseconds since the
    /// epoch, or none.
    pub alarm: Option<Option<i64>>,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        self.delta.is_none() && self.alarm.is_none()
    }
}

/// A SQLite database whose commits touch no file. They are durable once their [`Delta`] is.
pub struct Database {
    connection: VfsConnection,
    overlay: Arc<Mutex<Overlay>>,
    max_bytes: Option<u64>,
}

impl Database {
    pub fn open(image: Image) -> Result<Self, PagesError> {
        let overlay = image.overlay;
        overlay.lock().guarded(Overlay::replay_tail)?;
        Ok(Self { connection: connect(&overlay)?, overlay, max_bytes: None })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn image_handle(&self) -> ImageHandle {
        ImageHandle(Arc::downgrade(&self.overlay))
    }

    /// All that SQLite has committed since the last call. Read cursors may be open; a write transaction may not.
    pub fn take_delta(&self) -> Result<Option<Delta>, PagesError> {
        if self.connection.transaction_state(None::<&str>)? == TransactionState::Write {
            return Err(PagesError::InTransaction);
        }
        Ok(self.overlay.lock().guarded(Overlay::cut_delta)?)
    }

    /// Empties the file, as part of the next delta, and replaces the connection with a fresh one. An open transaction
    /// is dropped. Finalize all statements first.
    pub fn truncate(&mut self) -> Result<(), PagesError> {
        self.rewrite(|overlay| {
            overlay.truncate(0);
            Ok(())
        })
    }

    /// Like [`Self::truncate`], but leaves what `delta` makes of the file. It must follow the last one taken.
    pub fn apply(&mut self, delta: &Delta) -> Result<(), PagesError> {
        self.rewrite(|overlay| overlay.guarded(|overlay| overlay.write_delta(delta)))
    }

    fn rewrite(&mut self, change: impl FnOnce(&mut Overlay) -> io::Result<()>) -> Result<(), PagesError> {
        // Left to the old connection's close, the rollback would write into the changed file.
        self.connection.roll_back()?;
        change(&mut self.overlay.lock())?;
        self.connection = connect(&self.overlay)?;
        self.max_bytes.map_or(Ok(()), |bytes| self.set_max_bytes(bytes))
    }

    /// The position of the last delta; 0 before the first. It only grows, across `truncate` and restarts too.
    pub fn seq(&self) -> u64 {
        self.overlay.lock().seq()
    }

    /// A statement that would grow the file past this fails with `SQLITE_FULL`. The limit outlives `truncate`.
    /// It is set by `PRAGMA max_page_count`, which an authorizer on the connection has to allow.
    pub fn set_max_bytes(&mut self, bytes: u64) -> Result<(), PagesError> {
        self.max_bytes = Some(bytes);
        let set = self.connection.pragma_update(None, "max_page_count", self.max_pages());
        self.overlay.lock().guarded(|_| Ok(()))?;
        Ok(set?)
    }

    pub fn max_pages(&self) -> Option<u32> {
        self.max_bytes.map(|bytes| u32::try_from(bytes / PAGE_BYTES as u64).unwrap_or(u32::MAX).max(1))
    }
}

fn connect(overlay: &Arc<Mutex<Overlay>>) -> Result<VfsConnection, PagesError> {
    let opened = VfsConnection::open(overlay.clone()).and_then(|connection| {
        connection.execute_batch(PRAGMAS)?;
        Ok(connection)
    });
    // SQLite only says "disk I/O error"; the overlay knows which file and why.
    overlay.lock().guarded(|_| Ok(()))?;
    Ok(opened?)
}
