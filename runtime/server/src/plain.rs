//! A small HTTP/1.1 server for the program's own pages. It has a thread to itself, so it answers while Workers are busy.

use std::convert::Infallible;
use std::io::Read;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, net, thread};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{LocalSet, spawn_blocking, spawn_local};

/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// For a request's head, and again for its body. It also ends a connection that is idle.
const CLIENT_TIME: Duration = Duration::from_secs(30);
/// After a failure to accept, such as for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const PIECE_BYTES: usize = 64 * 1024;
const PIECES_AHEAD: usize = 4;

pub type Request = hyper::Request<Incoming>;
pub type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Response = hyper::Response<Body>;

/// Answers on a new thread, until the process ends.
pub fn serve<Reply: Future<Output = Response> + 'static>(
    thread_name: &str,
    sockets: Vec<net::TcpListener>,
    handler: impl Fn(Request) -> Reply + Send + 'static,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    let adopt = |socket: net::TcpListener| socket.set_nonblocking(true).and_then(|()| TcpListener::from_std(socket));
    let listeners = sockets.into_iter().map(adopt).collect::<io::Result<Vec<_>>>()?;
    thread::Builder::new().name(thread_name.into()).spawn(move || {
        let (tasks, handler, room) = (LocalSet::new(), Rc::new(handler), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        for listener in listeners {
            tasks.spawn_local(accept(listener, handler.clone(), room.clone()));
        }
        runtime.block_on(tasks);
    })?;
    Ok(())
}

async fn accept<Reply: Future<Output = Response> + 'static>(
    listener: TcpListener,
    handler: Rc<impl Fn(Request) -> Reply + 'static>,
    room: Arc<Semaphore>,
) {
    while let Ok(place) = room.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let handler = handler.clone();
        let service = service_fn(move |request| {
            let reply = handler(request);
            async move { Ok::<_, Infallible>(reply.await) }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(CLIENT_TIME)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        spawn_local(async move {
            _ = connection.await;
            drop(place);
        });
    }
}

/// Whether a `Host` header has an IP address or one of `names`. A stranger can point any other name at this machine.
pub fn is_own_host(header: &str, names: &[impl AsRef<str>]) -> bool {
    header.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host();
        host.trim_matches(['[', ']']).parse::<net::IpAddr>().is_ok()
            || names.iter().any(|name| name.as_ref().eq_ignore_ascii_case(host))
    })
}

pub fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// `source` may block, and is read only as fast as the client takes it. If it fails or ends early, so does the connection.
pub fn reply_with_file(
    content_type: &'static str,
    size_bytes: u64,
    mut source: impl Read + Send + 'static,
) -> Response {
    let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
    spawn_blocking(move || {
        loop {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            let read = source.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece);
            let is_last = !matches!(read, Ok(PIECE_BYTES));
            if sender.blocking_send(read.map(|_| Frame::data(piece.into()))).is_err() || is_last {
                return;
            }
        }
    });
    let mut response = reply(StatusCode::OK, content_type, "").map(|_| Pieces(pieces).boxed_unsync());
    response.headers_mut().insert(CONTENT_LENGTH, size_bytes.into());
    response
}

struct Pieces(mpsc::Receiver<io::Result<Frame<Bytes>>>);

impl hyper::body::Body for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context)
    }
}

/// The error is the status to refuse with.
pub async fn read_body(request: Request, max_bytes: usize) -> Result<Bytes, StatusCode> {
    match tokio::time::timeout(CLIENT_TIME, Limited::new(request.into_body(), max_bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(StatusCode::PAYLOAD_TOO_LARGE),
        Ok(Err(_)) => Err(StatusCode::BAD_REQUEST),
        Err(_) => Err(StatusCode::REQUEST_TIMEOUT),
    }
}
