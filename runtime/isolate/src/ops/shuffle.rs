//! `solid-workerd test --shuffle`. See js-api/src/testing/shuffle.ts.

use std::hash::BuildHasher;

use deno_core::{OpDecl, OpState, op2};
use solid_protocol::NamespaceId;

use super::shard;
use crate::modules::Modules;

pub const OPS: &[OpDecl] =
    &[op_shuffle_start(), op_shuffle_begin_test(), op_shuffle_end_test(), op_shuffle_pause(), op_shuffle_has_mail()];

const SEED_VARIABLE: &str = "SOLID_WORKERD_TEST_SEED";

/// Gives the seed, or nothing unless this is a shuffled test run. Until it has started, the other ops do nothing.
#[op2]
#[string]
fn op_shuffle_start(scope: &mut v8::PinScope, state: &OpState, tests: u32, driver_port: u32) -> Option<String> {
    let code = Modules::of(scope).code.clone();
    code.shared.test_driver.get()?;
    let seed = std::env::var(SEED_VARIABLE).ok()?;
    let of_workers = code.namespaces.iter().chain(code.workers.iter().flat_map(|worker| &worker.namespaces));
    let classes = of_workers.chain(code.shared.builtin_namespaces.iter());
    let class_names = classes.map(|class| (NamespaceId(class.id), class.class_name.clone())).collect();
    shard(state).start_shuffle(tests, driver_port, class_names);
    Some(seed)
}

/// `key` is all that the test's choices depend on. Gives a seed for `Math.random`.
#[op2(fast)]
fn op_shuffle_begin_test(state: &OpState, #[string] key: &str, patience_ms: u32) -> u32 {
    let seed = rustc_hash::FxBuildHasher.hash_one(key);
    shard(state).begin_shuffled_test(seed, patience_ms.into());
    seed as u32
}

#[op2]
#[serde]
fn op_shuffle_end_test(state: &OpState) -> Vec<String> {
    shard(state).end_shuffled_test()
}

#[op2(fast)]
fn op_shuffle_pause(state: &OpState, is_paused: bool) {
    shard(state).pause_shuffle(is_paused);
}

#[op2(fast)]
fn op_shuffle_has_mail(state: &OpState) -> bool {
    shard(state).has_shuffled_mail()
}
