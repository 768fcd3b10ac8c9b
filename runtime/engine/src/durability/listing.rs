//! What a listing needs of objects, without loading any. The store has them as of the last checkpoint, and their owner
//! has the rest. Ask the owner first: a checkpoint in between then hides nothing.

use serde::{Deserialize, Serialize};
use solid_protocol::{NamespaceId, ObjectKey};

use super::ledger::Account;
use super::{Durability, DurabilityError};
use crate::store::{FacetRow, NamespaceRow, ROWS_PER_CALL, Search};

/// What is durable of one object or facet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub name: Option<String>,
    pub pages: u32,
    /// The earlier of its alarm and its durable mailbox's next work.
    pub alarm_ms: Option<i64>,
    /// Its data may have been deleted since.
    pub was_written: bool,
}

fn pages_of(account: &Account) -> u32 {
    account.tail.last().map_or(account.row.pages, |delta| delta.header().pages)
}

/// What only the owner knows.
impl Durability {
    /// Those with pages that the store may not have yet, in any order.
    pub fn find_recent(&self, search: &Search) -> Vec<ObjectKey> {
        let is_wanted = |(key, account): &(&ObjectKey, &Account)| {
            search.matches(key, account.row.name.as_deref()) && account.awaits_checkpoint() && pages_of(account) > 0
        };
        self.shared.ledger.lock().objects.iter().filter(is_wanted).map(|(key, _)| *key).collect()
    }

    /// `None` if the store's row is the whole truth.
    pub fn recent_summary(&self, key: &ObjectKey) -> Option<Summary> {
        self.shared.ledger.lock().objects.get(key).map(|account| Summary {
            name: account.row.name.as_deref().map(Into::into),
            pages: pages_of(account),
            alarm_ms: account.row.alarm_ms,
            was_written: account.durable_seq() > 0,
        })
    }

    /// Visits what the next checkpoint will add to [`Self::count_stored`].
    pub fn count_recent(&self, mut add: impl FnMut(NamespaceId, i64, i64)) {
        for (key, account) in self.shared.ledger.lock().objects.iter().filter(|(_, account)| !account.tail.is_empty()) {
            let (before, after) = (i64::from(account.row.pages), i64::from(pages_of(account)));
            add(key.namespace, if key.facet == 0 { after.signum() - before.signum() } else { 0 }, after - before);
        }
    }

    /// For a file that is to vanish with its handle.
    pub fn scratch_file(&self) -> std::io::Result<std::fs::File> {
        tempfile::tempfile_in(&self.shared.folder.path)
    }
}

/// These wait for the store.
impl Durability {
    pub fn stored_classes(&self) -> Result<Vec<NamespaceRow>, DurabilityError> {
        Ok(self.shared.store.catalog()?.namespaces)
    }

    pub fn find_stored(&self, search: &Search) -> Result<Vec<ObjectKey>, DurabilityError> {
        let mut found = Vec::new();
        for within in search.slices() {
            let limit = search.limit - found.len() as u32;
            if limit > 0 {
                found.extend(self.shared.store.find_objects(&Search { within, limit, ..search.clone() })?);
            }
        }
        Ok(found)
    }

    /// Objects that have data, and the pages of those and of their facets.
    pub fn count_stored(&self, class: NamespaceId) -> Result<(i64, i64), DurabilityError> {
        Search::new(class, "", None, 0).slices().try_fold((0, 0), |(objects, pages), range| {
            let counted = self.shared.store.count_objects(range)?;
            Ok((objects + counted.0, pages + counted.1))
        })
    }

    pub fn stored_summaries(&self, keys: &[ObjectKey]) -> Result<Vec<(ObjectKey, Summary)>, DurabilityError> {
        let rows = self.shared.store.objects(keys)?.into_iter();
        let summaries = rows.map(|(key, row)| {
            let name = row.name.as_deref().map(Into::into);
            (key, Summary { name, pages: row.pages, alarm_ms: row.alarm_ms, was_written: true })
        });
        Ok(summaries.collect())
    }

    /// Every facet that `root` has ever had, at any depth. Parents come before their children.
    pub fn stored_facets(&self, root: ObjectKey) -> Result<Vec<FacetRow>, DurabilityError> {
        let mut facets = Vec::<FacetRow>::new();
        loop {
            let after = facets.last().map_or(root, |row| row.key);
            let mut rows = self.shared.store.facet_rows(Some(after), ROWS_PER_CALL as u32)?;
            rows.retain(|row| ObjectKey { facet: 0, ..row.key } == root);
            let is_last = rows.len() < ROWS_PER_CALL;
            facets.append(&mut rows);
            if is_last {
                return Ok(facets);
            }
        }
    }
}
