//! Outbound TCP sockets, as [`Kind::Connect`] describes them. Neither direction holds more than a window of bytes, and
//! what was written before a socket is closed is still sent.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use solid_protocol::{Failure, Kind, Message, Port, STREAM_WINDOW_BYTES, StreamSender};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// How long a closed socket's last bytes wait for a peer that does not read.
const LINGER_TIME: Duration = Duration::from_secs(30);
const READ_BYTES: usize = 16 * 1024;
const CREDIT_STEP_BYTES: usize = STREAM_WINDOW_BYTES / 4;

/// One `Connect` message.
struct Call {
    address: String,
    secure: bool,
    status: Port,
    outbound: Port,
    inbound: Port,
}

impl Call {
    fn read(message: Message) -> Option<Self> {
        let mut ports = message.ports.into_iter();
        let (status, outbound, inbound) = (ports.next()?, ports.next()?, ports.next()?);
        Some(Self { address: message.head, secure: message.code == 1, status, outbound, inbound })
    }

    /// Runs one step of opening, unless the caller leaves first. A failure goes to the caller.
    async fn attempt<Stream>(&self, step: impl Future<Output = Result<Stream, Failure>>) -> Option<Stream> {
        let outcome = tokio::select! {
            outcome = timeout(CONNECT_TIME, step) => outcome.unwrap_or_else(|_| Err(self.failure("timed out"))),
            _ = self.status.receive() => return None,
        };
        outcome.map_err(|failure| self.status.send(Message { last: true, ..failure.into() })).ok()
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::error(format!("Cannot connect to {}: {cause}", self.address))
    }
}

pub async fn serve(message: Message, tls: impl Future<Output = Result<Arc<ClientConfig>, Failure>>) -> Option<()> {
    let mut call = Call::read(message)?;
    let connect = async {
        let tcp = TcpStream::connect(&call.address).await.map_err(|error| call.failure(error))?;
        crate::devtools::refuse_own_port(tcp.peer_addr().map_err(|error| call.failure(error))?.port())?;
        tcp.set_nodelay(true).map_err(|error| call.failure(error))?;
        Ok(tcp)
    };
    let mut tcp = call.attempt(connect).await?;
    if !call.secure {
        // Plain bytes that were read ahead go with the old ports, so none can pass for protected ones.
        call = relay(&mut tcp, call).await?;
    }
    let handshake = async {
        let host = call.address.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        let name = ServerName::try_from(host.to_owned()).map_err(|error| call.failure(error))?;
        TlsConnector::from(tls.await?).connect(name, tcp).await.map_err(|error| call.failure(error))
    };
    let mut stream = call.attempt(handshake).await?;
    relay(&mut stream, call).await.map(drop)
}

/// Carries bytes until both directions are over or the caller leaves, or returns the call that starts TLS.
async fn relay(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), call: Call) -> Option<Call> {
    call.status.send(Message::new(Kind::Return));
    let (reader, writer) = tokio::io::split(stream);
    let (receiving, sending) = (receive(reader, call.inbound), send(writer, call.outbound));
    tokio::pin!(receiving, sending);
    let (mut received, mut sent) = (false, false);
    while !(received && sent) {
        tokio::select! {
            biased;
            upgrade = &mut sending, if !sent => match upgrade {
                Some(call) => return Some(call),
                None => sent = true,
            },
            outcome = &mut receiving, if !received => match outcome {
                Ok(()) => received = true,
                Err(_) => return None,
            },
            _ = call.status.receive() => return if sent { None } else { timeout(LINGER_TIME, sending).await.ok()? },
        }
    }
    call.status.finish(Message::new(Kind::End));
    None
}

/// Ends when the peer has finished or failed.
async fn receive(mut reader: impl AsyncRead + Unpin, port: Port) -> std::io::Result<()> {
    let (mut sender, mut buffer) = (StreamSender::new(port), BytesMut::with_capacity(READ_BYTES));
    loop {
        match sender.with_credit(reader.read_buf(&mut buffer)).await {
            None => return pending().await,
            Some(Ok(0)) => break,
            Some(Ok(_)) => {
                // A copy of the right size, so that many small reads do not each hold a whole buffer.
                sender.send(buffer.to_vec().into());
                buffer.clear();
            }
            Some(Err(error)) => {
                sender.finish(Failure::disconnected());
                return Err(error);
            }
        }
    }
    sender.finish(Message::new(Kind::End));
    Ok(())
}

/// Ends when the caller has finished or the peer has gone, or returns the call that starts TLS.
async fn send(mut writer: impl AsyncWrite + Unpin, port: Port) -> Option<Call> {
    let mut uncredited_bytes = 0;
    loop {
        let message = port.receive().await;
        match message.kind {
            Kind::Data => {}
            Kind::Connect => return Call::read(message),
            _ => break,
        }
        let bytes = message.body.as_bytes();
        if writer.write_all(bytes).await.is_err() || writer.flush().await.is_err() {
            port.finish(Failure::disconnected());
            return None;
        }
        uncredited_bytes += bytes.len();
        if uncredited_bytes >= CREDIT_STEP_BYTES {
            port.send(Message { code: std::mem::take(&mut uncredited_bytes) as u32, ..Message::new(Kind::Credit) });
        }
    }
    // This fails only if the peer has gone, and then there is nothing left to end.
    let _ = writer.shutdown().await;
    None
}
