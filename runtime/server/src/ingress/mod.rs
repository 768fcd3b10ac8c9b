//! Accepts HTTP connections and delivers each request as a message. A client that goes away closes its reply port.

mod accept;
mod activity;
mod client;
mod connection;
mod request;
mod response;
mod socket;
mod tls;
mod upload;

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::header::ACCEPT_ENCODING;
use hyper::{Method, Request, Response};
use solid_protocol::http::take_socket;
use solid_protocol::{Message, Port};
use solid_telemetry::meters;
use tokio::sync::watch;

pub use self::accept::{Acceptor, Arrivals};
use self::activity::Exchange;
pub use self::client::Edge;
use self::client::Peer;
pub(crate) use self::socket::ClientStream;
pub use self::tls::Tls;
use self::upload::Upload;
use crate::body::OutgoingBody;

/// Rewrites the places in a stack trace.
pub type StackMapper = Arc<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Clone)]
pub struct ServeOptions {
    /// Emits an event with the target `request` for each one.
    pub log_requests: bool,
    /// Puts an uncaught error and its stack into the 500 response. For development only.
    pub show_errors: bool,
    pub map_stack: Option<StackMapper>,
    pub edge: Edge,
    pub tls: Option<Arc<Tls>>,
    pub limits: Limits,
    /// How long requests under way may go on after the acceptor has stopped.
    pub shutdown_grace: Duration,
}

/// What clients may ask of the server.
#[derive(Clone)]
pub struct Limits {
    /// Over all threads, WebSockets included.
    pub connections: usize,
    /// Of an HTTP/1 request.
    pub headers: usize,
    pub body_bytes: u64,
    /// How long a client may take over a request's head, and pause in sending a body or in reading.
    pub client_time: Duration,
    /// How long a connection is kept between requests.
    pub idle_time: Duration,
}

impl Limits {
    /// With any other limit on headers, hyper allocates room for them at each request.
    pub const HEADERS_ON_STACK: usize = 100;
    /// Longer than load balancers keep their idle connections, so that they are the ones to close them.
    pub const USUAL_IDLE_TIME: Duration = Duration::from_secs(620);
}

struct Ingress<Deliver> {
    protocols: connection::Protocols,
    options: ServeOptions,
    deliver: Deliver,
    /// Each connection holds a receiver, which is how their end is seen.
    stop: watch::Sender<bool>,
}

/// Serves until the acceptor stops and the requests under way are over. Must run on a local executor.
pub async fn serve(mut arrivals: Arrivals, options: ServeOptions, deliver: impl Fn(Message) + 'static) {
    let stop = watch::Sender::new(false);
    let ingress =
        Rc::new(Ingress { protocols: connection::protocols(&options.limits), options, deliver, stop: stop.clone() });
    while let Some(arrival) = arrivals.recv().await {
        let (ingress, peer, stop) = (ingress.clone(), arrival.peer, stop.subscribe());
        tokio::task::spawn_local(async move {
            if let Err(error) = ingress.converse(arrival, stop).await {
                tracing::debug!("The connection from {peer} ended: {error}");
            }
        });
    }
    stop.send_replace(true);
    let _ = tokio::time::timeout(ingress.options.shutdown_grace, stop.closed()).await;
}

impl<Deliver: Fn(Message)> Ingress<Deliver> {
    async fn answer(&self, request: Request<Incoming>, peer: &Peer, exchange: &Exchange) -> Response<OutgoingBody> {
        let started = (self.options.log_requests || meters().is_some()).then(Instant::now);
        let (mut parts, body) = request.into_parts();
        let accept_encoding = parts.headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or("");
        let (reply, far) = Port::pair();
        // No list of codings has these in it, and they would need escaping in `request.cf`.
        let accept_encoding = if accept_encoding.contains(['"', '\\', '\t']) { "" } else { accept_encoding };
        let client = peer.client(&parts, accept_encoding, &self.options.edge);
        let body = Upload::new(body, &self.options.limits, exchange);
        let response = match request::to_message(&parts, body, client, &peer.local_address, far).await {
            Ok(message) => {
                (self.deliver)(message);
                let mut answer = reply.receive().await;
                let socket = take_socket(&mut answer);
                match (response::from_message(answer, parts.method == Method::HEAD, accept_encoding), socket) {
                    (Ok(response), None) => response,
                    (Ok(response), Some(socket)) => {
                        response::upgrade(&mut parts, response, socket, self.stop.subscribe())
                    }
                    (Err(failure), _) => response::from_failure(&failure, &self.options),
                }
            }
            Err((status, why)) => response::plain(status, why.into()),
        };
        // A Worker that failed for want of the rest of the body is not at fault.
        let refusal = exchange.body_refusal().filter(|_| response.status().is_server_error());
        let response = refusal.map_or(response, |(status, why)| response::plain(status, why.into()));
        if let Some((meters, started)) = meters().zip(started) {
            meters.count_request(response.status().as_u16(), started.elapsed());
        }
        if let Some(started) = started.filter(|_| self.options.log_requests) {
            let (status, elapsed_ms) = (response.status().as_u16(), started.elapsed().as_millis() as u64);
            tracing::info!(target: "request", method = parts.method.as_str(), path = parts.uri.path(), status, elapsed_ms);
        }
        response
    }
}
