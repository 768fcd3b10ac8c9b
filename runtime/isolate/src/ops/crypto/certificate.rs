//! X.509 certificates.

use deno_core::{ToJsBuffer, op2};
use deno_error::JsErrorBox;
use solid_crypto::{Certificate, Error};

use super::key::HeldKey;
use super::{Held, throwing};

type HeldCertificate = Held<Certificate>;

#[op2]
#[cppgc]
pub fn op_certificate_decode(#[buffer] source: &[u8]) -> Result<HeldCertificate, JsErrorBox> {
    throwing(|| Certificate::decode(source).map(Held))
}

#[op2]
#[cppgc]
pub fn op_certificate_key(#[cppgc] certificate: &HeldCertificate) -> Result<HeldKey, JsErrorBox> {
    throwing(|| certificate.0.public_key().map(Held))
}

#[op2]
#[arraybuffer]
pub fn op_certificate_field(
    #[cppgc] certificate: &HeldCertificate,
    #[string] name: &str,
) -> Result<Vec<u8>, JsErrorBox> {
    throwing(|| certificate.0.field(name))
}

#[op2]
#[serde]
pub fn op_certificate_extension(
    #[cppgc] certificate: &HeldCertificate,
    #[string] name: &str,
) -> Result<Vec<ToJsBuffer>, JsErrorBox> {
    throwing(|| Ok(certificate.0.extension(name)?.into_iter().map(ToJsBuffer::from).collect()))
}

#[op2(fast)]
pub fn op_certificate_is_authority(#[cppgc] certificate: &HeldCertificate) -> bool {
    certificate.0.is_authority()
}

#[op2(fast)]
pub fn op_certificate_names_as_issuer(
    #[cppgc] certificate: &HeldCertificate,
    #[cppgc] issuer: &HeldCertificate,
) -> bool {
    certificate.0.names_as_issuer(&issuer.0)
}

#[op2(fast)]
pub fn op_certificate_is_signed_by(#[cppgc] certificate: &HeldCertificate, #[cppgc] key: &HeldKey) -> bool {
    certificate.0.is_signed_by(&key.0)
}

/// The name that matches, of `kind` `host`, `email` or `ip`.
#[op2]
#[string]
pub fn op_certificate_match(
    #[cppgc] certificate: &HeldCertificate,
    #[string] kind: &str,
    #[string] name: &str,
    flags: u32,
) -> Result<Option<String>, JsErrorBox> {
    throwing(|| match kind {
        "host" => certificate.0.matching_host(name, flags),
        "email" => Ok(certificate.0.matches_email(name, flags)?.then(|| name.to_owned())),
        "ip" => Ok(certificate.0.matches_ip(name)?.then(|| name.to_owned())),
        _ => Err(Error::Unsupported(kind.to_owned())),
    })
}
