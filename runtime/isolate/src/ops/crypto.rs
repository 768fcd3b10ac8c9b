//! Cryptography. Algorithms go by OpenSSL's names, and a failure is an `Error` whose message is the bare reason.

use std::cell::RefCell;
use std::ffi::CStr;

use deno_core::{GarbageCollected, JsBuffer, OpDecl, ToJsBuffer, op2};
use deno_error::JsErrorBox;
use solid_crypto::{Cipher, Digest, Direction, Error, Hasher, Key, KeyKind, RsaPadding, SignatureScheme};

pub const OPS: &[OpDecl] = &[
    op_random_fill(),
    op_constant_time_equal(),
    op_hash(),
    op_hasher_new(),
    op_hasher_update(),
    op_hasher_finish(),
    op_hmac(),
    op_hkdf(),
    op_pbkdf2(),
    op_cipher(),
    op_wrap_key(),
    op_key_generate(),
    op_key_generate_rsa(),
    op_key_from_parts(),
    op_key_parts(),
    op_key_from_der(),
    op_key_to_der(),
    op_key_kind(),
    op_key_sign(),
    op_key_verify(),
    op_key_crypt(),
    op_key_agree(),
];

/// A Rust value that lives as long as a JavaScript object.
struct Held<T>(T);

// SAFETY: none of the held types refers to anything that V8 collects.
unsafe impl<T> GarbageCollected for Held<T> {
    fn trace(&self, _: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static CStr {
        c"Crypto"
    }
}

type HeldKey = Held<Key>;
/// Empty once finished.
type HeldHasher = Held<RefCell<Option<Hasher>>>;

const FINISHED: Error = Error::Invalid("use of a finished hash");

fn throwing<T>(run: impl FnOnce() -> solid_crypto::Result<T>) -> Result<T, JsErrorBox> {
    run().map_err(|error| JsErrorBox::generic(error.to_string()))
}

fn direction(encrypt: bool) -> Direction {
    if encrypt { Direction::Encrypt } else { Direction::Decrypt }
}

fn optional_digest(name: &str) -> solid_crypto::Result<Option<Digest>> {
    (!name.is_empty()).then(|| Digest::named(name)).transpose()
}

/// A negative salt length means no PSS.
fn scheme(digest: &str, pss_salt_bytes: i32) -> solid_crypto::Result<SignatureScheme> {
    Ok(SignatureScheme { digest: optional_digest(digest)?, pss_salt_bytes: pss_salt_bytes.try_into().ok() })
}

#[op2(fast)]
fn op_random_fill(#[buffer] target: &mut [u8]) -> Result<(), JsErrorBox> {
    throwing(|| solid_crypto::fill_random(target))
}

#[op2(fast)]
fn op_constant_time_equal(#[buffer] left: &[u8], #[buffer] right: &[u8]) -> bool {
    solid_crypto::constant_time_equal(left, right)
}

#[op2]
#[arraybuffer]
fn op_hash(#[string] digest: &str, #[buffer] data: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| Digest::named(digest)?.hash(data))
}

#[op2]
#[cppgc]
fn op_hasher_new(#[string] name: &str) -> Result<HeldHasher, JsErrorBox> {
    throwing(|| Ok(Held(RefCell::new(Some(Hasher::named(name)?)))))
}

#[op2(fast)]
fn op_hasher_update(#[cppgc] hasher: &HeldHasher, #[buffer] data: &[u8]) -> Result<(), JsErrorBox> {
    throwing(|| hasher.0.borrow_mut().as_mut().ok_or(FINISHED)?.update(data))
}

#[op2]
#[arraybuffer]
fn op_hasher_finish(#[cppgc] hasher: &HeldHasher) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| hasher.0.take().ok_or(FINISHED)?.finish())
}

#[op2]
#[arraybuffer]
fn op_hmac(#[string] digest: &str, #[buffer] key: &[u8], #[buffer] data: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| Digest::named(digest)?.hmac(key, data))
}

#[op2]
#[arraybuffer]
fn op_hkdf(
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
fn op_pbkdf2(
    #[string] digest: &str,
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    iterations: u32,
    output_bytes: u32,
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| Digest::named(digest)?.pbkdf2(password, salt, iterations, output_bytes as usize))
}

/// A whole message. With `tag_bytes`, the cipher is an authenticated one and its tag ends the encrypted form.
#[op2]
#[arraybuffer]
fn op_cipher(
    #[string] name: &str,
    encrypt: bool,
    #[buffer] key: &[u8],
    #[buffer] iv: &[u8],
    #[buffer] additional_data: &[u8],
    tag_bytes: u8,
    #[buffer] input: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| {
        let (tag_in, tag_out) = if encrypt { (0, tag_bytes.into()) } else { (tag_bytes.into(), 0) };
        let (input, tag) = input.split_at(input.len().checked_sub(tag_in).ok_or(Error::Invalid("length"))?);
        let mut cipher = Cipher::new(name, direction(encrypt), key, iv)?;
        if !tag.is_empty() {
            cipher.expect_tag(tag)?;
        }
        if !additional_data.is_empty() {
            cipher.authenticate(additional_data)?;
        }
        let mut output = Vec::new();
        cipher.update(input, &mut output)?;
        cipher.finish(tag_out, &mut output)?;
        Ok(output)
    })
}

