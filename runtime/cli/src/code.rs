//! From loaded projects to what their isolates run.

use std::path::Path;
use std::time::Duration;

use solid_engine::durability::{self, Class, Declared, Durability, Migration, Step};
use solid_isolate::{Code, Module, ModuleKind, Namespace, Shared, WorkerClasses};
use wrangler_compat::{Bundle, ClassChange, Manifest};

use crate::assets::Assets;
use crate::output::Problem;
use crate::triggers;

pub use solid_engine::durability::BUILTIN_WORKER;

/// One of a server's Workers. The first takes the requests from outside.
pub struct Worker {
    pub manifest: Manifest,
    pub bundle: Bundle,
    pub assets: Option<Assets>,
}

impl Worker {
    pub fn new(manifest: Manifest, bundle: Bundle, state_folder: &Path) -> Result<Self, Problem> {
        Ok(Self { assets: Assets::open(&manifest, &bundle, &[state_folder])?, manifest, bundle })
    }
}

pub fn shared(durability: &Durability, cache_bytes: u64) -> Result<Shared, Problem> {
    let builtin_namespaces = builtin_namespaces(durability)?;
    Ok(Shared {
        cache_bytes,
        builtin_namespaces,
        declarations: Default::default(),
        bucket: Default::default(),
        imported_ids: Default::default(),
        debugger: Default::default(),
        test_driver: Default::default(),
    })
}

/// Enters those that are new in the catalog.
pub fn builtin_namespaces(durability: &Durability) -> Result<Vec<Namespace>, Problem> {
    let classes = solid_isolate::builtin_class_names().map(|name| Class { name: name.into(), sqlite: true });
    let declared = Declared { worker: BUILTIN_WORKER.into(), classes: classes.collect(), history: Vec::new() };
    Ok(durability.namespaces(&[declared]).map_err(Problem::new)?.iter().flatten().map(namespace).collect())
}

/// The classes and their history, as the catalog takes them.
pub fn declared(manifest: &Manifest) -> Result<Declared, Problem> {
    if manifest.name == BUILTIN_WORKER {
        return Err(Problem::new(format!("The name {BUILTIN_WORKER} is the server's own. Give the Worker another.")));
    }
    let classes = manifest.classes.iter().map(|class| Class { name: class.name.clone(), sqlite: class.sqlite });
    let history = manifest.class_history.iter().map(migration).collect();
    Ok(Declared { worker: manifest.name.clone(), classes: classes.collect(), history })
}

/// `namespaces` has those of each Worker.
pub fn prepare(workers: &[Worker], namespaces: &[Vec<durability::Namespace>], shared: &Shared) -> Vec<Code> {
    let classes = |(worker, namespaces): (&Worker, &Vec<_>)| WorkerClasses {
        name: worker.manifest.name.clone(),
        namespaces: namespaces.iter().map(namespace).collect(),
    };
    let all: Vec<_> = workers.iter().zip(namespaces).map(classes).collect();
    let code = |(worker @ Worker { manifest, bundle, assets }, own): (&Worker, &WorkerClasses)| Code {
        name: manifest.name.clone(),
        main: bundle.main.clone(),
        modules: bundle.modules.iter().map(|source| (source.name.clone(), module(source).into())).collect(),
        scripts: shared.debugger.get().map(|_| crate::dev::inspect::scripts(worker)).unwrap_or_default(),
        compatibility_date: manifest.compatibility_date.clone(),
        compatibility_flags: manifest.compatibility_flags.clone(),
        bindings: serde_json::to_value(&manifest.bindings).expect("bindings are plain JSON"),
        triggers: serde_json::to_value(&manifest.triggers).expect("triggers are plain JSON"),
        cpu_time: manifest.limits.cpu_ms.filter(|ms| *ms > 0).map(Duration::from_millis),
        namespaces: own.namespaces.clone(),
        container_classes: manifest.container_classes.clone(),
        workers: all.clone(),
        shared: shared.clone(),
        assets: assets.clone().map(|assets| triggers::behind_cron_paths(assets, manifest)),
        is_builtin: false,
    };
    workers.iter().zip(&all).map(code).collect()
}

fn namespace(durability::Namespace { id, class, unique_key, sqlite }: &durability::Namespace) -> Namespace {
    Namespace { id: id.0, class_name: class.clone(), sqlite: *sqlite, unique_key: unique_key.clone() }
}

fn migration(migration: &wrangler_compat::Migration) -> Migration {
    let step = |change: &ClassChange| match change.clone() {
        ClassChange::New { class, .. } => Some(Step::New { class }),
        ClassChange::TransferredIn { from_script, from, to } => {
            Some(Step::Transferred { from_worker: from_script, from, to })
        }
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
