//! Diffie-Hellman modulo a prime. Numbers are big-endian.

use std::ptr::null_mut;

use crate::ffi::{self, Owned, check, narrow};
use crate::prime::{check_size, within_time_limit};
use crate::{Error, Result, lc};

/// A prime and a generator, for one operation.
pub struct DiffieHellman(Owned<lc::DH>);

impl DiffieHellman {
    /// The prime of a group of RFC 3526, whose generator is 2.
    pub fn group_prime(name: &str) -> Result<Vec<u8>> {
        let prime = match name {
            "modp14" => lc::BN_get_rfc3526_prime_2048,
            "modp15" => lc::BN_get_rfc3526_prime_3072,
            "modp16" => lc::BN_get_rfc3526_prime_4096,
            "modp17" => lc::BN_get_rfc3526_prime_6144,
            "modp18" => lc::BN_get_rfc3526_prime_8192,
            _ => return Err(Error::Unsupported(name.to_owned())),
        };
        // SAFETY: the number is new.
        unsafe { ffi::number_bytes(Owned::new(prime(null_mut()))?.ptr(), None) }
    }

    pub fn generate_prime(bits: usize, generator: i32) -> Result<Vec<u8>> {
        check_size(bits)?;
        let bits = narrow(bits)?;
        // SAFETY: the group is new, and outlives the reading of its prime.
        unsafe {
            let group = Owned::new(lc::DH_new())?;
            within_time_limit(|timer| lc::DH_generate_parameters_ex(group.ptr(), bits, generator, timer))?;
            ffi::number_bytes(lc::DH_get0_p(group.ptr()), None)
        }
    }

    pub fn new(prime: &[u8], generator: &[u8]) -> Result<Self> {
        let (prime, generator) = (ffi::number(prime)?, ffi::number(generator)?);
        // SAFETY: the group is new, and takes over both numbers.
        unsafe {
            check_size(lc::BN_num_bits(prime.ptr()) as usize)?;
            let group = Owned::new(lc::DH_new())?;
            check(lc::DH_set0_pqg(group.ptr(), prime.into_raw(), null_mut(), generator.into_raw()))?;
            Ok(Self(group))
        }
    }

    /// OpenSSL's `DH_CHECK_*` flags.
    pub fn flaws(&self) -> Result<i32> {
        let mut flags = 0;
        // SAFETY: the group is live.
        check(unsafe { lc::DH_check(self.0.ptr(), &mut flags) })?;
        Ok(flags)
    }

    /// The public key and the private one, which is new unless it is given.
    pub fn generate_keys(self, private_key: Option<&[u8]>) -> Result<[Vec<u8>; 2]> {
        private_key.map(|key| self.set_private_key(key)).transpose()?;
        let group = self.0.ptr();
        // SAFETY: the group is live, and holds both keys.
        unsafe {
            check(lc::DH_generate_key(group))?;
            let [public, private] = [lc::DH_get0_pub_key, lc::DH_get0_priv_key].map(|get| get(group));
            Ok([ffi::number_bytes(public, None)?, ffi::number_bytes(private, None)?])
        }
    }

    /// The secret is as wide as the prime.
    pub fn agree(self, private_key: &[u8], peer_key: &[u8]) -> Result<Vec<u8>> {
        self.set_private_key(private_key)?;
        let peer = ffi::number(peer_key)?;
        // SAFETY: the group and the number are live, and `secret` has room for a number of the prime's size.
        unsafe {
            ffi::output(lc::DH_size(self.0.ptr()) as usize, |secret, _| {
                (lc::DH_compute_key_padded(secret, peer.ptr(), self.0.ptr()) > 0).into()
            })
        }
    }

    fn set_private_key(&self, key: &[u8]) -> Result<()> {
        check_size(key.len() * 8)?;
        // SAFETY: the group is live, and takes over the number.
        check(unsafe { lc::DH_set0_key(self.0.ptr(), null_mut(), ffi::number(key)?.into_raw()) })
    }
}
