//! Moves a test host's clock for `solid:test`, one due time at a time, and says when all that was due has run.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use solid_protocol::{Failure, Kind, Message, Port};

use super::handles::Resource;
use super::inbox::Mail;
use super::{ContextId, Delivery, Handle, Shard};
use crate::clock;

/// Work that goes on for this many passes while no time passes is taken to be endless.
const MAX_PASSES_PER_INSTANT: u32 = 20_000;
/// How long, in real time, the clock waits for an exchange with the outside. Some never end.
const OUTSIDE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct TestClock {
    /// Each with the passes that it has waited for.
    waiting: Vec<(Port, u32)>,
    /// The ports that lead out of the process, and when their exchanges began.
    outside: FxHashMap<Handle, Instant>,
}

impl TestClock {
    pub fn note_outside_call(&mut self, reply: Handle) {
        self.outside.retain(|_, began| began.elapsed() < OUTSIDE_PATIENCE);
        self.outside.insert(reply, Instant::now());
    }

    /// A response's body is part of its exchange.
    pub fn note_delivery(&mut self, port: Handle, delivery: &Delivery) {
        if let Some(&began) = self.outside.get(&port) {
            let ports = delivery.first_port..delivery.first_port + delivery.port_count;
            self.outside.extend(ports.map(|handle| (handle, began)));
        }
    }
}

impl Shard {
    /// See [`clock::stop`]. `None` outside a test host.
    pub fn hold_clock(&mut self, is_held: bool) -> Option<()> {
        self.test_controls.as_ref()?;
        if is_held {
            clock::stop()
        } else {
            clock::resume()
        }
        self.inbox.nudge();
        Some(())
    }

    /// A timer that the clock does not affect, for the test runner's own. `None` outside a test host.
    pub fn wake_in_real_time(&mut self, context: ContextId, delay: Duration) -> Option<Handle> {
        self.test_controls.as_ref()?;
        let (handle, inbox) = (self.take_numbers(1), self.inbox.clone());
        self.add_slot(handle, context, Resource::RealTimer, true);
        if delay.is_zero() {
            inbox.post(Mail::Ring(handle));
        } else if !self.shuffle_runner_timer(handle, delay) {
            tokio::task::spawn_local(async move {
                tokio::time::sleep(delay).await;
                inbox.post(Mail::Ring(handle));
            });
        }
        Some(handle)
    }

    /// Moves the stopped clock to when something is next due, but not past `limit_ms`. Answers once that has settled.
    pub fn step_clock(&mut self, limit_ms: i64, reply: Port) {
        let room_ms = (limit_ms - clock::now_ms()).max(0) as u64;
        clock::advance(Duration::from_millis(self.next_due_in_ms().map_or(room_ms, |wait_ms| wait_ms.min(room_ms))));
        self.pass_started = clock::now();
        self.evict_idle();
        if let Some(controls) = &mut self.test_controls {
            controls.clock.waiting.push((reply, 0));
        }
    }

    /// For the end of a pass.
    pub(super) fn report_if_settled(&mut self) {
        if self.test_controls.as_ref().is_none_or(|controls| controls.clock.waiting.is_empty()) {
            return;
        }
        let is_settled = self.is_settled();
        let Some(controls) = &mut self.test_controls else { return };
        for (reply, passes) in std::mem::take(&mut controls.clock.waiting) {
            if is_settled {
                reply.finish(Message::new(Kind::Return));
            } else if passes >= MAX_PASSES_PER_INSTANT {
                reply.finish(Failure::error(format_args!(
                    "The clock cannot advance: {MAX_PASSES_PER_INSTANT} rounds of events have run with no time passing. \
                     Look for a timer or alarm that keeps setting itself with no delay."
                )));
            } else {
                controls.clock.waiting.push((reply, passes + 1));
            }
        }
    }

    /// Whether nothing more will happen unless time passes. A handler that awaits a later timer has settled.
    fn is_settled(&self) -> bool {
        self.inbox.is_empty()
            && self.notices.is_empty()
            && self.unblocked.is_empty()
            && self.deferred.is_empty()
            && !self.hibernation.has_deferred()
            && self.next_due_in_ms() != Some(0)
            && !self.has_shuffled_mail()
            && !self.awaits_storage()
            && !self.awaits_outside()
    }

    /// Whether any object is being loaded, or has a commit in flight.
    pub(super) fn awaits_storage(&self) -> bool {
        let mut instances = self.contexts.values().filter_map(|context| context.instance.as_deref());
        !self.flushing.is_empty() || instances.any(|instance| instance.store.is_none() || !instance.output.is_idle())
    }

    fn awaits_outside(&self) -> bool {
        self.test_controls.iter().flat_map(|controls| &controls.clock.outside).any(|(handle, began)| {
            self.slots.get(handle).is_some_and(|slot| slot.pins) && began.elapsed() < OUTSIDE_PATIENCE
        })
    }

    /// Of a timer, an alarm or a mailbox.
    fn next_due_in_ms(&self) -> Option<u64> {
        let timer = self.timers.first().map(|(due, _)| clock::whole_ms(due.saturating_duration_since(clock::now())));
        let alarm = self.alarms.next_due_ms().map(|due_ms| (due_ms - clock::now_ms()).max(0) as u64);
        timer.into_iter().chain(alarm).min()
    }
}
