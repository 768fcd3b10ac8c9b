//! Contexts, and the ports and wakeups that they hold.
//!
//! JavaScript may still run for a context that has ended. What it then asks for is given a number and nothing else.

use std::time::{Duration, Instant};

use solid_protocol::{Message, Port};

use super::guest::{GuestId, Program};
use super::inbox::Mail;
use super::input_gate::NO_SECTION;
use super::instance::Instance;
use super::sending::Outgoing;
use super::{ContextId, Delivery, Handle, SectionId, Shard};

/// Numbers stay small integers in V8.
const MAX_NUMBER: u32 = (1 << 30) - 1;

pub(super) struct Context {
    pub guest: GuestId,
    pub handles: Vec<Handle>,
    /// How many of its handles stand for something under way: a reply that it owes, or a port or wakeup that it awaits.
    pub pins: usize,
    /// Since the event that last renewed its CPU time.
    pub cpu_spent_us: u64,
    pub instance: Option<Box<Instance>>,
}

impl Context {
    /// Whether it is an object that could leave memory without anyone noticing.
    pub fn is_idle_object(&self) -> bool {
        self.pins == 0 && self.instance.as_deref().is_some_and(Instance::is_idle)
    }
}

pub(super) enum Resource {
    Port(Port),
    Timer(Instant),
    /// Rung by something other than the clock.
    Wakeup,
    /// One of the test runner's, which the tests' clock does not affect.
    RealTimer,
}

/// Why a context waits on a port. `Purpose` in js-api/src/core/port.ts has the same numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Stream,
    /// A call of its own.
    Request,
    Connection,
    WebSocket,
    /// Someone holds a stub of one of its targets.
    Stub,
}

impl Purpose {
    pub fn from_number(number: u32) -> Self {
        let all = [Self::Stream, Self::Request, Self::Connection, Self::WebSocket, Self::Stub];
        all.get(number as usize).copied().unwrap_or(Self::Stream)
    }
}

pub(super) struct Slot {
    pub context: ContextId,
    /// The critical section that is waiting for it.
    pub section: SectionId,
    pub resource: Resource,
    /// How many calls led to the turn that made it. A timer starts afresh.
    pub depth: u16,
    /// The weight of the call that it awaits the reply to.
    pub call_bytes: usize,
    pub pins: bool,
    /// Whether it is the port on which a call waits for its reply.
    pub is_reply: bool,
    pub purpose: Purpose,
    /// Its place in the context's `handles`.
    position: usize,
}

impl Shard {
    /// The first of `count` consecutive numbers that are not in use.
    pub(super) fn take_numbers(&mut self, count: u32) -> u32 {
        loop {
            let first = if self.last_number + count > MAX_NUMBER { 1 } else { self.last_number + 1 };
            self.last_number = first + count - 1;
            let in_use = |number| {
                self.slots.contains_key(&number)
                    || self.contexts.contains_key(&number)
                    || self.flushing.contains_key(&number)
                    || self.hibernation.holds(number)
            };
            if !(first..first + count).any(in_use) {
                return first;
            }
        }
    }

    pub(super) fn begin_context(&mut self, program: Program, instance: Option<Box<Instance>>) -> ContextId {
        let id = self.take_numbers(1);
        let guest = self.current_guest(program);
        self.contexts.insert(id, Context { guest, handles: Vec::new(), pins: 0, cpu_spent_us: 0, instance });
        id
    }

    /// Frees the handles of a context that has been removed.
    pub(super) fn take_ports(&mut self, handles: Vec<Handle>) -> Vec<Port> {
        handles.into_iter().filter_map(|handle| self.take_port(handle)).map(|(_, port)| port).collect()
    }

    pub(super) fn instance(&mut self, id: ContextId) -> Option<&mut Instance> {
        self.contexts.get_mut(&id)?.instance.as_deref_mut()
    }

    /// `pins` keeps an object in memory for as long as the handle exists.
    pub(super) fn add_slot(&mut self, handle: Handle, id: ContextId, resource: Resource, pins: bool) {
        let Some(context) = self.contexts.get_mut(&id) else { return };
        context.pins += usize::from(pins);
        let section = context.instance.as_ref().map_or(NO_SECTION, |instance| instance.mailbox.innermost());
        if let Resource::Timer(due) = resource {
            self.timers.insert((due, handle));
        }
        let depth = if matches!(resource, Resource::Port(_)) { self.running.depth } else { 0 };
        let position = context.handles.len();
        self.slots.insert(
            handle,
            Slot {
                context: id,
                section,
                resource,
                depth,
                call_bytes: 0,
                pins,
                is_reply: false,
                purpose: Purpose::Request,
                position,
            },
        );
        context.handles.push(handle);
        if let Some(traces) = &mut self.traces {
            traces.note_wait(handle);
        }
        self.check_held_memory();
    }

