//! What the scheduler asks of whatever runs the Workers code.

use std::sync::Arc;
use std::time::Duration;

use solid_protocol::{Kind, Payload};

use super::{Assets, ContextId, Handle, ObjectAddress};

/// Code that shares its guest with no other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Program {
    /// By its place among the server's Workers.
    Worker(usize),
    /// The server's own object classes.
    Builtin,
}

impl Program {
    pub fn is_builtin(self) -> bool {
        self == Self::Builtin
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct GuestId {
    pub program: Program,
    /// Counts the program's guests on a thread: one for each version of the code, and one after each runaway.
    pub generation: u32,
}

/// Makes a fresh guest with the same code, or says why that failed.
pub type Recipe = Box<dyn Fn() -> Result<Box<dyn Guest>, String>>;

pub trait Guest {
    /// Delivers `event` and drains the microtask queue. May call back into the [`super::Shard`]. Once the
    /// [`super::Meter`] is stopped it must return soon, and leave nothing of the turn to run later.
    fn run_turn(&mut self, event: Event);

    /// Lets the guest do its own background work, between turns.
    fn do_chores(&mut self);

    /// For one request, or one event of an object.
    fn cpu_limit(&self) -> Duration;

    fn recipe(&self) -> Recipe;

    fn assets(&self) -> Option<Arc<dyn Assets>>;
}

/// A message whose ports now belong to the receiving context, under consecutive handles.
pub struct Delivery {
    pub kind: Kind,
    pub last: bool,
    pub code: u32,
    pub head: String,
    pub body: Payload,
    pub first_port: Handle,
    pub port_count: u32,
}

pub enum Event {
    /// A call to the Worker, which begins a context. The empty `entrypoint` is that of requests from outside.
    Request {
        context: ContextId,
        entrypoint: String,
        call: Delivery,
    },
    /// Construct an instance. Only a facet has a `parent`.
    Start {
        context: ContextId,
        object: ObjectAddress,
        parent: Option<ContextId>,
    },
    Call {
        context: ContextId,
        call: Delivery,
    },
    /// Run the handler, then call [`super::Shard::finish_alarm`].
    Alarm {
        context: ContextId,
        scheduled_ms: i64,
        retry_count: u32,
    },
    /// The durable mailbox may have work that is due.
    MailboxWake {
        context: ContextId,
    },
    Message {
        port: Handle,
        message: Delivery,
    },
    /// Something has come on a hibernatable WebSocket.
    Socket {
        context: ContextId,
        socket: Handle,
        message: Delivery,
    },
    /// Follows such a socket's last event. Call [`super::Shard::release_socket`].
    SocketOver {
        context: ContextId,
        socket: Handle,
    },
    /// A timer is due, writes are durable, or a critical section may begin.
    Wake {
        handle: Handle,
    },
    /// The instance is gone, with all its handles.
    End {
        context: ContextId,
    },
}

pub(super) struct Turn {
    pub guest: GuestId,
    pub event: Event,
}
