//! Requests to Cloudflare's API, paced and retried. Any thread may make them, and they block.
//!
//! The token goes to the API's own address and nowhere else, and no [`Fault`] holds it or a signed URL.

use std::io::{Read, Write};
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION, TRANSFER_ENCODING};
use reqwest::{StatusCode, Url, Version, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use solid_ids::remote::{describe, is_plain_loopback, may_carry_secret, variable};

use super::fault::{Fault, FaultKind};
use super::pace::{Pace, WINDOW, retry_after};
use super::request::Request;
use crate::output::Problem;
use crate::table::{printable, shortened};

const DEFAULT_BASE_URL: &str = "https://api.cloudflare.com/client/v4";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A large object's export is put together before its first byte is sent.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(300);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const READ_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 5;
/// 25 MB of KV values, each byte of which may be escaped.
const MAX_JSON_BYTES: u64 = 160 << 20;
const MAX_ERROR_BYTES: u64 = 64 << 10;
const MAX_ERROR_CHARS: usize = 300;
/// What a 400 says of a token that has the wrong form.
const BAD_TOKEN_CODES: [u64; 5] = [6003, 6111, 9106, 9109, 10000];
/// What a 404 says of a path that the API does not have.
const NO_ROUTE_CODES: [u64; 2] = [7000, 7003];

#[derive(Deserialize)]
pub struct Envelope<T> {
    pub result: T,
    #[serde(default)]
    pub result_info: Value,
}

#[derive(Default, Deserialize)]
struct Verdict {
    success: Option<bool>,
    errors: Option<Vec<ApiError>>,
}

#[derive(Deserialize)]
struct ApiError {
    #[serde(default)]
    code: u64,
    #[serde(default)]
    message: String,
}

pub struct Api {
    account_url: Url,
    token: String,
    authorization: HeaderValue,
    client: Client,
    pace: Pace,
    retries: u32,
}

impl Api {
    /// `configured_account` is the configuration's `account_id`, which wins as it does in Wrangler.
    pub fn from_environment(configured_account: Option<&str>, pace: Pace, retries: u32) -> Result<Self, Problem> {
        let token = variable("CLOUDFLARE_API_TOKEN").ok_or_else(|| {
            Problem::new(
                "Set CLOUDFLARE_API_TOKEN to a token with Workers Scripts Read, and for the stores that the Worker \
                 has, Workers KV Storage Read, D1 Write and Workers R2 Storage Read.",
            )
        })?;
        let mut authorization = HeaderValue::from_str(&format!("Bearer {token}"))
            .map_err(|_| Problem::new("CLOUDFLARE_API_TOKEN has characters that no token has."))?;
        authorization.set_sensitive(true);
        let account = configured_account
            .filter(|it| !it.is_empty())
            .map(str::to_owned)
            .or_else(|| variable("CLOUDFLARE_ACCOUNT_ID"));
        let account = account
            .ok_or_else(|| Problem::new("Set CLOUDFLARE_ACCOUNT_ID, or \"account_id\" in the configuration."))?;
        if account.len() > 32 || !account.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Problem::new("The account id is not one. `wrangler whoami` shows its 32 hexadecimal digits."));
        }
        let base = variable("CLOUDFLARE_API_BASE_URL").unwrap_or_else(|| DEFAULT_BASE_URL.to_owned());
        let account_url = Url::parse(&format!("{}/accounts/{account}", base.trim_end_matches('/'))).ok();
        let account_url = account_url.filter(may_carry_secret).ok_or_else(|| {
            Problem::new("CLOUDFLARE_API_BASE_URL must be an https:// URL, or an http:// one on this machine.")
        })?;
        let client = Client::builder()
            .user_agent(concat!("solid-workerd/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(SILENCE_TIMEOUT);
        // A proxy would see a plain request's token.
        let client = if is_plain_loopback(&account_url) { client.no_proxy() } else { client };
        let client = client.build().map_err(|error| Problem::new(describe(&error)))?;
        Ok(Self { account_url, token, authorization, client, pace, retries })
    }

    /// Repeats `attempt` while another try may do better.
    pub fn retrying<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        let mut tries = 0;
        loop {
            let fault = match attempt() {
                Ok(done) => return Ok(done),
                Err(fault) => fault,
            };
            let asked_wait = match fault.kind {
                FaultKind::Unavailable(asked_wait) => asked_wait,
                FaultKind::Damaged => None,
                _ => return Err(fault),
            };
            if tries == self.retries {
                return Err(fault.kind.because(format!("{} (try {1} of {1})", fault.cause, tries + 1)));
            }
            let backoff = (FIRST_BACKOFF * 2u32.pow(tries.min(16))).min(WINDOW);
            // Threads that were refused together must not come back together.
            std::thread::sleep(asked_wait.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 2.0)));
            tries += 1;
        }
    }

    pub fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<Envelope<T>, Fault> {
        self.retrying(|| {
            let mut body = Vec::new();
            self.send(request)?.copy(&mut body, MAX_JSON_BYTES)?;
            let damaged = |error| FaultKind::Damaged.because(self.quoted(&format!("the reply is unreadable: {error}")));
            let verdict: Verdict = serde_json::from_slice(&body).map_err(damaged)?;
            if verdict.success == Some(false) {
                return Err(FaultKind::Refused.because(self.explain(StatusCode::OK, &verdict)));
            }
            serde_json::from_slice(&body).map_err(damaged)
        })
    }

    /// One try.
    pub fn send(&self, request: &Request) -> Result<Reply, Fault> {
        let mut url = self.account_url.clone();
        let path = format!("{}{}", url.path(), request.path);
        url.set_path(&path);
        if url.path() != path {
            return Err(FaultKind::Refused.because("a URL cannot name it, as it has . or .. between slashes"));
        }
        if !request.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&request.query);
        }
        let builder = match &request.body {
            Some(body) => self.client.post(url).json(body),
            None => self.client.get(url),
        };
        self.pace.wait_for_turn();
        let reply = execute(builder.headers(request.headers.clone()).header(AUTHORIZATION, &self.authorization))?;
        self.pace.heed(reply.headers());
        match reply.redirection() {
            Some(url) if request.body.is_none() => self.download(url.as_str()),
            _ if reply.response.status() == StatusCode::OK => Ok(reply),
            _ => Err(self.refusal(reply, request.permission)),
        }
    }

    /// One try of a URL that the API gave. It is sent no token.
    pub fn download(&self, url: &str) -> Result<Reply, Fault> {
        let mut url = Url::parse(url).map_err(|_| FaultKind::Refused.because("the API gave no URL to download"))?;
        for _ in 0..MAX_REDIRECTS {
            if url.scheme() != "https" && !(is_plain_loopback(&url) && is_plain_loopback(&self.account_url)) {
                return Err(FaultKind::Refused.because("the API gave a URL that is not https://"));
            }
            let reply = execute(self.client.get(url))?;
            url = match (reply.redirection(), reply.response.status()) {
                (Some(next), _) => next,
                (None, StatusCode::OK) => return Ok(reply),
                (None, status) => {
                    let kind = FaultKind::Unavailable(retry_after(reply.headers()));
                    return Err(kind.because(format!("the download was answered with {status}")));
                }
            };
        }
        Err(FaultKind::Refused.because(format!("the download was redirected more than {MAX_REDIRECTS} times")))
    }

    /// Text from the API, fit to be shown.
    pub fn quoted(&self, text: &str) -> String {
        printable(&shortened(&text.replace(&self.token, "[token]"), MAX_ERROR_CHARS))
    }

    fn refusal(&self, reply: Reply, permission: &str) -> Fault {
        let (status, asked_wait, mut body) = (reply.response.status(), retry_after(reply.headers()), Vec::new());
        _ = reply.copy(&mut body, MAX_ERROR_BYTES);
        let verdict: Verdict = serde_json::from_slice(&body).unwrap_or_default();
        let has_code = |codes: &[u64]| verdict.errors.iter().flatten().any(|error| codes.contains(&error.code));
        let said = self.explain(status, &verdict);
        match status.as_u16() {
            code if code == 401 || code == 403 || (code == 400 && has_code(&BAD_TOKEN_CODES)) => FaultKind::Denied
                .because(format!(
                    "{said}. CLOUDFLARE_API_TOKEN must be valid, and have the permission {permission} for this account"
                )),
            // What is absent gets deleted here, so a proxy's error page must not pass for the API's word.
            404 if verdict.success == Some(false) && !has_code(&NO_ROUTE_CODES) => FaultKind::Absent.because(said),
            429 => {
                self.pace.pause(asked_wait.unwrap_or_default());
                FaultKind::Unavailable(asked_wait).because(said)
            }
            408 | 500.. => FaultKind::Unavailable(asked_wait).because(said),
            _ => FaultKind::Refused.because(said),
        }
    }

    fn explain(&self, status: StatusCode, verdict: &Verdict) -> String {
        let errors = verdict.errors.iter().flatten().map(|error| format!(": {} [{}]", error.message, error.code));
        self.quoted(&format!("Cloudflare answered {status}{}", errors.collect::<String>()))
    }
}

