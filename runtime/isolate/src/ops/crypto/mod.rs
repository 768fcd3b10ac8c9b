//! Cryptography. Algorithms go by OpenSSL's names, and a failure is an `Error` whose message is the bare reason.

mod certificate;
mod cipher;
mod digest;
mod key;
mod prime;

use std::cell::RefCell;
use std::ffi::CStr;

use deno_core::{GarbageCollected, OpDecl, op2};
use deno_error::JsErrorBox;
use solid_crypto::Error;

pub const OPS: &[OpDecl] = &[
    op_random_fill(),
    op_constant_time_equal(),
    certificate::op_certificate_decode(),
    certificate::op_certificate_key(),
    certificate::op_certificate_field(),
    certificate::op_certificate_extension(),
    certificate::op_certificate_is_authority(),
    certificate::op_certificate_names_as_issuer(),
    certificate::op_certificate_is_signed_by(),
    certificate::op_certificate_match(),
    cipher::op_cipher(),
    cipher::op_wrap_key(),
    cipher::op_cipher_new(),
    cipher::op_cipher_set_padding(),
    cipher::op_cipher_authenticate(),
    cipher::op_cipher_expect_tag(),
    cipher::op_cipher_update(),
    cipher::op_cipher_finish(),
    digest::op_hash(),
    digest::op_hasher_new(),
    digest::op_hasher_update(),
    digest::op_hasher_finish(),
    digest::op_hmac(),
    digest::op_hkdf(),
    digest::op_pbkdf2(),
    digest::op_hasher_new_hmac(),
    digest::op_hasher_copy(),
    digest::op_hasher_update_text(),
    digest::op_scrypt(),
    key::op_key_generate(),
    key::op_key_generate_rsa(),
    key::op_key_from_parts(),
    key::op_key_parts(),
    key::op_key_from_der(),
    key::op_key_to_der(),
    key::op_key_kind(),
    key::op_key_decode(),
    key::op_key_encode(),
    key::op_key_sign_hash(),
    key::op_key_verify_hash(),
    key::op_key_sign_message(),
    key::op_key_verify_message(),
    key::op_key_crypt(),
    key::op_key_agree(),
    prime::op_prime_generate(),
    prime::op_prime_check(),
    prime::op_dh_group_prime(),
    prime::op_dh_generate_prime(),
    prime::op_dh_flaws(),
    prime::op_dh_generate_keys(),
    prime::op_dh_agree(),
];

/// A Rust value that lives as long as a JavaScript object.
pub struct Held<T>(T);

// SAFETY: none of the held types refers to anything that V8 collects.
unsafe impl<T> GarbageCollected for Held<T> {
    fn trace(&self, _: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static CStr {
        c"Crypto"
    }
}

/// A hash or cipher that takes data in pieces. Empty once finished.
type Unfinished<T> = Held<RefCell<Option<T>>>;

const FINISHED: Error = Error::Invalid("use after finishing");

impl<T> Unfinished<T> {
    fn new(state: T) -> Self {
        Self(RefCell::new(Some(state)))
    }

    fn with<R>(&self, step: impl FnOnce(&mut T) -> solid_crypto::Result<R>) -> solid_crypto::Result<R> {
        step(self.0.borrow_mut().as_mut().ok_or(FINISHED)?)
    }
}

fn throwing<T>(run: impl FnOnce() -> solid_crypto::Result<T>) -> Result<T, JsErrorBox> {
    run().map_err(|error| JsErrorBox::generic(error.to_string()))
}

#[op2(fast)]
fn op_random_fill(#[buffer] target: &mut [u8]) -> Result<(), JsErrorBox> {
    throwing(|| solid_crypto::fill_random(target))
}

#[op2(fast)]
fn op_constant_time_equal(#[buffer] left: &[u8], #[buffer] right: &[u8]) -> bool {
    solid_crypto::constant_time_equal(left, right)
}
