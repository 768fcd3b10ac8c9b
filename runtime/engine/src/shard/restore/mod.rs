//! Point-in-time recovery. A restore is one more commit, which gives an object and its facets an earlier state.
//!
//! It happens on a helper thread while the object has no storage loaded, so calls wait for it as for any load. The
//! commit also clears the request, which is therefore carried out exactly once. An operator's deletion goes the same way,
//! so that its undo bookmark misses no write. `docs/recovery.md` has the rules.

mod bookmark;
mod error;
mod moments;
mod notes;
mod requests;
mod rewind;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use solid_protocol::{Failure, ObjectKey};
use tokio::sync::Semaphore;

use self::bookmark::{Bookmark, Scope};
pub use self::error::RestoreError;
use self::moments::Moments;
use self::rewind::{Changed, delete, rewind};
use super::alarm_schedule::RunOutcome;
use super::guest::Program;
use super::inbox::Mail;
use super::operator::reset_because;
use super::{ObjectAddress, Shard};

type Result<T, E = RestoreError> = std::result::Result<T, E>;

/// For each thread. One may take minutes, and several times its object's size on disk.
const RESTORES_AT_ONCE: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RestoreTarget {
    Bookmark(String),
    TimeMs(i64),
}

#[derive(Serialize)]
pub(super) struct Change {
    /// None for a deletion.
    #[serde(flatten)]
    restored: Option<RestorePoint>,
    /// A bookmark for the state before, if history has that.
    undo: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RestorePoint {
    bookmark: String,
    time_ms: i64,
}

impl From<Bookmark> for RestorePoint {
    fn from(bookmark: Bookmark) -> Self {
        Self { bookmark: bookmark.to_string(), time_ms: bookmark.time_ms }
    }
}

pub(super) struct Restores {
    pub under_way: FxHashSet<ObjectKey>,
    rewinding: Arc<Semaphore>,
    /// One at a time, so that an object's answers come in the order of its questions.
    looking_up: Arc<Semaphore>,
}

impl Default for Restores {
    fn default() -> Self {
        let (rewinding, looking_up) = (Semaphore::new(RESTORES_AT_ONCE).into(), Semaphore::new(1).into());
        Self { under_way: FxHashSet::default(), rewinding, looking_up }
    }
}

/// An operator's.
struct Order {
    goal: Goal,
    done: Box<dyn FnOnce(Result<Change, Failure>) + Send>,
}

#[derive(Clone, Copy)]
enum Goal {
    Restore(Bookmark),
    Delete,
}

pub(super) struct Finished {
    object: ObjectAddress,
    order: Option<Order>,
    outcome: Result<Changed>,
}

fn run_aside(turns: &Arc<Semaphore>, work: impl FnOnce() + Send + 'static) {
    let turn = turns.clone().acquire_owned();
    tokio::task::spawn_local(async move {
        let _turn = turn.await;
        _ = tokio::task::spawn_blocking(work).await;
    });
}

impl Shard {
    pub(super) fn is_restoring(&self, key: &ObjectKey) -> bool {
        !self.restores.under_way.is_empty() && self.restores.under_way.contains(key)
    }

    /// Restores an object now, without running its code. A running instance is reset, unless the target is refused.
    pub(super) fn restore_object(
        &mut self,
        object: ObjectAddress,
        target: RestoreTarget,
        done: impl FnOnce(Result<Change, Failure>) + Send + 'static,
    ) {
        let (key, inbox) = (object.key, self.inbox.clone());
        if key.facet != 0 {
            return done(Err(RestoreError::Facet.into()));
        }
        if self.program_of(&key) == Program::Builtin {
            return done(Err(RestoreError::Builtin.into()));
        }
        // Those of an object that is not running are read, and its undo bookmarks checked, by the restore itself.
        let running = self.objects.get(&key).copied().filter(|_| matches!(target, RestoreTarget::Bookmark(_)));
        let notes = running.and_then(|id| self.notes_of(id, key).ok());
        let check = move |moments: &Moments| {
            let target = match target {
                RestoreTarget::TimeMs(time_ms) => moments.at_time(time_ms)?,
                RestoreTarget::Bookmark(text) => Bookmark::parse(key, &text)?,
            };
            let meaning = match notes {
                Some(notes) => notes.meaning_of(target)?,
                None => Some(target).filter(|target| target.scope != Scope::Undo),
            };
            meaning.map(|meaning| moments.commits_of(meaning)).transpose().map(|_| target)
        };
        self.look_up(key, check, move |checked| match checked {
            Ok(target) => {
                let order = Order { goal: Goal::Restore(target), done: Box::new(done) };
                inbox.post(Mail::Errand(Box::new(|shard| shard.carry_out_restore(object, order))));
            }
            Err(error) => done(Err(error.into())),
        });
    }

