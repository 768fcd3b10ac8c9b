//! An object's life in memory: activation by its first letter, then eviction or a reset.

use std::pin::Pin;
use std::task::{Context as Task, Poll, Waker};

use solid_protocol::{Failure, Message, ObjectKey};
use solid_storage::{Image, ObjectStorage};

use super::alarm_schedule::RunOutcome;
use super::guest::{Program, Turn};
use super::inbox::Mail;
use super::input_gate::NO_SECTION;
use super::instance::{Instance, Letter, Store};
use super::sending::{Outgoing, refuse};
use super::tenancy::no_longer_owned;
use super::usage::Crash;
use super::{ContextId, Event, ObjectAddress, ObjectCall, Shard};
use crate::durability::{DATABASE_FAULT, DurabilityError, Writer};

pub fn overloaded() -> Failure {
    Failure::error("Durable Object is overloaded. Too many requests queued.").with(Failure::OVERLOADED)
}

fn unopenable(cause: impl std::fmt::Display) -> Failure {
    Failure::error(format_args!("Durable Object storage could not be opened: {cause}")).with(Failure::OBJECT_RESET)
}

pub(super) fn unloadable(cause: DurabilityError) -> Failure {
    let flags = if cause.may_pass() { Failure::RETRYABLE } else { 0 };
    if cause.is_database_fault() {
        tracing::error!("{cause}");
        return unopenable(DATABASE_FAULT).with(flags);
    }
    unopenable(cause).with(flags)
}

impl Shard {
    pub(super) fn receive_call(&mut self, call: ObjectCall) {
        if call.is_order() {
            self.receive_order(call);
        } else if self.deferred.is_empty() && !self.node.durability.backlogged() {
            self.queue_call(call);
        } else if self.deferred.len() < self.node.limits.mailbox_depth {
            self.deferred.push_back(call);
        } else {
            refuse(call.message, overloaded());
        }
    }

    pub(super) fn resume_deferred_calls(&mut self) {
        // Their writes only count towards the backlog once they have run, so they are let in a few at a time.
        const CALLS_PER_PASS: usize = 64;
        for _ in 0..CALLS_PER_PASS {
            let Some(call) = self.deferred.pop_front_if(|_| !self.node.durability.backlogged()) else { return };
            self.queue_call(call);
        }
        self.inbox.nudge();
    }

    fn queue_call(&mut self, ObjectCall { object, resets_seen, depth, message, .. }: ObjectCall) {
        if let Some(id) = self.node.durability.is_shared().then(|| self.objects.get(&object.key).copied()).flatten() {
            self.reset_if_cache_lost(id);
        }
        if let Some(cause) = self.resets.since(&object.key, resets_seen) {
            return refuse(message, cause.clone());
        }
        if !self.namespaces.contains_key(&object.key.namespace) {
            return refuse(message, Failure::error("This Durable Object's class is no longer part of the Worker."));
        }
        if object.key.facet != 0 && !self.facet_parents.contains_key(&object.key) {
            return refuse(message, Failure::disconnected());
        }
        self.post_or_hold_call(object, message, depth);
    }

    pub(super) fn post_letter(&mut self, object: ObjectAddress, letter: Letter) {
        if self.shuffle.is_some() {
            self.evict_by_chance(&object);
        }
        let resident = self.objects.get(&object.key).copied();
        let id = resident.unwrap_or_else(|| {
            let key = object.key;
            let id =
                self.begin_context(self.program_of(&key), Some(Box::new(Instance::new(object, self.pass_started))));
            self.objects.insert(key, id);
            id
        });
        let max_depth = self.node.limits.mailbox_depth;
        let Some(instance) = self.instance(id) else { return };
        match letter {
            Letter::Call(call, _) if instance.mailbox.depth() >= max_depth => return refuse(call, overloaded()),
            Letter::Alarm(run) => instance.alarm = Some(run),
            _ => {}
        }
        instance.mailbox.push(NO_SECTION, letter);
        if resident.is_some() {
            self.unblocked.push_back(id);
        } else {
            let address = instance.address.clone();
            self.load(id, address);
        }
    }

    pub(super) fn load(&mut self, id: ContextId, ObjectAddress { key, name }: ObjectAddress) {
        // It is loaded when that ends.
        if self.is_restoring(&key) {
            return;
        }
        if let Some(controls) = &mut self.test_controls {
            controls.note_start(key, name.as_ref());
        }
        let durability = self.node.durability.clone();
        // An object may write only in its facets, and an export needs its name.
        let name = name.or_else(|| {
            let root = *self.objects.get(&ObjectKey { facet: 0, ..key })?;
            self.instance(root)?.address.name.clone()
        });
        let mut loading = Box::pin(async move { durability.load(key, name).await.map_err(unloadable) });
        match Pin::as_mut(&mut loading).poll(&mut Task::from_waker(Waker::noop())) {
            Poll::Ready(loaded) => self.finish_loading(id, loaded),
            Poll::Pending => {
                let inbox = self.inbox.clone();
                tokio::task::spawn_local(async move { inbox.post(Mail::Loaded(id, loading.await.map(Box::new))) });
            }
        }
    }

