//! Just enough of SQLite's lexical rules to find keywords and the ends of statements. SQLite does all the parsing.

use std::ffi::CString;

use rusqlite::ffi;

use super::MAX_SQL_BYTES;

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a [u8],
    pub start: usize,
}

impl Token<'_> {
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word.as_bytes())
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The name that it spells, without quotes.
    pub fn name(&self) -> Vec<u8> {
        match self.text {
            [b'[', name @ .., b']'] => name.to_vec(),
            [quote @ (b'"' | b'\'' | b'`'), name @ .., _] => {
                let mut name = name.to_vec();
                let mut doubled = false;
                name.retain(|byte| {
                    doubled = byte == quote && !doubled;
                    !doubled
                });
                name
            }
            name => name.to_vec(),
        }
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Words, parameters, quoted text and single punctuation marks, without white space and comments.
pub(super) fn tokens(sql: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let after = |from: usize, end: &[u8]| {
        sql[from..].windows(end.len()).position(|window| window == end).map_or(sql.len(), |at| from + at + end.len())
    };
    let word_end = |from: usize| from + sql[from..].iter().take_while(|byte| is_word_byte(**byte)).count();
    let mut position = 0;
    std::iter::from_fn(move || {
        loop {
            let start = position;
            let skipped;
            (position, skipped) = match sql[start..] {
                [] => return None,
                [byte, ..] if byte.is_ascii_whitespace() || byte == 0x0b => (start + 1, true),
                [0xef, 0xbb, 0xbf, ..] => (start + 3, true),
                [b'-', b'-', ..] => (after(start, b"\n"), true),
                [b'/', b'*', ..] => (after(start + 2, b"*/"), true),
                [b'[', ..] => (after(start, b"]"), false),
                [quote @ (b'"' | b'\'' | b'`'), ..] => {
                    let mut end = after(start + 1, &[quote]);
                    while sql.get(end) == Some(&quote) {
                        end = after(end + 1, &[quote]);
                    }
                    (end, false)
                }
                [byte, ..] if is_word_byte(byte) || b"?:@".contains(&byte) => (word_end(start + 1), false),
                _ => (start + 1, false),
            };
            if !skipped {
                return Some(Token { text: &sql[start..position], start });
            }
        }
    })
}

/// The name after `ALTER TABLE name RENAME TO`, in one valid statement.
pub(super) fn new_table_name(statement: &[u8]) -> Option<Vec<u8>> {
    let mut words = tokens(statement).skip_while(|token| token.is(";"));
    if !words.next()?.is("ALTER") {
        return None;
    }
    let words: Vec<_> = words.collect();
    let name_length = if words.get(2)?.is(".") { 3 } else { 1 };
    match words.get(1 + name_length..)? {
        [rename, to, name, ..] if rename.is("RENAME") && to.is("TO") => Some(name.name()),
        _ => None,
    }
}

/// The length of the first statement of `sql` with its semicolon, unless the text ends first.
pub(crate) fn complete_statement_length(sql: &[u8]) -> Option<usize> {
    // Only a trigger has semicolons inside it. One that is over the limit is left for SQLite to refuse.
    let is_complete = |text| {
        // SAFETY: the argument is a C string.
        CString::new(text).is_ok_and(|text| unsafe { ffi::sqlite3_complete(text.as_ptr()) } != 0)
    };
    let mut ends = tokens(sql).filter(|token| token.is(";")).map(|semicolon| semicolon.end());
    ends.find(|&end| end > MAX_SQL_BYTES || is_complete(&sql[..end]))
}
