//! What the clients of the migration Worker and of Cloudflare's API have in common. Each sends a secret to a URL that a
//! variable gives.

use std::error::Error;

use url::{Host, Url};

/// Without the spaces around it. An empty one counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

pub fn may_carry_secret(url: &Url) -> bool {
    url.scheme() == "https" || is_plain_loopback(url)
}

pub fn is_plain_loopback(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "http" && is_loopback
}

/// The error, then each of its causes.
pub fn describe(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
