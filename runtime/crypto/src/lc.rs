//! AWS-LC's C interface. `aws-lc-sys` links the whole library but, without its `all-bindings` feature, leaves out the
//! declarations below. Objects that are only passed along are `c_void` here.

use std::ffi::{c_char, c_int, c_long, c_uchar, c_uint, c_ulong, c_void};

pub use aws_lc_sys::*;

pub type PassphraseCallback = Option<unsafe extern "C" fn(*mut c_char, c_int, c_int, *mut c_void) -> c_int>;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct AccessDescription {
    pub method: *mut ASN1_OBJECT,
    pub location: *mut c_void,
}

/// Symbols carry the crate's version, so an upgrade fails to link until these are checked against it.
macro_rules! declare {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)?;)*) => {
        unsafe extern "C" {$(
            #[link_name = concat!("aws_lc_0_48_0_", stringify!($name))]
            pub fn $name $parameters $(-> $result)?;
        )*}
    };
}

declare! {
    fn ASN1_INTEGER_to_BN(ai: *const c_void, bn: *mut BIGNUM) -> *mut BIGNUM;
    fn ASN1_TIME_print(out: *mut BIO, a: *const c_void) -> c_int;
    fn AUTHORITY_INFO_ACCESS_free(aia: *mut c_void);
    fn BIO_mem_contents(bio: *const BIO, out_contents: *mut *const u8, out_len: *mut usize) -> c_int;
    fn BIO_new(method: *const c_void) -> *mut BIO;
    fn BIO_new_mem_buf(buf: *const c_void, len: ossl_ssize_t) -> *mut BIO;
    fn BIO_s_mem() -> *const c_void;
    fn BIO_vfree(bio: *mut BIO);
    fn BN_get_rfc3526_prime_2048(ret: *mut BIGNUM) -> *mut BIGNUM;
    fn BN_get_rfc3526_prime_3072(ret: *mut BIGNUM) -> *mut BIGNUM;
    fn BN_get_rfc3526_prime_4096(ret: *mut BIGNUM) -> *mut BIGNUM;
    fn BN_get_rfc3526_prime_6144(ret: *mut BIGNUM) -> *mut BIGNUM;
    fn BN_get_rfc3526_prime_8192(ret: *mut BIGNUM) -> *mut BIGNUM;
    fn DH_check(dh: *const DH, out_flags: *mut c_int) -> c_int;
    fn DH_compute_key_padded(out: *mut u8, peers_key: *const BIGNUM, dh: *mut DH) -> c_int;
    fn DH_free(dh: *mut DH);
    fn DH_generate_key(dh: *mut DH) -> c_int;
    fn DH_generate_parameters_ex(dh: *mut DH, prime_bits: c_int, generator: c_int, cb: *mut BN_GENCB) -> c_int;
    fn DH_get0_p(dh: *const DH) -> *const BIGNUM;
    fn DH_get0_priv_key(dh: *const DH) -> *const BIGNUM;
    fn DH_get0_pub_key(dh: *const DH) -> *const BIGNUM;
    fn DH_new() -> *mut DH;
    fn DH_set0_key(dh: *mut DH, pub_key: *mut BIGNUM, priv_key: *mut BIGNUM) -> c_int;
    fn DH_set0_pqg(dh: *mut DH, p: *mut BIGNUM, q: *mut BIGNUM, g: *mut BIGNUM) -> c_int;
    fn DH_size(dh: *const DH) -> c_int;
    fn EXTENDED_KEY_USAGE_free(eku: *mut c_void);
    fn GENERAL_NAMES_free(gens: *mut c_void);
    fn GENERAL_NAME_print(out: *mut BIO, gen_: *const c_void) -> c_int;
    fn OBJ_obj2txt(out: *mut c_char, out_len: c_int, obj: *const ASN1_OBJECT, always_return_oid: c_int) -> c_int;
    fn OPENSSL_sk_num(sk: *const c_void) -> usize;
    fn OPENSSL_sk_value(sk: *const c_void, i: usize) -> *mut c_void;
    fn PEM_read_bio_PUBKEY(
        bp: *mut BIO, x: *mut *mut EVP_PKEY, cb: PassphraseCallback, u: *mut c_void,
    ) -> *mut EVP_PKEY;
    fn PEM_read_bio_PrivateKey(
        bp: *mut BIO, x: *mut *mut EVP_PKEY, cb: PassphraseCallback, u: *mut c_void,
    ) -> *mut EVP_PKEY;
    fn PEM_read_bio_RSAPublicKey(bp: *mut BIO, x: *mut *mut RSA, cb: PassphraseCallback, u: *mut c_void) -> *mut RSA;
    fn PEM_read_bio_X509_AUX(bp: *mut BIO, x: *mut *mut X509, cb: PassphraseCallback, u: *mut c_void) -> *mut X509;
    fn PEM_write_bio_ECPrivateKey(
        bp: *mut BIO, x: *mut EC_KEY, enc: *const EVP_CIPHER, pass: *const c_uchar, pass_len: c_int,
        cb: PassphraseCallback, u: *mut c_void,
    ) -> c_int;
    fn PEM_write_bio_PKCS8PrivateKey(
        bp: *mut BIO, x: *const EVP_PKEY, enc: *const EVP_CIPHER, pass: *const c_char, pass_len: c_int,
        cb: PassphraseCallback, u: *mut c_void,
    ) -> c_int;
    fn PEM_write_bio_PUBKEY(bp: *mut BIO, x: *mut EVP_PKEY) -> c_int;
    fn PEM_write_bio_RSAPrivateKey(
        bp: *mut BIO, x: *mut RSA, enc: *const EVP_CIPHER, pass: *const c_uchar, pass_len: c_int,
        cb: PassphraseCallback, u: *mut c_void,
    ) -> c_int;
    fn PEM_write_bio_RSAPublicKey(bp: *mut BIO, x: *const RSA) -> c_int;
    fn PEM_write_bio_X509(bp: *mut BIO, x: *mut X509) -> c_int;
    fn X509_NAME_print_ex(out: *mut BIO, nm: *const c_void, indent: c_int, flags: c_ulong) -> c_int;
    fn X509_check_ca(x509: *mut X509) -> c_int;
    fn X509_check_email(x509: *const X509, chk: *const c_char, chklen: usize, flags: c_uint) -> c_int;
    fn X509_check_host(
        x509: *const X509, chk: *const c_char, chklen: usize, flags: c_uint, out_peername: *mut *mut c_char,
    ) -> c_int;
    fn X509_check_ip_asc(x509: *const X509, ipasc: *const c_char, flags: c_uint) -> c_int;
    fn X509_check_issued(issuer: *mut X509, subject: *mut X509) -> c_int;
    fn X509_free(x509: *mut X509);
    fn X509_get0_notAfter(x509: *const X509) -> *const c_void;
    fn X509_get0_notBefore(x509: *const X509) -> *const c_void;
    fn X509_get0_serialNumber(x509: *const X509) -> *const c_void;
    fn X509_get_ext_d2i(x509: *const X509, nid: c_int, out_critical: *mut c_int, out_idx: *mut c_int) -> *mut c_void;
    fn X509_get_issuer_name(x509: *const X509) -> *mut c_void;
    fn X509_get_pubkey(x509: *const X509) -> *mut EVP_PKEY;
    fn X509_get_subject_name(x509: *const X509) -> *mut c_void;
    fn X509_verify(x509: *mut X509, pkey: *mut EVP_PKEY) -> c_int;
    fn d2i_PKCS8PrivateKey_bio(
        bp: *mut BIO, x: *mut *mut EVP_PKEY, cb: PassphraseCallback, u: *mut c_void,
    ) -> *mut EVP_PKEY;
    fn d2i_X509(out: *mut *mut X509, inp: *mut *const u8, len: c_long) -> *mut X509;
    fn i2d_ECPrivateKey_bio(bp: *mut BIO, eckey: *mut EC_KEY) -> c_int;
    fn i2d_PKCS8PrivateKey_bio(
        bp: *mut BIO, x: *const EVP_PKEY, enc: *const EVP_CIPHER, pass: *const c_char, pass_len: c_int,
        cb: PassphraseCallback, u: *mut c_void,
    ) -> c_int;
    fn i2d_PUBKEY_bio(bp: *mut BIO, pkey: *mut EVP_PKEY) -> c_int;
    fn i2d_RSAPrivateKey_bio(bp: *mut BIO, rsa: *mut RSA) -> c_int;
    fn i2d_RSAPublicKey_bio(bp: *mut BIO, rsa: *mut RSA) -> c_int;
    fn i2d_X509_bio(bp: *mut BIO, x509: *mut X509) -> c_int;
}
