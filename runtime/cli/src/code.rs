//! From a loaded project to what an isolate runs.

use std::time::Duration;

use solid_engine::durability::{self, Class, Migration, Step};
use solid_isolate::{Code, Module, ModuleKind, Namespace};
use wrangler_compat::{ClassChange, Manifest};

/// The classes and their history, as the state folder takes them.
pub fn declarations(manifest: &Manifest) -> (Vec<Class>, Vec<Migration>) {
    let classes = manifest.classes.iter().map(|class| Class { name: class.name.clone(), sqlite: class.sqlite });
    (classes.collect(), manifest.class_history.iter().map(migration).collect())
}

pub fn prepare(manifest: &Manifest, bundle: &wrangler_compat::Bundle, namespaces: Vec<durability::Namespace>) -> Code {
    Code {
        main: bundle.main.clone(),
        modules: bundle.modules.iter().map(|source| (source.name.clone(), module(source))).collect(),
        compatibility_date: manifest.compatibility_date.clone(),
        compatibility_flags: manifest.compatibility_flags.clone(),
        bindings: serde_json::to_value(&manifest.bindings).expect("bindings are plain JSON"),
        cpu_time: manifest.limits.cpu_ms.filter(|ms| *ms > 0).map(Duration::from_millis),
        namespaces: namespaces
            .into_iter()
            .map(|it| Namespace { id: it.id.0, class_name: it.class, sqlite: it.sqlite, unique_key: it.unique_key })
            .collect(),
    }
}

fn migration(migration: &wrangler_compat::Migration) -> Migration {
    let step = |change: &ClassChange| match change.clone() {
        ClassChange::New { class, .. } | ClassChange::TransferredIn { to: class, .. } => Some(Step::New { class }),
        ClassChange::Renamed { from, to } => Some(Step::Renamed { from, to }),
        ClassChange::Deleted { class } => Some(Step::Deleted { class }),
        ClassChange::TransferredOut { .. } => None,
    };
    Migration { tag: migration.tag.clone(), steps: migration.changes.iter().filter_map(step).collect() }
}

fn module(source: &wrangler_compat::Module) -> Module {
    let kind = match source.kind {
        wrangler_compat::ModuleKind::Esm => ModuleKind::Esm,
        wrangler_compat::ModuleKind::CommonJs => ModuleKind::CommonJs,
        wrangler_compat::ModuleKind::Text => ModuleKind::Text,
        wrangler_compat::ModuleKind::Data => ModuleKind::Data,
        wrangler_compat::ModuleKind::Wasm => ModuleKind::Wasm,
        wrangler_compat::ModuleKind::Json => ModuleKind::Json,
    };
    Module { kind, contents: source.contents.clone() }
}
