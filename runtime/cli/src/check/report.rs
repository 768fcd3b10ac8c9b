//! The whole answer, in the shape that docs/check.md gives for `--json`. It holds no binding's value.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;
use wrangler_compat::{Class, Manifest};

use super::data::Data;
use super::finding::{Finding, Findings, Severity};
use super::isolates::Loaded;

/// Goes up when a field is removed or changes its meaning.
const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub ok: bool,
    pub workers: Vec<Summary>,
    pub findings: Vec<Finding>,
    pub data: Vec<Data>,
}

impl Report {
    pub fn new(workers: Vec<Summary>, Findings(mut findings): Findings, data: Vec<Data>) -> Self {
        // A value that is read twice is reported twice.
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(serde_json::to_string(finding).expect("a finding is plain JSON")));
        findings.sort_by_key(|finding| (finding.severity, !finding.certain));
        let ok = findings.iter().all(|finding| finding.severity != Severity::Blocker);
        Self { version: VERSION, ok, workers, findings, data }
    }

    pub fn blockers(&self) -> usize {
        self.findings.iter().filter(|finding| finding.severity == Severity::Blocker).count()
    }
}

/// What of one Worker will run.
#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub loads: bool,
    pub handlers: Vec<String>,
    pub classes: Vec<Class>,
    pub bindings: Vec<Bound>,
    pub crons: Vec<String>,
    pub queues: Vec<String>,
    pub workflows: Vec<String>,
    pub assets: bool,
}

#[derive(Serialize)]
pub struct Bound {
    pub name: String,
    pub r#type: Value,
}

impl Summary {
    pub fn new(Manifest { name, classes, bindings, triggers, assets, .. }: &Manifest, loaded: &Loaded) -> Self {
        let bound = |binding: &wrangler_compat::Binding| Bound {
            name: binding.name.clone(),
            r#type: serde_json::to_value(&binding.kind).expect("a binding is plain JSON")["type"].take(),
        };
        Self {
            name: name.clone(),
            loads: loaded.starts,
            handlers: loaded.export("default").map(|it| it.handlers.clone()).unwrap_or_default(),
            classes: classes.clone(),
            bindings: bindings.iter().map(bound).collect(),
            crons: triggers.crons.clone(),
            queues: triggers.queue_consumers.iter().map(|it| it.queue.clone()).collect(),
            workflows: triggers.workflows.iter().filter(|it| it.worker == *name).map(|it| it.name.clone()).collect(),
            assets: assets.is_some(),
        }
    }
}
