//! Keys on the NIST curves, and the two encodings of an ECDSA signature.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use super::Key;
use crate::ffi::{self, Owned, check};
use crate::{Error, Result, lc};

/// `fill` gives the numbers to a key on `curve`.
fn build(curve: c_int, fill: impl FnOnce(*mut lc::EC_KEY) -> Result<()>) -> Result<Key> {
    // SAFETY: the elliptic key is new, and the outer one takes a reference of its own.
    unsafe {
        let elliptic = Owned::new(lc::EC_KEY_new_by_curve_name(curve))?;
        fill(elliptic.ptr())?;
        Key::holding(|key| lc::EVP_PKEY_set1_EC_KEY(key, elliptic.ptr()))
    }
}

pub fn generate(curve: c_int) -> Result<Key> {
    // SAFETY: the key is live.
    build(curve, |key| check(unsafe { lc::EC_KEY_generate_key(key) }))
}

pub fn from_parts(curve: c_int, parts: &[&[u8]]) -> Result<Key> {
    // SAFETY: the key has a group; the point and the numbers are live for each call, and are copied.
    build(curve, |key| unsafe {
        let group = lc::EC_KEY_get0_group(key);
        let point = Owned::new(lc::EC_POINT_new(group))?;
        check(match parts {
            [encoded] => lc::EC_POINT_oct2point(group, point.ptr(), encoded.as_ptr(), encoded.len(), null_mut()),
            [[], [], d] => lc::EC_POINT_mul(group, point.ptr(), ffi::number(d)?.ptr(), null(), null(), null_mut()),
            [x, y] | [x, y, _] => {
                let (x, y) = (ffi::number(x)?, ffi::number(y)?);
                lc::EC_POINT_set_affine_coordinates(group, point.ptr(), x.ptr(), y.ptr(), null_mut())
            }
            _ => return Err(Error::Invalid("number of key parts")),
        })?;
        check(lc::EC_KEY_set_public_key(key, point.ptr()))?;
        if let [_, _, d] = parts {
            check(lc::EC_KEY_set_private_key(key, ffi::number(d)?.ptr())).map_err(|_| Error::Invalid("scalar"))?;
        }
        check(lc::EC_KEY_check_key(key))
    })
}

/// `key` is an elliptic key.
pub(super) fn parts(key: &Key, private: bool) -> Result<Vec<Vec<u8>>> {
    let width = Some(key.width_bytes());
    let (x, y) = (ffi::number(&[])?, ffi::number(&[])?);
    // SAFETY: the key is live, and has a group and a point; its scalar is live or null.
    unsafe {
        let key = lc::EVP_PKEY_get0_EC_KEY(key.ptr());
        let (group, point) = (lc::EC_KEY_get0_group(key), lc::EC_KEY_get0_public_key(key));
        check(lc::EC_POINT_get_affine_coordinates(group, point, x.ptr(), y.ptr(), null_mut()))?;
        let numbers = [x.ptr().cast_const(), y.ptr(), lc::EC_KEY_get0_private_key(key)];
        numbers[..2 + usize::from(private)].iter().map(|number| ffi::number_bytes(*number, width)).collect()
    }
}

/// From DER to `r` and `s` side by side, each `width` bytes.
pub fn signature_to_fixed(der: &[u8], width: usize) -> Result<Vec<u8>> {
    // SAFETY: `der` is readable for its length, and the new signature outlives the reading of its numbers.
    unsafe {
        let signature = Owned::new(lc::ECDSA_SIG_from_bytes(der.as_ptr(), der.len()))?;
        let r = ffi::number_bytes(lc::ECDSA_SIG_get0_r(signature.ptr()), Some(width))?;
        let s = ffi::number_bytes(lc::ECDSA_SIG_get0_s(signature.ptr()), Some(width))?;
        Ok([r, s].concat())
    }
}

pub fn signature_to_der(fixed: &[u8]) -> Result<Vec<u8>> {
    let (r, s) = fixed.split_at(fixed.len() / 2);
    let (r, s) = (ffi::number(r)?, ffi::number(s)?);
    // SAFETY: the signature is new, and takes over both numbers.
    unsafe {
        let signature = Owned::new(lc::ECDSA_SIG_new())?;
        check(lc::ECDSA_SIG_set0(signature.ptr(), r.into_raw(), s.into_raw()))?;
        ffi::marshal(|builder| lc::ECDSA_SIG_marshal(builder, signature.ptr()))
    }
}
