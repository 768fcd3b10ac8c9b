//! A client's request, as Workers code expects to find it.

use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, UPGRADE};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use solid_protocol::http::{Body, Writer};
use solid_protocol::{Message, Port};
use url::Url;

use crate::body::{self, Unread};
use crate::headers::{self, CLIENT_IP};

const BAD_URL: (StatusCode, &str) = (StatusCode::BAD_REQUEST, "The request's host and path do not make a URL.");

pub struct Sender<'a> {
    pub ip: &'a str,
    pub may_name_own_ip: bool,
    pub default_host: &'a str,
    pub accept_encoding: &'a str,
}

/// Fails with the status and text of a refusal.
pub async fn to_message(
    parts: &Parts,
    incoming: Incoming,
    sender: Sender<'_>,
    reply: Port,
) -> Result<Message, (StatusCode, &'static str)> {
    if parts.method == Method::CONNECT {
        return Err((StatusCode::NOT_IMPLEMENTED, "The CONNECT method is not supported."));
    }
    let host = match (parts.uri.authority(), parts.headers.get(HOST)) {
        (Some(authority), _) => authority.as_str(),
        (None, Some(host)) => host.to_str().map_err(|_| BAD_URL)?,
        (None, None) => sender.default_host,
    };
    let target = parts.uri.path_and_query().map_or("/", |target| target.as_str());
    let normalized;
    let url: &[&str] = if is_normal_host(host) && is_normal_target(target) {
        &["http://", host, target]
    } else {
        normalized = normalize(host, target).ok_or(BAD_URL)?;
        &[normalized.as_str()]
    };

    let has_body = parts.headers.contains_key(CONTENT_LENGTH) || parts.headers.contains_key(TRANSFER_ENCODING);
    let body = if has_body { body::receive(incoming, Unread::Drain).await } else { Body::NONE };

    let mut writer = Writer::request(parts.method.as_str(), url, sender.accept_encoding, body, reply);
    let keeps_ip = sender.may_name_own_ip && parts.headers.contains_key(CLIENT_IP);
    for (name, value) in &parts.headers {
        let is_passed_on = match name.as_str() {
            "accept-encoding" | "keep-alive" => false,
            "connection" => parts.headers.contains_key(UPGRADE),
            CLIENT_IP => keeps_ip,
            _ => true,
        };
        if is_passed_on {
            headers::write(&mut writer, name, value);
        }
    }
    // The codings that the runtime itself can undo, should the request be passed on. The client's are in `cf`.
    writer.header(ACCEPT_ENCODING.as_str(), "br, gzip");
    if !keeps_ip {
        writer.header(CLIENT_IP, sender.ip);
    }
    Ok(writer.finish())
}

fn normalize(host: &str, target: &str) -> Option<Url> {
    // Such a host would move the path that the Worker sees away from the one that a proxy in front has checked.
    if host.is_empty() || host.contains(['/', '\\', '?', '#', '@']) {
        return None;
    }
    let slash = if target.starts_with('/') { "" } else { "/" };
    Url::parse(&format!("http://{host}{slash}{target}")).ok()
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
        && port.parse::<u16>().is_ok_and(|port| port != 80)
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
        let hosts = combinations(&["a", "A", ".", ":", "80", "0", "+", "xn--", "1.2.3", "-"]);
        for host in hosts.iter().filter(|host| is_normal_host(host)) {
            assert_eq!(normalize(host, "/").unwrap().as_str(), format!("http://{host}/"));
        }
        let targets = combinations(&["/", ".", "%2e", "a", "?", "'", "\\", "é", "{", "%"]);
        for target in targets.iter().filter(|target| is_normal_target(target)) {
            assert_eq!(normalize("a", target).unwrap().as_str(), format!("http://a{target}"));
        }
    }

    #[test]
    fn a_host_cannot_supply_the_path() {
        for host in ["", "a/admin?", "a\\admin", "a#", "user@a"] {
            assert!(!is_normal_host(host) && normalize(host, "/public").is_none(), "{host}");
        }
    }
}
