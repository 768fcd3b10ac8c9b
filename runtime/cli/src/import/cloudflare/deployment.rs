//! Pairs the project's classes and bindings with what its Workers have on Cloudflare.
//!
//! A store is found through the deployed Worker's binding of the same name, since a configuration need not hold its id.

use std::collections::HashSet;

use serde::Deserialize;
use wrangler_compat::{BindingKind, Manifest};

use super::api::Api;
use super::fault::{Fault, FaultKind};
use super::pages;
use super::request::Request;
use crate::import::report::Section;
use crate::import::target::{Class, Target};
use crate::output::Problem;
use crate::table::printable;
use crate::wrangler_state::StoreKind;

pub const PERMISSION: &str = "Workers Scripts Read";

pub enum Source {
    Class(ClassSource),
    Kv(StoreSource),
    D1(StoreSource),
    R2(StoreSource),
}

pub struct ClassSource {
    pub class: Class,
    pub namespace_id: String,
    /// Only then does the API export its objects.
    pub uses_sqlite: bool,
}

pub struct StoreSource {
    pub section: Section,
    /// Here.
    pub id: String,
    pub remote_id: String,
    pub jurisdiction: Option<String>,
}

impl Source {
    pub fn section(&self) -> Section {
        match self {
            Self::Class(source) => Section::class(&source.class),
            Self::Kv(store) | Self::D1(store) | Self::R2(store) => store.section.clone(),
        }
    }
}

pub struct Deployment<'a> {
    manifest: &'a Manifest,
    bindings: Vec<DeployedBinding>,
    namespaces: Vec<Namespace>,
}

#[derive(Deserialize)]
struct Settings {
    bindings: Option<Vec<DeployedBinding>>,
}

#[derive(Deserialize)]
struct DeployedBinding {
    name: String,
    r#type: String,
    namespace_id: Option<String>,
    database_id: Option<String>,
    /// The earlier name of `database_id`.
    id: Option<String>,
    bucket_name: Option<String>,
    jurisdiction: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Namespace {
    id: String,
    script: Option<String>,
    class: Option<String>,
    use_sqlite: Option<bool>,
}

impl DeployedBinding {
    fn store(&self) -> Option<(StoreKind, &String)> {
        match self.r#type.as_str() {
            "kv_namespace" => Some((StoreKind::Kv, self.namespace_id.as_ref()?)),
            "d1" => Some((StoreKind::D1, self.database_id.as_ref().or(self.id.as_ref())?)),
            "r2_bucket" => Some((StoreKind::R2, self.bucket_name.as_ref()?)),
            _ => None,
        }
    }
}

pub fn fetch<'a>(api: &Api, manifests: &'a [Manifest]) -> Result<Vec<Deployment<'a>>, Problem> {
    let request = Request::new(PERMISSION, &["workers", "durable_objects", "namespaces"]).query("per_page", 1000);
    let namespaces: Vec<Namespace> = pages::by_number(api, &request)
        .map_err(|fault| Problem::new(format!("Cannot list the account's Durable Object classes: {}", fault.cause)))?;
    let deployment = |manifest: &'a Manifest| {
        let name = &manifest.name;
        let settings = api.json::<Settings>(&Request::new(PERMISSION, &["workers", "scripts", name, "settings"]));
        let settings = settings.map_err(|Fault { kind, cause }| match kind {
            FaultKind::Absent => format!("The account has no Worker \"{name}\". Check the account id and --env."),
            _ => format!("Cannot read the bindings of the Worker \"{name}\": {cause}"),
        });
        let bindings = settings.map_err(Problem::new)?.result.bindings.unwrap_or_default();
        let namespaces = namespaces.iter().filter(|it| it.script.as_ref() == Some(name)).cloned().collect();
        Ok(Deployment { manifest, bindings, namespaces })
    };
    manifests.iter().map(deployment).collect()
}

pub fn class_source(deployments: &[Deployment], class: &Class) -> Result<ClassSource, String> {
    let Class { worker, name, .. } = class;
    let mut found = namespaces_of(deployments, class);
    if found.len() > 1 {
        let bindings = || deployments.iter().flat_map(|it| &it.bindings);
        found.retain(|namespace| bindings().any(|binding| binding.namespace_id.as_ref() == Some(&namespace.id)));
    }
    let [namespace] = found[..] else {
        return Err(format!("Cloudflare does not have exactly one class {name} for the Worker \"{worker}\""));
    };
    let uses_sqlite = namespace.use_sqlite.unwrap_or(class.sqlite);
    Ok(ClassSource { class: class.clone(), namespace_id: namespace.id.clone(), uses_sqlite })
}

