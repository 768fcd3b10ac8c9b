//! Asymmetric keys: making them, and reading and writing their encodings.

mod elliptic;
mod encoding;
mod operations;
mod rsa;

use std::ffi::{c_int, c_long};
use std::ptr::null_mut;

pub use encoding::{KeyFormat, KeyStructure};
pub use operations::{RsaOperation, RsaPadding, SignatureScheme};

use crate::ffi::{self, Owned, check, narrow};
use crate::{Error, Result, lc};

const CURVE25519_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Rsa,
    /// On the curve with this OpenSSL number.
    Elliptic(c_int),
    Ed25519,
    X25519,
    Other,
}

const KIND_NAMES: [(&str, KeyKind); 7] = [
    ("RSA", KeyKind::Rsa),
    ("P-224", KeyKind::Elliptic(lc::NID_secp224r1)),
    ("P-256", KeyKind::Elliptic(lc::NID_X9_62_prime256v1)),
    ("P-384", KeyKind::Elliptic(lc::NID_secp384r1)),
    ("P-521", KeyKind::Elliptic(lc::NID_secp521r1)),
    ("Ed25519", KeyKind::Ed25519),
    ("X25519", KeyKind::X25519),
];

impl KeyKind {
    /// `RSA`, or a curve as JSON Web Keys name it.
    pub fn named(name: &str) -> Result<Self> {
        let found = KIND_NAMES.iter().find(|(known, _)| *known == name);
        found.map(|(_, kind)| *kind).ok_or_else(|| Error::Unsupported(name.to_owned()))
    }

    pub fn name(self) -> &'static str {
        let unnamed = if matches!(self, Self::Elliptic(_)) { "EC" } else { "other" };
        KIND_NAMES.iter().find(|(_, kind)| *kind == self).map_or(unnamed, |(name, _)| name)
    }

    fn curve25519_id(self) -> Result<c_int> {
        match self {
            Self::Ed25519 => Ok(lc::EVP_PKEY_ED25519),
            Self::X25519 => Ok(lc::EVP_PKEY_X25519),
            _ => Err(Error::Unsupported(format!("this operation on a key of kind {}", self.name()))),
        }
    }
}

/// A public key, or a private key with its public half.
pub struct Key(pub(crate) Owned<lc::EVP_PKEY>);

impl Key {
    /// A key on a curve. See also `generate_rsa`.
    pub fn generate(kind: KeyKind) -> Result<Self> {
        if let KeyKind::Elliptic(curve) = kind {
            return elliptic::generate(curve);
        }
        let mut seed = [0; CURVE25519_BYTES];
        crate::fill_random(&mut seed)?;
        Self::from_parts(kind, &[&[], &seed])
    }

    /// Parts are big-endian numbers, in the order of a JSON Web Key's members:
    /// - RSA: `n e`, `n e d` or `n e d p q dp dq qi`;
    /// - elliptic: `x y`, `x y d`, or a SEC 1 point alone. With `x` and `y` empty, they are worked out from `d`;
    /// - Ed25519 and X25519: `x` or `x d`, as raw bytes. With `d`, `x` is worked out from it.
    pub fn from_parts(kind: KeyKind, parts: &[&[u8]]) -> Result<Self> {
        // SAFETY: each part is readable for its length, and the results are new.
        let key = unsafe {
            match (kind, parts) {
                (KeyKind::Rsa, _) => return rsa::from_parts(parts),
                (KeyKind::Elliptic(curve), _) => return elliptic::from_parts(curve, parts),
                (_, [x]) => {
                    Owned::new(lc::EVP_PKEY_new_raw_public_key(kind.curve25519_id()?, null_mut(), x.as_ptr(), x.len()))
                }
                (_, [_, d]) => {
                    Owned::new(lc::EVP_PKEY_new_raw_private_key(kind.curve25519_id()?, null_mut(), d.as_ptr(), d.len()))
                }
                _ => Err(Error::Invalid("number of key parts")),
            }
        };
        key.map(Self)
    }

    /// See `from_parts`.
    pub fn parts(&self, private: bool) -> Result<Vec<Vec<u8>>> {
        match self.kind() {
            KeyKind::Rsa => rsa::parts(self, private),
            KeyKind::Elliptic(_) => elliptic::parts(self, private),
            kind => {
                kind.curve25519_id()?;
                let getters = [lc::EVP_PKEY_get_raw_public_key, lc::EVP_PKEY_get_raw_private_key];
                let parts = getters.into_iter().take(1 + usize::from(private)).map(|get| {
                    // SAFETY: the getter is told the room that it has.
                    ffi::output(CURVE25519_BYTES, |part, length| unsafe { get(self.ptr(), part, length) })
                });
                parts.collect()
            }
        }
    }

    /// A private key is PKCS #8, PKCS #1 or SEC 1; a public one is SubjectPublicKeyInfo.
    pub fn from_der(der: &[u8], private: bool) -> Result<Self> {
        let parse = if private { lc::d2i_AutoPrivateKey } else { lc::d2i_PUBKEY };
        let mut cursor = der.as_ptr();
        // SAFETY: the parser reads within the length that it is given, and its result is new.
        let key = unsafe { Owned::new(parse(null_mut(), &mut cursor, narrow::<c_long>(der.len())?)) }?;
        match der.as_ptr_range().end.addr() - cursor.addr() {
            0 => Ok(Self(key)),
            unread => Err(Error::TrailingBytes(unread)),
        }
    }

    /// PKCS #8 or SubjectPublicKeyInfo.
    pub fn to_der(&self, private: bool) -> Result<Vec<u8>> {
        let write = if private { lc::EVP_marshal_private_key } else { lc::EVP_marshal_public_key };
        // SAFETY: the builder and the key are live.
        ffi::marshal(|builder| unsafe { write(builder, self.ptr()) })
    }

    pub fn kind(&self) -> KeyKind {
        // SAFETY: the key is live, and an elliptic one has a group.
        unsafe {
            match lc::EVP_PKEY_id(self.ptr()) {
                lc::EVP_PKEY_RSA => KeyKind::Rsa,
                lc::EVP_PKEY_EC => KeyKind::Elliptic(lc::EC_GROUP_get_curve_name(lc::EC_KEY_get0_group(
                    lc::EVP_PKEY_get0_EC_KEY(self.ptr()),
                ))),
                lc::EVP_PKEY_ED25519 => KeyKind::Ed25519,
                lc::EVP_PKEY_X25519 => KeyKind::X25519,
                _ => KeyKind::Other,
            }
        }
    }

    /// `fill` puts an RSA or elliptic key into the empty one that it is given.
    fn holding(fill: impl FnOnce(*mut lc::EVP_PKEY) -> c_int) -> Result<Self> {
        // SAFETY: the key is new.
        let key = unsafe { Owned::new(lc::EVP_PKEY_new()) }?;
        check(fill(key.ptr()))?;
        Ok(Self(key))
    }

    /// The size of an RSA modulus or a curve's order.
    fn width_bytes(&self) -> usize {
        // SAFETY: the key is live.
        (unsafe { lc::EVP_PKEY_bits(self.ptr()) }.max(0) as usize).div_ceil(8)
    }

    fn ptr(&self) -> *mut lc::EVP_PKEY {
        self.0.ptr()
    }
}
