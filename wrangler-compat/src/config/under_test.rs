//! The Workers of a test run: a Wrangler configuration, if there is one, under what the Vitest configuration adds.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{LoadOptions, Location, Project, load_with, real_cwd};
use crate::{Binding, BindingKind, Class, Diagnostic, Diagnostics, Manifest, link};

/// `WorkerSetup` in test-driver/src/setup.ts.
#[derive(Deserialize)]
pub struct TestWorker {
    pub name: String,
    pub root: PathBuf,
    pub config: Option<PathBuf>,
    pub environment: Option<String>,
    /// Wrangler's keys, which win over the file's.
    pub overrides: Map<String, Value>,
    /// Wrangler's keys, whose entries are added to the file's.
    pub additions: Map<String, Value>,
    /// Added too. Miniflare allows names for these that Wrangler does not.
    pub bindings: Vec<Binding>,
    pub classes: Vec<Class>,
}

/// The first is the Worker under test. They come linked, with the warnings of all.
pub fn load_for_tests(workers: &[TestWorker]) -> Result<(Vec<Project>, Diagnostics), Diagnostics> {
    let (mut projects, mut warnings) = (Vec::new(), Diagnostics::default());
    // The name in its file, by which the others may know the Worker under test.
    let mut alias = None;
    for worker in workers {
        let (mut project, own_names) = read(worker, worker.config.clone(), worker.overrides.clone())?;
        warnings.extend(std::mem::take(&mut project.warnings));
        let manifest = &mut project.manifest;
        let (added, _) = read(worker, None, worker.additions.clone())?;
        merge(manifest, added.manifest, worker);
        rename(manifest, &own_names, &worker.name);
        manifest.name = worker.name.clone();
        alias = alias.or(own_names.into_iter().next());
        projects.push(project);
    }
    let alias = alias.filter(|alias| workers.iter().all(|worker| worker.name != *alias));
    for Project { manifest, .. } in &mut projects {
        rename(manifest, alias.as_slice(), &workers[0].name);
        refuse_absent(manifest, workers, &mut warnings);
    }
    warnings.extend(link(projects.iter_mut().map(|project| &mut project.manifest))?);
    Ok((projects, warnings))
}

/// With the names that mean the Worker itself: that of its environment, and the one at the top of its file.
fn read(
    worker: &TestWorker,
    config: Option<PathBuf>,
    overrides: Map<String, Value>,
) -> Result<(Project, Vec<String>), Diagnostics> {
    // An empty name keeps `CLOUDFLARE_ENV` from applying where there is no file.
    let env = if config.is_some() { worker.environment.clone() } else { Some(String::new()) };
    let cwd = worker.root.clone();
    let options =
        LoadOptions { cwd, config, env, overrides, development: true, under_test: true, ..Default::default() };
    let cwd = real_cwd(&options)?;
    let location = Location::find(&options, &cwd)?;
    let ((mut project, top_name), warnings) = load_with(&options, &cwd, &location, |loader, environment| {
        let top_name = environment.top.get("name").and_then(|field| field.string()).map(str::to_owned);
        Some((loader.read(environment)?, top_name))
    })?;
    let manifest = &mut project.manifest;
    if manifest.assets.is_none() {
        manifest.bindings.retain(|binding| binding.kind != BindingKind::Assets);
    }
    if location.is_absent {
        // The only warnings are of the missing name and date, which a test needs neither of.
        let former = [manifest.name.clone()];
        rename(manifest, &former, &worker.name);
        return Ok((project, Vec::new()));
    }
    let names = [manifest.name.clone()].into_iter().chain(top_name).collect();
    Ok((Project { warnings, ..project }, names))
}

fn merge(manifest: &mut Manifest, added: Manifest, worker: &TestWorker) {
    put(&mut manifest.compatibility_flags, added.compatibility_flags, String::clone);
    let bindings = added.bindings.into_iter().chain(worker.bindings.clone());
    put(&mut manifest.bindings, bindings, |binding| binding.name.clone());
    put(&mut manifest.classes, worker.classes.clone(), |class| class.name.clone());
    let triggers = &mut manifest.triggers;
    put(&mut triggers.crons, added.triggers.crons, String::clone);
    put(&mut triggers.queue_consumers, added.triggers.queue_consumers, |consumer| consumer.queue.clone());
    put(&mut triggers.workflows, added.triggers.workflows, |workflow| workflow.name.clone());
}

/// Each added item takes the place of the one with its key, or else comes last.
fn put<Item>(items: &mut Vec<Item>, added: impl IntoIterator<Item = Item>, key_of: fn(&Item) -> String) {
    let by_key: indexmap::IndexMap<_, _> = items.drain(..).chain(added).map(|item| (key_of(&item), item)).collect();
    items.extend(by_key.into_values());
}

/// The Worker that a binding leads to, unless it is the binding's own.
fn target_of(kind: &mut BindingKind) -> Option<&mut String> {
    match kind {
        BindingKind::Service { worker, .. } | BindingKind::DurableObject { worker, .. } => worker.as_mut(),
        _ => None,
    }
}

fn rename(manifest: &mut Manifest, from: &[String], to: &str) {
    let bound = manifest.bindings.iter_mut().filter_map(|binding| target_of(&mut binding.kind));
    let hosts = manifest.triggers.workflows.iter_mut().map(|workflow| &mut workflow.worker);
    bound.chain(hosts).filter(|name| from.contains(name)).for_each(|name| to.clone_into(name));
}

/// [`link`] would do the same, but with advice about `--config`.
fn refuse_absent(manifest: &mut Manifest, workers: &[TestWorker], warnings: &mut Diagnostics) {
    for Binding { name, kind } in &mut manifest.bindings {
        let Some(absent) = target_of(kind).filter(|target| workers.iter().all(|it| it.name != **target)) else {
            continue;
        };
        let cause = format!("the Worker \"{absent}\", which is not among \"miniflare.workers\"");
        warnings.push(Diagnostic::warning(format!("Using env.{name} throws: it is bound to {cause}")));
        *kind = BindingKind::Unsupported { kind: format!("one to {cause}") };
    }
}
