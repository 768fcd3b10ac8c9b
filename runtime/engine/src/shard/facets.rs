//! Facets: objects inside an object, each with its own database and gates.
//!
//! A facet has its root's id and so its thread, and a number that the store gives to its name. It ends with the
//! instance that opened it. Deleting or cloning one is a write of that instance's, and commits with its turn.

use std::collections::BTreeMap;

use solid_protocol::{Failure, ObjectKey};
use solid_storage::ObjectStorage;

use super::alarm_schedule::RunOutcome;
use super::instance::Store;
use super::objects::unloadable;
use super::{ContextId, Shard};

/// Each applies to the facets inside too.
pub(super) enum FacetEdit {
    Delete(ObjectKey),
    Clone { from: ObjectKey, to: ObjectKey },
}

/// The databases that one turn's edits have loaded.
type Loaded = BTreeMap<ObjectKey, Store>;

impl Shard {
    /// Lets calls reach `parent`'s facet of this name, and returns its number.
    pub fn open_facet(&mut self, parent: ContextId, name: &str) -> Result<u32, Failure> {
        let key = self.facet_key(parent, name)?;
        if self.facet_parents.insert(key, parent).is_none()
            && let Some(instance) = self.instance(parent)
        {
            instance.facets.push(key);
        }
        Ok(key.facet)
    }

    pub fn abort_facet(&mut self, parent: ContextId, name: &str, cause: &Failure) -> Result<(), Failure> {
        let key = self.facet_key(parent, name)?;
        self.stop_facet(key, cause);
        Ok(())
    }

    pub fn delete_facet(&mut self, parent: ContextId, name: &str) -> Result<(), Failure> {
        let key = self.facet_key(parent, name)?;
        self.stop_facet(key, &Failure::error("Facet was deleted."));
        self.queue_edit(parent, FacetEdit::Delete(key));
        Ok(())
    }

    pub fn delete_all_facets(&mut self, parent: ContextId) -> Result<(), Failure> {
        let key = self.key_of(parent)?;
        let facets = self.node.durability.facets_of(key).map_err(unloadable)?;
        facets.iter().try_for_each(|(name, _)| self.delete_facet(parent, name))
    }

    pub fn clone_facet(&mut self, parent: ContextId, from: &str, to: &str) -> Result<(), Failure> {
        let (from, to) = (self.facet_key(parent, from)?, self.facet_key(parent, to)?);
        self.stop_facet(to, &Failure::error("Facet was cloned-over."));
        if from != to {
            self.queue_edit(parent, FacetEdit::Delete(to));
            self.queue_edit(parent, FacetEdit::Clone { from, to });
        }
        Ok(())
    }

    pub(super) fn close_facets(&mut self, facets: Vec<ObjectKey>, cause: &Failure) {
        for key in facets {
            self.facet_parents.remove(&key);
            self.stop_facet(key, cause);
        }
    }

    /// Also breaks the stubs whose calls have not reached it yet.
    fn stop_facet(&mut self, key: ObjectKey, cause: &Failure) {
        match self.objects.get(&key) {
            Some(id) => self.reset(*id, cause.clone(), RunOutcome::Interrupted),
            None => self.resets.record(key, self.node.count_reset(), cause.clone()),
        }
    }

    fn key_of(&mut self, id: ContextId) -> Result<ObjectKey, Failure> {
        Ok(self.instance(id).ok_or_else(Failure::disconnected)?.address.key)
    }

    fn facet_key(&mut self, parent: ContextId, name: &str) -> Result<ObjectKey, Failure> {
        let parent = self.key_of(parent)?;
        self.node.durability.facet(parent, name).map_err(unloadable)
    }

    fn queue_edit(&mut self, parent: ContextId, edit: FacetEdit) {
        self.with_storage(parent, |_| ());
        if let Some(instance) = self.instance(parent) {
            instance.facet_edits.push(edit);
        }
    }

    /// Blocks the thread while a facet that was just stopped still has commits in flight.
    pub(super) fn edit_facets(&mut self, edits: Vec<FacetEdit>) -> Result<(), Failure> {
        self.submit_commits();
        let mut loaded = Loaded::new();
        edits.into_iter().try_for_each(|edit| self.apply_edit(edit, &mut loaded))?;
        let commit =
            |Store { mut storage, mut writer, .. }| Ok(storage.commit()?.map(|commit| writer.entry(commit, 0)));
        let entries: Result<Vec<_>, solid_storage::StorageError> = loaded.into_values().map(commit).collect();
        self.unsubmitted.extend(entries.map_err(Failure::error)?.into_iter().flatten());
        Ok(())
    }

    fn apply_edit(&mut self, edit: FacetEdit, loaded: &mut Loaded) -> Result<(), Failure> {
        let durability = self.node.durability.clone();
        match edit {
            FacetEdit::Delete(key) => {
                let storage = self.facet_storage(key, loaded)?;
                storage.with_session(|session| session.delete_all(false)).map_err(Failure::error)?;
                for (_, inner) in durability.facets_of(key).map_err(unloadable)? {
                    self.apply_edit(FacetEdit::Delete(inner), loaded)?;
                }
            }
            FacetEdit::Clone { from, to } => {
                let mut copy = loaded.remove(&to).map_or_else(|| self.load_now(to), Ok)?;
                let source = self.facet_storage(from, loaded)?;
                let copied = source.with_session(|source| copy.storage.with_session(|copy| copy.copy_from(source)));
                copied.map_err(Failure::error)?;
                loaded.insert(to, copy);
                for (name, from) in durability.facets_of(from).map_err(unloadable)? {
                    let to = durability.facet(to, &name).map_err(unloadable)?;
                    self.apply_edit(FacetEdit::Clone { from, to }, loaded)?;
                }
            }
        }
        Ok(())
    }

    /// Only the source of a clone can still be running.
    fn facet_storage<'a>(
        &'a mut self,
        key: ObjectKey,
        loaded: &'a mut Loaded,
    ) -> Result<&'a mut ObjectStorage, Failure> {
        let running = self.objects.get(&key).copied();
        let running = running.filter(|id| self.instance(*id).is_some_and(|instance| instance.store.is_some()));
        if running.is_none() && !loaded.contains_key(&key) {
            loaded.insert(key, self.load_now(key)?);
        }
        let store = running.and_then(|id| self.instance(id)?.store.as_mut()).or(loaded.get_mut(&key));
        store.map(|store| &mut store.storage).ok_or_else(Failure::disconnected)
    }

    pub(super) fn load_now(&mut self, key: ObjectKey) -> Result<Store, Failure> {
        if let Some(controls) = &mut self.test_controls {
            controls.note_start(key, None);
        }
        let (image, writer) = pollster::block_on(self.node.durability.load(key, None)).map_err(unloadable)?;
        self.open_store(image, writer)
    }
}
