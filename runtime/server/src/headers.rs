//! Headers between a message and hyper.

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use solid_protocol::Failure;
use solid_protocol::http::{Headers, Writer};

pub const CLIENT_IP: &str = "cf-connecting-ip";

/// Leaves out the headers that describe one connection, or its framing: hyper writes the true ones.
pub fn end_to_end(headers: Headers<'_>) -> Result<HeaderMap, Failure> {
    let mut map = HeaderMap::new();
    for (name, value) in headers.iter() {
        if matches!(
            name,
            "connection" | "content-length" | "keep-alive" | "te" | "trailer" | "transfer-encoding" | "upgrade"
        ) {
            continue;
        }
        let refuse = |why: &str| Failure::of_class("TypeError", format!("Cannot send the header {name:?}: {why}."));
        let name = HeaderName::from_bytes(name.as_bytes()).map_err(|_| refuse("its name is not valid in HTTP"))?;
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| refuse("it holds a control character"))?;
        map.try_append(name, value).map_err(|_| refuse("there are too many headers"))?;
    }
    Ok(map)
}

pub fn write(writer: &mut Writer, name: &HeaderName, value: &HeaderValue) {
    writer.header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
}
