//! What an import needs to know of a whole class, while no Workers code runs.

use solid_protocol::{NamespaceId, ObjectId, ObjectKey};

use super::{Durability, DurabilityError};
use crate::store::ROWS_PER_CALL;

impl Durability {
    /// The next of the class's objects, as of the last checkpoint. None means that there are no more.
    pub fn object_ids(&self, class: NamespaceId, after: Option<ObjectId>) -> Result<Vec<ObjectId>, DurabilityError> {
        let last_key_of = |namespace, id| ObjectKey { namespace, id, facet: i32::MAX as u32 };
        let before_class = last_key_of(NamespaceId(class.0 - 1), ObjectId([u8::MAX; 32]));
        let after = after.map_or(before_class, |id| last_key_of(class, id));
        let keys = self.shared.store.object_keys(Some(after), ROWS_PER_CALL as u32)?;
        let mut ids: Vec<_> = keys.iter().filter(|key| key.namespace == class).map(|key| key.id).collect();
        ids.dedup();
        Ok(ids)
    }

    /// Whether the catalog has it, which it may not if it was only planned.
    pub fn has_namespace(&self, class: NamespaceId) -> bool {
        self.shared.catalog.read().namespaces.iter().any(|row| row.id == class)
    }

    /// Changes what the class's ids derive from. It must have no objects.
    pub fn set_unique_key(&self, class: NamespaceId, unique_key: &str) -> Result<(), DurabilityError> {
        loop {
            let stored = self.shared.store.catalog()?;
            let mut rows = stored.clone();
            let row = rows.namespaces.iter_mut().find(|row| row.id == class);
            row.ok_or(DurabilityError::UnknownNamespace(class))?.unique_key = unique_key.into();
            if self.shared.store.save_catalog(&stored, &rows)? {
                *self.shared.catalog.write() = rows;
                return Ok(());
            }
        }
    }
}
