//! HTTP in and out: turns connections into messages, and messages into connections.
//!
//! Both directions run on a thread's local executor and know nothing of what answers them.

mod body;
mod coding;
pub mod devtools;
mod headers;
mod ingress;
mod network;
pub mod plain;
mod socket;
mod websocket;

pub use ingress::{Acceptor, Arrivals, Edge, Limits, ServeOptions, StackMapper, Tls, serve};
pub use network::Network;