    pub(super) fn finish_loading(&mut self, id: ContextId, loaded: Result<(Image, Writer), Failure>) {
        let Some(address) = self.instance(id).map(|instance| &instance.address) else { return };
        if address.key.facet == 0 && loaded.as_ref().is_ok_and(|(image, _)| image.awaits_restore()) {
            let address = address.clone();
            drop(loaded);
            return self.begin_pending_restore(address);
        }
        let opened = loaded.and_then(|(image, writer)| self.open_store(image, writer));
        let Some(instance) = self.instance(id) else { return };
        match opened {
            Ok(store) => {
                instance.store = Some(store);
                self.unblocked.push_back(id);
            }
            Err(cause) => {
                tracing::error!(object = %instance.address.key.id, "{cause}");
                self.reset(id, cause, RunOutcome::Interrupted);
            }
        }
    }

    pub(super) fn open_store(&self, image: Image, writer: Writer) -> Result<Store, Failure> {
        let cached_image = self.node.durability.is_shared().then(|| image.handle());
        let storage = ObjectStorage::open(image, self.meter.interrupt.clone()).map_err(unopenable)?;
        Ok(Store { storage: storage.with_max_bytes(self.node.limits.object_bytes), writer, cached_image })
    }

    /// Resets an object for a fault of its own: `ctx.abort()`, or a throw in its constructor or a critical section.
    pub fn abort(&mut self, id: ContextId, cause: Failure, retry_alarm: bool) {
        // Without the lease its storage is taken from under it, and `cause` may come from old state.
        if !self.node.durability.lease().covers(self.term) {
            return self.reset(id, no_longer_owned(), RunOutcome::Interrupted);
        }
        self.note_crash(id, Crash::Uncalled, &cause);
        self.reset(id, cause, if retry_alarm { RunOutcome::Failed } else { RunOutcome::GaveUp });
    }

    /// Discards an instance with its uncommitted writes. Replies to earlier, committed turns still leave; after them,
    /// everyone else who is waiting on it gets `cause`.
    pub(super) fn reset(&mut self, id: ContextId, cause: Failure, alarm_outcome: RunOutcome) {
        let Some(key) = self.instance(id).map(|instance| instance.address.key) else { return };
        self.resets.record(key, self.node.count_reset(), cause.clone());
        self.discard(id, cause, alarm_outcome);
    }

    /// A reset that breaks no stub.
    pub(super) fn discard(&mut self, id: ContextId, cause: Failure, alarm_outcome: RunOutcome) {
        let Some((instance, handles)) = self.remove_instance(id) else { return };
        let Instance { address, mailbox, mut output, alarm, facets, .. } = instance;
        self.count_reset(address.key, &cause);
        self.close_facets(facets, &cause);
        let unconfirmed = output.take_unsubmitted().into_iter().filter_map(|(_, held)| held.into_failure(&cause));
        let queued_replies = mailbox.into_waiting().filter_map(|letter| match letter {
            Letter::Call(call, _) => call.ports.into_iter().next(),
            Letter::Operator(letter) => Some(letter.reply),
            _ => None,
        });
        let sockets = self.hibernation.take_ports(&address.key);
        let ports = self.take_ports(handles);
        // Calls to its RPC targets wait in their stubs' ports.
        let unread = ports.iter().flat_map(|port| std::iter::from_fn(|| port.try_receive()));
        let unread_calls = unread.filter(|message| message.kind == solid_protocol::Kind::Call);
        let unread_replies: Vec<_> = unread_calls.filter_map(|call| call.ports.into_iter().next()).collect();
        let failures = ports.into_iter().chain(queued_replies).chain(unread_replies).chain(sockets);
        let failures = failures.map(|port| Outgoing::Finish(port, Message::from(cause.clone())));
        let alarm = alarm.map(|_| Outgoing::AlarmFinished(address.key, alarm_outcome));

        for outgoing in unconfirmed.chain(failures).chain(alarm) {
            if let Some(outgoing) = output.pass(outgoing, false) {
                self.release(outgoing);
            }
        }
        if !output.is_idle() {
            self.flushing.insert(id, output);
        }
    }

    /// Leaves the built-in objects be.
    pub(super) fn reset_all(&mut self, cause: &Failure) {
        let of_worker = self.objects.iter().filter(|(key, _)| self.program_of(key) != Program::Builtin);
        for id in of_worker.map(|(_, id)| *id).collect::<Vec<_>>() {
            self.reset(id, cause.clone(), RunOutcome::Interrupted);
        }
        // This disconnects the sockets of objects that were not in memory.
        self.hibernation = Default::default();
    }

    pub(super) fn remove_instance(&mut self, id: ContextId) -> Option<(Instance, Vec<super::Handle>)> {
        let mut instance = self.contexts.get_mut(&id)?.instance.take()?;
        if let Some(store) = &mut instance.store {
            self.count_storage(instance.address.key, store.storage.take_row_totals(), false);
        }
        let context = self.contexts.remove(&id)?;
        self.objects.remove(&instance.address.key);
        if let Some(traces) = &mut self.traces {
            traces.note_gone(id);
        }
        if instance.constructed {
            self.notices.push_back(Turn { guest: context.guest, event: Event::End { context: id } });
        }
        Some((*instance, context.handles))
    }
}
