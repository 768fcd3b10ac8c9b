//! An operator's queries, each within a bound on its size and on how long it holds the thread.

use std::time::Duration;

use serde_json::{Value as Json, json};
use solid_protocol::Failure;
use solid_storage::{Access, Column, KeyRange, Table};

use super::cells::{Cell, MAX_RESULT_BYTES, Rows};
use crate::shard::{ContextId, Excess, Shard};

/// Tables that it leaves no time for have no count.
const COUNTING_TIME: Duration = Duration::from_millis(250);

impl Shard {
    pub(super) fn run_sql(
        &mut self,
        id: ContextId,
        sql: &str,
        params: &[Cell],
        access: Access,
        max_rows: usize,
        timeout_ms: u64,
    ) -> Result<Json, Failure> {
        let (bindings, mut rows) = (Vec::from_iter(params.iter().map(Cell::value)), Rows::up_to(max_rows));
        let (queried, excess) = self.within(Duration::from_millis(timeout_ms), |shard| {
            shard.use_session(id, |session| session.query_from_outside(sql, &bindings, access, &mut rows))
        });
        let queried = queried.map_err(|cause| match excess {
            Some(Excess::Cpu) => {
                Failure::error(format_args!("The SQL was stopped after {timeout_ms} ms, and changed nothing."))
            }
            Some(Excess::Memory) => Failure::error("The SQL was stopped for lack of memory, and changed nothing."),
            None => cause,
        })?;
        let mut result = json!({
            "columns": queried.columns,
            "rows": null,
            "truncated": queried.has_more || rows.has_dropped_one(),
            "rowsRead": queried.counts.read,
            "rowsWritten": queried.counts.written,
        });
        result["rows"] = rows.done.into();
        Ok(result)
    }

    pub(super) fn read_tables(&mut self, id: ContextId) -> Result<Json, Failure> {
        let (tables, alarm_ms) = self.use_session(id, |session| Ok((session.tables()?, session.alarm()?)))?;
        let (described, _) = self.within(COUNTING_TIME, |shard| {
            shard.use_session(id, |session| {
                let describe = |Table { name, kind, sql, columns }| {
                    let rows = (kind != "view").then(|| session.count_rows(&name).ok());
                    let columns = Vec::from_iter(columns.into_iter().map(describe_column));
                    json!({ "name": name, "type": kind, "sql": sql, "rows": rows, "columns": columns })
                };
                let tables = Vec::from_iter(tables.into_iter().map(describe));
                Ok(json!({ "tables": tables, "keys": session.count_keys().ok(), "alarm": alarm_ms }))
            })
        });
        described
    }

    pub(super) fn read_values(
        &mut self,
        id: ContextId,
        prefix: String,
        after: Option<String>,
        max_entries: usize,
    ) -> Result<Json, Failure> {
        let start = after.map(|key| key + "\0").unwrap_or_default().into();
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let take = |key: &[u8], value: &[u8]| {
            entries.push([String::from_utf8_lossy(key).into_owned(), hex::encode(value)]);
            bytes += key.len() + value.len();
            entries.len() < max_entries && bytes < MAX_RESULT_BYTES
        };
        let range = KeyRange { start, prefix: prefix.into(), ..KeyRange::default() };
        let has_more = self.use_session(id, |session| session.visit_entries(range, take))?;
        Ok(json!([entries, has_more]))
    }

    /// SQLite interrupts what `run` does past `cpu_time`. It may still have finished.
    fn within<T>(&mut self, cpu_time: Duration, run: impl FnOnce(&mut Self) -> T) -> (T, Option<Excess>) {
        let mut result = None;
        let excess = self.meter.clone().measure(cpu_time, || result = Some(run(self))).err();
        (result.expect("it has run"), excess)
    }
}

fn describe_column(Column { name, declared_type, is_not_null, is_primary_key }: Column) -> Json {
    json!({ "name": name, "type": declared_type, "notNull": is_not_null, "primaryKey": is_primary_key })
}
