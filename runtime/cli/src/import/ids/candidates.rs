//! Finds texts in the stored data that may be objects' names. Only the migration Worker can tell which are.

use std::collections::HashSet;
use std::hash::BuildHasher;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use solid_engine::durability::Durability;
use solid_protocol::ObjectKey;
use solid_storage::Database;

use crate::output::Problem;

const MAX_CANDIDATE_BYTES: usize = 256;
/// Each thousand costs a request for each class.
const MAX_CANDIDATES: usize = 1_000_000;
/// Where partyserver and the Agents SDK keep an object's name.
const KNOWN_KEYS: &str = "SELECT value FROM _cf_KV WHERE key = '__ps_name'";

// V8's tags for strings. A length in bytes follows.
const LATIN1_TAG: u8 = b'"';
const UTF16_TAG: u8 = b'c';
const V8_HEADER: u8 = 0xff;

#[derive(Default)]
pub struct Candidates {
    pub waiting: Vec<String>,
    seen: HashSet<u64>,
}

impl Candidates {
    pub fn is_exhausted(&self) -> bool {
        self.seen.len() >= MAX_CANDIDATES
    }

    /// Takes up to about `limit` new texts from one object.
    pub fn search(&mut self, durability: &Durability, key: ObjectKey, limit: usize) -> Result<(), Problem> {
        // The writer keeps the image in step with checkpoints.
        let (image, _writer) = pollster::block_on(durability.load(key, None)).map_err(Problem::new)?;
        if image.is_empty() {
            return Ok(());
        }
        let database = Database::open(image).map_err(Problem::new)?;
        let most = self.seen.len().saturating_add(limit).min(MAX_CANDIDATES);
        self.search_tables(database.connection(), most)
            .map_err(|cause| Problem::new(format!("Object {}: {cause}", key.id)))
    }

    fn search_tables(&mut self, connection: &Connection, most: usize) -> rusqlite::Result<()> {
        let sql = "SELECT format('SELECT * FROM \"%w\"', name) FROM sqlite_master WHERE type = 'table' AND rootpage";
        let mut queries: Vec<String> =
            connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        if connection.table_exists(None, "_cf_KV")? {
            queries.insert(0, KNOWN_KEYS.into());
        }
        for query in queries {
            let mut select = connection.prepare(&query)?;
            let (columns, mut rows) = (select.column_count(), select.raw_query());
            while self.seen.len() < most
                && let Some(row) = rows.next()?
            {
                for column in 0..columns {
                    match row.get_ref(column)? {
                        ValueRef::Text(text) if text.len() <= MAX_CANDIDATE_BYTES => {
                            self.add(String::from_utf8_lossy(text).into())
                        }
                        ValueRef::Blob([V8_HEADER, value @ ..]) => strings_in(value).for_each(|text| self.add(text)),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, text: String) {
        if !self.is_exhausted()
            && !text.contains(char::is_control)
            && self.seen.insert(self.seen.hasher().hash_one(&text))
        {
            self.waiting.push(text);
        }
    }
}

/// Whatever looks like a short string in a stored value. A wrong guess only costs a question.
fn strings_in(value: &[u8]) -> impl Iterator<Item = String> {
    (0..value.len()).filter_map(|start| {
        let (tag, length, rest) = match &value[start..] {
            [tag @ (LATIN1_TAG | UTF16_TAG), low @ ..0x80, rest @ ..] => (*tag, usize::from(*low), rest),
            [tag @ (LATIN1_TAG | UTF16_TAG), low, high @ 1..=2, rest @ ..] => {
                (*tag, usize::from(low & 0x7f) | usize::from(*high) << 7, rest)
            }
            _ => return None,
        };
        let bytes = rest.get(..length)?;
        if tag == LATIN1_TAG {
            return Some(bytes.iter().copied().map(char::from).collect());
        }
        let (units, []) = bytes.as_chunks() else { return None };
        char::decode_utf16(units.iter().copied().map(u16::from_le_bytes)).collect::<Result<_, _>>().ok()
    })
}
