//! Primes, and Diffie-Hellman modulo one. Numbers are big-endian.

use deno_core::{ToJsBuffer, op2};
use deno_error::JsErrorBox;
use solid_crypto::DiffieHellman;

use super::throwing;

/// A `modulus` of 0 allows any prime.
#[op2]
#[arraybuffer]
pub fn op_prime_generate(bits: u32, safe: bool, modulus: u8, remainder: u8) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| solid_crypto::generate_prime(bits as usize, safe, (modulus != 0).then_some((modulus, remainder))))
}

#[op2(fast)]
pub fn op_prime_check(#[buffer] candidate: &[u8], rounds: u8) -> Result<bool, JsErrorBox> {
    throwing(|| solid_crypto::is_prime(candidate, rounds))
}

#[op2]
#[arraybuffer]
pub fn op_dh_group_prime(#[string] name: &str) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| DiffieHellman::group_prime(name))
}

#[op2]
#[arraybuffer]
pub fn op_dh_generate_prime(bits: u32, generator: i32) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| DiffieHellman::generate_prime(bits as usize, generator))
}

#[op2(fast)]
pub fn op_dh_flaws(#[buffer] prime: &[u8], #[buffer] generator: &[u8]) -> Result<i32, JsErrorBox> {
    throwing(|| DiffieHellman::new(prime, generator)?.flaws())
}

#[op2]
#[serde]
pub fn op_dh_generate_keys(
    #[buffer] prime: &[u8],
    #[buffer] generator: &[u8],
    #[buffer] private_key: Option<&[u8]>,
) -> Result<Vec<ToJsBuffer>, JsErrorBox> {
    throwing(|| Ok(DiffieHellman::new(prime, generator)?.generate_keys(private_key)?.map(ToJsBuffer::from).into()))
}

#[op2]
#[arraybuffer]
pub fn op_dh_agree(
    #[buffer] prime: &[u8],
    #[buffer] generator: &[u8],
    #[buffer] private_key: &[u8],
    #[buffer] peer_key: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| DiffieHellman::new(prime, generator)?.agree(private_key, peer_key))
}
