//! What asymmetric keys do: sign, verify, encrypt, decrypt and agree on a secret.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use super::{Key, KeyKind, elliptic};
use crate::ffi::{self, Owned, check};
use crate::{Digest, Error, Result, lc};

/// How an RSA or elliptic key signs a hash.
#[derive(Clone, Copy)]
pub struct SignatureScheme {
    /// What made the hash.
    pub digest: Digest,
    /// Makes an RSA signature PSS rather than PKCS #1 v1.5. -2 signs with the longest salt, and verifies any.
    pub pss_salt_bytes: Option<i32>,
    /// Makes an ECDSA signature DER rather than `r` and `s` side by side (IEEE P1363).
    pub der: bool,
}

#[derive(Clone, Copy)]
pub enum RsaOperation {
    PublicEncrypt,
    PrivateDecrypt,
    PrivateEncrypt,
    PublicDecrypt,
}

pub enum RsaPadding<'a> {
    None,
    Pkcs1,
    Oaep { digest: Digest, label: &'a [u8] },
}

type Begin = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX) -> c_int;
type Transform = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX, *mut u8, *mut usize, *const u8, usize) -> c_int;
type BeginMessage = unsafe extern "C" fn(
    *mut lc::EVP_MD_CTX,
    *mut *mut lc::EVP_PKEY_CTX,
    *const lc::EVP_MD,
    *mut lc::ENGINE,
    *mut lc::EVP_PKEY,
) -> c_int;

impl Key {
    pub fn sign_hash(&self, scheme: SignatureScheme, hash: &[u8]) -> Result<Vec<u8>> {
        let context = self.signature_context(lc::EVP_PKEY_sign_init, scheme)?;
        // SAFETY: the context is ready, `hash` is readable, and the call is told the room that it has.
        let signature = ffi::output(self.max_output_bytes(), |signature, length| unsafe {
            lc::EVP_PKEY_sign(context.ptr(), signature, length, hash.as_ptr(), hash.len())
        })?;
        match self.kind() {
            KeyKind::Elliptic(_) if !scheme.der => elliptic::signature_to_fixed(&signature, self.width_bytes()),
            _ => Ok(signature),
        }
    }

    /// A malformed signature is just a wrong one.
    pub fn verify_hash(&self, scheme: SignatureScheme, signature: &[u8], hash: &[u8]) -> Result<bool> {
        let context = self.signature_context(lc::EVP_PKEY_verify_init, scheme)?;
        let signature = match self.kind() {
            _ if scheme.der => signature,
            KeyKind::Elliptic(_) if signature.len() != 2 * self.width_bytes() => return Ok(false),
            KeyKind::Elliptic(_) => &elliptic::signature_to_der(signature)?,
            _ => signature,
        };
        // SAFETY: the context is ready, and both inputs are readable for their lengths.
        let status = unsafe {
            lc::EVP_PKEY_verify(context.ptr(), signature.as_ptr(), signature.len(), hash.as_ptr(), hash.len())
        };
        Ok(check(status).is_ok())
    }

    /// Ed25519, which hashes the message itself.
    pub fn sign_message(&self, message: &[u8]) -> Result<Vec<u8>> {
        let context = self.ed25519_context(lc::EVP_DigestSignInit)?;
        // SAFETY: the context is ready, `message` is readable, and the call is told the room that it has.
        ffi::output(self.max_output_bytes(), |signature, length| unsafe {
            lc::EVP_DigestSign(context.ptr(), signature, length, message.as_ptr(), message.len())
        })
    }

    pub fn verify_message(&self, signature: &[u8], message: &[u8]) -> Result<bool> {
        let context = self.ed25519_context(lc::EVP_DigestVerifyInit)?;
        // SAFETY: the context is ready, and both inputs are readable for their lengths.
        let status = unsafe {
            lc::EVP_DigestVerify(context.ptr(), signature.as_ptr(), signature.len(), message.as_ptr(), message.len())
        };
        Ok(check(status).is_ok())
    }

    pub fn crypt(&self, operation: RsaOperation, padding: RsaPadding, input: &[u8]) -> Result<Vec<u8>> {
        let (begin, run): (Begin, Transform) = match operation {
            RsaOperation::PublicEncrypt => (lc::EVP_PKEY_encrypt_init, lc::EVP_PKEY_encrypt),
            RsaOperation::PrivateDecrypt => (lc::EVP_PKEY_decrypt_init, lc::EVP_PKEY_decrypt),
            RsaOperation::PrivateEncrypt => (lc::EVP_PKEY_sign_init, lc::EVP_PKEY_sign),
            RsaOperation::PublicDecrypt => (lc::EVP_PKEY_verify_recover_init, lc::EVP_PKEY_verify_recover),
        };
        let context = self.context(begin)?;
        let context = context.ptr();
        // SAFETY: the context is live and owns the label's copy once it accepts it; `run` is told the room it has.
        unsafe {
            match padding {
                RsaPadding::None => check(lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_NO_PADDING))?,
                RsaPadding::Pkcs1 => check(lc::EVP_PKEY_CTX_set_rsa_padding(context, lc::RSA_PKCS1_PADDING))?,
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

    fn context(&self, begin: Begin) -> Result<Owned<lc::EVP_PKEY_CTX>> {
        // SAFETY: the key is live, and the new context takes a reference of its own.
        unsafe {
            let context = Owned::new(lc::EVP_PKEY_CTX_new(self.ptr(), null_mut()))?;
            check(begin(context.ptr()))?;
            Ok(context)
        }
    }

    fn signature_context(&self, begin: Begin, scheme: SignatureScheme) -> Result<Owned<lc::EVP_PKEY_CTX>> {
        let context = self.context(begin)?;
        // SAFETY: the context is live, and the hash's description is static.
        unsafe {
            if let Some(salt_bytes) = scheme.pss_salt_bytes {
                check(lc::EVP_PKEY_CTX_set_rsa_padding(context.ptr(), lc::RSA_PKCS1_PSS_PADDING))?;
                check(lc::EVP_PKEY_CTX_set_rsa_pss_saltlen(context.ptr(), salt_bytes))?;
            }
            check(lc::EVP_PKEY_CTX_set_signature_md(context.ptr(), scheme.digest.0))?;
        }
        Ok(context)
    }

    fn ed25519_context(&self, begin: BeginMessage) -> Result<Owned<lc::EVP_MD_CTX>> {
        if self.kind() != KeyKind::Ed25519 {
            return Err(Error::Invalid("kind of key for a signature with no hash"));
        }
        // SAFETY: the key is live, and the context is new.
        unsafe {
            let context = Owned::new(lc::EVP_MD_CTX_new())?;
            check(begin(context.ptr(), null_mut(), null(), null_mut(), self.ptr()))?;
            Ok(context)
        }
    }

    fn max_output_bytes(&self) -> usize {
        // SAFETY: the key is live.
        unsafe { lc::EVP_PKEY_size(self.ptr()) }.max(0) as usize
    }
}
