//! Ownership of AWS-LC's objects, and its errors as `Result`s.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{NonNull, null, null_mut};

use crate::{Error, Result, lc};

/// Empties the thread's queue of errors, which TLS shares.
pub fn last_error() -> Error {
    // SAFETY: a reason is null or a static C string.
    unsafe {
        let reason = lc::ERR_reason_error_string(lc::ERR_get_error());
        lc::ERR_clear_error();
        Error::Library(if reason.is_null() {
            "UNKNOWN".into()
        } else {
            CStr::from_ptr(reason).to_string_lossy().into()
        })
    }
}

pub fn check(status: c_int) -> Result<()> {
    if status == 1 { Ok(()) } else { Err(last_error()) }
}

/// A length in the narrower type that a function takes.
pub fn narrow<T: TryFrom<usize>>(length: usize) -> Result<T> {
    length.try_into().map_err(|_| Error::Invalid("length"))
}

/// Looks `name` up in one of AWS-LC's static tables.
pub fn find<T>(name: &str, table: unsafe extern "C" fn(*const c_char) -> *const T) -> Result<&'static T> {
    let mut terminated = [0u8; 32];
    let fits = name.len() < terminated.len() && !name.contains('\0');
    let found = fits.then(|| {
        terminated[..name.len()].copy_from_slice(name.as_bytes());
        // SAFETY: the name ends in a zero, and the tables hold static entries.
        unsafe { table(terminated.as_ptr().cast()).as_ref() }
    });
    found.flatten().ok_or_else(|| Error::Unsupported(name.to_owned()))
}

pub trait Free {
    const FREE: unsafe extern "C" fn(*mut Self);
}

macro_rules! freed_by {
    ($($type:ident: $free:ident,)*) => {$(
        impl Free for lc::$type {
            const FREE: unsafe extern "C" fn(*mut Self) = lc::$free;
        }
    )*};
}

freed_by! {
    BIGNUM: BN_clear_free,
    BN_GENCB: BN_GENCB_free,
    BIO: BIO_vfree,
    DH: DH_free,
    EC_KEY: EC_KEY_free,
    EC_POINT: EC_POINT_free,
    ECDSA_SIG: ECDSA_SIG_free,
    EVP_CIPHER_CTX: EVP_CIPHER_CTX_free,
    EVP_MD_CTX: EVP_MD_CTX_free,
    EVP_PKEY: EVP_PKEY_free,
    EVP_PKEY_CTX: EVP_PKEY_CTX_free,
    HMAC_CTX: HMAC_CTX_free,
    RSA: RSA_free,
    X509: X509_free,
}

/// A live object, freed on drop.
pub struct Owned<T: Free>(NonNull<T>);

impl<T: Free> Owned<T> {
    /// # Safety
    /// `pointer` is null, or a live object that the caller owns.
    pub unsafe fn new(pointer: *mut T) -> Result<Self> {
        NonNull::new(pointer).map(Self).ok_or_else(last_error)
    }

    pub fn ptr(&self) -> *mut T {
        self.0.as_ptr()
    }

    /// For a function that takes ownership.
    pub fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self).ptr()
    }
}

impl<T: Free> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and is not used again.
        unsafe { T::FREE(self.ptr()) }
    }
}

pub fn number(big_endian: &[u8]) -> Result<Owned<lc::BIGNUM>> {
    // SAFETY: the bytes are readable, and the result is new.
    unsafe { Owned::new(lc::BN_bin2bn(big_endian.as_ptr(), big_endian.len(), null_mut())) }
}

/// Big-endian, in `width` bytes or as few as it takes.
///
/// # Safety
/// `number` is null or live.
pub unsafe fn number_bytes(number: *const lc::BIGNUM, width: Option<usize>) -> Result<Vec<u8>> {
    if number.is_null() {
        return Err(Error::Invalid("key: a part is missing"));
    }
    // SAFETY: `number` is live, and `bytes` is writable for its length.
    unsafe {
        let mut bytes = vec![0; width.unwrap_or_else(|| lc::BN_num_bytes(number) as usize)];
        check(lc::BN_bn2bin_padded(bytes.as_mut_ptr(), bytes.len(), number))?;
        Ok(bytes)
    }
}

/// What `write` puts into a byte builder.
pub fn marshal(write: impl FnOnce(*mut lc::CBB) -> c_int) -> Result<Vec<u8>> {
    let mut builder = MaybeUninit::<lc::CBB>::uninit();
    let builder = builder.as_mut_ptr();
    // SAFETY: the builder is initialized first and stays in place; its bytes are copied before they are freed.
    unsafe {
        check(lc::CBB_init(builder, 256))?;
        let written = check(write(builder))
            .and_then(|()| check(lc::CBB_flush(builder)))
            .map(|()| std::slice::from_raw_parts(lc::CBB_data(builder), lc::CBB_len(builder)).to_vec());
        lc::CBB_cleanup(builder);
        written
    }
}

/// The output of a function that is told the room it has, and answers with how much it used.
pub fn output(room: usize, write: impl FnOnce(*mut u8, &mut usize) -> c_int) -> Result<Vec<u8>> {
    let mut bytes = vec![0; room];
    let mut length = room;
    check(write(bytes.as_mut_ptr(), &mut length))?;
    bytes.truncate(length);
    Ok(bytes)
}

/// What `write` puts into a stream.
pub fn print(write: impl FnOnce(*mut lc::BIO) -> c_int) -> Result<Vec<u8>> {
    let (mut start, mut length) = (null(), 0);
    // SAFETY: the stream is new, and its bytes are copied before it is freed.
    unsafe {
        let stream = Owned::new(lc::BIO_new(lc::BIO_s_mem()))?;
        check(write(stream.ptr()))?;
        check(lc::BIO_mem_contents(stream.ptr(), &mut start, &mut length))?;
        Ok(if length == 0 { Vec::new() } else { std::slice::from_raw_parts(start, length).to_vec() })
    }
}

/// One of AWS-LC's `PEM_read_bio_*` and `d2i_PKCS8PrivateKey_bio`.
pub type Reader<T> = unsafe extern "C" fn(*mut lc::BIO, *mut *mut T, lc::PassphraseCallback, *mut c_void) -> *mut T;

pub fn read<T: Free>(reader: Reader<T>, source: &[u8], mut passphrase: Option<&[u8]>) -> Result<Owned<T>> {
    // SAFETY: the stream and the passphrase outlive the reader, whose result is new.
    unsafe {
        let stream = Owned::new(lc::BIO_new_mem_buf(source.as_ptr().cast(), narrow(source.len())?))?;
        Owned::new(reader(stream.ptr(), null_mut(), Some(give_passphrase), (&raw mut passphrase).cast()))
    }
}

/// Stands in for AWS-LC's own callback, which would prompt on the terminal.
unsafe extern "C" fn give_passphrase(target: *mut c_char, room: c_int, _: c_int, passphrase: *mut c_void) -> c_int {
    // SAFETY: `read` passes its `passphrase`, and `target` is writable for `room`.
    unsafe {
        match *passphrase.cast::<Option<&[u8]>>() {
            Some(bytes) if bytes.len() <= room as usize => {
                target.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len());
                bytes.len() as c_int
            }
            _ => -1,
        }
    }
}
