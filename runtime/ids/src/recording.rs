//! What commands write in the table, while no server runs. Each may be interrupted and repeated.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use solid_engine::store::{ImportRow, ROWS_PER_CALL};
use solid_protocol::{NamespaceId, ObjectId, ObjectKey};

use crate::rows::{ClassRecord, Found, Kind, Name};
use crate::{Class, ForeignId, IdTable, IdsError, MAX_NAME_BYTES, Result, is_own};

/// An id changes at most four rows, and these must be written together.
pub(crate) const IDS_PER_EDIT: usize = ROWS_PER_CALL / 4;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Learned {
    /// The imported objects that had no name before.
    pub named: Vec<ObjectId>,
    /// Why some names were left as they are.
    pub conflicts: Vec<String>,
}

impl IdTable {
    /// Enters the ids of objects that are about to be imported, but for those that the class's own key gives.
    pub fn record(&self, class: &Class, ids: &[ForeignId], force: bool) -> Result<()> {
        self.admit(class, ids, force, false)
    }

    /// Fails as [`Self::record`] would, and writes nothing.
    pub fn check(&self, class: &Class, ids: &[ForeignId], force: bool) -> Result<()> {
        self.admit(class, ids, force, true)
    }

    fn admit(&self, class: &Class, ids: &[ForeignId], force: bool, is_dry_run: bool) -> Result<()> {
        let ids: Vec<_> = ids.iter().filter(|it| !is_own(&class.unique_key, it.id)).collect();
        for ids in ids.chunks(IDS_PER_EDIT) {
            let (stored, mut record) = self.record_of(class)?;
            let found = self.find(class.namespace, ids.iter().map(|it| it.id), [])?;
            let name_of = |it: &ForeignId| -> Result<Option<Name>> {
                let jurisdiction = it.jurisdiction.clone().or(found.jurisdiction_of(it.id)?).unwrap_or_default();
                Ok(it.name.clone().map(|name| Name { name, jurisdiction }))
            };
            let names = ids.iter().map(|it| name_of(it)).collect::<Result<Vec<_>>>()?;
            let mut edit = Edit::new(self, class, found);
            edit.found.rows.extend(self.find(class.namespace, [], names.iter().flatten())?.rows);
            for (ForeignId { id, jurisdiction, .. }, name) in ids.iter().zip(&names) {
                if let Some(name) = name {
                    edit.conflict(name, *id, force)?.map_or(Ok(()), |conflict| Err(IdsError::Refused(conflict)))?;
                    edit.name(name, *id)?;
                } else if edit.add_unnamed(*id, jurisdiction) {
                    reopen(&mut record, force)?;
                }
            }
            if !is_dry_run {
                if stored.as_ref() != Some(&record) {
                    self.rows().put(&[record.row(class.namespace)])?;
                }
                edit.save()?;
            }
        }
        Ok(())
    }

    /// Enters the ids that names have at the origin. A name that has another id here keeps it, unless an imported
    /// object is at stake and `force` is set.
    pub fn learn(&self, class: &Class, names: &[(Name, ObjectId)], force: bool, is_dry_run: bool) -> Result<Learned> {
        let (record, mut learned) = (self.record_of(class)?.1, Learned::default());
        for names in names.chunks(IDS_PER_EDIT) {
            let found = self.find(class.namespace, names.iter().map(|it| it.1), names.iter().map(|it| &it.0))?;
            let mut edit = Edit::new(self, class, found);
            for (name, id) in names.iter().filter(|(_, id)| !is_own(&class.unique_key, *id)) {
                let is_unnamed = edit.found.is_unnamed(*id);
                let is_at_stake = is_unnamed || edit.found.has(Kind::NameOfId, *id);
                match edit.conflict(name, *id, force && is_at_stake)? {
                    Some(conflict) if is_at_stake => learned.conflicts.push(conflict),
                    None if is_at_stake || !record.has_unlisted_names => {
                        learned.named.extend(is_unnamed.then_some(*id));
                        edit.name(name, *id)?;
                    }
                    _ => {}
                }
            }
            if !is_dry_run {
                edit.save()?;
            }
        }
        Ok(learned)
    }

    /// For objects that are imported by name alone. They have ids of the class's own, though it has unnamed objects.
    pub fn keep_own_ids(&self, class: &Class, names: &[Name]) -> Result<()> {
        if self.class(class.namespace)?.is_none() {
            return Ok(());
        }
        let rows = names.iter().map(|name| name.rows(class.namespace, name.own_id(&class.unique_key)));
        Ok(self.rows().add(&Vec::from_iter(rows.flat_map(|[id_of_name, _, known]| [known, id_of_name])))?)
    }

    /// For an object that Wrangler made while it ran on an export. One without a name came from `newUniqueId()`, so it
    /// puts no name in doubt. Returns the id to store it under: its own, unless its name already has one here.
    pub fn adopt(&self, class: &Class, id: ObjectId, name: Option<&str>, force: bool) -> Result<ObjectId> {
        let (stored, is_own) = (self.class(class.namespace)?, is_own(&class.unique_key, id));
        if is_own && (stored.is_none() || name.is_none()) {
            return Ok(id);
        }
        let name = name.map(|name| Name { name: name.into(), jurisdiction: String::new() });
        let mut edit = Edit::new(self, class, self.find(class.namespace, [id], &name)?);
        if let Some(name) = &name {
            if let Some(present) = edit.found.id_of(name)? {
                return Ok(present);
            }
            edit.conflict(name, id, force)?.map_or(Ok(()), |conflict| Err(IdsError::Refused(conflict)))?;
            edit.name(name, id)?;
        } else {
            edit.add_known(id, &Some(String::new()));
        }
        if stored.is_none() {
            let origin = class.origin.clone();
            let record = ClassRecord { origin, has_unlisted_names: true, is_finished: true, has_strict_ids: false };
            self.rows().put(&[record.row(class.namespace)])?;
        }
        edit.save().map(|()| id)
    }