    pub(super) fn remove_slot(&mut self, handle: Handle) -> Option<Slot> {
        let slot = self.slots.remove(&handle)?;
        self.calls_in_flight_bytes -= slot.call_bytes;
        if let Some(traces) = &mut self.traces {
            traces.note_gone(handle);
        }
        if let Resource::Timer(due) = slot.resource {
            self.timers.remove(&(due, handle));
        }
        if let Some(context) = self.contexts.get_mut(&slot.context) {
            context.handles.swap_remove(slot.position);
            if let Some(moved) = context.handles.get(slot.position).and_then(|moved| self.slots.get_mut(moved)) {
                moved.position = slot.position;
            }
            context.pins -= usize::from(slot.pins);
            if let Some(instance) = &mut context.instance {
                instance.last_active = self.pass_started;
            }
        }
        Some(slot)
    }

    pub(super) fn take_port(&mut self, handle: Handle) -> Option<(ContextId, Port)> {
        match self.remove_slot(handle)? {
            Slot { context, resource: Resource::Port(port), .. } => Some((context, port)),
            _ => None,
        }
    }

    /// Gives a message's ports to `context`. If it is a call, the port for the reply pins an object until it is used.
    pub(super) fn adopt(&mut self, context: ContextId, message: Message, is_call: bool) -> Delivery {
        let Message { kind, last, code, head, body, ports } = message;
        let port_count = ports.len() as u32;
        let first_port = if port_count == 0 { 0 } else { self.take_numbers(port_count) };
        for (handle, port) in (first_port..).zip(ports) {
            self.add_slot(handle, context, Resource::Port(port), is_call && handle == first_port);
        }
        if is_call && let Some(slot) = self.slots.get_mut(&first_port) {
            slot.is_reply = true;
        }
        Delivery { kind, last, code, head, body, first_port, port_count }
    }

    /// Makes a channel, whose ends are the returned handle and the one after it.
    pub fn open_pair(&mut self, context: ContextId) -> Handle {
        let first = self.take_numbers(2);
        let (near, far) = Port::pair();
        self.add_slot(first, context, Resource::Port(near), false);
        self.add_slot(first + 1, context, Resource::Port(far), false);
        first
    }

    /// Starts to deliver a port's messages, as events of the current critical section.
    pub fn listen(&mut self, handle: Handle, why: Purpose) {
        let Some(Slot { resource: Resource::Port(port), section, pins, context, purpose, .. }) =
            self.slots.get_mut(&handle)
        else {
            return;
        };
        *purpose = why;
        port.watch(self.inbox.clone(), handle);
        if let Some(context) = self.contexts.get_mut(context) {
            *section = context.instance.as_ref().map_or(NO_SECTION, |instance| instance.mailbox.innermost());
            context.pins += usize::from(!std::mem::replace(pins, true));
        }
    }

    pub fn wake_after(&mut self, context: ContextId, delay: Duration) -> Handle {
        let handle = self.take_numbers(1);
        if delay.is_zero() {
            self.add_slot(handle, context, Resource::Wakeup, true);
            self.inbox.post(Mail::Ring(handle));
        } else {
            self.add_slot(handle, context, Resource::Timer(crate::clock::now() + delay), true);
        }
        handle
    }

    pub fn wake_when_durable(&mut self, context: ContextId) -> Handle {
        let handle = self.take_numbers(1);
        self.add_slot(handle, context, Resource::Wakeup, true);
        self.emit(context, Outgoing::Wake(handle));
        handle
    }

    pub fn cancel_wakeup(&mut self, handle: Handle) {
        self.remove_slot(handle);
    }

    pub(super) fn ring_due_timers(&mut self) {
        while let Some(&(due, handle)) = self.timers.first()
            && due <= self.pass_started
        {
            self.timers.pop_first();
            self.mail.push_back(Mail::Ring(handle));
        }
    }

    /// Asks for a critical section. Its beginning is delivered as a wakeup with the section's number.
    pub fn request_section(&mut self, context: ContextId) -> SectionId {
        let section = self.take_numbers(1);
        if let Some(traces) = &mut self.traces {
            traces.note_wait(section);
        }
        if let Some(instance) = self.instance(context) {
            instance.mailbox.request(section);
            self.unblocked.push_back(context);
        }
        section
    }

    pub fn leave_section(&mut self, context: ContextId, section: SectionId) {
        if let Some(instance) = self.instance(context) {
            instance.mailbox.leave(section);
            self.unblocked.push_back(context);
        }
    }
}
