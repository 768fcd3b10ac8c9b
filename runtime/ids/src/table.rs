//! Reads the table.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use solid_engine::durability::{Durability, Imports};
use solid_engine::store::{ImportRow, ROWS_PER_CALL};
use solid_protocol::{NamespaceId, ObjectId};

use crate::rows::{ClassRecord, Found, Kind, Name, Naming, decode, split_key};
use crate::{ForeignId, Result};

pub struct IdTable {
    pub(crate) durability: Arc<Durability>,
    pub(crate) has_checkpointed: AtomicBool,
}

impl IdTable {
    pub fn new(durability: Arc<Durability>) -> Self {
        Self { durability, has_checkpointed: AtomicBool::new(false) }
    }

    /// Those that have foreign ids.
    pub fn classes(&self) -> Result<Vec<(NamespaceId, ClassRecord)>> {
        let mut classes = Vec::new();
        self.each_page(vec![Kind::Class as u8], |rows| {
            for (key, value) in rows {
                classes.push((split_key(key)?.0, decode(value)?));
            }
            Ok(())
        })?;
        Ok(classes)
    }

    pub fn class(&self, namespace: NamespaceId) -> Result<Option<ClassRecord>> {
        self.rows().get(&[ClassRecord::key(namespace)])?.first().map(|(_, value)| decode(value)).transpose()
    }

    pub fn name_of(&self, namespace: NamespaceId, id: ObjectId) -> Result<Option<String>> {
        Ok(self.describe(namespace, id)?.and_then(|known| known.name))
    }

    /// `None` if the name is not in the table. Nothing is entered.
    pub fn id_of(&self, namespace: NamespaceId, name: &Name) -> Result<Option<ObjectId>> {
        self.find(namespace, [], [name])?.id_of(name)
    }

    /// `None` if it is not in the table.
    pub fn describe(&self, namespace: NamespaceId, id: ObjectId) -> Result<Option<ForeignId>> {
        let found = self.find(namespace, [id], [])?;
        let (name, jurisdiction) = (found.name_of(id)?.map(|name| name.name), found.jurisdiction_of(id)?);
        Ok(found.has(Kind::Known, id).then_some(ForeignId { id, name, jurisdiction }))
    }

    /// 0 once the class is finished.
    pub fn count_unnamed(&self, namespace: NamespaceId) -> Result<u64> {
        let mut count = 0;
        if self.class(namespace)?.is_some_and(|record| !record.is_finished) {
            self.each_unnamed(namespace, |_| count += 1)?;
        }
        Ok(count)
    }

    /// In order of id, whether the class is finished or not.
    pub fn each_unnamed(&self, namespace: NamespaceId, mut visit: impl FnMut(ForeignId)) -> Result<()> {
        self.each_page(Kind::Unnamed.prefix(namespace), |rows| {
            let ids = ids_of(rows)?;
            let found = self.find(namespace, ids.iter().copied(), [])?;
            for id in ids.into_iter().filter(|id| found.is_unnamed(*id)) {
                visit(ForeignId { id, name: None, jurisdiction: found.jurisdiction_of(id)? });
            }
            Ok(())
        })
    }

    pub fn each_name(&self, namespace: NamespaceId, mut visit: impl FnMut(Name, ObjectId) -> Result<()>) -> Result<()> {
        self.each_page(Kind::IdOfName.prefix(namespace), |rows| {
            rows.iter().try_for_each(|(_, value)| decode(value).and_then(|Naming { id, name }| visit(name, id.0)))
        })
    }

    pub(crate) fn rows(&self) -> Imports<'_> {
        self.durability.imports()
    }

    /// Every row about these ids and names.
    pub(crate) fn find<'a>(
        &self,
        namespace: NamespaceId,
        ids: impl IntoIterator<Item = ObjectId>,
        names: impl IntoIterator<Item = &'a Name>,
    ) -> Result<Found> {
        let by_id = |id: ObjectId| [Kind::Known, Kind::Unnamed, Kind::NameOfId].map(|kind| kind.key(namespace, id.0));
        let by_name = |name: &Name| Kind::IdOfName.key(namespace, name.hash());
        let keys: Vec<_> = ids.into_iter().flat_map(by_id).chain(names.into_iter().map(by_name)).collect();
        Ok(Found { namespace, rows: self.rows().get(&keys)?.into_iter().collect() })
    }

    pub(crate) fn each_page(&self, prefix: Vec<u8>, mut visit: impl FnMut(&[ImportRow]) -> Result<()>) -> Result<()> {
        let (last, mut after) = (last_key(&prefix), prefix);
        while let rows @ [.., (key, _)] = &*self.rows().range(&after, &last, ROWS_PER_CALL as u32)? {
            visit(rows)?;
            after.clone_from(key);
        }
        Ok(())
    }
}

pub(crate) fn last_key(prefix: &[u8]) -> Vec<u8> {
    [prefix, &[u8::MAX; 36]].concat()
}

pub(crate) fn ids_of(rows: &[ImportRow]) -> Result<Vec<ObjectId>> {
    rows.iter().map(|(key, _)| Ok(split_key(key)?.1)).collect()
}
