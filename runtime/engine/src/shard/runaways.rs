//! Holds each turn to its limits, and clears up after one that ran away.
//!
//! Nothing that a turn sends after its stop gets out, and every object of its guest is reset with the turn's writes
//! uncommitted, since any of them may have been written to.

use solid_protocol::{Failure, Kind, Message, Port};

use super::alarm_schedule::RunOutcome;
use super::guest::GuestId;
use super::inbox::Mail;
use super::meter::Excess;
use super::test_controls::TURN_CPU_US_IN_TESTS;
use super::usage::Crash;
use super::{ContextId, Event, ObjectCall, Shard};

/// Roughly what a handle or a message takes outside the heap, apart from its contents.
const OVERHEAD_BYTES: usize = 512;

/// The turn that is running, or about to.
#[derive(Default)]
pub(super) struct Running {
    /// 0 for none.
    pub context: ContextId,
    /// How many calls led to it.
    pub depth: u16,
    pub sent_bytes: usize,
}

impl Running {
    pub fn new(context: ContextId, depth: u16) -> Self {
        Self { context, depth, sent_bytes: 0 }
    }
}

pub(super) fn weight_bytes(message: &Message) -> usize {
    OVERHEAD_BYTES + message.head.len() + message.body.as_bytes().len()
}

pub(super) fn too_deep() -> Failure {
    Failure::error(
        "Subrequest depth limit exceeded. This request recursed through Workers too many times. This can happen e.g. \
         if you have a Worker or Durable Object that calls other Workers or objects recursively.",
    )
}

impl Excess {
    pub(super) fn failure(self, is_object: bool) -> Failure {
        let failure = Failure::error(match (self, is_object) {
            (Self::Cpu, false) => "Worker exceeded CPU time limit.",
            (Self::Cpu, true) => "Durable Object exceeded its CPU time limit and was reset.",
            (Self::Memory, false) => "Worker exceeded memory limit.",
            (Self::Memory, true) => "Durable Object's isolate exceeded its memory limit and was reset.",
        });
        failure.with(Failure::OVERLOADED | if is_object { Failure::OBJECT_RESET } else { 0 })
    }
}

/// As on Cloudflare, each call, alarm and WebSocket message gives an object its whole CPU time again.
fn renews_cpu_time(event: &Event) -> bool {
    match event {
        Event::Call { .. } | Event::Alarm { .. } | Event::Socket { .. } => true,
        Event::Message { message, .. } => matches!(message.kind, Kind::Call | Kind::SocketText | Kind::SocketBinary),
        _ => false,
    }
}

impl Shard {
    /// Starts the meter, and returns the turn's allowance.
    pub(super) fn begin_turn(&mut self, event: &Event, cpu_limit_us: u64) -> u64 {
        self.count_turn(event);
        if self.traces.is_some() {
            self.begin_traced_turn(event);
        }
        let spent_us = self.contexts.get_mut(&self.running.context).map_or(0, |context| {
            if renews_cpu_time(event) {
                context.cpu_spent_us = 0;
            }
            context.cpu_spent_us
        });
        let allowance_us = match self.test_controls {
            Some(_) => TURN_CPU_US_IN_TESTS,
            None => cpu_limit_us.saturating_sub(spent_us).max(1),
        };
        self.meter.begin(allowance_us);
        allowance_us
    }

    pub(super) fn begin_chores(&mut self, cpu_limit_us: u64) {
        self.running = Running::default();
        self.meter.begin(cpu_limit_us);
    }

    pub(super) fn end_turn(&mut self, allowance_us: u64) -> Result<(), Excess> {
        let spent_us = allowance_us.saturating_sub(self.meter.end()?);
        if spent_us > 0
            && let Some(context) = self.contexts.get_mut(&self.running.context)
        {
            context.cpu_spent_us += spent_us;
        }
        Ok(())
    }

    /// Stops the running turn if the thread's handles and calls in flight, or the turn's output, have grown too large.
    pub(super) fn check_held_memory(&self) {
        let held_bytes = self.slots.len() * OVERHEAD_BYTES + self.calls_in_flight_bytes;
        if held_bytes.max(self.running.sent_bytes) > self.node.limits.heap_bytes {
            self.meter.stop(Excess::Memory);
        }
    }

    /// New contexts get a new guest. Other requests finish on the old one, unless it is its memory that has to go.
    pub(super) fn end_runaway(&mut self, guest: GuestId, excess: Excess) {
        let culprit = std::mem::take(&mut self.running).context;
        self.attached.clear();
        let object = self.instance(culprit).map(|instance| instance.address.key.id);
        let cause = excess.failure(object.is_some());
        match object {
            Some(object) => {
                tracing::error!(%object, "{cause}");
                self.note_crash(culprit, Crash::Excess, &cause);
                self.reset(culprit, cause, RunOutcome::Failed);
            }
            None => {
                tracing::error!("{cause} Its isolate is replaced.");
                self.abort_request(culprit, &cause);
            }
        }
        self.retire_guest(guest);
        match excess {
            Excess::Cpu => {
                let cause = Failure::error("Durable Object reset because its isolate exceeded the CPU time limit.");
                self.reset_objects_of(guest, &cause.with(Failure::OBJECT_RESET | Failure::RETRYABLE));
            }
            Excess::Memory => {
                self.end_requests_of(guest, &excess.failure(object.is_some()));
                self.reset_objects_of(guest, &excess.failure(true));
                self.drop_orphaned_calls();
            }
        }
    }

    pub(super) fn end_contexts_of(&mut self, guest: GuestId, cause: Failure) {
        self.end_requests_of(guest, &cause);
        self.reset_objects_of(guest, &cause.with(Failure::OBJECT_RESET));
    }

    fn end_requests_of(&mut self, guest: GuestId, cause: &Failure) {
        let requests = self.requests.keys().copied().filter(|id| self.contexts[id].guest == guest);
        requests.collect::<Vec<_>>().into_iter().for_each(|id| self.abort_request(id, cause));
    }

    fn reset_objects_of(&mut self, guest: GuestId, cause: &Failure) {
        let objects = self.objects.values().copied().filter(|id| self.contexts[id].guest == guest);
        objects.collect::<Vec<_>>().into_iter().for_each(|id| self.reset(id, cause.clone(), RunOutcome::Interrupted));
    }

    /// Calls that multiplied until memory ran out would do so again on the new guest.
    fn drop_orphaned_calls(&mut self) {
        let mut posted = Default::default();
        self.inbox.collect(&mut posted);
        self.mail.append(&mut posted);
        self.mail.retain(|mail| match mail {
            Mail::WorkerCall { message, .. } | Mail::ObjectCall(ObjectCall { message, .. }) => {
                !message.ports.first().is_some_and(Port::has_failed)
            }
            _ => true,
        });
    }
}
