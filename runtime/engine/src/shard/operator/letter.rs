//! Orders that use an object's database. They wait in its mailbox and their replies in its output gate, as a call's do.

use std::mem::take;

use serde::Serialize;
use serde_json::{Value as Json, json};
use solid_protocol::{Failure, ObjectKey, Port};
use solid_storage::{Access, ObjectStorage, Session, StorageError};

use super::{Task, answer};
use crate::clock;
use crate::shard::alarm_schedule::RunOutcome;
use crate::shard::instance::Letter;
use crate::shard::restore::Change;
use crate::shard::sending::Outgoing;
use crate::shard::{ContextId, ObjectAddress, Shard, overloaded};

pub(in crate::shard) struct OperatorLetter {
    pub task: Task,
    pub reply: Port,
    pub side: Port,
}

/// What became of the running instance.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Fate {
    /// There was none.
    Asleep,
    Kept,
    /// Nobody notices: stubs, hibernatable sockets and waiting calls reach the next instance.
    Evicted,
    Reset,
}

pub(in crate::shard) fn reset_because(what: &str) -> Failure {
    Failure::error(format_args!("Durable Object reset because an operator {what}.")).with(Failure::OBJECT_RESET)
}

impl Shard {
    pub(super) fn post_operator_letter(&mut self, object: ObjectAddress, letter: OperatorLetter) {
        if let Some(&id) = self.objects.get(&object.key) {
            self.reset_if_cache_lost(id);
            let max_depth = self.node.limits.mailbox_depth;
            if self.instance(id).is_some_and(|instance| instance.mailbox.depth() >= max_depth) {
                return letter.reply.finish(overloaded());
            }
        }
        self.post_letter(object, Letter::Operator(Box::new(letter)));
    }

    pub(in crate::shard) fn carry_out(&mut self, id: ContextId, OperatorLetter { task, reply, side }: OperatorLetter) {
        // An asker that has given up must not be surprised by its write later.
        if reply.next_kind().is_some() {
            return self.leave_if_unwanted(id);
        }
        let outcome = match task {
            Task::Download => return self.begin_download(id, reply, side),
            Task::Sql { sql, params, write, max_rows, timeout_ms } => {
                let access = if write { Access::Write } else { Access::Read };
                let before = self.use_session(id, |session| Ok(session.commit_count()));
                let outcome = self.run_sql(id, &sql, &params, access, max_rows, timeout_ms);
                return self.finish_sql(id, reply, before, outcome);
            }
            Task::Tables => self.read_tables(id),
            Task::Values { prefix, after, max_entries } => self.read_values(id, prefix, after, max_entries),
            Task::RunAlarm => self.move_alarm_to_now(id),
        };
        self.reply_when_durable(id, reply, outcome);
        self.leave_if_unwanted(id);
    }

    pub(super) fn use_session<T>(
        &mut self,
        id: ContextId,
        run: impl FnOnce(&mut Session) -> Result<T, StorageError>,
    ) -> Result<T, Failure> {
        let uncounted = |storage: &mut ObjectStorage| {
            let result = storage.with_session(run);
            // An operator's rows must not use up the object's budget.
            storage.take_row_totals();
            result
        };
        self.with_storage(id, uncounted).ok_or_else(gone)?.map_err(Failure::error)
    }

    pub(super) fn reply_when_durable(&mut self, id: ContextId, reply: Port, outcome: Result<Json, Failure>) {
        self.commit_touched();
        match self.instance(id) {
            Some(_) => self.emit(id, Outgoing::Finish(reply, answer(outcome))),
            None => reply.finish(outcome.err().unwrap_or_else(gone)),
        }
    }

    /// An instance that has read the old data may have kept it, so it has to go.
    fn finish_sql(&mut self, id: ContextId, reply: Port, before: Result<u64, Failure>, outcome: Result<Json, Failure>) {
        self.commit_touched();
        let has_changed = self.use_session(id, |session| Ok(session.commit_count())) != before;
        let fate = match self.fate_of(id) {
            Fate::Evicted | Fate::Reset if !has_changed => Fate::Kept,
            fate => fate,
        };
        let outcome = outcome.map(|mut result| {
            (result["changed"], result["instance"]) = (has_changed.into(), json!(fate));
            result
        });
        self.reply_when_durable(id, reply, outcome);
        self.end_instance(id, fate, "wrote to its storage");
    }

