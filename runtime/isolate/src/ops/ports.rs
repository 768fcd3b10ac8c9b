//! Ports and calls. See js-api/src/core/port.ts and route.ts.
//!
//! A message crosses as separate values, which saves making an object.

use deno_core::{OpDecl, OpState, op2};
use solid_engine::shard::{ObjectAddress, Purpose, Target};
use solid_protocol::{Kind, Message, NamespaceId, ObjectKey};

use super::shard;
use crate::{Declarations, payload};

pub const OPS: &[OpDecl] = &[
    op_port_pair(),
    op_port_listen(),
    op_port_attach(),
    op_port_send(),
    op_port_close(),
    op_call_network(),
    op_call_assets(),
    op_call_worker(),
    op_call_object(),
    op_call_builtin(),
    op_object_resets(),
    op_object_is_leaving(),
    op_guests_replaced(),
    op_declarations(),
];

fn message(scope: &mut v8::PinScope, kind: u32, code: u32, head: String, body: v8::Local<v8::Value>) -> Message {
    let kind = Kind::from_number(kind).unwrap_or(Kind::Closed);
    Message { code, head, body: payload::from_js(scope, body), ..Message::new(kind) }
}

#[op2(fast)]
fn op_port_pair(state: &OpState, context: u32) -> u32 {
    shard(state).open_pair(context)
}

#[op2(fast)]
fn op_port_listen(state: &OpState, handle: u32, purpose: u32) {
    shard(state).listen(handle, Purpose::from_number(purpose));
}

#[op2(fast)]
fn op_port_attach(state: &OpState, handle: u32) {
    shard(state).attach(handle);
}

#[op2(nofast)]
fn op_port_send(
    scope: &mut v8::PinScope,
    state: &OpState,
    handle: u32,
    last: bool,
    kind: u32,
    code: u32,
    #[string] head: String,
    body: v8::Local<v8::Value>,
) {
    shard(state).send(handle, Message { last, ..message(scope, kind, code, head, body) });
}

#[op2(fast)]
fn op_port_close(state: &OpState, handle: u32) {
    shard(state).close(handle);
}

#[op2(nofast)]
fn op_call_network(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    kind: u32,
    code: u32,
    #[string] head: String,
    body: v8::Local<v8::Value>,
) -> u32 {
    shard(state).call(context, Target::Network, message(scope, kind, code, head, body))
}

#[op2(nofast)]
fn op_call_assets(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    kind: u32,
    code: u32,
    #[string] head: String,
    body: v8::Local<v8::Value>,
) -> Result<u32, deno_error::JsErrorBox> {
    let Some(assets) = crate::modules::Modules::of(scope).code.assets.clone() else {
        return Err(deno_error::JsErrorBox::generic("The Worker has no static assets."));
    };
    Ok(shard(state).call(context, Target::Assets(assets), message(scope, kind, code, head, body)))
}

#[op2(nofast)]
fn op_call_worker(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    #[string] worker: &str,
    #[string] entrypoint: String,
    kind: u32,
    code: u32,
    #[string] head: String,
    body: v8::Local<v8::Value>,
) -> Result<u32, deno_error::JsErrorBox> {
    let Some(worker) = state.borrow::<Declarations>().position_of(worker) else {
        return Err(deno_error::JsErrorBox::generic(format!("This server has no Worker named \"{worker}\".")));
    };
    Ok(shard(state).call(context, Target::Worker { worker, entrypoint }, message(scope, kind, code, head, body)))
}

#[op2]
fn op_call_object(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    namespace: u32,
    #[string] id: &str,
    facet: u32,
    #[string] name: Option<String>,
    resets_seen: f64,
    kind: u32,
    code: u32,
    #[string] head: String,
    body: v8::Local<v8::Value>,
) -> Result<u32, deno_error::JsErrorBox> {
    // A stub travels as plain data, which Workers code can tamper with.
    if !state.borrow::<super::IdFactories>().may_call(namespace) {
        return Err(deno_error::JsErrorBox::type_error("This Worker has no such Durable Object namespace."));
    }
    let id = id.parse().map_err(super::ids::id_error)?;
    let object =
        ObjectAddress { key: ObjectKey { namespace: NamespaceId(namespace), id, facet }, name: name.map(Into::into) };
    let target = Target::Object { object, resets_seen: resets_seen as u64 };
    Ok(shard(state).call(context, target, message(scope, kind, code, head, body)))
}

#[op2(nofast)]
fn op_call_builtin(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    #[string] class: &str,
    #[string] name: String,
    kind: u32,
    code: u32,
    #[string] head: String,
    body: v8::Local<v8::Value>,
) -> Result<u32, deno_error::JsErrorBox> {
    let Some(key) = state.borrow::<super::IdFactories>().builtin_object(class, &name) else {
        return Err(deno_error::JsErrorBox::type_error(format!("There is no built-in class {class}.")));
    };
    let resets_seen = shard(state).node().stamp_stub();
    let target = Target::Object { object: ObjectAddress { key, name: Some(name.into()) }, resets_seen };
    Ok(shard(state).call(context, target, message(scope, kind, code, head, body)))
}

#[op2(fast)]
fn op_object_is_leaving(state: &OpState, context: u32) -> bool {
    shard(state).is_leaving(context)
}

#[op2(fast)]
fn op_guests_replaced(state: &OpState) -> u32 {
    shard(state).guests_replaced()
}

#[op2(fast)]
fn op_object_resets(state: &OpState) -> f64 {
    shard(state).stamp_stub() as f64
}

#[op2]
#[string]
fn op_declarations(state: &OpState) -> String {
    state.borrow::<Declarations>().to_json()
}
