//! Asks a server on loopback for one JSON value.

use std::error::Error;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use flate2::read::GzDecoder;
use reqwest::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING};
use reqwest::redirect::Policy;
use serde_json::Value;

use crate::json;

const MAX_ANSWER_BYTES: u64 = 16 << 20;

/// The value, or why there is none.
pub type Answer = Result<Value, String>;

pub struct Client(reqwest::blocking::Client);

impl Client {
    pub fn new() -> io::Result<Self> {
        let builder = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
        builder.build().map(Self).map_err(io::Error::other)
    }

    pub fn get(&self, url: &str, timeout: Duration) -> Answer {
        let start = Instant::now();
        self.try_get(url, timeout).map_err(|error| {
            if start.elapsed() >= timeout {
                return format!("no answer in {} s", timeout.as_secs());
            }
            let root_cause = std::iter::successors(Some(&*error), |&error| error.source()).last();
            json::clip(&root_cause.unwrap_or(&*error).to_string())
        })
    }

    fn try_get(&self, url: &str, timeout: Duration) -> Result<Value, Box<dyn Error>> {
        // Probes can see these headers, so they are part of the recorded answers.
        let request = self.0.get(url).header(ACCEPT_ENCODING, "gzip, deflate").header(CONNECTION, "keep-alive");
        let response = request.timeout(timeout).send()?;
        let status = response.status().as_u16();
        let is_gzip = response.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
        let reader: Box<dyn Read> = if is_gzip { Box::new(GzDecoder::new(response)) } else { Box::new(response) };
        let mut body = Vec::new();
        if reader.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut body)? as u64 > MAX_ANSWER_BYTES {
            return Err(format!("the answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20).into());
        }
        let text = String::from_utf8_lossy(&body);
        if status != 200 {
            return Err(format!("HTTP {status} {text}").into());
        }
        Ok(json::parse(&text).map_err(|cause| format!("the answer is not JSON ({cause}): {text}"))?)
    }
}
