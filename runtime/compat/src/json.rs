//! Reads, writes and compares JSON as JavaScript means it: strings may hold lone surrogates, and numbers are doubles.

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A Rust string cannot hold a lone surrogate. This noncharacter and four digits stand for one, or for the mark itself.
const MARK: char = '\u{fdd0}';
const MAX_SHOWN_CHARS: usize = 240;

fn mark_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)";
        Regex::new(&format!(r"{pair}|\\u((?i:d[89a-f][0-9a-f]{{2}}|fdd0))|\\.|({MARK})")).expect("it is valid")
    });
    ESCAPE.replace_all(text, |found: &Captures| match (found.get(1), found.get(2)) {
        (Some(digits), _) => format!("{MARK}{}", digits.as_str().to_ascii_lowercase()),
        (_, Some(_)) => format!("{MARK}fdd0"),
        _ => found[0].to_owned(),
    })
}

pub fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&mark_lone_surrogates(text))
}

/// `None` if there is no such file. It may have comments and trailing commas.
pub fn read_file<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    let text = match wrangler_compat::read_text(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text,
    };
    let parse = |text: String| {
        jsonc_parser::parse_to_serde_value(&mark_lone_surrogates(&text), &Default::default()).map_err(io::Error::other)
    };
    text.and_then(parse).map(Some).map_err(|cause| io::Error::other(format!("Cannot read {}: {cause}", path.display())))
}

pub fn write_file(path: &Path, value: &Value) -> io::Result<()> {
    std::fs::write(path, format!("{value:#}\n").replace(MARK, r"\u"))
        .map_err(|cause| io::Error::other(format!("Cannot write {}: {cause}", path.display())))
}

/// One short line.
pub fn clip(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ").replace(MARK, r"\u");
    line.char_indices().nth(MAX_SHOWN_CHARS).map_or_else(|| line.clone(), |(end, _)| format!("{}...", &line[..end]))
}

pub fn render(value: Option<&Value>) -> String {
    value.map_or_else(|| "nothing".into(), |value| clip(&value.to_string()))
}

/// A place where two values differ, and what each has there.
pub struct Difference {
    pub at: String,
    pub left: String,
    pub right: String,
}

pub fn differences(left: &Value, right: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare(Some(left), Some(right), "$", &mut found);
    found
}

fn compare(left: Option<&Value>, right: Option<&Value>, at: &str, found: &mut Vec<Difference>) {
    match (left, right) {
        _ if left == right => {}
        (Some(Value::Number(left)), Some(Value::Number(right))) if left.as_f64() == right.as_f64() => {}
        (Some(Value::Array(left)), Some(Value::Array(right))) if left.len() == right.len() => {
            for (index, (left, right)) in left.iter().zip(right).enumerate() {
                compare(Some(left), Some(right), &format!("{at}.{index}"), found);
            }
        }
        (Some(Value::Object(left)), Some(Value::Object(right))) if left.keys().any(|key| right.contains_key(key)) => {
            for key in left.keys().chain(right.keys().filter(|key| !left.contains_key(*key))) {
                compare(left.get(key), right.get(key), &format!("{at}.{key}"), found);
            }
        }
        _ => found.push(Difference { at: clip(at), left: render(left), right: render(right) }),
    }
}
