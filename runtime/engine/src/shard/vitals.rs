//! What an operator's probes ask of the shards: whether they still read their mail, and what they hold.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use solid_protocol::NamespaceId;
use tokio::sync::oneshot;

use super::Node;
use super::inbox::Mail;

/// For each shard, when it was asked the question that it has not answered yet. It is asked no second one meanwhile.
pub struct Pulse(Vec<Arc<Mutex<Option<Instant>>>>);

impl Pulse {
    pub fn new(node: &Node) -> Self {
        Self(node.inboxes.iter().map(|_| Arc::default()).collect())
    }

    pub fn ask(&self, node: &Node) {
        for (inbox, asked) in node.inboxes.iter().zip(&self.0).filter(|(_, asked)| asked.lock().is_none()) {
            let asked = asked.clone();
            *asked.lock() = Some(Instant::now());
            inbox.post(Mail::Errand(Box::new(move |_| *asked.lock() = None)));
        }
    }

    /// How long each thread has kept its answer waiting.
    pub fn silences(&self) -> impl Iterator<Item = Duration> {
        self.0.iter().map(|asked| asked.lock().map_or(Duration::ZERO, |asked| asked.elapsed()))
    }
}

impl Node {
    /// With a row for each class that can run here, and some in several rows.
    pub async fn count_objects_in_memory(self: Arc<Self>) -> Vec<(NamespaceId, usize)> {
        let mut rows = Vec::new();
        for inbox in &self.inboxes {
            let (report, counted) = oneshot::channel();
            inbox.post(Mail::Errand(Box::new(|shard| {
                let mut counts: FxHashMap<_, usize> =
                    shard.namespaces.keys().map(|namespace| (*namespace, 0)).collect();
                shard.objects.keys().for_each(|key| *counts.entry(key.namespace).or_default() += 1);
                _ = report.send(counts);
            })));
            rows.extend(counted.await.unwrap_or_default());
        }
        rows
    }
}
