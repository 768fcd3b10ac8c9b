//! Asymmetric keys.

use deno_core::{JsBuffer, ToJsBuffer, op2};
use deno_error::JsErrorBox;
use solid_crypto::{Digest, Error, Key, KeyFormat, KeyKind, KeyStructure, RsaOperation, RsaPadding, SignatureScheme};

use super::{Held, throwing};

pub type HeldKey = Held<Key>;

const NOT_PSS: i32 = -1;

fn scheme(digest: &str, pss_salt_bytes: i32, der: bool) -> solid_crypto::Result<SignatureScheme> {
    let pss_salt_bytes = (pss_salt_bytes != NOT_PSS).then_some(pss_salt_bytes);
    Ok(SignatureScheme { digest: Digest::named(digest)?, pss_salt_bytes, der })
}

fn format(private: bool, pem: bool, structure: &str) -> solid_crypto::Result<KeyFormat> {
    let structure = match structure {
        "pkcs1" => KeyStructure::Pkcs1,
        "pkcs8" => KeyStructure::Pkcs8,
        "sec1" => KeyStructure::Sec1,
        "spki" => KeyStructure::Spki,
        _ => return Err(Error::Unsupported(structure.to_owned())),
    };
    Ok(KeyFormat { private, pem, structure })
}

#[op2]
#[cppgc]
pub fn op_key_generate(#[string] kind: &str) -> Result<HeldKey, JsErrorBox> {
    throwing(|| Key::generate(KeyKind::named(kind)?).map(Held))
}

#[op2]
#[cppgc]
pub fn op_key_generate_rsa(modulus_bits: u32, #[buffer] public_exponent: &[u8]) -> Result<HeldKey, JsErrorBox> {
    throwing(|| Key::generate_rsa(modulus_bits as usize, public_exponent).map(Held))
}

#[op2]
#[cppgc]
pub fn op_key_from_parts(#[string] kind: &str, #[serde] parts: Vec<JsBuffer>) -> Result<HeldKey, JsErrorBox> {
    let parts: Vec<&[u8]> = parts.iter().map(|part| &**part).collect();
    throwing(|| Key::from_parts(KeyKind::named(kind)?, &parts).map(Held))
}

#[op2]
#[serde]
pub fn op_key_parts(#[cppgc] key: &HeldKey, private: bool) -> Result<Vec<ToJsBuffer>, JsErrorBox> {
    throwing(|| Ok(key.0.parts(private)?.into_iter().map(ToJsBuffer::from).collect()))
}

#[op2]
#[cppgc]
pub fn op_key_from_der(#[buffer] der: &[u8], private: bool) -> Result<HeldKey, JsErrorBox> {
    throwing(|| Key::from_der(der, private).map(Held))
}

#[op2]
#[arraybuffer]
pub fn op_key_to_der(#[cppgc] key: &HeldKey, private: bool) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.to_der(private))
}

#[op2]
#[string]
pub fn op_key_kind(#[cppgc] key: &HeldKey) -> &'static str {
    key.0.kind().name()
}

#[op2]
#[cppgc]
pub fn op_key_decode(
    #[buffer] source: &[u8],
    private: bool,
    pem: bool,
    #[string] structure: &str,
    #[buffer] passphrase: Option<&[u8]>,
) -> Result<HeldKey, JsErrorBox> {
    throwing(|| Key::decode(source, format(private, pem, structure)?, passphrase).map(Held))
}

/// With no `cipher`, the key is not encrypted.
#[op2]
#[arraybuffer]
pub fn op_key_encode(
    #[cppgc] key: &HeldKey,
    private: bool,
    pem: bool,
    #[string] structure: &str,
    #[string] cipher: &str,
    #[buffer] passphrase: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.encode(format(private, pem, structure)?, (!cipher.is_empty()).then_some((cipher, passphrase))))
}

#[op2]
#[arraybuffer]
pub fn op_key_sign_hash(
    #[cppgc] key: &HeldKey,
    #[string] digest: &str,
    pss_salt_bytes: i32,
    der: bool,
    #[arraybuffer] hash: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.sign_hash(scheme(digest, pss_salt_bytes, der)?, hash))
}

#[op2(nofast)]
pub fn op_key_verify_hash(
    #[cppgc] key: &HeldKey,
    #[string] digest: &str,
    pss_salt_bytes: i32,
    der: bool,
    #[buffer] signature: &[u8],
    #[arraybuffer] hash: &[u8],
) -> Result<bool, JsErrorBox> {
    throwing(|| key.0.verify_hash(scheme(digest, pss_salt_bytes, der)?, signature, hash))
}

#[op2]
#[arraybuffer]
pub fn op_key_sign_message(#[cppgc] key: &HeldKey, #[buffer] message: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.sign_message(message))
}

#[op2(fast)]
pub fn op_key_verify_message(
    #[cppgc] key: &HeldKey,
    #[buffer] signature: &[u8],
    #[buffer] message: &[u8],
) -> Result<bool, JsErrorBox> {
    throwing(|| key.0.verify_message(signature, message))
}

/// RSA. `padding` is `none`, `pkcs1`, or a digest for OAEP.
#[op2]
#[arraybuffer]
pub fn op_key_crypt(
    #[cppgc] key: &HeldKey,
    #[string] operation: &str,
    #[string] padding: &str,
    #[buffer] label: &[u8],
    #[buffer] input: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| {
        let operation = match operation {
            "publicEncrypt" => RsaOperation::PublicEncrypt,
            "privateDecrypt" => RsaOperation::PrivateDecrypt,
            "privateEncrypt" => RsaOperation::PrivateEncrypt,
            "publicDecrypt" => RsaOperation::PublicDecrypt,
            _ => return Err(Error::Unsupported(operation.to_owned())),
        };
        let padding = match padding {
            "none" => RsaPadding::None,
            "pkcs1" => RsaPadding::Pkcs1,
            digest => RsaPadding::Oaep { digest: Digest::named(digest)?, label },
        };
        key.0.crypt(operation, padding, input)
    })
}

#[op2]
#[arraybuffer]
pub fn op_key_agree(#[cppgc] key: &HeldKey, #[cppgc] peer: &HeldKey) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| key.0.agree(&peer.0))
}
