//! What an operator reads and writes from outside. It leaves the cursors, the listing, the cached statements and the
//! connection's settings as Workers code had them.

use super::kv::KeyRange;
use super::own_sql::Own;
use super::session::{SavepointKind, Session};
use crate::ImageHandle;
use crate::error::{Result, StorageError};
use crate::sql::{Access, RowCounts, RowSink, Script, Statement, Value};

const READ_ONLY: StorageError = StorageError::refused("This SQL writes, and only reading was asked for.");

const TABLES: &str = "SELECT name, iif(type = 'table' AND rootpage = 0, 'virtual', type), sql FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE '\\_cf\\_%' ESCAPE '\\' ORDER BY name";

pub struct Queried {
    pub columns: Vec<String>,
    /// The sink had enough before the rows ended.
    pub has_more: bool,
    pub counts: RowCounts,
}

pub struct Table {
    pub name: String,
    /// `table`, `view` or `virtual`.
    pub kind: String,
    pub sql: Option<String>,
    /// None, if it is a view of something that has gone.
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: String,
    pub declared_type: String,
    pub is_not_null: bool,
    pub is_primary_key: bool,
}

pub fn quoted_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Session {
    /// Runs `sql` under the rules for Workers code. If any statement fails, none has any effect.
    pub fn query_from_outside(
        &mut self,
        sql: &str,
        bindings: &[Value<'_>],
        access: Access,
        sink: &mut impl RowSink,
    ) -> Result<Queried> {
        if access == Access::Write {
            self.begin_savepoint(SavepointKind::Sync)?;
        }
        self.authorizer.outsider.set(Some(access));
        let mut queried = self.query_once(sql, bindings, access, sink);
        self.authorizer.outsider.set(None);
        if access == Access::Read {
            return queried;
        }
        if queried.is_ok() && self.has_deferred_violations() {
            queried = Err(StorageError::sqlite("FOREIGN KEY constraint failed", rusqlite::ffi::SQLITE_CONSTRAINT));
        }
        let ended = self.end_savepoint(queried.is_ok());
        queried.and_then(|queried| ended.map(|()| queried))
    }

    fn query_once(
        &mut self,
        sql: &str,
        bindings: &[Value<'_>],
        access: Access,
        sink: &mut impl RowSink,
    ) -> Result<Queried> {
        let mut script = Script::new(sql.as_bytes());
        let before_write = || if access == Access::Write { Ok(()) } else { Err(READ_ONLY) };
        let mut has_more = script.start(self.database.connection(), &self.authorizer, bindings, before_write)?;
        let columns = String::from_utf8_lossy(&script.column_names()).split_terminator('\0').map(Into::into).collect();
        let (statement, mut wants_more) = (script.query(), true);
        while has_more && wants_more {
            (0..statement.column_count()).for_each(|column| sink.cell(statement.cell(column)));
            wants_more = sink.end_row();
            has_more = self.authorizer.enforce(|| statement.step())?;
        }
        Ok(Queried { columns, has_more, counts: statement.row_counts() })
    }

    /// Those that Workers code can use, in order of name.
    pub fn tables(&self) -> Result<Vec<Table>> {
        let mut select = self.database.connection().prepare(TABLES)?;
        let tables = select.query_map([], |row| {
            let (name, kind, sql): (String, _, _) = row.try_into()?;
            Ok(Table { columns: self.columns(&name).unwrap_or_default(), name, kind, sql })
        })?;
        Ok(tables.collect::<rusqlite::Result<_>>()?)
    }

    fn columns(&self, table: &str) -> rusqlite::Result<Vec<Column>> {
        let sql = "SELECT name, type, \"notnull\", pk > 0 FROM pragma_table_xinfo(?) WHERE hidden <> 1";
        let mut select = self.database.connection().prepare(sql)?;
        let columns = select.query_map([table], |row| {
            let (name, declared_type, is_not_null, is_primary_key) = row.try_into()?;
            Ok(Column { name, declared_type, is_not_null, is_primary_key })
        })?;
        columns.collect()
    }

    pub fn count_rows(&self, table: &str) -> Result<i64> {
        // `count(*)` is one instruction, however large the table, so it could not be interrupted.
        let sql = format!("SELECT count(1) FROM {}", quoted_name(table));
        Ok(self.database.connection().query_row(&sql, [], |row| row.get(0))?)
    }

    pub fn count_keys(&self) -> Result<i64> {
        if self.facts.has_kv_table { self.count_rows("_cf_KV") } else { Ok(0) }
    }

    /// Passes keys and values to `take` for as long as it returns true, and says whether any are left.
    pub fn visit_entries(&self, range: KeyRange, mut take: impl FnMut(&[u8], &[u8]) -> bool) -> Result<bool> {
        let Some((start, end)) = range.bounds().filter(|_| self.facts.has_kv_table) else { return Ok(false) };
        let (mut select, _) = Statement::prepare(self.database.connection(), Own::List.sql().as_bytes())?;
        // Every blob sorts after all text.
        let end = end.as_deref().map_or(Value::Blob(&[]), Value::Text);
        let (mut has_more, mut wants_more) = (select.start(&[Value::Text(&start), end])?, true);
        while has_more && wants_more {
            wants_more = take(select.cell(0).bytes(), select.cell(1).bytes());
            has_more = select.step()?;
        }
        Ok(has_more)
    }

    pub fn image_handle(&self) -> ImageHandle {
        self.database.image_handle()
    }
}
