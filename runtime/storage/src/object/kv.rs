//! Keys and values, in `_cf_KV`. Keys are UTF-8 and sort as bytes; values are opaque here.

use super::own_sql::Own;
use super::session::{SavepointKind, Session};
use crate::error::{Result, StorageError};
use crate::sql::Value;

// Workers code can read this text in `sqlite_master`, so it is spaced as workerd's is.
pub const CREATE_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS _cf_KV (\n        key TEXT PRIMARY KEY,\n        value BLOB\n      ) WITHOUT ROWID";

/// The keys to list.
#[derive(Clone, Debug, Default)]
pub struct KeyRange {
    pub start: Vec<u8>,
    /// Exclusive.
    pub end: Option<Vec<u8>>,
    pub prefix: Vec<u8>,
    pub reverse: bool,
    pub limit: Option<u32>,
}

impl KeyRange {
    /// The start and end with the prefix worked in, unless no key could lie between them.
    pub(super) fn bounds(self) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
        let mut after_prefix = self.prefix.clone();
        // UTF-8 has no byte 0xff, so this cannot carry.
        let after_prefix = after_prefix.last_mut().map(|last| *last = last.saturating_add(1)).map(|()| after_prefix);
        let start = self.start.max(self.prefix);
        let end = self.end.into_iter().chain(after_prefix).min();
        end.as_ref().is_none_or(|end| start < *end).then_some((start, end))
    }
}

/// Counts up from 1 for as long as the object lives.
pub type ListId = u64;

/// As in workerd, one listing is open at a time.
#[derive(Default)]
pub(super) struct Listing {
    latest: ListId,
    deleted_through: ListId,
    open: Option<OpenListing>,
}

struct OpenListing {
    statement: Own,
    entries_left: u32,
    /// Set until the first entry is taken: whether there is one.
    first: Option<bool>,
}

impl Listing {
    pub fn cancel_for_deletion(&mut self) {
        (self.deleted_through, self.open) = (self.latest, None);
    }
}

impl Session {
    pub fn get<T>(&mut self, key: &[u8], read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        if !self.facts.has_kv_table {
            return Ok(None);
        }
        let statement = self.statement(Own::Get)?;
        let value = statement.start(&[Value::Text(key)])?.then(|| read(statement.cell(0).bytes()));
        statement.reset();
        Ok(value)
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.begin_kv_write()?;
        self.statement(Own::Put)?.run(&[Value::Text(key), Value::Blob(value)])
    }

    /// Stores all of the entries or none.
    pub fn put_all<'a>(&mut self, entries: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) -> Result<()> {
        self.begin_kv_write()?;
        self.begin_savepoint(SavepointKind::Sync)?;
        let stored = entries.into_iter().try_for_each(|(key, value)| self.put(key, value));
        let ended = self.end_savepoint(stored.is_ok());
        stored.and(ended)
    }

    /// Whether the key was there.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        self.begin_kv_write()?;
        self.statement(Own::Delete)?.run(&[Value::Text(key)])?;
        Ok(self.database.connection().changes() != 0)
    }

    /// Starts a listing in place of the last. None means that it is empty, and leaves the last one open.
    pub fn list(&mut self, range: KeyRange) -> Result<Option<ListId>> {
        let statement = if range.reverse { Own::ListReversed } else { Own::List };
        let entries_left = range.limit.unwrap_or(u32::MAX);
        let Some((start, end)) = range.bounds().filter(|_| self.facts.has_kv_table) else { return Ok(None) };
        self.close_listing()?;
        self.listing.latest += 1;
        // Every blob sorts after all text.
        let end = end.as_deref().map_or(Value::Blob(&[]), Value::Text);
        let first = Some(self.statement(statement)?.start(&[Value::Text(&start), end])?);
        self.listing.open = Some(OpenListing { statement, entries_left, first });
        Ok(Some(self.listing.latest))
    }

    /// Passes the next keys and values to `take` for as long as it returns true. Returns false if they ran out.
    pub fn read_list(&mut self, id: ListId, mut take: impl FnMut(&[u8], &[u8]) -> bool) -> Result<bool> {
        if id != self.listing.latest {
            return Err(StorageError::refused(
                "kv.list() iterator was invalidated because a new call to kv.list() was started. Only one kv.list() \
                 iterator can exist at a time.",
            ));
        }
        if id <= self.listing.deleted_through {
            return Err(StorageError::DATABASE_DELETED);
        }
        let Some(open) = &mut self.listing.open else { return Ok(false) };
        let statement = self.own.get(self.database.connection(), open.statement)?;
        let ended = loop {
            if open.entries_left == 0 {
                break Ok(false);
            }
            match open.first.take().map_or_else(|| statement.step(), Ok) {
                Ok(true) => open.entries_left -= 1,
                ended => break ended,
            }
            if !take(statement.cell(0).bytes(), statement.cell(1).bytes()) {
                return Ok(true);
            }
        };
        self.close_listing()?;
        ended
    }

    fn close_listing(&mut self) -> Result<()> {
        if let Some(open) = self.listing.open.take() {
            self.statement(open.statement)?.reset();
        }
        Ok(())
    }

    fn begin_kv_write(&mut self) -> Result<()> {
        self.begin_write()?;
        if !self.facts.has_kv_table {
            self.run_once(CREATE_TABLE)?;
            self.facts.has_kv_table = true;
        }
        Ok(())
    }
}
