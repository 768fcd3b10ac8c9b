//! `import worker`, `import names` and `import finish`: the commands about the names of objects that kept their ids.

mod candidates;
pub mod finish;
mod name_list;
pub mod names;
pub mod worker;

use std::collections::{BTreeMap, BTreeSet};

use solid_ids::{Class, IdTable, Origin};
use solid_protocol::{NamespaceId, ObjectId};

use super::project::TargetArguments;
use super::state::State;
use crate::code;
use crate::control::has_state;
use crate::output::Problem;

/// The stopped server's state, and those of the chosen classes that have foreign ids.
struct Imported {
    table: IdTable,
    classes: Vec<ImportedClass>,
    /// Of all the project's classes.
    namespaces: Vec<NamespaceId>,
    state: State,
}

struct ImportedClass {
    class: Class,
    /// `worker/Class`, as the project has it today.
    shown: String,
    /// With the jurisdiction of each, if that is known.
    unnamed: BTreeMap<ObjectId, Option<String>>,
}

impl Imported {
    /// `wanted` is `Class` or `worker/Class`.
    fn open(arguments: &TargetArguments, wanted: Option<&str>) -> Result<Self, Problem> {
        let project = arguments.project()?;
        let nothing = || {
            let class = wanted.map(|wanted| format!(" of a class {wanted}")).unwrap_or_default();
            Problem::new(format!("This state has no objects{class} that were imported with ids of their own."))
        };
        if arguments.store.describe().is_none() && !has_state(&arguments.state_folder(&project)?)? {
            return Err(nothing());
        }
        let declared = project.manifests.iter().map(code::declared).collect::<Result<Vec<_>, _>>()?;
        let state = State::open(arguments, &project)?;
        let durability = &state.engine.server.durability;
        let (table, planned) =
            (IdTable::new(durability.clone()), durability.plan_namespaces(&declared).map_err(Problem::new)?);
        let (mut classes, mut namespaces) = (Vec::new(), Vec::new());
        for (declared, planned) in declared.iter().zip(planned) {
            for it in planned {
                namespaces.push(it.id);
                let shown = format!("{}/{}", declared.worker, it.class);
                let record = table.class(it.id).map_err(Problem::new)?;
                let Some(record) = record.filter(|_| wanted.is_none_or(|name| name == it.class || name == shown))
                else {
                    continue;
                };
                let mut unnamed = BTreeMap::new();
                table
                    .each_unnamed(it.id, |known| _ = unnamed.insert(known.id, known.jurisdiction))
                    .map_err(Problem::new)?;
                let class = Class { namespace: it.id, unique_key: it.unique_key, origin: record.origin };
                classes.push(ImportedClass { class, shown, unnamed });
            }
        }
        if classes.is_empty() {
            return Err(nothing());
        }
        state.hold(namespaces.iter().copied());
        Ok(Self { table, classes, namespaces, state })
    }
}

impl ImportedClass {
    fn origin(&self) -> &Origin {
        &self.class.origin
    }

    /// Those in which a name could lead to an unnamed object.
    fn jurisdictions(&self) -> BTreeSet<String> {
        self.unnamed.values().map(|jurisdiction| jurisdiction.clone().unwrap_or_default()).collect()
    }
}
