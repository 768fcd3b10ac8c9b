//! What the shards of one process share: the way to each other, and the durable state.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use solid_protocol::{Message, ObjectKey};

use super::Limits;
use super::inbox::{Inbox, Mail};
use super::usage::Board;
use super::watchdog::Watchdog;
use crate::durability::Durability;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectAddress {
    pub key: ObjectKey,
    pub name: Option<Arc<str>>,
}

pub struct ObjectCall {
    pub object: ObjectAddress,
    /// [`Node::stamp_stub`] at the stub's first call. A later reset of the object has broken the stub.
    pub resets_seen: u64,
    /// How many calls lead to this one, itself included.
    pub depth: u16,
    /// Rather than from a Worker's request.
    pub from_object: bool,
    pub message: Message,
}

/// Takes each call to the node that owns its object, and there to [`Node::deliver`]. It never blocks.
pub trait Router: Send + Sync {
    fn route(&self, call: ObjectCall);
}

pub struct Node {
    pub durability: Arc<Durability>,
    pub limits: Limits,
    pub(super) resident_objects_per_thread: usize,
    pub(super) watchdog: Arc<Watchdog>,
    pub(super) board: Board,
    pub(super) inboxes: Box<[Arc<Inbox>]>,
    /// Only in a cluster.
    router: OnceLock<Arc<dyn Router>>,
    /// Counts resets, and in a cluster the first calls of stubs too, so that other nodes can tell those apart.
    clock: AtomicU64,
    last_reset: AtomicU64,
}

impl Node {
    /// Each of the `threads` is to run one [`super::Scheduler`].
    pub fn new(durability: Arc<Durability>, threads: usize, limits: Limits) -> std::io::Result<Arc<Self>> {
        let inboxes = (0..threads).map(|_| Arc::default()).collect();
        let watchdog = Watchdog::start(limits.memory_bytes)?;
        let resident_objects_per_thread = limits.resident_objects.div_ceil(threads);
        Ok(Arc::new(Self {
            durability,
            limits,
            resident_objects_per_thread,
            watchdog,
            board: Board::default(),
            inboxes,
            router: OnceLock::new(),
            clock: 0.into(),
            last_reset: 0.into(),
        }))
    }

    /// Hands a request from outside to the first Worker, on `thread`.
    pub fn call_worker(&self, thread: usize, message: Message) {
        self.inboxes[thread].post(Mail::WorkerCall { worker: 0, entrypoint: String::new(), depth: 0, message });
    }

    pub fn route_through(&self, router: Arc<dyn Router>) {
        assert!(self.router.set(router).is_ok(), "a node is in one cluster");
    }

    pub fn call_object(&self, call: ObjectCall) {
        match self.router.get() {
            Some(router) => router.route(call),
            None => self.deliver(call),
        }
    }

    /// For an object that this node owns.
    pub fn deliver(&self, call: ObjectCall) {
        self.inboxes[self.home_of(&call.object.key)].post(Mail::ObjectCall(call));
    }

    /// A number that is no less than that of any reset so far, and less than that of any later one.
    pub fn stamp_stub(&self) -> u64 {
        if self.router.get().is_some() { self.tick() } else { self.last_reset() }
    }

    pub fn last_reset(&self) -> u64 {
        self.last_reset.load(Ordering::Acquire)
    }

    pub(super) fn count_reset(&self) -> u64 {
        let number = self.tick();
        self.last_reset.fetch_max(number, Ordering::AcqRel);
        number
    }

    pub(super) fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::AcqRel) + 1
    }

    /// An object only ever lives on one thread, which is what makes its instance the only one in the process.
    pub(super) fn home_of(&self, key: &ObjectKey) -> usize {
        (key.id.spread() % self.inboxes.len() as u64) as usize
    }

    pub(super) fn inbox(&self, thread: usize) -> &Arc<Inbox> {
        &self.inboxes[thread]
    }
}
