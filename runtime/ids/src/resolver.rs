//! A server's way to the migration Worker. A question holds a JavaScript thread, so only one that is likely to be
//! answered is asked: after a failure, a thread of this module's own finds out when the Worker is back.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use solid_protocol::ObjectId;

use crate::client::Answers;
use crate::{IdsError, MigrationWorker, Name, Origin, Result};

const PATIENCE: Duration = Duration::from_secs(2);
/// Well within the time for which idle connections are kept.
const WARMING_INTERVAL: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(8);

/// For one class, since the Worker may know some classes and not others.
pub(crate) struct Resolver {
    worker: Arc<MigrationWorker>,
    origin: Origin,
    state: Mutex<State>,
}

struct State {
    /// `None` once no object is unnamed.
    witness: Option<ObjectId>,
    /// Since the last answer.
    failures: u32,
    next_probe: Instant,
}

impl Resolver {
    pub fn start(worker: Arc<MigrationWorker>, origin: Origin, witness: ObjectId) -> Result<Arc<Self>> {
        let state = Mutex::new(State { witness: Some(witness), failures: 0, next_probe: Instant::now() });
        let resolver = Arc::new(Self { worker, origin, state });
        let weak = Arc::downgrade(&resolver);
        std::thread::Builder::new().name("resolver".into()).spawn(move || probe(&weak))?;
        Ok(resolver)
    }

    pub fn retire(&self) {
        self.state.lock().witness = None;
    }

    /// `None` if it did not answer. The reason is logged.
    pub fn ask(&self, names: &[Name], ids: &[ObjectId], witness: ObjectId) -> Option<Answers> {
        if self.state.lock().failures > 0 {
            return None;
        }
        // The client may not be used in the caller's tokio runtime, and its work is not the Worker's CPU time.
        let asking = || self.attempt(names, ids, witness);
        std::thread::scope(|scope| scope.spawn(asking).join().expect("a panic ends the process"))
    }

    fn attempt(&self, names: &[Name], ids: &[ObjectId], witness: ObjectId) -> Option<Answers> {
        let began = Instant::now();
        let ask = || {
            let patience = PATIENCE.saturating_sub(began.elapsed());
            self.worker.ask_with_witness(&self.origin, names, ids, Some(witness), patience)
        };
        let outcome = match ask() {
            // An idle connection may have been closed just now.
            Err(IdsError::WorkerFailed(_)) if began.elapsed() < PATIENCE / 2 => ask(),
            outcome => outcome,
        };
        let (mut state, class) = (self.state.lock(), &self.origin.class);
        let pause = match &outcome {
            Ok(_) => {
                if std::mem::take(&mut state.failures) > 0 {
                    tracing::info!("The migration Worker answers for {class} again.");
                }
                WARMING_INTERVAL
            }
            Err(cause) => {
                if state.failures == 0 {
                    tracing::error!("New names of {class} cannot be used, because {cause}");
                }
                state.failures = state.failures.saturating_add(1);
                FIRST_PAUSE.saturating_mul(2u32.saturating_pow(state.failures - 1)).min(MAX_PAUSE)
            }
        };
        state.next_probe = Instant::now() + pause;
        outcome.ok()
    }
}

fn probe(resolver: &Weak<Resolver>) {
    while let Some(resolver) = resolver.upgrade() {
        let State { witness: Some(witness), next_probe, .. } = *resolver.state.lock() else { return };
        if next_probe <= Instant::now() {
            resolver.attempt(&[], &[], witness);
        }
        drop(resolver);
        std::thread::sleep(FIRST_PAUSE);
    }
}
