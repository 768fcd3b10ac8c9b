//! Whether the process lives, and whether it should get requests. Neither answer waits for a thread, a disk or a
//! database, and neither names a path or a host.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{io, thread};

use solid_engine::shard::Pulse;

use crate::server::Server;
use crate::stop;

const PULSE_INTERVAL: Duration = Duration::from_millis(250);
const MAX_SILENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Health(OnceLock<(Weak<Server>, Arc<Pulse>)>);

impl Health {
    pub fn watch(&self, server: Weak<Server>) -> io::Result<()> {
        let Some(pulse) = server.upgrade().map(|server| Arc::new(Pulse::new(&server.node))) else { return Ok(()) };
        _ = self.0.set((server.clone(), pulse.clone()));
        let take_pulse = move || {
            while server.upgrade().map(|server| pulse.ask(&server.node)).is_some() {
                thread::sleep(PULSE_INTERVAL);
            }
        };
        thread::Builder::new().name("pulse".into()).spawn(take_pulse).map(drop)
    }

    /// Absent until its code is loaded.
    pub fn server(&self) -> Option<Arc<Server>> {
        self.0.get()?.0.upgrade()
    }

    /// The number and the silence of each thread that has stopped reading its mail. In a stop they end on purpose.
    pub fn stuck_threads(&self) -> Vec<(usize, Duration)> {
        let pulse = self.0.get().filter(|_| !stop::is_asked());
        let silences = pulse.into_iter().flat_map(|(_, pulse)| pulse.silences()).enumerate();
        silences.filter(|(_, silence)| *silence >= MAX_SILENCE).collect()
    }

    pub fn liveness(&self) -> Result<(), String> {
        let describe = |(thread, silence): &(usize, Duration)| {
            format!("thread {thread} has not responded for {} s", silence.as_secs())
        };
        let reasons: Vec<_> = self.stuck_threads().iter().map(describe).collect();
        if reasons.is_empty() { Ok(()) } else { Err(reasons.join("\n")) }
    }

    pub fn readiness(&self) -> Result<(), String> {
        let reason = match self.server() {
            _ if stop::is_asked() => "the server is stopping",
            None => "the server is starting",
            Some(server) if server.cluster.as_ref().is_some_and(|it| !it.vitals().reaches_store) => {
                "the store cannot be reached"
            }
            Some(server) if !server.durability.lease().is_live() => "the lease in the store has ended",
            Some(server) if server.durability.is_journal_full() => "the journal is full, because checkpoints fail",
            Some(_) => return Ok(()),
        };
        Err(reason.into())
    }
}
