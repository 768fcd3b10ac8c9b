//! Storage errors. Workers code sees their text, which is workerd's.

use std::borrow::Cow;
use std::ffi::c_int;

use rusqlite::ffi;

use crate::PagesError;

pub(crate) type Result<T> = std::result::Result<T, StorageError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StorageError {
    /// `offset` is where in the statement SQLite stopped, in bytes. `code` is the extended result code.
    #[error("{message}{}: {}", at_offset(*offset), code_names(*code))]
    Sqlite { message: String, offset: Option<usize>, code: c_int },
    #[error("{0}")]
    Refused(Cow<'static, str>),
}

impl StorageError {
    pub(crate) const DATABASE_DELETED: Self =
        Self::refused("SQLite query was canceled because the database was deleted.");

    pub(crate) const fn refused(message: &'static str) -> Self {
        Self::Refused(Cow::Borrowed(message))
    }

    pub(crate) fn sqlite(message: impl Into<String>, code: c_int) -> Self {
        Self::Sqlite { message: message.into(), offset: None, code }
    }

    pub(crate) fn has_code(&self, primary_code: c_int) -> bool {
        matches!(self, Self::Sqlite { code, .. } if code & 0xff == primary_code)
    }
}

impl From<rusqlite::Error> for StorageError {
    fn from(error: rusqlite::Error) -> Self {
        Self::sqlite(error.to_string(), error.sqlite_error().map_or(ffi::SQLITE_ERROR, |cause| cause.extended_code))
    }
}

impl From<PagesError> for StorageError {
    fn from(error: PagesError) -> Self {
        match error {
            PagesError::Sqlite(error) => error.into(),
            error => Self::sqlite(error.to_string(), ffi::SQLITE_IOERR),
        }
    }
}

fn at_offset(offset: Option<usize>) -> String {
    offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default()
}

fn code_names(code: c_int) -> String {
    let primary = code_name(code & 0xff).unwrap_or("SQLITE_ERROR");
    match code_name(code) {
        Some(extended) if extended != primary => format!("{primary} (extended: {extended})"),
        _ => primary.to_owned(),
    }
}

fn code_name(code: c_int) -> Option<&'static str> {
    macro_rules! names {
        ($($name:ident)*) => {
            match code {
                $(ffi::$name => Some(stringify!($name)),)*
                _ => None,
            }
        };
    }
    names! {
        SQLITE_ERROR SQLITE_INTERNAL SQLITE_PERM SQLITE_ABORT SQLITE_BUSY SQLITE_LOCKED SQLITE_NOMEM SQLITE_READONLY
        SQLITE_INTERRUPT SQLITE_IOERR SQLITE_CORRUPT SQLITE_NOTFOUND SQLITE_FULL SQLITE_CANTOPEN SQLITE_PROTOCOL
        SQLITE_SCHEMA SQLITE_TOOBIG SQLITE_CONSTRAINT SQLITE_MISMATCH SQLITE_MISUSE SQLITE_AUTH SQLITE_RANGE
        SQLITE_NOTADB SQLITE_ABORT_ROLLBACK SQLITE_CONSTRAINT_CHECK SQLITE_CONSTRAINT_DATATYPE
        SQLITE_CONSTRAINT_FOREIGNKEY SQLITE_CONSTRAINT_FUNCTION SQLITE_CONSTRAINT_NOTNULL SQLITE_CONSTRAINT_PINNED
        SQLITE_CONSTRAINT_PRIMARYKEY SQLITE_CONSTRAINT_ROWID SQLITE_CONSTRAINT_TRIGGER SQLITE_CONSTRAINT_UNIQUE
        SQLITE_CONSTRAINT_VTAB SQLITE_CORRUPT_INDEX SQLITE_CORRUPT_SEQUENCE SQLITE_CORRUPT_VTAB
        SQLITE_ERROR_MISSING_COLLSEQ SQLITE_IOERR_NOMEM SQLITE_IOERR_READ SQLITE_IOERR_TRUNCATE SQLITE_IOERR_WRITE
        SQLITE_LOCKED_VTAB
    }
}
