//! A client's request, as Workers code expects to find it.

use hyper::body::Body as _;
use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, COOKIE, EXPECT, HOST, TRANSFER_ENCODING, UPGRADE};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode, Version};
use solid_protocol::http::{Body, Writer};
use solid_protocol::{Message, Port};
use url::Url;

use super::client::{Client, describes_client};
use super::upload::{TOO_LARGE, Upload};
use crate::body::{self, Unread};
use crate::headers::{self, CLIENT_IP};

/// The status and text of an answer that the server gives in the Worker's place.
pub type Refusal = (StatusCode, &'static str);

/// Bounds a request's line and headers together. Cloudflare allows 128 KiB of headers and 16 KiB of URL.
pub const MAX_HEAD_BYTES: usize = 256 * 1024;

const HEAD_TOO_LARGE: Refusal = (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "The request's headers are too large.");
const BAD_URL: Refusal = (StatusCode::BAD_REQUEST, "The request's host and path do not make a URL.");

pub async fn to_message(
    parts: &Parts,
    upload: Upload,
    client: Client<'_>,
    default_host: &str,
    reply: Port,
) -> Result<Message, Refusal> {
    if upload.is_announced_too_large() {
        // A client that asked first is not to be told to go on. Any other must get to read the answer.
        if !parts.headers.contains_key(EXPECT) {
            body::receive(upload, Unread::Drain).await;
        }
        return Err(TOO_LARGE);
    }
    if parts.method == Method::CONNECT {
        return Err((StatusCode::NOT_IMPLEMENTED, "The CONNECT method is not supported."));
    }
    let host = match (parts.uri.authority(), parts.headers.get(HOST)) {
        (Some(authority), _) => authority.as_str(),
        (None, Some(host)) => host.to_str().map_err(|_| BAD_URL)?,
        (None, None) => default_host,
    };
    let target = parts.uri.path_and_query().map_or("/", |target| target.as_str());
    let normalized;
    let url: &[&str] = if is_normal_host(host) && is_normal_target(target) {
        &[client.scheme, "://", host, target]
    } else {
        normalized = normalize(client.scheme, host, target).ok_or(BAD_URL)?;
        &[normalized.as_str()]
    };

    let has_body =
        !upload.is_end_stream() || [CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|it| parts.headers.contains_key(it));
    let body = if has_body { body::receive(upload, Unread::Drain).await } else { Body::NONE };

    let mut writer = Writer::request(parts.method.as_str(), url, &client.cf, body, reply);
    let is_http2 = parts.version == Version::HTTP_2;
    if is_http2 {
        write_http2_headers(&mut writer, parts, host);
    }
    for (name, value) in &parts.headers {
        let is_passed_on = match name.as_str() {
            "accept-encoding" | "keep-alive" | CLIENT_IP => false,
            "connection" => parts.headers.contains_key(UPGRADE),
            "cookie" | "host" => !is_http2,
            name => client.is_believed || !describes_client(name),
        };
        if is_passed_on {
            headers::write(&mut writer, name, value);
        }
    }
    // The codings that the runtime itself can undo, should the request be passed on. The client's are in `cf`.
    writer.header(ACCEPT_ENCODING.as_str(), "br, gzip");
    writer.header(CLIENT_IP, &client.ip);
    // hyper lets a larger head through when its buffer happens to have the room.
    Some(writer.finish()).filter(|message| message.head.len() <= MAX_HEAD_BYTES).ok_or(HEAD_TOO_LARGE)
}

/// HTTP/2 has no `Host` header, and may send each cookie in a header of its own.
fn write_http2_headers(writer: &mut Writer, parts: &Parts, host: &str) {
    writer.header(HOST.as_str(), host);
    let cookies: Vec<_> =
        parts.headers.get_all(COOKIE).iter().map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
    if !cookies.is_empty() {
        writer.header(COOKIE.as_str(), &cookies.join("; "));
    }
}

fn normalize(scheme: &str, host: &str, target: &str) -> Option<Url> {
    // Such a host would move the path that the Worker sees away from the one that a proxy in front has checked.
    if host.is_empty() || host.contains(['/', '\\', '?', '#', '@']) {
        return None;
    }
    let slash = if target.starts_with('/') { "" } else { "/" };
    Url::parse(&format!("{scheme}://{host}{slash}{target}")).ok()
}

/// True only where parsing would change nothing, which spares most requests the parser.
fn is_normal_host(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "1"));
    let is_label = |label: &str| {
        label.starts_with(|c: char| c.is_ascii_lowercase())
            && !label.starts_with("xn--")
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    port.starts_with(|c| matches!(c, '1'..='9'))
        && port.parse::<u16>().is_ok_and(|port| port != 80 && port != 443)
        && (name.parse::<std::net::Ipv4Addr>().is_ok() || name.split('.').all(is_label))
}

fn is_normal_target(target: &str) -> bool {
    target.starts_with('/')
        && target.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~?&=:@,;+!$()*%".contains(&byte))
        && !target.as_bytes().windows(2).any(|pair| matches!(pair, b"/." | b"/%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every string of up to four of `pieces`.
    fn combinations(pieces: &[&str]) -> Vec<String> {
        (0..4).fold(vec![String::new()], |shorter, _| {
            let longer = shorter.iter().flat_map(|start| pieces.iter().map(move |piece| format!("{start}{piece}")));
            longer.chain([String::new()]).collect()
        })
    }

    #[test]
    fn skipping_the_parser_never_changes_a_url() {
        let hosts = combinations(&["a", "A", ".", ":", "80", "443", "0", "+", "xn--", "1.2.3", "-"]);
        for host in hosts.iter().filter(|host| is_normal_host(host)) {
            for scheme in ["http", "https"] {
                assert_eq!(normalize(scheme, host, "/").unwrap().as_str(), format!("{scheme}://{host}/"));
            }
        }
        let targets = combinations(&["/", ".", "%2e", "a", "?", "'", "\\", "é", "{", "%"]);
        for target in targets.iter().filter(|target| is_normal_target(target)) {
            assert_eq!(normalize("http", "a", target).unwrap().as_str(), format!("http://a{target}"));
        }
    }

    #[test]
    fn a_host_cannot_supply_the_path() {
        for host in ["", "a/admin?", "a\\admin", "a#", "user@a"] {
            assert!(!is_normal_host(host) && normalize("http", host, "/public").is_none(), "{host}");
        }
    }
}
