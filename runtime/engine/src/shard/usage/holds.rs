//! Keeps an object from running: while it is paused, and for a while after it has crashed too often.
//!
//! Its calls are refused, so that a durable send stays with its sender. Its alarms and mailbox wakes stay scheduled.

use std::sync::{Arc, mpsc};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use solid_protocol::{Failure, Kind, Message, NamespaceId, ObjectKey};

use super::counting::DURABLE_SEND;
use super::notes::{Change, Note};
use super::{Budget, Crash, FeedKind, Measure, ObjectLabel};
use crate::clock;
use crate::shard::alarm_schedule::RunOutcome;
use crate::shard::{ContextId, Node, ObjectAddress, Shard};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    pub since_ms: i64,
    pub reason: String,
    pub by_budget: bool,
}

pub(super) struct Paused {
    pub name: Option<Arc<str>>,
    pub pause: Pause,
}

impl Node {
    /// Replaces them all.
    pub fn set_budgets(&self, budgets: Vec<Budget>) {
        let budgets = Arc::new(budgets);
        self.on_each_shard(move |shard| {
            shard.usage.budgets.replace(&budgets);
            shard.usage.stopwatch.set_exact(budgets.iter().any(|budget| budget.measure == Measure::CpuMs));
        });
    }

    /// Resumes this node's paused objects of a class, and counts them. It blocks until that is durable.
    pub fn resume_class(&self, namespace: NamespaceId) -> Result<usize, String> {
        let (report, reports) = mpsc::channel();
        self.on_each_shard(move |shard| {
            let keys: FxHashSet<_> =
                shard.usage.paused.keys().filter(|key| key.namespace == namespace).copied().collect();
            let (count, report) = (keys.len(), report.clone());
            shard.resume_all(&keys, move |stored| _ = report.send(stored.map(|()| count)));
        });
        reports.iter().sum()
    }
}

impl Shard {
    pub fn pause_of(&self, key: &ObjectKey) -> Option<&Pause> {
        self.usage.paused.get(key).map(|paused| &paused.pause)
    }

    pub(in crate::shard) fn is_backing_off(&self, key: &ObjectKey) -> bool {
        self.usage.crash_loops.of(key).is_some()
    }

    /// It holds at once. `done` hears, on any thread, whether it will outlast this process.
    pub fn pause(&mut self, object: ObjectAddress, done: impl FnOnce(Result<(), String>) + Send + 'static) {
        if self.program_of(&object.key).is_builtin() || object.key.facet != 0 {
            return done(Err("Only the objects of a Worker's own classes can be paused.".into()));
        }
        let by_hand =
            || Pause { since_ms: clock::now_ms(), reason: "an operator asked for it".into(), by_budget: false };
        let pause = self.pause_of(&object.key).cloned().unwrap_or_else(by_hand);
        self.begin_pause(object, pause, done);
    }

    /// It also ends a back-off, and gives the object its whole budget again.
    pub fn resume(&mut self, key: ObjectKey, done: impl FnOnce(Result<(), String>) + Send + 'static) {
        self.resume_all(&FxHashSet::from_iter([key]), done);
    }

    fn resume_all(&mut self, keys: &FxHashSet<ObjectKey>, done: impl FnOnce(Result<(), String>) + Send + 'static) {
        for key in keys {
            self.usage.budgets.begin_afresh(*key);
            self.usage.crash_loops.forgive(key);
            if let Some(Paused { name, .. }) = self.usage.paused.remove(key) {
                self.tell_feed(*key, FeedKind::Resume, None, String::new);
                if keys.len() == 1 {
                    let label = ObjectLabel::from(&ObjectAddress { key: *key, name });
                    tracing::info!("Resumed {}", label.describe(&self.node.durability.class_name(key.namespace)));
                }
            }
        }
        self.release_alarms(keys);
        let changes = keys.iter().map(|key| Change::new(&ObjectAddress { key: *key, name: None }, Note::Pause(None)));
        self.node.store_notes(changes.collect(), done);
    }

