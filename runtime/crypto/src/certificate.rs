//! X.509 certificates: reading their fields, and checking one against a name, a key or an issuer.

use std::ffi::{CString, c_int, c_uint, c_void};
use std::ptr::null_mut;

use crate::ffi::{self, Owned, check, narrow};
use crate::{Error, Key, Result, lc};

/// `ASN1_STRFLGS_ESC_2253 | ASN1_STRFLGS_ESC_CTRL | ASN1_STRFLGS_UTF8_CONVERT | XN_FLAG_SEP_MULTILINE`.
const NAME_ON_LINES: std::ffi::c_ulong = 0x1 | 0x2 | 0x10 | (4 << 16);

pub struct Certificate(Owned<lc::X509>);

impl Certificate {
    /// PEM or DER.
    pub fn decode(source: &[u8]) -> Result<Self> {
        Self::from_pem(source).or_else(|_| {
            // SAFETY: the parser reads within the length that it is given, and its result is new.
            unsafe { Owned::new(lc::d2i_X509(null_mut(), &mut source.as_ptr(), narrow(source.len())?)) }.map(Self)
        })
    }

    pub(crate) fn from_pem(source: &[u8]) -> Result<Self> {
        ffi::read(lc::PEM_read_bio_X509_AUX, source, None).map(Self)
    }

    pub fn public_key(&self) -> Result<Key> {
        // SAFETY: the certificate is live, and gives a new reference to its key.
        unsafe { Owned::new(lc::X509_get_pubkey(self.0.ptr())) }.map(Key)
    }

    /// `der`, `pem`, `serial` (big-endian), or as OpenSSL prints it: `subject`, `issuer`, `notBefore` or `notAfter`.
    pub fn field(&self, name: &str) -> Result<Vec<u8>> {
        let this = self.0.ptr();
        // SAFETY: the certificate is live and holds each of these parts; the serial number's copy is new.
        unsafe {
            let print_name = |name| ffi::print(|out| (lc::X509_NAME_print_ex(out, name, 0, NAME_ON_LINES) >= 0).into());
            match name {
                "der" => ffi::print(|out| lc::i2d_X509_bio(out, this)),
                "pem" => ffi::print(|out| lc::PEM_write_bio_X509(out, this)),
                "subject" => print_name(lc::X509_get_subject_name(this)),
                "issuer" => print_name(lc::X509_get_issuer_name(this)),
                "notBefore" => ffi::print(|out| lc::ASN1_TIME_print(out, lc::X509_get0_notBefore(this))),
                "notAfter" => ffi::print(|out| lc::ASN1_TIME_print(out, lc::X509_get0_notAfter(this))),
                "serial" => {
                    let serial = Owned::new(lc::ASN1_INTEGER_to_BN(lc::X509_get0_serialNumber(this), null_mut()))?;
                    ffi::number_bytes(serial.ptr(), None)
                }
                _ => Err(Error::Unsupported(name.to_owned())),
            }
        }
    }

    /// The entries of `subjectAltName`, `infoAccess` or `extendedKeyUsage`, as OpenSSL prints them but with no escaping.
    pub fn extension(&self, name: &str) -> Result<Vec<Vec<u8>>> {
        // SAFETY: each extension is a list of the type that its entries are read as, and that its function frees.
        unsafe {
            match name {
                "subjectAltName" => self.entries(lc::NID_subject_alt_name, lc::GENERAL_NAMES_free, |name| {
                    ffi::print(|out| lc::GENERAL_NAME_print(out, name))
                }),
                "infoAccess" => self.entries(lc::NID_info_access, lc::AUTHORITY_INFO_ACCESS_free, |entry| {
                    let lc::AccessDescription { method, location } = *entry.cast();
                    let location = ffi::print(|out| lc::GENERAL_NAME_print(out, location))?;
                    Ok([&identifier_text(method, false)?, &b" - "[..], &location].concat())
                }),
                "extendedKeyUsage" => self
                    .entries(lc::NID_ext_key_usage, lc::EXTENDED_KEY_USAGE_free, |id| identifier_text(id.cast(), true)),
                _ => Err(Error::Unsupported(name.to_owned())),
            }
        }
    }

