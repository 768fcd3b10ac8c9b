//! From a turn's writes to the journal, and from the journal's verdict to the output gates.

use std::sync::Arc;

use solid_protocol::Failure;
use solid_storage::{Commit, ObjectStorage};

use super::alarm_schedule::RunOutcome;
use super::sending::Outgoing;
use super::{ContextId, Shard};
use crate::durability::{Confirmations, JournalError};

impl Shard {
    /// Lends an instance's storage, which is then committed after the turn. `None` once the instance is gone.
    pub fn with_storage<R>(&mut self, id: ContextId, use_storage: impl FnOnce(&mut ObjectStorage) -> R) -> Option<R> {
        let instance = self.contexts.get_mut(&id)?.instance.as_deref_mut()?;
        if !std::mem::replace(&mut instance.touched, true) {
            self.touched.push(id);
        }
        Some(use_storage(&mut instance.store.as_mut()?.storage))
    }

    pub(super) fn commit_touched(&mut self) {
        while let Some(id) = self.touched.pop() {
            self.commit(id);
        }
    }

    fn commit(&mut self, id: ContextId) {
        self.reset_if_cache_lost(id);
        let Some(instance) = self.instance(id) else { return };
        let Some(store) = &mut instance.store else { return };
        instance.touched = false;
        let edits = std::mem::take(&mut instance.facet_edits);
        let edits_facets = !edits.is_empty();
        let committed = store.storage.commit();
        let (key, rows) = (instance.address.key, store.storage.take_row_totals());
        self.count_storage(key, rows, matches!(committed, Ok(Some(_))));
        let committed = committed.map_err(Failure::error).and_then(|commit| {
            if edits.is_empty() {
                return Ok(commit);
            }
            // The facets' entries go into the same batch as the one after them, which stands for them all.
            self.edit_facets(edits)?;
            Ok(commit.or(Some(Commit { delta: None, alarm: None })))
        });
        let Some(instance) = self.contexts.get_mut(&id).and_then(|context| context.instance.as_deref_mut()) else {
            return;
        };
        match committed {
            Ok(Some(commit)) => {
                let times = commit.alarm.and(instance.store.as_ref()).map(|store| store.storage.committed_wake_times());
                let alarm = times.map(|times| Outgoing::AlarmChanged(instance.address.clone(), times));
                self.unsubmitted.extend(instance.store.as_mut().map(|store| store.writer.entry(commit, id.into())));
                instance.output.commit_submitted();
                if let Some(alarm) = alarm {
                    self.emit(id, alarm);
                }
                if self.traces.is_some() {
                    self.trace_commit(id);
                }
                if self.test_controls.is_some() {
                    self.inflict_commit_fault(id, if edits_facets { self.unsubmitted.len() } else { 1 });
                }
            }
            // The writes changed nothing, so what was waiting for them need not.
            Ok(None) => instance.output.take_unsubmitted().into_iter().for_each(|(_, held)| self.emit(id, held)),
            Err(cause) => self.abort(id, cause.with(Failure::OBJECT_RESET), true),
        }
    }

    pub(super) fn submit_commits(&mut self) {
        if !self.unsubmitted.is_empty() {
            self.usage.finish_lap();
            let confirmations: Arc<dyn Confirmations> = self.inbox.clone();
            let entries = std::mem::take(&mut self.unsubmitted);
            if let Some(controls) = &mut self.test_controls {
                entries.iter().for_each(|entry| controls.stack.note_write(entry.key()));
            }
            if self.inbox.is_empty() {
                self.node.durability.submit_while_idle(entries, &confirmations);
            } else {
                self.node.durability.submit(entries, &confirmations);
            }
        }
    }

    pub(super) fn settle(&mut self, tokens: &[u64], outcome: Result<(), Arc<JournalError>>) {
        let contexts = tokens.iter().map(|token| *token as ContextId);
        match outcome {
            Ok(()) => contexts.for_each(|id| self.confirm(id)),
            Err(error) => {
                let cause =
                    Failure::error(format_args!("Durable Object reset because a write was not stored: {error}"));
                let cause = cause.with(Failure::OBJECT_RESET | if error.may_pass() { Failure::RETRYABLE } else { 0 });
                contexts.for_each(|id| self.break_output(id, cause.clone(), None));
            }
        }
    }

    fn confirm(&mut self, id: ContextId) {
        if let Some(instance) = self.instance(id) {
            instance.output.commit_confirmed();
            while let Some(outgoing) = self.instance(id).and_then(|instance| instance.output.release_next()) {
                self.release_as_owner(id, outgoing);
            }
        } else if let Some(mut output) = self.flushing.remove(&id) {
            output.commit_confirmed();
            while let Some(outgoing) = output.release_next() {
                self.release_as_owner(id, outgoing);
            }
            if !output.is_idle() {
                self.flushing.insert(id, output);
            }
        }
    }

    /// Resets an object and replaces all that its output gate holds, and `passing`, with `cause`.
    pub(super) fn break_output(&mut self, id: ContextId, cause: Failure, passing: Option<Outgoing>) {
        let output = match self.instance(id) {
            Some(instance) => std::mem::take(&mut instance.output),
            None => self.flushing.remove(&id).unwrap_or_default(),
        };
        self.reset(id, cause.clone(), RunOutcome::Interrupted);
        self.release_as_lost(passing.into_iter().chain(output.into_held()), &cause);
    }

    pub(super) fn release_as_lost(&mut self, all_lost: impl IntoIterator<Item = Outgoing>, cause: &Failure) {
        for lost in all_lost {
            let replacement = match lost {
                Outgoing::AlarmFinished(key, _) => Some(Outgoing::AlarmFinished(key, RunOutcome::Interrupted)),
                lost => lost.into_failure(cause),
            };
            replacement.into_iter().for_each(|failure| self.release(failure));
        }
    }
}
