//! Mistakes and warnings, each with its file, line and cause, collected so that all are shown at once.

use std::{collections::HashSet, fmt, ops::Range, sync::Arc};

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, NamedSource, Severity,
    SourceCode, SourceSpan, SpanContents,
};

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
    topic: Option<Box<Topic>>,
}

/// What a diagnostic is about, where `check` treats it otherwise than as a plain mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    /// A key that asks for what the runtime lacks.
    UnsupportedSetting {
        key: &'static str,
    },
    UnsupportedBinding {
        name: String,
        kind: String,
    },
    /// The binding `name` of `worker` leads to a Worker that was not given.
    AbsentWorker {
        worker: String,
        name: String,
    },
    /// `name` is a binding, class or queue in the configuration of `worker`, and disagrees with another's.
    Link {
        worker: String,
        name: String,
    },
    MissingSecret {
        name: String,
    },
    /// An import of a `node:` module that the flags leave out.
    NodeIsOff,
}

impl Diagnostic {
    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), help: None, place: None, topic: None }
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub(crate) fn with_help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn about(&mut self, topic: Topic) -> &mut Self {
        self.topic = Some(topic.into());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn advice(&self) -> Option<&str> {
        self.help.as_deref()
    }

    pub fn topic(&self) -> Option<&Topic> {
        self.topic.as_deref()
    }

    pub(crate) fn at(mut self, source: &Source, bytes: Range<usize>) -> Self {
        let text = source.inner();
        let start = text.floor_char_boundary(bytes.start);
        // Of a value that spans lines, only the first is marked.
        let marked = text[start..text.floor_char_boundary(bytes.end).max(start)].lines().next().unwrap_or_default();
        self.place = Some((source.clone(), start..start + marked.len()));
        self
    }

    /// The file, and the line and column counted from 1.
    pub fn location(&self) -> Option<(&str, usize, usize)> {
        let (source, bytes) = self.place.as_ref()?;
        Some(locate(source, bytes.start))
    }

    /// The bytes of the line that this is about, unless it is empty or too long to quote.
    fn quoted_line(&self) -> Option<Range<usize>> {
        let (source, bytes) = self.place.as_ref()?;
        let start = source.inner()[..bytes.start].rfind('\n').map_or(0, |newline| newline + 1);
        let line = source.inner()[start..].lines().next()?;
        (1..=MAX_QUOTED_LINE_BYTES).contains(&line.len()).then_some(start..start + line.len())
    }
}

pub(crate) fn locate(source: &Source, byte: usize) -> (&str, usize, usize) {
    let before = &source.inner()[..byte];
    let column = before.chars().rev().take_while(|&character| character != '\n').count();
    (source.name(), before.matches('\n').count() + 1, column + 1)
}

/// Quotes the one line, and not its neighbours, which may be minified or hold secrets.
impl SourceCode for Diagnostic {
    fn read_span(&self, _: &SourceSpan, _: usize, _: usize) -> Result<Box<dyn SpanContents<'_> + '_>, MietteError> {
        let (Some((source, _)), Some(bytes), Some((file, line, column))) =
            (&self.place, self.quoted_line(), self.location())
        else {
            return Err(MietteError::OutOfBounds);
        };
        let text = source.inner()[bytes.clone()].as_bytes();
        Ok(Box::new(MietteSpanContents::new_named(file.to_owned(), text, bytes.into(), line - 1, column - 1, 1)))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (None, Some((file, line, column))) = (self.quoted_line(), self.location()) {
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
        self.quoted_line().map(|_| self as &dyn SourceCode)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (line, (_, bytes)) = (self.quoted_line()?, self.place.as_ref()?);
        let marked = bytes.start.min(line.end)..bytes.end.min(line.end);
        Some(Box::new(std::iter::once(LabeledSpan::underline(marked))))
    }
}

/// Any number of mistakes and warnings. `Display` renders them all, without colour.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub(crate) fn push(&mut self, diagnostic: Diagnostic) -> &mut Diagnostic {
        self.0.push_mut(diagnostic)
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_errors(&self) -> bool {
        self.iter().any(Diagnostic::is_error)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    /// Renders each with the line that it is about: warnings first, so that errors end up in sight.
    pub fn render(&self, colour: bool) -> String {
        let theme = if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        let mut text = String::new();
        // A value that is read twice, or a file that is imported twice, is reported twice.
        let mut seen = HashSet::new();
        for severity in [Severity::Warning, Severity::Error] {
            let mut alike = self.iter().filter(|diagnostic| {
                let place = diagnostic.place.as_ref().map(|(source, bytes)| (source.name(), bytes));
                diagnostic.severity == severity && seen.insert((&diagnostic.message, place))
            });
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
