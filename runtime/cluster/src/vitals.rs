//! What an operator's probes ask of the cluster. It is what the node last learned, so it never waits for the store.

use solid_protocol::NamespaceId;

use crate::Cluster;

pub struct Vitals {
    pub live_members: usize,
    /// Expired or buried, and not yet removed.
    pub gone_members: usize,
    pub reaches_store: bool,
    pub lost_leases: u64,
    /// Calls that wait here for their object to have an owner.
    pub held_calls: usize,
    /// How many this node owns of each class.
    pub partitions: Vec<(NamespaceId, usize)>,
}

impl Cluster {
    pub fn vitals(&self) -> Vitals {
        let held_calls = self.parts.router.held_calls();
        let state = self.parts.signals.read();
        let lacking = state.offer.iter().filter(|namespace| !state.holdings.contains_key(namespace));
        let owned = state.holdings.iter().map(|(namespace, count)| (*namespace, *count));
        Vitals {
            live_members: state.live_members,
            gone_members: state.gone_members,
            reaches_store: !state.is_cut_off,
            lost_leases: state.lost_leases,
            held_calls,
            partitions: lacking.map(|namespace| (*namespace, 0)).chain(owned).collect(),
        }
    }
}
