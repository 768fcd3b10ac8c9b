//! Workflows, from the `workflows` bindings and from `exports`.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    bindings::Bindings,
    crons,
    environment::Environment,
    field::{Field, Table},
};
use crate::{BindingKind, Topic, Workflow};

const SETTINGS: [&str; 5] = ["limits", "concurrency", "schedules", "default_retention", "jurisdiction"];
const MAX_NAME_CHARS: usize = 64;
const DEFAULT_STEP_LIMIT: u32 = 10_000;

/// Each Workflow that the Worker defines or binds, once.
pub fn read(environment: &Environment, worker: &str, bindings: &mut Bindings) -> Vec<Workflow> {
    let mut workflows = IndexMap::new();
    for (class, field) in environment.entries("exports") {
        let Some(workflow) = exported(class, &field, worker) else { continue };
        if let Some(Workflow { name, class: first, .. }) = workflows.insert(workflow.name.clone(), workflow) {
            field.error(format!("\"exports.{first}\" and \"exports.{class}\" both declare the Workflow \"{name}\""));
        }
    }
    let mut bound = HashSet::new();
    for field in environment.list("workflows") {
        if let Some(name) = add_binding(&field, worker, &mut workflows, bindings).and_then(|name| bound.replace(name)) {
            field.error(format!("More than one binding is for the Workflow \"{name}\""));
        }
    }
    workflows.into_values().collect()
}

fn exported(class: &str, field: &Field, worker: &str) -> Option<Workflow> {
    // The reader of object classes reports what is wrong with an entry's shape.
    field.json().filter(|export| export["type"] == "workflow")?;
    let export = field.table_of(&[&["type", "name"], &SETTINGS[..]].concat())?;
    Some(Workflow { exported: true, ..declared(&export, class, worker)? })
}

/// Returns the name of its Workflow.
fn add_binding(
    field: &Field,
    worker: &str,
    workflows: &mut IndexMap<String, Workflow>,
    bindings: &mut Bindings,
) -> Option<String> {
    let binding =
        field.table_of(&[&["binding", "name", "class_name", "script_name", "remote"], &SETTINGS[..]].concat())?;
    let [name, class] = ["binding", "class_name"].map(|key| binding.require(key)?.name());
    let script = binding.get("script_name").and_then(|field| field.string()).filter(|script| !script.is_empty());
    let workflow = declared(&binding, class?, script.unwrap_or(worker))?;
    bindings.add(name?, field, BindingKind::Workflow { workflow: workflow.name.clone() });

    let setting = SETTINGS.iter().find_map(|key| binding.get(key));
    if let Some(setting) = setting.as_ref().filter(|_| workflow.worker != worker) {
        setting.warn(format!("\"{}\" belongs in the configuration of \"{}\"", setting.path, workflow.worker));
    }
    match (workflows.get(&workflow.name), setting) {
        (Some(Workflow { name, class, worker, .. }), _) if (class, worker) != (&workflow.class, &workflow.worker) => {
            field.error(format!("The Workflow \"{name}\" is already declared as the class {class} of \"{worker}\""));
        }
        (Some(Workflow { exported: true, class, .. }), Some(setting)) => {
            setting.error(format!("\"{}\" belongs in \"exports.{class}\", which declares the Workflow", setting.path));
        }
        (Some(_), _) => {}
        (None, _) => _ = workflows.insert(workflow.name.clone(), workflow.clone()),
    }
    Some(workflow.name)
}

fn declared(table: &Table, class: &str, worker: &str) -> Option<Workflow> {
    let count = |section, key| positive(&table.get(section)?.table_of(&[key])?.get(key)?);
    let retention = table.get("default_retention");
    let retention = retention.and_then(|field| field.table_of(&["success_retention", "error_retention"]));
    let retention = |key| duration(&retention.as_ref()?.get(key)?);
    if let Some(field) = table.get("jurisdiction")
        && field.one_of(&[("eu", ()), ("fedramp", ()), ("us", ())]).is_some()
    {
        field
            .warn(format!("\"{}\" is not supported: instances run and are stored where the server is", field.path))
            .about(Topic::UnsupportedSetting { key: "workflows" });
    }
    Some(Workflow {
        class: class.to_owned(),
        worker: worker.to_owned(),
        exported: false,
        step_limit: count("limits", "steps").unwrap_or(DEFAULT_STEP_LIMIT),
        concurrency: count("concurrency", "limit"),
        schedules: table.get("schedules").map(|field| schedules(&field)).unwrap_or_default(),
        success_retention: retention("success_retention"),
        error_retention: retention("error_retention"),
        name: workflow_name(&table.require("name")?)?.to_owned(),
    })
}

fn workflow_name<'a>(field: &Field<'a>) -> Option<&'a str> {
    let name = field.name()?;
    let is_allowed = |char: char| char.is_ascii_alphanumeric() || matches!(char, '_' | '-');
    if name.len() <= MAX_NAME_CHARS && !name.starts_with('-') && name.chars().all(is_allowed) {
        return Some(name);
    }
    field.expected(&format!("up to {MAX_NAME_CHARS} letters, digits, underscores or hyphens, with no hyphen first"))
}

fn positive(field: &Field) -> Option<u32> {
    field
        .whole_number(u32::MAX)
        .and_then(|number| if number == 0 { field.expected("at least 1") } else { Some(number) })
}

/// js-api reads the strings, and refuses to start on one that it cannot.
fn duration(field: &Field) -> Option<serde_json::Value> {
    let value = field.json()?;
    if value.as_u64().is_some_and(|ms| ms > 0) || value.as_str().is_some_and(|text| !text.is_empty()) {
        return Some(value);
    }
    field.expected("a positive number of milliseconds, or a duration such as \"3 days\"")
}

fn schedules(field: &Field) -> Vec<String> {
    let items = field.one_or_many();
    if items.is_empty() {
        field.error(format!("\"{}\" must not be empty", field.path));
    }
    items.iter().filter_map(crons::expression).collect()
}
