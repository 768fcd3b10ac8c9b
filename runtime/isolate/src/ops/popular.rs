//! The popular pieces of large bodies, in memory for all threads. See js-api/src/bodies/builtin/volumes.ts.

use std::sync::LazyLock;

use bytes::Bytes;
use deno_core::{OpDecl, op2};
use parking_lot::Mutex;
use solid_storage::PopularPieces;

use super::Parcel;

pub const OPS: &[OpDecl] = &[op_popular_find(), op_popular_offer()];

const MAX_BYTES: usize = 32 << 20;

static POPULAR: LazyLock<Mutex<PopularPieces>> = LazyLock::new(|| Mutex::new(PopularPieces::new(MAX_BYTES)));

#[op2]
#[cppgc]
fn op_popular_find(#[string] key: &str) -> Option<Parcel> {
    POPULAR.lock().find(key).map(|piece| Parcel(piece.into()))
}

#[op2(fast)]
fn op_popular_offer(#[string] key: &str, #[buffer] piece: &[u8]) {
    let is_wanted = POPULAR.lock().note_miss(key, piece.len());
    if is_wanted {
        // Outside the lock, which all threads share.
        let copy = Bytes::copy_from_slice(piece);
        POPULAR.lock().keep(key, copy);
    }
}
