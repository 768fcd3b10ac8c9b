//! What `cloudflare:test` does to objects from outside: list, evict, abort and erase them.
//!
//! A test host has one thread and starts with no state, so the objects that this shard has started are all there are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use solid_protocol::{Failure, Kind, Message, NamespaceId, ObjectId, ObjectKey, Port};
use solid_storage::{Session, StorageError};

use super::guest::Program;
use super::handles::Resource;
use super::inbox::Mail;
use super::instance::Store;
use super::test_clock::TestClock;
use super::test_storage_stack::StorageStack;
use super::{CommitFault, ContextId, Handle, Node, Shard, Work};

/// A handler may wait for a promise that its test settles. These take 4 s, just short of Vitest's default timeout.
pub(super) const STALLED_LOOKS_IN_TESTS: u8 = 20;
/// All the tests of a file run in one request, and synchronous ones even in one turn. So each turn has this much.
pub(super) const TURN_CPU_US_IN_TESTS: u64 = 300_000_000;

pub enum TestCommand {
    /// Without a key, every running object of the Workers.
    Evict {
        key: Option<ObjectKey>,
        close_sockets: bool,
    },
    AbortAll,
    /// Built-in objects too, which hold the bindings' data.
    EraseAll,
    PushStorage {
        exempt: Vec<NamespaceId>,
    },
    PopStorage,
}

#[derive(Default)]
pub(super) struct TestControls {
    /// Facets and built-in objects included.
    pub started: BTreeSet<ObjectKey>,
    pub stack: StorageStack,
    evictions: Vec<Eviction>,
    pub clock: TestClock,
    pub commit_faults: BTreeMap<ObjectKey, CommitFault>,
}

impl TestControls {
    pub fn note_start(&mut self, key: ObjectKey, name: Option<&Arc<str>>) {
        self.stack.note_start(key, name, self.started.insert(key));
    }
}

fn answer(reply: Port, outcome: Result<(), Failure>) {
    reply.finish(outcome.map_or_else(Message::from, |()| Message::new(Kind::Return)));
}

struct Eviction {
    /// Those that are still busy.
    instances: Vec<(ObjectKey, ContextId)>,
    close_sockets: bool,
    reply: Port,
}

impl Node {
    /// Must come before any object starts.
    pub fn enable_test_controls(&self) {
        self.inbox(0).post(Mail::Errand(Box::new(|shard| shard.test_controls = Some(Box::default()))));
    }
}

impl Shard {
    /// Runs `errand` between turns, after the calls that `context` has made so far have reached their objects. It
    /// answers on the port that it is given, and the handle of the other end is returned. `None` outside a test host.
    pub fn run_test_errand(
        &mut self,
        context: ContextId,
        errand: impl FnOnce(&mut Self, Port) + Send + 'static,
    ) -> Option<Handle> {
        self.test_controls.as_ref()?;
        let handle = self.take_numbers(1);
        let (near, far) = Port::pair();
        near.watch(self.inbox.clone(), handle);
        self.add_slot(handle, context, Resource::Port(near), true);
        self.inbox.post(Mail::Errand(Box::new(move |shard| errand(shard, far))));
        Some(handle)
    }

    pub fn run_test_command(&mut self, command: TestCommand, reply: Port) {
        match command {
            TestCommand::Evict { key, close_sockets } => self.begin_eviction(key, close_sockets, reply),
            TestCommand::AbortAll => {
                self.abort_all_objects();
                reply.finish(Message::new(Kind::Return));
            }
            TestCommand::EraseAll => answer(reply, self.erase_all_objects()),
            TestCommand::PushStorage { exempt } => answer(reply, self.push_storage(exempt)),
            TestCommand::PopStorage => answer(reply, self.pop_storage()),
        }
    }

    /// In order of id.
    pub fn started_object_ids(&self, namespace: NamespaceId) -> Vec<ObjectId> {
        let roots = self.started_objects().into_iter().filter(|key| key.namespace == namespace && key.facet == 0);
        roots.map(|key| key.id).collect()
    }

    pub(super) fn started_objects(&self) -> Vec<ObjectKey> {
        self.test_controls.iter().flat_map(|controls| &controls.started).copied().collect()
    }

