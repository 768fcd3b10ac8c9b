//! `solid-workerd.jsonc`: the settings that only this server has.
//!
//! It is a file of its own, so that Wrangler never sees a key that it does not know.

use std::path::Path;
use std::sync::Arc;

use miette::NamedSource;

use super::document::{self, Node};
use super::field::{Field, Report, Table};
use crate::{Diagnostic, files};

pub const FILE_NAME: &str = "solid-workerd.jsonc";

pub struct OwnFile {
    document: Node,
    report: Report,
}

impl OwnFile {
    /// Mistakes go to `report`.
    pub fn read(folder: &Path, cwd: &Path, report: &Report) -> Option<Self> {
        let path = Some(folder.join(FILE_NAME)).filter(|path| path.exists())?;
        let shown = files::shown(&path, cwd);
        let unreadable = |cause| {
            _ = report.diagnostics.borrow_mut().push(Diagnostic::error(format!("Cannot read {shown}: {cause}")))
        };
        let text = files::read_text(&path).map_err(unreadable).ok()?;
        let source = Arc::new(NamedSource::new(shown, text));
        let document = document::parse_jsonc(&source, &mut report.diagnostics.borrow_mut())?;
        Some(Self { document, report: Report { source, diagnostics: report.diagnostics.clone() } })
    }

    pub fn settings(&self) -> Option<Table<'_>> {
        Field::root(&self.document, &self.report).table_of(&["stand_ins", "budgets"])
    }
}
