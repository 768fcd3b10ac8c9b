//! WebSockets. See js-api/src/websocket/sending.ts and held.ts.

use bytes::Bytes;
use deno_core::{OpDecl, OpState, op2};
use solid_protocol::{Kind, Payload, Sender, websocket};

use super::shard;
use crate::payload;

pub const OPS: &[OpDecl] = &[
    op_websocket_stage_text(),
    op_websocket_stage_bytes(),
    op_websocket_send_staged(),
    op_websocket_send_close(),
    op_websocket_buffered(),
    op_websocket_hold(),
    op_websocket_release(),
    op_websocket_count(),
    op_websocket_list(),
    op_websocket_tags(),
    op_websocket_is_closed(),
    op_websocket_attachment(),
    op_websocket_set_attachment(),
    op_websocket_auto_responded(),
    op_websocket_auto_response(),
    op_websocket_set_auto_response(),
    op_websocket_event_timeout(),
    op_websocket_set_event_timeout(),
    op_websocket_begin_handler(),
    op_websocket_end_handler(),
];

/// The message that is being sent. Every socket of a broadcast gets the same buffer.
struct Staged(Kind, Bytes);

#[op2(fast)]
fn op_websocket_stage_text(state: &mut OpState, #[string] text: String) {
    state.put(Staged(Kind::SocketText, text.into()));
}

#[op2(fast)]
fn op_websocket_stage_bytes(state: &mut OpState, #[buffer] bytes: &[u8]) {
    if !state.try_borrow().is_some_and(|Staged(kind, staged)| *kind == Kind::SocketBinary && staged == bytes) {
        state.put(Staged(Kind::SocketBinary, Bytes::copy_from_slice(bytes)));
    }
}

#[op2(fast)]
fn op_websocket_send_staged(state: &OpState, context: u32, handle: u32) {
    if let Some(Staged(kind, bytes)) = state.try_borrow() {
        shard(state).send_on_socket(context, handle, websocket::data(*kind, bytes.clone()));
    }
}

#[op2(fast)]
fn op_websocket_send_close(state: &OpState, context: u32, handle: u32, code: u32, #[string] reason: String) {
    shard(state).send_on_socket(context, handle, websocket::close(code as u16, reason));
}

#[op2(fast)]
fn op_websocket_buffered(state: &OpState, handle: u32) -> f64 {
    shard(state).socket_sender(handle).map_or(0, Sender::buffered_bytes) as f64
}

#[op2(fast)]
fn op_websocket_hold(state: &OpState, handle: u32, #[string] tags: &str) {
    shard(state).hold_socket(handle, tags.into());
}

#[op2(fast)]
fn op_websocket_release(state: &OpState, context: u32, handle: u32) {
    shard(state).release_socket(context, handle);
}

#[op2(fast)]
fn op_websocket_count(state: &OpState, context: u32) -> u32 {
    shard(state).held_socket_count(context) as u32
}

#[op2]
#[serde]
fn op_websocket_list(state: &OpState, context: u32) -> Vec<u32> {
    shard(state).held_sockets(context)
}

#[op2]
#[string]
fn op_websocket_tags(state: &OpState, handle: u32) -> Option<String> {
    shard(state).held_socket(handle).map(|socket| socket.tags.to_string())
}

#[op2(fast)]
fn op_websocket_is_closed(state: &OpState, handle: u32) -> bool {
    shard(state).held_socket(handle).is_some_and(|socket| socket.closed)
}

#[op2]
fn op_websocket_attachment<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    handle: u32,
) -> v8::Local<'s, v8::Value> {
    let attachment = shard(state).held_socket(handle).and_then(|socket| socket.attachment.clone());
    payload::to_js(scope, attachment.map_or(Payload::None, Payload::Bytes))
}

#[op2(fast)]
fn op_websocket_set_attachment(state: &OpState, handle: u32, #[buffer] attachment: &[u8]) {
    if let Some(socket) = shard(state).held_socket(handle) {
        socket.attachment = Some(Bytes::copy_from_slice(attachment));
    }
}

/// 0 if it never has.
#[op2(fast)]
fn op_websocket_auto_responded(state: &OpState, handle: u32) -> f64 {
    shard(state).held_socket(handle).and_then(|socket| socket.auto_responded_ms).unwrap_or(0) as f64
}

#[op2]
#[serde]
fn op_websocket_auto_response(state: &OpState, context: u32) -> Option<(String, String)> {
    let (request, response) = shard(state).socket_settings(context)?.auto_response.clone()?;
    Some((String::from_utf8_lossy(&request).into(), String::from_utf8_lossy(&response).into()))
}

#[op2]
fn op_websocket_set_auto_response(
    state: &OpState,
    context: u32,
    #[string] request: Option<String>,
    #[string] response: String,
) {
    if let Some(settings) = shard(state).socket_settings(context) {
        settings.auto_response = request.map(|request| (request.into(), response.into()));
    }
}

#[op2(fast)]
fn op_websocket_event_timeout(state: &OpState, context: u32) -> u32 {
    shard(state).socket_settings(context).map_or(0, |settings| settings.event_timeout_ms)
}

#[op2(fast)]
fn op_websocket_set_event_timeout(state: &OpState, context: u32, timeout_ms: u32) {
    if let Some(settings) = shard(state).socket_settings(context) {
        settings.event_timeout_ms = timeout_ms;
    }
}

#[op2(fast)]
fn op_websocket_begin_handler(state: &OpState, context: u32, handle: u32) {
    shard(state).begin_socket_handler(context, handle);
}

#[op2(fast)]
fn op_websocket_end_handler(state: &OpState, context: u32, handle: u32) {
    shard(state).end_socket_handler(context, handle);
}
