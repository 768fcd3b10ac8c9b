//! Prints `tracing` events for a person at a terminal. Output that nobody reads any more is dropped, never an error.

use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use parking_lot::RwLock;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use wrangler_compat::{Diagnostics, SourceMapper};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

/// Wrangler's levels.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogLevel {
    Debug,
    Info,
    Log,
    Warn,
    Error,
    None,
}

/// The source maps of the code that is running.
#[derive(Clone, Default)]
pub struct Sources(Arc<RwLock<Arc<SourceMapper>>>);

impl Sources {
    pub fn replace(&self, mapper: Arc<SourceMapper>) -> Arc<SourceMapper> {
        std::mem::replace(&mut self.0.write(), mapper)
    }

    pub fn rewrite(&self, trace: &str) -> String {
        self.0.read().rewrite(trace)
    }
}

pub fn start(level: LogLevel, sources: Sources) {
    subscribe(level, Terminal { sources });
}

pub fn subscribe(level: LogLevel, layer: impl Layer<Registry> + Send + Sync) {
    // Wrangler shows `console.debug` whenever it shows `console.log`.
    let (ours, worker) = match level {
        LogLevel::Debug => (LevelFilter::DEBUG, LevelFilter::DEBUG),
        LogLevel::Info | LogLevel::Log => (LevelFilter::INFO, LevelFilter::DEBUG),
        LogLevel::Warn => (LevelFilter::WARN, LevelFilter::WARN),
        LogLevel::Error => (LevelFilter::ERROR, LevelFilter::ERROR),
        LogLevel::None => (LevelFilter::OFF, LevelFilter::OFF),
    };
    let filter = Targets::new().with_default(ours).with_target("worker", worker);
    tracing_subscriber::registry().with(layer).with(filter).init();
}

pub fn show_warnings(warnings: &Diagnostics) {
    if !warnings.is_empty() {
        tracing::warn!(target: "verbatim", "{}", warnings.render(true).trim_end());
    }
}

/// Why a command failed, ready to print.
#[derive(Debug, PartialEq)]
pub struct Problem(String);

impl Problem {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(format!("{RED}error:{RED:#} {cause}"))
    }

    /// Without colours and the leading `error:`.
    pub fn plain_text(&self) -> String {
        let text = anstream::adapter::strip_str(&self.0).to_string();
        text.strip_prefix("error: ").unwrap_or(&text).to_owned()
    }

    /// For a problem that the command outlives.
    pub fn log(&self) {
        tracing::error!(target: "verbatim", "{}", self.0);
    }

    /// For the problem that ends the command, which is shown at any log level.
    pub fn print(&self) {
        let _ = writeln!(anstream::stderr(), "{}", self.0);
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<Diagnostics> for Problem {
    fn from(diagnostics: Diagnostics) -> Self {
        Self(diagnostics.render(true).trim_end().to_owned())
    }
}

struct Terminal {
    sources: Sources,
}

impl<S: Subscriber> Layer<S> for Terminal {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        let mut line = match event.metadata().target() {
            "request" => fields::<RequestLine>(event).to_string(),
            "verbatim" => fields::<Text>(event).message,
            target => {
                let Text { message, details } = fields(event);
                let message = self.sources.rewrite(&message) + &details;
                match (level, target) {
                    (Level::ERROR, "worker") => format!("{RED}{message}{RED:#}"),
                    (Level::WARN, "worker") => format!("{YELLOW}{message}{YELLOW:#}"),
                    (Level::ERROR, _) => Problem::new(message).0,
                    (Level::WARN, _) => format!("{YELLOW}warning:{YELLOW:#} {message}"),
                    _ => message,
                }
            }
        };
        line.push('\n');
        let _ = match level {
            Level::ERROR | Level::WARN => anstream::stderr().write_all(line.as_bytes()),
            _ => anstream::stdout().write_all(line.as_bytes()),
        };
    }
}

pub fn fields<V: Visit + Default>(event: &Event<'_>) -> V {
    let mut visitor = V::default();
    event.record(&mut visitor);
    visitor
}

#[derive(Default)]
struct Text {
    message: String,
    details: String,
}

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.details, " ({name} {value:?})"),
        };
    }
}

#[derive(Default)]
struct RequestLine {
    method: String,
    path: String,
    status: u16,
    elapsed_ms: u64,
}

impl Visit for RequestLine {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "method" => self.method = value.into(),
            "path" => self.path = value.into(),
            _ => {}
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "status" => self.status = value as u16,
            "elapsed_ms" => self.elapsed_ms = value,
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}

impl fmt::Display for RequestLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { method, path, status, elapsed_ms } = self;
        let colour = match status {
            500.. => RED,
            400.. => YELLOW,
            _ => GREEN,
        };
        write!(formatter, "{BOLD}{method}{BOLD:#} {path} {colour}{status}")?;
        if let Some(reason) = http::StatusCode::from_u16(*status).ok().and_then(|status| status.canonical_reason()) {
            write!(formatter, " {reason}")?;
        }
        write!(formatter, "{colour:#} {DIM}({elapsed_ms}ms){DIM:#}")
    }
}
