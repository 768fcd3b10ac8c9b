//! All of one object instance's storage: SQL, keys and values, the alarm, and the transactions around them.
//!
//! The first write of a turn opens a transaction, which `commit` ends. If SQLite rolls that transaction back by itself,
//! every later call fails, so that no part of the turn can be committed without the rest.

mod inspection;
mod kv;
mod mailbox;
mod metadata;
mod own_sql;
mod queries;
mod restore;
mod session;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use inspection::{Column, Queried, Table, quoted_name};
pub use kv::{KeyRange, ListId};
pub use mailbox::{MailboxState, WakeTimes};
pub use metadata::{store_alarm, stored_wake_time_ms};
pub use queries::{Changes, Ingested, Started};
pub use restore::RestoreNotes;
pub use session::{SavepointKind, Session};

use crate::error::{Result, StorageError};
use crate::{Commit, Image, RowTotals, memory};

/// For whoever writes an object's file without a session.
pub mod layout {
    pub use super::kv::CREATE_TABLE as CREATE_KV_TABLE;
    pub use super::metadata::{ALARM_KEY, CREATE_TABLE as CREATE_METADATA_TABLE, NANOSECONDS_PER_MS};
}

const ROLLED_BACK: StorageError =
    StorageError::refused("Durable Object was reset because SQLite rolled back its transaction.");

/// Dropping it rolls back what is not committed.
pub struct ObjectStorage {
    state: State,
    interrupt: Arc<AtomicBool>,
    max_bytes: Option<u64>,
    /// What SQLite holds for it.
    memory_bytes: isize,
    rows: RowTotals,
    alarm_running: bool,
}

enum State {
    /// Many objects never touch their storage.
    Unopened(Image),
    Open(Box<Session>),
    Broken(StorageError),
}

impl ObjectStorage {
    /// Queries fail while `interrupt` is set. SQLite is opened on first use.
    pub fn open(image: Image, interrupt: Arc<AtomicBool>) -> Result<Self> {
        Ok(Self {
            state: State::Unopened(image),
            interrupt,
            max_bytes: None,
            memory_bytes: 0,
            rows: RowTotals::default(),
            alarm_running: false,
        })
    }

    /// A write that would make the database larger fails with `SQLITE_FULL`.
    pub fn with_max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// The way to read and write.
    pub fn with_session<T>(&mut self, run: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        if let State::Unopened(_) = self.state
            && let State::Unopened(image) = std::mem::replace(&mut self.state, State::Broken(ROLLED_BACK))
        {
            self.state =
                Session::open(image, self.interrupt.clone(), self.max_bytes).map_or_else(State::Broken, State::Open);
        }
        let session = match &mut self.state {
            State::Open(session) => session,
            State::Broken(error) => return Err(error.clone()),
            State::Unopened(_) => unreachable!("it was opened above"),
        };
        let result = memory::counting(&mut self.memory_bytes, || self.rows.counting(|| run(session)));
        if !session.has_lost_writes() {
            return result;
        }
        let error = result.err().unwrap_or(ROLLED_BACK);
        self.state = State::Broken(error.clone());
        Err(error)
    }

    /// Those of the statements that have ended since the last call.
    pub fn take_row_totals(&mut self) -> RowTotals {
        std::mem::take(&mut self.rows)
    }

    /// Ends the innermost savepoint. What is kept is committed with the rest of the turn.
    pub fn end_savepoint(&mut self, keep: bool) -> Result<()> {
        match self.state {
            State::Broken(_) if keep => {
                Err(StorageError::refused("Cannot commit transaction due to an earlier SQL critical error"))
            }
            State::Broken(_) => Ok(()),
            _ => self.with_session(|session| session.end_savepoint(keep)),
        }
    }

    /// Whether output has to wait for `commit`. Writes inside an unfinished `transaction()` do not hold it.
    pub fn has_uncommitted_writes(&self) -> bool {
        match &self.state {
            State::Unopened(_) => false,
            State::Open(session) => session.has_uncommitted_writes(),
            State::Broken(_) => true,
        }
    }

    /// Ends the turn: commits, unless a `transaction()` is unfinished. After an error the object must be reset.
    pub fn commit(&mut self) -> Result<Option<Commit>> {
        if !self.has_uncommitted_writes() {
            return Ok(None);
        }
        let commit =
            self.with_session(Session::commit).inspect_err(|error| self.state = State::Broken(error.clone()))?;
        Ok((!commit.is_empty()).then_some(commit))
    }

    /// What lies behind the `alarm` of the last commit that had one.
    pub fn committed_wake_times(&self) -> WakeTimes {
        match &self.state {
            State::Open(session) => session.committed_wake_times,
            _ => WakeTimes::default(),
        }
    }

    /// The stored time, in milliseconds since the epoch.
    pub fn alarm(&mut self) -> Result<Option<i64>> {
        self.with_session(Session::alarm)
    }

    /// What `getAlarm()` gives: a running alarm does not count until it is set anew.
    pub fn visible_alarm(&mut self) -> Result<Option<i64>> {
        let running = self.alarm_running;
        self.with_session(|session| if running && !session.facts.alarm_replaced { Ok(None) } else { session.alarm() })
    }

    /// None deletes it.
    pub fn set_alarm(&mut self, time_ms: Option<i64>) -> Result<()> {
        let running = self.alarm_running;
        // The scheduler has used up a running alarm's time, so it must hear of the same time again.
        self.with_session(|session| session.set_alarm(time_ms, running))
    }

    pub fn begin_alarm_run(&mut self) {
        self.alarm_running = true;
        if let State::Open(session) = &mut self.state {
            (session.facts.alarm_replaced, session.facts.alarm_replaced_before_turn) = (false, false);
        }
    }

    /// Returns whether the alarm was set or deleted during the run. If it was not, `delete` removes it.
    pub fn finish_alarm_run(&mut self, delete: bool) -> Result<bool> {
        self.alarm_running = false;
        self.with_session(|session| {
            let replaced = session.facts.alarm_replaced;
            if delete && !replaced {
                session.set_alarm(None, false)?;
            }
            session.facts.alarm_finished = session.in_transaction;
            Ok(replaced)
        })
    }
}
