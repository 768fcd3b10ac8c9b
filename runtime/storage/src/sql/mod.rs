//! SQL as Workers code runs it: workerd's rules, cached statements and live cursors.

mod cursors;
mod limit_clause;
mod rules;
mod script;
mod statement;
mod tokens;

pub(crate) use cursors::Cursors;
pub use cursors::{CursorId, Progress, RowSink};
pub(crate) use rules::{Authorizer, MAX_SQL_BYTES, apply_limits};
pub(crate) use script::{Script, ScriptCache};
pub(crate) use statement::Statement;
pub use statement::{RowCounts, Value};
pub(crate) use tokens::complete_statement_length;

// Cargo reads .cargo/config.toml only when it runs inside the checkout. Without those flags row counts would be
// wrong, and reserved tables could be read through `dbstat`.
const _: () = assert!(
    option_env!("LIBSQLITE3_FLAGS").is_some(),
    "SQLite needs the settings in .cargo/config.toml: clone the repository and run cargo inside it"
);
