//! Typed reading of the configuration tree. A wrong value is reported at its place and read as absent, so that
//! reading goes on and one run finds every mistake.

use std::{
    cell::{RefCell, RefMut},
    ops::Range,
    rc::Rc,
};

use indexmap::IndexMap;

use super::document::{Entry, Node, Value};
use crate::diagnostics::{Diagnostic, Diagnostics, Source};

/// Collects what is wrong with one configuration file.
pub struct Report {
    pub source: Source,
    pub diagnostics: Rc<RefCell<Diagnostics>>,
}

impl Report {
    fn push_at(&self, diagnostic: Diagnostic, bytes: &Range<usize>) -> RefMut<'_, Diagnostic> {
        let diagnostic = diagnostic.at(&self.source, bytes.clone());
        RefMut::map(self.diagnostics.borrow_mut(), |diagnostics| diagnostics.push(diagnostic))
    }
}

/// A value, with the path by which people know it, such as `migrations[0].tag`.
#[derive(Clone)]
pub struct Field<'a> {
    pub path: String,
    node: &'a Node,
    report: &'a Report,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, report: &'a Report) -> Self {
        Self { path: String::new(), node, report }
    }

    pub fn error(&self, message: impl Into<String>) -> RefMut<'a, Diagnostic> {
        self.report.push_at(Diagnostic::error(message), &self.node.bytes)
    }

    pub fn warn(&self, message: impl Into<String>) -> RefMut<'a, Diagnostic> {
        self.report.push_at(Diagnostic::warning(message), &self.node.bytes)
    }

    /// The value's place, for mistakes that only the build finds.
    pub fn place(&self) -> (Source, Range<usize>) {
        (self.report.source.clone(), self.node.bytes.clone())
    }

    pub fn expected<T>(&self, wanted: &str) -> Option<T> {
        let found = match &self.node.value {
            Value::Null => "null".to_owned(),
            Value::Boolean(boolean) => boolean.to_string(),
            Value::Number(number) => number.to_string(),
            Value::String(string) => format!("{:?}", &string[..string.floor_char_boundary(80)]),
            Value::List(_) => "a list".to_owned(),
            Value::Table(_) => "an object".to_owned(),
            Value::NotJson(description) => (*description).to_owned(),
        };
        self.error(format!("{} must be {wanted}, not {found}", self.subject()));
        None
    }

    fn subject(&self) -> String {
        if self.path.is_empty() { "The configuration".to_owned() } else { format!("\"{}\"", self.path) }
    }

    /// Whether the value asks for nothing. Build tools write every key that they know, mostly empty.
    pub fn is_empty(&self) -> bool {
        fn is_empty(node: &Node) -> bool {
            match &node.value {
                Value::Null => true,
                Value::List(items) => items.is_empty(),
                Value::Table(entries) => entries.values().all(|entry| is_empty(&entry.node)),
                _ => false,
            }
        }
        is_empty(self.node)
    }

    pub fn string(&self) -> Option<&'a str> {
        match &self.node.value {
            Value::String(string) => Some(string),
            _ => self.expected("a string"),
        }
    }

    /// A string that is not empty.
    pub fn name(&self) -> Option<&'a str> {
        self.string().and_then(|name| if name.is_empty() { self.expected("a name") } else { Some(name) })
    }

    pub fn boolean(&self) -> Option<bool> {
        match self.node.value {
            Value::Boolean(boolean) => Some(boolean),
            _ => self.expected("true or false"),
        }
    }

    pub fn whole_number(&self, max: u32) -> Option<u32> {
        let number = if let Value::Number(number) = &self.node.value { number.as_f64() } else { None };
        match number {
            Some(number) if number.fract() == 0.0 && (0.0..=max.into()).contains(&number) => Some(number as u32),
            _ => self.expected(&format!("a whole number from 0 to {max}")),
        }
    }

    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let string = self.string()?;
        choices.iter().find(|(name, _)| *name == string).map(|(_, choice)| *choice).or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
            self.expected(&format!("one of {}", names.join(", ")))
        })
    }

    pub fn list(&self) -> Vec<Field<'a>> {
        let Value::List(items) = &self.node.value else { return self.expected("a list").unwrap_or_default() };
        let item = |(index, node)| Field { path: format!("{}[{index}]", self.path), node, report: self.report };
        items.iter().enumerate().map(item).collect()
    }

    /// A list's items, or else the value alone.
    pub fn one_or_many(&self) -> Vec<Field<'a>> {
        if matches!(self.node.value, Value::List(_)) { self.list() } else { vec![self.clone()] }
    }

    /// Gives `visit` each key, string and `true` in the value, with the keys that lead to it. It reports no mistakes.
    pub fn visit_texts(&self, key: &str, visit: &mut impl FnMut(&str, &str, usize)) {
        fn walk(node: &Node, path: &str, visit: &mut impl FnMut(&str, &str, usize)) {
            match &node.value {
                Value::String(text) => visit(path, text, node.bytes.start),
                Value::Boolean(true) => visit(path, "true", node.bytes.start),
                Value::List(items) => items.iter().for_each(|item| walk(item, path, visit)),
                Value::Table(entries) => entries.iter().for_each(|(key, entry)| {
                    visit(path, key, entry.key_bytes.start);
                    walk(&entry.node, &format!("{path}.{key}"), visit);
                }),
                _ => {}
            }
        }
        walk(self.node, key, visit);
    }

    pub fn is_table(&self) -> bool {
        matches!(self.node.value, Value::Table(_))
    }

    pub fn table(&self) -> Option<Table<'a>> {
        match &self.node.value {
            Value::Table(entries) => Some(Table { field: self.clone(), entries }),
            _ => self.expected("an object"),
        }
    }

    /// A table whose keys should be among `known`.
    pub fn table_of(&self, known: &[&str]) -> Option<Table<'a>> {
        self.table().inspect(|table| table.warn_of_unknown_keys(known))
    }

    pub fn json(&self) -> Option<serde_json::Value> {
        Some(match &self.node.value {
            Value::Null => serde_json::Value::Null,
            Value::Boolean(boolean) => (*boolean).into(),
            Value::Number(number) => number.clone().into(),
            Value::String(string) => string.as_str().into(),
            Value::List(_) => self.list().iter().filter_map(Field::json).collect(),
            Value::Table(_) => self.table()?.entries().filter_map(|(key, field)| Some((key, field.json()?))).collect(),
            Value::NotJson(_) => return self.expected("a string or a JSON value"),
        })
    }
}

