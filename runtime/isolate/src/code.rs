//! What an isolate is given to run.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};
use solid_engine::shard::{Assets, Service};
use solid_protocol::NamespaceId;

use crate::{Debugger, Declarations, Script, TestDriver};

/// Fixed, so that built-in classes behave the same beside any Worker.
const BUILTIN_COMPATIBILITY_DATE: &str = "2026-08-01";
const BUILTIN_MAIN: &str = "builtin.js";

/// A Worker. The parts that serialize are js-api's `WorkerSettings`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Code {
    pub name: String,
    pub main: String,
    #[serde(skip)]
    pub modules: HashMap<String, Arc<Module>>,
    /// By module. Empty unless it is being debugged.
    #[serde(skip)]
    pub scripts: HashMap<String, Script>,
    pub compatibility_date: String,
    pub compatibility_flags: Vec<String>,
    /// js-api's `Binding[]`.
    pub bindings: serde_json::Value,
    /// js-api's `Triggers`.
    pub triggers: serde_json::Value,
    pub namespaces: Vec<Namespace>,
    pub container_classes: Vec<String>,
    /// All that the server runs, this one included.
    pub workers: Vec<WorkerClasses>,
    #[serde(flatten)]
    pub shared: Shared,
    #[serde(skip)]
    pub assets: Option<Arc<dyn Assets>>,
    /// Whether this is [`Code::builtin`].
    pub is_builtin: bool,
    /// The configuration's `limits.cpu_ms`.
    #[serde(skip)]
    pub cpu_time: Option<Duration>,
}

#[derive(Clone, Serialize)]
pub struct WorkerClasses {
    pub name: String,
    pub namespaces: Vec<Namespace>,
}

/// What all the isolates of a server have in common, through every reload.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shared {
    /// Those of the built-in classes, which js-api may call and Workers code may not.
    #[serde(skip)]
    pub builtin_namespaces: Vec<Namespace>,
    #[serde(skip)]
    pub declarations: Declarations,
    /// For large bodies. Set before any code is loaded, or never.
    #[serde(skip)]
    pub bucket: Arc<OnceLock<Service>>,
    /// Set like `bucket`, if any class has foreign ids.
    #[serde(skip)]
    pub imported_ids: Arc<OnceLock<Arc<solid_ids::ImportedIds>>>,
    /// Set like `bucket`, under `solid-workerd test`. js-api only learns whether there is one.
    #[serde(rename = "isTesting", serialize_with = "is_set")]
    pub test_driver: Arc<OnceLock<Arc<dyn TestDriver>>>,
    /// Likewise, under `dev --inspect`.
    #[serde(rename = "isDebugged", serialize_with = "is_set")]
    pub debugger: Arc<OnceLock<Arc<Debugger>>>,
    /// The budget of each Worker's caches.
    pub cache_bytes: u64,
}

fn is_set<T, S: Serializer>(cell: &Arc<OnceLock<T>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(cell.get().is_some())
}

impl Code {
    /// The built-in classes, whose code is in js-api.
    pub fn builtin(shared: Shared) -> Self {
        Self {
            name: String::new(),
            main: BUILTIN_MAIN.into(),
            modules: [(BUILTIN_MAIN.into(), Module { kind: ModuleKind::Esm, contents: Vec::new() }.into())].into(),
            scripts: HashMap::new(),
            compatibility_date: BUILTIN_COMPATIBILITY_DATE.into(),
            compatibility_flags: Vec::new(),
            bindings: serde_json::json!([]),
            triggers: serde_json::json!({}),
            namespaces: shared.builtin_namespaces.clone(),
            container_classes: Vec::new(),
            workers: Vec::new(),
            shared,
            assets: None,
            is_builtin: true,
            cpu_time: None,
        }
    }

    pub fn namespace_ids(&self) -> Vec<NamespaceId> {
        self.namespaces.iter().map(|class| NamespaceId(class.id)).collect()
    }
}

pub fn builtin_class_names() -> impl Iterator<Item = &'static str> {
    let registry = include_str!("../../../js-api/src/builtin-classes/registry.json");
    serde_json::from_str::<BTreeMap<&str, &str>>(registry).expect("the registry maps names to files").into_keys()
}

pub struct Module {
    pub kind: ModuleKind,
    pub contents: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ModuleKind {
    Esm,
    CommonJs,
    Text,
    Data,
    Wasm,
    Json,
}

/// The objects of one class.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Namespace {
    pub id: u32,
    pub class_name: String,
    pub sqlite: bool,
    #[serde(skip)]
    pub unique_key: String,
}
