//! Who sent a request, and how. What a peer says about that counts only if the peer is a trusted proxy.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use hyper::http::request::Parts;
use hyper::{HeaderMap, Version};
use ipnet::IpNet;
use rustls::{ProtocolVersion, ServerConnection};

use crate::headers::CLIENT_IP;

/// How requests are described to the Worker.
#[derive(Clone)]
pub enum Edge {
    /// As by `wrangler dev`: `request.cf` is a placeholder, and any client may name its own address.
    Simulated,
    /// Only what is known.
    Real { trusted_proxies: Vec<IpNet> },
}

/// The other end of a connection.
pub struct Peer {
    pub ip: String,
    /// Stands in for a missing `Host` header.
    pub local_address: String,
    is_trusted_proxy: bool,
    is_secure: bool,
    /// Members of `request.cf` as JSON, each followed by a comma.
    tls_properties: String,
}

pub struct Client<'a> {
    pub ip: Cow<'a, str>,
    pub scheme: &'static str,
    /// Whether its own headers about a client, such as `X-Real-IP`, reach the Worker.
    pub is_believed: bool,
    /// In pieces, to be joined.
    pub cf: [&'a str; 5],
}

impl Peer {
    pub fn new(ip: IpAddr, local_address: String, tls: Option<&ServerConnection>, edge: &Edge) -> Self {
        let ip = ip.to_canonical();
        let is_trusted_proxy = matches!(edge, Edge::Real { trusted_proxies } if is_among(trusted_proxies, ip));
        let tls_properties = match tls {
            // The client's own connection ended at the proxy.
            _ if is_trusted_proxy => String::new(),
            Some(tls) => {
                let minor = if tls.protocol_version() == Some(ProtocolVersion::TLSv1_2) { 2 } else { 3 };
                let cipher = tls.negotiated_cipher_suite().and_then(|it| it.suite().as_str()).unwrap_or_default();
                format!(r#""tlsVersion":"TLSv1.{minor}","tlsCipher":"{}","#, cipher.replace("TLS13_", "TLS_"))
            }
            None => r#""tlsVersion":"","tlsCipher":"","#.into(),
        };
        Self { ip: ip.to_string(), local_address, is_trusted_proxy, is_secure: tls.is_some(), tls_properties }
    }

    /// `accept_encoding` must need no escaping in JSON.
    pub fn client<'a>(&'a self, request: &'a Parts, accept_encoding: &'a str, edge: &Edge) -> Client<'a> {
        let scheme = |is_secure| if is_secure { "https" } else { "http" };
        let Edge::Real { trusted_proxies } = edge else {
            let ip = request.headers.get(CLIENT_IP).and_then(|ip| ip.to_str().ok()).unwrap_or(&self.ip);
            let cf = ["=", accept_encoding, "", "", ""];
            return Client { ip: ip.into(), scheme: scheme(self.is_secure), is_believed: true, cf };
        };
        let opening = match request.version {
            _ if self.is_trusted_proxy => "{",
            Version::HTTP_2 => r#"{"httpProtocol":"HTTP/2","#,
            Version::HTTP_10 => r#"{"httpProtocol":"HTTP/1.0","#,
            _ => r#"{"httpProtocol":"HTTP/1.1","#,
        };
        let cf = [opening, &self.tls_properties, r#""clientAcceptEncoding":""#, accept_encoding, r#""}"#];
        if !self.is_trusted_proxy {
            return Client { ip: self.ip.as_str().into(), scheme: scheme(self.is_secure), is_believed: false, cf };
        }
        let ip = forwarded_ip(&request.headers, trusted_proxies);
        let protocol = newest_first(&request.headers, "x-forwarded-proto").next();
        let is_secure = protocol.map_or(self.is_secure, |it| matches!(&*it.to_ascii_lowercase(), b"https" | b"wss"));
        let ip = ip.map_or(self.ip.as_str().into(), |ip| ip.to_string().into());
        Client { ip, scheme: scheme(is_secure), is_believed: true, cf }
    }
}

/// Whether Workers take the header as the word of Cloudflare or of a proxy.
pub fn describes_client(header: &str) -> bool {
    matches!(
        header,
        "cf-connecting-ipv6" | "cf-pseudo-ipv4" | "cf-visitor" | "forwarded" | "true-client-ip" | "x-real-ip"
    ) || ["x-forwarded-", "cf-ip"].iter().any(|prefix| header.starts_with(prefix))
}

fn is_among(networks: &[IpNet], ip: IpAddr) -> bool {
    networks.iter().any(|network| network.contains(&ip))
}

fn newest_first<'a>(headers: &'a HeaderMap, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
    let lines = headers.get_all(name).into_iter().rev();
    lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

/// Each proxy appends its own peer, so all that comes before the last untrusted address is the client's invention.
fn forwarded_ip(headers: &HeaderMap, trusted_proxies: &[IpNet]) -> Option<IpAddr> {
    let parse = |entry: &[u8]| {
        let entry = str::from_utf8(entry).ok()?;
        let ip = entry.parse().or_else(|_| entry.parse().map(|with_port: SocketAddr| with_port.ip()));
        Some(ip.ok()?.to_canonical())
    };
    let mut hops = newest_first(headers, "x-forwarded-for").map_while(parse);
    let mut sender = hops.next()?;
    while is_among(trusted_proxies, sender)
        && let Some(earlier) = hops.next()
    {
        sender = earlier;
    }
    Some(sender)
}
