//! The functions of js-api that Rust calls, and the V8 callbacks that lead to them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::payload::string;

macro_rules! hooks {
    ($($field:ident: $name:literal,)*) => {
        /// See js-api/src/worker/hooks.ts.
        pub struct Hooks {
            $(pub $field: v8::Global<v8::Function>,)*
            /// Promises that were rejected without a handler in this turn, each with the frame that rejected it.
            rejections: RefCell<Vec<(v8::Global<v8::Promise>, v8::Global<v8::Value>)>>,
            /// Once one has been reported, promises that gain a handler late are listed there too.
            has_reported: Cell<bool>,
        }

        impl Hooks {
            fn read(scope: &mut v8::PinScope, hooks: v8::Local<v8::Object>) -> Option<Self> {
                let function = |name| {
                    let value = hooks.get(scope, string(scope, name).into())?;
                    Some(v8::Global::new(scope, value.try_cast::<v8::Function>().ok()?))
                };
                Some(Self { $($field: function($name)?,)* rejections: RefCell::default(), has_reported: Cell::new(false) })
            }
        }
    };
}

hooks! {
    configure: "configure",
    resolve_module: "resolveModule",
    module_exports: "moduleExports",
    loaded: "loaded",
    examine: "examine",
    format_stack: "formatStack",
    describe: "describe",
    unhandled_rejection: "unhandledRejection",
    rejection_handled: "rejectionHandled",
    uncaught: "uncaught",
    request: "request",
    start: "start",
    start_facet: "startFacet",
    call: "call",
    alarm: "alarm",
    mailbox_wake: "mailboxWake",
    message: "message",
    socket: "socket",
    socket_over: "socketOver",
    wake: "wake",
    end: "end",
}

impl Hooks {
    /// Takes the hooks from the global scope, along with everything else there that Workers code must not reach.
    pub fn install(scope: &mut v8::PinScope) -> Rc<Self> {
        let global = scope.get_current_context().global(scope);
        let hooks = global.get(scope, string(scope, "__hooks").into()).and_then(|hooks| hooks.try_cast().ok());
        let hooks = Rc::new(hooks.and_then(|hooks| Self::read(scope, hooks)).expect("js-api defines every hook"));
        for name in ["__hooks", "__bootstrap", "Deno"] {
            global.delete(scope, string(scope, name).into());
        }
        scope.set_slot(hooks.clone());
        scope.set_promise_reject_callback(note_rejection);
        scope.set_prepare_stack_trace_callback(format_stack);
        scope.set_capture_stack_trace_for_uncaught_exceptions(false, 0);
        hooks
    }

    pub fn of(isolate: &v8::Isolate) -> Rc<Self> {
        isolate.get_slot::<Rc<Self>>().expect("hooks are installed before any code runs").clone()
    }

    /// Runs microtasks until none is left, and reports the rejections that are then still unhandled.
    pub fn drain_microtasks(&self, scope: &mut v8::PinScope) {
        loop {
            scope.perform_microtask_checkpoint();
            let rejections = self.rejections.take();
            if rejections.is_empty() || scope.is_execution_terminating() {
                return;
            }
            for (promise, frame) in rejections {
                let promise = v8::Local::new(scope, promise);
                if !promise.has_handler() {
                    let arguments = [promise.into(), promise.result(scope), v8::Local::new(scope, frame)];
                    self.has_reported.set(true);
                    call(scope, &self.unhandled_rejection, &arguments);
                } else if self.has_reported.get() {
                    call(scope, &self.rejection_handled, &[promise.into(), v8::Local::new(scope, frame)]);
                }
            }
        }
    }
}

/// `None` if it threw or was terminated.
pub fn call<'s>(
    scope: &v8::PinScope<'s, '_>,
    hook: &v8::Global<v8::Function>,
    arguments: &[v8::Local<v8::Value>],
) -> Option<v8::Local<'s, v8::Value>> {
    v8::Local::new(scope, hook).call(scope, v8::undefined(scope).into(), arguments)
}

extern "C" fn note_rejection(message: v8::PromiseRejectMessage) {
    let is_late_handler = match message.get_event() {
        v8::PromiseRejectEvent::PromiseRejectWithNoHandler => false,
        v8::PromiseRejectEvent::PromiseHandlerAddedAfterReject => true,
        _ => return,
    };
    // SAFETY: V8 calls this on the isolate's thread, inside the promise's context.
    v8::callback_scope!(unsafe scope, &message);
    if is_late_handler && !Hooks::of(scope).has_reported.get() {
        return;
    }
    let frame = scope.get_continuation_preserved_embedder_data();
    let rejection = (v8::Global::new(scope, message.get_promise()), v8::Global::new(scope, frame));
    Hooks::of(scope).rejections.borrow_mut().push(rejection);
}

fn format_stack<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    error: v8::Local<'s, v8::Value>,
    sites: v8::Local<'s, v8::Array>,
) -> v8::Local<'s, v8::Value> {
    v8::tc_scope!(scope, scope);
    let stack = call(scope, &Hooks::of(scope).format_stack, &[error, sites.into()]);
    if scope.has_terminated() {
        scope.rethrow();
    }
    stack.unwrap_or_else(|| v8::undefined(scope).into())
}
