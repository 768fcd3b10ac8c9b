//! Joins one upgraded connection to a port, until both sides have closed or one is gone.
//!
//! Each direction is read only as fast as the other end takes it. All that waits in the port leaves in one write, and
//! an idle connection holds no buffer.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use solid_protocol::websocket::{self, GOING_AWAY, NO_STATUS};
use solid_protocol::{Kind, Message, Port};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tungstenite::protocol::Role;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::frames::{Decoder, MAX_CONTROL_BYTES, Violation, write_frame, write_header};

const READ_BYTES: usize = 16 * 1024;
const BATCH_BYTES: usize = 64 * 1024;
const SILENT_TICKS_TO_PING: u8 = 2;
const SILENT_TICKS_TO_DROP: u8 = 4;
/// Closing with bytes unread would reset the connection, and could lose the close frame on its way.
const LINGER_TIME: Duration = Duration::from_secs(5);
/// How long a server that is stopping waits for the answer to its close frame.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

pub struct Connection<Io> {
    io: Io,
    port: Port,
    role: Role,
    decoder: Decoder,
    /// The frames being written. A large payload follows its header without being copied.
    unsent: Chain<Bytes, Bytes>,
    /// Frames of our own, which go ahead of the port's.
    control: Vec<u8>,
    write_blocked: bool,
    close_received: bool,
    close_sent: bool,
    /// Nothing more is to be taken from the port.
    port_done: bool,
    going_away: bool,
    silent_ticks: u8,
    _counted: solid_telemetry::OpenWebSocket,
}

impl<Io: AsyncRead + AsyncWrite + Unpin + 'static> Connection<Io> {
    pub fn new(io: Io, port: Port, role: Role) -> Box<Self> {
        Box::new(Self {
            io,
            port,
            role,
            decoder: Decoder::default(),
            unsent: Bytes::new().chain(Bytes::new()),
            control: Vec::new(),
            write_blocked: false,
            close_received: false,
            close_sent: false,
            port_done: false,
            going_away: false,
            silent_ticks: 0,
            _counted: solid_telemetry::OpenWebSocket::count(),
        })
    }

    /// `early` is what arrived along with the handshake. Once `stop` is true, the peer is told that we are going away.
    pub fn spawn(mut self: Box<Self>, early: &[u8], tick: Duration, mut stop: Option<watch::Receiver<bool>>) {
        self.receive(early);
        tokio::task::spawn_local(async move {
            let mut timer = pin!(sleep(tick));
            let outcome = {
                let mut stopped = pin!(stop.as_mut().map(|stop| stop.wait_for(|stop| *stop)));
                poll_fn(|task| {
                    if stopped.as_mut().as_pin_mut().is_some_and(|stopped| stopped.poll(task).is_ready()) {
                        stopped.set(None);
                        self.going_away = true;
                        timer.as_mut().reset(Instant::now() + FAREWELL_TIME);
                    }
                    while timer.as_mut().poll(task).is_ready() {
                        timer.as_mut().reset(Instant::now() + tick);
                        self.count_silence()?;
                    }
                    if self.poll_read(task)?.is_ready() {
                        return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
                    }
                    self.poll_write(task)
                })
                .await
            };
            drop(stop);
            if outcome.is_ok() {
                Box::pin(self.hang_up()).await;
            }
        });
    }

    async fn hang_up(self: Box<Self>) {
        let Self { mut io, port, .. } = *self;
        drop(port);
        let drain = async {
            io.shutdown().await?;
            tokio::io::copy(&mut io, &mut tokio::io::sink()).await
        };
        _ = timeout(LINGER_TIME, drain).await;
    }

    fn count_silence(&mut self) -> io::Result<()> {
        self.silent_ticks += 1;
        if self.silent_ticks == SILENT_TICKS_TO_PING {
            self.queue_control(Control::Ping, &[]);
        }
        if self.silent_ticks < SILENT_TICKS_TO_DROP && !self.going_away {
            Ok(())
        } else {
            Err(io::ErrorKind::TimedOut.into())
        }
    }

    /// Ready when the peer has hung up.
    fn poll_read(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut space = [MaybeUninit::uninit(); READ_BYTES];
        loop {
            if self.port.poll_room(task).is_pending() {
                // The peer cannot be heard, through no fault of its own.
                self.silent_ticks = 0;
                return Poll::Pending;
            }
            let mut buffer = ReadBuf::uninit(&mut space);
            ready!(Pin::new(&mut self.io).poll_read(task, &mut buffer))?;
            if buffer.filled().is_empty() {
                return Poll::Ready(Ok(()));
            }
            self.receive(buffer.filled());
        }
    }

    fn receive(&mut self, mut input: &[u8]) {
        while !self.close_received {
            self.silent_ticks = 0;
            match self.decoder.next(&mut input) {
                Ok(Some((opcode, payload))) => self.deliver(opcode, payload),
                Ok(None) => return,
                Err(violation) => self.fail(violation),
            }
        }
    }

    fn deliver(&mut self, opcode: OpCode, payload: Vec<u8>) {
        match opcode {
            OpCode::Data(Data::Text) => self.port.send(websocket::data(Kind::SocketText, payload.into())),
            OpCode::Data(_) => self.port.send(websocket::data(Kind::SocketBinary, payload.into())),
            OpCode::Control(Control::Close) => {
                self.close_received = true;
                self.port.send(match payload.split_first_chunk() {
                    Some((code, reason)) => {
                        websocket::close(u16::from_be_bytes(*code), String::from_utf8_lossy(reason).into())
                    }
                    None => websocket::close(NO_STATUS, String::new()),
                });
            }
            OpCode::Control(Control::Ping) => self.queue_control(Control::Pong, &payload),
            OpCode::Control(_) => {}
        }
    }

    fn fail(&mut self, Violation(code, reason): Violation) {
        self.queue_control(Control::Close, &close_payload(code, &reason));
        (self.close_sent, self.close_received, self.decoder) = (true, true, Decoder::default());
        let head = format!(
            "WebSocket protocol error; protocolError.statusCode = {code}; protocolError.description = {reason}"
        );
        self.port.send(Message { head, last: true, ..Message::new(Kind::SocketError) });
    }

    fn queue_control(&mut self, control: Control, payload: &[u8]) {
        if self.close_sent {
            return;
        }
        // A peer that pings and does not read is owed only its latest pong.
        if self.control.len() > BATCH_BYTES {
            self.control.clear();
        }
        write_frame(&mut self.control, self.role, OpCode::Control(control), payload);
    }

    /// Ready when there is nothing left to write, or to wait for.
    fn poll_write(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            if !self.unsent.has_remaining() {
                self.unsent = self.next_batch(task);
            }
            if !self.unsent.has_remaining() {
                ready!(Pin::new(&mut self.io).poll_flush(task))?;
                let is_over = self.port_done || (self.close_sent && self.close_received);
                return if is_over { Poll::Ready(Ok(())) } else { Poll::Pending };
            }
            let (frames, large) = (self.unsent.first_ref(), self.unsent.last_ref());
            let written = match Pin::new(&mut self.io) {
                io if large.is_empty() => io.poll_write(task, frames),
                io => io.poll_write_vectored(task, &[IoSlice::new(frames), IoSlice::new(large)]),
            };
            let was_blocked = std::mem::replace(&mut self.write_blocked, written.is_pending());
            match ready!(written)? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written_bytes => self.unsent.advance(written_bytes),
            }
            // Only a peer that reads can make room, and its pong may be stuck behind all that it has yet to read.
            if was_blocked {
                self.silent_ticks = 0;
            }
        }
    }

    fn next_batch(&mut self, task: &mut Context<'_>) -> Chain<Bytes, Bytes> {
        let mut frames = std::mem::take(&mut self.control);
        while frames.len() < BATCH_BYTES
            && !self.port_done
            && let Poll::Ready(message) = self.port.poll_receive(task)
        {
            self.port_done = message.last;
            let opcode = match message.kind {
                _ if self.close_sent => continue,
                Kind::SocketText => OpCode::Data(Data::Text),
                Kind::SocketBinary => OpCode::Data(Data::Binary),
                Kind::SocketClose => {
                    let payload = close_payload(message.code as u16, &message.head);
                    write_frame(&mut frames, self.role, OpCode::Control(Control::Close), &payload);
                    self.close_sent = true;
                    continue;
                }
                _ => continue,
            };
            let payload = message.body.into_bytes();
            if self.role == Role::Server && payload.len() >= BATCH_BYTES {
                write_header(&mut frames, opcode, payload.len(), None);
                return Bytes::from(frames).chain(payload);
            }
            write_frame(&mut frames, self.role, opcode, &payload);
        }
        if self.going_away && frames.is_empty() && !std::mem::replace(&mut self.close_sent, true) {
            let payload = close_payload(GOING_AWAY, "The server is stopping.");
            write_frame(&mut frames, self.role, OpCode::Control(Control::Close), &payload);
        }
        Bytes::from(frames).chain(Bytes::new())
    }
}

