//! The inspector's listener. It gives the page (`inspector/`) to anyone, and data only to those who have the token.

mod arguments;
mod calls;
mod guard;
mod outline;
mod page;
mod token;

use std::path::Path;
use std::sync::Arc;

use http::header::{self, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use solid_engine::store::SharedStore;
use solid_server::plain::{self, Request, Response};

pub use self::arguments::InspectorArguments;
use self::calls::Calls;
use self::guard::Guard;
pub use self::outline::Outline;
use self::token::Token;
use crate::listen::Listeners;
use crate::output::{BOLD, Problem};
use crate::server::Server;

const MAX_REQUEST_BYTES: usize = 1024 * 1024;
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
const EVERY_REPLY: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    ("content-security-policy", CONTENT_POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// Has its port, and answers nothing yet.
pub struct Inspector {
    listeners: Listeners,
    hosts: Vec<String>,
    /// Only `dev` can do without.
    given_token: Option<Token>,
}

impl Inspector {
    /// For once the state folder is this process's.
    pub fn open(
        self,
        server: &Arc<Server>,
        store: Option<Arc<dyn SharedStore>>,
        state_folder: &Path,
    ) -> Result<(), Problem> {
        let Self { listeners: Listeners { sockets, address }, hosts, given_token } = self;
        let (token, fragment) = match given_token {
            Some(token) => (token, String::new()),
            None => {
                let (token, text) = Token::kept_in(state_folder);
                (token, format!("/#token={text}"))
            }
        };
        let parts = Arc::new((Guard { hosts, token }, Calls { server: Arc::downgrade(server), store }));
        plain::serve("inspector", sockets, move |request| {
            let parts = parts.clone();
            async move { finish(answer(&parts.0, &parts.1, request).await) }
        })?;
        tracing::info!(target: "verbatim", "Inspector on {BOLD}http://{address}{fragment}{BOLD:#}");
        Ok(())
    }
}

struct Refused(StatusCode, String);

impl Refused {
    fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self(status, reason.into())
    }
}

impl From<Problem> for Refused {
    fn from(problem: Problem) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, problem.plain_text())
    }
}

async fn answer(guard: &Guard, calls: &Calls, request: Request) -> Result<Response, Refused> {
    guard.check_host(request.headers())?;
    let path = request.uri().path().to_owned();
    let Some(name) = path.strip_prefix("/api/") else {
        require_method(&request, &[Method::GET, Method::HEAD])?;
        return page::file(&path);
    };
    guard.check_caller(request.headers())?;
    require_method(&request, &[Method::POST])?;
    let unread = |status| Refused::new(status, "A request must be at most 1 MiB, and arrive within 30 s.");
    let body = plain::read_body(request, MAX_REQUEST_BYTES).await.map_err(unread)?;
    let parameters = serde_json::from_slice(&body)
        .map_err(|cause| Refused::new(StatusCode::BAD_REQUEST, format!("The body must be a JSON object: {cause}")))?;
    calls.answer(name, parameters).await
}

fn require_method(request: &Request, allowed: &[Method]) -> Result<(), Refused> {
    if allowed.contains(request.method()) {
        return Ok(());
    }
    Err(Refused::new(StatusCode::METHOD_NOT_ALLOWED, format!("Use {}.", allowed[0])))
}

fn finish(answer: Result<Response, Refused>) -> Response {
    let refusal = |Refused(status, reason)| plain::reply(status, "text/plain; charset=utf-8", reason);
    let mut response = answer.unwrap_or_else(refusal);
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    let headers = EVERY_REPLY.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
