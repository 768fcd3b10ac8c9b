//! What a running server answers for `idFromName` and `idFromString`, in classes that have foreign ids.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use solid_engine::durability::Durability;
use solid_protocol::{NamespaceId, ObjectId};

use crate::resolver::Resolver;
use crate::rows::{ClassRecord, Kind, Name, damaged};
use crate::table::{ids_of, last_key};
use crate::{ADVICE, ForeignId, IdTable, IdsError, MAX_NAME_BYTES, MigrationWorker, Result};

pub struct ImportedIds {
    pub(crate) table: IdTable,
    classes: BTreeMap<NamespaceId, ForeignClass>,
}

struct ForeignClass {
    record: ClassRecord,
    /// No object becomes unnamed while a server runs.
    is_all_named: AtomicBool,
    resolver: Option<Arc<Resolver>>,
}

impl ImportedIds {
    /// `None` if no class has foreign ids. `find_worker` is called only if some object is unnamed.
    pub fn open(
        durability: Arc<Durability>,
        find_worker: impl Fn() -> Result<Option<MigrationWorker>>,
    ) -> Result<Option<Self>> {
        let (table, mut classes, mut worker) = (IdTable::new(durability), BTreeMap::new(), None);
        for (namespace, record) in table.classes()? {
            let mut class = ForeignClass { is_all_named: record.is_finished.into(), record, resolver: None };
            if let Some(witness) = class.any_unnamed(&table, namespace)? {
                if worker.is_none() {
                    worker = find_worker()?.map(Arc::new);
                }
                let origin = &class.record.origin;
                class.resolver = worker.clone().map(|it| Resolver::start(it, origin.clone(), witness)).transpose()?;
                if class.resolver.is_none() {
                    tracing::warn!(
                        "Some imported objects of {} are unnamed, so new names fail. {ADVICE}",
                        origin.class
                    );
                }
            }
            classes.insert(namespace, class);
        }
        Ok((!classes.is_empty()).then_some(Self { table, classes }))
    }

    pub fn covers(&self, namespace: NamespaceId) -> bool {
        self.classes.contains_key(&namespace)
    }

    /// The name's id, if that can be had without waiting for a write or for the Worker.
    pub(crate) fn settled_id(&self, namespace: NamespaceId, name: &Name, own_id: ObjectId) -> Result<Option<ObjectId>> {
        let class = &self.classes[&namespace];
        let found = self.table.find(namespace, [own_id], [name])?;
        let is_imported = found.has(Kind::Known, own_id);
        Ok(match found.id_of(name)? {
            // It got that id when no object was unnamed, so a later import may have brought its own.
            Some(id) if id == own_id && !is_imported && class.any_unnamed(&self.table, namespace)?.is_some() => None,
            listed => listed.or(class.record.is_finished.then_some(own_id)),
        })
    }

    /// Gives the name its id, unless another thread or node is first, and returns the one that it has.
    pub(crate) fn settle(&self, namespace: NamespaceId, name: &Name, own_id: ObjectId) -> Result<ObjectId> {
        let (class, table) = (&self.classes[&namespace], &self.table);
        let class_name = &class.record.origin.class;
        if name.name.len() > MAX_NAME_BYTES {
            return Err(IdsError::Refused(format!(
                "A name of {class_name} may have at most {MAX_NAME_BYTES} bytes until `solid-workerd import finish`."
            )));
        }
        let Some(witness) = class.any_unnamed(table, namespace)? else {
            // Listed all the same: another node may be asking for this name now, and a later import may add objects.
            table.rows().add(&name.rows(namespace, own_id)[..1])?;
            return table.find(namespace, [], [name])?.id_of(name)?.ok_or_else(lost_name);
        };
        let doubt = |remedy: &str| {
            IdsError::Refused(format!(
                "This name may belong to an imported object of {class_name} whose name is not known. {remedy}"
            ))
        };
        let resolver = class.resolver.as_ref().ok_or_else(|| doubt(ADVICE))?;
        let answers = resolver.ask(std::slice::from_ref(name), &[], witness).ok_or_else(|| {
            doubt("The migration Worker cannot be asked, for a reason that is in the server's log. Mend that and try again, or see `solid-workerd import names` and `import finish`.")
        })?;
        let id = answers.names[0].0;
        let before = table.find(namespace, [id], [name])?;
        match before.id_of(name)? {
            Some(listed) if listed != id && before.is_unnamed(id) => {
                return Err(IdsError::Refused(format!(
                    "This name of {class_name} was in use here before its object was imported. \
                     `solid-workerd import names --force` makes it lead to the imported one."
                )));
            }
            Some(listed) => return Ok(listed),
            None => table.rows().add(&name.rows(namespace, id))?,
        }
        if before.has(Kind::Unnamed, id) {
            table.rows().delete(&[Kind::Unnamed.key(namespace, id.0)])?;
        }
        table.find(namespace, [], [name])?.id_of(name)?.ok_or_else(lost_name)
    }

    /// Judges an id that is neither the class's own nor in the table. `None` refuses it.
    pub(crate) fn judge(&self, namespace: NamespaceId, id: ObjectId) -> Result<Option<ForeignId>> {
        let class = &self.classes[&namespace];
        let answers = match (&class.resolver, class.any_unnamed(&self.table, namespace)?) {
            (Some(resolver), Some(witness)) => resolver.ask(&[], &[id], witness),
            _ => None,
        };
        match answers.map(|mut answers| answers.ids.swap_remove(0)) {
            Some(None) => Ok(None),
            Some(jurisdiction) => {
                self.table.rows().add(&[Kind::Known.row(namespace, id.0, &jurisdiction)])?;
                Ok(Some(ForeignId { id, name: None, jurisdiction }))
            }
            // It may have been handed out for an object that never stored anything. Nobody can tell any more.
            None => Ok((!class.record.has_strict_ids).then_some(ForeignId { id, name: None, jurisdiction: None })),
        }
    }
}

impl ForeignClass {
    fn any_unnamed(&self, table: &IdTable, namespace: NamespaceId) -> Result<Option<ObjectId>> {
        if self.is_all_named.load(Relaxed) {
            return Ok(None);
        }
        let mut after = Kind::Unnamed.prefix(namespace);
        let last = last_key(&after);
        while let [id] = *ids_of(&table.rows().range(&after, &last, 1)?)? {
            // A crash can leave the row of an object that has just been named.
            if table.find(namespace, [id], [])?.is_unnamed(id) {
                return Ok(Some(id));
            }
            after = Kind::Unnamed.key(namespace, id.0);
        }
        self.is_all_named.store(true, Relaxed);
        self.resolver.iter().for_each(|resolver| resolver.retire());
        Ok(None)
    }
}

fn lost_name() -> IdsError {
    damaged("a name that was just entered is missing")
}
