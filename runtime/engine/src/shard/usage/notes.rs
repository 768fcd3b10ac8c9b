//! Keeps pauses and long streaks in the store, for the object's next owner. One thread writes them, in order.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use solid_protocol::{ObjectKey, Partition};

use super::holds::Paused;
use super::overview::shortened_name;
use super::{Pause, Unattended};
use crate::durability::{Durability, DurabilityError, MAX_OBJECT_NOTES, ObjectNote};
use crate::shard::{Node, ObjectAddress, Shard};

const PAUSE: &str = "solid:paused";
const STREAK: &str = "solid:unattended";
const ATTEMPTS: u32 = 5;
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// `None` deletes it.
pub(super) enum Note {
    Pause(Option<Pause>),
    Streak(Option<Unattended>),
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    name: Option<String>,
    #[serde(flatten)]
    fact: T,
}

pub(super) struct Change((&'static str, ObjectKey, Option<String>));

impl Change {
    pub fn new(object: &ObjectAddress, note: Note) -> Self {
        fn text(object: &ObjectAddress, fact: impl Serialize) -> String {
            serde_json::json!(Stored { name: shortened_name(object).map(str::to_owned), fact }).to_string()
        }
        Self(match note {
            Note::Pause(pause) => (PAUSE, object.key, pause.map(|pause| text(object, pause))),
            Note::Streak(streak) => (STREAK, object.key, streak.map(|streak| text(object, streak))),
        })
    }
}

struct Job {
    changes: Vec<Change>,
    done: Box<dyn FnOnce(Result<(), String>) + Send>,
}

#[derive(Default)]
pub(super) struct NoteWriter {
    /// Its thread starts with the first job.
    jobs: Mutex<Option<mpsc::Sender<Job>>>,
    /// The object of each change that is under way, oldest first.
    unsettled: Arc<Mutex<Vec<ObjectKey>>>,
}

/// Returns what went wrong, if anything.
fn write_batch(durability: &Durability, jobs: Vec<Job>, unsettled: &Mutex<Vec<ObjectKey>>) -> Option<String> {
    let changes: Vec<_> = jobs.iter().flat_map(|job| &job.changes).map(|change| change.0.clone()).collect();
    let mut outcome = durability.change_object_notes(&changes);
    for _ in 1..ATTEMPTS {
        if outcome.is_ok() || !durability.lease().is_live() {
            break;
        }
        std::thread::sleep(RETRY_DELAY);
        outcome = durability.change_object_notes(&changes);
    }
    unsettled.lock().drain(..changes.len());
    for Job { changes, done } in jobs {
        let verdict = match &outcome {
            Ok(left_out) if changes.iter().any(|Change((kind, key, _))| left_out.contains(&(*kind, *key))) => {
                Err(format!("the store keeps at most {MAX_OBJECT_NOTES} pauses"))
            }
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        done(
            verdict
                .map_err(|cause| format!("It holds only until a restart or a move, since it was not stored: {cause}")),
        );
    }
    match outcome {
        Ok(left_out) => (!left_out.is_empty()).then(|| format!("the store keeps at most {MAX_OBJECT_NOTES}")),
        Err(error) => Some(error.to_string()),
    }
}

fn read<T: DeserializeOwned>(text: &str) -> Option<(Option<Arc<str>>, T)> {
    serde_json::from_str(text).ok().map(|Stored { name, fact }| (name.map(Into::into), fact))
}

impl Node {
    pub(super) fn store_notes(&self, changes: Vec<Change>, done: impl FnOnce(Result<(), String>) + Send + 'static) {
        let NoteWriter { jobs, unsettled } = &self.board.notes;
        let mut jobs = jobs.lock();
        if jobs.is_none() {
            let (sender, waiting) = mpsc::channel();
            let (durability, unsettled) = (Arc::downgrade(&self.durability), unsettled.clone());
            let spawned = std::thread::Builder::new().name("notes".into()).spawn(move || {
                let mut last_trouble = None;
                while let (Ok(first), Some(durability)) = (waiting.recv(), durability.upgrade()) {
                    let batch = std::iter::once(first).chain(waiting.try_iter()).collect();
                    let trouble = write_batch(&durability, batch, &unsettled);
                    if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_trouble) {
                        tracing::warn!("Some pauses or alarm loops will be forgotten at a restart or a move: {cause}");
                    }
                    last_trouble = trouble;
                }
            });
            match spawned {
                Ok(_) => *jobs = Some(sender),
                Err(error) => return done(Err(format!("It was not stored: {error}"))),
            }
        }
        unsettled.lock().extend(changes.iter().map(|Change((_, key, _))| *key));
        if let Some(jobs) = &*jobs {
            _ = jobs.send(Job { changes, done: Box::new(done) });
        }
    }

    /// These must not move, nor the process stop, just yet.
    pub(in crate::shard) fn objects_with_unsettled_notes(&self) -> Vec<ObjectKey> {
        self.board.notes.unsettled.lock().clone()
    }

    /// For partitions that this node is about to take.
    pub fn adopt_notes(&self, partitions: &[Partition]) -> Result<(), DurabilityError> {
        let mut notes = self.durability.object_notes()?;
        let partitions: Arc<FxHashSet<_>> = Arc::new(partitions.iter().copied().collect());
        notes.retain(|note| partitions.contains(&note.key.partition()));
        let notes = Arc::new(notes);
        self.on_each_shard(move |shard| {
            shard.forget_holds(|key| partitions.contains(&key.partition()));
            shard.adopt_own_notes(&notes);
        });
        Ok(())
    }
}

impl Shard {
    pub(in crate::shard) fn adopt_own_notes(&mut self, notes: &[ObjectNote]) {
        let usage = &mut self.usage;
        for ObjectNote { kind, key, text } in notes.iter().filter(|note| self.node.home_of(&note.key) == usage.thread) {
            if kind == PAUSE
                && let Some((name, pause)) = read(text)
            {
                usage.paused.insert(*key, Paused { name, pause });
            } else if kind == STREAK
                && let Some((name, streak)) = read(text)
            {
                usage.alarm_loops.restore(*key, name, streak, usage.now_ms);
            }
        }
    }
}
