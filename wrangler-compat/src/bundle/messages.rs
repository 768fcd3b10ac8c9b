//! Turns esbuild's messages into diagnostics, with advice that fits a Wrangler project.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use miette::NamedSource;

use super::node::{self, NodeCompat};
use crate::{
    Diagnostic, Diagnostics,
    diagnostics::Source,
    esbuild::{Location, Message, Output},
    files,
};

pub const ENABLE_NODE: &str = "Add \"nodejs_compat\" to \"compatibility_flags\".";

pub fn report(output: &Output, root: &Path, node: NodeCompat, diagnostics: &mut Diagnostics) {
    let mut sources = HashMap::new();
    let warnings = output.warnings.iter().map(|message| (message, Diagnostic::warning(&message.text)));
    let errors = output.errors.iter().map(|message| (message, Diagnostic::error(&message.text)));
    for (message, mut diagnostic) in warnings.chain(errors) {
        if let Some(Location { file, line, column, length }) = &message.location
            && let Some((source, line_starts)) = sources.entry(file).or_insert_with(|| read_source(root, file))
            && let Some(line_start) = line_starts.get(line.saturating_sub(1))
        {
            diagnostic = diagnostic.at(source, line_start + column..line_start + column + length);
        }
        if let Some(help) = help(message, node) {
            diagnostic.with_help(help);
        }
        diagnostics.push(diagnostic);
    }
}

/// A file, and the offset of each of its lines.
fn read_source(root: &Path, file: &str) -> Option<(Source, Vec<usize>)> {
    let text = String::from_utf8_lossy(&fs::read(root.join(file)).ok()?).into_owned();
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(newline, _)| newline + 1)).collect();
    Some((Arc::new(NamedSource::new(file, text)), line_starts))
}

fn unresolved(message: &Message) -> Option<&str> {
    message.text.strip_prefix("Could not resolve \"")?.strip_suffix('"')
}

/// The files whose creation would mend a relative import.
pub fn missing_files<'a>(output: &'a Output, root: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
    let imported = output.errors.iter().filter_map(|message| {
        let specifier = unresolved(message).filter(|specifier| specifier.starts_with('.'))?;
        Some(files::resolve(root.join(&message.location.as_ref()?.file).parent()?, specifier))
    });
    imported.flat_map(|path| {
        ["tsx", "ts", "jsx", "js", "mjs", "json"].into_iter().flat_map(move |extension| {
            let index = path.join("index").with_extension(extension);
            [path.clone(), path.with_extension(extension), path.with_added_extension(extension), index]
        })
    })
}

fn help(message: &Message, node: NodeCompat) -> Option<String> {
    if let Some(name) = unresolved(message).filter(|name| node::is_bare_built_in(name)) {
        return Some(match node {
            NodeCompat::V1 => {
                format!("Import it as \"node:{name}\", or set \"compatibility_date\" to 2024-09-23 or later.")
            }
            _ => format!("\"{name}\" is built into Node.js. {ENABLE_NODE}"),
        });
    }
    let notes = message.notes.iter().map(|note| match &note.location {
        _ if note.text.contains("as external to exclude it") => {
            "Install the package (npm install), or replace it with \"alias\" in the configuration.".to_owned()
        }
        Some(Location { file, line, .. }) => format!("{} {file}:{line}", note.text),
        None => note.text.clone(),
    });
    Some(notes.collect::<Vec<_>>().join("\n")).filter(|help| !help.is_empty())
}
