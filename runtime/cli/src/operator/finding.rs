//! From the words that name a class or an object to what is known of it. Nothing is loaded or entered.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use solid_cluster::Owners;
use solid_engine::durability::Summary;
use solid_engine::shard::ObjectAddress;
use solid_engine::shard::operator::{Order, Presence, Sighting};
use solid_engine::store::{FacetRow, NamespaceRow};
use solid_ids::{IdTable, Name};
use solid_protocol::{IdFactory, JURISDICTIONS, ObjectId, ObjectKey};
use solid_storage::PAGE_BYTES;

use super::asking::Answers;
use super::request::Target;
use super::{Operator, Refusal};
use crate::code::BUILTIN_WORKER;

#[derive(Default)]
pub struct Known {
    pub summary: Summary,
    pub presence: Presence,
}

/// What the store and the owners have of some objects and facets.
pub struct Descriptions {
    pub known: BTreeMap<ObjectKey, Known>,
    pub warnings: Vec<String>,
    owners: Owners,
}

/// An object that exists.
pub struct Found {
    class: NamespaceRow,
    key: ObjectKey,
    facets: Vec<FacetRow>,
    descriptions: Descriptions,
}

impl Known {
    pub fn has_anything(&self) -> bool {
        self.summary.pages > 0 || self.presence.awake.is_some() || self.presence.sockets > 0 || self.presence.is_held()
    }

    fn size_bytes(&self) -> u64 {
        u64::from(self.summary.pages) * PAGE_BYTES as u64
    }
}

impl Descriptions {
    /// For one of the keys that were asked about.
    pub fn to_json(&self, class: &NamespaceRow, key: &ObjectKey) -> Value {
        let known = &self.known[key];
        let mut object = json!({
            "worker": class.worker,
            "class": class.class,
            "id": key.id.to_string(),
            "name": known.summary.name,
            "sizeBytes": known.size_bytes(),
            "node": self.owners.get(&key.partition()).map(|node| node.0),
            "alarm": known.summary.alarm_ms,
        });
        if let (Value::Object(object), Value::Object(presence)) = (&mut object, json!(known.presence)) {
            object.extend(presence);
        }
        object
    }
}

impl Found {
    pub fn address(&self) -> ObjectAddress {
        ObjectAddress {
            key: self.key,
            name: self.descriptions.known[&self.key].summary.name.as_deref().map(Into::into),
        }
    }

    pub(super) fn facet_number(&self, target: &Target) -> Result<u32, Refusal> {
        match target.facet.unwrap_or(0) {
            facet if self.descriptions.known.contains_key(&ObjectKey { facet, ..self.key }) => Ok(facet),
            facet => Err(Refusal::not_found(format_args!("The object has no facet number {facet}."))),
        }
    }
}

