//! Where debuggers find the Workers and connect to them, at the paths that Node.js and Wrangler have.
//!
//! Whoever connects can run code, so neither a web page nor Workers code may.

use std::io;
use std::net::TcpListener;
use std::sync::OnceLock;

use hyper::StatusCode;
use hyper::header::{HOST, HeaderName, ORIGIN, UPGRADE};
use serde_json::{Value, json};
use solid_protocol::{Failure, Port};
use tokio::sync::watch;

use crate::plain::{self, Request, Response};
use crate::websocket;

/// That of the DevTools in Chrome and Edge, which no web page can have.
const DEVTOOLS_ORIGIN: &str = "devtools://devtools";
/// Wrangler's name for its one target.
const FIRST_TARGET: &str = "ws";

static LISTENING_PORT: OnceLock<u16> = OnceLock::new();

pub trait Targets: Send + 'static {
    fn names(&self) -> Vec<String>;

    /// Takes the WebSocket of a client of the target at this place among the names.
    fn attach(&self, place: usize, socket: Port);
}

/// Answers on a new thread. `address` is the host and port that `sockets` were opened for.
pub fn serve(sockets: Vec<TcpListener>, address: String, targets: impl Targets) -> io::Result<()> {
    for socket in &sockets {
        _ = LISTENING_PORT.set(socket.local_addr()?.port());
    }
    let site = Site { address, targets, never_stopping: watch::Sender::new(false) };
    plain::serve("debugger", sockets, move |request| {
        std::future::ready(site.answer(request).unwrap_or_else(|(status, why)| plain::reply(status, "text/plain", why)))
    })
}

/// For each connection that Workers code opens. Many names and addresses lead to this machine, so it goes by the port.
pub(crate) fn refuse_own_port(port: u16) -> Result<(), Failure> {
    if LISTENING_PORT.get() != Some(&port) {
        return Ok(());
    }
    Err(Failure::error(format!("Workers code cannot connect to port {port} while --inspect listens on it.")))
}

struct Site<T> {
    address: String,
    targets: T,
    never_stopping: watch::Sender<bool>,
}

type Refusal = (StatusCode, &'static str);

impl<T: Targets> Site<T> {
    fn answer(&self, request: Request) -> Result<Response, Refusal> {
        let header = |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = header(HOST).filter(|host| *host == self.address || plain::is_own_host(host, &["localhost"]));
        let host = host.ok_or((StatusCode::FORBIDDEN, "The Host header must be localhost or an IP address."))?;
        // WebStorm names this server, which has no pages.
        if header(ORIGIN).is_some_and(|origin| origin != DEVTOOLS_ORIGIN && origin != format!("http://{host}")) {
            return Err((StatusCode::FORBIDDEN, "A web page cannot use the debugger."));
        }
        let (names, path) = (self.targets.names(), request.uri().path().trim_matches('/'));
        if header(UPGRADE).is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket")) {
            let place = names.iter().position(|name| path_of(name) == path).or((path == FIRST_TARGET).then_some(0));
            return self.upgrade(request, place.ok_or((StatusCode::NOT_FOUND, "There is no such Worker."))?);
        }
        let body = match path {
            "json" | "json/list" => names.iter().map(|name| describe(name, host)).collect(),
            "json/version" => {
                json!({ "Browser": concat!("solid-workerd/v", env!("CARGO_PKG_VERSION")), "Protocol-Version": "1.3" })
            }
            _ => return Err((StatusCode::NOT_FOUND, "This is the debugger's port. /json lists the Workers.")),
        };
        Ok(plain::reply(StatusCode::OK, "application/json", body.to_string()))
    }

    fn upgrade(&self, request: Request, place: usize) -> Result<Response, Refusal> {
        let (mut response, (near, far)) =
            (plain::reply(StatusCode::SWITCHING_PROTOCOLS, "text/plain", ""), Port::pair());
        websocket::accept(&mut request.into_parts().0, response.headers_mut(), near, self.never_stopping.subscribe())?;
        self.targets.attach(place, far);
        Ok(response)
    }
}

fn path_of(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect()
}

pub fn socket_url(address: &str, name: &str) -> String {
    format!("ws://{address}/{}", path_of(name))
}

fn describe(name: &str, host: &str) -> Value {
    let query = format!("experiments=true&v8only=true&ws={host}/{}", path_of(name));
    json!({
        "id": path_of(name),
        "type": "node",
        "title": name,
        "description": "solid-workerd",
        "url": "file://",
        "webSocketDebuggerUrl": socket_url(host, name),
        "devtoolsFrontendUrl": format!("{DEVTOOLS_ORIGIN}/bundled/js_app.html?{query}"),
        "devtoolsFrontendUrlCompat": format!("{DEVTOOLS_ORIGIN}/bundled/inspector.html?{query}"),
    })
}