pub struct Reply {
    response: Response,
}

impl Reply {
    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    fn redirection(&self) -> Option<Url> {
        let location = self.headers().get(LOCATION).filter(|_| self.response.status().is_redirection())?;
        self.response.url().join(location.to_str().ok()?).ok()
    }

    /// The whole body, or a fault. Returns its length.
    pub fn copy(mut self, sink: &mut impl Write, max_bytes: u64) -> Result<u64, Fault> {
        let has_known_end = self.response.content_length().is_some()
            || self.response.version() >= Version::HTTP_2
            || self.headers().contains_key(TRANSFER_ENCODING);
        if !has_known_end {
            return Err(FaultKind::Damaged.because("the reply has no length, so it may be cut short"));
        }
        // The error's own text may hold a signed URL.
        let cut = |_| FaultKind::Damaged.because("the download was cut short");
        let (mut buffer, mut length) = (vec![0; READ_BYTES], 0);
        while let count @ 1.. = self.response.read(&mut buffer).map_err(cut)? {
            length += count as u64;
            if length > max_bytes {
                return Err(FaultKind::Refused.because(format!("the reply is longer than {max_bytes} bytes")));
            }
            sink.write_all(&buffer[..count])?;
        }
        Ok(length)
    }
}

fn execute(request: RequestBuilder) -> Result<Reply, Fault> {
    // The URL may be signed.
    let unanswered = |error: reqwest::Error| FaultKind::Unavailable(None).because(describe(&error.without_url()));
    Ok(Reply { response: request.send().map_err(unanswered)? })
}
