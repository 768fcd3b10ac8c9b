//! Queries that have rows left. Each rests on the row that it will give next, so it sees later writes beyond that row.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::rules::Authorizer;
use super::script::{Script, ScriptCache};
use super::statement::{RowCounts, Value};
use crate::error::{Result, StorageError};

/// Code often reads one row and drops the cursor, which then waits for a garbage collection.
const MAX_OPEN_CURSORS: usize = 4096;

/// Counts up from 1 for as long as the object lives.
pub type CursorId = u64;

/// Where a query stands after a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// None once it has no more rows.
    pub cursor: Option<CursorId>,
    pub counts: RowCounts,
}

enum Source {
    Live(Box<Script>),
    /// The rest of a write's rows, each with the counts as of its turn, and how the statement ended.
    Buffered {
        rows: VecDeque<(Vec<OwnedValue>, RowCounts)>,
        end: Result<RowCounts>,
    },
}

struct Cursor {
    source: Source,
    last_use: u64,
}

#[derive(Default)]
pub(crate) struct Cursors {
    open: FxHashMap<CursorId, Cursor>,
    /// The live ones that write, as with `RETURNING`.
    writers: Vec<CursorId>,
    uses: u64,
    deleted_through: CursorId,
}

impl Cursors {
    pub fn open(&mut self, mut script: Box<Script>) -> CursorId {
        if self.open.len() >= MAX_OPEN_CURSORS {
            self.close_least_used();
        }
        self.uses += 1;
        if !script.query().is_read_only() {
            self.writers.push(self.uses);
        }
        self.open.insert(self.uses, Cursor { source: Source::Live(script), last_use: self.uses });
        self.uses
    }

    /// Gives `sink` rows until it has enough or they end. An error closes the cursor.
    pub fn read(
        &mut self,
        id: CursorId,
        authorizer: &Authorizer,
        cache: &mut ScriptCache,
        sink: &mut impl RowSink,
    ) -> Result<Progress> {
        let Some(cursor) = self.open.get_mut(&id) else { return Err(self.why_closed(id)) };
        self.uses += 1;
        cursor.last_use = self.uses;
        let outcome = authorizer.enforce(|| cursor.source.read(sink));
        if !matches!(outcome, Ok((true, _))) {
            self.remove(id, cache);
        }
        outcome.map(|(has_more, counts)| Progress { cursor: has_more.then_some(id), counts })
    }

    pub fn close(&mut self, id: CursorId, cache: &mut ScriptCache) -> Result<()> {
        self.remove(id, cache);
        if id <= self.deleted_through { Err(StorageError::DATABASE_DELETED) } else { Ok(()) }
    }

    fn remove(&mut self, id: CursorId, cache: &mut ScriptCache) {
        if let Some(Cursor { source: Source::Live(script), .. }) = self.open.remove(&id) {
            self.writers.retain(|writer| *writer != id);
            cache.put_back(script);
        }
    }

    /// Runs unfinished writes to their end and keeps their rows. SQLite cannot commit or set a savepoint until then.
    pub fn finish_writers(&mut self, authorizer: &Authorizer, cache: &mut ScriptCache) {
        for id in self.writers.drain(..) {
            let Some(Cursor { source, .. }) = self.open.get_mut(&id) else { continue };
            let Source::Live(script) = source else { continue };
            let statement = script.query();
            let mut rows = VecDeque::new();
            let end = loop {
                let cells = (0..statement.column_count()).map(|column| statement.cell(column).into()).collect();
                rows.push_back((cells, statement.row_counts()));
                match authorizer.enforce(|| statement.step()) {
                    Ok(true) => {}
                    ended => break ended.map(|_| statement.row_counts()),
                }
            };
            if let Source::Live(script) = std::mem::replace(source, Source::Buffered { rows, end }) {
                cache.put_back(script);
            }
        }
    }

    /// For when the database is deleted.
    pub fn cancel_all(&mut self) {
        *self = Self { uses: self.uses, deleted_through: self.uses, ..Self::default() };
    }

    fn close_least_used(&mut self) {
        let mut uses: Vec<_> = self.open.values().map(|cursor| cursor.last_use).collect();
        let (_, &mut oldest_kept, _) = uses.select_nth_unstable(MAX_OPEN_CURSORS / 4);
        self.open.retain(|_, cursor| cursor.last_use >= oldest_kept);
        self.writers.retain(|id| self.open.contains_key(id));
    }

    fn why_closed(&self, id: CursorId) -> StorageError {
        if id <= self.deleted_through {
            return StorageError::DATABASE_DELETED;
        }
        let message = format!(
            "SQL cursor was closed because this Durable Object had {MAX_OPEN_CURSORS} unfinished cursors. Read each \
             cursor to its end, for example with toArray(), before starting so many others."
        );
        StorageError::Refused(message.into())
    }
}

/// Receives rows, a cell at a time.
pub trait RowSink {
    fn cell(&mut self, value: Value<'_>);
    /// Called after each row. Returns whether it wants another.
    fn end_row(&mut self) -> bool;
}

impl Source {
    /// Whether rows are left, and the counts so far.
    fn read(&mut self, sink: &mut impl RowSink) -> Result<(bool, RowCounts)> {
        match self {
            Self::Live(script) => {
                let statement = script.query();
                let columns = statement.column_count();
                loop {
                    (0..columns).for_each(|column| sink.cell(statement.cell(column)));
                    let has_more = statement.step()?;
                    if !(sink.end_row() && has_more) {
                        return Ok((has_more, statement.row_counts()));
                    }
                }
            }
            Self::Buffered { rows, end } => {
                while let Some((cells, _)) = rows.pop_front() {
                    cells.iter().for_each(|cell| sink.cell(cell.borrowed()));
                    if let (false, Some((_, counts))) = (sink.end_row(), rows.front()) {
                        return Ok((true, *counts));
                    }
                }
                end.clone().map(|counts| (false, counts))
            }
        }
    }
}

enum OwnedValue {
    Scalar(Value<'static>),
    Text(Box<[u8]>),
    Blob(Box<[u8]>),
}

impl OwnedValue {
    fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Scalar(value) => *value,
            Self::Text(text) => Value::Text(text),
            Self::Blob(blob) => Value::Blob(blob),
        }
    }
}

impl From<Value<'_>> for OwnedValue {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Scalar(Value::Null),
            Value::Integer(integer) => Self::Scalar(Value::Integer(integer)),
            Value::Real(real) => Self::Scalar(Value::Real(real)),
            Value::Text(text) => Self::Text(text.into()),
            Value::Blob(blob) => Self::Blob(blob.into()),
        }
    }
}
