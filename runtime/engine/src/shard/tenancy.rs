//! What a cluster asks of the shards, as partitions come and go.

use std::sync::{Arc, mpsc};

use rustc_hash::{FxHashMap, FxHashSet};
use solid_protocol::{Failure, ObjectKey, Partition};
use solid_storage::ImageHandle;

use super::alarm_schedule::RunOutcome;
use super::inbox::Mail;
use super::{ContextId, Node, ObjectAddress, Shard, Work};
use crate::durability::Alarm;

/// The most that moving each partition would cut short. Those with nothing under way may be absent.
pub type Survey = FxHashMap<Partition, Work>;

pub(super) fn no_longer_owned() -> Failure {
    Failure::error("Durable Object reset because this server no longer owns it: its lease in the store has ended.")
        .with(Failure::OBJECT_RESET | Failure::RETRYABLE)
}

impl Node {
    /// Schedules the alarms of partitions that this node has taken.
    pub fn schedule_alarms(&self, alarms: Vec<Alarm>) {
        let alarms = Arc::new(alarms);
        self.on_each_shard(move |shard| shard.schedule_own(&alarms));
    }

    /// Lets no alarm of `partitions` begin, and lets those of all others.
    pub fn hold_alarms(&self, partitions: FxHashSet<Partition>) {
        let partitions = Arc::new(partitions);
        self.on_each_shard(move |shard| {
            shard.held_partitions = partitions.clone();
            shard.retry_parked_alarms();
        });
    }

    /// Takes the objects of each of `partitions` out of memory, if they have no more work than is given for it, and
    /// closes their sockets. Each shard then reports what it has left, in any partition.
    pub fn vacate(&self, partitions: FxHashMap<Partition, Work>) -> mpsc::Receiver<Survey> {
        let (partitions, (report, reports)) = (Arc::new(partitions), mpsc::channel());
        self.on_each_shard(move |shard| {
            shard.vacate(&partitions);
            _ = report.send(shard.survey());
        });
        reports
    }

    /// For partitions that have been vacated and given up.
    pub fn forget_alarms(&self, partitions: FxHashSet<Partition>) {
        let partitions = Arc::new(partitions);
        self.on_each_shard(move |shard| shard.forget_alarms(|key| partitions.contains(&key.partition())));
    }

    /// Ends the lease. No object in memory is ever heard from again, and all who wait on one are told so.
    pub fn abandon_objects(&self) {
        let term = self.durability.lease().end_term();
        self.on_each_shard(move |shard| shard.abandon(term));
    }

    pub(super) fn on_each_shard(&self, errand: impl Fn(&mut Shard) + Clone + Send + 'static) {
        self.inboxes.iter().for_each(|inbox| inbox.post(Mail::Errand(Box::new(errand.clone()))));
    }
}

impl Shard {
    pub(super) fn schedule_own(&mut self, alarms: &[Alarm]) {
        for (key, name, time_ms) in alarms {
            if Arc::ptr_eq(self.node.inbox(self.node.home_of(key)), &self.inbox) {
                self.alarms.set(ObjectAddress { key: *key, name: name.clone() }, Some(*time_ms));
            }
        }
    }

    /// An instance whose cached file has gone would otherwise fail every read for as long as it is called.
    pub(super) fn reset_if_cache_lost(&mut self, id: ContextId) {
        let image = self.instance(id).and_then(|instance| instance.store.as_ref()?.cached_image.as_ref());
        if image.is_some_and(ImageHandle::has_failed) {
            let cause = Failure::error("Durable Object reset because this server's copy of its storage was lost.");
            self.reset(id, cause.with(Failure::OBJECT_RESET | Failure::RETRYABLE), RunOutcome::Interrupted);
        }
    }

    fn vacate(&mut self, partitions: &FxHashMap<Partition, Work>) {
        let allowance = |key: &ObjectKey| partitions.get(&key.partition()).copied();
        let may_cut = |key: &ObjectKey, work| allowance(key).is_some_and(|allowed| work <= allowed);
        let moved = Failure::error("Durable Object reset because it moved to another server.")
            .with(Failure::OBJECT_RESET | Failure::RETRYABLE);
        // Facets end with their root.
        let roots = self.objects.iter().filter(|(key, id)| key.facet == 0 && may_cut(key, self.work_of(**id)));
        for id in roots.map(|(_, id)| *id).collect::<Vec<_>>() {
            self.discard(id, moved.clone(), RunOutcome::Interrupted);
        }
        if !partitions.is_empty() {
            self.hibernation.disconnect_unless(|key| allowance(key).is_none() || self.objects.contains_key(key));
        }
    }

    fn survey(&self) -> Survey {
        let running = self.objects.iter().map(|(key, id)| (key, self.work_of(*id)));
        let connected = self.hibernation.connected_objects().map(|key| (key, Work::Background));
        let noted = self.node.objects_with_unsettled_notes();
        let waiting = self.deferred.iter().map(|call| &call.object.key).chain(self.handovers.keys()).chain(&noted);
        let waiting = waiting.chain(&self.restores.under_way);
        let mut survey = Survey::default();
        for (key, work) in running.chain(connected).chain(waiting.map(|key| (key, Work::Answering))) {
            let most = survey.entry(key.partition()).or_insert(work);
            *most = work.max(*most);
        }
        survey
    }

    pub(super) fn forget_alarms(&mut self, is_unwanted: impl Fn(&ObjectKey) -> bool) {
        self.parked_alarms.retain(|key| !is_unwanted(key));
        self.forget_holds(&is_unwanted);
        self.alarms.forget(is_unwanted);
    }

    fn abandon(&mut self, term: u64) {
        for id in self.objects.values().copied().collect::<Vec<_>>() {
            self.break_output(id, no_longer_owned(), None);
        }
        for id in self.flushing.keys().copied().collect::<Vec<_>>() {
            self.break_output(id, no_longer_owned(), None);
        }
        self.hibernation = Default::default();
        self.forget_alarms(|_| true);
        self.held_partitions = Arc::default();
        self.term = term;
    }
}
