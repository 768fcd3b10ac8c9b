//! Text and bytes between V8 and SQLite.

use std::ops::Range;

/// Appends a string's UTF-8 or a view's bytes, and says where they are.
/// As in workerd, a lone surrogate is encoded like any other code point.
pub fn append(scope: &v8::PinScope, value: v8::Local<v8::Value>, bytes: &mut Vec<u8>) -> Range<usize> {
    let start = bytes.len();
    if let Ok(text) = value.try_cast::<v8::String>() {
        bytes.resize(start + text.utf8_length(scope), 0);
        text.write_utf8_v2(scope, &mut bytes[start..], v8::WriteFlags::empty(), None);
    } else if let Ok(view) = value.try_cast::<v8::ArrayBufferView>() {
        bytes.extend_from_slice(view.get_contents(&mut [0; v8::TYPED_ARRAY_MAX_SIZE_IN_HEAP]));
    }
    start..bytes.len()
}

pub fn to_bytes(scope: &v8::PinScope, value: v8::Local<v8::Value>) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(scope, value, &mut bytes);
    bytes
}

/// The elements of an array that js-api made, which has no getters.
pub fn elements<'s>(
    scope: &v8::PinScope<'s, '_>,
    array: v8::Local<v8::Array>,
) -> impl Iterator<Item = v8::Local<'s, v8::Value>> {
    (0..array.length()).filter_map(move |index| array.get_index(scope, index))
}

/// SQLite's limit on length is far below V8's, so there always is a string.
pub fn string<'s>(scope: &v8::PinScope<'s, '_>, utf8: &[u8]) -> v8::Local<'s, v8::Value> {
    let text = if utf8.is_ascii() {
        v8::String::new_from_one_byte(scope, utf8, v8::NewStringType::Normal)
    } else {
        v8::String::new_from_utf8(scope, utf8, v8::NewStringType::Normal)
    };
    text.unwrap_or_else(|| v8::String::empty(scope)).into()
}

pub fn array_buffer<'s>(scope: &v8::PinScope<'s, '_>, bytes: &[u8]) -> v8::Local<'s, v8::Value> {
    let store = v8::ArrayBuffer::new_backing_store_from_vec(bytes.to_vec()).make_shared();
    v8::ArrayBuffer::with_backing_store(scope, &store).into()
}
