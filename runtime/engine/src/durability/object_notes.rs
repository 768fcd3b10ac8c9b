//! A few short facts about single objects, kept outside their databases, where neither their code nor a restore reaches.
//!
//! Each stands in the catalog as a migration of the Worker `solid:<kind>`, tagged `<namespace> <id> <text>`. So they
//! need no table of their own, and loading an object never looks for one.

use parking_lot::RwLockUpgradableReadGuard;
use rustc_hash::{FxHashMap, FxHashSet};
use solid_protocol::{NamespaceId, ObjectKey};

use super::{Durability, DurabilityError, is_note};
use crate::store::CatalogRows;

/// Of each kind, since every change rewrites the catalog.
pub const MAX_OBJECT_NOTES: usize = 10_000;

pub struct ObjectNote {
    pub kind: String,
    pub key: ObjectKey,
    pub text: String,
}

fn parse<'a>(worker: &str, tag: &'a str) -> Option<(ObjectKey, &'a str)> {
    let mut fields = is_note(worker).then(|| tag.splitn(3, ' '))?;
    Some((ObjectKey::new(NamespaceId(fields.next()?.parse().ok()?), fields.next()?.parse().ok()?), fields.next()?))
}

fn notes_in(catalog: &CatalogRows) -> Vec<ObjectNote> {
    let note = |(worker, tag): &(String, String)| {
        parse(worker, tag).map(|(key, text)| ObjectNote { kind: worker.clone(), key, text: text.into() })
    };
    catalog.migrations.iter().filter_map(note).collect()
}

impl Durability {
    /// It asks the store, and so blocks.
    pub fn object_notes(&self) -> Result<Vec<ObjectNote>, DurabilityError> {
        Ok(notes_in(&self.shared.store.catalog()?))
    }

    /// None in a cluster, whose nodes start with no objects.
    pub fn own_object_notes(&self) -> Vec<ObjectNote> {
        if self.is_shared() { Vec::new() } else { notes_in(&self.shared.catalog.read()) }
    }

    /// Sets or deletes the note of each kind and object, all at once. Returns those that there was no room for.
    pub fn change_object_notes<'a>(
        &self,
        changes: &[(&'a str, ObjectKey, Option<String>)],
    ) -> Result<FxHashSet<(&'a str, ObjectKey)>, DurabilityError> {
        let latest: FxHashMap<_, _> = changes.iter().map(|(kind, key, text)| ((*kind, *key), text)).collect();
        let kinds: FxHashSet<_> = changes.iter().map(|(kind, ..)| *kind).collect();
        let current = self.shared.catalog.upgradable_read();
        loop {
            let stored = self.shared.store.catalog()?;
            let mut rows = stored.clone();
            rows.migrations.retain(|(worker, tag)| {
                let kind = kinds.iter().find(|kind| **kind == worker.as_str());
                !kind.zip(parse(worker, tag)).is_some_and(|(kind, (key, _))| latest.contains_key(&(*kind, key)))
            });
            let (mut counts, mut left_out) = (FxHashMap::default(), FxHashSet::default());
            for (&(kind, key), text) in &latest {
                let Some(text) = text else { continue };
                let count =
                    counts.entry(kind).or_insert_with(|| rows.migrations.iter().filter(|row| row.0 == kind).count());
                if *count < MAX_OBJECT_NOTES {
                    *count += 1;
                    rows.migrations.push((kind.into(), format!("{} {} {text}", key.namespace.0, key.id)));
                } else {
                    left_out.insert((kind, key));
                }
            }
            if rows == stored || self.shared.store.save_catalog(&stored, &rows)? {
                RwLockUpgradableReadGuard::upgrade(current).migrations = rows.migrations;
                return Ok(left_out);
            }
        }
    }

    /// For messages.
    pub fn class_name(&self, namespace: NamespaceId) -> String {
        let catalog = self.shared.catalog.read();
        catalog.namespaces.iter().find(|row| row.id == namespace).map(|row| row.class.clone()).unwrap_or_default()
    }
}