#[op2]
#[arraybuffer]
fn op_wrap_key(encrypt: bool, #[buffer] key: &[u8], #[buffer] input: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| solid_crypto::wrap_key(direction(encrypt), key, input))
}

#[op2]
#[cppgc]
fn op_key_generate(#[string] kind: &str) -> Result<HeldKey, JsErrorBox> {
    throwing(|| Key::generate(KeyKind::named(kind)?).map(Held))
}

#[op2]
#[cppgc]
fn op_key_generate_rsa(modulus_bits: u32, #[buffer] public_exponent: &[u8]) -> Result<HeldKey, JsErrorBox> {
    throwing(|| Key::generate_rsa(modulus_bits as usize, public_exponent).map(Held))
}

#[op2]
#[cppgc]
fn op_key_from_parts(#[string] kind: &str, #[serde] parts: Vec<JsBuffer>) -> Result<HeldKey, JsErrorBox> {
    let parts: Vec<&[u8]> = parts.iter().map(|part| &**part).collect();
    throwing(|| Key::from_parts(KeyKind::named(kind)?, &parts).map(Held))
}

#[op2]
#[serde]
fn op_key_parts(#[cppgc] key: &HeldKey, private: bool) -> Result<Vec<ToJsBuffer>, JsErrorBox> {
    throwing(|| Ok(key.0.parts(private)?.into_iter().map(ToJsBuffer::from).collect()))
}

#[op2]
#[cppgc]
fn op_key_from_der(#[buffer] der: &[u8], private: bool) -> Result<HeldKey, JsErrorBox> {
    throwing(|| Key::from_der(der, private).map(Held))
}

#[op2]
#[arraybuffer]
fn op_key_to_der(#[cppgc] key: &HeldKey, private: bool) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.to_der(private))
}

#[op2]
#[string]
fn op_key_kind(#[cppgc] key: &HeldKey) -> &'static str {
    key.0.kind().name()
}

#[op2]
#[arraybuffer]
fn op_key_sign(
    #[cppgc] key: &HeldKey,
    #[string] digest: &str,
    pss_salt_bytes: i32,
    #[buffer] data: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.sign(scheme(digest, pss_salt_bytes)?, data))
}

#[op2(fast)]
fn op_key_verify(
    #[cppgc] key: &HeldKey,
    #[string] digest: &str,
    pss_salt_bytes: i32,
    #[buffer] signature: &[u8],
    #[buffer] data: &[u8],
) -> Result<bool, JsErrorBox> {
    throwing(|| key.0.verify(scheme(digest, pss_salt_bytes)?, signature, data))
}

/// RSA with OAEP, or with no padding if there is no digest.
#[op2]
#[arraybuffer]
fn op_key_crypt(
    #[cppgc] key: &HeldKey,
    encrypt: bool,
    #[string] digest: &str,
    #[buffer] label: &[u8],
    #[buffer] input: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| {
        let padding = optional_digest(digest)?.map_or(RsaPadding::None, |digest| RsaPadding::Oaep { digest, label });
        key.0.crypt(direction(encrypt), padding, input)
    })
}

#[op2]
#[arraybuffer]
fn op_key_agree(#[cppgc] key: &HeldKey, #[cppgc] peer: &HeldKey) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.agree(&peer.0))
}
