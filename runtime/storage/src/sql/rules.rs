//! What the SQL of Workers code may do, and how large it may be. Our own statements are not restricted.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::rc::Rc;
use std::sync::LazyLock;

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ffi};
use rustc_hash::FxHashSet;

use super::statement::Statement;
use super::{limit_clause, tokens};
use crate::error::{Result, StorageError};

pub(crate) const MAX_SQL_BYTES: usize = 100_000;

const LIMITS: [(Limit, c_int); 12] = [
    (Limit::SQLITE_LIMIT_LENGTH, 8_388_642),
    (Limit::SQLITE_LIMIT_SQL_LENGTH, MAX_SQL_BYTES as c_int),
    (Limit::SQLITE_LIMIT_COLUMN, 100),
    (Limit::SQLITE_LIMIT_EXPR_DEPTH, 100),
    (Limit::SQLITE_LIMIT_COMPOUND_SELECT, 5),
    (Limit::SQLITE_LIMIT_VDBE_OP, 250_000),
    (Limit::SQLITE_LIMIT_FUNCTION_ARG, 127),
    (Limit::SQLITE_LIMIT_ATTACHED, 0),
    (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 50),
    (Limit::SQLITE_LIMIT_VARIABLE_NUMBER, 100),
    (Limit::SQLITE_LIMIT_TRIGGER_DEPTH, 10),
    (Limit::SQLITE_LIMIT_WORKER_THREADS, 0),
];

/// By group: scalar, date and time, aggregate, window, maths, JSON, virtual tables, and what ALTER TABLE calls.
const FUNCTIONS: &str = "\
    abs changes char coalesce concat concat_ws format glob hex ifnull iif instr last_insert_rowid length like \
    likelihood likely load_extension lower ltrim nullif octet_length printf quote random randomblob replace round \
    rtrim sign substr substring total_changes trim typeof unhex unicode unlikely upper zeroblob \
    \
    current_date current_time current_timestamp date datetime julianday strftime time timediff unixepoch \
    \
    avg count group_concat max min string_agg sum total \
    \
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number \
    \
    acos acosh asin asinh atan atan2 atanh ceil cos cosh degrees exp floor ln log log2 mod pi pow radians sin sinh \
    sqrt tan tanh trunc \
    \
    -> ->> json json_array json_array_length json_extract json_group_array json_group_object json_insert json_object \
    json_patch json_quote json_remove json_replace json_set json_type json_valid jsonb jsonb_array jsonb_extract \
    jsonb_group_array jsonb_group_object jsonb_insert jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set \
    \
    bm25 highlight match rtreecheck snippet \
    \
    sqlite_drop_column sqlite_rename_column sqlite_rename_quotefix sqlite_rename_table sqlite_rename_test";

const SWITCH_PRAGMAS: [&[u8]; 7] = [
    b"case_sensitive_like",
    b"defer_foreign_keys",
    b"foreign_keys",
    b"ignore_check_constraints",
    b"legacy_alter_table",
    b"recursive_triggers",
    b"reverse_unordered_selects",
];

const VIRTUAL_TABLE_MODULES: [&str; 4] = ["fts5", "fts5vocab", "rtree", "rtree_i32"];

const USE_TRANSACTION_API: &str = "To execute a transaction, please use the state.storage.transaction() or \
    state.storage.transactionSync() APIs instead of the SQL BEGIN TRANSACTION or SAVEPOINT statements. The JavaScript \
    API is safer because it will automatically roll back on exceptions, and because it interacts correctly with \
    Durable Objects' automatic atomic write coalescing.";

pub(crate) fn apply_limits(connection: &Connection) -> Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    for (limit, value) in LIMITS {
        connection.set_limit(limit, value)?;
    }
    Ok(())
}

/// What an operator's SQL may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    /// A setting would stay with the connection, which is that of Workers code.
    fn allows_pragma(self, name: &[u8], argument: Option<&[u8]>) -> bool {
        match name.to_ascii_lowercase().as_slice() {
            b"optimize" => self == Self::Write,
            b"defer_foreign_keys" if self == Self::Write => true,
            name => argument.is_none() || !SWITCH_PRAGMAS.contains(&name),
        }
    }
}

