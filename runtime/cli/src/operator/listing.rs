//! Classes and pages of objects: what the store has, with what the owners have in their journals and in memory.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use solid_engine::shard::operator::{ClassTotals, Order};
use solid_engine::store::Search;
use solid_protocol::{NamespaceId, ObjectKey};
use solid_storage::PAGE_BYTES;

use super::request::{Listing, PAGE_ENTRIES};
use super::{Operator, Refusal};

impl Operator<'_> {
    pub(super) fn count_classes(&self) -> Result<Value, Refusal> {
        let answers = self.ask_nodes::<Vec<(NamespaceId, ClassTotals)>>(&Order::Count)?;
        let mut classes = Vec::new();
        for class in self.classes()? {
            let ((mut objects, mut pages), mut awake, mut sockets) =
                (self.server.durability.count_stored(class.id)?, 0, 0);
            for (_, more) in answers.all.iter().flatten().filter(|(namespace, _)| *namespace == class.id) {
                (objects, pages) = (objects + more.objects, pages + more.pages);
                (awake, sockets) = (awake + more.awake, sockets + more.sockets);
            }
            classes.push(json!({
                "worker": class.worker,
                "class": class.class,
                "objects": objects.max(0),
                "sizeBytes": pages.max(0) * PAGE_BYTES as i64,
                "awake": awake,
                "sockets": sockets,
            }));
        }
        Ok(json!({ "classes": classes, "warnings": answers.warnings }))
    }

    pub(super) fn list(
        &self,
        Listing { class, worker, search, awake, cursor, limit }: Listing,
    ) -> Result<Value, Refusal> {
        let (class, limit) = (self.class_named(&class, worker.as_deref())?, PAGE_ENTRIES.check(limit)? as usize);
        let after = cursor.map(|cursor| cursor.parse()).transpose();
        let mut after = after.map_err(|_| Refusal::invalid("This is not a cursor that a listing gave."))?;
        let (mut objects, mut warnings) = (Vec::new(), BTreeSet::new());
        // The store still has what was deleted since the last checkpoint, so one round may not fill the page.
        loop {
            let wanted = limit - objects.len();
            let search = Search::new(class.id, search.as_deref().unwrap_or_default(), after, wanted as u32 + 1);
            let found = self.find_keys(search, awake, &mut warnings)?;
            let keys = Vec::from_iter(found.iter().copied().take(wanted));
            let roots = BTreeSet::from_iter(keys.iter().map(|key| ObjectKey { facet: 0, ..*key }));
            let described = self.describe(keys.iter().filter(|key| key.facet != 0).chain(&roots).copied().collect())?;
            for root in &roots {
                let mut family = described.known.range(*root..=ObjectKey { facet: u32::MAX, ..*root });
                let is_awake = described.known[root].presence.awake.is_some();
                if is_awake || !awake && family.any(|(_, known)| known.has_anything()) {
                    objects.push(described.to_json(&class, root));
                }
            }
            warnings.extend(described.warnings);
            after = roots.last().filter(|_| found.len() > wanted).map(|key| key.id);
            if after.is_none() || objects.len() == limit {
                return Ok(
                    json!({ "objects": objects, "cursor": after.map(|id| id.to_string()), "warnings": warnings }),
                );
            }
        }
    }

    /// The first `search.limit` of them are the first of all.
    fn find_keys(
        &self,
        search: Search,
        only_awake: bool,
        warnings: &mut BTreeSet<String>,
    ) -> Result<BTreeSet<ObjectKey>, Refusal> {
        let (order, class) = (Order::Find { search: search.clone(), only_awake }, search.within[0].namespace);
        let answers = self.ask_owners::<Vec<ObjectKey>>(&order, |partition| partition.namespace == class)?;
        warnings.extend(answers.warnings);
        let stored = if only_awake { Vec::new() } else { self.server.durability.find_stored(&search)? };
        Ok(answers.all.into_iter().flatten().chain(stored).collect())
    }
}
