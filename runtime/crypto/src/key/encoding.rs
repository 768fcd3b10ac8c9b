//! Keys as files hold them: PEM or DER, in any of four structures, with or without a passphrase.

use std::ptr::{null, null_mut};

use super::{Key, KeyKind, rsa};
use crate::ffi::{self, Owned, narrow};
use crate::{Certificate, Error, Result, lc};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyStructure {
    Pkcs1,
    Pkcs8,
    Sec1,
    Spki,
}

#[derive(Clone, Copy, Debug)]
pub struct KeyFormat {
    pub private: bool,
    pub pem: bool,
    /// When reading, this matters only for a public key in DER: the others say what they are.
    pub structure: KeyStructure,
}

impl Key {
    /// A public key in PEM may also come from a certificate.
    pub fn decode(source: &[u8], format: KeyFormat, passphrase: Option<&[u8]>) -> Result<Self> {
        match (format.private, format.pem) {
            (true, true) => ffi::read(lc::PEM_read_bio_PrivateKey, source, passphrase).map(Self),
            (true, false) => Self::from_der(source, true)
                .or_else(|_| ffi::read(lc::d2i_PKCS8PrivateKey_bio, source, passphrase).map(Self)),
            (false, true) => (ffi::read(lc::PEM_read_bio_PUBKEY, source, None).map(Self))
                .or_else(|_| rsa::wrap(&ffi::read(lc::PEM_read_bio_RSAPublicKey, source, None)?))
                .or_else(|_| Certificate::from_pem(source)?.public_key()),
            (false, false) if format.structure == KeyStructure::Pkcs1 => {
                // SAFETY: `source` is readable for its length, and the result is new.
                rsa::wrap(&unsafe { Owned::new(lc::RSA_public_key_from_bytes(source.as_ptr(), source.len())) }?)
            }
            (false, false) => Self::from_der(source, false),
        }
    }

    /// `encryption` is a cipher's name and a passphrase.
    pub fn encode(&self, format: KeyFormat, encryption: Option<(&str, &[u8])>) -> Result<Vec<u8>> {
        use KeyStructure::{Pkcs1, Pkcs8, Sec1, Spki};

        let KeyFormat { private, pem, structure } = format;
        let fits = match structure {
            Pkcs1 => self.kind() == KeyKind::Rsa,
            Pkcs8 => private,
            Sec1 => private && matches!(self.kind(), KeyKind::Elliptic(_)),
            Spki => !private,
        };
        if !fits {
            return Err(Error::Invalid("structure for this key"));
        }
        let (cipher, passphrase) = match encryption {
            Some(_) if !private || (!pem && structure != Pkcs8) => return Err(Error::Invalid("format to encrypt")),
            Some((name, passphrase)) => (ffi::find(name, lc::EVP_get_cipherbyname)? as *const _, passphrase),
            None => (null(), &[][..]),
        };
        let (key, secret, length) = (self.ptr(), passphrase.as_ptr().cast_mut(), narrow(passphrase.len())?);
        // SAFETY: the key is live and of the kind that each writer takes. The passphrase is only read, for its length,
        // and is never null, so nothing prompts for one.
        ffi::print(|out| unsafe {
            let rsa = || lc::EVP_PKEY_get0_RSA(key);
            let elliptic = || lc::EVP_PKEY_get0_EC_KEY(key);
            match (structure, pem) {
                (Pkcs1, true) if private => {
                    lc::PEM_write_bio_RSAPrivateKey(out, rsa(), cipher, secret, length, None, null_mut())
                }
                (Pkcs1, false) if private => lc::i2d_RSAPrivateKey_bio(out, rsa()),
                (Pkcs1, true) => lc::PEM_write_bio_RSAPublicKey(out, rsa()),
                (Pkcs1, false) => lc::i2d_RSAPublicKey_bio(out, rsa()),
                (Pkcs8, true) => {
                    lc::PEM_write_bio_PKCS8PrivateKey(out, key, cipher, secret.cast(), length, None, null_mut())
                }
                (Pkcs8, false) => {
                    lc::i2d_PKCS8PrivateKey_bio(out, key, cipher, secret.cast(), length, None, null_mut())
                }
                (Sec1, true) => {
                    lc::PEM_write_bio_ECPrivateKey(out, elliptic(), cipher, secret, length, None, null_mut())
                }
                (Sec1, false) => lc::i2d_ECPrivateKey_bio(out, elliptic()),
                (Spki, true) => lc::PEM_write_bio_PUBKEY(out, key),
                (Spki, false) => lc::i2d_PUBKEY_bio(out, key),
            }
        })
    }
}
