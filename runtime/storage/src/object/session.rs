//! An open database and its transaction: the implicit one of a turn, with savepoints for the explicit ones.

use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::ffi;

use super::kv::Listing;
use super::mailbox::{MailboxState, MailboxStatements, WakeTimes};
use super::own_sql::{Own, OwnStatements};
use crate::error::{Result, StorageError};
use crate::sql::{Authorizer, Cursors, ScriptCache, Statement, Value, apply_limits};
use crate::{Commit, Database, Delta, Image, PagesError};

const INSTRUCTIONS_PER_CHECK: c_int = 1_000;

unsafe extern "C" fn is_interrupted(flag: *mut c_void) -> c_int {
    // SAFETY: `Session::configure` passed this pointer, to a flag that outlives the connection.
    unsafe { &*flag.cast::<AtomicBool>() }.load(Ordering::Relaxed).into()
}

/// What we know of the database without asking it. A rollback restores it along with the data.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    pub has_kv_table: bool,
    pub has_metadata_table: bool,
    /// None until it is first read.
    pub alarm_ms: Option<Option<i64>>,
    /// The next commit has to report the alarm.
    pub alarm_changed: bool,
    /// The alarm was set or deleted since its handler started.
    pub alarm_replaced: bool,
    pub alarm_replaced_before_turn: bool,
    /// An alarm's run ended in this turn, and the scheduler counts on the turn's writes.
    pub alarm_finished: bool,
    /// None until it is first read.
    pub mailbox: Option<MailboxState>,
    /// The next commit has to report its due time.
    pub mailbox_changed: bool,
}

