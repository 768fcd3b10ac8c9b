//! What imports leave beside the objects: one ordered table of bytes, the same for every node.
//!
//! Each call blocks, on any thread. A change of up to [`ROWS_PER_CALL`] rows is atomic, and durable when it returns.

use solid_protocol::{NamespaceId, ObjectId, ObjectKey};

use super::remote::off_runtime;
use super::shared::Shared;
use super::{Durability, DurabilityError};
use crate::store::{ImportChange, ImportRow, ROWS_PER_CALL, Store, StoreError};

#[derive(Clone, Copy)]
pub struct Imports<'a>(&'a Shared);

impl Durability {
    pub fn imports(&self) -> Imports<'_> {
        Imports(&self.shared)
    }
}

impl Imports<'_> {
    /// The rows that exist, in any order.
    pub fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<ImportRow>, DurabilityError> {
        self.ask(|store| store.import_rows(keys))
    }

    /// Up to `limit` rows in order of key, starting after `after` and ending with `last`.
    pub fn range(&self, after: &[u8], last: &[u8], limit: u32) -> Result<Vec<ImportRow>, DurabilityError> {
        self.ask(|store| store.import_range(after, last, limit))
    }

    /// A key that has a row keeps it.
    pub fn add(&self, rows: &[ImportRow]) -> Result<(), DurabilityError> {
        rows.chunks(ROWS_PER_CALL).try_for_each(|rows| self.change(ImportChange::Add(rows)))
    }

    pub fn put(&self, rows: &[ImportRow]) -> Result<(), DurabilityError> {
        rows.chunks(ROWS_PER_CALL).try_for_each(|rows| self.change(ImportChange::Put(rows)))
    }

    pub fn delete(&self, keys: &[Vec<u8>]) -> Result<(), DurabilityError> {
        keys.chunks(ROWS_PER_CALL).try_for_each(|keys| self.change(ImportChange::Delete(keys)))
    }

    /// Whether the object had stored anything by the last checkpoint.
    pub fn has_object(&self, key: ObjectKey) -> Result<bool, DurabilityError> {
        Ok(self.ask(|store| store.object(key))?.is_some_and(|row| row.pages > 0))
    }

    /// Whether any object of the class had.
    pub fn has_objects(&self, namespace: NamespaceId) -> Result<bool, DurabilityError> {
        let before = ObjectKey::new(namespace, ObjectId([0; 32]));
        Ok(self.ask(|store| store.object_keys(Some(before), 1))?.iter().any(|key| key.namespace == namespace))
    }

    fn change(&self, change: ImportChange) -> Result<(), DurabilityError> {
        if self.0.remote.is_none() {
            self.0.folder.allow_imports()?;
        }
        self.ask(|store| store.change_import_rows(change))
    }

    fn ask<T: Send>(
        &self,
        call: impl FnOnce(&dyn Store) -> Result<T, StoreError> + Send,
    ) -> Result<T, DurabilityError> {
        let store = &*self.0.store;
        Ok(if self.0.remote.is_some() { off_runtime(|| call(store)) } else { call(store) }?)
    }
}
