//! Gives a store the catalog of an export, before any class is declared. Mailboxes know classes by their numbers.

use std::path::Path;
use std::sync::Arc;

use super::guest::Guest;
use super::{CopyError, End, refuse_unfinished};
use crate::durability::Durability;
use crate::store::{CatalogRows, LAST_IMPORT_KEY, SharedStore, Store};

/// What the store's catalog becomes, or would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adoption {
    /// It has no objects, so the export's catalog replaces its own.
    Replaces,
    /// One of the two grew out of the other.
    Merges,
    /// It has objects, and gives their numbers to other classes.
    Clashes,
}

impl Durability {
    pub fn adopt_catalog(&self, exported: &CatalogRows, is_dry_run: bool) -> Result<Adoption, CopyError> {
        self.checkpoint()?;
        let adoption =
            adopt(&*self.shared.store, exported, is_dry_run, &self.shared.folder.path.display().to_string())?;
        *self.shared.catalog.write() = self.shared.store.catalog()?;
        Ok(adoption)
    }
}

/// No node may be running. `name` is for messages, and `scratch_folder` is this process's own.
pub fn adopt_shared_catalog(
    store: Arc<dyn SharedStore>,
    name: &str,
    scratch_folder: &Path,
    exported: &CatalogRows,
    is_dry_run: bool,
) -> Result<Adoption, CopyError> {
    adopt(Guest::enter(store, name, scratch_folder)?.store(), exported, is_dry_run, name)
}

fn adopt(store: &dyn Store, exported: &CatalogRows, is_dry_run: bool, name: &str) -> Result<Adoption, CopyError> {
    let stored = store.catalog()?;
    refuse_unfinished(&stored)?;
    let is_empty = store.object_keys(None, 1)?.is_empty()
        && store.facet_rows(None, 1)?.is_empty()
        && store.import_range(&[], LAST_IMPORT_KEY, 1)?.is_empty();
    let (adoption, next) = if is_empty {
        let notes = stored.migrations.iter().filter(|(worker, _)| is_note(worker));
        let migrations = exported.migrations.iter().chain(notes).cloned().collect();
        (Adoption::Replaces, CatalogRows { namespaces: exported.namespaces.clone(), migrations })
    } else {
        let Some(merged) = merge(&stored, exported) else { return Ok(Adoption::Clashes) };
        (Adoption::Merges, merged)
    };
    if is_dry_run || store.save_catalog(&stored, &next)? {
        Ok(adoption)
    } else {
        Err(CopyError::NodesRunning(name.into()))
    }
}

/// Whether a row among the migrations is one of [`Durability::note`]'s, which are about the store that they are in.
pub fn is_note(worker: &str) -> bool {
    worker.starts_with("solid:")
}

fn merge(stored: &CatalogRows, exported: &CatalogRows) -> Option<CatalogRows> {
    let mut pairs = stored.namespaces.iter().zip(&exported.namespaces);
    if !pairs
        .all(|(here, there)| (here.id, &here.unique_key, &here.folder) == (there.id, &there.unique_key, &there.folder))
    {
        return None;
    }
    let new_tags: Vec<_> = exported.migrations.iter().filter(|row| !stored.migrations.contains(row)).cloned().collect();
    let (newer, older) = if new_tags.is_empty() { (stored, exported) } else { (exported, stored) };
    let namespaces = newer.namespaces.iter().chain(older.namespaces.iter().skip(newer.namespaces.len()));
    Some(CatalogRows {
        namespaces: namespaces.cloned().collect(),
        migrations: [&stored.migrations[..], &new_tags].concat(),
    })
}