    pub fn is_authority(&self) -> bool {
        // SAFETY: the certificate is live.
        check(unsafe { lc::X509_check_ca(self.0.ptr()) }).is_ok()
    }

    /// Compares names and key identifiers. Does not check the signature.
    pub fn names_as_issuer(&self, issuer: &Self) -> bool {
        // SAFETY: both are live.
        check((unsafe { lc::X509_check_issued(issuer.0.ptr(), self.0.ptr()) } == 0).into()).is_ok()
    }

    pub fn is_signed_by(&self, key: &Key) -> bool {
        // SAFETY: both are live.
        check(unsafe { lc::X509_verify(self.0.ptr(), key.0.ptr()) }).is_ok()
    }

    /// The name in the certificate that matches `host`. `flags` are OpenSSL's `X509_CHECK_FLAG_*`.
    pub fn matching_host(&self, host: &str, flags: c_uint) -> Result<Option<String>> {
        let (text, mut found) = (c_text(host)?, null_mut());
        // SAFETY: the name ends in a zero; a match is a new C string, which is copied before it is freed.
        unsafe {
            let matches = verdict(lc::X509_check_host(self.0.ptr(), text.as_ptr(), host.len(), flags, &mut found))?;
            let name = (matches && !found.is_null()).then(|| std::ffi::CStr::from_ptr(found).to_string_lossy().into());
            lc::OPENSSL_free(found.cast());
            Ok(name)
        }
    }

    pub fn matches_email(&self, address: &str, flags: c_uint) -> Result<bool> {
        // SAFETY: the address ends in a zero.
        verdict(unsafe { lc::X509_check_email(self.0.ptr(), c_text(address)?.as_ptr(), address.len(), flags) })
    }

    pub fn matches_ip(&self, address: &str) -> Result<bool> {
        // SAFETY: the address ends in a zero.
        verdict(unsafe { lc::X509_check_ip_asc(self.0.ptr(), c_text(address)?.as_ptr(), 0) })
    }

    /// # Safety
    /// The extension `id` decodes to a list that `free` frees.
    unsafe fn entries(
        &self,
        id: c_int,
        free: unsafe extern "C" fn(*mut c_void),
        print: impl Fn(*mut c_void) -> Result<Vec<u8>>,
    ) -> Result<Vec<Vec<u8>>> {
        let mut critical = 0;
        // SAFETY: the list is new, is read within its length, and is freed last.
        unsafe {
            let list = lc::X509_get_ext_d2i(self.0.ptr(), id, &mut critical, null_mut());
            if list.is_null() {
                // -1 says that there is no such extension; otherwise it is repeated or malformed.
                return if critical == -1 { Ok(Vec::new()) } else { Err(ffi::last_error()) };
            }
            let indexes = 0..lc::OPENSSL_sk_num(list.cast());
            let entries = indexes.map(|index| print(lc::OPENSSL_sk_value(list.cast(), index))).collect();
            free(list);
            entries
        }
    }
}

/// # Safety
/// `identifier` is live.
unsafe fn identifier_text(identifier: *const lc::ASN1_OBJECT, as_numbers: bool) -> Result<Vec<u8>> {
    const ROOM: c_int = 256;
    ffi::output(ROOM as usize, |text, length| {
        // SAFETY: the call is told the room that it has.
        let needed = unsafe { lc::OBJ_obj2txt(text.cast(), ROOM, identifier, as_numbers.into()) };
        *length = needed.max(0) as usize;
        (0..ROOM).contains(&needed).into()
    })
}

fn c_text(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::Invalid("name"))
}

fn verdict(status: c_int) -> Result<bool> {
    match check(status) {
        Err(_) if status < 0 => Err(Error::Invalid("name")),
        outcome => Ok(outcome.is_ok()),
    }
}
