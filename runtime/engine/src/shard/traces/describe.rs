//! The names and attributes of the server's spans. They hold no query string, header, body, argument, error message or
//! object name, and no path of an outgoing request, since webhooks keep their secrets there.

use solid_protocol::http::{RequestHead, status_of};
use solid_protocol::{Kind, ObjectKey};
use solid_telemetry::{Span, SpanKind};

/// Stands for an entrypoint whose name is not known.
pub const SOME_WORKER: &str = "Worker";
const METHODS: [&str; 9] = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"];

// js-api's `Operation`.
const APPLY: u32 = 0;
const GET: u32 = 1;
const SHARE: u32 = 2;
const APPLY_JSON: u32 = 3;
const DELIVER: u32 = 4;
const APPLY_BYTES: u32 = 5;

/// What a message and its delivery have in common.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub kind: Kind,
    pub code: u32,
    pub text: &'a str,
}

pub fn only_copies_a_stub(call: Head) -> bool {
    (call.kind, call.code) == (Kind::Call, SHARE)
}

pub fn call_name(callee: &str, call: Head) -> String {
    let method = match (call.kind, call.code) {
        (Kind::Request, _) => "fetch".into(),
        (Kind::Call, APPLY | GET | APPLY_JSON) => call.text.trim_end_matches('\0').replace('\0', "."),
        (Kind::Call, DELIVER) => "deliver".into(),
        // A JSON array, in which the arguments follow the name.
        (Kind::Call, APPLY_BYTES) => {
            call.text.strip_prefix("[\"").and_then(|rest| rest.split('"').next()).unwrap_or_default().into()
        }
        _ => String::new(),
    };
    format!("{callee}.{}", if method.is_empty() { "call" } else { &method })
}

pub fn entrypoint(span: &mut Span, worker: &str, entrypoint: &str) {
    span.set_text("solid.worker", worker);
    let name = &mut span.record().description.name;
    if let Some(method) = name.strip_prefix(SOME_WORKER) {
        *name = format!("{}{method}", if entrypoint == "default" { worker } else { entrypoint });
    }
}

pub fn object(span: &mut Span, class: &str, key: ObjectKey) {
    span.set_text("solid.object.class", class);
    span.set("solid.object.id", key.id.to_string());
    if key.facet != 0 {
        span.set("solid.object.facet", key.facet);
    }
}

pub fn http_name(method: &str) -> &str {
    if METHODS.contains(&method) { method } else { "HTTP" }
}

/// Returns the URL's host with its port, and its path.
fn request<'a>(span: &mut Span, request: &RequestHead<'a>) -> (&'a str, &'a str) {
    span.set("http.request.method", if METHODS.contains(&request.method) { request.method } else { "_OTHER" });
    let (scheme, rest) = request.url.split(['?', '#']).next().and_then(|url| url.split_once("://")).unwrap_or_default();
    span.set_text("url.scheme", scheme);
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (authority.rsplit('@').next().unwrap_or_default(), path)
}

pub fn inbound_request(span: &mut Span, head: &RequestHead) {
    let (_, path) = request(span, head);
    span.set_text("url.path", path);
}

pub fn outbound_request(span: &mut Span, head: &RequestHead) {
    let (address, _) = request(span, head);
    let usual_port = if head.url.starts_with("https:") { 443u16 } else { 80 };
    let given = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = given.unwrap_or((address, usual_port));
    span.set_text("server.address", host.trim_matches(['[', ']']));
    span.set("server.port", port);
}

pub fn answer(span: &mut Span, reply: Head) {
    match reply.kind {
        Kind::Response => {
            let status = status_of(reply.code);
            span.set("http.response.status_code", status);
            // By OpenTelemetry's conventions, a 4xx is the client's failure and not the server's.
            if status >= if span.record().kind == SpanKind::Client { 400 } else { 500 } {
                span.fail(&status.to_string());
            }
        }
        Kind::Throw => {
            let is_class = |word: &&str| word.ends_with("Error") && word.bytes().all(|byte| byte.is_ascii_alphabetic());
            span.fail(reply.text.split(':').next().filter(is_class).unwrap_or("_OTHER"));
        }
        Kind::Closed => span.fail("unanswered"),
        _ => {}
    }
}

/// A caller need not wait for its answer. A callee that gives none was reset, or has lost its caller.
pub fn no_answer(span: &mut Span) {
    match span.record().kind {
        SpanKind::Client => span.set("solid.abandoned", true),
        _ => span.fail("unanswered"),
    }
}
