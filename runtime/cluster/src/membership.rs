//! This process as one member after another: it joins, renews its lease, and when that is lost forgets all and joins
//! again under a new number. There is no other way back, so a node that was away never acts on what it knew before.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use solid_engine::durability::{DurabilityError, LeaseTime};
use solid_engine::store::{NodeId, StoreError};
use solid_protocol::Failure;

use crate::Parts;
use crate::mover::Mover;
use crate::steward::Steward;

const RENEWALS_PER_LEASE: u32 = 6;
const REJOIN_PAUSE: Duration = Duration::from_millis(200);

/// The node's own idea of its lease is shorter than the store's, in case their clocks run at different rates.
fn own_length(parts: &Parts) -> Duration {
    parts.settings.lease * 9 / 10
}

fn note_contact<T>(parts: &Parts, outcome: Result<T, StoreError>) -> Result<T, StoreError> {
    parts.signals.read().is_cut_off = !matches!(outcome, Ok(_) | Err(StoreError::Fenced));
    outcome
}

pub fn join(parts: &Parts) -> Result<NodeId, StoreError> {
    let asked = LeaseTime::now();
    let id = note_contact(parts, parts.store.join(&parts.settings.address, parts.settings.lease))?;
    parts.lease().begin(asked, own_length(parts));
    Ok(id)
}

/// Until the node leaves.
pub fn run(parts: &Arc<Parts>, mut id: NodeId) -> Result<(), DurabilityError> {
    let mut former_ids = Vec::new();
    loop {
        if let Some(left) = serve_term(parts, id, &former_ids) {
            return left;
        }
        tracing::warn!("Node {} has lost its lease, and its objects with it. Joining again.", id.0);
        former_ids.push(id);
        parts.signals.read().lost_leases += 1;
        // The steward or the mover may have opened partitions since the renewer closed them.
        withdraw(parts);
        parts.node.durability.abandon();
        let Some(next) = rejoin(parts) else { return Ok(()) };
        tracing::info!("Joined the cluster again, as node {}", next.0);
        id = next;
    }
}

/// `None` if the lease was lost.
fn serve_term(parts: &Arc<Parts>, id: NodeId, former_ids: &[NodeId]) -> Option<Result<(), DurabilityError>> {
    thread::scope(|scope| {
        let spawn = |name: &str, work: fn(&Parts)| {
            let builder = thread::Builder::new().name(name.into());
            builder.spawn_scoped(scope, move || work(parts)).expect("a thread can be started")
        };
        spawn("lease", renew);
        let mover = spawn("mover", |parts| Mover::new(parts).run());
        Steward::new(parts, id, former_ids).run();
        let is_leaving = parts.signals.read().is_leaving && parts.lease().is_live();
        if !is_leaving {
            end_lease(parts);
        }
        mover.join().expect("a panic ends the process");
        let left = is_leaving.then(|| leave(parts, id));
        end_lease(parts);
        left
    })
}

fn renew(parts: &Parts) {
    let mut pause = parts.settings.lease / RENEWALS_PER_LEASE;
    while !parts.signals.wait_until(pause, |_| !parts.lease().is_live()) && parts.lease().is_live() {
        let asked = LeaseTime::now();
        pause = parts.settings.lease / RENEWALS_PER_LEASE;
        match note_contact(parts, parts.store.renew()) {
            Ok(()) => parts.lease().extend(asked, own_length(parts)),
            Err(StoreError::Fenced) => break,
            Err(error) => {
                tracing::debug!("A renewal failed: {error}");
                pause /= 4;
            }
        }
    }
    // The steward may be waiting for the store, and callers should not.
    withdraw(parts);
}

fn end_lease(parts: &Parts) {
    parts.signals.change(|_| parts.lease().lose());
}

fn withdraw(parts: &Parts) {
    parts.reception.close_all();
    parts.node.abandon_objects();
    parts.signals.change(|state| {
        (state.quotas, state.holdings, state.released) = Default::default();
    });
}

/// `None` if the node is to leave instead.
fn rejoin(parts: &Parts) -> Option<NodeId> {
    let mut last_error = String::new();
    while !parts.signals.read().is_leaving {
        match join(parts) {
            Ok(id) => {
                parts.router.set_outage(None);
                return Some(id);
            }
            Err(error) if error.to_string() != last_error => {
                last_error = error.to_string();
                tracing::error!("Cannot use the store, and will keep trying: {error}");
                // The cause may name hosts and users, and Workers code often shows its errors to clients.
                let cause =
                    Failure::error("Durable Objects are unavailable, because this server cannot reach its store.");
                parts.router.set_outage(Some(cause.with(Failure::RETRYABLE)));
            }
            Err(_) => {}
        }
        parts.signals.wait_until(REJOIN_PAUSE, |state| state.is_leaving);
    }
    None
}

/// With its journal folded and its row gone, what the node still holds is free at once.
fn leave(parts: &Parts, id: NodeId) -> Result<(), DurabilityError> {
    parts.reception.close_all();
    parts.node.durability.shutdown()?;
    parts.lease().lose();
    parts.store.remove(id)?;
    parts.reception.open([]);
    parts.reception.wait_for_callers_to_hang_up();
    Ok(())
}
