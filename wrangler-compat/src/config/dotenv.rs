//! The dialect of `.dev.vars` and `.env` that Wrangler reads, that of Node's `dotenv` and `dotenv-expand`.
//!
//! The Rust crates for such files read another dialect: they refuse spaces in bare values, and expand the `$` in a
//! `.dev.vars` password.

use super::secrets::Variables;
use crate::files::MAX_TEXT_BYTES;

const QUOTES: [char; 3] = ['"', '\'', '`'];
/// In one value. It also ends a cycle of references.
const MAX_REFERENCES: usize = 1000;

/// The variables in `text`, and the numbers of the lines that are neither assignments nor comments.
pub fn parse(text: &str) -> (Variables, Vec<usize>) {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut ignored_lines) = (Variables::new(), Vec::new());
    let (mut rest, mut line_number) = (text.as_str(), 1);
    while !rest.is_empty() {
        let line = first_line(rest);
        let mut end = line.len();
        if let Some((name, value_start)) = assignment(line) {
            let value = raw_value(&rest[value_start..]);
            variables.insert(name.to_owned(), unquote(value.trim()));
            end = value_start + value.len();
            end += first_line(&rest[end..]).len();
        } else if !is_blank_or_comment(line) {
            ignored_lines.push(line_number);
        }
        line_number += rest[..end].matches('\n').count() + 1;
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    (variables, ignored_lines)
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

/// The name in `NAME=`, `export NAME=` or `NAME: `, and where the value starts.
fn assignment(line: &str) -> Option<(&str, usize)> {
    fn split(text: &str) -> Option<(&str, &str)> {
        let text = text.trim_start();
        let after =
            text.trim_start_matches(|character: char| character.is_ascii_alphanumeric() || "_.-".contains(character));
        let name = Some(&text[..text.len() - after.len()]).filter(|name| !name.is_empty())?;
        let after_colon = || after.strip_prefix(':').filter(|value| value.starts_with(char::is_whitespace));
        Some((name, after.trim_start().strip_prefix('=').or_else(after_colon)?))
    }
    let exported = line.trim_start().strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace));
    let (name, value) = exported.and_then(split).or_else(|| split(line))?;
    Some((name, line.len() - value.len()))
}

/// The start of `text` that is the value: quoted, over any number of lines, or else up to a comment.
fn raw_value(text: &str) -> &str {
    let line = first_line(text);
    let opening = line.len() - line.trim_start().len();
    let mut quoted = None;
    if let Some(quote) = line[opening..].chars().next().filter(|first| QUOTES.contains(first)) {
        for (closing, _) in text.match_indices(quote).skip(1) {
            let after = text[closing + 1..].trim_start_matches(|space: char| space.is_whitespace() && space != '\n');
            if matches!(after.chars().next(), None | Some('\n' | '#')) {
                quoted = Some(&text[..=closing]);
            }
            if !text[..closing].ends_with('\\') {
                break;
            }
        }
    }
    quoted.unwrap_or_else(|| line.split('#').next().unwrap_or_default())
}

fn unquote(value: &str) -> String {
    let inner = QUOTES.iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value);
    if value.starts_with('"') { inner.replace("\\n", "\n").replace("\\r", "\r") } else { inner.to_owned() }
}

/// Adds `assigned` to `inherited`, which wins, replacing `$NAME`, `${NAME}`, `${NAME:-default}` and `${NAME:+other}`.
/// Fails with the name of a variable that grows without end.
pub fn expand(assigned: Variables, inherited: Variables) -> Result<Variables, String> {
    let mut known = inherited;
    let mut room_bytes = MAX_TEXT_BYTES;
    for (name, mut value) in assigned {
        if known.get(&name).is_some_and(|inherited| !inherited.is_empty()) {
            continue;
        }
        for count in 0.. {
            let Some((bytes, expression)) = first_reference(&value) else { break };
            let replacement = evaluate(expression, &known).to_owned();
            room_bytes = room_bytes.checked_sub(replacement.len()).filter(|_| count < MAX_REFERENCES).ok_or(&name)?;
            value.replace_range(bytes, &replacement);
        }
        known.insert(name, value.replace("\\$", "$"));
    }
    Ok(known)
}

/// The place and expression of the first reference that has no other inside it.
fn first_reference(value: &str) -> Option<(std::ops::Range<usize>, &str)> {
    value.match_indices('$').filter(|(dollar, _)| !value[..*dollar].ends_with('\\')).find_map(|(dollar, _)| {
        let after = &value[dollar + 1..];
        if let Some(braced) = after.strip_prefix('{') {
            let end = braced.find(['{', '}']).filter(|&end| end > 0 && braced[end..].starts_with('}'))?;
            return Some((dollar..dollar + end + 3, &braced[..end]));
        }
        let end =
            after.find(|character: char| !character.is_ascii_alphanumeric() && character != '_').unwrap_or(after.len());
        (end > 0 && !after.as_bytes()[0].is_ascii_digit()).then(|| (dollar..dollar + end + 1, &after[..end]))
    })
}

fn evaluate<'a>(expression: &'a str, known: &'a Variables) -> &'a str {
    let value_of = |name: &str| known.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let Some(operator) = expression.find(['+', '-']) else { return value_of(expression).unwrap_or_default() };
    let (name, operand) = (&expression[..operator], &expression[operator + 1..]);
    let value = value_of(name.strip_suffix(':').unwrap_or(name));
    if expression[operator..].starts_with('+') { value.map_or("", |_| operand) } else { value.unwrap_or(operand) }
}
