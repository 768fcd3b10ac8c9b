//! Delivers one event to JavaScript and runs its microtasks.

use std::time::Duration;

use solid_engine::shard::{Delivery, Event, Guest, Meter, Recipe};
use solid_protocol::{Kind, Payload};

use crate::debugger::Moment;
use crate::hooks::{Hooks, call};
use crate::isolate::Isolate;
use crate::payload::{self, string};

type Value<'s> = v8::Local<'s, v8::Value>;

impl Guest for Isolate {
    fn run_turn(&mut self, event: Event) {
        self.calm.count_turn();
        if let Some(inspector) = self.inspector.clone() {
            self.enter(|_, _| inspector.serve(Moment::Running));
        }
        let guard = self.guard.clone();
        self.enter(|scope, hooks| run(scope, hooks, &guard.meter, |scope| dispatch(scope, hooks, event)));
    }

    fn do_chores(&mut self) {
        if self.guard.is_look_due() {
            let guard = self.guard.clone();
            self.enter(|scope, _| guard.look(scope));
            if self.calm.has_returned() {
                // At this level V8 collects in small steps, so a request that comes meanwhile is not held up.
                self.enter(|scope, _| scope.memory_pressure_notification(v8::MemoryPressureLevel::Moderate));
            }
        }
        if let Some(inspector) = self.inspector.clone() {
            self.run_at_global_scope(|| inspector.serve(Moment::Still));
        }
        for task in self.chores.take_due() {
            self.run_at_global_scope(|| task.run());
        }
    }

    fn cpu_limit(&self) -> Duration {
        self.cpu_time
    }

    fn assets(&self) -> Option<std::sync::Arc<dyn solid_engine::shard::Assets>> {
        self.own_assets()
    }

    fn recipe(&self) -> Recipe {
        self.successor()
    }
}

impl Isolate {
    fn run_at_global_scope(&mut self, work: impl FnOnce()) {
        let guard = self.guard.clone();
        self.enter(|scope, hooks| {
            scope.set_continuation_preserved_embedder_data(v8::undefined(scope).into());
            run(scope, hooks, &guard.meter, |_| work());
        });
    }
}

fn run(scope: &mut v8::PinScope, hooks: &Hooks, meter: &Meter, begin: impl FnOnce(&mut v8::PinScope)) {
    v8::tc_scope!(scope, scope);
    begin(scope);
    if !scope.has_terminated()
        && let Some(thrown) = scope.exception()
    {
        scope.reset();
        call(scope, &hooks.uncaught, &[thrown]);
    }
    // `ctx.abort()` stops JavaScript where it stands. Its own object's microtasks can no longer do anything.
    if scope.has_terminated() {
        scope.cancel_terminate_execution();
    }
    if !meter.is_stopped() {
        hooks.drain_microtasks(scope);
    }
    if scope.has_terminated() || scope.is_execution_terminating() {
        scope.cancel_terminate_execution();
    }
    // Other requests finish on this isolate, and must not inherit a runaway's microtasks. A termination discards them.
    if meter.is_stopped() {
        scope.terminate_execution();
        scope.perform_microtask_checkpoint();
        scope.cancel_terminate_execution();
    }
}

fn number<'s>(scope: &v8::PinScope<'s, '_>, value: u32) -> Value<'s> {
    v8::Integer::new_from_unsigned(scope, value).into()
}

fn body<'s>(scope: &v8::PinScope<'s, '_>, kind: Kind, body: Payload) -> Value<'s> {
    match kind {
        Kind::SocketText => string(scope, &String::from_utf8_lossy(body.as_bytes())).into(),
        _ => payload::to_js(scope, body),
    }
}

fn dispatch(scope: &v8::PinScope, hooks: &Hooks, event: Event) {
    match event {
        Event::Request { context, entrypoint, call } => {
            deliver(scope, &hooks.request, context, string(scope, &entrypoint).into(), call);
        }
        Event::Call { context, call } => deliver(scope, &hooks.call, context, v8::undefined(scope).into(), call),
        Event::Message { port, message } => {
            deliver(scope, &hooks.message, port, v8::Boolean::new(scope, message.last).into(), message);
        }
        Event::Socket { context, socket, message } => {
            let arguments = [
                number(scope, context),
                number(scope, socket),
                number(scope, message.kind as u32),
                number(scope, message.code),
                string(scope, &message.head).into(),
                body(scope, message.kind, message.body),
                v8::Boolean::new(scope, message.last).into(),
            ];
            call(scope, &hooks.socket, &arguments);
        }
        Event::SocketOver { context, socket } => {
            call(scope, &hooks.socket_over, &[number(scope, context), number(scope, socket)]);
        }
        Event::Start { context, object, parent: Some(parent) } => {
            call(scope, &hooks.start_facet, &[context, parent, object.key.facet].map(|value| number(scope, value)));
        }
        Event::Start { context, object, parent: None } => {
            let id = string(scope, &object.key.id.to_string()).into();
            let name = object.name.map_or_else(|| v8::undefined(scope).into(), |name| string(scope, &name).into());
            call(scope, &hooks.start, &[number(scope, context), number(scope, object.key.namespace.0), id, name]);
        }
        Event::Alarm { context, scheduled_ms, retry_count } => {
            let scheduled_ms = v8::Number::new(scope, scheduled_ms as f64).into();
            call(scope, &hooks.alarm, &[number(scope, context), scheduled_ms, number(scope, retry_count)]);
        }
        Event::MailboxWake { context } => _ = call(scope, &hooks.mailbox_wake, &[number(scope, context)]),
        Event::Wake { handle } => _ = call(scope, &hooks.wake, &[number(scope, handle)]),
        Event::End { context } => _ = call(scope, &hooks.end, &[number(scope, context)]),
    }
}

fn deliver(scope: &v8::PinScope, hook: &v8::Global<v8::Function>, to: u32, detail: Value, message: Delivery) {
    let arguments = [
        number(scope, to),
        number(scope, message.kind as u32),
        number(scope, message.code),
        string(scope, &message.head).into(),
        body(scope, message.kind, message.body),
        number(scope, message.first_port),
        number(scope, message.port_count),
        detail,
    ];
    call(scope, hook, &arguments);
}
