//! One object's SQLite database.

mod error;
mod memory;
mod object;
mod pages;
mod popular;
mod sql;

pub use error::StorageError;
pub use memory::bound_sqlite_memory;
pub use object::{
    Changes, Column, Ingested, KeyRange, ListId, MailboxState, ObjectStorage, Queried, RestoreNotes, SavepointKind,
    Session, Started, Table, WakeTimes, layout, quoted_name, store_alarm, stored_wake_time_ms,
};
pub use pages::{Base, Commit, Database, Delta, DeltaHeader, Image, ImageHandle, PAGE_BYTES, PageSink, PagesError};
pub use popular::PopularPieces;
pub use sql::{
    Access, CursorId, Progress, RowCounts, RowSink, RowTotals, Value, first_statement, statement_words,
    with_plain_line_ends,
};
