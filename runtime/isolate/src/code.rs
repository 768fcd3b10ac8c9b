//! What an isolate is given to run.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;

/// A Worker. The parts that serialize are js-api's `WorkerSettings`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Code {
    pub main: String,
    #[serde(skip)]
    pub modules: HashMap<String, Module>,
    pub compatibility_date: String,
    pub compatibility_flags: Vec<String>,
    /// js-api's `Binding[]`.
    pub bindings: serde_json::Value,
    pub namespaces: Vec<Namespace>,
    /// The configuration's `limits.cpu_ms`.
    #[serde(skip)]
    pub cpu_time: Option<Duration>,
}

pub struct Module {
    pub kind: ModuleKind,
    pub contents: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum ModuleKind {
    Esm,
    CommonJs,
    Text,
    Data,
    Wasm,
    Json,
}

/// The objects of one class.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Namespace {
    pub id: u32,
    pub class_name: String,
    pub sqlite: bool,
    #[serde(skip)]
    pub unique_key: String,
}
