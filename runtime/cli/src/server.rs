//! What `dev` and `serve` both run: a state folder, the threads, and the code that is in service on them.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::RwLock;
use solid_cluster::Cluster;
use solid_engine::durability::{Durability, Options, Retention};
use solid_engine::shard::{Limits, Node};
use solid_ids::{ImportedIds, MigrationWorker};
use solid_isolate::{DeclaredWorker, Shared};
use solid_protocol::NamespaceId;
use solid_server::ServeOptions;
use wrangler_compat::SourceMapper;

use crate::code::{self, Worker};
use crate::host::{Host, Switch};
use crate::inspector::Outline;
use crate::listen::Listeners;
use crate::output::{BOLD, Problem, Sources};
use crate::store::Joining;
use crate::{budgets, triggers};

/// A node that has not got its share of the objects by then starts serving anyway.
const SHARING_TIME: Duration = Duration::from_secs(2);
/// Enough for the slowest object to finish or be reset.
const HANDING_OVER_TIME: Duration = Duration::from_secs(8);

pub struct Server {
    pub host: Host,
    pub node: Arc<Node>,
    pub durability: Arc<Durability>,
    pub shared: Shared,
    pub cluster: Option<Cluster>,
    pub outline: RwLock<Outline>,
    runs_objects: bool,
    pub sources: Sources,
}

impl Server {
    /// Runs `build` while the state is recovered and the isolates are prepared.
    pub fn start<Built: Send>(
        state_folder: &Path,
        joining: Option<Joining>,
        threads: usize,
        limits: Limits,
        history: Retention,
        sources: Sources,
        build: impl FnOnce() -> Built + Send,
    ) -> Result<(Arc<Self>, Built), Problem> {
        thread::scope(|scope| {
            let building = thread::Builder::new().name("bundle".into()).spawn_scoped(scope, build)?;
            let durability = match &joining {
                Some(joining) => joining.open_cache(state_folder, history)?,
                None => {
                    Durability::open(state_folder, Options { history, ..Options::default() }).map_err(Problem::new)?
                }
            };
            let server = Self::on(durability, joining, threads, limits, sources)?;
            let imported = ImportedIds::open(server.durability.clone(), MigrationWorker::from_env);
            if let Some(imported) = imported.map_err(Problem::new)? {
                _ = server.shared.imported_ids.set(Arc::new(imported));
            }
            Ok((Arc::new(server), building.join().expect("a panic ends the process")))
        })
    }

    /// It has no code yet.
    pub fn on(
        durability: Arc<Durability>,
        joining: Option<Joining>,
        threads: usize,
        limits: Limits,
        sources: Sources,
    ) -> Result<Self, Problem> {
        let cache_bytes = limits.cache_bytes;
        let node = Node::new(durability.clone(), threads, limits)?;
        let host = Host::start(&node, threads)?;
        let runs_objects = joining.as_ref().is_none_or(|joining| joining.runs_objects);
        let cluster = joining.map(|joining| joining.join(node.clone())).transpose()?;
        let shared = code::shared(&durability, cache_bytes)?;
        Ok(Self { host, node, durability, shared, cluster, outline: RwLock::default(), runs_objects, sources })
    }

    /// Code that fails to start replaces nothing, and its migrations are not applied.
    pub fn deploy(self: &Arc<Self>, workers: &[Worker], switch: Switch) -> Result<(), Problem> {
        let declared = workers.iter().map(|worker| code::declared(&worker.manifest)).collect::<Result<Vec<_>, _>>()?;
        let namespaces = self.durability.plan_namespaces(&declared).map_err(Problem::new)?;
        let code = code::prepare(workers, &namespaces, &self.shared);
        let declarations =
            code.iter().map(|it| DeclaredWorker { name: it.name.clone(), triggers: it.triggers.clone() });
        let declarations = declarations.collect();
        let mapper = Arc::new(source_mapper(workers));
        let last_good = self.sources.replace(mapper.clone());
        let loaded = self.host.load(code, &self.shared);
        self.sources.replace(last_good);
        let loaded = loaded.map_err(|(place, error)| {
            let name = if workers.len() > 1 { format!(" {}", workers[place].manifest.name) } else { String::new() };
            Problem::new(format!("The Worker{name} failed to start. {}", mapper.rewrite(&error.to_string())))
        })?;
        // Threads that have ended raise no objection to any code.
        if self.host.is_stopping() {
            return Err(Problem::new("The server is stopping."));
        }
        if self.durability.namespaces(&declared).map_err(Problem::new)? != namespaces {
            // Another node changed the classes meanwhile, so the loaded code has the wrong numbers for them.
            drop(loaded);
            return self.deploy(workers, switch);
        }
        self.sources.replace(mapper);
        self.shared.declarations.set(declarations);
        *self.outline.write() = Outline::of(workers, &namespaces);
        self.node.set_budgets(budgets::of(workers, &namespaces));
        loaded.switch(switch);
        if let Some(cluster) = &self.cluster {
            let builtin = self.shared.builtin_namespaces.iter().map(|namespace| NamespaceId(namespace.id));
            let all = namespaces.iter().flatten().map(|namespace| namespace.id).chain(builtin);
            cluster.offer(all.filter(|_| self.runs_objects).collect());
            cluster.wait_for_share(SHARING_TIME);
        }
        Ok(triggers::announce(self, workers.iter().map(|worker| &worker.manifest))?)
    }

    /// Gives this node's objects to the others, if there are any, and goes on forwarding calls to them.
    pub fn hand_over(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.retire(HANDING_OVER_TIME);
        }
    }

    /// For once the threads have stopped. If it fails, what was acknowledged is still in the journal.
    pub fn close(&self) -> Result<(), Problem> {
        match &self.cluster {
            Some(cluster) => cluster.leave().map_err(Problem::new),
            None => self.durability.shutdown().map_err(Problem::new),
        }
    }

    pub fn listen(&self, listeners: Listeners, options: ServeOptions) -> Result<(), Problem> {
        let scheme = if options.tls.is_some() { "https" } else { "http" };
        tracing::info!(target: "verbatim", "Ready on {BOLD}{scheme}://{}{BOLD:#}", listeners.address);
        Ok(self.host.listen(listeners.sockets, &options)?)
    }
}

/// Traces name the modules of each Worker but the first after that Worker.
fn source_mapper(workers: &[Worker]) -> SourceMapper {
    let add = |mapper: SourceMapper, it: &Worker| mapper.with(&format!("{}/", it.manifest.name), &it.bundle);
    workers[1..].iter().fold(SourceMapper::new(&workers[0].bundle), add)
}
