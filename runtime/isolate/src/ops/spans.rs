//! The spans that Workers code makes itself. See js-api/src/worker/tracing.ts.
//!
//! JavaScript keeps all of an open span, so one that is never ended costs nothing here. Its *ticket* is its
//! `traceparent`, its parent's id and its start, with spaces between them.

use deno_core::{OpDecl, OpState, op2};
use solid_telemetry::{Record, SpanContext, SpanKind, now_ns, tracer};

use super::shard;

pub const OPS: &[OpDecl] =
    &[op_spans_are_exported(), op_span_begin(), op_span_end(), op_span_makes_next_call(), op_span_name_entrypoint()];

fn context_of(ticket: &str) -> Option<SpanContext> {
    Some(SpanContext::from_traceparent(ticket.split(' ').next()?)?.0)
}

fn record_of(ticket: &str, description: &str) -> Option<Record> {
    let mut numbers = ticket.split(' ').filter_map(|field| field.parse().ok());
    let (context, parent_id, start_ns) = (context_of(ticket)?, numbers.next()?, numbers.next()?);
    let description = serde_json::from_str(description).ok()?;
    Some(Record { context, parent_id, kind: SpanKind::Internal, start_ns, end_ns: 0, description })
}

#[op2(fast)]
fn op_spans_are_exported() -> bool {
    tracer().is_some()
}

/// Returns a ticket, which is empty outside a trace. Without a `parent` ticket, the parent is the turn's span.
#[op2]
#[string]
fn op_span_begin(state: &OpState, #[string] parent: &str) -> String {
    let parent = context_of(parent).or_else(|| shard(state).current_span());
    parent.map(|parent| format!("{} {} {}", parent.child().traceparent(), parent.span_id, now_ns())).unwrap_or_default()
}

#[op2(fast)]
fn op_span_end(#[string] ticket: &str, #[string] description: &str) {
    if let Some((tracer, record)) = tracer().zip(record_of(ticket, description)) {
        tracer.end(Box::new(record), description.len());
    }
}

#[op2(fast)]
fn op_span_makes_next_call(state: &OpState, #[string] ticket: &str) {
    if let Some(parent) = context_of(ticket) {
        shard(state).set_parent_of_next_call(parent);
    }
}

#[op2(fast)]
fn op_span_name_entrypoint(state: &OpState, #[string] worker: &str, #[string] entrypoint: &str) {
    shard(state).name_traced_entrypoint(worker, entrypoint);
}
