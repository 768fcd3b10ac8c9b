//! Accepts connections in one place and gives each to the thread that has the fewest. Threads that accepted for
//! themselves would leave a whole burst with whichever woke first.

use std::io;
use std::net::{self, IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

const RETRY_DELAY: Duration = Duration::from_millis(50);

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
}

impl Acceptor {
    /// Belongs to the current tokio runtime.
    pub fn new(listeners: Vec<net::TcpListener>) -> io::Result<Self> {
        let adopt = |listener: net::TcpListener| {
            listener.set_nonblocking(true)?;
            TcpListener::from_std(listener)
        };
        Ok(Self { listeners: listeners.into_iter().map(adopt).collect::<io::Result<_>>()?, threads: Vec::new() })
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
                tracing::warn!("Cannot accept a connection: {error}");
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

    fn deal(&mut self, socket: TcpStream, peer: IpAddr) -> io::Result<()> {
        // Threads that have equally few take turns.
        self.threads.rotate_left(1);
        if let Some((thread, seat)) = self.threads.iter().min_by_key(|(_, seat)| Arc::strong_count(seat)) {
            _ = thread.send(Arrival { socket: socket.into_std()?, peer, seat: seat.clone() });
        }
        Ok(())
    }
}
