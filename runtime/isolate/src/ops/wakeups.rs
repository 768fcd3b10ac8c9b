//! Timers and critical sections. See js-api/src/core/wakeups.ts.

use std::time::Duration;

use deno_core::{OpDecl, OpState, op2};

use super::shard;

pub const OPS: &[OpDecl] =
    &[op_wake_after(), op_wake_when_durable(), op_wake_cancel(), op_section_request(), op_section_leave()];

/// A hundred years: as good as never, and far from overflowing the clock.
const MAX_DELAY_MS: f64 = 100.0 * 365.0 * 24.0 * 3600.0 * 1000.0;

pub fn delay(delay_ms: f64) -> Duration {
    Duration::from_millis(delay_ms.clamp(0.0, MAX_DELAY_MS) as u64)
}

#[op2(fast)]
fn op_wake_after(state: &OpState, context: u32, delay_ms: f64) -> u32 {
    shard(state).wake_after(context, delay(delay_ms))
}

#[op2(fast)]
fn op_wake_when_durable(state: &OpState, context: u32) -> u32 {
    shard(state).wake_when_durable(context)
}

#[op2(fast)]
fn op_wake_cancel(state: &OpState, handle: u32) {
    shard(state).cancel_wakeup(handle);
}

#[op2(fast)]
fn op_section_request(state: &OpState, context: u32) -> u32 {
    shard(state).request_section(context)
}

#[op2(fast)]
fn op_section_leave(state: &OpState, context: u32, section: u32) {
    shard(state).leave_section(context, section);
}
