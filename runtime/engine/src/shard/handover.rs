//! Moves objects to new code one by one, each when it has finished what it was doing. Calls that come meanwhile are
//! held for the new instance, in order, and no stub breaks.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use solid_protocol::{Failure, Message, ObjectKey};

use super::alarm_schedule::RunOutcome;
use super::guest::Program;
use super::instance::Letter;
use super::objects::overloaded;
use super::sending::refuse;
use super::{ContextId, ObjectAddress, Shard};

/// How long an instance of the old code may go on. It also ends a cycle of calls that wait for each other.
const FINISHING_TIME: Duration = Duration::from_secs(5);
/// Timers, streams and sockets may never end, so calls are held no longer than this for them.
const BACKGROUND_TIME: Duration = Duration::from_secs(1);

/// What would be cut short, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    None,
    /// An object's timers, streams, sockets and calls of its own.
    Background,
    /// A Worker's request, or an object's call, alarm or commit.
    Answering,
}

pub(super) type Handovers = FxHashMap<ObjectKey, Handover>;

pub(super) struct Handover {
    old_instance: ContextId,
    began: Instant,
    held: Vec<(ObjectAddress, Message, u16)>,
}

pub(super) fn code_updated() -> Failure {
    Failure::error("Durable Object reset because its code was updated.")
        .with(Failure::OBJECT_RESET | Failure::RETRYABLE)
}

impl Shard {
    pub(super) fn begin_handovers(&mut self) {
        self.hibernation.disconnect_unless(|key| self.objects.contains_key(key));
        let began = crate::clock::now();
        // Facets end with their root.
        let roots = self.objects.iter().filter(|(key, _)| key.facet == 0 && self.program_of(key) != Program::Builtin);
        for (key, old_instance) in roots.map(|(key, id)| (*key, *id)).collect::<Vec<_>>() {
            self.handovers.entry(key).or_insert(Handover { old_instance, began, held: Vec::new() });
        }
        self.complete_handovers();
    }

    pub(super) fn post_or_hold_call(&mut self, object: ObjectAddress, call: Message, depth: u16) {
        if let Some(cause) = self.refusal_of(&object, &call) {
            return refuse(call, cause);
        }
        match self.handovers.get_mut(&object.key) {
            None => self.post_letter(object, Letter::Call(call, depth)),
            Some(Handover { held, .. }) if held.len() < self.node.limits.mailbox_depth => {
                held.push((object, call, depth))
            }
            Some(_) => refuse(call, overloaded()),
        }
    }

    pub(super) fn complete_handovers(&mut self) {
        if self.handovers.is_empty() {
            return;
        }
        let mut handovers = std::mem::take(&mut self.handovers);
        let due: Vec<_> = handovers.extract_if(|_, handover| self.is_due(handover)).collect();
        self.handovers = handovers;
        for (_, Handover { old_instance, held, .. }) in due {
            self.discard(old_instance, code_updated(), RunOutcome::Interrupted);
            held.into_iter().for_each(|(object, call, depth)| self.post_or_hold_call(object, call, depth));
            self.inbox.nudge();
        }
    }

    fn is_due(&self, handover: &Handover) -> bool {
        let waited = self.pass_started.saturating_duration_since(handover.began);
        match self.work_of(handover.old_instance) {
            Work::None => true,
            Work::Background if !handover.held.is_empty() => waited >= BACKGROUND_TIME,
            _ => waited >= FINISHING_TIME,
        }
    }

    /// An object's includes that of its facets.
    pub(super) fn work_of(&self, id: ContextId) -> Work {
        let Some(context) = self.contexts.get(&id) else { return Work::None };
        let Some(instance) = &context.instance else { return Work::Answering };
        let owes_reply = || context.handles.iter().any(|handle| self.slots.get(handle).is_some_and(|it| it.is_reply));
        let own = if !instance.is_idle() || owes_reply() {
            Work::Answering
        } else if context.pins > 0 {
            Work::Background
        } else {
            Work::None
        };
        let facets = instance.facets.iter().filter_map(|key| self.objects.get(key));
        facets.map(|facet| self.work_of(*facet)).fold(own, Work::max)
    }
}
