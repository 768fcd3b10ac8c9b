//! Finding and testing primes. A search has no bound of its own, so each is given a time limit.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use crate::ffi::{self, Owned, check, narrow};
use crate::{Error, Result, lc};

const MAX_PRIME_BITS: usize = 8192;
const SEARCH_TIME: Duration = Duration::from_secs(30);
/// Other pairs can leave no candidates, and AWS-LC would look for one without ever asking whether to go on.
const CONGRUENCES: [(u8, u8); 3] = [(12, 11), (24, 23), (60, 59)];

/// Big-endian. With `congruence` as `(modulus, remainder)`, the prime leaves that remainder.
pub fn generate_prime(bits: usize, safe: bool, congruence: Option<(u8, u8)>) -> Result<Vec<u8>> {
    check_size(bits)?;
    let numbers = match congruence {
        Some(pair) if !CONGRUENCES.contains(&pair) => return Err(Error::Invalid("modulus and remainder")),
        Some((modulus, remainder)) => Some([ffi::number(&[modulus])?, ffi::number(&[remainder])?]),
        None => None,
    };
    let [modulus, remainder] = numbers.as_ref().map_or([null(); 2], |pair| pair.each_ref().map(|n| n.ptr() as _));
    let (prime, bits) = (ffi::number(&[])?, narrow(bits)?);
    // SAFETY: the numbers are live or null.
    unsafe {
        within_time_limit(|timer| lc::BN_generate_prime_ex(prime.ptr(), bits, safe.into(), modulus, remainder, timer))?;
        ffi::number_bytes(prime.ptr(), None)
    }
}

/// With no `rounds`, as many as numbers from an adversary need.
pub fn is_prime(big_endian: &[u8], rounds: u8) -> Result<bool> {
    check_size(big_endian.len() * 8)?;
    let rounds = if rounds == 0 { lc::BN_prime_checks_for_validation } else { rounds.into() };
    let (candidate, mut verdict) = (ffi::number(big_endian)?, 0);
    // SAFETY: the number is live.
    within_time_limit(|timer| unsafe {
        lc::BN_primality_test(&mut verdict, candidate.ptr(), rounds, null_mut(), 1, timer)
    })?;
    Ok(verdict == 1)
}

pub(crate) fn check_size(bits: usize) -> Result<()> {
    if bits > MAX_PRIME_BITS { Err(Error::Limit("8192 bits")) } else { Ok(()) }
}

/// Gives `search` a progress callback that stops it when its time is up.
pub(crate) fn within_time_limit(search: impl FnOnce(*mut lc::BN_GENCB) -> c_int) -> Result<()> {
    unsafe extern "C" fn has_time(_: c_int, _: c_int, timer: *mut lc::BN_GENCB) -> c_int {
        // SAFETY: the argument is the deadline below, which outlives the search.
        (Instant::now() < unsafe { *(*timer).arg.cast::<Instant>() }).into()
    }
    let mut deadline = Instant::now() + SEARCH_TIME;
    // SAFETY: the callback is new.
    let timer = unsafe { Owned::new(lc::BN_GENCB_new()) }?;
    // SAFETY: the callback is live, and is freed before the deadline is.
    unsafe { lc::BN_GENCB_set(timer.ptr(), Some(has_time), (&raw mut deadline).cast()) };
    check(search(timer.ptr()))
        .map_err(|error| if Instant::now() < deadline { error } else { Error::Limit("30 seconds") })
}