    /// From now on a name that is not in the table has the id that the class's own key gives.
    pub fn finish(&self, namespace: NamespaceId, has_strict_ids: bool) -> Result<()> {
        let Some(record) = self.class(namespace)? else { return Ok(()) };
        let record = ClassRecord { has_unlisted_names: true, is_finished: true, has_strict_ids, ..record };
        Ok(self.rows().put(&[record.row(namespace)])?)
    }

    /// The stored record, and the same or a new one.
    pub(crate) fn record_of(&self, class: &Class) -> Result<(Option<ClassRecord>, ClassRecord)> {
        if !self.has_checkpointed.load(Relaxed) {
            self.durability.checkpoint()?;
            self.has_checkpointed.store(true, Relaxed);
        }
        // In this order, an object that another thread has just imported is not taken for one of the class's own.
        let has_unlisted_names = self.rows().has_objects(class.namespace)?;
        let stored = self.class(class.namespace)?;
        let new =
            ClassRecord { origin: class.origin.clone(), has_unlisted_names, is_finished: false, has_strict_ids: false };
        Ok((stored.clone(), stored.unwrap_or(new)))
    }
}

/// An unnamed object makes every name that is not in the table doubtful.
fn reopen(record: &mut ClassRecord, force: bool) -> Result<()> {
    if record.has_unlisted_names && !force {
        let reason = if record.is_finished { "has been through `import finish`" } else { "already has objects here" };
        return Err(IdsError::Refused(format!(
            "{} {reason}, and importing objects without their names would change the ids of the names in use. Import \
             into new state, or add --force: objects that were made here by name are then reached only by id.",
            record.origin.class
        )));
    }
    (record.has_unlisted_names, record.is_finished) = (false, false);
    Ok(())
}

/// Changes to a few ids. Each sees the earlier ones.
pub(crate) struct Edit<'a> {
    table: &'a IdTable,
    class: &'a Class,
    pub found: Found,
    changed: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl<'a> Edit<'a> {
    pub fn new(table: &'a IdTable, class: &'a Class, found: Found) -> Self {
        Self { table, class, found, changed: BTreeMap::new() }
    }

    /// Why `name` cannot have `id`.
    pub fn conflict(&self, name: &Name, id: ObjectId, force: bool) -> Result<Option<String>> {
        let Class { namespace, unique_key, origin } = self.class;
        if name.name.len() > MAX_NAME_BYTES {
            return Ok(Some(format!("The name of {}'s object {id} is over {MAX_NAME_BYTES} bytes.", origin.class)));
        }
        let own_id = name.own_id(unique_key);
        let present = match self.found.id_of(name)? {
            _ if force => return Ok(None),
            Some(present) => Some(present),
            None => self.table.rows().has_object(ObjectKey::new(*namespace, own_id))?.then_some(own_id),
        };
        let (class, text) = (&origin.class, &name.name);
        Ok(match (present, self.found.name_of(id)?) {
            (Some(present), _) if present != id => Some(format!(
                "{class}'s name {text:?} already leads to the object {present}. With --force it leads to {id}."
            )),
            (None, Some(other)) if other != *name => Some(format!(
                "{class}'s object {id} is already named {:?}. With --force it is {text:?} too.",
                other.name
            )),
            _ => None,
        })
    }

    pub fn name(&mut self, name: &Name, id: ObjectId) -> Result<()> {
        let Class { namespace, unique_key, .. } = self.class;
        if let Some(former) = self.found.id_of(name)?.filter(|former| *former != id && !is_own(unique_key, *former)) {
            self.put(Kind::Unnamed.row(*namespace, former.0, &()));
            self.delete(Kind::NameOfId, former);
        }
        let count = if is_own(unique_key, id) { 1 } else { 3 };
        name.rows(*namespace, id).into_iter().take(count).for_each(|row| self.put(row));
        if self.found.has(Kind::Unnamed, id) {
            self.delete(Kind::Unnamed, id);
        }
        Ok(())
    }

    pub fn add_known(&mut self, id: ObjectId, jurisdiction: &Option<String>) {
        if jurisdiction.is_some() || !self.found.has(Kind::Known, id) {
            self.put(Kind::Known.row(self.class.namespace, id.0, jurisdiction));
        }
    }

    /// Says whether that is news.
    pub fn add_unnamed(&mut self, id: ObjectId, jurisdiction: &Option<String>) -> bool {
        self.add_known(id, jurisdiction);
        let is_new = !self.found.has(Kind::Unnamed, id) && !self.found.has(Kind::NameOfId, id);
        if is_new {
            self.put(Kind::Unnamed.row(self.class.namespace, id.0, &()));
        }
        is_new
    }

    fn put(&mut self, (key, value): ImportRow) {
        if self.found.rows.insert(key.clone(), value.clone()).as_ref() != Some(&value) {
            self.changed.insert(key, Some(value));
        }
    }

    fn delete(&mut self, kind: Kind, id: ObjectId) {
        let key = kind.key(self.class.namespace, id.0);
        self.found.rows.remove(&key);
        self.changed.insert(key, None);
    }

    pub fn save(self) -> Result<()> {
        let (mut put, mut deleted) = (Vec::new(), Vec::new());
        for (key, value) in self.changed {
            match value {
                Some(value) => put.push((key, value)),
                None => deleted.push(key),
            }
        }
        self.table.rows().put(&put)?;
        Ok(self.table.rows().delete(&deleted)?)
    }
}
