//! `ORDER BY` and `LIMIT` on `DELETE` and `UPDATE`.
//!
//! workerd's SQLite has them, but the parser in SQLite's published source was generated without. So when that parser
//! stops at one, the statement is rewritten the way SQLite would do it: `WHERE key IN (SELECT key ... LIMIT n)`.

use std::ops::Range;

use rusqlite::{Connection, ffi};

use super::statement::{Statement, Value};
use super::tokens::{Token, tokens};
use crate::error::{Result, StorageError};

pub(super) struct Rewritten {
    pub sql: Vec<u8>,
    pub original_length: usize,
    /// Where each copied piece is in `sql`, and where it started in the original.
    origins: Vec<(Range<usize>, usize)>,
}

impl Rewritten {
    /// Makes an error in the rewritten text point at the original.
    pub fn locate(&self, mut error: StorageError) -> StorageError {
        if let StorageError::Sqlite { message, offset, .. } = &mut error
            && let Some(at) = *offset
        {
            let piece = self.origins.iter().find(|(piece, _)| piece.contains(&at));
            *offset = piece.map(|(piece, origin)| origin + at - piece.start);
            if piece.is_none() && message.ends_with("syntax error") {
                "incomplete input".clone_into(message);
            }
        }
        error
    }

    fn add(&mut self, pieces: &[&[u8]]) {
        self.sql.extend(pieces.concat());
    }

    /// Copies a part of `original`, with every parameter written as its number.
    fn copy(&mut self, original: &[u8], parameters: &[(Token<'_>, u32)], part: Range<usize>) {
        let mut copied = part.start;
        let inside = parameters.iter().filter(|(token, _)| part.contains(&token.start));
        let stops = inside.map(|(token, number)| (token.start..token.end(), format!("?{number}")));
        // The line break ends a comment.
        for (skipped, replacement) in stops.chain([(part.end..part.end, "\n".to_owned())]) {
            let piece = &original[copied..skipped.start];
            self.origins.push((self.sql.len()..self.sql.len() + piece.len(), copied));
            self.add(&[piece, replacement.as_bytes()]);
            copied = skipped.end;
        }
    }
}

/// None unless `error`, from compiling the first statement of `sql`, is about such a clause.
pub(super) fn rewrite(connection: &Connection, sql: &[u8], error: &StorageError) -> Result<Option<Rewritten>> {
    let StorageError::Sqlite { message, offset: Some(offset), .. } = error else { return Ok(None) };
    let Some(clauses) = Clauses::find(sql, *offset).filter(|_| message.ends_with("syntax error")) else {
        return Ok(None);
    };
    if !clauses.has_limit {
        let verb = if clauses.is_delete { "DELETE" } else { "UPDATE" };
        return Err(StorageError::sqlite(format!("ORDER BY without LIMIT on {verb}"), ffi::SQLITE_ERROR));
    }
    let key = row_key(connection, &clauses.table.name(), clauses.alias.text)?;
    Ok(Some(clauses.write(sql, &key)))
}

/// `[WITH ...] DELETE FROM target`, or `... UPDATE target SET ... [FROM others]`, then
/// `[WHERE condition] [RETURNING ...] [ORDER BY ...] LIMIT ...`. Each number is an offset where that part starts.
struct Clauses<'a> {
    is_delete: bool,
    has_limit: bool,
    table: Token<'a>,
    alias: Token<'a>,
    target: usize,
    /// `INDEXED BY` or `NOT INDEXED`, which only the inner query can follow.
    index_hint: usize,
    set: usize,
    from: usize,
    condition: usize,
    returning: usize,
    order_and_limit: usize,
    end: usize,
    length: usize,
}

impl<'a> Clauses<'a> {
    fn find(sql: &'a [u8], error_offset: usize) -> Option<Self> {
        let mut depth = 0;
        let mut outer = Vec::new();
        let (mut end, mut length) = (0, sql.len());
        for token in tokens(sql) {
            if token.is(";") && token.start > error_offset {
                length = token.end();
                break;
            }
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            if depth < 0 {
                return None;
            }
            end = token.end();
            if depth == 0 {
                outer.push(token);
            }
        }
        let stop = outer.iter().position(|token| token.start == error_offset)?;
        let (head, tail) = outer.split_at(stop);
        let verb =
            head.iter().position(|token| ["DELETE", "UPDATE", "INSERT", "CREATE"].iter().any(|it| token.is(it)))?;
        let is_delete = head[verb].is("DELETE");
        if !(is_delete || head[verb].is("UPDATE")) || !(tail[0].is("ORDER") || tail[0].is("LIMIT")) {
            return None;
        }
        let skipped = if is_delete { 2 } else { 1 + 2 * usize::from(head.get(verb + 1)?.is("OR")) };
        let head = head.get(verb + skipped..)?;
        let name_at = if head.get(1).is_some_and(|token| token.is(".")) { 2 } else { 0 };
        let alias_at = if head.get(name_at + 1).is_some_and(|token| token.is("AS")) { name_at + 2 } else { name_at };
        // `IS DISTINCT FROM` is an operator.
        let start_of = |keyword: &str, next: usize| {
            let found = head.windows(2).find(|pair| pair[1].is(keyword) && !pair[0].is("DISTINCT"));
            found.map_or(next, |pair| pair[1].start.min(next))
        };
        let returning = start_of("RETURNING", error_offset);
        let condition = start_of("WHERE", returning);
        let from = start_of("FROM", condition);
        let set = start_of("SET", from);
        let alias = *head.get(alias_at)?;
        (alias.end() <= set).then_some(Self {
            is_delete,
            has_limit: tail.iter().any(|token| token.is("LIMIT")),
            table: head[name_at],
            alias,
            target: head[0].start,
            index_hint: alias.end(),
            set,
            from,
            condition,
            returning,
            order_and_limit: error_offset,
            end,
            length,
        })
    }

