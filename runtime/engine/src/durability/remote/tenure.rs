//! Which partitions this node may load objects of: taking them, giving them up, and losing them all with the lease.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use solid_protocol::{ObjectKey, Partition};
use tokio::sync::oneshot;

use super::fetch::{Fetched, Job};
use super::{Remote, settle_estate};
use crate::durability::ledger::{Account, Ledger};
use crate::durability::{Alarm, Durability, DurabilityError, JournalError, history};
use crate::store::{NodeId, ObjectRow};

const SETTLING_CHECK_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub(super) struct Holding {
    /// Differs each time that the partition is taken.
    pub number: u64,
    /// Whether the filter of known objects has all of the partition's.
    pub is_learned: bool,
}

#[derive(Default)]
pub(in crate::durability) struct Holdings {
    partitions: FxHashMap<Partition, Holding>,
    last_number: u64,
    /// Objects whose file a loader is working on, and the loads that wait for it. None of them has an account.
    pub(super) busy: FxHashMap<ObjectKey, Vec<oneshot::Sender<Fetched>>>,
}

impl Holdings {
    pub(super) fn of(&self, key: ObjectKey) -> Option<Holding> {
        self.partitions.get(&key.partition()).copied()
    }

    pub fn has(&self, key: ObjectKey) -> bool {
        self.of(key).is_some()
    }

    pub(super) fn mark_learned(&mut self, partition: Partition, number: u64) {
        if let Some(holding) = self.partitions.get_mut(&partition).filter(|holding| holding.number == number) {
            holding.is_learned = true;
        }
    }

    pub(super) fn end_busy(&mut self, key: ObjectKey, outcome: Fetched) {
        self.busy.remove(&key).into_iter().flatten().for_each(|waiting| _ = waiting.send(outcome.clone()));
    }
}

/// These are for a node of a cluster.
impl Durability {
    fn remote(&self) -> &Remote {
        self.shared.remote.as_ref().expect("only a cluster deals in partitions")
    }

    /// Whether objects' files are only a cache, so that loading an object again mends it.
    pub fn is_shared(&self) -> bool {
        self.shared.remote.is_some()
    }

    /// Starts to hold partitions that the store has as this node's, and returns their alarms.
    pub fn take(&self, partitions: &[Partition]) -> Result<Vec<Alarm>, DurabilityError> {
        history::before_taking(&self.shared)?;
        let mut partitions = partitions.to_vec();
        partitions.sort_unstable();
        let mut alarms = Vec::new();
        for class in partitions.chunk_by(|left, right| left.namespace == right.namespace) {
            let first_bytes: Vec<_> = class.iter().map(|partition| partition.first_byte).collect();
            let rows = self.remote().store.alarms_in(class[0].namespace, &first_bytes)?.into_iter();
            alarms.extend(rows.filter_map(|(key, ObjectRow { name, alarm_ms, .. })| Some((key, name, alarm_ms?))));
        }
        let holdings = &mut self.shared.ledger.lock().holdings;
        holdings.last_number += 1;
        let holding = Holding { number: holdings.last_number, is_learned: false };
        holdings.partitions.extend(partitions.iter().map(|partition| (*partition, holding)));
        self.remote().fetches.push(Job::Learn(partitions, holding.number));
        Ok(alarms)
    }

    /// Stops holding partitions whose objects have left memory. Once this succeeds, the journal has nothing of theirs,
    /// all their commits have been reported, and another node may take them. It can be tried again.
    pub fn give_up(&self, partitions: &FxHashSet<Partition>) -> Result<(), DurabilityError> {
        let is_leaving = |key: &ObjectKey| partitions.contains(&key.partition());
        self.shared.ledger.lock().holdings.partitions.retain(|partition, _| !partitions.contains(partition));
        let any_account = |test: fn(&Account) -> bool| {
            self.shared.ledger.lock().objects.iter().any(|(key, account)| is_leaving(key) && test(account))
        };
        while any_account(|account| account.session.entries_in_flight > 0) {
            if !self.shared.lease.is_live() {
                return Err(DurabilityError::LeaseLost);
            }
            std::thread::sleep(SETTLING_CHECK_INTERVAL);
        }
        let settling = self.shared.queue.settling.lock();
        for (_, account) in self.shared.ledger.lock().objects.iter_mut().filter(|(key, _)| is_leaving(key)) {
            account.session.failure.get_or_insert_with(|| Arc::new(JournalError::LeaseLost));
        }
        drop(settling);
        if any_account(Account::awaits_checkpoint) {
            self.checkpoint()?;
        }
        forget(&mut self.shared.ledger.lock(), is_leaving);
        Ok(())
    }

    /// Drops all that this node knows of its objects, once its lease is lost. Its journal is left to an executor.
    pub fn abandon(&self) {
        let _no_checkpoint = self.shared.checkpoints.running.lock();
        let _no_commit = self.shared.queue.settling.lock();
        let mut ledger = self.shared.ledger.lock();
        ledger.holdings.partitions.clear();
        forget(&mut ledger, |_| true);
        ledger.last_batch = 0;
        self.shared.backlog.remove(std::mem::take(&mut ledger.journal_bytes));
        self.shared.backlog.set_checkpoint_failure(None);
        self.remote().cache.distrust_all();
    }

    /// See [`settle_estate`].
    pub fn settle_estate(&self, node: NodeId) -> Result<(), DurabilityError> {
        settle_estate(&*self.remote().store, node, self.shared.options.history, &self.shared.folder.path)
    }
}

fn forget(ledger: &mut Ledger, is_unwanted: impl Fn(&ObjectKey) -> bool) {
    for (_, Account { session, .. }) in ledger.objects.extract_if(|key, _| is_unwanted(key)) {
        session.image.supersede();
        session.waiting.into_iter().for_each(std::task::Waker::wake);
    }
}
