//! JSONC and TOML, parsed into one tree whose every node knows its place in the file.

use std::ops::Range;

use indexmap::IndexMap;
use jsonc_parser::{ParseOptions, ast, common::Ranged};
use serde_json::Number;
use toml::de::{DeTable, DeValue};

use crate::diagnostics::{Diagnostic, Diagnostics, Source};

pub struct Node {
    pub value: Value,
    pub bytes: Range<usize>,
}

pub enum Value {
    Null,
    Boolean(bool),
    Number(Number),
    String(String),
    List(Vec<Node>),
    Table(IndexMap<String, Entry>),
    /// A value that JSON cannot hold, described for people.
    NotJson(&'static str),
}

pub struct Entry {
    pub key_bytes: Range<usize>,
    pub node: Node,
}

const OUT_OF_RANGE: Value = Value::NotJson("a number that is out of range");

/// What Wrangler accepts, in `.json` files too: JSON with comments and trailing commas.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn parse_jsonc(source: &Source, diagnostics: &mut Diagnostics) -> Option<Node> {
    let (cause, bytes) = match jsonc_parser::parse_to_ast(source.inner(), &Default::default(), &JSONC) {
        Ok(jsonc_parser::ParseResult { value: Some(value), .. }) => {
            return Some(from_jsonc(value, source, diagnostics));
        }
        Ok(_) => ("The file is empty".to_owned(), 0..0),
        Err(error) => (error.kind().to_string(), error.range().start..error.range().end),
    };
    diagnostics.push(Diagnostic::error(format!("Invalid JSON: {cause}")).at(source, bytes));
    None
}

fn from_jsonc(value: ast::Value, source: &Source, diagnostics: &mut Diagnostics) -> Node {
    let bytes = value.start()..value.end();
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(boolean) => Value::Boolean(boolean.value),
        ast::Value::NumberLit(number) => number.value.parse().map_or(OUT_OF_RANGE, Value::Number),
        ast::Value::StringLit(string) => Value::String(string.value.into_owned()),
        ast::Value::Array(array) => {
            Value::List(array.elements.into_iter().map(|item| from_jsonc(item, source, diagnostics)).collect())
        }
        ast::Value::Object(object) => {
            let mut table = IndexMap::new();
            for property in object.properties {
                let key_bytes = property.name.start()..property.name.end();
                let entry = Entry { key_bytes, node: from_jsonc(property.value, source, diagnostics) };
                let key = property.name.as_str();
                if let Some(earlier) = table.insert(key.to_owned(), entry) {
                    let warning = Diagnostic::warning(format!("This \"{key}\" is ignored: the key is set again below"));
                    diagnostics.push(warning.at(source, earlier.key_bytes));
                }
            }
            Value::Table(table)
        }
    };
    Node { value, bytes }
}

pub fn parse_toml(source: &Source, diagnostics: &mut Diagnostics) -> Option<Node> {
    let (table, mut errors) = DeTable::parse_recoverable(source.inner());
    if errors.is_empty() {
        return Some(from_toml(table.span(), DeValue::Table(table.into_inner())));
    }
    errors.sort_by_key(|error| error.span().map(|bytes| bytes.start));
    for error in errors {
        let diagnostic = Diagnostic::error(format!("Invalid TOML: {}", error.message()));
        diagnostics.push(diagnostic.at(source, error.span().unwrap_or_default()));
    }
    None
}

fn from_toml(bytes: Range<usize>, value: DeValue) -> Node {
    let value = match value {
        DeValue::Boolean(boolean) => Value::Boolean(boolean),
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .map_or(OUT_OF_RANGE, |integer| Value::Number(integer.into())),
        DeValue::Float(float) => {
            float.as_str().parse().ok().and_then(Number::from_f64).map_or(OUT_OF_RANGE, Value::Number)
        }
        DeValue::String(string) => Value::String(string.into_owned()),
        DeValue::Datetime(_) => Value::NotJson("a TOML date (put it in quotes)"),
        DeValue::Array(array) => {
            Value::List(array.into_iter().map(|item| from_toml(item.span(), item.into_inner())).collect())
        }
        DeValue::Table(table) => {
            let mut entries: Vec<_> = table.into_iter().collect();
            entries.sort_by_key(|(key, _)| key.span().start);
            let entries = entries.into_iter().map(|(key, value)| {
                let entry = Entry { key_bytes: key.span(), node: from_toml(value.span(), value.into_inner()) };
                (key.into_inner().into_owned(), entry)
            });
            Value::Table(entries.collect())
        }
    };
    Node { value, bytes }
}
