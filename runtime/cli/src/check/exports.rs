//! Compares what the configurations ask of a Worker with what its loaded code exports.

use wrangler_compat::{Binding, BindingKind, Manifest};

use super::finding::{BINDING_PATHS, Finding, Findings, Origin, Severity};
use super::isolates::Loaded;
use super::subject::Subject;
use crate::code::Worker;

const TAIL_REMEDY: &str = "Read the server's log instead: `serve --log-format json`.";
const NEVER_CALLED: [(&str, &str); 4] = [
    ("email", "Receive mail with a service that posts it to a route of the Worker."),
    ("tail", TAIL_REMEDY),
    ("tailStream", TAIL_REMEDY),
    ("trace", TAIL_REMEDY),
];

pub fn check(index: usize, subject: &Subject, workers: &[Worker], loaded: &[Loaded], findings: &mut Findings) {
    let manifest = &workers[index].manifest;
    check_entrypoints(manifest, subject, workers, loaded, findings);
    if loaded[index].exports.is_some() {
        check_classes(manifest, subject, &loaded[index], findings);
        check_handlers(manifest, subject, &loaded[index], index == 0, findings);
    }
}

fn check_entrypoints(
    manifest: &Manifest,
    subject: &Subject,
    workers: &[Worker],
    loaded: &[Loaded],
    findings: &mut Findings,
) {
    for Binding { name, kind } in &manifest.bindings {
        let (worker, export) = match kind {
            BindingKind::Service { worker, entrypoint, .. } => {
                (worker.as_ref().unwrap_or(&manifest.name), entrypoint.as_deref().unwrap_or("default"))
            }
            BindingKind::DurableObject { worker: Some(worker), class } => (worker, class.as_str()),
            _ => continue,
        };
        let target = workers.iter().position(|it| it.manifest.name == *worker).map(|index| &loaded[index]);
        if target.is_some_and(|it| it.exports.is_some() && it.export(export).is_none()) {
            let message = format!("{worker} has no export named {export}, so using env.{name} throws");
            let remedy = format!("Export it from the entry point of {worker}, or correct the binding.");
            let finding = Finding::new(Severity::Blocker, "missing-export", message, remedy);
            findings.add(subject, finding.at(subject.place_of(BINDING_PATHS, name)));
        }
    }
}

/// One that is bound keeps the Worker from starting, which has been reported.
fn check_classes(manifest: &Manifest, subject: &Subject, loaded: &Loaded, findings: &mut Findings) {
    for class in manifest.classes.iter().map(|class| &class.name).filter(|class| loaded.export(class).is_none()) {
        let kind = BindingKind::DurableObject { class: class.clone(), worker: None };
        if manifest.bindings.iter().all(|binding| binding.kind != kind) {
            let message = format!("The Durable Object class {class} is declared, but not exported");
            let finding =
                Finding::new(Severity::Missing, "missing-export", message, "Export it, or delete it in a migration.");
            findings.add(subject, finding.at(subject.place_of(&["_classes", "_classes.to", "exports"], class)));
        }
    }
}

fn check_handlers(
    manifest: &Manifest,
    subject: &Subject,
    loaded: &Loaded,
    takes_requests: bool,
    findings: &mut Findings,
) {
    let default = loaded.export("default");
    let exports = |handler: &str| default.is_some_and(|it| it.handlers.iter().any(|name| name == handler));
    let definitions =
        |handler: &'static str| loaded.handlers.iter().filter(move |it| it.found.as_deref() == Some(handler));
    // A class may have it as a field, which only an instance shows.
    let is_field = |handler| default.is_some_and(|it| it.is_class) && definitions(handler).count() > 0;
    let lacks = |handler| !exports(handler) && !is_field(handler);
    let missing = |severity, handler: &str, consequence: &str| {
        let message = format!("The default export has no {handler}() handler, so {consequence}");
        Finding::new(
            severity,
            "missing-handler",
            message,
            format!("Add {handler}() to it, or take away what calls it."),
        )
    };

    if let Some(cron) = manifest.triggers.crons.first().filter(|_| lacks("scheduled")) {
        let finding = missing(Severity::Blocker, "scheduled", "every cron fails");
        findings.add(subject, finding.at(subject.place_of(&["crons"], cron)));
    }
    for queue in manifest.triggers.queue_consumers.iter().map(|it| &it.queue).filter(|_| lacks("queue")) {
        let finding = missing(Severity::Blocker, "queue", &format!("every batch of the queue {queue} fails"));
        findings.add(subject, finding.at(subject.place_of(&["consumers.queue"], queue)));
    }
    if takes_requests && manifest.assets.is_none() && lacks("fetch") {
        let finding = missing(Severity::Note, "fetch", "every request gets a 500");
        let remedy = "If another Worker is to take the requests, name it first.".to_owned();
        findings.add(subject, Finding { remedy, ..finding }.at(subject.place_of_key("main")));
    }
    for (handler, remedy) in NEVER_CALLED.into_iter().filter(|(handler, _)| exports(handler)) {
        let own = definitions(handler).rfind(|place| place.origin != Origin::Dependency).cloned();
        let finding = Finding::new(
            Severity::Missing,
            "uncalled-handler",
            format!("The {handler}() handler is never called"),
            remedy,
        );
        findings.add(subject, finding.at(own.or_else(|| subject.place_of_key("main"))));
    }
}
