//! `ctx.facets`. See js-api/src/objects/facets.ts.

use deno_core::{OpDecl, OpState, op2};
use deno_error::JsErrorBox;
use solid_protocol::Failure;

use super::shard;
use crate::payload;

pub const OPS: &[OpDecl] =
    &[op_facet_open(), op_facet_abort(), op_facet_delete(), op_facet_delete_all(), op_facet_clone()];

fn thrown(failure: Failure) -> JsErrorBox {
    JsErrorBox::generic(failure.description.trim_start_matches("Error: ").to_owned())
}

#[op2(fast)]
fn op_facet_open(state: &OpState, parent: u32, #[string] name: &str) -> Result<u32, JsErrorBox> {
    shard(state).open_facet(parent, name).map_err(thrown)
}

#[op2(nofast)]
fn op_facet_abort(
    scope: &mut v8::PinScope,
    state: &OpState,
    parent: u32,
    #[string] name: &str,
    #[string] description: String,
    value: v8::Local<v8::Value>,
) -> Result<(), JsErrorBox> {
    let cause = Failure { flags: 0, description, value: payload::from_js(scope, value) };
    shard(state).abort_facet(parent, name, &cause).map_err(thrown)
}

#[op2(fast)]
fn op_facet_delete(state: &OpState, parent: u32, #[string] name: &str) -> Result<(), JsErrorBox> {
    shard(state).delete_facet(parent, name).map_err(thrown)
}

#[op2(fast)]
fn op_facet_delete_all(state: &OpState, parent: u32) -> Result<(), JsErrorBox> {
    shard(state).delete_all_facets(parent).map_err(thrown)
}

#[op2(fast)]
fn op_facet_clone(state: &OpState, parent: u32, #[string] from: &str, #[string] to: &str) -> Result<(), JsErrorBox> {
    shard(state).clone_facet(parent, from, to).map_err(thrown)
}
