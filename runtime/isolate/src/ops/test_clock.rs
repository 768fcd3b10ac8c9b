//! For js-api/src/testing/solid-test. Each op that returns a port's handle answers on it.

use deno_core::{OpDecl, OpState, op2};
use deno_error::JsErrorBox;
use solid_engine::clock;
use solid_engine::shard::CommitFault;
use solid_protocol::{NamespaceId, ObjectKey};

use super::shard;
use super::wakeups::delay;

pub const OPS: &[OpDecl] = &[
    op_clock_now(),
    op_test_hold_clock(),
    op_test_step_clock(),
    op_test_wake_in_real_time(),
    op_test_crash(),
    op_test_fault_next_commit(),
];

fn not_testing() -> JsErrorBox {
    JsErrorBox::generic("This only works under `solid-workerd test`.")
}

fn key(namespace: u32, id: &str) -> Result<ObjectKey, JsErrorBox> {
    Ok(ObjectKey::new(NamespaceId(namespace), id.parse().map_err(super::ids::id_error)?))
}

#[op2(fast)]
fn op_clock_now() -> f64 {
    clock::now_ms() as f64
}

#[op2(fast)]
fn op_test_hold_clock(state: &OpState, is_held: bool) -> Result<(), JsErrorBox> {
    shard(state).hold_clock(is_held).ok_or_else(not_testing)
}

#[op2(fast)]
fn op_test_step_clock(state: &OpState, context: u32, limit_ms: f64) -> Result<u32, JsErrorBox> {
    let handle = shard(state).run_test_errand(context, move |shard, reply| shard.step_clock(limit_ms as i64, reply));
    handle.ok_or_else(not_testing)
}

#[op2(fast)]
fn op_test_wake_in_real_time(state: &OpState, context: u32, delay_ms: f64) -> Result<u32, JsErrorBox> {
    shard(state).wake_in_real_time(context, delay(delay_ms)).ok_or_else(not_testing)
}

#[op2(fast)]
fn op_test_crash(state: &OpState, context: u32, namespace: u32, #[string] id: &str) -> Result<u32, JsErrorBox> {
    let key = key(namespace, id)?;
    shard(state).run_test_errand(context, move |shard, reply| shard.crash_object(key, reply)).ok_or_else(not_testing)
}

#[op2(fast)]
fn op_test_fault_next_commit(
    state: &OpState,
    context: u32,
    namespace: u32,
    #[string] id: &str,
    crashes_after: bool,
) -> Result<u32, JsErrorBox> {
    let (key, fault) = (key(namespace, id)?, if crashes_after { CommitFault::CrashAfter } else { CommitFault::Fail });
    let handle = shard(state).run_test_errand(context, move |shard, reply| shard.plan_commit_fault(key, fault, reply));
    handle.ok_or_else(not_testing)
}
