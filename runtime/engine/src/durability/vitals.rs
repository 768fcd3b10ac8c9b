//! What an operator's probes ask of the journal. None of it waits for a disk or a database.

use solid_protocol::NamespaceId;

use super::Durability;

impl Durability {
    /// Submitted, and not yet folded by a checkpoint.
    pub fn backlog_bytes(&self) -> u64 {
        self.shared.backlog.bytes()
    }

    pub fn max_backlog_bytes(&self) -> u64 {
        self.shared.options.max_backlog_bytes
    }

    /// Whether commits are refused until a checkpoint succeeds.
    pub fn is_journal_full(&self) -> bool {
        self.backlog_bytes() >= self.max_backlog_bytes() && self.shared.backlog.checkpoint_failure().is_some()
    }

    pub fn worker_and_class(&self, namespace: NamespaceId) -> Option<(String, String)> {
        let catalog = self.shared.catalog.read();
        catalog.namespaces.iter().find(|row| row.id == namespace).map(|row| (row.worker.clone(), row.class.clone()))
    }
}