impl Facts {
    /// Those that held when the turn began and that the database cannot tell.
    pub fn before_turn(self) -> Self {
        let replaced = self.alarm_replaced_before_turn;
        Self { alarm_replaced: replaced, alarm_replaced_before_turn: replaced, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SavepointKind {
    /// Ends within the call that began it, like `transactionSync()`.
    Sync,
    /// `transaction()`, which keeps the transaction open from turn to turn.
    Async,
}

// Fields drop in this order: statements, then their connection, then what the connection points at.
pub struct Session {
    pub(super) own: OwnStatements,
    pub(super) scripts: ScriptCache,
    pub(super) mailbox_statements: MailboxStatements,
    pub(super) cursors: Cursors,
    pub(super) database: Database,
    pub(super) authorizer: Rc<Authorizer>,
    interrupt: Arc<AtomicBool>,
    pub(super) facts: Facts,
    pub(super) committed_wake_times: WakeTimes,
    pub(super) listing: Listing,
    pub(super) in_transaction: bool,
    savepoints: Vec<(SavepointKind, Facts)>,
    /// The whole file was replaced this turn, as by `delete_all`. That takes a commit, but opens no transaction.
    emptied: bool,
    /// `delete_all` failed halfway.
    damaged: bool,
}

impl Session {
    pub(super) fn open(image: Image, interrupt: Arc<AtomicBool>, max_bytes: Option<u64>) -> Result<Box<Self>> {
        let is_new = image.is_empty();
        let mut session = Box::new(Self {
            own: OwnStatements::default(),
            scripts: ScriptCache::default(),
            mailbox_statements: MailboxStatements::default(),
            cursors: Cursors::default(),
            database: Database::open(image)?,
            authorizer: Rc::default(),
            interrupt,
            facts: Facts::default(),
            committed_wake_times: WakeTimes::default(),
            listing: Listing::default(),
            in_transaction: false,
            savepoints: Vec::new(),
            emptied: false,
            damaged: false,
        });
        max_bytes.map_or(Ok(()), |bytes| session.database.set_max_bytes(bytes))?;
        session.configure()?;
        if !is_new {
            session.find_own_tables()?;
        }
        Ok(session)
    }

    pub(super) fn find_own_tables(&mut self) -> Result<()> {
        let connection = self.database.connection();
        self.facts.has_kv_table = connection.table_exists(Some(c"main"), c"_cf_KV")?;
        self.facts.has_metadata_table = connection.table_exists(Some(c"main"), c"_cf_METADATA")?;
        Ok(())
    }

    fn configure(&self) -> Result<()> {
        let connection = self.database.connection();
        apply_limits(connection)?;
        self.authorizer.install(connection);
        let interrupt = Arc::as_ptr(&self.interrupt).cast_mut().cast();
        // SAFETY: the connection is open, and it is dropped before the flag.
        unsafe {
            ffi::sqlite3_progress_handler(connection.handle(), INSTRUCTIONS_PER_CHECK, Some(is_interrupted), interrupt);
        }
        Ok(())
    }

    pub(super) fn statement(&mut self, which: Own) -> Result<&mut Statement> {
        self.own.get(self.database.connection(), which)
    }

    pub(super) fn read_integer(&mut self, which: Own, values: &[Value<'_>]) -> Result<Option<i64>> {
        let statement = self.statement(which)?;
        let integer = statement.start(values)?.then(|| statement.cell(0).integer()).flatten();
        statement.reset();
        Ok(integer)
    }

    /// Runs a statement that is not worth keeping.
    pub(super) fn run_once(&mut self, sql: &str) -> Result<()> {
        Statement::prepare(self.database.connection(), sql.as_bytes())?.0.run(&[])
    }

    pub(super) fn begin_write(&mut self) -> Result<()> {
        self.own.begin(self.database.connection(), &mut self.in_transaction)
    }

    /// A full disk, an interrupt or `OR ROLLBACK` can make SQLite abandon the whole transaction.
    pub(super) fn has_lost_writes(&self) -> bool {
        self.damaged || self.in_transaction && self.database.connection().is_autocommit()
    }

    pub(super) fn has_uncommitted_writes(&self) -> bool {
        (self.in_transaction || self.emptied) && !self.savepoints.iter().any(|(kind, _)| *kind == SavepointKind::Async)
    }

    /// Whether `transaction()` or `transactionSync()` is under way.
    pub fn has_savepoint(&self) -> bool {
        !self.savepoints.is_empty()
    }

    pub(super) fn can_roll_back_turn(&self) -> bool {
        self.savepoints.is_empty() && !self.emptied && !self.facts.alarm_finished
    }

    pub(super) fn commit(&mut self) -> Result<Commit> {
        // Only a turn that was cut short, by a stack overflow say, leaves one open, and its writes are partial.
        if !self.savepoints.is_empty() {
            return Err(StorageError::refused("Durable Object was reset because transactionSync() did not finish."));
        }
        let alarm = self.take_wake_time()?;
        if self.in_transaction {
            self.control(Own::Commit).map_err(explain_failed_commit)?;
        }
        (self.in_transaction, self.emptied) = (false, false);
        (self.facts.alarm_finished, self.facts.alarm_replaced_before_turn) = (false, self.facts.alarm_replaced);
        Ok(Commit { delta: self.database.take_delta()?, alarm })
    }

    fn take_wake_time(&mut self) -> Result<Option<Option<i64>>> {
        let alarm_changed = std::mem::take(&mut self.facts.alarm_changed);
        if !std::mem::take(&mut self.facts.mailbox_changed) && !alarm_changed {
            return Ok(None);
        }
        let (alarm_ms, mailbox_ms) = (self.alarm()?, self.mailbox_state()?.due_ms());
        self.committed_wake_times = WakeTimes { alarm: alarm_changed.then_some(alarm_ms), mailbox_ms };
        Ok(Some(alarm_ms.into_iter().chain(mailbox_ms).min()))
    }

    pub(super) fn control(&mut self, which: Own) -> Result<()> {
        self.cursors.finish_writers(&self.authorizer, &mut self.scripts);
        self.statement(which)?.run(&[])
    }

    /// An `Async` one starts a turn of its own: writes that are waiting for a commit must not wait for it too.
    pub fn begin_savepoint(&mut self, kind: SavepointKind) -> Result<()> {
        if kind == SavepointKind::Async && self.has_uncommitted_writes() {
            return Err(StorageError::refused("transaction() cannot start until earlier writes are committed."));
        }
        self.begin_write()?;
        self.control(Own::Savepoint)?;
        self.savepoints.push((kind, self.facts));
        Ok(())
    }

    pub(super) fn end_savepoint(&mut self, keep: bool) -> Result<()> {
        let Some(&(_, facts)) = self.savepoints.last() else { return Ok(()) };
        if !keep {
            self.control(Own::RollBack)?;
            self.facts = facts;
        }
        self.control(Own::Release)?;
        self.savepoints.pop();
        Ok(())
    }

    /// Makes this database a copy of `source`. It is then only good for being committed.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.delete_all(false)?;
        let (to, from, main) = (self.database.connection(), source.database.connection(), c"main".as_ptr());
        // SAFETY: both connections are open and belong to this thread, and the backup is finished before they can close.
        let code = unsafe {
            let backup = ffi::sqlite3_backup_init(to.handle(), main, from.handle(), main);
            if backup.is_null() {
                ffi::SQLITE_ERROR
            } else {
                let code = ffi::sqlite3_backup_step(backup, -1);
                ffi::sqlite3_backup_finish(backup);
                code
            }
        };
        self.damaged = code != ffi::SQLITE_DONE;
        if self.damaged { Err(StorageError::sqlite("the database could not be copied", code)) } else { Ok(()) }
    }

    /// Empties the database, whatever the turn has written so far. Only the durable mailbox and the notes about
    /// restores stay.
    pub fn delete_all(&mut self, keep_alarm: bool) -> Result<()> {
        if !self.savepoints.is_empty() {
            return Err(StorageError::refused("Cannot call deleteAll() within a transaction"));
        }
        let alarm_ms = self.alarm()?;
        let (mailbox, mailbox_tables) = (self.mailbox_state()?, self.set_mailbox_aside()?);
        let restore_notes = self.restore_notes()?;
        let Facts { alarm_changed, alarm_replaced, mailbox_changed, .. } = self.facts;
        self.begin_emptying()?;
        if !restore_notes.text.is_empty() {
            self.set_restore_notes(&restore_notes)?;
        }
        if keep_alarm {
            self.set_alarm(alarm_ms, false)?;
        }
        if let Some(tables) = mailbox_tables {
            self.restore_mailbox(&tables, mailbox)?;
        }
        self.facts.mailbox_changed = mailbox_changed;
        let lost_alarm = alarm_ms.is_some() && !keep_alarm;
        self.facts.alarm_changed = alarm_changed || lost_alarm;
        self.facts.alarm_replaced = alarm_replaced || lost_alarm;
        self.damaged = false;
        Ok(())
    }

    /// Leaves nothing, not even the durable mailbox. The database is then only good for being committed.
    pub fn erase(&mut self) -> Result<()> {
        self.begin_emptying()?;
        self.facts.alarm_changed = true;
        self.damaged = false;
        Ok(())
    }

    /// Makes this database a copy of `source`, with its alarm and its durable mailbox.
    pub fn replace_with(&mut self, source: &Self) -> Result<()> {
        self.erase()?;
        self.copy_from(source)?;
        self.facts = Facts { alarm_changed: true, ..Facts::default() };
        self.find_own_tables()
    }

    /// Makes the database what `delta` turns its last commit into. The next commit reports the alarm.
    pub(super) fn apply(&mut self, delta: &Delta) -> Result<()> {
        self.begin_replacing(|database| database.apply(delta))?;
        self.facts = Facts { alarm_changed: true, ..Facts::default() };
        self.find_own_tables()?;
        self.damaged = false;
        Ok(())
    }

    fn begin_emptying(&mut self) -> Result<()> {
        self.begin_replacing(Database::truncate)
    }

    /// It counts as damaged until the caller has put back what is to stay.
    fn begin_replacing(
        &mut self,
        replace: impl FnOnce(&mut Database) -> std::result::Result<(), PagesError>,
    ) -> Result<()> {
        self.cursors.cancel_all();
        self.listing.cancel_for_deletion();
        (self.own, self.scripts, self.mailbox_statements) = Default::default();
        self.damaged = true;
        self.in_transaction = false;
        replace(&mut self.database)?;
        self.configure()?;
        self.emptied = true;
        self.facts = Facts { alarm_ms: Some(None), ..Facts::default() };
        Ok(())
    }
}

fn explain_failed_commit(error: StorageError) -> StorageError {
    if !error.has_code(ffi::SQLITE_CONSTRAINT) {
        return error;
    }
    let message = format!(
        "Durable Object was reset and rolled back to its last known good state because the application left the \
         database in a state where constraints were violated: {error}"
    );
    StorageError::Refused(message.into())
}
