//! Where a configuration says each thing, for findings that only come once its code is loaded.

use indexmap::IndexMap;

use super::{environment::Environment, keys};
use crate::diagnostics::{Source, locate};

/// The file, and the line and column counted from 1.
type Location<'a> = (&'a str, usize, usize);

/// Of the chosen environment alone.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The start of each key's value.
    keys: IndexMap<&'static str, (Source, usize)>,
    /// By each inner key, string and `true`: the keys that lead to it, joined by dots, and its start.
    texts: IndexMap<String, Vec<(String, Source, usize)>>,
}

impl Places {
    /// Those that it has already come first.
    pub(super) fn and(mut self, environment: &Environment) -> Self {
        for key in keys::of_an_environment() {
            let Some(field) = environment.get(key).filter(|field| !field.is_empty()) else { continue };
            let (source, bytes) = field.place();
            self.keys.entry(key).or_insert((source.clone(), bytes.start));
            // Their contents are the user's own, and may look like anything.
            if !["vars", "define"].contains(&key) {
                field.visit_texts(key, &mut |path, text, byte| {
                    self.texts.entry(text.to_owned()).or_default().push((path.to_owned(), source.clone(), byte));
                });
            }
        }
        self
    }

    pub fn of_key(&self, key: &str) -> Option<Location<'_>> {
        self.keys.get(key).map(|(source, byte)| locate(source, *byte))
    }

    /// Where `text` stands under the first of `paths` that has it. A path, such as `consumers.queue`, may start anywhere.
    pub fn of_text(&self, paths: &[&str], text: &str) -> Option<Location<'_>> {
        let all = self.texts.get(text)?;
        let (_, source, byte) = paths.iter().find_map(|wanted| all.iter().find(|(path, ..)| path.ends_with(wanted)))?;
        Some(locate(source, *byte))
    }
}
