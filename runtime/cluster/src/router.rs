//! The caller's side: takes each call to its object's owner, in order, or holds it while there is none.
//!
//! Owners announce what they serve, and close a partition only once every caller has heard. So a call is never passed
//! on or sent again, and waits nowhere but here, which keeps the order of calls while an object moves.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use solid_engine::shard::{self, Node, ObjectCall, overloaded, refuse};
use solid_peer::Link;
use solid_protocol::{Failure, NamespaceId, Partition};
use solid_telemetry::meters;

use crate::notes::{self, Callers, Serving};

pub struct Router {
    node: Arc<Node>,
    /// How long a call waits for an owner.
    patience: Duration,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    own: Serving,
    /// By the number of the link. The latest to announce comes last.
    peers: Vec<(u64, Link, Serving)>,
    /// Oldest first. None of them has a route.
    held: VecDeque<(Instant, ObjectCall)>,
    /// Why waiting is no use.
    outage: Option<Failure>,
}

impl Table {
    /// With no link, it is this node's. A stalled node still seems to serve what it has lost, so later claims win.
    fn route(&self, partition: Partition) -> Option<(Option<&Link>, Callers)> {
        let peers = self.peers.iter().rev().map(|(_, link, serving)| (Some(link), serving));
        [(None, &self.own)].into_iter().chain(peers).find_map(|(link, serving)| Some((link, *serving.get(&partition)?)))
    }

    /// Of the peer that [`Self::route`] gives.
    fn takes_traces(&self, partition: Partition) -> bool {
        let owner = self.peers.iter().rev().find(|(.., serving)| serving.contains_key(&partition));
        owner.is_some_and(|(.., serving)| serving.contains_key(&notes::TAKES_TRACES))
    }
}

impl shard::Router for Router {
    fn route(&self, call: ObjectCall) {
        let Some(call) = self.send(&self.table.read(), call) else { return };
        let mut table = self.table.write();
        let Some(call) = self.send(&table, call) else { return };
        match table.outage.clone() {
            Some(cause) => refuse(call.message, cause),
            None if table.held.len() >= self.node.limits.mailbox_depth => refuse(call.message, overloaded()),
            None => table.held.push_back((Instant::now(), call)),
        }
    }
}

impl Router {
    pub fn new(node: Arc<Node>, patience: Duration) -> Self {
        Self { node, patience, table: RwLock::default() }
    }

    pub fn set_own(&self, serving: Serving) {
        self.change(|table| table.own = serving);
    }

    /// Once this returns, every call that went by the link's earlier announcement is on its way.
    pub fn set_peer(&self, number: u64, announced: Option<(Link, Serving)>) {
        self.change(|table| {
            table.peers.retain(|(other, ..)| *other != number);
            table.peers.extend(announced.map(|(link, serving)| (number, link, serving)));
        });
    }

    /// While there is an outage, calls with no route fail at once.
    pub fn set_outage(&self, outage: Option<Failure>) {
        let mut table = self.table.write();
        if let Some(cause) = &outage {
            table.held.drain(..).for_each(|(_, call)| refuse(call.message, cause.clone()));
        }
        table.outage = outage;
    }

    pub fn fail_overdue_calls(&self) {
        let mut table = self.table.write();
        while let Some((_, call)) = table.held.pop_front_if(|(since, _)| since.elapsed() >= self.patience) {
            let cause = Failure::error(format_args!(
                "No node that this one can reach has served this Durable Object for {} s. The call was not delivered.",
                self.patience.as_secs()
            ));
            refuse(call.message, cause.with(Failure::RETRYABLE));
        }
    }

    pub fn held_calls(&self) -> usize {
        self.table.read().held.len()
    }

    pub fn reaches_all_of(&self, namespace: NamespaceId) -> bool {
        let table = self.table.read();
        (0..=u8::MAX)
            .all(|first_byte| matches!(table.route(Partition { namespace, first_byte }), Some((_, Callers::All))))
    }

    fn change(&self, edit: impl FnOnce(&mut Table)) {
        let table = &mut *self.table.write();
        edit(table);
        let held = std::mem::take(&mut table.held).into_iter();
        table.held = held.filter_map(|(since, call)| Some((since, self.send(table, call)?))).collect();
    }

    /// Gives the call back if it has no route.
    fn send(&self, table: &Table, call: ObjectCall) -> Option<ObjectCall> {
        match table.route(call.object.key.partition()) {
            Some((_, Callers::Objects)) if !call.from_object => return Some(call),
            None => return Some(call),
            Some((None, _)) => self.node.deliver(call),
            Some((Some(link), _)) if link.is_congested() => refuse(call.message, overloaded()),
            Some((Some(link), _)) => {
                meters().inspect(|meters| meters.forwarded_calls.inc());
                let parent = notes::trace_of(&call, || table.takes_traces(call.object.key.partition()));
                link.send(&notes::call(&call, parent), Some(call.message));
            }
        }
        None
    }
}
