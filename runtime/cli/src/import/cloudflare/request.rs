//! A request to Cloudflare's API, as a value that can be sent again.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct Request {
    /// Under the account, and escaped.
    pub path: String,
    /// As the dashboard names it.
    pub permission: &'static str,
    pub query: Vec<(&'static str, String)>,
    pub headers: HeaderMap,
    pub body: Option<Value>,
}

impl Request {
    pub fn new(permission: &'static str, segments: &[&str]) -> Self {
        let path = segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, RESERVED))).collect();
        Self { path, permission, query: Vec::new(), headers: HeaderMap::new(), body: None }
    }

    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn header(mut self, name: &'static str, value: Option<&str>) -> Self {
        let value = value.and_then(|value| HeaderValue::from_str(value).ok());
        self.headers.extend(value.map(|value| (HeaderName::from_static(name), value)));
        self
    }

    pub fn post(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }
}
