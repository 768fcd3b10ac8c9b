//! Enters the ids that Cloudflare made in the table of imported ids.

use solid_ids::{ForeignId, IdTable, MigrationWorker, Name, Origin};
use solid_protocol::ObjectId;

use crate::import::target::{Class, Target};
use crate::output::Problem;

pub fn origin(class: &Class) -> Origin {
    Origin { worker: class.worker.clone(), class: class.name.clone() }
}

pub fn table(target: &Target) -> IdTable {
    IdTable::new(target.server().durability.clone())
}

/// For ids whose names are not known. Only the migration Worker can tell their jurisdictions.
pub fn admit(
    target: &Target,
    class: &Class,
    ids: &[ObjectId],
    worker: Option<&MigrationWorker>,
) -> Result<(), Problem> {
    let jurisdictions = match worker {
        Some(worker) => worker.jurisdictions(&origin(class), ids).map_err(Problem::new)?,
        None => vec![None; ids.len()],
    };
    let ids = ids.iter().zip(jurisdictions).map(|(&id, jurisdiction)| ForeignId { id, name: None, jurisdiction });
    record(target, class, &ids.collect::<Vec<_>>())
}

pub fn record(target: &Target, class: &Class, ids: &[ForeignId]) -> Result<(), Problem> {
    let enter = if target.is_dry_run() { IdTable::check } else { IdTable::record };
    enter(&table(target), &in_table(class), ids, target.is_forced()).map_err(Problem::new)
}

/// For objects that come with a name and no id.
pub fn keep_own(target: &Target, class: &Class, names: &[Name]) -> Result<(), Problem> {
    if target.is_dry_run() { Ok(()) } else { table(target).keep_own_ids(&in_table(class), names).map_err(Problem::new) }
}

pub fn in_table(class: &Class) -> solid_ids::Class {
    solid_ids::Class { namespace: class.namespace, unique_key: class.unique_key.clone(), origin: origin(class) }
}

/// See [`IdTable::adopt`].
pub fn adopt(target: &Target, class: &Class, id: ObjectId, name: Option<&str>) -> Result<ObjectId, Problem> {
    if target.is_dry_run() {
        return Ok(id);
    }
    table(target).adopt(&in_table(class), id, name, target.is_forced()).map_err(Problem::new)
}

pub fn advise(target: &Target, class: &Class) -> Result<(), Problem> {
    if let count @ 1.. = table(target).count_unnamed(class.namespace).map_err(Problem::new)? {
        target.report.note(format!("{} has objects whose names are not known: {count}.", class.name));
        target.report.note(solid_ids::ADVICE);
    }
    Ok(())
}
