//! `dev --inspect`: joins debuggers' connections to V8's inspector.
//!
//! Each Worker is a [`Target`], which outlives its isolates. A client speaks to the newest one, and what it has set up
//! there is set up again in the next. This part is shared between threads; [`Inspector`] belongs to an isolate.

mod client;
mod frames;
mod inspector;
mod setup;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use solid_protocol::{Doorbell, Port, websocket};

use self::client::Client;
pub(crate) use self::inspector::{Inspector, Moment};

const MAX_CLIENTS_PER_TARGET: usize = 16;
const TRY_AGAIN_LATER: u16 = 1013;

/// How a module appears to debuggers.
pub struct Script {
    pub url: String,
    pub source_map_url: Option<String>,
}

pub struct Debugger {
    /// One for each Worker, in the server's order.
    targets: Vec<Arc<Target>>,
}

struct Target {
    name: Mutex<String>,
    clients: Mutex<Vec<Arc<Client>>>,
    bell: Arc<Bell>,
    /// Whether the next isolate waits for a client before the Worker's top level.
    waits_at_start: AtomicBool,
    is_closed: AtomicBool,
}

/// Gets the attention of a Worker's thread, whether that is running JavaScript, paused or idle.
struct Bell {
    /// Oldest first, each under its [`Inspector`]'s serial number.
    isolates: Mutex<Vec<(u64, v8::IsolateHandle)>>,
    has_rung: Mutex<bool>,
    rung: Condvar,
    wake_idle: Box<dyn Fn() + Send + Sync>,
}

impl Debugger {
    /// `wake` has the Worker at that place run a turn. With `waits_at_start`, the first Worker waits for a client.
    pub fn new(names: Vec<String>, waits_at_start: bool, wake: impl Fn(usize) + Clone + Send + Sync + 'static) -> Self {
        let target = |(place, name)| {
            let wake = wake.clone();
            let (isolates, has_rung, rung) = Default::default();
            Arc::new(Target {
                name: Mutex::new(name),
                clients: Mutex::default(),
                bell: Arc::new(Bell { isolates, has_rung, rung, wake_idle: Box::new(move || wake(place)) }),
                waits_at_start: AtomicBool::new(waits_at_start && place == 0),
                is_closed: AtomicBool::new(false),
            })
        };
        Self { targets: names.into_iter().enumerate().map(target).collect() }
    }

    pub fn names(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.name.lock().clone()).collect()
    }

    /// `socket` is a WebSocket that speaks the DevTools protocol.
    pub fn attach(&self, place: usize, socket: Port) {
        let target = &self.targets[place];
        let mut clients = target.clients.lock();
        if target.is_closed.load(Relaxed) || clients.len() >= MAX_CLIENTS_PER_TARGET {
            return socket.send(websocket::close(TRY_AGAIN_LATER, "This Worker takes no more debuggers.".into()));
        }
        socket.watch(target.bell.clone(), 0);
        clients.push(Arc::new(Client::new(socket)));
    }

    /// Ends every session for good, so that whatever is paused runs on.
    pub fn close(&self) {
        for target in &self.targets {
            target.is_closed.store(true, Relaxed);
            let clients = std::mem::take(&mut *target.clients.lock());
            clients.iter().for_each(|client| client.hang_up(websocket::GOING_AWAY, "The server is stopping."));
            target.bell.ring(0);
        }
    }
}

impl Bell {
    /// Returns at once if it has rung since the last wait.
    fn wait(&self, timeout: Duration) {
        let mut has_rung = self.has_rung.lock();
        if !*has_rung {
            self.rung.wait_for(&mut has_rung, timeout);
        }
        *has_rung = false;
    }
}

impl Doorbell for Bell {
    fn ring(&self, _: u32) {
        *self.has_rung.lock() = true;
        self.rung.notify_one();
        if let Some((_, newest)) = self.isolates.lock().last() {
            newest.request_interrupt(inspector::on_interrupt, std::ptr::null_mut());
        }
        (self.wake_idle)();
    }
}
