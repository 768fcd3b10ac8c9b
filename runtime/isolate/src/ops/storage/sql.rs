//! Queries and their rows.

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use smallvec::SmallVec;
use solid_storage::{Progress, RowSink, Value};

use super::values::{append, array_buffer, elements, string, to_bytes};
use super::with_session;
use crate::ops::Parcel;

/// A long result comes in batches, between which V8 can collect garbage or enforce a limit.
const MAX_BATCH_BYTES: usize = 256 * 1024;
/// What a cell counts as, apart from its text or blob.
const CELL_BYTES: usize = 16;

/// Fills in js-api's `status`: the cursor, or 0 once it is done, then the rows read and written.
fn report(Progress { cursor, counts }: Progress, status: &mut [f64]) {
    if let [id, read, written, ..] = status {
        (*id, *read, *written) = (cursor.unwrap_or(0) as f64, counts.read.into(), counts.written.into());
    }
}

/// Each binding is null, a number, a string or a view.
pub(super) fn with_bindings<T>(
    scope: &v8::PinScope,
    bindings: v8::Local<v8::Array>,
    run: impl FnOnce(&[Value<'_>]) -> T,
) -> T {
    let mut bytes = Vec::new();
    let copied: SmallVec<[_; 8]> =
        elements(scope, bindings).map(|value| (value, append(scope, value, &mut bytes))).collect();
    let bindings: SmallVec<[_; 8]> = (copied.into_iter())
        .map(|(value, span)| match value.try_cast::<v8::Number>() {
            Ok(number) => Value::Real(number.value()),
            Err(_) if value.is_string() => Value::Text(&bytes[span]),
            Err(_) if value.is_null() => Value::Null,
            Err(_) => Value::Blob(&bytes[span]),
        })
        .collect();
    run(&bindings)
}

/// Returns the column names, each followed by a zero.
#[op2]
pub fn op_sql_exec<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    context: u32,
    query: v8::Local<v8::Value>,
    bindings: v8::Local<v8::Array>,
    #[buffer] status: &mut [f64],
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let query = to_bytes(scope, query);
    let started = with_bindings(scope, bindings, |bindings| {
        with_session(state, context, |session| session.exec(&query, bindings))
    })?;
    report(started.progress, status);
    if let Some(was_cached) = status.last_mut() {
        *was_cached = started.was_cached.into();
    }
    Ok(string(scope, &started.column_names))
}

pub(super) struct Batch<'a, 's, 'i> {
    scope: &'a v8::PinScope<'s, 'i>,
    cells: SmallVec<[v8::Local<'s, v8::Value>; 16]>,
    bytes: usize,
    wants_many: bool,
}

impl<'a, 's, 'i> Batch<'a, 's, 'i> {
    pub fn new(scope: &'a v8::PinScope<'s, 'i>, wants_many: bool) -> Self {
        Self { scope, cells: SmallVec::new(), bytes: 0, wants_many }
    }

    pub fn into_array(self) -> v8::Local<'s, v8::Array> {
        v8::Array::new_with_elements(self.scope, &self.cells)
    }
}

impl RowSink for Batch<'_, '_, '_> {
    fn cell(&mut self, value: Value<'_>) {
        let scope = self.scope;
        self.bytes += CELL_BYTES + value.bytes().len();
        self.cells.push(match value {
            Value::Null => v8::null(scope).into(),
            Value::Integer(integer) => v8::Number::new(scope, integer as f64).into(),
            Value::Real(real) => v8::Number::new(scope, real).into(),
            Value::Text(text) => string(scope, text),
            Value::Blob(blob) => array_buffer(scope, blob),
        });
    }

    fn end_row(&mut self) -> bool {
        self.wants_many && self.bytes < MAX_BATCH_BYTES
    }
}

/// The cells of the next row, or of many, one row after another.
#[op2]
pub fn op_sql_read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    context: u32,
    cursor: f64,
    wants_many: bool,
    #[buffer] status: &mut [f64],
) -> Result<v8::Local<'s, v8::Array>, JsErrorBox> {
    let mut batch = Batch::new(scope, wants_many);
    report(with_session(state, context, |session| session.read_rows(cursor as u64, &mut batch))?, status);
    Ok(batch.into_array())
}

#[op2(fast)]
pub fn op_sql_close(state: &OpState, context: u32, cursor: f64) -> Result<(), JsErrorBox> {
    with_session(state, context, |session| session.close_cursor(cursor as u64))
}

/// The text left over, then the rows read, the rows written and the statements run.
#[op2]
pub fn op_sql_ingest<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    context: u32,
    text: v8::Local<v8::Value>,
) -> Result<v8::Local<'s, v8::Array>, JsErrorBox> {
    let text = to_bytes(scope, text);
    let done = with_session(state, context, |session| session.ingest(&text))?;
    let [read, written, statements] =
        [done.rows_read, done.rows_written, done.statements].map(|count| v8::Number::new(scope, count as f64).into());
    Ok(v8::Array::new_with_elements(scope, &[string(scope, &text[done.bytes..]), read, written, statements]))
}

#[op2]
#[cppgc]
pub fn op_sql_read_blob(
    state: &OpState,
    context: u32,
    #[string] table: &str,
    #[string] column: &str,
    #[number] rowid: i64,
    offset: u32,
    size_bytes: u32,
) -> Result<Parcel, JsErrorBox> {
    let range = offset as usize..offset as usize + size_bytes as usize;
    let bytes = with_session(state, context, |session| session.read_blob(table, column, rowid, range))?;
    Ok(Parcel(bytes::Bytes::from(bytes).into()))
}

#[op2(fast)]
pub fn op_sql_size(state: &OpState, context: u32) -> Result<f64, JsErrorBox> {
    Ok(with_session(state, context, |session| session.size_bytes())? as f64)
}

#[op2(fast)]
pub fn op_sql_set_max_pages(state: &OpState, context: u32, pages: i32) -> Result<(), JsErrorBox> {
    with_session(state, context, |session| session.set_max_page_count(pages))
}

/// `new Function(body)`, which Workers' rule against compiling strings keeps from js-api too.
#[op2]
pub fn op_sql_compile_row_builder<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    body: v8::Local<v8::String>,
) -> Result<v8::Local<'s, v8::Function>, JsErrorBox> {
    use v8::script_compiler::{CompileOptions, NoCacheReason, Source, compile_function};
    let mut source = Source::new(body, None);
    compile_function(scope, &mut source, &[], &[], CompileOptions::NoCompileOptions, NoCacheReason::NoReason)
        .ok_or_else(|| JsErrorBox::generic("Could not compile the function that builds rows."))
}