    pub(super) fn pause_those_over_budget(&mut self) {
        for (key, reason) in self.usage.budgets.take_excesses() {
            if self.test_controls.is_none() && !self.usage.paused.contains_key(&key) {
                let pause = Pause { since_ms: clock::now_ms(), reason, by_budget: true };
                self.begin_pause(self.usage.ledger.address_of(key), pause, drop);
            }
        }
    }

    fn begin_pause(
        &mut self,
        ObjectAddress { key, name }: ObjectAddress,
        pause: Pause,
        done: impl FnOnce(Result<(), String>) + Send + 'static,
    ) {
        let object = ObjectAddress { key, name: name.or_else(|| self.usage.ledger.address_of(key).name) };
        self.node.store_notes(vec![Change::new(&object, Note::Pause(Some(pause.clone())))], done);
        if self.usage.paused.insert(key, Paused { name: object.name.clone(), pause: pause.clone() }).is_some() {
            return;
        }
        self.node.log_pause(&object, &pause);
        self.tell_feed(key, FeedKind::Pause, None, || pause.reason.clone());
        self.usage.alarm_loops.note_caller(&key);
        let cause = self.paused_failure(&object, &pause);
        match self.objects.get(&key) {
            // Sends that wait in its mailbox are to be tried again.
            Some(id) => self.discard(*id, cause.with(Failure::RETRYABLE), RunOutcome::Interrupted),
            None => self.hibernation.take_ports(&key).into_iter().for_each(|port| port.finish(cause.clone())),
        }
    }

    fn paused_failure(&self, object: &ObjectAddress, pause: &Pause) -> Failure {
        let resume =
            ObjectLabel::from(object).command("resume", &self.node.durability.class_name(object.key.namespace));
        Failure::error(format_args!("Durable Object is paused because {}. To resume it, run `{resume}`.", pause.reason))
    }

    #[inline]
    pub(in crate::shard) fn refusal_of(&self, object: &ObjectAddress, call: &Message) -> Option<Failure> {
        let cause = match self.pause_of(&object.key) {
            Some(pause) => self.paused_failure(object, pause),
            None => self.usage.crash_loops.refusal(&object.key, clock::now_ms)?.clone(),
        };
        // Then it uses up none of the send's attempts.
        let is_send = call.kind == Kind::Call && call.code == DURABLE_SEND;
        Some(cause.with(if is_send { Failure::RETRYABLE } else { 0 }))
    }

    pub(in crate::shard) fn is_held(&self, key: &ObjectKey) -> bool {
        self.usage.paused.contains_key(key) || self.usage.crash_loops.holds_alarms(key)
    }

    pub(super) fn release_alarms(&mut self, keys: &FxHashSet<ObjectKey>) {
        keys.iter().for_each(|key| self.alarms.wakes.retry_if_unanswered(key));
        for key in self.parked_alarms.extract_if(.., |key| keys.contains(key)) {
            self.alarms.finish(key, RunOutcome::Interrupted, 0, 0.0);
        }
    }

    /// For an instance that is about to be reset through its own fault.
    pub(in crate::shard) fn note_crash(&mut self, id: ContextId, crash: Crash, cause: &Failure) {
        let is_culpable = |was_called: bool| crash == Crash::Excess || !was_called;
        let Some(instance) = self.instance(id).filter(|instance| is_culpable(instance.was_called)) else { return };
        let object = instance.address.clone();
        if self.test_controls.is_none() && object.key.facet == 0 && !self.program_of(&object.key).is_builtin() {
            self.usage.crash_loops.note(object, crash, cause.clone(), clock::now_ms());
        }
    }

    pub(in crate::shard) fn forgive_crashes(&mut self) {
        self.usage.crash_loops.forget(|_| true);
    }

    /// For objects that are no longer this node's.
    pub(in crate::shard) fn forget_holds(&mut self, is_unwanted: impl Fn(&ObjectKey) -> bool) {
        self.usage.paused.retain(|key, _| !is_unwanted(key));
        self.usage.crash_loops.forget(&is_unwanted);
        self.usage.alarm_loops.forget(&is_unwanted);
    }
}