    /// Deletes all that an object and its facets store. A running instance is reset.
    pub(super) fn delete_object(
        &mut self,
        object: ObjectAddress,
        done: impl FnOnce(Result<Change, Failure>) + Send + 'static,
    ) {
        self.carry_out_restore(object, Order { goal: Goal::Delete, done: Box::new(done) });
    }

    /// The states that an object can be restored to, newest first.
    pub(super) fn restore_points(
        &mut self,
        key: ObjectKey,
        before_ms: Option<i64>,
        limit: usize,
        done: impl FnOnce(Result<Vec<RestorePoint>, Failure>) + Send + 'static,
    ) {
        self.look_up(key, move |moments| moments.list(before_ms, limit), |points| done(points.map_err(Failure::from)));
    }

    fn carry_out_restore(&mut self, object: ObjectAddress, order: Order) {
        if self.is_restoring(&object.key) {
            return (order.done)(Err(RestoreError::UnderWay.into()));
        }
        let cause = reset_because(match order.goal {
            Goal::Restore(_) => "restored it to an earlier state",
            Goal::Delete => "deleted it",
        });
        if let Some(&id) = self.objects.get(&object.key) {
            self.reset(id, cause.clone(), RunOutcome::Interrupted);
        }
        self.hibernation.take_ports(&object.key).into_iter().for_each(|socket| socket.finish(cause.clone()));
        self.begin_restore(object, Some(order));
    }

    /// For an object whose storage says that a restore is pending.
    pub(super) fn begin_pending_restore(&mut self, object: ObjectAddress) {
        self.begin_restore(object, None);
    }

    fn begin_restore(&mut self, object: ObjectAddress, order: Option<Order>) {
        self.restores.under_way.insert(object.key);
        let (durability, inbox) = (self.node.durability.clone(), self.inbox.clone());
        run_aside(&self.restores.rewinding, move || {
            let outcome = match order.as_ref().map(|order| order.goal) {
                None => rewind(&durability, &object, None),
                Some(Goal::Restore(target)) => rewind(&durability, &object, Some(target)),
                Some(Goal::Delete) => delete(&durability, &object),
            };
            inbox.post(Mail::Restored(Box::new(Finished { object, order, outcome })));
        });
    }

    pub(super) fn finish_restore(&mut self, Finished { object, order, outcome }: Finished) {
        let key = object.key;
        self.restores.under_way.remove(&key);
        let restored = outcome.map(|Changed { change, wake_times }| {
            let what = change.restored.as_ref().map_or("Deleted".into(), |to| format!("Restored to {}", to.bookmark));
            match &change.undo {
                Some(undo) => tracing::info!(object = %key.id, "{what}. To undo: {undo}"),
                None => tracing::warn!(object = %key.id, "{what}. The state before is not in its history."),
            }
            if let Some(times) = wake_times {
                self.reschedule(object, times);
            }
            if let Some(controls) = &mut self.test_controls {
                let family = controls.started.range(key..=ObjectKey { facet: u32::MAX, ..key });
                family.for_each(|key| controls.stack.note_write(*key));
            }
            change
        });
        let waiting = self.objects.get(&key).copied();
        match (order, restored) {
            (Some(order), restored) => (order.done)(restored.map_err(Failure::from)),
            (None, Ok(_)) => {}
            (None, Err(error)) => {
                let cause = error.into_failure_to_start();
                tracing::error!(object = %key.id, "{cause}");
                return waiting.into_iter().for_each(|id| self.reset(id, cause.clone(), RunOutcome::Interrupted));
            }
        }
        if let Some((id, address)) = waiting.and_then(|id| Some((id, self.instance(id)?.address.clone()))) {
            self.load(id, address);
        }
    }

    /// History may be on a slow disk or in a database. A test host reads it at once, so that a shuffle replays.
    fn look_up<T>(
        &mut self,
        key: ObjectKey,
        find: impl FnOnce(&Moments) -> Result<T> + Send + 'static,
        answer: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let durability = self.node.durability.clone();
        let work = move || answer(find(&Moments::new(&durability, key)));
        if self.test_controls.is_some() { work() } else { run_aside(&self.restores.looking_up, work) }
    }
}
