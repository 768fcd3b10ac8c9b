//! Mistakes and warnings, each with its file, line and cause, collected so that all are shown at once.

use std::{fmt, ops::Range, sync::Arc};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, Severity, SourceCode};

/// Past this, a line is minified code, and quoting it would bury the message.
const MAX_QUOTED_LINE_BYTES: usize = 400;
const MAX_RENDERED: usize = 100;

/// A file's name, as shown to people, and its text.
pub(crate) type Source = Arc<NamedSource<String>>;

/// One mistake or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    help: Option<String>,
    place: Option<(Source, Range<usize>)>,
}

impl Diagnostic {
    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), help: None, place: None }
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub(crate) fn with_help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn at(mut self, source: &Source, bytes: Range<usize>) -> Self {
        let text = source.inner();
        let start = text.floor_char_boundary(bytes.start);
        self.place = Some((source.clone(), start..text.floor_char_boundary(bytes.end).max(start)));
        self
    }

    /// The file, and the line and column counted from 1.
    pub fn location(&self) -> Option<(&str, usize, usize)> {
        let (source, bytes) = self.place.as_ref()?;
        let before = &source.inner()[..bytes.start];
        let column = before.chars().rev().take_while(|&character| character != '\n').count();
        Some((source.name(), before.matches('\n').count() + 1, column + 1))
    }

    /// The place, unless its lines are too long to quote.
    fn quotable_place(&self) -> Option<&(Source, Range<usize>)> {
        self.place.as_ref().filter(|(source, bytes)| {
            let line_start = source.inner()[..bytes.start].rfind('\n').map_or(0, |newline| newline + 1);
            source.inner()[line_start..].lines().next().unwrap_or_default().len() <= MAX_QUOTED_LINE_BYTES
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (None, Some((file, line, column))) = (self.quotable_place(), self.location()) {
            write!(formatter, "{file}:{line}:{column}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

impl miette::Diagnostic for Diagnostic {
    fn severity(&self) -> Option<Severity> {
        Some(self.severity)
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.quotable_place()?.0)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (source, bytes) = self.quotable_place()?;
        let first_line = source.inner()[bytes.clone()].lines().next().unwrap_or_default();
        Some(Box::new(std::iter::once(LabeledSpan::underline((bytes.start, first_line.len())))))
    }
}

/// Any number of mistakes and warnings. `Display` renders them all, without colour.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub(crate) fn push(&mut self, diagnostic: Diagnostic) -> &mut Diagnostic {
        self.0.push_mut(diagnostic)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_errors(&self) -> bool {
        self.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    /// Renders each with the line that it is about: warnings first, so that errors end up in sight.
    pub fn render(&self, colour: bool) -> String {
        let theme = if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        // No neighbouring lines: they may hold secrets, and would shift the line that the heading names.
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(0);
        let mut text = String::new();
        for severity in [Severity::Warning, Severity::Error] {
            let mut alike = self.iter().filter(|diagnostic| diagnostic.severity == severity);
            for diagnostic in alike.by_ref().take(MAX_RENDERED) {
                if handler.render_report(&mut text, diagnostic).is_err() {
                    text += &format!("{diagnostic}\n");
                }
            }
            if let left_out @ 1.. = alike.count() {
                text += &format!("  ... and {left_out} more\n");
            }
        }
        text
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostics {}
