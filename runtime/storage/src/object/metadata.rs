//! The alarm and the bookmark counter, which are rows of `_cf_METADATA` and so roll back with other writes.

use rusqlite::Connection;

use super::mailbox::{MAILBOX_KEY, NOTHING_DUE};
use super::own_sql::Own;
use super::session::Session;
use crate::error::Result;
use crate::sql::Value;

pub const ALARM_KEY: i64 = 1;
const BOOKMARK_KEY: i64 = 2;
pub const NANOSECONDS_PER_MS: i64 = 1_000_000;

// Workers code can read this text in `sqlite_master`, so it is spaced as workerd's is.
pub const CREATE_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS _cf_METADATA (\n        key INTEGER PRIMARY KEY,\n        value BLOB\n      )";

/// For a database that is not yet an object's: the earlier of its alarm and its durable mailbox's due time.
pub fn stored_wake_time_ms(connection: &Connection) -> rusqlite::Result<Option<i64>> {
    if !connection.table_exists(Some(c"main"), c"_cf_METADATA")? {
        return Ok(None);
    }
    let select = "SELECT min(iif(key = ?1, value / ?2, nullif(value, ?4))) FROM _cf_METADATA WHERE key IN (?1, ?3)";
    connection.query_row(select, [ALARM_KEY, NANOSECONDS_PER_MS, MAILBOX_KEY, NOTHING_DUE], |row| row.get(0))
}

/// For a database that is not yet an object's.
pub fn store_alarm(connection: &Connection, time_ms: i64) -> rusqlite::Result<()> {
    connection.execute_batch(CREATE_TABLE)?;
    let row = [ALARM_KEY, time_ms.saturating_mul(NANOSECONDS_PER_MS)];
    connection.execute("REPLACE INTO _cf_METADATA VALUES (?, ?)", row).map(drop)
}

impl Session {
    pub fn alarm(&mut self) -> Result<Option<i64>> {
        if let Some(known) = self.facts.alarm_ms {
            return Ok(known);
        }
        let time_ms = self.metadata(ALARM_KEY)?.map(|time_ns| time_ns / NANOSECONDS_PER_MS);
        Ok(*self.facts.alarm_ms.insert(time_ms))
    }

    /// `always_report` has the commit report the alarm even if its time is unchanged.
    pub(super) fn set_alarm(&mut self, time_ms: Option<i64>, always_report: bool) -> Result<()> {
        let differs = self.alarm()? != time_ms;
        if differs {
            let time_ns = time_ms.map(|time_ms| time_ms.saturating_mul(NANOSECONDS_PER_MS));
            self.set_metadata(ALARM_KEY, time_ns)?;
            self.facts.alarm_ms = Some(time_ns.map(|time_ns| time_ns / NANOSECONDS_PER_MS));
        }
        if differs || always_report {
            self.begin_write()?;
            self.facts.alarm_changed = true;
        }
        self.facts.alarm_replaced = true;
        Ok(())
    }

    /// A write, as in workerd, so that each bookmark is later than the one before.
    pub fn count_bookmark(&mut self) -> Result<()> {
        let number = self.metadata(BOOKMARK_KEY)?.map_or(0, |last| last.saturating_add(1));
        self.set_metadata(BOOKMARK_KEY, Some(number))
    }

    pub(super) fn metadata(&mut self, key: i64) -> Result<Option<i64>> {
        if !self.facts.has_metadata_table {
            return Ok(None);
        }
        self.read_integer(Own::GetMetadata, &[Value::Integer(key)])
    }

    pub(super) fn set_metadata(&mut self, key: i64, value: Option<i64>) -> Result<()> {
        self.put_metadata(key, value.map_or(Value::Null, Value::Integer))
    }

    pub(super) fn put_metadata(&mut self, key: i64, value: Value<'_>) -> Result<()> {
        self.begin_write()?;
        if !self.facts.has_metadata_table {
            self.run_once(CREATE_TABLE)?;
            self.facts.has_metadata_table = true;
        }
        self.statement(Own::PutMetadata)?.run(&[Value::Integer(key), value])
    }
}
