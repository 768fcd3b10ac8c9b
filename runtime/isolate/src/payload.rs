//! Message bodies to and from JavaScript values.

use solid_protocol::Payload;

use crate::ops::Parcel;

/// Text that V8 could not hold as one string is longer than any message may be.
pub fn string<'s>(scope: &v8::PinScope<'s, '_>, text: &str) -> v8::Local<'s, v8::String> {
    v8::String::new(scope, text).unwrap_or_else(|| v8::String::empty(scope))
}

pub fn to_js<'s>(scope: &v8::PinScope<'s, '_>, payload: Payload) -> v8::Local<'s, v8::Value> {
    match payload {
        Payload::None => v8::undefined(scope).into(),
        Payload::Text(text) => string(scope, &text).into(),
        Payload::Bytes(bytes) => {
            let length = bytes.len();
            let store = v8::ArrayBuffer::new_backing_store_from_vec(bytes.into()).make_shared();
            let buffer = v8::ArrayBuffer::with_backing_store(scope, &store);
            v8::Uint8Array::new(scope, buffer, 0, length).map_or_else(|| v8::undefined(scope).into(), Into::into)
        }
    }
}

pub fn from_js(scope: &mut v8::PinScope<'_, '_>, value: v8::Local<v8::Value>) -> Payload {
    if let Ok(text) = value.try_cast::<v8::String>() {
        Payload::Text(text.to_rust_string_lossy(scope))
    } else if let Ok(view) = value.try_cast::<v8::ArrayBufferView>() {
        Payload::Bytes(view.get_contents(&mut [0; v8::TYPED_ARRAY_MAX_SIZE_IN_HEAP]).to_vec().into())
    } else if let Some(parcel) = deno_core::cppgc::try_unwrap_cppgc_object::<Parcel>(scope, value) {
        Payload::Bytes(parcel.0.take())
    } else {
        Payload::None
    }
}
