//! What the shards of one process share: the way to each other, and the durable state.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use solid_protocol::{Message, ObjectKey};

use super::inbox::{Inbox, Mail};
use crate::durability::Durability;

#[derive(Clone, Debug)]
pub struct Limits {
    /// How many calls may wait for one object. Further ones fail as `overloaded`.
    pub mailbox_depth: usize,
    /// How long an object with nothing under way stays in memory.
    pub idle_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { mailbox_depth: 50_000, idle_time: Duration::from_secs(10) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectAddress {
    pub key: ObjectKey,
    pub name: Option<Arc<str>>,
}

pub struct ObjectCall {
    pub object: ObjectAddress,
    /// [`Node::reset_count`] at the stub's first call. A later reset of the object has broken the stub.
    pub resets_seen: u64,
    pub message: Message,
}

pub struct Node {
    pub(super) durability: Arc<Durability>,
    pub(super) limits: Limits,
    inboxes: Box<[Arc<Inbox>]>,
    resets: AtomicU64,
}

impl Node {
    /// Each of the `threads` is to run one [`super::Scheduler`].
    pub fn new(durability: Arc<Durability>, threads: usize, limits: Limits) -> Arc<Self> {
        let inboxes = (0..threads).map(|_| Arc::default()).collect();
        Arc::new(Self { durability, limits, inboxes, resets: AtomicU64::new(0) })
    }

    /// Hands a request from outside to the Worker on `thread`.
    pub fn call_worker(&self, thread: usize, message: Message) {
        self.inboxes[thread].post(Mail::WorkerCall { entrypoint: String::new(), message });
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
