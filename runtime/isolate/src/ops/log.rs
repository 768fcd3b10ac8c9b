//! What Workers code prints, as `tracing` events with the target `worker`.

use deno_core::{OpDecl, op2};

pub const OPS: &[OpDecl] = &[op_log()];

#[op2(fast)]
fn op_log(level: u32, #[string] text: &str) {
    match level {
        0 => tracing::debug!(target: "worker", "{text}"),
        1 => tracing::info!(target: "worker", "{text}"),
        2 => tracing::warn!(target: "worker", "{text}"),
        _ => tracing::error!(target: "worker", "{text}"),
    }
}
