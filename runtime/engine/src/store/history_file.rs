//! Where the embedded store keeps history: a SQLite file of its own, so that neither its writes nor its faults reach
//! the journal. It is made by the first write.

use std::path::PathBuf;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use super::{HistoryRow, StoreError};

/// With a rollback journal, new pages are written once. Rows go at the table's end, and only their keys are scattered.
const SCHEMA: &str = "PRAGMA page_size=16384; PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=TRUNCATE;
    PRAGMA fullfsync=ON; PRAGMA secure_delete=OFF; PRAGMA cache_size=-1024;
    BEGIN;
    CREATE TABLE IF NOT EXISTS history (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS journal (id INTEGER PRIMARY KEY CHECK (id = 1), last_batch INTEGER NOT NULL);
    COMMIT";
const MAX_VACUUMED_PAGES: u32 = 4096;

pub(super) struct HistoryFile {
    path: PathBuf,
    /// The store's, when it was opened.
    first_batch: u64,
    state: Mutex<State>,
}

struct State {
    connection: Option<Connection>,
    is_checked: bool,
    syncs: bool,
}

impl HistoryFile {
    pub fn new(path: PathBuf, first_batch: u64) -> Self {
        Self { path, first_batch, state: Mutex::new(State { connection: None, is_checked: false, syncs: true }) }
    }

    pub fn stop_syncing(&self) {
        self.state.lock().syncs = false;
    }

    fn connect(&self, state: &mut State) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags_and_vfs(&self.path, flags, c"unix-excl")?;
        connection.pragma_update(None, "synchronous", if state.syncs { "FULL" } else { "OFF" })?;
        connection.execute_batch(SCHEMA)?;
        let is_ahead = "SELECT 1 FROM journal WHERE last_batch > ?";
        if !state.is_checked && connection.prepare(is_ahead)?.exists([self.first_batch as i64])? {
            tracing::warn!("{} is newer than the objects beside it, so it starts again", self.path.display());
            connection.execute_batch("BEGIN; DELETE FROM history; DELETE FROM journal; COMMIT")?;
        }
        state.is_checked = true;
        Ok(connection)
    }

    /// After a failure the file is opened afresh.
    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        let mut state = self.state.lock();
        let mut connection = state.connection.take().map_or_else(|| self.connect(&mut state), Ok)?;
        let outcome = work(&mut connection)?;
        state.connection = Some(connection);
        Ok(outcome)
    }

    fn read<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<Vec<T>>) -> Result<Vec<T>, StoreError> {
        if self.state.lock().connection.is_none() && !self.path.try_exists()? {
            return Ok(Vec::new());
        }
        self.with(work)
    }

    pub fn keys(&self, first: &[u8], last: &[u8], limit: u32) -> Result<Vec<Vec<u8>>, StoreError> {
        self.read(|connection| {
            let sql = "SELECT key FROM history WHERE key BETWEEN ? AND ? ORDER BY key LIMIT ?";
            connection.prepare_cached(sql)?.query_map((first, last, limit), |row| row.get(0))?.collect()
        })
    }

    pub fn rows(&self, keys: &[Vec<u8>]) -> Result<Vec<HistoryRow>, StoreError> {
        self.read(|connection| {
            let transaction = connection.transaction()?;
            let mut select = transaction.prepare_cached("SELECT * FROM history WHERE key = ?")?;
            keys.iter().filter_map(|key| select.query_row([key], |row| row.try_into()).optional().transpose()).collect()
        })
    }

    /// `last_batch` is the store's.
    pub fn put(&self, rows: &[HistoryRow], last_batch: u64) -> Result<(), StoreError> {
        self.with(|connection| {
            let transaction = connection.transaction()?;
            let mut replace = transaction.prepare_cached("REPLACE INTO history VALUES (?, ?)")?;
            rows.iter().try_for_each(|(key, value)| replace.execute([key, value]).map(drop))?;
            drop(replace);
            transaction.prepare_cached("REPLACE INTO journal VALUES (1, ?)")?.execute([last_batch as i64])?;
            transaction.commit()
        })
    }

    pub fn delete(&self, keys: &[Vec<u8>]) -> Result<(), StoreError> {
        self.with(|connection| {
            let transaction = connection.transaction()?;
            let mut delete = transaction.prepare_cached("DELETE FROM history WHERE key = ?")?;
            keys.iter().try_for_each(|key| delete.execute([key]).map(drop))?;
            drop(delete);
            transaction.commit()?;
            // Less free room than this is about to be used again.
            let sql = "SELECT 1 FROM pragma_freelist_count, pragma_page_count WHERE freelist_count > page_count / 2";
            if connection.prepare_cached(sql)?.exists([])? {
                connection.pragma(None, "incremental_vacuum", MAX_VACUUMED_PAGES, |_| Ok(()))?;
            }
            Ok(())
        })
    }
}
