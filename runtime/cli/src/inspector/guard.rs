//! Who may call the inspector: its own page, or a program, with the token.
//!
//! The token alone would do, since no browser sends it unasked. The other checks hold if it leaks to a web page.

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, StatusCode};
use solid_server::plain::is_own_host;

use super::Refused;
use super::token::Token;

pub struct Guard {
    pub hosts: Vec<String>,
    pub token: Token,
}

impl Guard {
    /// Against DNS rebinding, which takes a name. Any port will do, since tunnels and containers change it.
    pub fn check_host(&self, headers: &HeaderMap) -> Result<(), Refused> {
        if is_own_host(text(headers, HOST.as_str()), &self.hosts) {
            return Ok(());
        }
        Err(Refused::new(StatusCode::FORBIDDEN, "The inspector does not go by this name. Allow it with --ui-host."))
    }

    /// A page on another port of the same host, such as the Worker's own, is another page.
    pub fn check_caller(&self, headers: &HeaderMap) -> Result<(), Refused> {
        const FETCH_SITE: &str = "sec-fetch-site";
        let origin = text(headers, ORIGIN.as_str());
        let origin_host = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        let is_other_origin = headers.contains_key(ORIGIN) && origin_host != Some(text(headers, HOST.as_str()));
        if is_other_origin || (headers.contains_key(FETCH_SITE) && text(headers, FETCH_SITE) != "same-origin") {
            return Err(Refused::new(
                StatusCode::FORBIDDEN,
                "Only the inspector's own page may call it. A proxy must pass on the Host header.",
            ));
        }
        match text(headers, AUTHORIZATION.as_str()).split_once(' ') {
            Some((scheme, offered)) if scheme.eq_ignore_ascii_case("bearer") && self.token.matches(offered) => Ok(()),
            _ => Err(Refused::new(StatusCode::UNAUTHORIZED, "The inspector needs its token.")),
        }
    }
}

/// Empty if it is missing, or not ASCII.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
