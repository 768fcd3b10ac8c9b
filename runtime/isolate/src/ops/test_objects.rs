//! For js-api/src/testing/cloudflare-test/objects.ts. Each op that returns a handle answers on that port.

use deno_core::{OpDecl, OpState, op2};
use deno_error::JsErrorBox;
use solid_engine::shard::TestCommand;
use solid_protocol::{NamespaceId, ObjectKey};

use super::shard;

pub const OPS: &[OpDecl] = &[
    op_test_object_ids(),
    op_test_evict(),
    op_test_evict_all(),
    op_test_abort_all(),
    op_test_erase_all(),
    op_test_push_storage(),
    op_test_pop_storage(),
];

fn run(state: &OpState, context: u32, command: TestCommand) -> Result<u32, JsErrorBox> {
    let handle = shard(state).run_test_errand(context, |shard, reply| shard.run_test_command(command, reply));
    handle.ok_or_else(|| JsErrorBox::generic("This only works under `solid-workerd test`."))
}

#[op2]
#[serde]
fn op_test_object_ids(state: &OpState, namespace: u32) -> Vec<String> {
    shard(state).started_object_ids(NamespaceId(namespace)).iter().map(ToString::to_string).collect()
}

#[op2(fast)]
fn op_test_evict(
    state: &OpState,
    context: u32,
    namespace: u32,
    #[string] id: &str,
    close_sockets: bool,
) -> Result<u32, JsErrorBox> {
    let key = ObjectKey::new(NamespaceId(namespace), id.parse().map_err(super::ids::id_error)?);
    run(state, context, TestCommand::Evict { key: Some(key), close_sockets })
}

#[op2(fast)]
fn op_test_evict_all(state: &OpState, context: u32, close_sockets: bool) -> Result<u32, JsErrorBox> {
    run(state, context, TestCommand::Evict { key: None, close_sockets })
}

#[op2(fast)]
fn op_test_abort_all(state: &OpState, context: u32) -> Result<u32, JsErrorBox> {
    run(state, context, TestCommand::AbortAll)
}

#[op2(fast)]
fn op_test_erase_all(state: &OpState, context: u32) -> Result<u32, JsErrorBox> {
    run(state, context, TestCommand::EraseAll)
}

#[op2(fast)]
fn op_test_push_storage(state: &OpState, context: u32) -> Result<u32, JsErrorBox> {
    // Cloudflare's pool leaves these out of its stack too.
    let objects =
        ["Queue", "RateLimiterObject"].map(|class| state.borrow::<super::IdFactories>().builtin_object(class, ""));
    let exempt = objects.iter().flatten().map(|key| key.namespace).collect();
    run(state, context, TestCommand::PushStorage { exempt })
}

#[op2(fast)]
fn op_test_pop_storage(state: &OpState, context: u32) -> Result<u32, JsErrorBox> {
    run(state, context, TestCommand::PopStorage)
}
