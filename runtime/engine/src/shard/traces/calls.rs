//! A call has a span where it is made and one where it is answered. One through an RPC stub has only the latter.

use solid_protocol::http::RequestHead;
use solid_protocol::{Kind, Message};
use solid_telemetry::{Hop, Span, SpanContext, SpanKind, now_ns, tracer};

use super::describe::{self, Head};
use super::{Open, Traces};
use crate::shard::handles::Resource;
use crate::shard::instance::Letter;
use crate::shard::sending::{Outgoing, Target};
use crate::shard::{ContextId, Delivery, Handle, Shard};

const TRACEPARENT: &str = "traceparent";

fn send_along(call: &Message, parent: SpanContext) {
    call.ports.first().inspect(|reply| reply.set_label(Hop { parent, sent_ns: now_ns() }));
}

fn parent_of(call: &Message) -> Option<SpanContext> {
    Some(call.ports.first()?.label::<Hop>()?.parent)
}

pub(in crate::shard) fn cause_of(letter: &Letter) -> Option<SpanContext> {
    tracer()?;
    if let Letter::Call(call, ..) = letter { parent_of(call) } else { None }
}

/// A call's time in a queue begins once it is past its caller's output gate.
pub(in crate::shard) fn note_departure(outgoing: &Outgoing) {
    if let Outgoing::Call(_, call, _) | Outgoing::Send(_, call) = outgoing {
        parent_of(call).inspect(|parent| send_along(call, *parent));
    }
}

fn traceparent<'a>(request: &RequestHead<'a>) -> Option<&'a str> {
    request.headers.iter().find(|(name, _)| *name == TRACEPARENT).map(|(_, value)| value)
}

impl Traces {
    pub(super) fn receive_reply(&mut self, handle: Handle, reply: &Delivery) {
        // On the port for the reply that it owes, a context only hears that its caller has gone.
        if self.open.get(&handle).is_some_and(|open| open.scope.is_none())
            && let Some(Open { mut span, .. }) = self.open.remove(&handle)
        {
            describe::answer(&mut span, Head { kind: reply.kind, code: reply.code, text: &reply.head });
        }
    }
}

impl Shard {
    /// `handle` will get the reply.
    pub(in crate::shard) fn trace_call(&mut self, handle: Handle, target: &Target, call: &mut Message) {
        let chosen = self.traces.as_mut().and_then(|traces| traces.next_parent.take());
        let Some(parent) = chosen.or(self.current_span()).filter(|_| self.slots.contains_key(&handle)) else { return };
        let head = Head { kind: call.kind, code: call.code, text: &call.head };
        let begin = |name: &str| Span::begin(parent, SpanKind::Client, name, now_ns());
        let mut span = match target {
            Target::Object { object, .. } => {
                let class = self.traced_class(object.key.namespace);
                let mut span = begin(&describe::call_name(&class, head));
                describe::object(&mut span, &class, object.key);
                span
            }
            Target::Worker { .. } => begin(&describe::call_name(describe::SOME_WORKER, head)),
            Target::Network => {
                let Some(request) = RequestHead::of(call) else { return };
                let mut span = begin(describe::http_name(request.method));
                describe::outbound_request(&mut span, &request);
                span
            }
            Target::Assets(_) | Target::Service(_) => return,
        };
        let Some(traces) = &mut self.traces else { return };
        let context = span.record().context;
        if !matches!(target, Target::Network) {
            send_along(call, context);
        } else if traces.tracer.propagates && RequestHead::of(call).is_some_and(|it| traceparent(&it).is_none()) {
            call.head.extend(["\n", TRACEPARENT, ":", &context.traceparent()]);
        }
        traces.open.insert(handle, Open { span, scope: None });
    }

    /// For any message on a port: it may be a reply, or a call through a stub.
    pub(in crate::shard) fn trace_sending(&mut self, handle: Handle, message: &Message) {
        if message.kind == Kind::Call {
            self.current_span().inspect(|parent| send_along(message, *parent));
            return;
        }
        let Some(open) = self.traces.as_mut().and_then(|traces| traces.open.remove(&handle)) else { return };
        let mut span = open.close(self.pass_started_really);
        describe::answer(&mut span, Head { kind: message.kind, code: message.code, text: &message.head });
        if let Some(slot) = self.slots.get(&handle) {
            self.emit(slot.context, Outgoing::EndSpan(span));
        }
    }

    /// For the turn that delivers `call`.
    pub(super) fn trace_answer(&mut self, id: ContextId, call: &Delivery) {
        let span = self.span_of_answer(id, call);
        let Some(traces) = &mut self.traces else { return };
        traces.current = None;
        if let Some(span) = span {
            let open = traces.enter(span, call.first_port);
            traces.open.insert(call.first_port, open);
        }
    }

    fn span_of_answer(&mut self, id: ContextId, call: &Delivery) -> Option<Span> {
        let Resource::Port(reply) = &self.slots.get(&call.first_port)?.resource else { return None };
        let (head, key) = (Head { kind: call.kind, code: call.code, text: &call.head }, self.key_of_traced(id));
        let Some(Hop { parent, sent_ns }) = reply.label() else {
            let is_from_outside = call.kind == Kind::Request && key.is_none() && self.running.depth == 0;
            let request = RequestHead::read(&call.head, call.code).filter(|_| is_from_outside)?;
            let parent = tracer()?.admit(traceparent(&request))?;
            let mut span = Span::begin(parent, SpanKind::Server, describe::http_name(request.method), now_ns());
            describe::inbound_request(&mut span, &request);
            return Some(span);
        };
        if describe::only_copies_a_stub(head) {
            return None;
        }
        let class = key.map(|key| self.traced_class(key.namespace));
        let name = describe::call_name(class.as_deref().unwrap_or(describe::SOME_WORKER), head);
        let mut span = Span::begin(parent, SpanKind::Server, &name, sent_ns);
        span.set("solid.queue_ms", now_ns().saturating_sub(sent_ns) as f64 / 1e6);
        if let Some((class, key)) = class.zip(key) {
            describe::object(&mut span, &class, key);
        }
        Some(span)
    }
}
