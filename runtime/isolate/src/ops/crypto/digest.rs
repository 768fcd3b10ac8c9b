//! Hashes, HMAC and key derivation.

use deno_core::op2;
use deno_error::JsErrorBox;
use solid_crypto::{Digest, Hasher, ScryptCost};

use super::{FINISHED, Unfinished, throwing};

type HeldHasher = Unfinished<Hasher>;

#[op2]
#[arraybuffer]
pub fn op_hash(#[string] digest: &str, #[buffer] data: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| Digest::named(digest)?.hash(data))
}

#[op2]
#[cppgc]
pub fn op_hasher_new(#[string] name: &str) -> Result<HeldHasher, JsErrorBox> {
    throwing(|| Hasher::named(name).map(HeldHasher::new))
}

#[op2(fast)]
pub fn op_hasher_update(#[cppgc] hasher: &HeldHasher, #[buffer] data: &[u8]) -> Result<(), JsErrorBox> {
    throwing(|| hasher.with(|hasher| hasher.update(data)))
}

#[op2]
#[arraybuffer]
pub fn op_hasher_finish(#[cppgc] hasher: &HeldHasher) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| hasher.0.take().ok_or(FINISHED)?.finish())
}

#[op2]
#[arraybuffer]
pub fn op_hmac(#[string] digest: &str, #[buffer] key: &[u8], #[buffer] data: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| Digest::named(digest)?.hmac(key, data))
}

#[op2]
#[arraybuffer]
pub fn op_hkdf(
    #[string] digest: &str,
    #[buffer] secret: &[u8],
    #[buffer] salt: &[u8],
    #[buffer] info: &[u8],
    output_bytes: u32,
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| Digest::named(digest)?.hkdf(secret, salt, info, output_bytes as usize))
}

#[op2]
#[arraybuffer]
pub fn op_pbkdf2(
    #[string] digest: &str,
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    iterations: u32,
    output_bytes: u32,
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| Digest::named(digest)?.pbkdf2(password, salt, iterations, output_bytes as usize))
}

#[op2]
#[cppgc]
pub fn op_hasher_new_hmac(#[string] digest: &str, #[buffer] key: &[u8]) -> Result<HeldHasher, JsErrorBox> {
    throwing(|| Hasher::hmac(Digest::named(digest)?, key).map(HeldHasher::new))
}

#[op2]
#[cppgc]
pub fn op_hasher_copy(#[cppgc] hasher: &HeldHasher) -> Result<HeldHasher, JsErrorBox> {
    throwing(|| hasher.with(|hasher| hasher.copy()).map(HeldHasher::new))
}

/// Takes the text as UTF-8.
#[op2(fast)]
pub fn op_hasher_update_text(#[cppgc] hasher: &HeldHasher, #[string] text: &str) -> Result<(), JsErrorBox> {
    throwing(|| hasher.with(|hasher| hasher.update(text.as_bytes())))
}

#[op2]
#[arraybuffer]
pub fn op_scrypt(
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    blocks: u32,
    block_size: u32,
    passes: u32,
    max_memory_bytes: u32,
    output_bytes: u32,
) -> Result<Vec<u8>, JsErrorBox> {
    let cost = ScryptCost { blocks, block_size, passes, max_memory_bytes: max_memory_bytes as usize };
    throwing(|| solid_crypto::scrypt(password, salt, cost, output_bytes as usize))
}
