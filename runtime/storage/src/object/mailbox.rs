//! The tables behind `solid:objects`. js-api/src/mailbox defines and queries them; here they get their place in the
//! object's transaction, a time at which the object must be woken, and a way through `deleteAll()` and
//! restores.

use rusqlite::{Connection, ffi};
use rustc_hash::FxHashMap;

use super::own_sql::Own;
use super::session::Session;
use crate::error::Result;
use crate::sql::{RowSink, Statement, Value};
use crate::{Database, Image};

/// Far from the keys that workerd uses.
pub(super) const MAILBOX_KEY: i64 = 1_000;
pub(super) const NOTHING_DUE: i64 = 0;

/// Tables come before their indexes.
const LIST_SCHEMA: &str = "SELECT sql, iif(type = 'table', name, NULL) FROM sqlite_master \
    WHERE tbl_name GLOB '_cf_MAILBOX_*' AND sql NOT NULL ORDER BY type DESC";

/// Each of these was since delivered or given up on, or is still waiting. A new origin makes any number safe to use.
const FORGET_PAST_SENDS: &str = "DELETE FROM _cf_MAILBOX_outbox; DELETE FROM _cf_MAILBOX_lanes; \
    DELETE FROM _cf_MAILBOX_jobs WHERE kind = 'send'; UPDATE _cf_MAILBOX_self SET origin = lower(hex(randomblob(16)))";
/// The rows that a restore takes from the present.
const PROMISES: [(&str, &str); 4] = [
    ("_cf_MAILBOX_self", "true"),
    ("_cf_MAILBOX_outbox", "true"),
    ("_cf_MAILBOX_lanes", "true"),
    ("_cf_MAILBOX_jobs", "kind != 'reminder'"),
];
const FIRST_DUE: &str =
    "SELECT min(due_ms) FROM (SELECT due_ms FROM _cf_MAILBOX_lanes UNION ALL SELECT due_ms FROM _cf_MAILBOX_jobs)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MailboxState {
    /// It has no tables, or none that `deleteAll()` has to keep.
    Absent,
    Idle,
    /// In milliseconds since the epoch.
    DueAt(i64),
}

impl MailboxState {
    pub fn due_ms(self) -> Option<i64> {
        match self {
            Self::DueAt(time_ms) => Some(time_ms),
            _ => None,
        }
    }
}

/// The two times of which a [`crate::Commit`] reports the earlier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WakeTimes {
    /// `Some` if the alarm changed.
    pub alarm: Option<Option<i64>>,
    pub mailbox_ms: Option<i64>,
}

/// By their text, of which js-api has a fixed set.
pub(super) type MailboxStatements = FxHashMap<Box<[u8]>, Statement>;

impl Session {
    pub fn mailbox_state(&mut self) -> Result<MailboxState> {
        if let Some(known) = self.facts.mailbox {
            return Ok(known);
        }
        let state = match self.metadata(MAILBOX_KEY)? {
            None => MailboxState::Absent,
            Some(NOTHING_DUE) => MailboxState::Idle,
            Some(time_ms) => MailboxState::DueAt(time_ms),
        };
        Ok(*self.facts.mailbox.insert(state))
    }

    pub fn wake_times(&mut self) -> Result<WakeTimes> {
        Ok(WakeTimes { alarm: Some(self.alarm()?), mailbox_ms: self.mailbox_state()?.due_ms() })
    }

    pub fn set_mailbox_state(&mut self, state: MailboxState) -> Result<()> {
        let before = self.mailbox_state()?;
        if before != state {
            let stored = (state != MailboxState::Absent).then(|| state.due_ms().unwrap_or(NOTHING_DUE));
            self.set_metadata(MAILBOX_KEY, stored)?;
            self.facts.mailbox = Some(state);
            self.facts.mailbox_changed |= before.due_ms() != state.due_ms();
        }
        Ok(())
    }

    /// Runs one statement to its end. The rules for the SQL of Workers code do not apply.
    pub fn query_mailbox(&mut self, sql: &[u8], bindings: &[Value<'_>], sink: &mut impl RowSink) -> Result<()> {
        let connection = self.database.connection();
        let statement = match self.mailbox_statements.get_mut(sql) {
            Some(statement) => statement,
            None => self.mailbox_statements.entry(sql.into()).or_insert(Statement::prepare(connection, sql)?.0),
        };
        if !statement.is_read_only() {
            self.own.begin(connection, &mut self.in_transaction)?;
        }
        let users_rowid = connection.last_insert_rowid();
        let outcome = for_each_row(statement, bindings, |row| {
            (0..row.column_count()).for_each(|column| sink.cell(row.cell(column)));
            sink.end_row();
            Ok(())
        });
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_set_last_insert_rowid(connection.handle(), users_rowid) };
        outcome
    }

