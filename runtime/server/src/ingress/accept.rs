//! Accepts connections in one place and gives each to the thread that has the fewest. Threads that accepted for
//! themselves would leave a whole burst with whichever woke first.

use std::io;
use std::net::{self, IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::socket::{MAX_UNSENT_BYTES, limit_unsent_bytes};

const RETRY_DELAY: Duration = Duration::from_millis(50);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);
/// The system lowers it to its own limit.
const BACKLOG: i32 = 65_535;
/// Finds clients that have vanished from a quiet connection, such as a WebSocket's.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(300));

/// One thread's connections. It ends when the acceptor stops.
pub type Arrivals = mpsc::UnboundedReceiver<Arrival>;

pub struct Arrival {
    pub(super) socket: net::TcpStream,
    pub(super) peer: IpAddr,
    pub(super) seat: Seat,
}

/// A connection counts against its thread for as long as this lives.
pub(super) type Seat = Arc<()>;

pub struct Acceptor {
    listeners: Vec<TcpListener>,
    threads: Vec<(mpsc::UnboundedSender<Arrival>, Seat)>,
    max_connections: usize,
    last_warning: Option<Instant>,
}

impl Acceptor {
    /// Belongs to the current tokio runtime.
    pub fn new(listeners: Vec<net::TcpListener>, max_connections: usize) -> io::Result<Self> {
        let adopt = |listener: net::TcpListener| {
            listener.set_nonblocking(true)?;
            SockRef::from(&listener).listen(BACKLOG)?;
            // Connections inherit these.
            SockRef::from(&listener).set_tcp_keepalive(&KEEPALIVE)?;
            limit_unsent_bytes(SockRef::from(&listener), Some(MAX_UNSENT_BYTES));
            TcpListener::from_std(listener)
        };
        Ok(Self {
            listeners: listeners.into_iter().map(adopt).collect::<io::Result<_>>()?,
            threads: Vec::new(),
            max_connections,
            last_warning: None,
        })
    }

    pub fn add_thread(&mut self) -> Arrivals {
        let (sender, arrivals) = mpsc::unbounded_channel();
        self.threads.push((sender, Seat::default()));
        arrivals
    }

    pub async fn run(mut self, shutdown: impl Future<Output = ()>) {
        let mut shutdown = pin!(shutdown);
        loop {
            let accepted = tokio::select! {
                () = &mut shutdown => return,
                accepted = self.accept() => accepted,
            };
            if let Err(error) = accepted.and_then(|(socket, peer)| self.deal(socket, peer.ip())) {
                self.warn(format_args!("Cannot accept a connection: {error}"));
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }

    async fn accept(&mut self) -> io::Result<(TcpStream, SocketAddr)> {
        self.listeners.rotate_left(1);
        std::future::poll_fn(|task| {
            self.listeners.iter().map(|it| it.poll_accept(task)).find(Poll::is_ready).unwrap_or(Poll::Pending)
        })
        .await
    }

    fn warn(&mut self, text: std::fmt::Arguments<'_>) {
        if self.last_warning.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            self.last_warning = Some(Instant::now());
            tracing::warn!("{text}");
        }
    }

    fn deal(&mut self, socket: TcpStream, peer: IpAddr) -> io::Result<()> {
        let open: usize = self.threads.iter().map(|(_, seat)| Arc::strong_count(seat) - 1).sum();
        if open >= self.max_connections {
            self.warn(format_args!("Closing new connections: {open} are open, which is the limit."));
            return Ok(());
        }
        // Threads that have equally few take turns.
        self.threads.rotate_left(1);
        if let Some((thread, seat)) = self.threads.iter().min_by_key(|(_, seat)| Arc::strong_count(seat)) {
            _ = thread.send(Arrival { socket: socket.into_std()?, peer, seat: seat.clone() });
        }
        Ok(())
    }
}
