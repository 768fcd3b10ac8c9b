//! Safe, synchronous calls into AWS-LC. No argument can make one panic or touch memory that it was not given.
//!
//! This sits on `aws-lc-sys` because `aws-lc-rs` leaves out much that WebCrypto allows: MD5, RSA below 2048 bits, PSS
//! salt lengths, short GCM tags, long GCM nonces, and keys given as numbers.

mod certificate;
mod cipher;
mod diffie_hellman;
mod digest;
mod ffi;
mod key;
mod lc;
mod prime;

pub use certificate::Certificate;
pub use cipher::{Cipher, Direction, wrap_key};
pub use diffie_hellman::DiffieHellman;
pub use digest::{Digest, Hasher, ScryptCost, scrypt};
pub use key::{Key, KeyFormat, KeyKind, KeyStructure, RsaOperation, RsaPadding, SignatureScheme};
pub use prime::{generate_prime, is_prime};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// AWS-LC's name for the reason, such as `BAD_DECRYPT`.
    #[error("{0}")]
    Library(String),
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("invalid {0}")]
    Invalid(&'static str),
    #[error("the limit is {0}")]
    Limit(&'static str),
    #[error("{0} trailing bytes")]
    TrailingBytes(usize),
}

pub type Result<T> = std::result::Result<T, Error>;

/// The kernel is slower by the byte, but AWS-LC's generator takes milliseconds to seed, which start-up cannot spare.
const KERNEL_RANDOM_BYTES: usize = 4096;

pub fn fill_random(target: &mut [u8]) -> Result<()> {
    if target.len() <= KERNEL_RANDOM_BYTES {
        return getrandom::fill(target).map_err(|error| Error::Library(error.to_string()));
    }
    // SAFETY: `target` is writable for its length.
    ffi::check(unsafe { lc::RAND_bytes(target.as_mut_ptr(), target.len()) })
}

/// Takes a time that depends on the lengths alone.
pub fn constant_time_equal(left: &[u8], right: &[u8]) -> bool {
    // SAFETY: both are readable for the one length.
    left.len() == right.len()
        && unsafe { lc::CRYPTO_memcmp(left.as_ptr().cast(), right.as_ptr().cast(), left.len()) == 0 }
}
