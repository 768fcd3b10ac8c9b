//! Which node owns which objects, and the way of a call to its owner. `docs/cluster.md` tells the whole story.
//!
//! The store does all the agreeing. What nodes tell each other only says where to send a call: if it is wrong, the call
//! fails, and the lease and the store's fence still keep each object to one owner.

mod membership;
mod mover;
mod notes;
mod peers;
mod placement;
mod reception;
mod router;
mod signals;
mod stamps;
mod steward;
mod vitals;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use solid_engine::durability::{DurabilityError, Lease};
use solid_engine::shard::Node;
use solid_engine::store::{Member, NodeId, SharedStore, StoreError};
use solid_protocol::{NamespaceId, Partition};

use crate::peers::Peers;
use crate::placement::{PARTITIONS_PER_CLASS, Placement};
use crate::reception::Reception;
use crate::router::Router;
use crate::signals::{Signals, State};
pub use crate::vitals::Vitals;

/// How long a call waits for an owner, beyond the lease that a dead one has left.
const PATIENCE: Duration = Duration::from_secs(7);
const ROUTE_CHECK_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("the store failed: {0}")]
    Store(#[from] StoreError),
    #[error(transparent)]
    Durability(#[from] DurabilityError),
    #[error("the store's placement of objects cannot be read: {0}")]
    Placement(#[from] serde_json::Error),
    #[error("cannot listen for peers: {0}")]
    Peers(#[from] std::io::Error),
}

/// The partitions that belong to a member. A dead one counts until its journal has been folded.
pub type Owners = BTreeMap<Partition, NodeId>;

pub struct Settings {
    /// Where peers reach this node.
    pub address: String,
    pub lease: Duration,
}

/// This process's place in a cluster.
pub struct Cluster {
    parts: Arc<Parts>,
    /// The number that it first joined under.
    pub first_id: NodeId,
    membership: Mutex<Option<JoinHandle<Result<(), DurabilityError>>>>,
}

struct Parts {
    settings: Settings,
    store: Arc<dyn SharedStore>,
    node: Arc<Node>,
    router: Arc<Router>,
    reception: Reception,
    peers: Peers,
    signals: Signals,
}

impl Parts {
    fn lease(&self) -> &Lease {
        self.node.durability.lease()
    }

    fn is_in_service(&self) -> bool {
        self.lease().is_live() && !self.signals.read().is_leaving
    }
}

impl Cluster {
    /// `node`'s durability must have been opened on `store`. It runs no objects until it is given an [`Self::offer`].
    pub fn join(
        store: Arc<dyn SharedStore>,
        node: Arc<Node>,
        listener: TcpListener,
        settings: Settings,
    ) -> Result<Self, ClusterError> {
        let router = Arc::new(Router::new(node.clone(), settings.lease + PATIENCE));
        node.route_through(router.clone());
        let (reception, peers) = (Reception::new(node.clone(), router.clone()), Peers::new(&store.secret()?)?);
        let parts = Arc::new(Parts { settings, store, node, router, reception, peers, signals: Signals::default() });
        peers::listen(&parts, listener)?;
        let first_id = membership::join(&parts)?;
        let running = parts.clone();
        let membership =
            thread::Builder::new().name("steward".into()).spawn(move || membership::run(&running, first_id));
        Ok(Self { parts, first_id, membership: Some(membership.map_err(DurabilityError::Thread)?).into() })
    }

    /// Asks for a share of the objects of these classes, and gives those of any other to the nodes that offer them.
    pub fn offer(&self, mut namespaces: Vec<NamespaceId>) {
        namespaces.sort_unstable();
        self.parts.signals.change(|state| {
            if !state.is_retired {
                (state.offer, state.quotas, state.is_poked) = (namespaces, None, true);
            }
        });
    }

    /// Offers nothing from now on, and waits until other nodes have all that they can take.
    pub fn retire(&self, limit: Duration) {
        self.parts.signals.change(|state| {
            (state.offer, state.quotas, state.is_poked, state.is_retired) = (Vec::new(), None, true, true);
        });
        self.wait_for_share(limit);
    }

    /// Waits until this node holds just its share, and can reach every object of the classes that some node offers.
    pub fn wait_for_share(&self, limit: Duration) {
        let deadline = Instant::now() + limit;
        let holding = |state: &State, namespace| state.holdings.get(&namespace).copied().unwrap_or(0);
        let mut namespaces = Vec::new();
        self.parts.signals.wait_until(limit, |state| {
            let Some(quotas) = &state.quotas else { return !self.parts.lease().is_live() };
            namespaces = quotas.keys().copied().collect();
            quotas.iter().all(|(namespace, quota)| holding(state, *namespace) == *quota)
        });
        while Instant::now() < deadline && !namespaces.iter().all(|it| self.parts.router.reaches_all_of(*it)) {
            thread::sleep(ROUTE_CHECK_INTERVAL);
        }
    }

    /// As the store has them now.
    pub fn owners(&self) -> Result<Owners, ClusterError> {
        let mut placement = Placement::default();
        refresh(&mut placement, &*self.parts.store)?;
        let members = self.parts.store.members()?;
        let owned = |member: &Member| Vec::from_iter(placement.owned_by(member.id).map(|it| (it, member.id)));
        Ok(members.iter().flat_map(owned).collect())
    }

    /// For once no more code runs here. If it fails nothing is lost: the lease runs out, as if the node had died.
    pub fn leave(&self) -> Result<(), DurabilityError> {
        self.parts.signals.change(|state| state.is_leaving = true);
        self.membership.lock().take().map_or(Ok(()), |thread| thread.join().expect("a panic ends the process"))
    }
}

/// A process that fails to start should not keep the others waiting for its lease.
impl Drop for Cluster {
    fn drop(&mut self) {
        _ = self.leave();
    }
}

pub struct NodeReport {
    pub member: Member,
    /// Of all partitions, from 0 to 1.
    pub share: f64,
}

/// Lists the cluster without joining it.
pub fn describe(store: &dyn SharedStore) -> Result<Vec<NodeReport>, ClusterError> {
    let mut placement = Placement::default();
    refresh(&mut placement, store)?;
    let total = (placement.namespaces().count() * PARTITIONS_PER_CLASS).max(1) as f64;
    let report = |member: Member| NodeReport { share: placement.owned_by(member.id).count() as f64 / total, member };
    Ok(store.members()?.into_iter().map(report).collect())
}

fn refresh(placement: &mut Placement, store: &dyn SharedStore) -> Result<(), ClusterError> {
    if let Some(row) = store.placement(placement.version)? {
        *placement = Placement::decode(row)?;
    }
    Ok(())
}
