//! What Workers code prints, as `tracing` events with the target `worker`, and for the live feed.

use deno_core::{OpDecl, OpState, op2};
use solid_engine::shard::usage::LogLevel;

use super::shard;

pub const OPS: &[OpDecl] = &[op_log()];

/// `LogLevel.Uncaught` in js-api/src/core/log.ts.
const UNCAUGHT: u32 = 4;

#[op2(fast)]
fn op_log(state: &OpState, level: u32, #[string] text: &str) {
    match level {
        0 => tracing::debug!(target: "worker", "{text}"),
        1 => tracing::info!(target: "worker", "{text}"),
        2 => tracing::warn!(target: "worker", "{text}"),
        _ => tracing::error!(target: "worker", "{text}"),
    }
    match level {
        0 => shard(state).note_log(LogLevel::Debug, text),
        1 => shard(state).note_log(LogLevel::Info, text),
        2 => shard(state).note_log(LogLevel::Warn, text),
        UNCAUGHT => shard(state).note_uncaught(text),
        _ => shard(state).note_log(LogLevel::Error, text),
    }
}
