//! SQL as Workers code runs it: workerd's rules, cached statements and live cursors.

mod cursors;
mod limit_clause;
mod row_totals;
mod rules;
mod script;
mod split;
mod statement;
mod tokens;

pub(crate) use cursors::Cursors;
pub use cursors::{CursorId, Progress, RowSink};
pub use row_totals::RowTotals;
pub use rules::Access;
pub(crate) use rules::{Authorizer, MAX_SQL_BYTES, apply_limits};
pub(crate) use script::{Script, ScriptCache};
pub use split::{first_statement, statement_words, with_plain_line_ends};
pub(crate) use statement::Statement;
pub use statement::{RowCounts, Value};
pub(crate) use tokens::complete_statement_length;
