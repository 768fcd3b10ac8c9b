//! What the shards of one process share: the way to each other, and the durable state.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use solid_protocol::{Message, ObjectKey};

use super::Limits;
use super::inbox::{Inbox, Mail};
use super::watchdog::Watchdog;
use crate::durability::Durability;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectAddress {
    pub key: ObjectKey,
    pub name: Option<Arc<str>>,
}

pub struct ObjectCall {
    pub object: ObjectAddress,
    /// [`Node::reset_count`] at the stub's first call. A later reset of the object has broken the stub.
    pub resets_seen: u64,
    /// How many calls lead to this one, itself included.
    pub depth: u16,
    pub message: Message,
}

pub struct Node {
    pub(super) durability: Arc<Durability>,
    pub limits: Limits,
    pub(super) resident_objects_per_thread: usize,
    pub(super) watchdog: Arc<Watchdog>,
    inboxes: Box<[Arc<Inbox>]>,
    resets: AtomicU64,
}

impl Node {
    /// Each of the `threads` is to run one [`super::Scheduler`].
    pub fn new(durability: Arc<Durability>, threads: usize, limits: Limits) -> std::io::Result<Arc<Self>> {
        let inboxes = (0..threads).map(|_| Arc::default()).collect();
        let watchdog = Watchdog::start(limits.memory_bytes)?;
        let resident_objects_per_thread = limits.resident_objects.div_ceil(threads);
        Ok(Arc::new(Self { durability, limits, resident_objects_per_thread, watchdog, inboxes, resets: 0.into() }))
    }

    /// Hands a request from outside to the Worker on `thread`.
    pub fn call_worker(&self, thread: usize, message: Message) {
        self.inboxes[thread].post(Mail::WorkerCall { entrypoint: String::new(), depth: 0, message });
    }

    pub fn call_object(&self, call: ObjectCall) {
        self.inboxes[self.home_of(&call.object.key)].post(Mail::ObjectCall(call));
    }

    /// How many objects have been reset so far.
    pub fn reset_count(&self) -> u64 {
        self.resets.load(Ordering::Acquire)
    }

    pub(super) fn count_reset(&self) -> u64 {
        self.resets.fetch_add(1, Ordering::AcqRel) + 1
    }

    /// An object only ever lives on one thread, which is what makes its instance the only one in the process.
    pub(super) fn home_of(&self, key: &ObjectKey) -> usize {
        (key.id.spread() % self.inboxes.len() as u64) as usize
    }

    pub(super) fn inbox(&self, thread: usize) -> &Arc<Inbox> {
        &self.inboxes[thread]
    }
}
