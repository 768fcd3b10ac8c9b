//! The table of what `env` holds.

use wrangler_compat::{Binding, BindingKind, Manifest};

use crate::output::{BOLD, DIM};

const MAX_VALUE_CHARS: usize = 60;

pub fn show(manifest: &Manifest) {
    let rows: Vec<_> = manifest.bindings.iter().map(|binding| (&binding.name, describe(binding, manifest))).collect();
    let name_width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let kind_width = rows.iter().map(|(_, (kind, _))| kind.len()).max().unwrap_or(0);
    let mut table =
        format!("{BOLD}{}{BOLD:#} has {} bindings", manifest.name, if rows.is_empty() { "no" } else { "these" });
    for (name, (kind, value)) in rows {
        table += &format!("\n  env.{name:name_width$}  {DIM}{kind:kind_width$}{DIM:#}  {value}");
    }
    tracing::info!(target: "verbatim", "{table}");
}

fn describe<'a>(binding: &'a Binding, manifest: &Manifest) -> (&'a str, String) {
    match &binding.kind {
        BindingKind::Var { secret: true, .. } => ("Variable", "(hidden)".into()),
        BindingKind::Var { value, .. } => ("Variable", shorten(value.to_string())),
        BindingKind::DurableObject { class, worker: None } => ("Durable Object", class.clone()),
        BindingKind::DurableObject { class, worker: Some(worker) } => {
            ("Durable Object", format!("{class} of {worker}"))
        }
        BindingKind::KvNamespace { id } => ("KV namespace", id.clone()),
        BindingKind::Assets => ("Assets", String::new()),
        BindingKind::Service { worker, entrypoint, .. } => (
            "Service",
            format!("{}#{}", worker.as_ref().unwrap_or(&manifest.name), entrypoint.as_deref().unwrap_or("default")),
        ),
        BindingKind::D1 { id, name, .. } => ("D1 Database", name.as_ref().unwrap_or(id).clone()),
        BindingKind::RateLimit { limit, period_seconds, .. } => {
            ("Rate Limit", format!("{limit} requests/{period_seconds}s"))
        }
        BindingKind::AnalyticsEngine { dataset } => ("Analytics Engine Dataset", format!("{dataset}, to the log")),
        BindingKind::VersionMetadata { .. } => ("Version Metadata", "a new id at each load".into()),
        BindingKind::R2 { bucket } => ("R2 bucket", bucket.clone()),
        BindingKind::Queue { queue, .. } => ("Queue", queue.clone()),
        BindingKind::Workflow { workflow } => ("Workflow", workflow.clone()),
        BindingKind::Module { module } => ("Module", module.clone()),
        BindingKind::Unsupported { kind } => (kind, "not supported: throws when used".into()),
    }
}

fn shorten(mut text: String) -> String {
    if let Some((cut, _)) = text.char_indices().nth(MAX_VALUE_CHARS) {
        text.replace_range(cut.., "…");
    }
    text
}