    /// Answers for a restore or a deletion, which resets any instance.
    pub(super) fn answer_change(&self, key: &ObjectKey, reply: Port) -> impl FnOnce(Result<Change, Failure>) + use<> {
        let id = self.objects.get(key).copied().unwrap_or_default();
        let fate = if self.fate_of(id) == Fate::Asleep { Fate::Asleep } else { Fate::Reset };
        let describe = move |change| {
            let mut result = json!(change);
            result["instance"] = json!(fate);
            result
        };
        move |outcome| reply.finish(answer(outcome.map(describe)))
    }

    fn move_alarm_to_now(&mut self, id: ContextId) -> Result<Json, Failure> {
        if self.instance(id).ok_or_else(gone)?.alarm.is_some() {
            return Err(Failure::error("Its alarm is running already."));
        }
        let was_ms = self.use_session(id, Session::alarm)?.ok_or_else(|| Failure::error("It has no alarm set."))?;
        let now_ms = clock::now_ms();
        self.with_storage(id, |storage| storage.set_alarm(Some(now_ms))).ok_or_else(gone)?.map_err(Failure::error)?;
        Ok(json!({ "was": was_ms, "alarm": now_ms, "runsNow": !self.is_leaving(id) }))
    }

    /// It does not wait in the mailbox, which may be what is stuck.
    pub(super) fn evict_on_order(&mut self, key: &ObjectKey, force: bool) -> Result<Json, Failure> {
        let id = self.objects.get(key).copied().unwrap_or_default();
        let fate = self.fate_of(id);
        if fate == Fate::Reset && !force {
            return Err(Failure::error("It is busy. Forcing it out fails what is under way, and closes its sockets."));
        }
        self.end_instance(id, fate, "evicted it");
        Ok(json!({ "instance": fate }))
    }

    /// What it would take to get rid of the instance.
    fn fate_of(&self, id: ContextId) -> Fate {
        let Some(context) = self.contexts.get(&id) else { return Fate::Asleep };
        let Some(instance) = context.instance.as_deref().filter(|it| it.constructed) else { return Fate::Asleep };
        let is_busy = context.pins > 0
            || instance.mailbox.has_section()
            || instance.alarm.is_some() && !instance.mailbox.waiting().any(|it| matches!(it, Letter::Alarm(_)))
            || instance.facets.iter().filter_map(|key| self.objects.get(key)).any(|id| self.idle_since(*id).is_none());
        // Only a facet's parent can start it again.
        if is_busy || instance.address.key.facet != 0 { Fate::Reset } else { Fate::Evicted }
    }

    fn end_instance(&mut self, id: ContextId, fate: Fate, what: &str) {
        match fate {
            Fate::Asleep => self.leave_if_unwanted(id),
            Fate::Kept => {}
            Fate::Evicted => self.evict_unnoticed(id),
            Fate::Reset => self.reset(id, reset_because(what).with(Failure::RETRYABLE), RunOutcome::Interrupted),
        }
    }

    /// Lets go of an object that was loaded only for an operator.
    pub(super) fn leave_if_unwanted(&mut self, id: ContextId) {
        if self.instance(id).is_some_and(|instance| !instance.constructed && instance.mailbox.is_idle()) {
            self.evict_unnoticed(id);
        }
    }

    fn evict_unnoticed(&mut self, id: ContextId) {
        let Some(instance) = self.instance(id) else { return };
        let (address, mailbox, output) =
            (instance.address.clone(), take(&mut instance.mailbox), take(&mut instance.output));
        self.evict(id);
        if !output.is_idle() {
            self.flushing.insert(id, output);
        }
        for letter in mailbox.into_waiting().filter(|letter| !matches!(letter, Letter::Ring(_))) {
            self.post_letter(address.clone(), letter);
        }
    }
}

pub(super) fn gone() -> Failure {
    Failure::error("The object was reset, and nothing was changed.")
}
