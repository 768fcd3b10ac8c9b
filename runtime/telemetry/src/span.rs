//! One timed piece of work in a trace.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{SpanContext, tracer};

/// Of a text that the server itself puts in a span.
const MAX_TEXT_BYTES: usize = 512;

pub type Attributes = Map<String, Value>;

/// With OTLP's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    Internal = 1,
    Server = 2,
    Client = 3,
}

/// With OTLP's numbers.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Unset = 0,
    Ok = 1,
    Error = 2,
}

/// What a span says. `js-api/src/worker/span-record.ts` writes it as JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Description {
    pub name: String,
    pub attributes: Attributes,
    pub status: Status,
    pub status_message: String,
    pub exceptions: Vec<Attributes>,
    pub links: Vec<Link>,
    pub dropped_attributes: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub trace_id: String,
    pub span_id: String,
    pub attributes: Attributes,
}

pub struct Record {
    pub context: SpanContext,
    /// 0 for the first span of a trace.
    pub parent_id: u64,
    pub kind: SpanKind,
    pub start_ns: u64,
    pub end_ns: u64,
    pub description: Description,
}

/// What a traced call takes along to whoever answers it.
#[derive(Clone, Copy)]
pub struct Hop {
    pub parent: SpanContext,
    /// When it left its caller, or reached this node.
    pub sent_ns: u64,
}

/// Since the epoch.
pub fn now_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
}

/// It ends when it is dropped.
pub struct Span(Option<Box<Record>>);

impl Span {
    pub fn begin(parent: SpanContext, kind: SpanKind, name: &str, start_ns: u64) -> Self {
        let description = Description { name: shortened(name).into(), ..Description::default() };
        let (context, parent_id) = (parent.child(), parent.span_id);
        Self(Some(Box::new(Record { context, parent_id, kind, start_ns, end_ns: 0, description })))
    }

    pub fn record(&mut self) -> &mut Record {
        self.0.as_mut().expect("it is taken only by the drop")
    }

    pub fn set_text(&mut self, key: &str, text: &str) {
        self.set(key, shortened(text));
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.record().description.attributes.insert(key.into(), value.into());
    }

    /// `error_type` is one of a few words, and never a message, which could hold anything.
    pub fn fail(&mut self, error_type: &str) {
        self.record().description.status = Status::Error;
        self.set_text("error.type", error_type);
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some((tracer, record)) = tracer().zip(self.0.take()) {
            tracer.end(record, 0);
        }
    }
}