/// Judges statements while SQLite compiles them. It must outlive the connection that it is installed on.
#[derive(Default)]
pub(crate) struct Authorizer {
    /// Set while the SQL is an operator's.
    pub outsider: Cell<Option<Access>>,
    enforcing: Cell<bool>,
    saw_transaction: Cell<bool>,
    saw_definition: Cell<bool>,
}

/// A statement of Workers code.
pub(crate) struct Compiled {
    pub statement: Statement,
    pub length: usize,
    pub reuse: Reuse,
}

/// Whether a statement is worth its memory after it has run.
#[derive(Clone, Copy)]
pub(crate) enum Reuse {
    Always,
    /// A schema change runs once, but some objects repeat `CREATE TABLE IF NOT EXISTS` on every call.
    UnlessItWrote,
    /// Its text was written for the schema as it is now.
    Never,
}

impl Authorizer {
    pub fn install(self: &Rc<Self>, connection: &Connection) {
        // SAFETY: the connection is open, and its owner keeps `self` for longer than the connection.
        unsafe {
            ffi::sqlite3_set_authorizer(connection.handle(), Some(authorize), Rc::as_ptr(self).cast_mut().cast())
        };
    }

    /// Stepping needs this too: it recompiles after a schema change, and virtual tables run SQL of their own.
    pub fn enforce<T>(&self, run: impl FnOnce() -> T) -> T {
        self.enforcing.set(true);
        let result = run();
        self.enforcing.set(false);
        result
    }

    /// Compiles the first statement of `sql`, if the rules allow it.
    pub fn compile(&self, connection: &Connection, sql: &[u8]) -> Result<Compiled> {
        self.saw_transaction.set(false);
        self.saw_definition.set(false);
        let (statement, length) = match self.enforce(|| Statement::prepare(connection, sql)) {
            Ok(prepared) => prepared,
            Err(_) if self.saw_transaction.get() => return Err(StorageError::refused(USE_TRANSACTION_API)),
            Err(error) => {
                let Some(rewritten) = limit_clause::rewrite(connection, sql, &error)? else { return Err(error) };
                let prepared = self.enforce(|| Statement::prepare(connection, &rewritten.sql));
                let (statement, _) = prepared.map_err(|error| rewritten.locate(error))?;
                return Ok(Compiled { statement, length: rewritten.original_length, reuse: Reuse::Never });
            }
        };
        let defines = self.saw_definition.get();
        // SQLite does not tell the authorizer a table's new name.
        if defines && tokens::new_table_name(&sql[..length]).is_some_and(|name| !is_open_name(&name)) {
            return Err(StorageError::sqlite("not authorized", ffi::SQLITE_AUTH));
        }
        Ok(Compiled { statement, length, reuse: if defines { Reuse::UnlessItWrote } else { Reuse::Always } })
    }

