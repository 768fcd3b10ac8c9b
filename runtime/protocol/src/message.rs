//! The one shape that every frame has. `js-api/src/core/protocol.ts` mirrors the numbers here.

use bytes::Bytes;
use smallvec::SmallVec;

use crate::Port;

/// How many bytes the writer of a stream may send before its first [`Kind::Credit`].
pub const STREAM_WINDOW_BYTES: usize = 256 * 1024;

/// What a message means, and so how to read its other fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The other end was dropped. Releases a stub, cancels a call or a stream.
    Closed,
    /// The call or stream failed. See [`crate::Failure`].
    Throw,
    /// Calls a `fetch` handler or the network. `ports[0]` takes the `Response`.
    Request,
    Response,
    /// Calls an RPC method or reads a property. `ports[0]` takes the `Return`.
    Call,
    Return,
    /// A piece of a byte stream, in `body`.
    Data,
    /// The stream is complete.
    End,
    /// The reader has consumed `code` more bytes, so the writer may send as many again.
    Credit,
    /// Opens a socket to the address in `head`, with TLS from the start if `code` is 1. `ports[0]` takes a `Return` once
    /// it is open, and an `End` once both sides have finished. `ports[1]` is the stream from the caller, and `ports[2]`
    /// the one to it. In place of the former's `End`, it starts TLS with the host in `head` and moves to the new ports.
    Connect,
    /// A WebSocket message, as UTF-8 in `body`. See [`crate::websocket`].
    SocketText,
    SocketBinary,
    /// A close frame, with its reason in `head`. The other direction stays open.
    SocketClose,
    /// The peer broke the WebSocket protocol, as `head` says.
    SocketError,
}

impl Kind {
    const ALL: [Self; 14] = [
        Self::Closed,
        Self::Throw,
        Self::Request,
        Self::Response,
        Self::Call,
        Self::Return,
        Self::Data,
        Self::End,
        Self::Credit,
        Self::Connect,
        Self::SocketText,
        Self::SocketBinary,
        Self::SocketClose,
        Self::SocketError,
    ];

    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number as usize).copied()
    }
}

/// Text stays text from one isolate to the next, which saves both sides a buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Payload {
    #[default]
    None,
    Text(String),
    Bytes(Bytes),
}

impl Payload {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::None => &[],
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    pub fn into_bytes(self) -> Bytes {
        match self {
            Self::None => Bytes::new(),
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

pub type Ports = SmallVec<[Port; 2]>;

#[derive(Debug)]
pub struct Message {
    pub kind: Kind,
    /// The sender's end is closed: nothing follows, not even [`Kind::Closed`].
    pub last: bool,
    pub code: u32,
    pub head: String,
    pub body: Payload,
    /// Ports that move to the receiver.
    pub ports: Ports,
}

impl Message {
    pub fn new(kind: Kind) -> Self {
        Self { kind, last: false, code: 0, head: String::new(), body: Payload::None, ports: Ports::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_comes_back_from_its_number() {
        for kind in Kind::ALL {
            assert_eq!(Kind::from_number(kind as u32), Some(kind));
        }
    }
}
