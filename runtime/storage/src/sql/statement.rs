//! A prepared statement that can outlive a call, which rusqlite's cannot: it borrows its connection.
//!
//! SQLite refuses to close a connection that still has statements, so the pointer is valid until this is dropped.
//! Owners drop their statements before the connection.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{self, NonNull};

use rusqlite::{Connection, ffi};

use super::RowTotals;
use crate::error::{Result, StorageError};

/// A parameter or a cell. Text is whatever bytes SQLite holds, which need not be valid UTF-8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

impl<'a> Value<'a> {
    /// Those of text or a blob, and otherwise none.
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Text(bytes) | Self::Blob(bytes) => bytes,
            _ => &[],
        }
    }

    pub(crate) fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(integer),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowCounts {
    pub read: u32,
    pub written: u32,
}

// include/like_workerd.h keeps its counts in these two.
const ROWS_READ: c_int = ffi::SQLITE_STMTSTATUS_FILTER_HIT;
const ROWS_WRITTEN: c_int = ffi::SQLITE_STMTSTATUS_FILTER_MISS;

pub(crate) struct Statement(NonNull<ffi::sqlite3_stmt>);

impl Statement {
    /// Compiles the first statement of `sql`, and says how many bytes that took.
    pub fn prepare(connection: &Connection, sql: &[u8]) -> Result<(Self, usize)> {
        let start = sql.as_ptr().cast::<c_char>();
        let length = c_int::try_from(sql.len()).unwrap_or(c_int::MAX);
        let (mut raw, mut tail) = (ptr::null_mut(), ptr::null());
        // SAFETY: the connection is open, and SQLite reads at most `length` bytes, which `sql` has.
        unsafe {
            let database = connection.handle();
            if !sql.is_empty()
                && ffi::sqlite3_prepare_v2(database, start, length, &mut raw, &mut tail) != ffi::SQLITE_OK
            {
                return Err(last_error(database));
            }
        }
        let raw = NonNull::new(raw).ok_or(StorageError::refused("SQL code did not contain a statement."))?;
        Ok((Self(raw), tail.addr() - start.addr()))
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: the statement is live.
        unsafe { ffi::sqlite3_stmt_readonly(self.0.as_ptr()) != 0 }
    }

    pub fn parameter_count(&self) -> usize {
        // SAFETY: the statement is live.
        unsafe { ffi::sqlite3_bind_parameter_count(self.0.as_ptr()) as usize }
    }

    pub fn column_count(&self) -> usize {
        // SAFETY: the statement is live.
        unsafe { ffi::sqlite3_column_count(self.0.as_ptr()) as usize }
    }

    /// Every column's name, each followed by a zero byte.
    pub fn column_names(&self) -> Box<[u8]> {
        let mut names = Vec::new();
        for column in 0..self.column_count() {
            // SAFETY: the column exists, and its name is copied before the next call can free it.
            unsafe {
                let name = ffi::sqlite3_column_name(self.0.as_ptr(), column as c_int);
                names.extend_from_slice(if name.is_null() { c"" } else { CStr::from_ptr(name) }.to_bytes_with_nul());
            }
        }
        names.into()
    }

    /// How often SQLite has compiled it anew, after which its columns may differ.
    pub fn recompilations(&self) -> u32 {
        self.counter(ffi::SQLITE_STMTSTATUS_REPREPARE, false)
    }

    pub fn row_counts(&self) -> RowCounts {
        RowCounts { read: self.counter(ROWS_READ, false), written: self.counter(ROWS_WRITTEN, false) }
    }

