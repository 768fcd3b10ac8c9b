//! V8's inspector in one isolate: runs its clients' commands, and holds the thread while the Worker is paused.
//!
//! A pause is a loop inside the turn, so no other turn runs and nothing is committed or sent until that turn ends.
//! Almost any call into V8 here can come back in, so no borrow or lock is held across one.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use solid_engine::clock;
use solid_engine::shard::{Limits, Meter};
use solid_protocol::Doorbell;
use v8::inspector::{
    Channel, ChannelImpl, StringBuffer, StringView, V8Inspector, V8InspectorClient, V8InspectorClientImpl,
    V8InspectorClientTrustLevel, V8InspectorSession,
};

use super::Target;
use super::client::{Client, Command};
use crate::code::Code;

const CONTEXT_GROUP: i32 = 1;
/// How soon a pause notices that its turn has been stopped for want of memory.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(200);

static SERIALS: AtomicU64 = AtomicU64::new(0);

/// What the isolate is doing, which decides the commands that may run.
#[derive(Clone, Copy)]
pub enum Moment {
    /// Between turns, or paused.
    Still,
    /// In a turn.
    Running,
    /// In another command.
    Evaluating,
}

pub struct Inspector {
    /// Before `v8`, which they must not outlive.
    sessions: RefCell<Vec<Rc<Session>>>,
    v8: V8Inspector,
    target: Arc<Target>,
    serial: u64,
    code: Arc<Code>,
    meter: Arc<Meter>,
    /// What a turn has left after each command and pause.
    cpu_time: Duration,
    is_paused: Cell<bool>,
    awaits_client: Cell<bool>,
    is_dispatching: Cell<bool>,
}

struct Session {
    v8: V8InspectorSession,
    client: Arc<Client>,
}