    /// The arguments are those of <https://sqlite.org/c3ref/c_alter_table.html>.
    fn allows(&self, action: c_int, first: &[u8], second: Option<&[u8]>, database: Option<&[u8]>) -> bool {
        let both_open = || is_open_name(first) && second.is_some_and(is_open_name);
        match database {
            None | Some(b"main") => {}
            // ALTER TABLE names its database first, and has a dropped column in the database's place.
            Some(column) if action == ffi::SQLITE_ALTER_TABLE && is_open_name(column) => {}
            // ALTER TABLE looks through the schema of temporary tables, of which there are none.
            Some(b"temp") => return matches!(action, ffi::SQLITE_READ | ffi::SQLITE_UPDATE) && is_open_name(first),
            Some(_) => return false,
        }
        match action {
            // ANALYZE without a name covers reserved tables too, and reveals only their sizes.
            ffi::SQLITE_SELECT | ffi::SQLITE_RECURSIVE | ffi::SQLITE_ANALYZE => true,
            ffi::SQLITE_READ | ffi::SQLITE_INSERT | ffi::SQLITE_UPDATE | ffi::SQLITE_DELETE | ffi::SQLITE_REINDEX => {
                is_open_name(first)
            }
            ffi::SQLITE_FUNCTION => second.is_some_and(is_allowed_function),
            ffi::SQLITE_PRAGMA => {
                is_allowed_pragma(first, second)
                    && self.outsider.get().is_none_or(|access| access.allows_pragma(first, second))
            }
            ffi::SQLITE_TRANSACTION | ffi::SQLITE_SAVEPOINT => {
                self.saw_transaction.set(true);
                false
            }
            _ => {
                self.saw_definition.set(true);
                match action {
                    ffi::SQLITE_CREATE_TABLE
                    | ffi::SQLITE_DROP_TABLE
                    | ffi::SQLITE_CREATE_VIEW
                    | ffi::SQLITE_DROP_VIEW => is_open_name(first),
                    ffi::SQLITE_CREATE_INDEX
                    | ffi::SQLITE_DROP_INDEX
                    | ffi::SQLITE_CREATE_TRIGGER
                    | ffi::SQLITE_DROP_TRIGGER => both_open(),
                    ffi::SQLITE_ALTER_TABLE => first == b"main" && both_open(),
                    ffi::SQLITE_CREATE_VTABLE | ffi::SQLITE_DROP_VTABLE => {
                        is_open_name(first) && second.is_some_and(is_allowed_module)
                    }
                    _ => false,
                }
            }
        }
    }
}

unsafe extern "C" fn authorize(
    authorizer: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    database: *const c_char,
    _trigger: *const c_char,
) -> c_int {
    // SAFETY: `install` passed this pointer, to an authorizer that outlives the connection.
    let authorizer = unsafe { &*authorizer.cast::<Authorizer>() };
    if !authorizer.enforcing.get() {
        return ffi::SQLITE_OK;
    }
    // SAFETY: SQLite passes null or a C string that lasts for this call.
    let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes());
    if authorizer.allows(action, text(first).unwrap_or_default(), text(second), text(database)) {
        ffi::SQLITE_OK
    } else {
        ffi::SQLITE_DENY
    }
}

fn has_prefix(text: &[u8], prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// Names that start with `_cf_` are the runtime's.
fn is_open_name(name: &[u8]) -> bool {
    !has_prefix(name, "_cf_")
}

fn is_allowed_function(name: &[u8]) -> bool {
    static ALLOWED: LazyLock<FxHashSet<&[u8]>> =
        LazyLock::new(|| FUNCTIONS.split_ascii_whitespace().map(str::as_bytes).collect());
    // In a column's DEFAULT, SQLite passes the name as it was written.
    ALLOWED.contains(name) || ALLOWED.contains(name.to_ascii_lowercase().as_slice())
}

fn is_allowed_module(name: &[u8]) -> bool {
    VIRTUAL_TABLE_MODULES.iter().any(|module| name.eq_ignore_ascii_case(module.as_bytes()))
}

fn is_allowed_pragma(name: &[u8], argument: Option<&[u8]>) -> bool {
    let is_boolean = |text| ["true", "false", "yes", "no", "on", "off", "1", "0"].iter().any(|it| has_prefix(text, it));
    match name.to_ascii_lowercase().as_slice() {
        b"table_list" => true,
        b"data_version" | b"page_size" => argument.is_none(),
        name if SWITCH_PRAGMAS.contains(&name) => argument.is_none_or(is_boolean),
        b"foreign_key_list" | b"index_info" | b"index_list" | b"index_xinfo" | b"table_info" | b"table_xinfo" => {
            argument.is_some_and(is_open_name)
        }
        b"foreign_key_check" | b"quick_check" => argument.is_none_or(is_open_name),
        b"optimize" => argument.is_none_or(is_integer),
        _ => false,
    }
}

fn is_integer(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase();
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i32::from_str_radix(digits, 16)).is_ok()
}
