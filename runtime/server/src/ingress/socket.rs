//! A client's socket. Writes to a client that has stopped reading fail, also once it has become a WebSocket.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::SockRef;
use solid_telemetry::OpenConnection;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::accept::Seat;

/// With a short queue the system sends bytes while they are in the processor's cache, and reuses the same few pages.
/// It must hold several of a stream's chunks, or each of them costs a wake-up.
pub const MAX_UNSENT_BYTES: u32 = 512 * 1024;
/// A client that holds up a write for this long gets the system's whole queue: it may not read until it has sent all.
const SHORT_WAIT: Duration = Duration::from_millis(50);

/// Only speed depends on it, and only Linux has it.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn limit_unsent_bytes(socket: SockRef<'_>, max_bytes: Option<u32>) {
    #[cfg(target_os = "linux")]
    let _ = socket.set_tcp_notsent_lowat(max_bytes.unwrap_or(0));
}

pub type ClientStream = Either<Socket, Box<TlsStream<Socket>>>;

/// What has passed over a socket. One thread uses it, but hyper asks for sockets that could be sent to another.
#[derive(Default)]
pub struct Traffic {
    pub has_written: AtomicBool,
    pub has_read_since_writing: AtomicBool,
}

pub struct Socket {
    stream: TcpStream,
    traffic: Arc<Traffic>,
    patience: Duration,
    /// Only set while a write is blocked.
    wait: Option<Pin<Box<Sleep>>>,
    has_short_queue: bool,
    _seat: Seat,
    _counted: OpenConnection,
}

impl Socket {
    pub fn new(stream: TcpStream, seat: Seat, traffic: Arc<Traffic>, patience: Duration) -> Self {
        Self {
            stream,
            traffic,
            patience,
            wait: None,
            has_short_queue: true,
            _seat: seat,
            _counted: OpenConnection::count(),
        }
    }

    fn poll_wait(&mut self, task: &mut Context<'_>, time: Duration) -> Poll<()> {
        ready!(self.wait.get_or_insert_with(|| Box::pin(sleep(time))).as_mut().poll(task));
        self.wait = None;
        Poll::Ready(())
    }

    fn note_write(&mut self, task: &mut Context<'_>, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_pending() {
            if self.has_short_queue {
                ready!(self.poll_wait(task, SHORT_WAIT));
                self.has_short_queue = false;
                // The system then reports the socket as writable, if there is room.
                limit_unsent_bytes(SockRef::from(&self.stream), None);
            }
            ready!(self.poll_wait(task, self.patience));
            // Otherwise the system would go on holding what the client has not read.
            let _ = SockRef::from(&self.stream).set_linger(Some(Duration::ZERO));
            return Poll::Ready(Err(io::Error::new(ErrorKind::TimedOut, "the client has stopped reading")));
        }
        self.wait = None;
        self.traffic.has_written.store(true, Relaxed);
        self.traffic.has_read_since_writing.store(false, Relaxed);
        written
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let read = ready!(Pin::new(&mut self.stream).poll_read(task, buffer));
        self.traffic.has_read_since_writing.store(true, Relaxed);
        Poll::Ready(read)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(task, bytes);
        self.note_write(task, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(task, slices);
        self.note_write(task, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
