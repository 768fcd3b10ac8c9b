//! Follows traces through a shard. Nothing here runs unless they are exported.
//!
//! A turn belongs to the span of the event that began it, and passes that on to each port and timer that it makes. A
//! call takes it along as a [`Hop`] on its reply port. What an object does ends when its output gate lets that out, so
//! its span includes the wait for durability.

mod calls;
mod describe;

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use solid_protocol::{Kind, NamespaceId, ObjectKey};
use solid_telemetry::{Span, SpanContext, SpanKind, Tracer, now_ns, tracer};

pub(super) use self::calls::{cause_of, note_departure};
use super::sending::Outgoing;
use super::{ContextId, Event, Handle, Shard};

/// Work that goes on this long after its span has ended, such as an interval, is no longer part of the trace.
const AFTERLIFE: Duration = Duration::from_secs(30);
const LEAST_WAITS_TO_SWEEP: usize = 4096;

/// A span, as the turns that belong to it know it.
struct Scope {
    context: SpanContext,
    /// Its key in `open`.
    number: u32,
    ended: Cell<Option<Instant>>,
}

struct Open {
    span: Span,
    /// Only if it is this shard that does the work.
    scope: Option<Rc<Scope>>,
}

impl Open {
    fn close(self, now: Instant) -> Span {
        self.scope.inspect(|scope| scope.ended.set(Some(now)));
        self.span
    }
}

pub(super) struct Traces {
    tracer: &'static Tracer,
    current: Option<Rc<Scope>>,
    /// What the turn of each port, timer and critical section will belong to.
    waits: FxHashMap<Handle, Rc<Scope>>,
    /// A call's by the handle of its reply port, and an alarm's by its object's context.
    open: FxHashMap<u32, Open>,
    /// The span of an event whose end the shard is not told of. It lasts one turn.
    for_one_turn: Option<(ContextId, Open)>,
    /// Handles and instances that have gone since the last turn ended.
    gone: Vec<u32>,
    /// A span of the Worker's own, for its next call.
    next_parent: Option<SpanContext>,
    classes: FxHashMap<NamespaceId, Rc<str>>,
}

impl Traces {
    pub fn if_exported() -> Option<Box<Self>> {
        let (current, waits, open, for_one_turn, gone, next_parent, classes) = Default::default();
        Some(Box::new(Self { tracer: tracer()?, current, waits, open, for_one_turn, gone, next_parent, classes }))
    }

    pub fn note_wait(&mut self, handle: Handle) {
        if let Some(scope) = &self.current {
            self.waits.insert(handle, scope.clone());
        }
    }

    pub fn note_gone(&mut self, number: u32) {
        self.gone.push(number);
    }

    /// A constructor has no span. What it does belongs to the call that woke the object.
    pub fn construct_for(&mut self, cause: SpanContext, now: Instant) {
        self.current = Some(Rc::new(Scope { context: cause, number: 0, ended: Some(now).into() }));
    }

    fn enter(&mut self, mut span: Span, number: u32) -> Open {
        self.current = Some(Rc::new(Scope { context: span.record().context, number, ended: None.into() }));
        Open { span, scope: self.current.clone() }
    }

    fn resume(&mut self, handle: Handle, now: Instant) {
        let is_recent = |scope: &&Rc<Scope>| scope.ended.get().is_none_or(|ended| now < ended + AFTERLIFE);
        self.current = self.waits.get(&handle).filter(is_recent).cloned();
    }
}

impl Shard {
    /// The span that the running turn belongs to.
    pub fn current_span(&self) -> Option<SpanContext> {
        Some(self.traces.as_ref()?.current.as_ref()?.context)
    }

    pub fn set_parent_of_next_call(&mut self, parent: SpanContext) {
        if let Some(traces) = &mut self.traces {
            traces.next_parent = Some(parent);
        }
    }

    /// For the first turn of a call to a Worker. Only JavaScript can read whom the call is for.
    pub fn name_traced_entrypoint(&mut self, worker: &str, entrypoint: &str) {
        let Some(Traces { current: Some(scope), open, .. }) = self.traces.as_deref_mut() else { return };
        if let Some(Open { span, .. }) = open.get_mut(&scope.number) {
            describe::entrypoint(span, worker, entrypoint);
        }
    }

