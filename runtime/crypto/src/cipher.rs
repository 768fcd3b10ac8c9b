//! Symmetric ciphers, and AES key wrapping.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use crate::ffi::{self, Owned, check, narrow};
use crate::{Error, Result, lc};

const MAX_BLOCK_BYTES: usize = lc::EVP_MAX_BLOCK_LENGTH as usize;
const WRAP_CHECK_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Decrypt = 0,
    Encrypt = 1,
}

/// One message being encrypted or decrypted.
pub struct Cipher {
    context: Owned<lc::EVP_CIPHER_CTX>,
    authenticated: bool,
}

impl Cipher {
    /// `name` is OpenSSL's, such as `aes-256-gcm`. Block modes pad as PKCS #7 does.
    pub fn new(name: &str, direction: Direction, key: &[u8], iv: &[u8]) -> Result<Self> {
        let cipher = ffi::find(name, lc::EVP_get_cipherbyname)?;
        // SAFETY: the context is new, and reads the key and IV only once their lengths are known to be its own.
        unsafe {
            let authenticated = lc::EVP_CIPHER_flags(cipher) & lc::EVP_CIPH_FLAG_AEAD_CIPHER as u32 != 0;
            let context = Owned::new(lc::EVP_CIPHER_CTX_new())?;
            check(lc::EVP_CipherInit_ex(context.ptr(), cipher, null_mut(), null(), null(), direction as c_int))?;
            check(lc::EVP_CIPHER_CTX_set_key_length(context.ptr(), narrow(key.len())?))
                .map_err(|_| Error::Invalid("key length"))?;
            if authenticated {
                check(lc::EVP_CIPHER_CTX_ctrl(
                    context.ptr(),
                    lc::EVP_CTRL_AEAD_SET_IVLEN,
                    narrow(iv.len())?,
                    null_mut(),
                ))?;
            } else if iv.len() != lc::EVP_CIPHER_iv_length(cipher) as usize {
                return Err(Error::Invalid("IV length"));
            }
            check(lc::EVP_CipherInit_ex(
                context.ptr(),
                null(),
                null_mut(),
                key.as_ptr(),
                iv.as_ptr(),
                direction as c_int,
            ))?;
            Ok(Self { context, authenticated })
        }
    }

    /// Adds data that the tag covers but that is not encrypted. Comes before `update`.
    pub fn authenticate(&mut self, data: &[u8]) -> Result<()> {
        if !self.authenticated {
            return Err(Error::Unsupported("additional data with this cipher".to_owned()));
        }
        // SAFETY: with no output, an authenticated cipher only reads `data`.
        check(unsafe {
            lc::EVP_CipherUpdate(self.context.ptr(), null_mut(), &mut 0, data.as_ptr(), narrow(data.len())?)
        })
    }

    /// Without padding, a block mode's message must be whole blocks.
    pub fn set_padding(&mut self, pads: bool) -> Result<()> {
        // SAFETY: the context is live.
        check(unsafe { lc::EVP_CIPHER_CTX_set_padding(self.context.ptr(), pads.into()) })
    }

    /// The tag that `finish` is to check, when decrypting.
    pub fn expect_tag(&mut self, tag: &[u8]) -> Result<()> {
        let (length, bytes) = (narrow(tag.len())?, tag.as_ptr().cast_mut().cast());
        // SAFETY: this command only reads, `length` bytes.
        check(unsafe { lc::EVP_CIPHER_CTX_ctrl(self.context.ptr(), lc::EVP_CTRL_AEAD_SET_TAG, length, bytes) })
    }

    pub fn update(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let length = narrow(input.len())?;
        // SAFETY: `append` gives room for the input and a block, which is the most that comes out.
        append(output, input.len(), |end, written| unsafe {
            lc::EVP_CipherUpdate(self.context.ptr(), end, written, input.as_ptr(), length)
        })
    }

    /// Appends the last block, then a tag of `tag_bytes`. Fails if a decrypted message's padding or tag is wrong.
    pub fn finish(self, tag_bytes: usize, output: &mut Vec<u8>) -> Result<()> {
        // SAFETY: `append` gives room for a block.
        append(output, 0, |end, written| unsafe { lc::EVP_CipherFinal_ex(self.context.ptr(), end, written) })?;
        if tag_bytes == 0 {
            return Ok(());
        }
        let length = narrow(tag_bytes)?;
        // SAFETY: `append` gives room for the tag, all of which is written on success.
        append(output, tag_bytes, |end, written| unsafe {
            *written = length;
            lc::EVP_CIPHER_CTX_ctrl(self.context.ptr(), lc::EVP_CTRL_AEAD_GET_TAG, length, end.cast())
        })
    }
}

/// Lets `write` add up to `room` bytes and a block.
fn append(output: &mut Vec<u8>, room: usize, write: impl FnOnce(*mut u8, &mut c_int) -> c_int) -> Result<()> {
    let start = output.len();
    // The second block is for a tag, so that adding it does not move the message.
    output.reserve(if room > MAX_BLOCK_BYTES { room + 2 * MAX_BLOCK_BYTES } else { room + MAX_BLOCK_BYTES });
    let mut written = 0;
    check(write(output.spare_capacity_mut().as_mut_ptr().cast(), &mut written))?;
    // SAFETY: the cipher has written that many bytes into the spare room.
    unsafe { output.set_len(start + written as usize) };
    Ok(())
}

/// RFC 3394.
pub fn wrap_key(direction: Direction, wrapping_key: &[u8], input: &[u8]) -> Result<Vec<u8>> {
    if ![16, 24, 32].contains(&wrapping_key.len()) {
        return Err(Error::Invalid("key length"));
    }
    let bits = wrapping_key.len() as u32 * 8;
    let mut schedule = MaybeUninit::<lc::AES_KEY>::zeroed();
    // SAFETY: the key has `bits` bits, and the output is at most the check value longer than the input.
    ffi::output(input.len() + WRAP_CHECK_BYTES, |output, length| unsafe {
        let written = if direction == Direction::Encrypt {
            lc::AES_set_encrypt_key(wrapping_key.as_ptr(), bits, schedule.as_mut_ptr());
            lc::AES_wrap_key(schedule.as_ptr(), null(), output, input.as_ptr(), input.len())
        } else {
            lc::AES_set_decrypt_key(wrapping_key.as_ptr(), bits, schedule.as_mut_ptr());
            lc::AES_unwrap_key(schedule.as_ptr(), null(), output, input.as_ptr(), input.len())
        };
        *length = written.max(0) as usize;
        (written > 0).into()
    })
}
