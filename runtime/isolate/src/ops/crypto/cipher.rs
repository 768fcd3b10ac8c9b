//! Symmetric ciphers, on whole messages or piece by piece.

use deno_core::op2;
use deno_error::JsErrorBox;
use solid_crypto::{Cipher, Direction, Error};

use super::{FINISHED, Unfinished, throwing};

type HeldCipher = Unfinished<Cipher>;

fn direction(encrypt: bool) -> Direction {
    if encrypt { Direction::Encrypt } else { Direction::Decrypt }
}

/// A whole message. With `tag_bytes`, the cipher is an authenticated one and its tag ends the encrypted form.
#[op2]
#[arraybuffer]
pub fn op_cipher(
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
pub fn op_wrap_key(encrypt: bool, #[buffer] key: &[u8], #[buffer] input: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| solid_crypto::wrap_key(direction(encrypt), key, input))
}

#[op2]
#[cppgc]
pub fn op_cipher_new(
    #[string] name: &str,
    encrypt: bool,
    #[buffer] key: &[u8],
    #[buffer] iv: &[u8],
) -> Result<HeldCipher, JsErrorBox> {
    throwing(|| Cipher::new(name, direction(encrypt), key, iv).map(HeldCipher::new))
}

#[op2(fast)]
pub fn op_cipher_set_padding(#[cppgc] cipher: &HeldCipher, pads: bool) -> Result<(), JsErrorBox> {
    throwing(|| cipher.with(|cipher| cipher.set_padding(pads)))
}

#[op2(fast)]
pub fn op_cipher_authenticate(#[cppgc] cipher: &HeldCipher, #[buffer] data: &[u8]) -> Result<(), JsErrorBox> {
    throwing(|| cipher.with(|cipher| cipher.authenticate(data)))
}

#[op2(fast)]
pub fn op_cipher_expect_tag(#[cppgc] cipher: &HeldCipher, #[buffer] tag: &[u8]) -> Result<(), JsErrorBox> {
    throwing(|| cipher.with(|cipher| cipher.expect_tag(tag)))
}

#[op2]
#[arraybuffer]
pub fn op_cipher_update(#[cppgc] cipher: &HeldCipher, #[buffer] input: &[u8]) -> Result<Vec<u8>, JsErrorBox> {
    let mut output = Vec::new();
    throwing(|| cipher.with(|cipher| cipher.update(input, &mut output)))?;
    Ok(output)
}

/// The last block, then the tag.
#[op2]
#[arraybuffer]
pub fn op_cipher_finish(#[cppgc] cipher: &HeldCipher, tag_bytes: u8) -> Result<Vec<u8>, JsErrorBox> {
    let mut output = Vec::new();
    throwing(|| cipher.0.take().ok_or(FINISHED)?.finish(tag_bytes.into(), &mut output))?;
    Ok(output)
}
