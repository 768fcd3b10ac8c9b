//! `ctx.storage`. See js-api/src/storage, which has checked and converted every argument.

mod cells;
mod d1;
mod kv;
mod mailbox;
mod recovery;
mod sql;
mod values;

use deno_core::{OpDecl, OpState, op2};
use deno_error::JsErrorBox;
use solid_storage::{ObjectStorage, SavepointKind, Session, StorageError};

use super::shard;

pub const OPS: &[OpDecl] = &[
    d1::op_d1_query(),
    d1::op_d1_unpack(),
    d1::op_d1_has_broken_references(),
    d1::op_d1_enforce_references(),
    d1::op_d1_commit_count(),
    kv::op_kv_get(),
    kv::op_kv_put(),
    kv::op_kv_put_all(),
    kv::op_kv_delete(),
    kv::op_kv_list(),
    kv::op_kv_list_read(),
    mailbox::op_mailbox_query(),
    mailbox::op_mailbox_due(),
    mailbox::op_mailbox_set_due(),
    mailbox::op_mailbox_wake_after(),
    mailbox::op_turn_has_written(),
    mailbox::op_turn_roll_back(),
    recovery::op_bookmark_count(),
    recovery::op_bookmark_now(),
    recovery::op_bookmark_for_time(),
    recovery::op_restore_check(),
    recovery::op_restore_request(),
    sql::op_sql_exec(),
    sql::op_sql_read(),
    sql::op_sql_close(),
    sql::op_sql_ingest(),
    sql::op_sql_read_blob(),
    sql::op_sql_size(),
    sql::op_sql_set_max_pages(),
    sql::op_sql_compile_row_builder(),
    op_storage_begin(),
    op_storage_end(),
    op_storage_delete_all(),
    op_storage_get_alarm(),
    op_storage_set_alarm(),
];

type OpResult<T> = Result<T, JsErrorBox>;

fn with_storage<T>(
    state: &OpState,
    context: u32,
    run: impl FnOnce(&mut ObjectStorage) -> Result<T, StorageError>,
) -> OpResult<T> {
    let result = shard(state).with_storage(context, run);
    let result = result.ok_or_else(|| JsErrorBox::generic("Durable Object storage is no longer accessible."))?;
    result.map_err(|error| JsErrorBox::generic(error.to_string()))
}

fn with_session<T>(
    state: &OpState,
    context: u32,
    run: impl FnOnce(&mut Session) -> Result<T, StorageError>,
) -> OpResult<T> {
    with_storage(state, context, |storage| storage.with_session(run))
}

#[op2(fast)]
fn op_storage_begin(state: &OpState, context: u32, spans_turns: bool) -> Result<(), JsErrorBox> {
    let kind = if spans_turns { SavepointKind::Async } else { SavepointKind::Sync };
    with_session(state, context, |session| session.begin_savepoint(kind))
}

#[op2(fast)]
fn op_storage_end(state: &OpState, context: u32, keep: bool) -> Result<(), JsErrorBox> {
    with_storage(state, context, |storage| storage.end_savepoint(keep))
}

#[op2(fast)]
fn op_storage_delete_all(state: &OpState, context: u32, keep_alarm: bool) -> Result<(), JsErrorBox> {
    with_session(state, context, |session| session.delete_all(keep_alarm))
}

/// 0 stands for no alarm.
#[op2(fast)]
fn op_storage_get_alarm(state: &OpState, context: u32) -> Result<f64, JsErrorBox> {
    Ok(with_storage(state, context, ObjectStorage::visible_alarm)?.unwrap_or(0) as f64)
}

#[op2(fast)]
fn op_storage_set_alarm(state: &OpState, context: u32, time_ms: f64) -> Result<(), JsErrorBox> {
    with_storage(state, context, |storage| storage.set_alarm((time_ms != 0.0).then_some(time_ms as i64)))
}
