//! What moving each kind of a project's data will involve.

use std::collections::BTreeSet;

use serde::Serialize;
use wrangler_compat::{BindingKind, Manifest};

use super::subject::{Subject, shown};
use crate::code::Worker;
use crate::wrangler_state;

/// Each with its name in JSON, its name for people, and what to do.
const KINDS: [(&str, &str, &str); 8] = [
    (
        "sqlite-objects",
        "SQLite objects",
        "`solid-workerd import cloudflare` copies them with their ids. Their names need the migration Worker (docs/imported-ids.md).",
    ),
    (
        "key-value-objects",
        "Key-value objects",
        "Cloudflare's API cannot export `new_classes`: deploy the wrapper around them first (docs/imported-ids.md).",
    ),
    ("kv", "KV", "`solid-workerd import cloudflare` copies the keys."),
    ("d1", "D1", "`solid-workerd import cloudflare` copies each database."),
    ("r2", "R2", "`solid-workerd import cloudflare` copies each bucket."),
    ("queues", "Queues", "Messages do not move. Let each queue empty before the cut-over."),
    ("workflows", "Workflows", "Instances do not move. Let them finish on Cloudflare."),
    ("wrangler-state", "Local state", "`solid-workerd import wrangler` takes what `wrangler dev` stored."),
];

#[derive(Serialize)]
pub struct Data {
    kind: &'static str,
    #[serde(skip)]
    pub title: &'static str,
    pub names: BTreeSet<String>,
    pub how: &'static str,
}

pub fn describe(workers: &[Worker], subjects: &[Subject]) -> Vec<Data> {
    let homes = subjects.iter().filter_map(|subject| Some(&subject.project.as_ref()?.manifest.home));
    let states = homes.map(|home| home.join(wrangler_state::DEFAULT_FOLDER)).filter(|state| state.is_dir());
    let all = workers.iter().flat_map(|worker| stores_of(&worker.manifest));
    let all: Vec<_> = all.chain(states.map(|state| ("wrangler-state", shown(&state)))).collect();
    let data = KINDS.into_iter().map(|(kind, title, how)| {
        let names = all.iter().filter(|(of_kind, _)| *of_kind == kind).map(|(_, name)| name.clone());
        Data { kind, title, names: names.collect(), how }
    });
    data.filter(|data| !data.names.is_empty()).collect()
}

fn stores_of(manifest: &Manifest) -> impl Iterator<Item = (&'static str, String)> {
    let classes =
        manifest.classes.iter().map(|it| (if it.sqlite { "sqlite-objects" } else { "key-value-objects" }, &it.name));
    let bound = manifest.bindings.iter().filter_map(|binding| match &binding.kind {
        BindingKind::KvNamespace { .. } => Some(("kv", &binding.name)),
        BindingKind::D1 { .. } => Some(("d1", &binding.name)),
        BindingKind::R2 { .. } => Some(("r2", &binding.name)),
        BindingKind::Queue { queue, .. } => Some(("queues", queue)),
        _ => None,
    });
    let consumed = manifest.triggers.queue_consumers.iter().map(|consumer| ("queues", &consumer.queue));
    let workflows = manifest.triggers.workflows.iter().map(|workflow| ("workflows", &workflow.name));
    classes.chain(bound).chain(consumed).chain(workflows).map(|(kind, name)| (kind, name.clone()))
}
