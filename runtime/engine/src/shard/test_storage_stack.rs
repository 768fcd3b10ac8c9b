//! A test's `isolatedStorage`: a pop undoes every write since the matching push.
//!
//! A push copies only the objects that have changed since they were last copied, and a pop rewrites only those that have
//! changed since the push. Both stop every object, so that none remembers what its database no longer holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use solid_protocol::{Failure, NamespaceId, ObjectKey};
use solid_storage::{Image, ObjectStorage, Session, StorageError, WakeTimes};

use super::guest::Program;
use super::{ObjectAddress, Shard};

#[derive(Default)]
pub(super) struct StorageStack {
    /// Each as it was at a push, with a copy of every object that it changed.
    outer: Vec<Level>,
    current: Level,
    exempt: Vec<NamespaceId>,
    /// Whether an object has started since the last push or pop.
    is_awake: bool,
    /// For the wakes that a pop brings back.
    names: FxHashMap<ObjectKey, Arc<str>>,
}

/// What has happened since a push.
#[derive(Default)]
struct Level {
    /// With a copy, until the object is written to again.
    changed: BTreeMap<ObjectKey, Option<ObjectStorage>>,
    created: Vec<ObjectKey>,
}

impl StorageStack {
    pub fn note_start(&mut self, key: ObjectKey, name: Option<&Arc<str>>, is_first: bool) {
        if self.exempt.contains(&key.namespace) {
            return;
        }
        self.is_awake = true;
        self.current.created.extend(is_first.then_some(key));
        self.names.extend(name.map(|name| (key, name.clone())));
    }

    pub fn note_write(&mut self, key: ObjectKey) {
        if !self.exempt.contains(&key.namespace) {
            self.current.changed.insert(key, None);
        }
    }

    fn latest_copy(&mut self, key: &ObjectKey) -> Option<&mut ObjectStorage> {
        self.outer.iter_mut().rev().find_map(|level| level.changed.get_mut(key)?.as_mut())
    }
}

impl Shard {
    /// The objects of `exempt` run on, and keep their writes, through this push and its pop.
    pub(super) fn push_storage(&mut self, exempt: Vec<NamespaceId>) -> Result<(), Failure> {
        if let Some(controls) = &mut self.test_controls {
            controls.stack.current.changed.retain(|key, _| !exempt.contains(&key.namespace));
            controls.stack.exempt = exempt;
        }
        self.with_storage_stack(|shard, stack| {
            let unsaved = stack.current.changed.iter().filter(|(_, copy)| copy.is_none());
            for key in unsaved.map(|(key, _)| *key).collect::<Vec<_>>() {
                let mut copy = ObjectStorage::open(Image::empty(), Arc::default()).map_err(Failure::error)?;
                shard.rewrite_and_reschedule(key, stack.names.get(&key).cloned(), |session| {
                    copy.with_session(|copy| copy.replace_with(session))
                })?;
                stack.current.changed.insert(key, Some(copy));
            }
            stack.outer.push(std::mem::take(&mut stack.current));
            Ok(())
        })
    }

    pub(super) fn pop_storage(&mut self) -> Result<(), Failure> {
        self.with_storage_stack(|shard, stack| {
            let Level { changed, created } = std::mem::take(&mut stack.current);
            for key in changed.into_keys() {
                let name = stack.names.get(&key).cloned();
                shard.rewrite_and_reschedule(key, name, |session| match stack.latest_copy(&key) {
                    Some(copy) => copy.with_session(|copy| session.replace_with(copy)),
                    None => session.erase(),
                })?;
            }
            if let Some(controls) = &mut shard.test_controls {
                created.iter().for_each(|key| _ = controls.started.remove(key));
            }
            stack.current = stack.outer.pop().unwrap_or_default();
            Ok(())
        })
    }

    /// The stack does not hear of what `change` starts or writes.
    fn with_storage_stack(
        &mut self,
        change: impl FnOnce(&mut Self, &mut StorageStack) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if let Some(stack) = self.test_controls.as_ref().map(|controls| &controls.stack).filter(|stack| stack.is_awake)
        {
            let exempt = stack.exempt.clone();
            self.halt_objects(&exempt, &Failure::error("Application called abortAllDurableObjects()."));
        }
        let Some(controls) = &mut self.test_controls else { return Ok(()) };
        let mut stack = std::mem::take(&mut controls.stack);
        let outcome = change(self, &mut stack);
        self.submit_commits();
        if let Some(controls) = &mut self.test_controls {
            controls.stack = StorageStack { is_awake: false, ..stack };
        }
        outcome
    }

    /// The schedule may have missed a change that was still behind the stopped object's output gate.
    fn rewrite_and_reschedule(
        &mut self,
        key: ObjectKey,
        name: Option<Arc<str>>,
        rewrite: impl FnOnce(&mut Session) -> Result<(), StorageError>,
    ) -> Result<(), Failure> {
        let mut times = WakeTimes::default();
        self.rewrite_object(key, |session| {
            rewrite(session)?;
            times = session.wake_times()?;
            Ok(())
        })?;
        // As under Cloudflare's pool, an alarm that outlives a suite's or a test's step stays stored but does not run.
        if self.program_of(&key) != Program::Builtin {
            times.alarm = Some(None);
        }
        self.reschedule(ObjectAddress { key, name }, times);
        Ok(())
    }
}
