//! The flags that choose a shared store, and make this process a node of its cluster.

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches, value_parser};
use solid_cluster::{Cluster, Settings};
use solid_engine::durability::{Durability, Options, Retention};
use solid_engine::shard::Node;
use solid_engine::store::SharedStore;

use crate::output::Problem;

const MB: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct StoreArguments {
    /// The cluster's database, as postgres://... or mysql://...
    #[arg(long, value_name = "URL", env = "SOLID_WORKERD_STORE", hide_env_values = true)]
    store: Option<String>,
}

impl StoreArguments {
    /// `None` for the embedded store.
    pub fn open(&self) -> Result<Option<Arc<dyn SharedStore>>, Problem> {
        self.store.as_deref().map(|url| solid_database::open(url).map_err(Problem::new)).transpose()
    }

    /// The same, but it makes no tables in a database that has none.
    pub fn open_existing(&self) -> Result<Option<Arc<dyn SharedStore>>, Problem> {
        self.store.as_deref().map(|url| solid_database::open_existing(url).map_err(Problem::new)).transpose()
    }

    /// `None` also for a database that has no tables.
    pub fn open_if_used(&self) -> Result<Option<Arc<dyn SharedStore>>, Problem> {
        match self.store.as_deref().map(solid_database::open_existing) {
            Some(Err(solid_database::OpenError::Unused(_))) => Ok(None),
            opened => opened.transpose().map_err(Problem::new),
        }
    }

    pub fn url(&self) -> Option<&str> {
        self.store.as_deref()
    }

    /// Without its password.
    pub fn describe(&self) -> Option<String> {
        self.store.as_deref().map(solid_database::describe)
    }
}

/// A command that names a folder must not reach a cluster because of a variable. Only `serve` uses both.
pub fn refuse_two_places(matches: &ArgMatches) -> Result<(), Problem> {
    let source = |id| matches.try_contains_id(id).ok().and_then(|_| matches.value_source(id));
    if source("store") == Some(ValueSource::EnvVariable) && source("persist_to") == Some(ValueSource::CommandLine) {
        return Err(Problem::new(
            "--persist-to names a state folder, and SOLID_WORKERD_STORE a cluster. Leave out the flag, or unset the variable.",
        ));
    }
    matches.subcommand().filter(|(name, _)| *name != "serve").map_or(Ok(()), |(_, inner)| refuse_two_places(inner))
}

#[derive(clap::Args)]
pub struct NodeArguments {
    /// Where to listen for the other nodes
    #[arg(long, value_name = "HOST:PORT", requires = "store", default_value = "127.0.0.1:0")]
    peer_listen: String,
    /// Where the other nodes reach this one [default: where it listens for them]
    #[arg(long, value_name = "HOST:PORT", requires = "store", value_parser = host_and_port)]
    peer_address: Option<String>,
    /// How long this node may be silent before others take its objects
    #[arg(long, value_name = "MS", requires = "store", value_parser = value_parser!(u32).range(500..=600_000))]
    #[arg(default_value_t = 3_000)]
    lease_ms: u32,
    /// Disk for the files of objects that are not in use
    #[arg(long, value_name = "MB", requires = "store", default_value_t = (Options::default().cache_bytes / MB) as u32)]
    max_cache_mb: u32,
    /// Run only the Worker's requests here, and leave all objects to other nodes
    #[arg(long, requires = "store")]
    no_objects: bool,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let is_valid = |(host, port): (&str, &str)| !host.is_empty() && port.parse::<u16>().is_ok_and(|port| port > 0);
    text.rsplit_once(':').is_some_and(is_valid).then(|| text.to_owned()).ok_or("it needs a host and a port")
}

impl Default for NodeArguments {
    /// As when no flag is given.
    fn default() -> Self {
        let flags = Self::augment_args(StoreArguments::augment_args(Command::new("node")));
        Self::from_arg_matches(&flags.get_matches_from(["node"])).expect("each flag is optional")
    }
}

/// All that it takes to join a cluster.
pub struct Joining {
    store: Arc<dyn SharedStore>,
    listener: TcpListener,
    settings: Settings,
    cache_bytes: u64,
    pub runs_objects: bool,
}

impl Joining {
    pub fn new(store: Arc<dyn SharedStore>, arguments: NodeArguments) -> Result<Self, Problem> {
        let NodeArguments { peer_listen, peer_address, lease_ms, max_cache_mb, no_objects } = arguments;
        let listener = TcpListener::bind(&peer_listen)
            .map_err(|cause| Problem::new(format!("Cannot listen for peers on {peer_listen}: {cause}")))?;
        let bound = listener.local_addr()?;
        if peer_address.is_none() && bound.ip().is_unspecified() {
            return Err(Problem::new(format!(
                "{peer_listen} is not an address that other nodes can reach. Give this machine's, or add --peer-address."
            )));
        }
        let address = peer_address.unwrap_or_else(|| bound.to_string());
        let settings = Settings { address, lease: Duration::from_millis(lease_ms.into()) };
        Ok(Self { store, listener, settings, cache_bytes: u64::from(max_cache_mb) * MB, runs_objects: !no_objects })
    }

    pub fn open_cache(&self, state_folder: &Path, history: Retention) -> Result<Arc<Durability>, Problem> {
        let options = Options { cache_bytes: self.cache_bytes, history, ..Options::for_cluster() };
        Durability::open_shared(state_folder, self.store.clone(), options).map_err(Problem::new)
    }

    pub fn join(self, node: Arc<Node>) -> Result<Cluster, Problem> {
        let address = self.settings.address.clone();
        let cluster = Cluster::join(self.store, node, self.listener, self.settings).map_err(Problem::new)?;
        tracing::info!("Joined the cluster as node {}, which its peers reach at {address}", cluster.first_id.0);
        Ok(cluster)
    }
}