/// Old compatibility dates allow a longer reason than a frame does.
fn close_payload(code: u16, reason: &str) -> Vec<u8> {
    if code == NO_STATUS {
        return Vec::new();
    }
    [&code.to_be_bytes(), &reason.as_bytes()[..reason.floor_char_boundary(MAX_CONTROL_BYTES - 2)]].concat()
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, DuplexStream, duplex};
    use tokio::task::LocalSet;

    use super::*;

    const PING: [u8; 2] = [0x89, 0];
    const PONG: [u8; 2] = [0x8a, 0];

    fn connect(tick: Duration) -> (DuplexStream, Port) {
        let ((peer, io), (near, far)) = (duplex(1024), Port::pair());
        Connection::new(io, near, Role::Server).spawn(&[], tick, None);
        (peer, far)
    }

    #[tokio::test]
    async fn a_silent_peer_is_pinged_and_then_dropped() {
        let test = async {
            let (mut peer, port) = connect(Duration::from_millis(5));
            let mut heard = Vec::new();
            peer.read_to_end(&mut heard).await.unwrap();
            assert_eq!((&heard[..], port.receive().await.kind), (&PING[..], Kind::Closed));
        };
        LocalSet::new().run_until(test).await;
    }

    #[tokio::test]
    async fn a_peer_that_answers_pings_is_kept() {
        let test = async {
            let (mut peer, port) = connect(Duration::from_millis(20));
            for _ in 0..5 {
                assert_eq!(peer.read_u16().await.unwrap().to_be_bytes(), PING);
                peer.write_all(&PONG).await.unwrap();
            }
            assert!(port.try_receive().is_none());
        };
        LocalSet::new().run_until(test).await;
    }

    #[tokio::test]
    async fn a_fast_sender_is_held_up_but_not_dropped() {
        let test = async {
            let (mut peer, port) = connect(Duration::from_millis(20));
            let mut frame = Vec::new();
            write_frame(&mut frame, Role::Client, OpCode::Data(Data::Binary), &vec![7; websocket::WINDOW_BYTES]);
            peer.write_all(&frame).await.unwrap();
            let mut second = pin!(peer.write_all(&frame));
            assert!(timeout(Duration::from_millis(200), &mut second).await.is_err());
            assert_eq!(port.receive().await.kind, Kind::SocketBinary);
            second.await.unwrap();
            assert_eq!(port.receive().await.kind, Kind::SocketBinary);
        };
        LocalSet::new().run_until(test).await;
    }
}