impl Operator<'_> {
    /// Those of users' Workers, but for the ones that a migration has deleted.
    pub(super) fn classes(&self) -> Result<Vec<NamespaceRow>, Refusal> {
        let mut classes = self.server.durability.stored_classes()?;
        classes.retain(|class| !class.retired && class.worker != BUILTIN_WORKER);
        Ok(classes)
    }

    pub(super) fn class_named(&self, name: &str, worker: Option<&str>) -> Result<NamespaceRow, Refusal> {
        let mut classes = self.classes()?;
        classes.retain(|class| worker.is_none_or(|worker| class.worker == worker));
        let (mut named, others): (Vec<_>, Vec<_>) = classes.into_iter().partition(|class| class.class == name);
        if named.len() > 1 {
            let workers = Vec::from_iter(named.into_iter().map(|class| class.worker)).join(", ");
            return Err(Refusal::invalid(format_args!(
                "Several Workers have a class {name}: {workers}. Choose one with --worker."
            )));
        }
        named.pop().ok_or_else(|| {
            let place = worker.map(|worker| format!(" in the Worker {worker}")).unwrap_or_default();
            let others = Vec::from_iter(others.into_iter().map(|class| class.class)).join(", ");
            let hint = if others.is_empty() { others } else { format!(" There is: {others}.") };
            Refusal::not_found(format_args!("There is no class {name}{place}.{hint}"))
        })
    }

    /// For what cannot be done to a facet alone.
    pub(super) fn find_whole(&self, target: &Target) -> Result<Found, Refusal> {
        if target.facet.is_some_and(|facet| facet != 0) {
            return Err(Refusal::invalid("This can only be done to a whole object, not to a facet."));
        }
        self.find(target)
    }

    pub(super) fn find(&self, Target { class, worker, id, name, .. }: &Target) -> Result<Found, Refusal> {
        let class = class.as_deref().map(|class| self.class_named(class, worker.as_deref())).transpose()?;
        let mut warnings = Vec::new();
        if let Some(id) = id {
            let id = id.parse().map_err(|_| Refusal::invalid("An object's id is 64 hex digits."))?;
            let mut classes = class.clone().map_or_else(|| self.classes(), |class| Ok(vec![class]))?;
            classes.retain(|class| worker.as_ref().is_none_or(|worker| class.worker == *worker));
            let found: Result<Vec<_>, _> = classes.iter().map(|class| self.look_up(class, id, &mut warnings)).collect();
            let mut found = found?.into_iter().flatten();
            match (found.next(), found.next()) {
                (Some(found), None) => return Ok(found),
                (Some(_), Some(_)) => {
                    return Err(Refusal::invalid("Several classes have an object with this id. Name one."));
                }
                _ => {}
            }
        }
        let absence = match (class, name, id) {
            (Some(class), Some(name), _) => {
                for jurisdiction in JURISDICTIONS {
                    let id = self.id_of(&class, &Name { name: name.clone(), jurisdiction: jurisdiction.into() })?;
                    if let Some(mut found) = self.look_up(&class, id, &mut warnings)? {
                        found.descriptions.known.entry(found.key).or_default().summary.name = Some(name.clone());
                        return Ok(found);
                    }
                }
                format!("{} has no object named {name:?}.", class.class)
            }
            (_, _, Some(id)) => format!("There is no object with the id {id}."),
            _ => return Err(Refusal::invalid("Name the object by its class and name, or by its id.")),
        };
        // The node that is silent may have it.
        Err(warnings.into_iter().next().map_or_else(|| Refusal::not_found(absence), Refusal::failed))
    }

    fn id_of(&self, class: &NamespaceRow, name: &Name) -> Result<ObjectId, Refusal> {
        let imported = self.imported_ids().id_of(class.id, name).map_err(Refusal::failed)?;
        let own =
            || IdFactory::in_jurisdiction(&class.unique_key, &name.jurisdiction).id_from_name(name.name.as_bytes());
        Ok(imported.unwrap_or_else(own))
    }

    fn imported_ids(&self) -> IdTable {
        IdTable::new(self.server.durability.clone())
    }

    fn look_up(
        &self,
        class: &NamespaceRow,
        id: ObjectId,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Found>, Refusal> {
        let key = ObjectKey::new(class.id, id);
        let facets = self.server.durability.stored_facets(key)?;
        let descriptions = self.describe(facets.iter().map(|facet| facet.key).chain([key]).collect())?;
        warnings.extend_from_slice(&descriptions.warnings);
        let exists = descriptions.known.values().any(|known| known.summary.was_written || known.has_anything());
        Ok(exists.then(|| Found { class: class.clone(), key, facets, descriptions }))
    }

    /// `keys` are of one class, and include the root of each facet.
    pub(super) fn describe(&self, keys: Vec<ObjectKey>) -> Result<Descriptions, Refusal> {
        let partitions = std::collections::BTreeSet::from_iter(keys.iter().map(ObjectKey::partition));
        let Answers::<Vec<Sighting>> { all, warnings, owners } =
            self.ask_owners(&Order::Describe(keys.clone()), |partition| partitions.contains(partition))?;
        let mut known = BTreeMap::from_iter(keys.iter().map(|key| (*key, Known::default())));
        for (key, summary) in self.server.durability.stored_summaries(&keys)? {
            known.entry(key).or_default().summary = summary;
        }
        for Sighting { key, name, summary, presence } in all.into_iter().flatten() {
            let stored = known.remove(&key).unwrap_or_default().summary;
            let summary = summary.unwrap_or(stored);
            known.insert(key, Known { summary: Summary { name: summary.name.or(name), ..summary }, presence });
        }
        self.fill_in_names(&mut known)?;
        Ok(Descriptions { known, warnings, owners })
    }

    /// An object that stores only in its facets has its name there, and an imported one may have it in the table of ids.
    fn fill_in_names(&self, known: &mut BTreeMap<ObjectKey, Known>) -> Result<(), Refusal> {
        let of_facets = known.iter().filter(|(key, _)| key.facet != 0);
        let mut names = BTreeMap::from_iter(of_facets.filter_map(|(key, it)| Some((key.id, it.summary.name.clone()?))));
        let (table, mut is_imported) = (self.imported_ids(), None);
        for (key, Known { summary, .. }) in
            known.iter_mut().filter(|(key, it)| key.facet == 0 && it.summary.name.is_none())
        {
            summary.name = names.remove(&key.id);
            if is_imported.is_none() {
                is_imported = Some(table.class(key.namespace).map_err(Refusal::failed)?.is_some());
            }
            if summary.name.is_none() && is_imported == Some(true) {
                summary.name = table.name_of(key.namespace, key.id).map_err(Refusal::failed)?;
            }
        }
        Ok(())
    }

    pub(super) fn show(&self, Found { class, key, facets, descriptions }: &Found) -> Result<Value, Refusal> {
        if let Some(warning) = descriptions.warnings.first() {
            return Err(Refusal::failed(warning));
        }
        let (mut paths, mut shown) = (BTreeMap::<u32, Vec<&str>>::new(), Vec::new());
        for FacetRow { key, parent, name } in facets {
            let (mut path, known) = (paths.get(parent).cloned().unwrap_or_default(), &descriptions.known[key]);
            path.push(name);
            if known.has_anything() {
                shown.push(json!({ "facet": key.facet, "path": path, "sizeBytes": known.size_bytes(), "awake": known.presence.awake }));
            }
            paths.insert(key.facet, path);
        }
        let mut object = descriptions.to_json(class, key);
        object["facets"] = shown.into();
        Ok(object)
    }
}
