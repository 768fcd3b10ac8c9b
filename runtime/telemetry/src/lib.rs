//! What the process tells its operator about itself: meters for Prometheus, and spans for OpenTelemetry.
//!
//! Both are off until they are started, which happens before any thread runs Workers code. While they are off,
//! [`meters`] and [`tracer`] return `None`, and nothing is counted or timed.

mod context;
mod meters;
pub mod otlp;
mod scrape;
mod span;
mod tracer;

pub use context::{Sampler, SpanContext};
pub use meters::{HeapShare, Meters, OpenConnection, OpenWebSocket, meters};
pub use scrape::Scrape;
pub use span::{Description, Hop, Record, Span, SpanKind, now_ns};
pub use tracer::{Batching, Loss, Tracer, tracer};
