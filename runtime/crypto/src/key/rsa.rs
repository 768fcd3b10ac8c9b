//! RSA keys and their numbers.

use std::ptr::null_mut;

use super::Key;
use crate::ffi::{self, Owned, check, narrow};
use crate::{Error, Result, lc};

impl Key {
    pub fn generate_rsa(modulus_bits: usize, public_exponent: &[u8]) -> Result<Self> {
        let exponent = ffi::number(public_exponent)?;
        // SAFETY: the key is new, and the exponent is live.
        unsafe {
            let rsa = Owned::new(lc::RSA_new())?;
            check(lc::RSA_generate_key_ex(rsa.ptr(), narrow(modulus_bits)?, exponent.ptr(), null_mut()))?;
            wrap(&rsa)
        }
    }
}

pub(super) fn wrap(rsa: &Owned<lc::RSA>) -> Result<Key> {
    // SAFETY: both are live, and the key takes a reference of its own.
    Key::holding(|key| unsafe { lc::EVP_PKEY_set1_RSA(key, rsa.ptr()) })
}

pub fn from_parts(parts: &[&[u8]]) -> Result<Key> {
    let numbers = parts.iter().map(|part| ffi::number(part)).collect::<Result<Vec<_>>>()?;
    let pointers: Vec<_> = numbers.iter().map(Owned::ptr).collect();
    // SAFETY: the numbers are live, and are copied into a new key.
    let rsa = unsafe {
        Owned::new(match pointers[..] {
            [n, e] => lc::RSA_new_public_key(n, e),
            [n, e, d] => lc::RSA_new_private_key_no_crt(n, e, d),
            [n, e, d, p, q, dp, dq, qi] => lc::RSA_new_private_key(n, e, d, p, q, dp, dq, qi),
            _ => return Err(Error::Invalid("number of key parts")),
        })
    };
    wrap(&rsa?)
}

/// `key` is an RSA key.
pub(super) fn parts(key: &Key, private: bool) -> Result<Vec<Vec<u8>>> {
    let getters = [
        lc::RSA_get0_n,
        lc::RSA_get0_e,
        lc::RSA_get0_d,
        lc::RSA_get0_p,
        lc::RSA_get0_q,
        lc::RSA_get0_dmp1,
        lc::RSA_get0_dmq1,
        lc::RSA_get0_iqmp,
    ];
    // SAFETY: the key is live and holds the numbers, each of which is live or null.
    unsafe {
        let rsa = lc::EVP_PKEY_get0_RSA(key.ptr());
        let count = match (private, lc::RSA_get0_p(rsa).is_null()) {
            (false, _) => 2,
            (true, true) => 3,
            (true, false) => getters.len(),
        };
        getters[..count].iter().map(|get| ffi::number_bytes(get(rsa), None)).collect()
    }
}
