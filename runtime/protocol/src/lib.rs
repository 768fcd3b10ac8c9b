//! Ids, and the messages that pass between requests, objects and threads.
//!
//! Everything that two parties say to each other is a [`Message`]. A call is one message that carries a [`Port`] for
//! its reply; a stream, a WebSocket or an RPC stub is a port that stays open.

mod failure;
pub mod http;
mod id;
mod message;
mod port;
mod stream;
pub mod websocket;

pub use failure::Failure;
pub use id::{IdError, IdFactory, JURISDICTIONS, NamespaceId, ObjectId, ObjectKey, Partition};
pub use message::{Kind, Message, Payload, Ports, STREAM_WINDOW_BYTES};
pub use port::{Diverted, Doorbell, Outlet, Port, Sender, Tap};
pub use stream::StreamSender;
