//! Hashes and checksums, and what is built on hashes: HMAC, HKDF, PBKDF2 and scrypt.

use std::ptr::null_mut;

use crc_fast::CrcAlgorithm;

use crate::ffi::{self, Owned, check};
use crate::{Error, Result, lc};

const MAX_PBKDF2_ROUNDS: usize = 100_000_000;
const MAX_SCRYPT_WORK: u128 = 1 << 20;
const MAX_SCRYPT_KEY_BYTES: usize = 1 << 20;

/// A hash function.
#[derive(Clone, Copy)]
pub struct Digest(pub(crate) &'static lc::EVP_MD);

impl Digest {
    /// By OpenSSL's name, such as `sha256`.
    pub fn named(name: &str) -> Result<Self> {
        ffi::find(name, lc::EVP_get_digestbyname).map(Self)
    }

    fn output_bytes(self) -> usize {
        // SAFETY: the function's description is static.
        unsafe { lc::EVP_MD_size(self.0) }
    }

    pub fn hash(self, data: &[u8]) -> Result<Vec<u8>> {
        let mut hasher = Hasher::with(self)?;
        hasher.update(data)?;
        hasher.finish()
    }

    pub fn hmac(self, key: &[u8], data: &[u8]) -> Result<Vec<u8>> {
        // SAFETY: the inputs are readable for their lengths, and `mac` has room for one hash.
        ffi::output(self.output_bytes(), |mac, _| unsafe {
            let done = lc::HMAC(self.0, key.as_ptr().cast(), key.len(), data.as_ptr(), data.len(), mac, &mut 0);
            (!done.is_null()).into()
        })
    }

    pub fn hkdf(self, secret: &[u8], salt: &[u8], info: &[u8], length: usize) -> Result<Vec<u8>> {
        // SAFETY: the inputs are readable for their lengths, and `key` has room for `length`.
        ffi::output(length, |key, _| unsafe {
            let (secret_length, salt_length) = (secret.len(), salt.len());
            lc::HKDF(
                key,
                length,
                self.0,
                secret.as_ptr(),
                secret_length,
                salt.as_ptr(),
                salt_length,
                info.as_ptr(),
                info.len(),
            )
        })
    }

    pub fn pbkdf2(self, password: &[u8], salt: &[u8], iterations: u32, length: usize) -> Result<Vec<u8>> {
        if length.div_ceil(self.output_bytes()).saturating_mul(iterations as usize) > MAX_PBKDF2_ROUNDS {
            return Err(Error::Limit("100 million iterations over all blocks of the key"));
        }
        // SAFETY: the inputs are readable for their lengths, and `key` has room for `length`.
        ffi::output(length, |key, _| unsafe {
            let text = password.as_ptr().cast();
            lc::PKCS5_PBKDF2_HMAC(text, password.len(), salt.as_ptr(), salt.len(), iterations, self.0, length, key)
        })
    }
}

#[derive(Clone, Copy)]
pub struct ScryptCost {
    /// `N`.
    pub blocks: u32,
    /// `r`.
    pub block_size: u32,
    /// `p`.
    pub passes: u32,
    pub max_memory_bytes: usize,
}

pub fn scrypt(password: &[u8], salt: &[u8], cost: ScryptCost, length: usize) -> Result<Vec<u8>> {
    let factors = [cost.blocks, cost.block_size, cost.passes];
    if factors.map(u128::from).iter().product::<u128>() > MAX_SCRYPT_WORK || length > MAX_SCRYPT_KEY_BYTES {
        return Err(Error::Limit("1048576 for N * r * p, and for the key's bytes"));
    }
    let [n, r, p] = factors.map(u64::from);
    // SAFETY: the inputs are readable for their lengths, and `key` has room for `length`.
    ffi::output(length, |key, _| unsafe {
        let (text, memory) = (password.as_ptr().cast(), cost.max_memory_bytes);
        lc::EVP_PBE_scrypt(text, password.len(), salt.as_ptr(), salt.len(), n, r, p, memory, key, length)
    })
}

/// A hash, HMAC or checksum of data that comes in pieces.
pub struct Hasher(State);

enum State {
    Hash(Owned<lc::EVP_MD_CTX>, Digest),
    Hmac(Owned<lc::HMAC_CTX>, Digest),
    Checksum { sum: Box<crc_fast::Digest>, output_bytes: usize },
}

impl Hasher {
    /// By a `Digest`'s name, or `crc32`, `crc32c` or `crc64nvme`.
    pub fn named(name: &str) -> Result<Self> {
        let (algorithm, output_bytes) = match name {
            "crc32" => (CrcAlgorithm::Crc32IsoHdlc, 4),
            "crc32c" => (CrcAlgorithm::Crc32Iscsi, 4),
            "crc64nvme" => (CrcAlgorithm::Crc64Nvme, 8),
            _ => return Self::with(Digest::named(name)?),
        };
        Ok(Self(State::Checksum { sum: Box::new(crc_fast::Digest::new(algorithm)), output_bytes }))
    }

    fn with(digest: Digest) -> Result<Self> {
        // SAFETY: the context is new.
        unsafe {
            let context = Owned::new(lc::EVP_MD_CTX_new())?;
            check(lc::EVP_DigestInit_ex(context.ptr(), digest.0, null_mut()))?;
            Ok(Self(State::Hash(context, digest)))
        }
    }

    pub fn hmac(digest: Digest, key: &[u8]) -> Result<Self> {
        // SAFETY: the context is new, and `key` is readable for its length.
        unsafe {
            let context = Owned::new(lc::HMAC_CTX_new())?;
            check(lc::HMAC_Init_ex(context.ptr(), key.as_ptr().cast(), key.len(), digest.0, null_mut()))?;
            Ok(Self(State::Hmac(context, digest)))
        }
    }

    /// A hash that has taken in the same data so far.
    pub fn copy(&self) -> Result<Self> {
        let State::Hash(original, digest) = &self.0 else {
            return Err(Error::Unsupported("copying an HMAC or checksum".to_owned()));
        };
        // SAFETY: the original is initialized, and the copy is new.
        unsafe {
            let context = Owned::new(lc::EVP_MD_CTX_new())?;
            check(lc::EVP_MD_CTX_copy_ex(context.ptr(), original.ptr()))?;
            Ok(Self(State::Hash(context, *digest)))
        }
    }

    pub fn update(&mut self, data: &[u8]) -> Result<()> {
        match &mut self.0 {
            State::Hash(context, _) => {
                // SAFETY: the context is initialized, and `data` is readable for its length.
                check(unsafe { lc::EVP_DigestUpdate(context.ptr(), data.as_ptr().cast(), data.len()) })?
            }
            // SAFETY: the context is initialized, and `data` is readable for its length.
            State::Hmac(context, _) => check(unsafe { lc::HMAC_Update(context.ptr(), data.as_ptr(), data.len()) })?,
            State::Checksum { sum, .. } => sum.update(data),
        }
        Ok(())
    }

    /// A checksum is big-endian.
    pub fn finish(self) -> Result<Vec<u8>> {
        match self.0 {
            // SAFETY: the context is initialized, and `hash` has room for its output.
            State::Hash(context, digest) => ffi::output(digest.output_bytes(), |hash, _| unsafe {
                lc::EVP_DigestFinal_ex(context.ptr(), hash, null_mut())
            }),
            State::Hmac(context, digest) => {
                // SAFETY: the context is initialized, and `mac` has room for one hash.
                ffi::output(digest.output_bytes(), |mac, _| unsafe { lc::HMAC_Final(context.ptr(), mac, &mut 0) })
            }
            State::Checksum { sum, output_bytes } => Ok(sum.finalize().to_be_bytes()[8 - output_bytes..].to_vec()),
        }
    }
}
