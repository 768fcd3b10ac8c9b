//! What the cluster's threads tell each other.

use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::{FxHashMap, FxHashSet};
use solid_protocol::{NamespaceId, Partition};

#[derive(Default)]
pub struct Signals {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub struct State {
    /// The steward should look at the store now.
    pub is_poked: bool,
    pub is_retired: bool,
    pub is_leaving: bool,
    /// The classes whose objects this node is to run.
    pub offer: Vec<NamespaceId>,
    /// How many partitions it should hold of each class that some node offers. `None` until the store has `offer`.
    pub quotas: Option<FxHashMap<NamespaceId, usize>>,
    /// How many the placement gives it.
    pub holdings: FxHashMap<NamespaceId, usize>,
    /// Given up by the mover, and still this node's in the store.
    pub released: FxHashSet<Partition>,
    /// As of the steward's last look.
    pub live_members: usize,
    pub gone_members: usize,
    /// The last attempt to renew the lease, or to join, did not reach the store.
    pub is_cut_off: bool,
    pub lost_leases: u64,
}

impl Signals {
    pub fn read(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn change<T>(&self, edit: impl FnOnce(&mut State) -> T) -> T {
        let edited = edit(&mut self.state.lock());
        self.changed.notify_all();
        edited
    }

    pub fn poke(&self) {
        self.change(|state| state.is_poked = true);
    }

    /// Says whether it came to that within `limit`.
    pub fn wait_until(&self, limit: Duration, mut is_met: impl FnMut(&mut State) -> bool) -> bool {
        !self.changed.wait_while_for(&mut self.state.lock(), |state| !is_met(state), limit).timed_out()
    }
}