    fn begin_eviction(&mut self, only: Option<ObjectKey>, close_sockets: bool, reply: Port) {
        let is_wanted = |key: &ObjectKey| match only {
            Some(only) => *key == only,
            None => key.facet == 0 && self.program_of(key) != Program::Builtin,
        };
        let instances: Vec<_> =
            self.objects.iter().filter(|(key, _)| is_wanted(key)).map(|(k, id)| (*k, *id)).collect();
        if only.is_some() && instances.is_empty() {
            return reply.finish(Failure::error("Cannot evict Durable Object: it is not currently running."));
        }
        if let Some(controls) = &mut self.test_controls {
            controls.evictions.push(Eviction { instances, close_sockets, reply });
        }
    }

    /// Only for when no turn is pending and every write is committed.
    pub(super) fn complete_test_evictions(&mut self) {
        let Some(controls) = &mut self.test_controls else { return };
        let mut unfinished = Vec::new();
        for mut eviction in std::mem::take(&mut controls.evictions) {
            // The test has stopped waiting.
            if eviction.reply.try_receive().is_some() {
                continue;
            }
            for (key, id) in std::mem::take(&mut eviction.instances) {
                if self.work_of(id) != Work::None {
                    eviction.instances.push((key, id));
                    continue;
                }
                if eviction.close_sockets && self.contexts.contains_key(&id) {
                    self.hibernation.take_ports(&key);
                }
                self.evict(id);
                self.inbox.nudge();
            }
            if eviction.instances.is_empty() {
                eviction.reply.finish(Message::new(Kind::Return));
            } else {
                unfinished.push(eviction);
            }
        }
        if let Some(controls) = &mut self.test_controls {
            controls.evictions = unfinished;
        }
    }

    fn abort_all_objects(&mut self) {
        let cause = Failure::error("Application called abortAllDurableObjects().");
        self.reset_all(&cause);
        let mut keys = self.started_objects();
        keys.retain(|key| self.program_of(key) != Program::Builtin);
        self.break_stubs(&keys, &cause);
    }

    /// Also those of objects that have left memory.
    fn break_stubs(&mut self, keys: &[ObjectKey], cause: &Failure) {
        let number = self.node.count_reset();
        keys.iter().for_each(|key| self.resets.record(*key, number, cause.clone()));
    }

    /// Afterwards no object is in memory or scheduled, and nothing that one has sent is still to leave its gate.
    pub(super) fn stop_all_objects(&mut self, cause: &Failure) {
        self.halt_objects(&[], cause);
        self.forget_alarms(|_| true);
    }

    /// The same for all but those of `exempt`, except that alarms stay scheduled.
    pub(super) fn halt_objects(&mut self, exempt: &[NamespaceId], cause: &Failure) {
        let halted = self.objects.iter().filter(|(key, _)| !exempt.contains(&key.namespace));
        let gates = halted.map(|(_, id)| id).chain(self.flushing.keys());
        for id in gates.copied().collect::<Vec<_>>() {
            self.break_output(id, cause.clone(), None);
            self.flushing.remove(&id);
        }
        self.hibernation = Default::default();
        if let Some(controls) = &mut self.test_controls {
            controls.commit_faults.clear();
        }
        self.break_stubs(&self.started_objects(), cause);
        self.submit_commits();
    }

    /// For an object that is not in memory. Blocks until its earlier commits have settled.
    pub(super) fn rewrite_object(
        &mut self,
        key: ObjectKey,
        rewrite: impl FnOnce(&mut Session) -> Result<(), StorageError>,
    ) -> Result<(), Failure> {
        let Store { mut storage, mut writer, .. } = self.load_now(key)?;
        storage.with_session(rewrite).map_err(Failure::error)?;
        self.unsubmitted.extend(storage.commit().map_err(Failure::error)?.map(|commit| writer.entry(commit, 0)));
        Ok(())
    }

    fn erase_all_objects(&mut self) -> Result<(), Failure> {
        self.stop_all_objects(&Failure::error("Application called deleteAllDurableObjects()."));
        self.started_objects().into_iter().try_for_each(|key| self.rewrite_object(key, Session::erase))
    }
}