fn namespaces_of<'a>(deployments: &'a [Deployment], class: &Class) -> Vec<&'a Namespace> {
    let deployed = deployments.iter().filter(|it| it.manifest.name == class.worker).flat_map(|it| &it.namespaces);
    deployed.filter(|namespace| namespace.class.as_ref() == Some(&class.name)).collect()
}

/// Those that `only` names, or all. What has no counterpart on the other side goes in the report.
pub fn sources(deployments: &[Deployment], target: &Target, only: &[String]) -> Result<Vec<Source>, Problem> {
    let stores = deployments.iter().flat_map(|it| local_stores(it.manifest));
    let names: Vec<_> = target.classes().iter().map(|it| it.name.as_str()).chain(stores.map(|it| it.1)).collect();
    if let Some(unknown) = only.iter().find(|name| !names.contains(&name.as_str())) {
        let (unknown, names) = (printable(unknown), names.join(", "));
        return Err(Problem::new(format!("The project has no class or store \"{unknown}\". It has: {names}.")));
    }
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|wanted| wanted == name);

    let mut sources = Vec::new();
    for class in target.classes().iter().filter(|class| is_wanted(&class.name)) {
        match class_source(deployments, class) {
            Ok(source) => sources.push(Source::Class(source)),
            Err(_) if namespaces_of(deployments, class).is_empty() => {
                target.report.note(format!("The class {} is not deployed, so it has nothing to import.", class.name));
            }
            Err(cause) => _ = target.report.fail(&Section::class(class), "all of it", cause),
        }
    }
    let mut seen = HashSet::new();
    for deployment in deployments {
        for (kind, binding, id) in local_stores(deployment.manifest).filter(|store| is_wanted(store.1)) {
            let deployed = deployment.bindings.iter().find(|it| it.name == binding);
            let remote_id = match deployed.and_then(DeployedBinding::store) {
                Some((deployed_kind, remote_id)) if deployed_kind == kind => remote_id.as_str(),
                _ if id != binding => id,
                _ => {
                    target.report.note(format!("env.{binding} has no id and is not deployed, so it stays empty."));
                    continue;
                }
            };
            let source = match kind {
                StoreKind::Kv => Source::Kv,
                StoreKind::D1 => Source::D1,
                StoreKind::R2 => Source::R2,
            };
            if seen.insert((kind, id)) {
                let (section, jurisdiction) =
                    (Section::store(kind, id), deployed.and_then(|it| it.jurisdiction.clone()));
                sources.push(source(StoreSource { section, id: id.into(), remote_id: remote_id.into(), jurisdiction }));
            }
        }
        if only.is_empty() {
            report_unmatched(deployment, deployments, target);
        }
    }
    Ok(sources)
}

/// Each with its binding and its id.
fn local_stores(manifest: &Manifest) -> impl Iterator<Item = (StoreKind, &str, &str)> {
    manifest.bindings.iter().filter_map(|binding| {
        let (kind, id) = match &binding.kind {
            BindingKind::KvNamespace { id } => (StoreKind::Kv, id),
            BindingKind::D1 { id, .. } => (StoreKind::D1, id),
            BindingKind::R2 { bucket } => (StoreKind::R2, bucket),
            _ => return None,
        };
        Some((kind, binding.name.as_str(), id.as_str()))
    })
}

fn report_unmatched(deployment: &Deployment, all: &[Deployment], target: &Target) {
    let Deployment { manifest, bindings, namespaces } = deployment;
    let leave_out = |text: String| target.report.leave_out(printable(&text));
    for class in namespaces.iter().filter_map(|namespace| namespace.class.as_ref()) {
        if !manifest.classes.iter().any(|known| known.name == *class) {
            leave_out(format!("The deployed class {class}: the configuration has no such class"));
        }
    }
    for binding in bindings.iter().filter(|binding| binding.store().is_some()) {
        if !local_stores(manifest).any(|store| store.1 == binding.name) {
            leave_out(format!("The deployed binding {}: the configuration has no such store", binding.name));
        }
    }
    for binding in &manifest.bindings {
        let name = &binding.name;
        match &binding.kind {
            BindingKind::DurableObject { worker: Some(worker), .. }
                if !all.iter().any(|it| it.manifest.name == *worker) =>
            {
                leave_out(format!("The objects of env.{name}: add the Worker \"{worker}\" with another --config"));
            }
            BindingKind::Queue { .. } => leave_out(format!("The messages that wait in env.{name}: let it drain")),
            BindingKind::Workflow { .. } => leave_out(format!("The instances of env.{name}: let them finish")),
            _ => {}
        }
    }
}
