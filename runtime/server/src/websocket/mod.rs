//! WebSockets on the network: the handshake in both directions, then a task that joins the connection to a port.
//!
//! No extension is ever agreed on, so nothing is compressed.

mod connection;
mod frames;

use std::time::Duration;

use hyper::header::{
    CONNECTION, CONTENT_LENGTH, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_VERSION, TRANSFER_ENCODING, UPGRADE,
};
use hyper::http::request::Parts;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use solid_protocol::http::{Body, Headers};
use solid_protocol::{Failure, Port};
use tokio::sync::watch;
use tungstenite::handshake::client::generate_key;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::Role;

use crate::body::OutgoingBody;
use crate::ingress::ClientStream;
use connection::Connection;

/// The unit in which a peer's silence is counted.
const TICK: Duration = Duration::from_secs(20);
pub const VERSION: HeaderValue = HeaderValue::from_static("13");

fn announce_upgrade(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
}

fn base64_value(text: String) -> HeaderValue {
    text.try_into().expect("base64 is valid in a header")
}

/// Completes the headers of a 101 response, and joins the client to `port` once that is sent, until `stop` is true.
/// Fails with the status and text of a refusal.
pub fn accept(
    request: &mut Parts,
    headers: &mut HeaderMap,
    port: Port,
    stop: watch::Receiver<bool>,
) -> Result<(), (StatusCode, &'static str)> {
    let bad_request = |why| (StatusCode::BAD_REQUEST, why);
    if request.method != Method::GET {
        return Err(bad_request("WebSocket must be initiated with a GET request."));
    }
    if request.headers.get(SEC_WEBSOCKET_VERSION) != Some(&VERSION) {
        return Err((StatusCode::UPGRADE_REQUIRED, "The requested WebSocket version is not supported."));
    }
    let key = request.headers.get(SEC_WEBSOCKET_KEY).ok_or(bad_request("Missing Sec-WebSocket-Key"))?;
    let upgrade =
        request.extensions.remove::<OnUpgrade>().ok_or(bad_request("WebSocket must be initiated with HTTP/1.1."))?;
    announce_upgrade(headers);
    headers.insert(SEC_WEBSOCKET_ACCEPT, base64_value(derive_accept_key(key.as_bytes())));
    tokio::task::spawn_local(async move {
        if let Ok(upgraded) = upgrade.await {
            join(upgraded, port, Role::Server, Some(stop));
        }
    });
    Ok(())
}

fn join(upgraded: Upgraded, port: Port, role: Role, stop: Option<watch::Receiver<bool>>) {
    // Taking the socket out frees hyper's read buffer, which is larger than all that an idle connection needs.
    match auto::upgrade::downcast::<TokioIo<ClientStream>>(upgraded) {
        Ok(parts) => Connection::new(parts.io.into_inner(), port, role).spawn(&parts.read_buf, TICK, stop),
        Err(upgraded) => Connection::new(TokioIo::new(upgraded), port, role).spawn(&[], TICK, stop),
    }
}

/// A handshake that this process has begun.
pub struct Offer {
    expected_accept: String,
}

impl Offer {
    /// Makes `request` a handshake, if the Worker's `headers` ask for one.
    pub fn make(headers: Headers<'_>, request: &mut Request<OutgoingBody>) -> Option<Self> {
        headers.iter().find(|(name, value)| *name == "upgrade" && value.eq_ignore_ascii_case("websocket"))?;
        *request.method_mut() = Method::GET;
        *request.body_mut() = Body::NONE.into();
        let (key, headers) = (generate_key(), request.headers_mut());
        let expected_accept = derive_accept_key(key.as_bytes());
        announce_upgrade(headers);
        headers.remove(CONTENT_LENGTH);
        headers.remove(TRANSFER_ENCODING);
        headers.insert(SEC_WEBSOCKET_VERSION, VERSION);
        headers.insert(SEC_WEBSOCKET_KEY, base64_value(key));
        Some(Self { expected_accept })
    }

    /// Checks the server's 101 response, and returns the Worker's end of the socket. `None` for any other status.
    pub async fn conclude<B>(self, response: &mut Response<B>) -> Result<Option<Port>, Failure> {
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Ok(None);
        }
        let refuse = |why: String| Failure::error(format_args!("Server failed WebSocket handshake: {why}."));
        let header = |name: &str| match response.headers().get(name) {
            Some(value) => Ok(String::from_utf8_lossy(value.as_bytes())),
            None => Err(refuse(format!("missing {name} header"))),
        };
        let upgrade = header("Upgrade")?;
        if !upgrade.eq_ignore_ascii_case("websocket") {
            return Err(refuse(format!("incorrect Upgrade header: expected 'websocket', got '{upgrade}'")));
        }
        let (expected, accept) = (self.expected_accept, header("Sec-WebSocket-Accept")?);
        if accept != expected {
            return Err(refuse(format!(
                "incorrect Sec-WebSocket-Accept header: expected '{expected}', got '{accept}'"
            )));
        }
        if response.headers().contains_key(SEC_WEBSOCKET_EXTENSIONS) {
            return Err(refuse("added Sec-WebSocket-Extensions when client did not offer any".into()));
        }
        let upgraded = hyper::upgrade::on(response).await.map_err(|_| Failure::disconnected())?;
        let (near, far) = Port::pair();
        join(upgraded, near, Role::Client, None);
        Ok(Some(far))
    }
}
