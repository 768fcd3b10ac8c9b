//! Bytes that become a message's body without being copied. See js-api/src/core/parcel.ts.

use std::cell::Cell;
use std::ffi::CStr;

use bytes::Bytes;
use deno_core::{GarbageCollected, OpDecl, op2};
use deno_error::JsErrorBox;

pub const OPS: &[OpDecl] = &[op_parcel_of(), op_parcel_open()];

/// Empty once it has been used.
pub struct Parcel(pub Cell<Bytes>);

// SAFETY: it refers to nothing that V8 collects.
unsafe impl GarbageCollected for Parcel {
    fn trace(&self, _: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static CStr {
        c"Parcel"
    }
}

/// The memory of a buffer that has been detached.
struct Detached(v8::SharedRef<v8::BackingStore>);

// SAFETY: V8 counts references to a backing store atomically and frees it on any thread, and no script can reach this one.
unsafe impl Send for Detached {}

impl AsRef<[u8]> for Detached {
    fn as_ref(&self) -> &[u8] {
        match self.0.data() {
            // SAFETY: the store owns this many initialized bytes, and nothing writes to them since it was detached.
            Some(data) => unsafe { std::slice::from_raw_parts(data.as_ptr().cast(), self.0.byte_length()) },
            None => &[],
        }
    }
}

#[op2]
#[cppgc]
fn op_parcel_of(buffer: v8::Local<v8::ArrayBuffer>) -> Result<Parcel, JsErrorBox> {
    let store = buffer.get_backing_store();
    if !buffer.is_detachable() || buffer.detach(None) != Some(true) {
        return Err(JsErrorBox::type_error("This buffer cannot be detached."));
    }
    Ok(Parcel(Bytes::from_owner(Detached(store)).into()))
}

#[op2]
#[buffer]
fn op_parcel_open(#[cppgc] parcel: &Parcel) -> Vec<u8> {
    parcel.0.take().into()
}
