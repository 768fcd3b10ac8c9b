//! Spans as OTLP's JSON: protobuf's JSON mapping, but with ids in hex and enums as numbers.

use serde_json::{Value, json};

use crate::span::{Attributes, Link};
use crate::{Record, SpanContext};

const SAMPLED_FLAG: u32 = 1;

/// The body of an `ExportTraceServiceRequest`.
pub fn export_request(resource: &Attributes, records: &[Record]) -> Vec<u8> {
    let scope = json!({ "name": "solid-workerd", "version": env!("CARGO_PKG_VERSION") });
    let mut request = json!({
        "resourceSpans": [{ "resource": { "attributes": key_values(resource) }, "scopeSpans": [{ "scope": scope }] }],
    });
    request["resourceSpans"][0]["scopeSpans"][0]["spans"] = records.iter().map(span).collect();
    serde_json::to_vec(&request).expect("a value is JSON")
}

/// How many spans an `ExportTraceServiceResponse` says were turned down.
pub fn rejected_spans(response: &[u8]) -> usize {
    let response: Value = serde_json::from_slice(response).unwrap_or_default();
    let count = &response["partialSuccess"]["rejectedSpans"];
    // The mapping allows both forms for 64 bits.
    count.as_u64().or_else(|| count.as_str()?.parse().ok()).unwrap_or(0) as usize
}

fn span(Record { context, parent_id, kind, start_ns, end_ns, description }: &Record) -> Value {
    let mut span = ids(*context);
    span["flags"] = SAMPLED_FLAG.into();
    span["name"] = description.name.as_str().into();
    span["kind"] = (*kind as u8).into();
    span["startTimeUnixNano"] = start_ns.to_string().into();
    span["endTimeUnixNano"] = end_ns.to_string().into();
    span["attributes"] = key_values(&description.attributes);
    span["status"]["code"] = (description.status as u8).into();
    if !description.status_message.is_empty() {
        span["status"]["message"] = description.status_message.as_str().into();
    }
    if *parent_id != 0 {
        span["parentSpanId"] = format!("{parent_id:016x}").into();
    }
    if description.dropped_attributes > 0 {
        span["droppedAttributesCount"] = description.dropped_attributes.into();
    }
    if !description.exceptions.is_empty() {
        let event =
            |it| json!({ "name": "exception", "timeUnixNano": end_ns.to_string(), "attributes": key_values(it) });
        span["events"] = description.exceptions.iter().map(event).collect();
    }
    if !description.links.is_empty() {
        span["links"] = description.links.iter().filter_map(link).collect();
    }
    span
}

/// A collector would refuse the whole batch for one malformed id.
fn link(Link { trace_id, span_id, attributes }: &Link) -> Option<Value> {
    let mut link = ids(SpanContext::from_hex(trace_id, span_id)?);
    link["attributes"] = key_values(attributes);
    Some(link)
}

fn ids(SpanContext { trace_id, span_id }: SpanContext) -> Value {
    json!({ "traceId": format!("{trace_id:032x}"), "spanId": format!("{span_id:016x}") })
}

fn key_values(attributes: &Attributes) -> Value {
    let key_value =
        |(key, value): (&String, &Value)| Value::from_iter([("key", key.as_str().into()), ("value", any(value))]);
    attributes.iter().map(key_value).collect()
}

fn any(value: &Value) -> Value {
    match value {
        Value::String(text) => json!({ "stringValue": text }),
        Value::Bool(flag) => json!({ "boolValue": flag }),
        Value::Number(number) if number.is_i64() => json!({ "intValue": number.to_string() }),
        Value::Number(number) => json!({ "doubleValue": number }),
        Value::Array(items) => json!({ "arrayValue": { "values": items.iter().map(any).collect::<Value>() } }),
        Value::Null | Value::Object(_) => json!({}),
    }
}
