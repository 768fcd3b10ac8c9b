//! The engine in a command's own process. It has only the built-in classes, takes no requests and starts no alarms.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use solid_engine::durability::Durability;
use solid_engine::shard::Limits;
use solid_engine::store::{SharedStore, Standing};
use solid_protocol::NamespaceId;
use tempfile::TempDir;

use crate::host::Switch;
use crate::output::{Problem, Sources};
use crate::server::Server;
use crate::store::{Joining, NodeArguments};

const THREADS: usize = 1;

/// Dropping it stops it cleanly.
pub struct Engine {
    pub server: Server,
    node: Option<ShortLivedNode>,
}

struct ShortLivedNode {
    store: Arc<dyn SharedStore>,
    /// It only grows, or two commands could keep giving way to each other.
    offered: RefCell<Vec<NamespaceId>>,
    _cache: TempDir,
}

impl Engine {
    pub fn on_folder(durability: Arc<Durability>) -> Result<Self, Problem> {
        Self::start(durability, None, None)
    }

    /// Joins as a node that offers nothing, and so forwards its calls.
    pub fn in_cluster(store: Arc<dyn SharedStore>) -> Result<Self, Problem> {
        let cache = TempDir::with_prefix("solid-workerd-")?;
        let joining = Joining::new(store.clone(), NodeArguments::default())?;
        Self::start(
            joining.open_cache(cache.path(), solid_engine::durability::Retention::UNBOUNDED)?,
            Some(joining),
            Some(ShortLivedNode { store, offered: RefCell::default(), _cache: cache }),
        )
    }

    fn start(
        durability: Arc<Durability>,
        joining: Option<Joining>,
        node: Option<ShortLivedNode>,
    ) -> Result<Self, Problem> {
        let engine =
            Self { server: Server::on(durability, joining, THREADS, Limits::DEFAULT, Sources::default())?, node };
        let Server { host, shared, .. } = &engine.server;
        host.start_no_alarms();
        host.load(Vec::new(), shared).map_err(|(_, cause)| Problem::new(cause))?.switch(Switch::AtOnce);
        Ok(engine)
    }

    /// Offers the built-in classes that no live node does, and the class that an operator waits for. A node that has
    /// just died still counts as live, so this is worth repeating while a call waits.
    pub fn offer_orphaned_classes(&self, awaited: Option<NamespaceId>) {
        let (Some(cluster), Some(node)) = (&self.server.cluster, &self.node) else { return };
        // If the store is away, the call fails and says so.
        let Ok(members) = node.store.members() else { return };
        let mut offered = node.offered.borrow_mut();
        let live = members.iter().filter(|member| member.standing == Standing::Live);
        let covered: Vec<_> = live.flat_map(|member| &member.namespaces).chain(&*offered).copied().collect();
        let builtin = self.server.shared.builtin_namespaces.iter().map(|namespace| NamespaceId(namespace.id));
        let orphaned: BTreeSet<_> = builtin.chain(awaited).filter(|id| !covered.contains(id)).collect();
        if !orphaned.is_empty() {
            offered.extend(orphaned);
            cluster.offer(offered.clone());
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.server.host.stop(Duration::ZERO);
        // What was acknowledged is in the journal either way.
        if let Err(problem) = self.server.close() {
            problem.log();
        }
    }
}
