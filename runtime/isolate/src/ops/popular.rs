//! The pieces of large bodies that are read again and again, in memory for all threads. A piece never changes, so
//! nothing here goes stale. See js-api/src/bodies/builtin/volumes.ts.

use std::sync::LazyLock;

use bytes::Bytes;
use deno_core::{OpDecl, op2};
use hashlink::LruCache;
use parking_lot::Mutex;

use super::Parcel;

pub const OPS: &[OpDecl] = &[op_popular_find(), op_popular_offer()];

const MAX_BYTES: usize = 32 << 20;
/// What an entry counts as, apart from its bytes. It also bounds how long ago a first read may have been.
const ENTRY_BYTES: usize = 16 << 10;

static POPULAR: LazyLock<Mutex<Popular>> =
    LazyLock::new(|| Mutex::new(Popular { pieces: LruCache::new_unbounded(), bytes: 0 }));

struct Popular {
    /// Empty for a piece that has been read only once, so that single downloads take no memory.
    pieces: LruCache<Box<str>, Bytes>,
    bytes: usize,
}

#[op2]
#[cppgc]
fn op_popular_find(#[string] key: &str) -> Option<Parcel> {
    POPULAR.lock().pieces.get(key).filter(|piece| !piece.is_empty()).map(|piece| Parcel(piece.clone().into()))
}

#[op2(fast)]
fn op_popular_offer(#[string] key: &str, #[buffer] piece: &[u8]) {
    let was_read_before = POPULAR.lock().pieces.contains_key(key);
    let kept = if was_read_before { Bytes::copy_from_slice(piece) } else { Bytes::new() };
    let popular = &mut *POPULAR.lock();
    popular.bytes += ENTRY_BYTES + kept.len();
    let mut dropped = popular.pieces.insert(key.into(), kept);
    loop {
        popular.bytes -= dropped.map_or(0, |piece| ENTRY_BYTES + piece.len());
        if popular.bytes <= MAX_BYTES {
            return;
        }
        dropped = popular.pieces.remove_lru().map(|(_, piece)| piece);
    }
}
