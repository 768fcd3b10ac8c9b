//! Keys and serialized values.

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use solid_storage::KeyRange;

use super::values::{append, array_buffer, elements, string, to_bytes};
use super::with_session;

/// A buffer of js-api's that values are copied into one after another, which saves making a buffer for each.
struct Tray<'a> {
    bytes: &'a mut [u8],
    filled: usize,
    overflowed: bool,
}

impl<'a> Tray<'a> {
    fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, filled: 0, overflowed: false }
    }

    /// Where the value ends in the tray, or a buffer of its own if it does not fit.
    fn add<'s>(&mut self, scope: &v8::PinScope<'s, '_>, value: &[u8]) -> v8::Local<'s, v8::Value> {
        let Some(room) = self.bytes[self.filled..].get_mut(..value.len()) else {
            self.overflowed = true;
            return array_buffer(scope, value);
        };
        room.copy_from_slice(value);
        self.filled += value.len();
        v8::Integer::new_from_unsigned(scope, self.filled as u32).into()
    }
}

#[op2]
pub fn op_kv_get<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    context: u32,
    key: v8::Local<v8::Value>,
    #[buffer] tray: &mut [u8],
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let key = to_bytes(scope, key);
    let found = with_session(state, context, |session| session.get(&key, |value| Tray::new(tray).add(scope, value)))?;
    Ok(found.unwrap_or_else(|| v8::undefined(scope).into()))
}

#[op2(nofast)]
pub fn op_kv_put(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    key: v8::Local<v8::Value>,
    value: v8::Local<v8::Value>,
) -> Result<(), JsErrorBox> {
    let (key, value) = (to_bytes(scope, key), to_bytes(scope, value));
    with_session(state, context, |session| session.put(&key, &value))
}

/// `entries` has each key followed by its value.
#[op2(nofast)]
pub fn op_kv_put_all(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    entries: v8::Local<v8::Array>,
) -> Result<(), JsErrorBox> {
    let mut bytes = Vec::new();
    let spans: Vec<_> = elements(scope, entries).map(|part| append(scope, part, &mut bytes)).collect();
    let entries = spans.as_chunks::<2>().0.iter().map(|[key, value]| (&bytes[key.clone()], &bytes[value.clone()]));
    with_session(state, context, |session| session.put_all(entries))
}

#[op2(nofast)]
pub fn op_kv_delete(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    key: v8::Local<v8::Value>,
) -> Result<bool, JsErrorBox> {
    let key = to_bytes(scope, key);
    with_session(state, context, |session| session.delete(&key))
}

/// `bounds` is the start, the prefix and, if there is one, the end. A `limit` of 0 is none.
/// Returns the listing's number, or 0 if it is empty.
#[op2(nofast)]
pub fn op_kv_list(
    scope: &mut v8::PinScope,
    state: &OpState,
    context: u32,
    bounds: v8::Local<v8::Array>,
    reverse: bool,
    limit: u32,
) -> Result<f64, JsErrorBox> {
    let mut bounds = elements(scope, bounds).map(|bound| to_bytes(scope, bound));
    let (start, prefix) = (bounds.next().unwrap_or_default(), bounds.next().unwrap_or_default());
    let range = KeyRange { start, prefix, end: bounds.next(), reverse, limit: (limit != 0).then_some(limit) };
    Ok(with_session(state, context, |session| session.list(range))?.unwrap_or(0) as f64)
}

/// Each key followed by its place in the tray, and after them whether the listing may have more.
#[op2]
pub fn op_kv_list_read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    context: u32,
    listing: f64,
    max_entries: u32,
    #[buffer] tray: &mut [u8],
) -> Result<v8::Local<'s, v8::Array>, JsErrorBox> {
    let (mut tray, mut parts) = (Tray::new(tray), Vec::new());
    let may_have_more = with_session(state, context, |session| {
        session.read_list(listing as u64, |key, value| {
            parts.extend([string(scope, key), tray.add(scope, value)]);
            !tray.overflowed && parts.len() / 2 < max_entries as usize
        })
    })?;
    parts.push(v8::Boolean::new(scope, may_have_more).into());
    Ok(v8::Array::new_with_elements(scope, &parts))
}