    pub(super) fn begin_traced_turn(&mut self, event: &Event) {
        let (now, id) = (self.pass_started_really, self.running.context);
        let Some(traces) = self.traces.as_deref_mut() else { return };
        let delivery = match event {
            Event::Request { call, .. } | Event::Call { call, .. } => call,
            Event::Message { port, message } => {
                traces.resume(*port, now);
                traces.receive_reply(*port, message);
                message
            }
            Event::Socket { message, .. } => message,
            Event::Wake { handle } => {
                traces.resume(*handle, now);
                return traces.note_gone(*handle);
            }
            Event::Alarm { scheduled_ms, retry_count, .. } => return self.trace_alarm(id, *scheduled_ms, *retry_count),
            Event::MailboxWake { .. } => return self.trace_one_turn(id, "mailbox"),
            _ => return,
        };
        match delivery.kind {
            Kind::Request | Kind::Call => self.trace_answer(id, delivery),
            Kind::SocketText | Kind::SocketBinary => self.trace_one_turn(id, "webSocketMessage"),
            _ => {}
        }
        if let Some(traces) = &mut self.traces {
            (delivery.first_port..).take(delivery.port_count as usize).for_each(|handle| traces.note_wait(handle));
        }
    }

    /// For after a turn's commits, and after a pass.
    #[inline]
    pub(super) fn end_traced_turn(&mut self) {
        if self.traces.is_some() {
            self.leave_scope();
        }
    }

    fn leave_scope(&mut self) {
        let now = self.pass_started_really;
        let Some(traces) = self.traces.as_deref_mut() else { return };
        (traces.current, traces.next_parent) = (None, None);
        for number in traces.gone.drain(..) {
            traces.waits.remove(&number);
            if let Some(open) = traces.open.remove(&number) {
                describe::no_answer(&mut open.close(now));
            }
        }
        // Nothing reports a critical section that never began.
        if traces.waits.len() > LEAST_WAITS_TO_SWEEP + 2 * self.slots.len() {
            traces.waits.retain(|handle, _| self.slots.contains_key(handle));
        }
        if let Some((id, open)) = traces.for_one_turn.take() {
            self.emit(id, Outgoing::EndSpan(open.close(now)));
        }
    }

    /// For right after the commit is submitted.
    pub(super) fn trace_commit(&mut self, id: ContextId) {
        let Some((parent, key)) = self.current_span().zip(self.key_of_traced(id)) else { return };
        let mut span = Span::begin(parent, SpanKind::Internal, "commit", now_ns());
        describe::object(&mut span, &self.traced_class(key.namespace), key);
        self.emit(id, Outgoing::EndSpan(span));
    }

    pub(super) fn end_traced_alarm(&mut self, id: ContextId, succeeded: bool) {
        let Some(open) = self.traces.as_mut().and_then(|traces| traces.open.remove(&id)) else { return };
        let mut span = open.close(self.pass_started_really);
        if !succeeded {
            span.fail("Error");
        }
        self.emit(id, Outgoing::EndSpan(span));
    }

    fn trace_alarm(&mut self, id: ContextId, scheduled_ms: i64, retry_count: u32) {
        let Some(mut open) = self.begin_own_trace(id, "alarm") else { return };
        open.span.set("solid.alarm.retry_count", retry_count);
        open.span.set("solid.alarm.late_ms", (crate::clock::now_ms() - scheduled_ms).max(0));
        if let Some(traces) = &mut self.traces {
            traces.open.insert(id, open);
        }
    }

    fn trace_one_turn(&mut self, id: ContextId, event: &str) {
        let open = self.begin_own_trace(id, event);
        if let Some(traces) = &mut self.traces {
            traces.for_one_turn = open.map(|open| (id, open));
        }
    }

    /// For an event of an object that no call has caused.
    fn begin_own_trace(&mut self, id: ContextId, event: &str) -> Option<Open> {
        let traces = self.traces.as_deref_mut()?;
        traces.current = None;
        let (parent, key) = (traces.tracer.admit(None)?, self.key_of_traced(id)?);
        let class = self.traced_class(key.namespace);
        let mut span = Span::begin(parent, SpanKind::Internal, &format!("{class}.{event}"), now_ns());
        describe::object(&mut span, &class, key);
        Some(self.traces.as_mut()?.enter(span, id))
    }

    fn key_of_traced(&self, id: ContextId) -> Option<ObjectKey> {
        Some(self.contexts.get(&id)?.instance.as_ref()?.address.key)
    }

    fn traced_class(&mut self, namespace: NamespaceId) -> Rc<str> {
        let Some(traces) = &mut self.traces else { return Rc::default() };
        let look_up = || self.node.durability.class_name(namespace).into();
        traces.classes.entry(namespace).or_insert_with(look_up).clone()
    }

    /// New code may have renamed them.
    pub(super) fn forget_traced_classes(&mut self) {
        if let Some(traces) = &mut self.traces {
            traces.classes.clear();
        }
    }
}