    fn write(&self, sql: &[u8], key: &[u8]) -> Rewritten {
        let parameters = number_parameters(&sql[..self.end]);
        let copy = |out: &mut Rewritten, part| out.copy(sql, &parameters, part);
        let has_others = self.from < self.condition;
        let mut out = Rewritten { sql: Vec::new(), original_length: self.length, origins: Vec::new() };
        copy(&mut out, 0..self.index_hint);
        copy(&mut out, self.set..self.condition);
        out.add(&[b"WHERE "]);
        // The condition also says which row of the other tables an updated row is joined to.
        if has_others && self.condition < self.returning {
            out.add(&[b"("]);
            copy(&mut out, self.condition + "WHERE".len()..self.returning);
            out.add(&[b") AND "]);
        }
        out.add(&[b"(", key, b") IN (SELECT ", key, b" FROM "]);
        copy(&mut out, self.target..self.set);
        if has_others {
            out.add(&[b","]);
            copy(&mut out, self.from + "FROM".len()..self.condition);
        }
        copy(&mut out, self.condition..self.returning);
        copy(&mut out, self.order_and_limit..self.end);
        out.add(&[b") "]);
        copy(&mut out, self.returning..self.order_and_limit);
        out
    }
}

/// The number that SQLite gives each parameter, which must stay the same when clauses move.
fn number_parameters(sql: &[u8]) -> Vec<(Token<'_>, u32)> {
    let mut numbered: Vec<(Token<'_>, u32)> = Vec::new();
    let mut highest = 0_u32;
    for token in tokens(sql).filter(|token| b"?:@$".contains(&token.text[0])) {
        let known = match token.text {
            b"?" => None,
            [b'?', digits @ ..] => Some(String::from_utf8_lossy(digits).parse().unwrap_or(0)),
            name => numbered.iter().find(|(earlier, _)| earlier.text == name).map(|(_, number)| *number),
        };
        let number = known.unwrap_or(highest.saturating_add(1));
        highest = highest.max(number);
        numbered.push((token, number));
    }
    numbered
}

/// The columns that identify a row of `table`: its rowid, or the primary key of a table without one.
fn row_key(connection: &Connection, table: &[u8], alias: &[u8]) -> Result<Vec<u8>> {
    let query = br#"SELECT coalesce(group_concat(?2 || '."' || replace(name, '"', '""') || '"'), ?2 || '._rowid_')
        FROM pragma_index_info(?1)"#;
    let (mut statement, _) = Statement::prepare(connection, query)?;
    statement.start(&[Value::Text(table), Value::Text(alias)])?;
    Ok(statement.cell(0).bytes().to_vec())
}
