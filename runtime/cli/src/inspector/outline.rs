//! What the code in service declares, as far as the page needs to know.

use std::collections::BTreeSet;

use serde::Serialize;
use solid_engine::durability::Namespace;
use wrangler_compat::BindingKind;

use crate::code::Worker;

#[derive(Clone, Default, Serialize)]
pub struct Outline {
    workers: Vec<String>,
    /// Counts and events name a class by its namespace's number.
    namespaces: Vec<Class>,
    pub queues: BTreeSet<String>,
}

#[derive(Clone, Serialize)]
struct Class {
    namespace: u32,
    worker: String,
    class: String,
}

impl Outline {
    /// `namespaces` has those of each Worker.
    pub fn of(workers: &[Worker], namespaces: &[Vec<Namespace>]) -> Self {
        let mut outline = Self::default();
        for (Worker { manifest, .. }, namespaces) in workers.iter().zip(namespaces) {
            outline.workers.push(manifest.name.clone());
            outline.namespaces.extend(namespaces.iter().map(|it| Class {
                namespace: it.id.0,
                worker: manifest.name.clone(),
                class: it.class.clone(),
            }));
            for consumer in &manifest.triggers.queue_consumers {
                outline.queues.insert(consumer.queue.clone());
                outline.queues.extend(consumer.dead_letter_queue.clone());
            }
            outline.queues.extend(manifest.bindings.iter().filter_map(|binding| match &binding.kind {
                BindingKind::Queue { queue, .. } => Some(queue.clone()),
                _ => None,
            }));
        }
        outline
    }
}
