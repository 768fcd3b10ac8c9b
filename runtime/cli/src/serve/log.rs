//! Writes `tracing` events to standard output for a log collector. Each is exactly one line, whatever its text, and a
//! collector that falls behind costs lines, never the server's time.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::layer::{Context, Layer};

use crate::output::{self, LogLevel, Sources};

const MAX_MESSAGE_BYTES: usize = 256 * 1024;
const MAX_WAITING_BYTES: usize = 8 * 1024 * 1024;
const FLUSH_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Dropping it gives the lines that wait a moment to be written.
pub struct Log(Arc<Queue>);

#[derive(Default)]
struct Queue {
    state: Mutex<Waiting>,
    filled: Condvar,
    written: Condvar,
}

#[derive(Default)]
struct Waiting {
    text: String,
    dropped_lines: u64,
    is_being_written: bool,
}

pub fn start(level: LogLevel, format: LogFormat, sources: Sources) -> io::Result<Log> {
    let queue = Arc::new(Queue::default());
    output::subscribe(level, Lines { queue: queue.clone(), format, sources });
    let log = Log(queue.clone());
    std::thread::Builder::new().name("log".into()).spawn(move || queue.write_forever(format))?;
    Ok(log)
}

impl Drop for Log {
    fn drop(&mut self) {
        let is_unwritten = |waiting: &mut Waiting| waiting.is_being_written || !waiting.text.is_empty();
        self.0.written.wait_while_for(&mut self.0.state.lock(), is_unwritten, FLUSH_TIME);
    }
}

impl Queue {
    fn push(&self, line: &str) {
        let mut waiting = self.state.lock();
        if waiting.text.len() >= MAX_WAITING_BYTES {
            waiting.dropped_lines += 1;
        } else {
            waiting.text += line;
            self.filled.notify_one();
        }
    }

    fn write_forever(&self, format: LogFormat) {
        loop {
            let mut waiting = self.state.lock();
            waiting.is_being_written = false;
            self.written.notify_all();
            self.filled.wait_while(&mut waiting, |waiting| waiting.text.is_empty());
            let Waiting { mut text, dropped_lines, .. } = std::mem::take(&mut *waiting);
            waiting.is_being_written = true;
            drop(waiting);
            if dropped_lines > 0 {
                let message = format!("{dropped_lines} lines were dropped, because the log was not read fast enough.");
                text += &format.line(Level::WARN, "server", &message, Map::new());
            }
            let _ = io::stdout().write_all(text.as_bytes());
        }
    }
}

struct Lines {
    queue: Arc<Queue>,
    format: LogFormat,
    sources: Sources,
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let Fields { mut message, others } = output::fields(event);
        if message.len() > MAX_MESSAGE_BYTES {
            message.replace_range(message.floor_char_boundary(MAX_MESSAGE_BYTES).., "… (cut short)");
        }
        let (source, message) = match event.metadata().target() {
            "worker" => ("worker", self.sources.rewrite(&message)),
            "verbatim" => ("server", anstream::adapter::strip_str(&message).to_string()),
            _ => ("server", self.sources.rewrite(&message)),
        };
        self.queue.push(&self.format.line(*event.metadata().level(), source, &message, others));
    }
}

#[derive(Default)]
struct Fields {
    message: String,
    others: Map<String, Value>,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => _ = write!(self.message, "{value:?}"),
            name => _ = self.others.insert(name.into(), format!("{value:?}").into()),
        }
    }
}

impl LogFormat {
    fn line(self, level: Level, source: &str, message: &str, others: Map<String, Value>) -> String {
        let mut time = String::new();
        let _ = SystemTime.format_time(&mut Writer::new(&mut time));
        let text = match self {
            Self::Text => others.iter().fold(format!("{time} {level:5} {source}: {message}"), |text, (name, value)| {
                format!("{text} {name}={value}")
            }),
            Self::Json => {
                let own = [("time", &*time), ("level", level.as_str()), ("source", source), ("message", message)];
                Value::from_iter(own.map(|(name, value)| (name.into(), value.into())).into_iter().chain(others))
                    .to_string()
            }
        };
        one_line(&text)
    }
}

/// Escapes, as JSON does, whatever a terminal or a collector could take for the end of a line or for a command.
fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        match character {
            '\n' => line += "\\n",
            '\0'..' ' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' => _ = write!(line, "\\u{:04x}", character as u32),
            _ => line.push(character),
        }
    }
    line + "\n"
}
