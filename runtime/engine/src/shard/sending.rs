//! Everything that leaves a context, and so has to pass an object's output gate.

use std::sync::Arc;

use solid_protocol::{Failure, Message, ObjectKey, Port, Sender};

use super::alarm_schedule::RunOutcome;
use super::handles::{Resource, Slot};
use super::inbox::Mail;
use super::runaways::{too_deep, weight_bytes};
use super::tenancy::no_longer_owned;
use super::{Assets, ContextId, Handle, Limits, ObjectAddress, ObjectCall, Shard};

/// A part of the server that takes calls from any thread.
pub type Service = Arc<dyn Fn(Message) + Send + Sync>;

pub enum Target {
    Network,
    /// Those that came with the caller's own code.
    Assets(Arc<dyn Assets>),
    Service(Service),
    /// By its place among those that are installed.
    Worker {
        worker: usize,
        entrypoint: String,
    },
    Object {
        object: ObjectAddress,
        resets_seen: u64,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Caller {
    depth: u16,
    is_object: bool,
}

pub(super) enum Outgoing {
    Send(Sender, Message),
    Finish(Port, Message),
    Close(Port),
    Call(Target, Message, Caller),
    Wake(Handle),
    AlarmChanged(ObjectAddress, solid_storage::WakeTimes),
    AlarmFinished(ObjectKey, RunOutcome),
    EndSpan(solid_telemetry::Span),
}

impl Outgoing {
    /// What leaves in its place when the writes before it are lost.
    pub fn into_failure(self, cause: &Failure) -> Option<Self> {
        let failure = || Message { last: true, ..cause.clone().into() };
        match self {
            Self::Send(sender, _) => Some(Self::Send(sender, failure())),
            Self::Finish(port, _) | Self::Close(port) => Some(Self::Finish(port, failure())),
            Self::AlarmFinished(key, _) => Some(Self::AlarmFinished(key, RunOutcome::Failed)),
            Self::EndSpan(mut span) => {
                span.fail("reset");
                None
            }
            Self::Call(..) | Self::Wake(_) | Self::AlarmChanged(..) => None,
        }
    }
}

/// Answers a call that will not be delivered.
pub fn refuse(call: Message, cause: Failure) {
    if let Some(reply) = call.ports.into_iter().next() {
        reply.finish(cause);
    }
}

impl Shard {
    /// Moves a port into the next message that is sent.
    pub fn attach(&mut self, handle: Handle) {
        // A port that is already gone still takes its place in the message, as one that is closed.
        let port = self.take_port(handle).map_or_else(|| Port::pair().0, |(_, port)| port);
        port.unwatch();
        self.attached.push(port);
    }

    pub fn send(&mut self, handle: Handle, mut message: Message) {
        message.ports = std::mem::take(&mut self.attached);
        if self.traces.is_some() {
            self.trace_sending(handle, &message);
        }
        if message.last {
            if let Some((context, port)) = self.take_port(handle) {
                self.emit(context, Outgoing::Finish(port, message));
            }
        } else if let Some(Slot { context, resource: Resource::Port(port), .. }) = self.slots.get(&handle) {
            self.emit(*context, Outgoing::Send(port.sender().clone(), message));
        }
    }

    pub fn close(&mut self, handle: Handle) {
        if let Some((context, port)) = self.take_port(handle) {
            self.emit(context, Outgoing::Close(port));
        }
    }

    /// Returns the port that the reply will be delivered on.
    pub fn call(&mut self, context: ContextId, target: Target, mut message: Message) -> Handle {
        let handle = self.take_numbers(1);
        let (near, far) = Port::pair();
        near.watch(self.inbox.clone(), handle);
        self.add_slot(handle, context, Resource::Port(near), true);
        message.ports.push(far);
        message.ports.append(&mut self.attached);
        if self.running.depth >= Limits::CALL_DEPTH && !matches!(target, Target::Network) {
            refuse(message, too_deep());
            return handle;
        }
        if let Some(slot) = self.slots.get_mut(&handle) {
            slot.call_bytes = weight_bytes(&message);
            self.calls_in_flight_bytes += slot.call_bytes;
        }
        if let Some(controls) = &mut self.test_controls
            && !matches!(target, Target::Worker { .. } | Target::Object { .. })
        {
            controls.clock.note_outside_call(handle);
        }
        if self.traces.is_some() {
            self.trace_call(handle, &target, &mut message);
        }
        let caller = Caller { depth: self.running.depth + 1, is_object: self.instance(context).is_some() };
        self.emit(context, Outgoing::Call(target, message, caller));
        handle
    }

    pub(super) fn emit(&mut self, id: ContextId, outgoing: Outgoing) {
        if let Outgoing::Send(_, message) | Outgoing::Finish(_, message) | Outgoing::Call(_, message, _) = &outgoing {
            self.running.sent_bytes += weight_bytes(message);
            self.check_held_memory();
        }
        let Some(context) = self.contexts.get_mut(&id) else { return };
        // Code runs on for a moment after it is stopped, and may have caught the error of an interrupted query.
        let outgoing = match self.meter.excess() {
            Some(excess) => outgoing.into_failure(&excess.failure(context.instance.is_some())),
            None => Some(outgoing),
        };
        let Some(outgoing) = outgoing else { return };
        let Some(instance) = &mut context.instance else { return self.release(outgoing) };
        let dirty = instance.has_uncommitted_writes();
        if let Some(outgoing) = instance.output.pass(outgoing, dirty) {
            self.release_as_owner(id, outgoing);
        }
    }

    /// A process that has lost its lease may be answering from old state, so it must not answer at all.
    pub(super) fn release_as_owner(&mut self, id: ContextId, outgoing: Outgoing) {
        if self.node.durability.lease().covers(self.term) {
            return self.release(outgoing);
        }
        self.break_output(id, no_longer_owned(), Some(outgoing));
    }

    pub(super) fn release(&mut self, outgoing: Outgoing) {
        if self.traces.is_some() {
            super::traces::note_departure(&outgoing);
        }
        match outgoing {
            Outgoing::Send(sender, message) => sender.send(message),
            Outgoing::Finish(port, message) => port.finish(message),
            Outgoing::Close(port) => drop(port),
            Outgoing::EndSpan(span) => drop(span),
            Outgoing::Call(Target::Network, message, _) => (self.network)(message),
            Outgoing::Call(Target::Assets(assets), message, _) => assets.answer(message),
            Outgoing::Call(Target::Service(service), message, _) => service(message),
            Outgoing::Call(Target::Worker { worker, entrypoint }, message, Caller { depth, .. }) => {
                self.inbox.post(Mail::WorkerCall { worker, entrypoint, depth, message });
            }
            Outgoing::Call(Target::Object { object, resets_seen }, message, Caller { depth, is_object }) => {
                self.node.call_object(ObjectCall { object, resets_seen, depth, from_object: is_object, message });
            }
            Outgoing::Wake(handle) => self.inbox.post(Mail::Ring(handle)),
            Outgoing::AlarmChanged(object, times) => self.reschedule(object, times),
            Outgoing::AlarmFinished(key, outcome) => {
                self.alarms.finish(key, outcome, crate::clock::now_ms(), fastrand::f64());
            }
        }
    }
}