    /// Takes back all that the turn has written. Returns false, and does nothing, if that is no longer possible.
    pub fn roll_back_turn(&mut self) -> Result<bool> {
        if !self.can_roll_back_turn() {
            return Ok(false);
        }
        if self.in_transaction {
            self.control(Own::RollBackAll)?;
            self.in_transaction = false;
            self.facts = self.facts.before_turn();
            self.find_own_tables()?;
        }
        Ok(true)
    }

    /// A copy of the mailbox's tables, if it has any. A large one spills to a scratch file.
    pub(super) fn set_mailbox_aside(&mut self) -> Result<Option<Database>> {
        if self.mailbox_state()? == MailboxState::Absent {
            return Ok(None);
        }
        let aside = Database::open(Image::empty())?;
        aside.connection().execute_batch("BEGIN")?;
        copy_tables(self.database.connection(), aside.connection())?;
        aside.connection().execute_batch("COMMIT")?;
        Ok(Some(aside))
    }

    pub(super) fn restore_mailbox(&mut self, aside: &Database, state: MailboxState) -> Result<()> {
        self.set_mailbox_state(state)?;
        copy_tables(aside.connection(), self.database.connection())
    }

    /// For a database that has just gone back in time. Its sends and their numbering become those of `present`, whose
    /// effects join its own, so that no receiver misses or skips a message. The rest belongs with the data.
    pub(super) fn keep_sending(&mut self, present: Option<&Database>) -> Result<()> {
        let had_tables = self.database.connection().table_exists(Some(c"main"), c"_cf_MAILBOX_self")?;
        if !had_tables && present.is_none() {
            return Ok(());
        }
        self.begin_write()?;
        let to = self.database.connection();
        if had_tables {
            to.execute_batch(FORGET_PAST_SENDS)?;
        }
        if let Some(from) = present.map(Database::connection) {
            if !had_tables {
                copy_schema(from, to, |_| Ok(()))?;
            }
            PROMISES.into_iter().try_for_each(|(table, condition)| copy_rows(from, to, table, condition))?;
        }
        let due_ms: Option<f64> = to.query_row(FIRST_DUE, [], |row| row.get(0))?;
        self.set_mailbox_state(due_ms.map_or(MailboxState::Idle, |due_ms| MailboxState::DueAt(due_ms as i64)))
    }
}

fn for_each_row(
    statement: &mut Statement,
    bindings: &[Value<'_>],
    mut take: impl FnMut(&Statement) -> Result<()>,
) -> Result<()> {
    let mut read_all = || {
        let mut has_row = statement.start(bindings)?;
        while has_row {
            take(statement)?;
            has_row = statement.step()?;
        }
        Ok(())
    };
    let outcome = read_all();
    statement.reset();
    outcome
}

fn prepare(connection: &Connection, sql: &[u8]) -> Result<Statement> {
    Statement::prepare(connection, sql).map(|(statement, _)| statement)
}

fn copy_tables(from: &Connection, to: &Connection) -> Result<()> {
    copy_schema(from, to, |table| copy_rows(from, to, table, "true"))
}

/// Calls `fill` with each table's name, before its indexes exist.
fn copy_schema(from: &Connection, to: &Connection, fill: impl Fn(&str) -> Result<()>) -> Result<()> {
    for_each_row(&mut prepare(from, LIST_SCHEMA.as_bytes())?, &[], |definition| {
        prepare(to, definition.cell(0).bytes())?.run(&[])?;
        let Value::Text(table) = definition.cell(1) else { return Ok(()) };
        fill(&String::from_utf8_lossy(table))
    })
}

fn copy_rows(from: &Connection, to: &Connection, table: &str, condition: &str) -> Result<()> {
    let mut select = prepare(from, format!("SELECT * FROM {table} WHERE {condition}").as_bytes())?;
    let columns = select.column_count();
    let mut insert = prepare(to, format!("REPLACE INTO {table} VALUES ({})", vec!["?"; columns].join(",")).as_bytes())?;
    for_each_row(&mut select, &[], |row| insert.run(&(0..columns).map(|at| row.cell(at)).collect::<Vec<_>>()))
}
