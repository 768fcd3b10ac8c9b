//! The runtime's own statements, each compiled when it is first needed.

use rusqlite::Connection;

use crate::error::Result;
use crate::sql::Statement;

#[derive(Clone, Copy)]
pub(super) enum Own {
    Begin,
    Commit,
    Savepoint,
    Release,
    RollBack,
    RollBackAll,
    Get,
    Put,
    Delete,
    List,
    ListReversed,
    GetMetadata,
    PutMetadata,
    Size,
}

impl Own {
    const COUNT: usize = Self::Size as usize + 1;

    pub fn sql(self) -> &'static str {
        match self {
            Self::Begin => "BEGIN",
            Self::Commit => "COMMIT",
            // A name stands for the innermost savepoint that has it.
            Self::Savepoint => "SAVEPOINT _cf_savepoint",
            Self::Release => "RELEASE _cf_savepoint",
            Self::RollBack => "ROLLBACK TO _cf_savepoint",
            Self::RollBackAll => "ROLLBACK",
            Self::Get => "SELECT value FROM _cf_KV WHERE key = ?",
            Self::Put => "INSERT INTO _cf_KV VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
            Self::Delete => "DELETE FROM _cf_KV WHERE key = ?",
            Self::List => "SELECT key, value FROM _cf_KV WHERE key >= ? AND key < ? ORDER BY key",
            Self::ListReversed => "SELECT key, value FROM _cf_KV WHERE key >= ? AND key < ? ORDER BY key DESC",
            Self::GetMetadata => "SELECT value FROM _cf_METADATA WHERE key = ?",
            Self::PutMetadata => {
                "INSERT INTO _cf_METADATA VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value"
            }
            Self::Size => {
                "SELECT max(1, page_count - freelist_count) * page_size \
                 FROM pragma_page_count(), pragma_freelist_count(), pragma_page_size()"
            }
        }
    }
}

#[derive(Default)]
pub(super) struct OwnStatements([Option<Statement>; Own::COUNT]);

impl OwnStatements {
    pub fn get(&mut self, connection: &Connection, which: Own) -> Result<&mut Statement> {
        match &mut self.0[which as usize] {
            Some(statement) => Ok(statement),
            slot => Ok(slot.insert(Statement::prepare(connection, which.sql().as_bytes())?.0)),
        }
    }

    /// Opens a transaction, unless one is open.
    pub fn begin(&mut self, connection: &Connection, in_transaction: &mut bool) -> Result<()> {
        if !*in_transaction {
            self.get(connection, Own::Begin)?.run(&[])?;
            *in_transaction = true;
        }
        Ok(())
    }
}
