//! Keeps this node in step with the store: buries the dead, deals out free partitions and takes up its own.
//!
//! Every node does all of this, and the store's compare-and-swap picks the one that succeeds. There is no leader.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use solid_engine::store::{Member, NodeId, Standing, StoreError};
use solid_protocol::{NamespaceId, Partition};

use crate::placement::{Placement, quota_of};
use crate::{ClusterError, Parts, peers, refresh};

const LOOKS_PER_LEASE: u32 = 15;
/// Many announcements at once make one look.
const LEAST_PAUSE: Duration = Duration::from_millis(2);

pub struct Steward<'a> {
    parts: &'a Arc<Parts>,
    id: NodeId,
    /// This process's earlier memberships, which need not be waited out.
    former_ids: &'a [NodeId],
    placement: Placement,
    /// Taken, and not yet released in the store.
    taken: FxHashSet<Partition>,
}

impl<'a> Steward<'a> {
    pub fn new(parts: &'a Arc<Parts>, id: NodeId, former_ids: &'a [NodeId]) -> Self {
        Self { parts, id, former_ids, placement: Placement::default(), taken: FxHashSet::default() }
    }

    pub fn run(mut self) {
        let mut last_error = None;
        while self.parts.is_in_service() {
            self.parts.signals.read().is_poked = false;
            let error = self.look().err().map(|error| error.to_string());
            if let Some(error) = error.as_ref().filter(|_| error != last_error && self.parts.lease().is_live()) {
                tracing::error!("Cannot keep up with the cluster, and will keep trying: {error}");
            }
            last_error = error;
            std::thread::sleep(LEAST_PAUSE);
            let pause = self.parts.settings.lease / LOOKS_PER_LEASE;
            self.parts.signals.wait_until(pause, |state| state.is_poked || state.is_leaving);
        }
    }

    fn look(&mut self) -> Result<(), ClusterError> {
        refresh(&mut self.placement, &*self.parts.store)?;
        let mut members = self.parts.store.members()?;
        let own: FxHashSet<_> = self.placement.owned_by(self.id).collect();
        let (offer, released) = {
            let state = self.parts.signals.read();
            (state.offer.clone(), state.released.clone())
        };
        let me = members.iter_mut().find(|member| member.id == self.id && !is_buried(member));
        // Only a store that has been rolled back takes a partition from a member.
        let Some(me) = me.filter(|_| self.taken.iter().all(|it| own.contains(it) || released.contains(it))) else {
            self.parts.lease().lose();
            return Err(StoreError::Fenced.into());
        };
        if me.namespaces != offer {
            self.parts.store.offer(&offer)?;
            me.namespaces.clone_from(&offer);
            self.parts.reception.open([]);
        }
        let others = members.iter().filter(|member| member.standing == Standing::Live).map(|member| &*member.address);
        peers::keep_links_to(self.parts, others.filter(|address| *address != self.parts.settings.address));

        self.deal(&members, &released)?;
        self.take_own()?;
        self.publish_quotas(&members, &offer);
        // One journal that cannot be folded must not keep the others waiting.
        let dead = members.iter().filter(|member| self.may_bury(member, &members));
        dead.map(|member| self.bury(member.id)).fold(Ok(()), Result::and)
    }

    fn deal(&mut self, members: &[Member], released: &FxHashSet<Partition>) -> Result<(), StoreError> {
        let Some(next) = self.placement.dealt(members, self.id, released) else { return Ok(()) };
        if self.parts.store.replace_placement(&next.encode())? {
            self.placement = next;
            self.taken.retain(|partition| !released.contains(partition));
            self.parts.signals.read().released.retain(|partition| !released.contains(partition));
            self.parts.reception.open([]);
        } else {
            self.parts.signals.poke();
        }
        Ok(())
    }

    fn take_own(&mut self) -> Result<(), ClusterError> {
        let new: Vec<_> = self.placement.owned_by(self.id).filter(|it| !self.taken.contains(it)).collect();
        if !new.is_empty() {
            self.parts.node.adopt_notes(&new)?;
            self.parts.node.schedule_alarms(self.parts.node.durability.take(&new)?);
            self.taken.extend(&new);
            self.parts.reception.open(new);
        }
        Ok(())
    }

    fn publish_quotas(&self, members: &[Member], offer: &[NamespaceId]) {
        let quota = |namespace| Some((namespace, quota_of(members, namespace, self.id)?));
        let quotas = self.placement.namespaces().chain(offer.iter().copied()).filter_map(quota).collect();
        let mut holdings = FxHashMap::default();
        self.taken.iter().for_each(|partition| *holdings.entry(partition.namespace).or_default() += 1);
        self.parts.signals.change(|state| {
            (state.quotas, state.holdings) = ((state.offer == offer).then_some(quotas), holdings);
            state.live_members = members.iter().filter(|member| member.standing == Standing::Live).count();
            state.gone_members = members.len() - state.live_members;
        });
    }

    fn may_bury(&self, member: &Member, members: &[Member]) -> bool {
        let is_at_work = |node| members.iter().any(|other| other.id == node && !is_buried(other));
        match member.standing {
            _ if member.id == self.id => false,
            Standing::Live => self.former_ids.contains(&member.id),
            Standing::Expired => true,
            Standing::Buried { executor } => executor == self.id || !is_at_work(executor),
        }
    }

    fn bury(&self, node: NodeId) -> Result<(), ClusterError> {
        let began = Instant::now();
        if self.parts.store.bury(node, self.former_ids.contains(&node))? {
            self.parts.node.durability.settle_estate(node)?;
            tracing::info!("Node {} is gone. Its objects were made free in {} ms", node.0, began.elapsed().as_millis());
            self.parts.signals.poke();
        }
        Ok(())
    }
}

fn is_buried(member: &Member) -> bool {
    matches!(member.standing, Standing::Buried { .. })
}