impl Inspector {
    /// Takes over the Worker's clients, if it is being debugged. The result must be [removed](Self::remove).
    pub fn install(
        scope: &mut v8::PinScope,
        code: &Arc<Code>,
        meter: Arc<Meter>,
        cpu_time: Duration,
    ) -> Option<Rc<Self>> {
        let debugger = code.shared.debugger.get()?;
        let target = debugger.targets.get(code.workers.iter().position(|worker| worker.name == code.name)?)?.clone();
        let (context, serial) = (scope.get_current_context(), SERIALS.fetch_add(1, Relaxed));
        let inspector = Rc::new_cyclic(|inspector| {
            // SAFETY: V8 calls the callbacks that keep it only while the isolate lives.
            let isolate = unsafe { scope.as_raw_isolate_ptr() };
            let callbacks =
                Callbacks { inspector: inspector.clone(), isolate, context: v8::Global::new(scope, context) };
            Self {
                sessions: RefCell::default(),
                v8: V8Inspector::create(scope, V8InspectorClient::new(Box::new(callbacks))),
                target: target.clone(),
                serial,
                code: code.clone(),
                meter,
                cpu_time: cpu_time.max(Limits::DEFAULT_CPU_TIME),
                is_paused: false.into(),
                awaits_client: false.into(),
                is_dispatching: false.into(),
            }
        });
        let (name, details) = (utf16(&code.name), br#"{"isDefault":true}"#);
        inspector.v8.context_created(context, CONTEXT_GROUP, name[..].into(), details[..].into());
        scope.set_slot(inspector.clone());
        target.name.lock().clone_from(&code.name);
        target.bell.isolates.lock().push((serial, scope.thread_safe_handle()));
        Some(inspector)
    }

    /// The clients go back to the isolate before this one, if there is any.
    pub fn remove(self: Rc<Self>, scope: &mut v8::PinScope) {
        self.target.bell.isolates.lock().retain(|(serial, _)| *serial != self.serial);
        drop(self.sessions.take());
        scope.remove_slot::<Rc<Self>>();
    }

    pub fn of(isolate: &v8::Isolate) -> Option<Rc<Self>> {
        isolate.get_slot::<Rc<Self>>().cloned()
    }

    pub fn source_map_url(&self, module: &str) -> Option<&str> {
        self.code.scripts.get(module)?.source_map_url.as_deref()
    }

    /// For just before the Worker's top level, so that breakpoints there are in place.
    pub fn prepare_for_start(&self) {
        if self.target.waits_at_start.swap(false, Relaxed) {
            self.hold_while(&self.awaits_client);
            for session in self.sessions() {
                session.v8.schedule_pause_on_next_statement(b"Break on start"[..].into(), StringView::empty());
            }
        }
        self.serve(Moment::Running);
    }

    /// Runs the commands that have come.
    pub fn serve(&self, moment: Moment) {
        while self.serve_one(moment) {}
    }

    fn serve_one(&self, moment: Moment) -> bool {
        if !matches!(moment, Moment::Evaluating) {
            self.update_sessions();
        }
        let next = |session: Rc<Session>| {
            session.client.receive();
            session.client.next_command(moment).map(|command| (session, command))
        };
        let Some((session, command)) = self.sessions().into_iter().find_map(next) else { return false };
        self.dispatch(&session, command);
        !self.meter.is_stopped()
    }

    fn sessions(&self) -> Vec<Rc<Session>> {
        self.sessions.borrow().clone()
    }

    fn is_newest(&self) -> bool {
        self.target.bell.isolates.lock().last().is_some_and(|(serial, _)| *serial == self.serial)
    }

    /// Gives each client a session with the newest isolate and none with any other.
    fn update_sessions(&self) {
        let mut clients = Vec::new();
        if self.is_newest() {
            let mut all = self.target.clients.lock();
            all.retain(|client| client.receive());
            clients.clone_from(&all);
        }
        let is_over = |session: &mut Rc<Session>| {
            !clients.iter().any(|client| Arc::ptr_eq(client, &session.client)) || !session.client.speaks_to(self.serial)
        };
        let over: Vec<_> = self.sessions.borrow_mut().extract_if(.., is_over).collect();
        for session in over {
            // A command of its own may be what is paused, and keeps the session from being dropped.
            self.dispatch(&session, Command::own(json!({ "method": "Debugger.disable" })));
        }
        clients.retain(|client| !self.sessions.borrow().iter().any(|session| Arc::ptr_eq(client, &session.client)));
        for client in clients {
            let commands = client.move_to(self.serial);
            let channel = Channel::new(Box::new(Outlet { client: client.clone(), serial: self.serial }));
            let trust = V8InspectorClientTrustLevel::FullyTrusted;
            let session =
                Rc::new(Session { v8: self.v8.connect(CONTEXT_GROUP, channel, StringView::empty(), trust), client });
            self.sessions.borrow_mut().push(session.clone());
            commands.into_iter().for_each(|command| self.dispatch(&session, command));
        }
    }

    fn dispatch(&self, session: &Session, command: Command) {
        let sequel = session.client.sequel(&command);
        let was_dispatching = self.is_dispatching.replace(true);
        self.meter.renew(self.cpu_time);
        for command in std::iter::once(command).chain(sequel) {
            session.v8.dispatch_protocol_message(utf16(&session.client.prepare(command))[..].into());
        }
        self.is_dispatching.set(was_dispatching);
    }

    fn pause(&self) {
        let mut way_on = None;
        for session in self.sessions() {
            way_on = session.client.take_way_on().map(|command| (session, command)).or(way_on);
        }
        match way_on {
            Some((session, command)) => self.dispatch(&session, command),
            None => self.hold_while(&self.is_paused),
        }
    }

    /// Sets `is_held` and serves the clients until one of them clears it. No limit counts that time.
    fn hold_while(&self, is_held: &Cell<bool>) {
        is_held.set(true);
        let was_dispatching = self.is_dispatching.replace(false);
        clock::stop_timers();
        while is_held.get() && !self.meter.is_stopped() && !self.target.is_closed.load(Relaxed) {
            if !self.serve_one(Moment::Still) && is_held.get() {
                self.meter.renew(self.cpu_time);
                self.target.bell.wait(STOP_CHECK_INTERVAL);
            }
        }
        clock::resume();
        self.meter.renew(self.cpu_time);
        self.is_dispatching.set(was_dispatching);
        // For the commands that came behind the last one.
        self.target.bell.ring(0);
    }
}

pub(super) unsafe extern "C" fn on_interrupt(mut isolate: v8::UnsafeRawIsolatePtr, _: *mut c_void) {
    // SAFETY: V8 calls this on the isolate's thread, while it is entered.
    let isolate = unsafe { v8::Isolate::ref_from_raw_isolate_ptr_mut(&mut isolate) };
    if let Some(inspector) = Inspector::of(isolate) {
        inspector.serve(if inspector.is_dispatching.get() { Moment::Evaluating } else { Moment::Running });
    }
}

fn utf16(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

struct Callbacks {
    inspector: Weak<Inspector>,
    isolate: v8::UnsafeRawIsolatePtr,
    context: v8::Global<v8::Context>,
}

impl V8InspectorClientImpl for Callbacks {
    fn run_message_loop_on_pause(&self, _: i32) {
        if let Some(inspector) = self.inspector.upgrade() {
            inspector.pause();
        }
    }

    fn quit_message_loop_on_pause(&self) {
        if let Some(inspector) = self.inspector.upgrade() {
            inspector.is_paused.set(false);
        }
    }

    fn run_if_waiting_for_debugger(&self, _: i32) {
        if let Some(inspector) = self.inspector.upgrade() {
            inspector.awaits_client.set(false);
        }
    }

    fn ensure_default_context_in_group(&self, _: i32) -> Option<v8::Local<'_, v8::Context>> {
        // SAFETY: V8 calls this on the isolate's thread, while it is entered.
        let isolate = &mut unsafe { v8::Isolate::from_raw_isolate_ptr(self.isolate) };
        // SAFETY: the caller has a handle scope open.
        v8::callback_scope!(unsafe scope, isolate);
        // SAFETY: the handle is made in the caller's scope, which outlasts the caller's use of it.
        Some(unsafe { v8::Local::new(scope, &self.context).extend_lifetime_unchecked() })
    }

    fn resource_name_to_url(&self, name: &StringView) -> Option<v8::UniquePtr<StringBuffer>> {
        let inspector = self.inspector.upgrade()?;
        let url = utf16(&inspector.code.scripts.get(&name.to_string())?.url);
        Some(StringBuffer::create(url[..].into()))
    }
}

/// Takes a session's messages to its client, until that has moved to another isolate.
struct Outlet {
    client: Arc<Client>,
    serial: u64,
}

impl Outlet {
    fn text(&self, message: v8::UniquePtr<StringBuffer>) -> Option<String> {
        let view = message.as_ref().filter(|_| self.client.speaks_to(self.serial))?.string();
        Some(view.characters8().map_or_else(|| view.to_string(), |bytes| String::from_utf8_lossy(bytes).into()))
    }
}

impl ChannelImpl for Outlet {
    fn send_response(&self, call_id: i32, message: v8::UniquePtr<StringBuffer>) {
        if let Some(text) = self.text(message) {
            self.client.respond(call_id, text);
        }
    }

    fn send_notification(&self, message: v8::UniquePtr<StringBuffer>) {
        if let Some(text) = self.text(message) {
            self.client.notify(text);
        }
    }

    fn flush_protocol_notifications(&self) {}
}