    /// Binds copies of `values` from the first parameter on, and steps to the first row. Resets on failure.
    pub fn start(&mut self, values: &[Value<'_>]) -> Result<bool> {
        let started = (1..).zip(values).try_for_each(|(position, value)| self.bind(position, *value));
        started.and_then(|()| self.step()).inspect_err(|_| self.reset())
    }

    /// Runs a statement whose rows, if any, are of no interest.
    pub fn run(&mut self, values: &[Value<'_>]) -> Result<()> {
        self.start(values)?;
        self.reset();
        Ok(())
    }

    /// Whether it stopped at a row.
    pub fn step(&mut self) -> Result<bool> {
        // SAFETY: the statement is live, and `&mut self` means that no cell of the last row is borrowed.
        match unsafe { ffi::sqlite3_step(self.0.as_ptr()) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            _ => Err(self.error()),
        }
    }

    /// A cell of the current row. Without a row, or past its end, SQLite answers NULL.
    pub fn cell(&self, column: usize) -> Value<'_> {
        // SAFETY: the value stays put until the next step or reset, which need `&mut self`. Each is read as the type
        // that it has, so SQLite converts nothing. Only this thread uses the connection, so no mutex is needed.
        unsafe {
            let value = ffi::sqlite3_column_value(self.0.as_ptr(), column as c_int);
            let bytes = |start: *const u8| match ffi::sqlite3_value_bytes(value) {
                length if length == 0 || start.is_null() => &[][..],
                length => std::slice::from_raw_parts(start, length as usize),
            };
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => Value::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => Value::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => Value::Text(bytes(ffi::sqlite3_value_text(value))),
                ffi::SQLITE_BLOB => Value::Blob(bytes(ffi::sqlite3_value_blob(value).cast())),
                _ => Value::Null,
            }
        }
    }

    /// Ends the run, and frees its parameters and counts.
    pub fn reset(&mut self) {
        // SAFETY: the statement is live. Reset's result only repeats the last step's.
        unsafe {
            ffi::sqlite3_reset(self.0.as_ptr());
            ffi::sqlite3_clear_bindings(self.0.as_ptr());
        }
        self.hand_in_rows();
    }

    fn hand_in_rows(&self) {
        RowTotals::count(self.counter(ROWS_READ, true), self.counter(ROWS_WRITTEN, true));
    }

    fn bind(&mut self, position: c_int, value: Value<'_>) -> Result<()> {
        let (raw, copy) = (self.0.as_ptr(), ffi::SQLITE_TRANSIENT());
        // SAFETY: the statement is live, and SQLite copies the bytes before it returns.
        let code = unsafe {
            match value {
                Value::Null => ffi::sqlite3_bind_null(raw, position),
                Value::Integer(integer) => ffi::sqlite3_bind_int64(raw, position, integer),
                Value::Real(real) => ffi::sqlite3_bind_double(raw, position, real),
                Value::Text(text) => {
                    let encoding = ffi::SQLITE_UTF8 as u8;
                    ffi::sqlite3_bind_text64(raw, position, text.as_ptr().cast(), text.len() as u64, copy, encoding)
                }
                Value::Blob(blob) => {
                    ffi::sqlite3_bind_blob64(raw, position, blob.as_ptr().cast(), blob.len() as u64, copy)
                }
            }
        };
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.error()) }
    }

    fn counter(&self, which: c_int, clear: bool) -> u32 {
        // SAFETY: the statement is live, and `which` is one of SQLite's counters.
        unsafe { ffi::sqlite3_stmt_status(self.0.as_ptr(), which, clear.into()) as u32 }
    }

    fn error(&self) -> StorageError {
        // SAFETY: a live statement's connection is open.
        unsafe { last_error(ffi::sqlite3_db_handle(self.0.as_ptr())) }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        self.hand_in_rows();
        // SAFETY: the statement is live, and this is its last use.
        unsafe { ffi::sqlite3_finalize(self.0.as_ptr()) };
    }
}

/// # Safety
/// `database` must be an open connection.
unsafe fn last_error(database: *mut ffi::sqlite3) -> StorageError {
    // SAFETY: the connection is open, and the message, which is never null, is copied at once.
    unsafe {
        StorageError::Sqlite {
            message: CStr::from_ptr(ffi::sqlite3_errmsg(database)).to_string_lossy().into_owned(),
            offset: usize::try_from(ffi::sqlite3_error_offset(database)).ok(),
            code: ffi::sqlite3_extended_errcode(database),
        }
    }
}
