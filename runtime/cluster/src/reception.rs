//! The owner's side: tells every caller what this node serves, and lets in only calls to that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustc_hash::{FxHashMap, FxHashSet};
use solid_engine::shard::{Node, ObjectCall, refuse};
use solid_peer::Link;
use solid_protocol::{Failure, Partition};
use solid_telemetry::{meters, tracer};

use crate::notes::{self, Callers, Serving};
use crate::router::Router;

/// A caller that takes longer to hear an announcement has its late calls refused.
const HEARING_TIME: Duration = Duration::from_secs(1);

pub struct Reception {
    node: Arc<Node>,
    router: Arc<Router>,
    state: Mutex<State>,
    heard: Condvar,
}

#[derive(Default)]
struct State {
    serving: Serving,
    /// No longer served, though some callers may not know yet.
    closing: FxHashSet<Partition>,
    announcements: u64,
    /// By the number of the link, with when it fell behind the announcements.
    callers: FxHashMap<u64, (Link, Option<Instant>)>,
}

impl State {
    fn announcement(&self) -> Vec<u8> {
        let partitions = self.serving.iter().map(|(partition, callers)| (*partition, *callers));
        notes::serving(self.announcements, partitions.chain(tracer().map(|_| (notes::TAKES_TRACES, Callers::All))))
    }
}

impl Reception {
    pub fn new(node: Arc<Node>, router: Arc<Router>) -> Self {
        Self { node, router, state: Mutex::default(), heard: Condvar::new() }
    }

    pub fn serving(&self) -> Serving {
        self.state.lock().serving.clone()
    }

    /// With no partitions, this only makes the peers look at the store.
    pub fn open(&self, partitions: impl IntoIterator<Item = Partition>) {
        let mut state = self.state.lock();
        state.serving.extend(partitions.into_iter().map(|partition| (partition, Callers::All)));
        self.announce(&mut state);
    }

    /// `None` closes a partition. Afterwards, each call that these changes would keep out is in a shard's inbox, or
    /// will be refused.
    pub fn restrict(&self, changes: &[(Partition, Option<Callers>)]) {
        let mut state = self.state.lock();
        for (partition, callers) in changes {
            match callers {
                Some(callers) => _ = state.serving.insert(*partition, *callers),
                None => _ = (state.serving.remove(partition), state.closing.insert(*partition)),
            }
        }
        self.announce(&mut state);
        let deadline =
            |state: &State| Some(state.callers.values().filter_map(|(_, behind)| *behind).max()? + HEARING_TIME);
        while deadline(&state).is_some_and(|deadline| !self.heard.wait_until(&mut state, deadline).timed_out()) {}
        state.closing.clear();
    }

    pub fn close_all(&self) {
        let mut state = self.state.lock();
        state.serving.clear();
        self.announce(&mut state);
    }

    fn announce(&self, state: &mut State) {
        state.announcements += 1;
        let announcement = state.announcement();
        for (link, behind_since) in state.callers.values_mut() {
            link.send(&announcement, None);
            behind_since.get_or_insert_with(Instant::now);
        }
        self.router.set_own(state.serving.clone());
    }

    pub fn add_caller(&self, number: u64, link: Link) {
        let mut state = self.state.lock();
        link.send(&state.announcement(), None);
        state.callers.insert(number, (link, Some(Instant::now())));
    }

    pub fn remove_caller(&self, number: u64) {
        self.state.lock().callers.remove(&number);
        self.heard.notify_all();
    }

    pub fn caller_heard(&self, number: u64, announcement: u64) {
        let mut state = self.state.lock();
        if announcement == state.announcements
            && let Some((_, behind_since)) = state.callers.get_mut(&number)
        {
            *behind_since = None;
            self.heard.notify_all();
        }
    }

    /// A process that ends first could lose the last replies to a TCP reset.
    pub fn wait_for_callers_to_hang_up(&self) {
        self.heard.wait_while_for(&mut self.state.lock(), |state| !state.callers.is_empty(), HEARING_TIME);
    }

    pub fn receive(&self, call: ObjectCall) {
        meters().inspect(|meters| meters.received_calls.inc());
        let (state, partition) = (self.state.lock(), call.object.key.partition());
        if state.serving.contains_key(&partition) || state.closing.contains(&partition) {
            return self.node.deliver(call);
        }
        let reason = if self.node.durability.lease().is_live() {
            "This Durable Object has moved to another server."
        } else {
            "This Durable Object's server has lost its lease in the store."
        };
        let cause = Failure::error(format_args!("{reason} The call was not delivered."));
        refuse(call.message, cause.with(Failure::RETRYABLE));
    }
}
