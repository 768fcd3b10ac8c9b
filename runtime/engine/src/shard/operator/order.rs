//! What an operator asks of an owner, and how that travels: as a call that no Workers code can make or receive.

use serde::{Deserialize, Serialize};
use solid_protocol::{Kind, Message, NamespaceId, ObjectKey, Payload, Port};

use super::cells::Cell;
use crate::shard::{ObjectAddress, ObjectCall, RestoreTarget};
use crate::store::Search;

/// The shard numbers the depth of each call that Workers code makes, and stops far below this.
const ORDER_DEPTH: u16 = u16::MAX;
/// No object has this facet, so a node from before there were orders refuses the call, and starts nothing.
const ORDER_FACET: u32 = u32::MAX;

/// Nodes of different releases exchange these, so a variant or field keeps its name and meaning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Gives a [`super::ClassTotals`] for each class that the node knows more of than the store.
    Count,
    /// Gives the first keys that the store may not know of, or the first of those that are awake.
    Find {
        search: Search,
        only_awake: bool,
    },
    /// Gives a [`super::Sighting`] for each key that the node knows more of than the store.
    Describe(Vec<ObjectKey>),
    Evict {
        force: bool,
    },
    Delete,
    Restore(RestoreTarget),
    /// Gives the states that the object can be restored to, newest first.
    History {
        before_ms: Option<i64>,
        limit: usize,
    },
    Pause,
    Resume,
    /// Gives how many of the class's objects the node has resumed.
    ResumeClass(NamespaceId),
    Usage(super::UsageOrder),
    /// On the object's database, in its turn.
    Storage {
        facet: u32,
        task: Task,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    Tables,
    Sql {
        sql: String,
        params: Vec<Cell>,
        write: bool,
        max_rows: usize,
        timeout_ms: u64,
    },
    /// Gives `[[key, value in hex], ...]`, and whether there are more.
    Values {
        prefix: String,
        after: Option<String>,
        max_entries: usize,
    },
    RunAlarm,
    /// Gives the size. The file follows on the side port.
    Download,
}

/// The asker's ends of an order's ports.
pub struct Pending {
    /// Gets a `Return` with JSON, or a failure.
    pub reply: Port,
    /// Gets a `Return` when a node has the order. It only closes if the node knows of no orders.
    pub side: Port,
}

impl Order {
    /// For [`crate::shard::Node::call_object`]. An order about a whole node is addressed to any object that it owns.
    pub fn to_call(&self, mut object: ObjectAddress) -> (ObjectCall, Pending) {
        let ((reply, far_reply), (side, far_side)) = (Port::pair(), Port::pair());
        let body = Payload::Text(serde_json::to_string(self).expect("an order is plain JSON"));
        let message = Message { body, ports: [far_reply, far_side].into(), ..Message::new(Kind::Call) };
        object.key.facet = ORDER_FACET;
        let call = ObjectCall { object, resets_seen: 0, depth: ORDER_DEPTH, from_object: false, message };
        (call, Pending { reply, side })
    }
}

impl ObjectCall {
    pub(in crate::shard) fn is_order(&self) -> bool {
        self.depth == ORDER_DEPTH
    }
}
