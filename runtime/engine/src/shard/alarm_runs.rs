//! Carries out the alarm schedule: wakes objects, checks their rows, and reports how each run ended.

use solid_protocol::{Failure, ObjectKey};
use solid_storage::{ObjectStorage, Session, StorageError, WakeTimes};

use super::alarm_schedule::{AlarmRun, MAX_RETRIES, RunOutcome};
use super::instance::Letter;
use super::sending::Outgoing;
use super::{ContextId, Event, ObjectAddress, Shard};
use crate::clock;

/// Alarms that come due together must not keep requests waiting.
const ALARMS_PER_PASS: usize = 64;

impl AlarmRun {
    pub(super) fn is_abandoned(&self) -> bool {
        self.retry_count > MAX_RETRIES
    }
}

impl Shard {
    pub(super) fn post_due_alarms(&mut self) {
        if !self.starts_alarms || self.alarms.next_due_ms().is_none() || self.node.durability.backlogged() {
            return;
        }
        let now_ms = clock::now_ms();
        for _ in 0..ALARMS_PER_PASS {
            let Some(object) = self.alarms.wakes.take_due(now_ms) else { break };
            self.post_mailbox_wake(object);
        }
        for _ in 0..ALARMS_PER_PASS {
            let Some((object, run)) = self.alarms.start_due(now_ms) else { return };
            self.post_alarm(object, run);
        }
    }

    pub(super) fn post_alarm(&mut self, object: ObjectAddress, run: AlarmRun) {
        if self.may_wake(&object.key) {
            self.post_letter(object, Letter::Alarm(run));
        } else {
            self.parked_alarms.push(object.key);
        }
    }

    pub(super) fn may_wake(&self, key: &ObjectKey) -> bool {
        self.namespaces.contains_key(&key.namespace)
            && !self.held_partitions.contains(&key.partition())
            && !self.is_held(key)
    }

    /// Whether the server is stopping or the object is moving. An alarm that it sets now runs where it goes.
    pub fn is_leaving(&mut self, id: ContextId) -> bool {
        let key = self.instance(id).map(|instance| instance.address.key);
        !self.starts_alarms || key.is_some_and(|key| !self.may_wake(&key))
    }

    pub(super) fn reschedule(&mut self, object: ObjectAddress, times: WakeTimes) {
        if let Some(time_ms) = times.alarm {
            self.alarms.set(object.clone(), time_ms);
        }
        self.alarms.wakes.set(object, times.mailbox_ms);
    }

    /// Gives the alarms that could not begin another chance.
    pub(super) fn retry_parked_alarms(&mut self) {
        self.alarms.wakes.retry_unanswered();
        for key in self.parked_alarms.drain(..) {
            self.alarms.finish(key, RunOutcome::Interrupted, 0, 0.0);
        }
    }

    pub(super) fn begin_alarm(&mut self, id: ContextId, run: AlarmRun) -> Option<Event> {
        let stored = self.use_alarm_row(id, ObjectStorage::alarm)?;
        let mailbox_ms = self.use_alarm_row(id, |storage| storage.with_session(Session::mailbox_state))?.due_ms();
        if mailbox_ms.is_some() {
            let object = self.instance(id)?.address.clone();
            self.emit(id, Outgoing::AlarmChanged(object, WakeTimes { alarm: None, mailbox_ms }));
            // The gate resets an object that is no longer this server's.
            self.instance(id)?;
        }
        if stored != Some(run.scheduled_ms) {
            self.report_run(id, RunOutcome::Settled(stored));
            self.commit_touched();
            return None;
        }
        self.with_storage(id, ObjectStorage::begin_alarm_run);
        Some(Event::Alarm { context: id, scheduled_ms: run.scheduled_ms, retry_count: run.retry_count })
    }

    /// Clears an alarm whose retries are used up. No Workers code runs, since that may be what keeps failing.
    pub(super) fn abandon_alarm(&mut self, id: ContextId, run: AlarmRun) -> Option<Event> {
        self.begin_alarm(id, run)?;
        let object = self.instance(id)?.address.key.id;
        tracing::warn!(%object, "An alarm failed and will not be retried");
        self.finish_alarm(id, true);
        self.commit_touched();
        None
    }

    pub fn finish_alarm(&mut self, id: ContextId, succeeded: bool) {
        let outcome = self.use_alarm_row(id, |storage| {
            let replaced = storage.finish_alarm_run(succeeded)?;
            Ok(if succeeded || replaced { RunOutcome::Settled(storage.alarm()?) } else { RunOutcome::Failed })
        });
        self.end_traced_alarm(id, succeeded);
        if let Some(outcome) = outcome {
            self.report_run(id, outcome);
        }
    }

    fn report_run(&mut self, id: ContextId, outcome: RunOutcome) {
        if let Some(instance) = self.instance(id)
            && instance.alarm.take().is_some()
        {
            let key = instance.address.key;
            self.emit(id, Outgoing::AlarmFinished(key, outcome));
        }
    }

    fn use_alarm_row<R>(
        &mut self,
        id: ContextId,
        use_row: impl FnOnce(&mut ObjectStorage) -> Result<R, StorageError>,
    ) -> Option<R> {
        let used = self.with_storage(id, use_row)?;
        used.map_err(|error| self.reset(id, Failure::error(error).with(Failure::OBJECT_RESET), RunOutcome::Interrupted))
            .ok()
    }
}
