//! Bookmarks and restores. An op that returns a number answers on the port of that number.

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use solid_storage::Session;

use super::{shard, with_session};

#[op2(fast)]
pub fn op_bookmark_count(state: &OpState, context: u32) -> Result<(), JsErrorBox> {
    with_session(state, context, Session::count_bookmark)
}

#[op2(fast)]
pub fn op_bookmark_now(state: &OpState, context: u32) -> u32 {
    shard(state).find_current_bookmark(context)
}

#[op2(fast)]
pub fn op_bookmark_for_time(state: &OpState, context: u32, time_ms: f64) -> u32 {
    shard(state).find_bookmark_for_time(context, time_ms as i64)
}

#[op2(fast)]
pub fn op_restore_check(state: &OpState, context: u32, #[string] bookmark: &str) -> u32 {
    shard(state).check_restore(context, bookmark)
}

#[op2]
#[string]
pub fn op_restore_request(
    state: &OpState,
    context: u32,
    #[string] bookmark: &str,
    #[string] undo: &str,
) -> Result<String, JsErrorBox> {
    shard(state).request_restore(context, bookmark, undo).map_err(|error| JsErrorBox::generic(error.to_string()))
}
