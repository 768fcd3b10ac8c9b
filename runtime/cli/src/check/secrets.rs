//! Gives the Workers their secrets as `serve` would. Where no file or folder is named, those of `dev` fill the gaps.

use wrangler_compat::{Binding, BindingKind, LoadOptions, Manifest, SecretSources};

use super::finding::{Finding, Findings, Severity};
use super::subject::Subject;
use crate::serve::release::Origin;

pub fn add(
    origins: &[Origin],
    sources: &SecretSources,
    subjects: &[Subject],
    manifests: &mut [Manifest],
    findings: &mut Findings,
) {
    if sources.env_files.is_empty() && sources.folders.is_empty() {
        for local in origins.iter().flat_map(under_dev) {
            let Some(index) = manifests.iter().position(|it| it.name == local.name) else { continue };
            let names = add_local(local, sources, &mut manifests[index]);
            if !names.is_empty() {
                let message = format!("`serve` reads neither .dev.vars nor .env, which set {}", names.join(", "));
                let remedy = "Give it the production values with --env-file or --secrets-dir. Cloudflare does not hand secrets back.";
                findings.add(&subjects[index], Finding::new(Severity::Note, "local-secrets", message, remedy));
            }
        }
    }
    let (Ok(diagnostics) | Err(diagnostics)) = sources.add_to_all(manifests);
    findings.add_between_workers(&diagnostics, subjects);
}

/// Mistakes have been reported from the first reading.
fn under_dev(origin: &Origin) -> Vec<Manifest> {
    let Origin::Project(options) = origin else { return Vec::new() };
    let options = LoadOptions { development: true, despite_mistakes: true, ..options.clone() };
    wrangler_compat::load_all(&[options]).into_iter().flatten().map(|project| project.manifest).collect()
}

/// Returns the names of those that `serve` would lack.
fn add_local(local: Manifest, sources: &SecretSources, manifest: &mut Manifest) -> Vec<String> {
    let is_lacking = |Binding { name, kind }: &Binding| {
        let is_named = manifest.required_secrets.contains(name) || sources.variables.contains(name);
        matches!(kind, BindingKind::Var { secret: true, .. })
            && !(is_named && std::env::var_os(name).is_some())
            && sources.vars.iter().all(|(given, _)| given != name)
            && manifest.bindings.iter().all(|binding| binding.name != *name)
    };
    let secrets: Vec<_> = local.bindings.into_iter().filter(is_lacking).collect();
    let names: Vec<_> = secrets.iter().map(|secret| secret.name.clone()).collect();
    manifest.required_secrets.retain(|name| !names.contains(name));
    manifest.bindings.extend(secrets);
    names
}
