//! One connection from its first byte to its end: TLS if there is any, then HTTP/1.1 or HTTP/2.

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::rc::Rc;

use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use solid_protocol::Message;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_util::either::Either;

use super::accept::Arrival;
use super::activity::{Activity, Exchange, Wait};
use super::client::Peer;
use super::request::MAX_HEAD_BYTES;
use super::socket::Socket;
use super::{Ingress, Limits};

const MAX_HTTP2_STREAMS: u32 = 256;

pub type Protocols = auto::Builder<ThisThread>;

pub fn protocols(limits: &Limits) -> Protocols {
    let mut builder = auto::Builder::new(ThisThread);
    builder.http1().auto_date_header(false).max_buf_size(MAX_HEAD_BYTES).header_read_timeout(None);
    if limits.headers != Limits::HEADERS_ON_STACK {
        builder.http1().max_headers(limits.headers);
    }
    builder
        .http2()
        .auto_date_header(false)
        .max_header_list_size(MAX_HEAD_BYTES as u32)
        .max_concurrent_streams(MAX_HTTP2_STREAMS);
    builder
}

#[derive(Clone)]
pub struct ThisThread;

impl<Task: Future + 'static> hyper::rt::Executor<Task> for ThisThread {
    fn execute(&self, task: Task) {
        tokio::task::spawn_local(task);
    }
}

impl<Deliver: Fn(Message) + 'static> Ingress<Deliver> {
    pub(super) async fn converse(
        self: Rc<Self>,
        Arrival { socket, peer, seat }: Arrival,
        mut stop: watch::Receiver<bool>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let limits = &self.options.limits;
        socket.set_nodelay(true)?;
        let local_address = socket.local_addr()?.to_string();
        let activity = Rc::new(Activity::default());
        let socket = Socket::new(TcpStream::from_std(socket)?, seat, activity.traffic.clone(), limits.client_time);
        let describe_peer = |tls| Rc::new(Peer::new(peer, local_address, tls, &self.options.edge));
        let (peer, socket) = match &self.options.tls {
            None => (describe_peer(None), Either::Left(socket)),
            Some(tls) => {
                let handshake = Box::pin(tokio::time::timeout(limits.client_time, tls.acceptor().accept(socket)));
                let socket = tokio::select! {
                    socket = handshake => Box::new(socket??),
                    _ = stop.changed() => return Ok(()),
                };
                (describe_peer(Some(socket.get_ref().1)), Either::Right(socket))
            }
        };

        let service = service_fn(|request: hyper::Request<_>| {
            let (ingress, peer, exchange) = (self.clone(), peer.clone(), Exchange::begin(&activity, request.version()));
            async move {
                let response = ingress.answer(request, &peer, &exchange).await;
                Ok::<_, Infallible>(exchange.respond(response))
            }
        });
        let mut connection = pin!(self.protocols.serve_connection_with_upgrades(TokioIo::new(socket), service));
        let mut is_closing = false;
        loop {
            tokio::select! {
                biased;
                outcome = &mut connection => return outcome,
                _ = stop.changed(), if !is_closing => {}
                wait = activity.overdue(limits) => if is_closing || wait != Wait::NextRequest {
                    return Err(format!("it waited too long for the client ({wait:?})").into());
                }
            }
            is_closing = true;
            connection.as_mut().graceful_shutdown();
        }
    }
}
