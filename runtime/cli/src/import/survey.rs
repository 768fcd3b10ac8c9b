//! Reads every row of a database, to count them and to tell whether another has the same, however its pages lie.

use std::hash::{DefaultHasher, Hash, Hasher};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

/// The default is that of an empty database. It is only for comparisons within this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub rows: u64,
    digest: u64,
}

impl Survey {
    pub fn of(connection: &Connection) -> rusqlite::Result<Self> {
        let mut hasher = DefaultHasher::new();
        if hash_rows(connection.prepare("SELECT name, sql FROM sqlite_master ORDER BY name")?, &mut hasher)? == 0 {
            return Ok(Self::default());
        }
        // A virtual table has no pages: its rows are in ordinary tables.
        let mut tables = connection.prepare(
            "SELECT format('\"%w\"', name) FROM sqlite_master WHERE type = 'table' AND rootpage ORDER BY name",
        )?;
        let mut rows = 0;
        for table in tables.query_map([], |row| row.get::<_, String>(0))? {
            let table = table?;
            let select = |columns| connection.prepare(&format!("SELECT {columns} FROM {table} NOT INDEXED"));
            rows += hash_rows(select("_rowid_, *").or_else(|_| select("*"))?, &mut hasher)?;
        }
        Ok(Self { rows, digest: hasher.finish() })
    }
}

fn hash_rows(mut select: Statement, hasher: &mut DefaultHasher) -> rusqlite::Result<u64> {
    let (columns, mut rows, mut count) = (select.column_count(), select.raw_query(), 0);
    while let Some(row) = rows.next()? {
        for column in 0..columns {
            match row.get_ref(column)? {
                ValueRef::Null => 0u8.hash(hasher),
                ValueRef::Integer(integer) => (1u8, integer).hash(hasher),
                ValueRef::Real(real) => (2u8, real.to_bits()).hash(hasher),
                ValueRef::Text(text) => (3u8, text).hash(hasher),
                ValueRef::Blob(bytes) => (4u8, bytes).hash(hasher),
            }
        }
        count += 1;
    }
    hasher.write_u64(count);
    Ok(count)
}
