//! Accepts HTTP connections and delivers each request as a message. A client that goes away closes its reply port.

mod accept;
mod request;
mod response;

use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::header::ACCEPT_ENCODING;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use solid_protocol::http::take_socket;
use solid_protocol::{Message, Port};
use tokio::net::TcpStream;
use tokio::sync::watch;

use self::accept::Arrival;
pub use self::accept::{Acceptor, Arrivals};
use crate::body::OutgoingBody;

/// Bounds a request's line and headers together. Cloudflare allows 128 KiB of headers and 16 KiB of URL.
const MAX_HEAD_BYTES: usize = 256 * 1024;
const MAX_HEADERS: usize = 1000;
/// Also how long an idle connection is kept, so it is longer than load balancers keep theirs.
const HEAD_TIME: Duration = Duration::from_secs(620);

/// Rewrites the places in a stack trace.
pub type StackMapper = Arc<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Clone, Default)]
pub struct ServeOptions {
    /// Emits an event with the target `request` for each one.
    pub log_requests: bool,
    /// Puts an uncaught error and its stack into the 500 response. For development only.
    pub show_errors: bool,
    pub map_stack: Option<StackMapper>,
    /// Keeps a `CF-Connecting-IP` that the client sent, as `wrangler dev` does. Otherwise it is the peer's address.
    pub trust_client_ip_header: bool,
    /// How long requests under way may go on after the acceptor has stopped.
    pub shutdown_grace: Duration,
}

struct Ingress<Deliver> {
    options: ServeOptions,
    deliver: Deliver,
}

/// Serves until the acceptor stops and the requests under way are over. Must run on a local executor.
pub async fn serve(mut arrivals: Arrivals, options: ServeOptions, deliver: impl Fn(Message) + 'static) {
    let ingress = Rc::new(Ingress { options, deliver });
    let stop = watch::Sender::new(());
    while let Some(arrival) = arrivals.recv().await {
        tokio::task::spawn_local(ingress.clone().converse(arrival, stop.subscribe()));
    }
    stop.send_replace(());
    let _ = tokio::time::timeout(ingress.options.shutdown_grace, stop.closed()).await;
}

impl<Deliver: Fn(Message)> Ingress<Deliver> {
    async fn converse(self: Rc<Self>, arrival: Arrival, mut stop: watch::Receiver<()>) {
        let Arrival { socket, peer, seat: _seat } = arrival;
        let Ok(socket) = TcpStream::from_std(socket) else { return };
        let address = socket.local_addr().map_or_else(|_| "localhost".into(), |address| address.to_string());
        let _ = socket.set_nodelay(true);
        let client_ip = peer.to_canonical().to_string();
        let service = service_fn(|request| self.answer(request, &client_ip, &address));
        let mut connection = pin!(
            http1::Builder::new()
                .auto_date_header(false)
                .max_buf_size(MAX_HEAD_BYTES)
                .max_headers(MAX_HEADERS)
                .timer(TokioTimer::new())
                .header_read_timeout(HEAD_TIME)
                .serve_connection(TokioIo::new(socket), service)
                .with_upgrades()
        );
        let outcome = tokio::select! {
            biased;
            outcome = &mut connection => outcome,
            _ = stop.changed() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = outcome {
            tracing::debug!("The connection from {client_ip} ended: {error}");
        }
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        client_ip: &str,
        address: &str,
    ) -> Result<Response<OutgoingBody>, Infallible> {
        let started = self.options.log_requests.then(Instant::now);
        let (mut parts, body) = request.into_parts();
        let accept_encoding = parts.headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or("");
        let (reply, far) = Port::pair();
        let sender = request::Sender {
            ip: client_ip,
            may_name_own_ip: self.options.trust_client_ip_header,
            default_host: address,
            accept_encoding,
        };
        let response = match request::to_message(&parts, body, sender, far).await {
            Ok(message) => {
                (self.deliver)(message);
                let mut answer = reply.receive().await;
                let socket = take_socket(&mut answer);
                match (response::from_message(answer, parts.method == Method::HEAD, accept_encoding), socket) {
                    (Ok(response), None) => response,
                    (Ok(response), Some(socket)) => response::upgrade(&mut parts, response, socket),
                    (Err(failure), _) => response::from_failure(&failure, &self.options),
                }
            }
            Err((status, why)) => response::plain(status, why.into()),
        };
        if let Some(started) = started {
            let (status, elapsed_ms) = (response.status().as_u16(), started.elapsed().as_millis() as u64);
            tracing::info!(target: "request", method = parts.method.as_str(), path = parts.uri.path(), status, elapsed_ms);
        }
        Ok(response)
    }
}
