//! The crashes and failed commits that `solid:test` forces. Each strikes one object, whatever shares its batch.

use solid_protocol::{Failure, Kind, Message, ObjectKey, Port};

use super::alarm_schedule::RunOutcome;
use super::sending::Outgoing;
use super::{ContextId, Shard};
use crate::durability::Entry;

/// What becomes of an object's next commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommitFault {
    Fail,
    /// It becomes durable, but nothing that waits for it leaves.
    CrashAfter,
}

impl Shard {
    pub fn plan_commit_fault(&mut self, key: ObjectKey, fault: CommitFault, reply: Port) {
        if let Some(controls) = &mut self.test_controls {
            controls.commit_faults.insert(key, fault);
        }
        reply.finish(Message::new(Kind::Return));
    }

    /// For just after a commit of `id` has been made, as the last `entry_count` of the unsubmitted entries.
    pub(super) fn inflict_commit_fault(&mut self, id: ContextId, entry_count: usize) {
        let Some(key) = self.instance(id).map(|instance| instance.address.key) else { return };
        match self.test_controls.as_mut().and_then(|controls| controls.commit_faults.remove(&key)) {
            Some(CommitFault::Fail) => self.unsubmitted.iter_mut().rev().take(entry_count).for_each(Entry::doom),
            Some(CommitFault::CrashAfter) => self.crash_instances(key),
            None => {}
        }
    }

    /// The commits that the journal has not been given yet are lost. Those that it has will land, unacknowledged.
    pub fn crash_object(&mut self, key: ObjectKey, reply: Port) {
        for id in self.instances_of(key) {
            self.unsubmitted.iter_mut().filter(|entry| entry.token() == u64::from(id)).for_each(Entry::doom);
        }
        self.crash_instances(key);
        reply.finish(Message::new(Kind::Return));
    }

    /// With its facets.
    fn instances_of(&self, root: ObjectKey) -> Vec<ContextId> {
        self.objects.iter().filter(|(key, _)| ObjectKey { facet: 0, ..**key } == root).map(|(_, id)| *id).collect()
    }

    fn crash_instances(&mut self, key: ObjectKey) {
        let cause = Failure::error("Durable Object reset because a test crashed it.")
            .with(Failure::OBJECT_RESET | Failure::RETRYABLE);
        let instances = self.instances_of(key);
        let take_gate = |id| Some((id, std::mem::take(&mut self.instance(id)?.output)));
        let gates: Vec<_> = instances.into_iter().filter_map(take_gate).collect();
        for (id, mut output) in gates {
            self.reset(id, cause.clone(), RunOutcome::Interrupted);
            // The schedule must still hear of the commits that land.
            let lost = output.take_unless(|held| matches!(held, Outgoing::AlarmChanged(..)));
            self.release_as_lost(lost, &cause);
            if !output.is_idle() {
                self.flushing.insert(id, output);
            }
        }
        // For an object that is not in memory.
        self.resets.record(key, self.node.count_reset(), cause.clone());
        self.hibernation.take_ports(&key).into_iter().for_each(|socket| socket.finish(cause.clone()));
    }
}
