//! `storage.sql`: the statements of Workers code, run inside the turn's transaction.

use std::ops::Range;
use std::rc::Rc;

use rusqlite::config::DbConfig;
use rusqlite::{TransactionState, ffi};

use super::own_sql::Own;
use super::session::Session;
use crate::error::Result;
use crate::sql::{CursorId, Progress, RowSink, Script, Value, complete_statement_length};

#[derive(Debug)]
pub struct Started {
    pub progress: Progress,
    /// Each is followed by a zero byte.
    pub column_names: Rc<[u8]>,
    pub was_cached: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Ingested {
    /// What comes after these is the start of a statement whose end has yet to arrive.
    pub bytes: usize,
    pub statements: u64,
    pub rows_read: u64,
    pub rows_written: u64,
}

/// SQLite's `total_changes()` and `last_insert_rowid()`.
#[derive(Clone, Copy, Debug)]
pub struct Changes {
    pub total_rows: u64,
    pub last_row_id: i64,
}

impl Session {
    /// Runs `sql` up to the first row of its last statement. If one fails, those before it stay done.
    pub fn exec(&mut self, sql: &[u8], bindings: &[Value<'_>]) -> Result<Started> {
        let mut script = self.scripts.take(sql);
        let was_cached = script.has_run_before();
        let has_row = match self.start(&mut script, bindings) {
            Ok(has_row) => has_row,
            Err(error) => {
                self.scripts.put_back(script);
                return Err(error);
            }
        };
        let (column_names, counts) = (script.column_names(), script.query().row_counts());
        let cursor = if has_row {
            Some(self.cursors.open(script))
        } else {
            self.scripts.put_back(script);
            None
        };
        Ok(Started { progress: Progress { cursor, counts }, column_names, was_cached })
    }

    pub fn read_rows(&mut self, cursor: CursorId, sink: &mut impl RowSink) -> Result<Progress> {
        self.cursors.read(cursor, &self.authorizer, &mut self.scripts, sink)
    }

    pub fn close_cursor(&mut self, cursor: CursorId) -> Result<()> {
        self.cursors.close(cursor, &mut self.scripts)
    }

    /// Runs the complete statements at the start of `sql`, which is one piece of a longer text.
    pub fn ingest(&mut self, sql: &[u8]) -> Result<Ingested> {
        let mut done = Ingested::default();
        while let Some(length) = complete_statement_length(&sql[done.bytes..]) {
            let mut script = Script::new(&sql[done.bytes..][..length]);
            self.start(&mut script, &[])?;
            let counts = script.query().row_counts();
            done.bytes += length;
            done.statements += 1;
            done.rows_read += u64::from(counts.read);
            done.rows_written += u64::from(counts.written);
        }
        Ok(done)
    }

    /// Part of one blob, copied once. A query copies all of it, and twice.
    pub fn read_blob(&self, table: &str, column: &str, rowid: i64, range: Range<usize>) -> Result<Vec<u8>> {
        let blob = self.database.connection().blob_open("main", table, column, rowid, true)?;
        let length = range.len().min(blob.len());
        let mut bytes = Vec::with_capacity(length);
        blob.raw_read_at_exact(&mut bytes.spare_capacity_mut()[..length], range.start)?;
        // SAFETY: the read has filled this many.
        unsafe { bytes.set_len(length) };
        Ok(bytes)
    }

    /// The size of the pages in use.
    pub fn size_bytes(&mut self) -> Result<i64> {
        Ok(self.read_integer(Own::Size, &[])?.unwrap_or_default())
    }

    pub fn changes(&self) -> Changes {
        let connection = self.database.connection();
        Changes { total_rows: connection.total_changes(), last_row_id: connection.last_insert_rowid() }
    }

    /// Whether the open transaction has run a statement that writes.
    pub fn is_writing(&self) -> Result<bool> {
        Ok(self.database.connection().transaction_state(None::<&str>)? == TransactionState::Write)
    }

    pub fn has_deferred_violations(&self) -> bool {
        let (connection, mut current, mut highest) = (self.database.connection(), 0, 0);
        // SAFETY: the connection is open, and both results have a place.
        unsafe {
            ffi::sqlite3_db_status(
                connection.handle(),
                ffi::SQLITE_DBSTATUS_DEFERRED_FKS,
                &mut current,
                &mut highest,
                0,
            )
        };
        current != 0
    }

    /// Unlike the PRAGMA, this works within a transaction.
    pub fn enforce_foreign_keys(&self, is_on: bool) -> Result<()> {
        self.database.connection().set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, is_on)?;
        Ok(())
    }

    /// Of those that changed the database, in all its life.
    pub fn commit_count(&self) -> u64 {
        self.database.seq()
    }

    pub fn set_max_page_count(&mut self, pages: i32) -> Result<()> {
        let pages = self.database.max_pages().unwrap_or(u32::MAX).min(pages as u32);
        self.run_once(&format!("PRAGMA max_page_count = {pages}"))
    }

    fn start(&mut self, script: &mut Script, bindings: &[Value<'_>]) -> Result<bool> {
        let connection = self.database.connection();
        script.start(connection, &self.authorizer, bindings, || self.own.begin(connection, &mut self.in_transaction))
    }
}
