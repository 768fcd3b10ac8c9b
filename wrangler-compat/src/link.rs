//! Checks the bindings and transfers between the Workers that one server runs.

use crate::{BindingKind, ClassChange, Diagnostic, Diagnostics, Manifest, Topic};

/// A binding to a Worker that is not among `manifests` becomes one that throws, since a project often starts without the
/// services that only some of its requests need. Returns the warnings.
pub fn link<'a>(manifests: impl IntoIterator<Item = &'a mut Manifest>) -> Result<Diagnostics, Diagnostics> {
    let (mut all, mut diagnostics) = (Vec::from_iter(manifests), Diagnostics::default());
    settle_transfers(&mut all, &mut diagnostics);
    check_queue_consumers(&all, &mut diagnostics);
    for index in 0..all.len() {
        let mut bindings = std::mem::take(&mut all[index].bindings);
        let own = &all[index].name;
        if all[..index].iter().any(|earlier| earlier.name == *own) {
            diagnostics
                .push(Diagnostic::error(format!("More than one Worker is named {own}")))
                .about(link_of(own, own));
        }
        for binding in &mut bindings {
            let (what, worker, class) = match &binding.kind {
                BindingKind::Service { worker: Some(worker), .. } => ("Service", worker, None),
                BindingKind::DurableObject { worker, class } => {
                    ("Durable Object", worker.as_ref().unwrap_or(own), Some(class))
                }
                _ => continue,
            };
            let name = &binding.name;
            let Some(other) = all.iter().find(|manifest| manifest.name == *worker) else {
                diagnostics
                    .push(Diagnostic::warning(format!(
                        "The Worker \"{worker}\" is not running: using env.{name} throws"
                    )))
                    .about(Topic::AbsentWorker { worker: own.clone(), name: name.clone() })
                    .with_help("Add its configuration with another --config.");
                let kind = format!("{what} of the Worker \"{worker}\", which this server was not given with --config");
                binding.kind = BindingKind::Unsupported { kind };
                continue;
            };
            if let Some(class) = class.filter(|class| other.classes.iter().all(|it| it.name != **class)) {
                let message = format!("{own} binds {name} to the class {class}, which {worker} does not declare");
                diagnostics.push(Diagnostic::error(message)).about(link_of(own, name));
            }
        }
        all[index].bindings = bindings;
    }
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(diagnostics) }
}

fn link_of(worker: &str, name: &str) -> Topic {
    Topic::Link { worker: worker.to_owned(), name: name.to_owned() }
}

fn check_queue_consumers(manifests: &[&mut Manifest], diagnostics: &mut Diagnostics) {
    let mut consumers = std::collections::HashMap::new();
    for Manifest { name, triggers, .. } in manifests {
        for queue in triggers.queue_consumers.iter().map(|consumer| &consumer.queue) {
            if let Some(other) = consumers.insert(queue, name) {
                diagnostics
                    .push(Diagnostic::error(format!("Both {other} and {name} consume the queue {queue}")))
                    .about(link_of(name, queue));
            }
        }
    }
}

/// A class that passes from one Worker to another must be declared by only one of them, or the other would start it empty.
fn settle_transfers(manifests: &mut [&mut Manifest], diagnostics: &mut Diagnostics) {
    for taker in 0..manifests.len() {
        for migration in manifests[taker].class_history.clone() {
            for change in &migration.changes {
                let ClassChange::TransferredIn { from_script, from, to } = change else { continue };
                let has_it = |giver: &&mut Manifest| {
                    giver.name == *from_script && giver.classes.iter().any(|it| it.name == *from)
                };
                let Some(giver) = manifests.iter().position(has_it) else { continue };
                let binding = BindingKind::DurableObject { class: from.clone(), worker: None };
                if migration.tag.is_none() {
                    // It is only expected, until the giver says that it is transferred.
                    manifests[taker].classes.retain(|class| class.name != *to);
                    manifests[taker].class_history.iter_mut().for_each(|it| it.changes.retain(|other| other != change));
                } else if manifests[giver].bindings.iter().any(|it| it.kind == binding) {
                    let taker = &manifests[taker].name;
                    diagnostics
                        .push(Diagnostic::error(format!(
                            "{from_script} still binds its class {from}, which went to {taker}"
                        )))
                        .about(link_of(from_script, from))
                        .with_help(format!("Bind \"class_name\": \"{to}\" with \"script_name\": \"{taker}\"."));
                } else {
                    manifests[giver].classes.retain(|class| class.name != *from);
                }
            }
        }
    }
}
