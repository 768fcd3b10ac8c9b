//! What asymmetric keys do: sign, verify, encrypt, decrypt and agree on a secret.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use super::{Key, KeyKind, elliptic};
use crate::ffi::{self, Owned, check, narrow};
use crate::{Digest, Direction, Result, lc};

/// ECDSA signatures are `r` and `s` side by side (IEEE P1363).
#[derive(Clone, Copy)]
pub struct SignatureScheme {
    /// None for Ed25519.
    pub digest: Option<Digest>,
    /// Makes an RSA signature PSS rather than PKCS #1 v1.5.
    pub pss_salt_bytes: Option<usize>,
}

pub enum RsaPadding<'a> {
    None,
    Oaep { digest: Digest, label: &'a [u8] },
}

type BeginSignature = unsafe extern "C" fn(
    *mut lc::EVP_MD_CTX,
    *mut *mut lc::EVP_PKEY_CTX,
    *const lc::EVP_MD,
    *mut lc::ENGINE,
    *mut lc::EVP_PKEY,
) -> c_int;

impl Key {
    pub fn sign(&self, scheme: SignatureScheme, data: &[u8]) -> Result<Vec<u8>> {
        let context = self.signature_context(lc::EVP_DigestSignInit, scheme)?;
        // SAFETY: the context is ready, `data` is readable, and the call is told the room that it has.
        let signature = ffi::output(self.max_output_bytes(), |signature, length| unsafe {
            lc::EVP_DigestSign(context.ptr(), signature, length, data.as_ptr(), data.len())
        })?;
        match self.kind() {
            KeyKind::Elliptic(_) => elliptic::signature_to_fixed(&signature, self.width_bytes()),
            _ => Ok(signature),
        }
    }

    /// A malformed signature is just a wrong one.
    pub fn verify(&self, scheme: SignatureScheme, signature: &[u8], data: &[u8]) -> Result<bool> {
        let context = self.signature_context(lc::EVP_DigestVerifyInit, scheme)?;
        let signature = match self.kind() {
            KeyKind::Elliptic(_) if signature.len() != 2 * self.width_bytes() => return Ok(false),
            KeyKind::Elliptic(_) => &elliptic::signature_to_der(signature)?,
            _ => signature,
        };
        // SAFETY: the context is ready, and both inputs are readable for their lengths.
        let status = unsafe {
            lc::EVP_DigestVerify(context.ptr(), signature.as_ptr(), signature.len(), data.as_ptr(), data.len())
        };
        Ok(check(status).is_ok())
    }

    /// Encrypts with the public half of an RSA key, or decrypts with the private one.
    pub fn crypt(&self, direction: Direction, padding: RsaPadding, input: &[u8]) -> Result<Vec<u8>> {
        let encrypts = direction == Direction::Encrypt;
        let begin = if encrypts { lc::EVP_PKEY_encrypt_init } else { lc::EVP_PKEY_decrypt_init };
        let run = if encrypts { lc::EVP_PKEY_encrypt } else { lc::EVP_PKEY_decrypt };
        let context = self.context(begin)?;
        let context = context.ptr();
        // SAFETY: the context is live and owns the label's copy once it accepts it; `run` is told the room it has.
        unsafe {
            match padding {
                RsaPadding::None => check(lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_NO_PADDING))?,
                RsaPadding::Oaep { digest, label } => {
                    check(lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_PKCS1_OAEP_PADDING))?;
                    check(lc::EVP_PKEY_CTX_set_rsa_oaep_md(context, digest.0))?;
                    let copy = lc::OPENSSL_memdup(label.as_ptr().cast(), label.len());
                    check((label.is_empty() || !copy.is_null()).into())?;
                    check(lc::EVP_PKEY_CTX_set0_rsa_oaep_label(context, copy.cast(), label.len()))
                        .inspect_err(|_| lc::OPENSSL_free(copy))?;
                }
            }
            ffi::output(self.max_output_bytes(), |output, length| {
                run(context, output, length, input.as_ptr(), input.len())
            })
        }
    }

    /// ECDH or X25519.
    pub fn agree(&self, peer: &Key) -> Result<Vec<u8>> {
        let context = self.context(lc::EVP_PKEY_derive_init)?;
        // SAFETY: the context and the peer are live, and the call is told the room that it has.
        unsafe {
            check(lc::EVP_PKEY_derive_set_peer(context.ptr(), peer.ptr()))?;
            ffi::output(self.width_bytes(), |secret, length| lc::EVP_PKEY_derive(context.ptr(), secret, length))
        }
    }

    fn context(&self, begin: unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX) -> c_int) -> Result<Owned<lc::EVP_PKEY_CTX>> {
        // SAFETY: the key is live, and the new context takes a reference of its own.
        unsafe {
            let context = Owned::new(lc::EVP_PKEY_CTX_new(self.ptr(), null_mut()))?;
            check(begin(context.ptr()))?;
            Ok(context)
        }
    }

    fn signature_context(&self, begin: BeginSignature, scheme: SignatureScheme) -> Result<Owned<lc::EVP_MD_CTX>> {
        let digest = scheme.digest.map_or(null(), |digest| digest.0);
        let mut options = null_mut();
        // SAFETY: the key is live; `options` is set by `begin` and belongs to the new context.
        unsafe {
            let context = Owned::new(lc::EVP_MD_CTX_new())?;
            check(begin(context.ptr(), &mut options, digest, null_mut(), self.ptr()))?;
            if let Some(salt_bytes) = scheme.pss_salt_bytes {
                check(lc::EVP_PKEY_CTX_set_rsa_padding(options, lc::RSA_PKCS1_PSS_PADDING))?;
                check(lc::EVP_PKEY_CTX_set_rsa_pss_saltlen(options, narrow(salt_bytes)?))?;
            }
            Ok(context)
        }
    }

    fn max_output_bytes(&self) -> usize {
        // SAFETY: the key is live.
        unsafe { lc::EVP_PKEY_size(self.ptr()) }.max(0) as usize
    }
}
