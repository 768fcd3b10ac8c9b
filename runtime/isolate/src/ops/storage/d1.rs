//! D1's queries. Their rows go straight from SQLite into bytes, which the caller's isolate turns into values in one step.

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use solid_storage::{Session, StorageError, Value};

use super::cells::{PackedCells, push_json, push_json_array, take_cell};
use super::sql::with_bindings;
use super::values::{string, to_bytes};
use super::with_session;

/// Fewer cells are not worth a buffer of their own.
const MIN_PACKED_BYTES: usize = 2048;

/// Returns `<column names, each followed by a zero>,[<cells>]` as JSON, and fails if that passes `max_bytes`.
/// If `packed` is an array, many cells without a blob are put into it as one buffer, and are `null` in the JSON.
/// `status` gets the rows read and written, the rows changed, the last row id, whether that changed, and whether the
/// transaction has written.
#[op2]
pub fn op_d1_query<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    context: u32,
    query: v8::Local<v8::Value>,
    bindings: v8::Local<v8::Array>,
    max_bytes: u32,
    packed: v8::Local<v8::Value>,
    #[buffer] status: &mut [f64],
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let query = to_bytes(scope, query);
    let max_bytes = max_bytes as usize;
    let (mut json, mut cells) = (Vec::with_capacity(256), PackedCells::new(max_bytes));
    let report = with_bindings(scope, bindings, |bindings| {
        with_session(state, context, |session| run(session, &query, bindings, &mut json, &mut cells))
    })?;
    let too_large =
        || JsErrorBox::generic("The result is too large. Read fewer rows at a time, for example with LIMIT.");
    if cells.bytes.len() > max_bytes {
        return Err(too_large());
    }
    match packed.try_cast::<v8::Array>() {
        Ok(packed) if cells.bytes.len() >= MIN_PACKED_BYTES && !cells.has_blobs => {
            let store = v8::ArrayBuffer::new_backing_store_from_vec(cells.finish()).make_shared();
            packed.set_index(scope, 0, v8::ArrayBuffer::with_backing_store(scope, &store).into());
            json.extend_from_slice(b"null");
        }
        _ => push_json_array(&mut json, &cells.bytes, max_bytes),
    }
    if json.len() > max_bytes {
        return Err(too_large());
    }
    status.iter_mut().zip(report).for_each(|(slot, number)| *slot = number);
    Ok(string(scope, &json))
}

/// `bytes` is some buffers from `op_d1_query`, then a JSON array. Returns the cells of each, then that JSON's text.
#[op2]
pub fn op_d1_unpack<'s>(scope: &mut v8::PinScope<'s, '_>, #[buffer] bytes: &[u8]) -> v8::Local<'s, v8::Array> {
    let (mut rest, mut results, mut cells) = (bytes, Vec::new(), Vec::new());
    while rest.first().is_some_and(|&first| first != b'[') {
        let length_before = rest.len();
        while let Some(cell) = take_cell(&mut rest) {
            cells.push(match cell {
                Value::Integer(integer) => match i32::try_from(integer) {
                    Ok(small) => v8::Integer::new(scope, small).into(),
                    Err(_) => v8::Number::new(scope, integer as f64).into(),
                },
                Value::Real(real) => v8::Number::new(scope, real).into(),
                Value::Text(text) => string(scope, text),
                Value::Null | Value::Blob(_) => v8::null(scope).into(),
            });
        }
        if rest.len() == length_before {
            break;
        }
        results.push(v8::Array::new_with_elements(scope, &cells).into());
        cells.clear();
    }
    results.push(string(scope, rest));
    v8::Array::new_with_elements(scope, &results)
}

fn run(
    session: &mut Session,
    query: &[u8],
    bindings: &[Value<'_>],
    json: &mut Vec<u8>,
    cells: &mut PackedCells,
) -> Result<[f64; 6], StorageError> {
    let before = session.changes();
    let started = session.exec(query, bindings)?;
    push_json(json, &String::from_utf8_lossy(&started.column_names));
    let mut progress = started.progress;
    if let Some(cursor) = progress.cursor {
        progress = session.read_rows(cursor, cells)?;
    }
    if let Some(cut_short) = progress.cursor {
        session.close_cursor(cut_short)?;
    }
    let after = session.changes();
    Ok([
        progress.counts.read.into(),
        progress.counts.written.into(),
        (after.total_rows - before.total_rows) as f64,
        after.last_row_id as f64,
        (after.last_row_id != before.last_row_id).into(),
        session.is_writing()?.into(),
    ])
}

/// Whether a commit would fail for a deferred foreign key.
#[op2(fast)]
pub fn op_d1_has_broken_references(state: &OpState, context: u32) -> Result<bool, JsErrorBox> {
    with_session(state, context, |session| Ok(session.has_deferred_violations()))
}

#[op2(fast)]
pub fn op_d1_commit_count(state: &OpState, context: u32) -> Result<f64, JsErrorBox> {
    with_session(state, context, |session| Ok(session.commit_count() as f64))
}

#[op2(fast)]
pub fn op_d1_enforce_references(state: &OpState, context: u32, is_on: bool) -> Result<(), JsErrorBox> {
    with_session(state, context, |session| session.enforce_foreign_keys(is_on))
}