#[derive(Clone)]
pub struct Table<'a> {
    pub field: Field<'a>,
    entries: &'a IndexMap<String, Entry>,
}

impl<'a> Table<'a> {
    fn child(&self, key: &str, entry: &'a Entry) -> Field<'a> {
        let path = if self.field.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.field.path) };
        Field { path, node: &entry.node, report: self.field.report }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.entries.iter().map(|(key, entry)| (key.as_str(), self.child(key, entry)))
    }

    /// The value of `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let entry = self.entries.get(key).filter(|entry| !matches!(entry.node.value, Value::Null))?;
        Some(self.child(key, entry))
    }

    pub fn require(&self, key: &str) -> Option<Field<'a>> {
        self.get(key).or_else(|| {
            self.field.error(format!("{} needs \"{key}\"", self.field.subject()));
            None
        })
    }

    /// The items of an optional list.
    pub fn list(&self, key: &str) -> Vec<Field<'a>> {
        self.get(key).map(|field| field.list()).unwrap_or_default()
    }

    pub fn warn_of_unknown_keys(&self, known: &[&str]) {
        for (key, entry) in self.entries {
            let field = self.child(key, entry);
            if !known.contains(&key.as_str()) && (!field.is_empty() || nearest(key, known).is_some()) {
                let warning = Diagnostic::warning(format!("Unknown key {} is ignored", field.subject()));
                let mut warning = field.report.push_at(warning, &entry.key_bytes);
                if let Some(nearest) = nearest(key, known) {
                    warning.with_help(format!("Did you mean \"{nearest}\"?"));
                }
            }
        }
    }
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let typed = typed[..typed.floor_char_boundary(100)].to_lowercase();
    let distances =
        candidates.iter().map(|&candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate));
    distances.min().filter(|(distance, candidate)| *distance <= candidate.len().div_ceil(3)).map(|(_, name)| name)
}
