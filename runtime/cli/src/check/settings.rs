//! What a server accepts without a word, but that works otherwise than on Cloudflare.

use wrangler_compat::{Binding, BindingKind, Manifest};

use super::finding::{BINDING_PATHS, Finding, Findings, Severity};
use super::subject::Subject;
use crate::code::Worker;

pub fn check(subject: &Subject, manifest: &Manifest, workers: &[Worker], findings: &mut Findings) {
    let without_effect = [
        (
            subject.place_of_key("routes").or_else(|| subject.place_of_key("route")),
            "Routes have no effect: the first Worker takes every request, whatever its host and path",
            "Point the host's DNS or your proxy at the server (docs/self-hosting.md).",
        ),
        (
            subject.place_of(&["cache.enabled"], "true"),
            "\"cache\" has no effect: every request reaches the Worker",
            "Use the Cache API, or a proxy that caches.",
        ),
    ];
    for (place, message, remedy) in without_effect.into_iter().filter(|(place, ..)| place.is_some()) {
        findings.add(subject, Finding::new(Severity::Differs, "ignored-setting", message, remedy).at(place));
    }
    for Binding { name, kind } in &manifest.bindings {
        if let Some(finding) = of_binding(name, kind, manifest, workers) {
            findings.add(subject, finding.at(subject.place_of(BINDING_PATHS, name)));
        }
    }
}

fn of_binding(name: &str, kind: &BindingKind, manifest: &Manifest, workers: &[Worker]) -> Option<Finding> {
    let mut manifests = workers.iter().map(|worker| &worker.manifest);
    match kind {
        BindingKind::AnalyticsEngine { .. } => Some(Finding::new(
            Severity::Differs,
            "analytics-engine",
            format!("The data points of env.{name} go to the log, and there is no SQL API to query them"),
            "Ship the log to a store of your own (docs/metering.md).",
        )),
        BindingKind::Queue { queue, .. } => {
            let is_consumed = manifests.any(|it| it.triggers.queue_consumers.iter().any(|it| it.queue == *queue));
            let message = format!("No Worker here consumes the queue {queue}, so its messages only wait");
            let remedy = "Add its consumer's configuration with another --config.";
            (!is_consumed).then(|| Finding::new(Severity::Missing, "absent-consumer", message, remedy))
        }
        BindingKind::Workflow { workflow } => {
            let worker = &manifest.triggers.workflows.iter().find(|it| it.name == *workflow)?.worker;
            let message = format!("The Worker \"{worker}\" is not running, so the Workflow {workflow} cannot run");
            let finding = Finding::new(
                Severity::Blocker,
                "absent-worker",
                message,
                "Add its configuration with another --config.",
            );
            manifests.all(|it| it.name != *worker).then_some(finding)
        }
        _ => None,
    }
}
