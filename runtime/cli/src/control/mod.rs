//! How a command calls the methods of built-in objects, or the operator's API, whether the server is running or stopped.
//!
//! A running server is asked through the socket in its state folder. For a stopped one the engine runs in this process,
//! and for a cluster that engine joins as a node. Each way, a call passes the object's gates, and its result comes once its writes are durable.

pub mod calls;
mod engine;
mod held_folder;
mod operating;
mod snapshot_source;
mod socket;
mod state;

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;
use solid_engine::durability::{Durability, DurabilityError};
use solid_peer::Link;
use solid_protocol::{Message, Port};
use tokio::runtime::Runtime;
use tokio::time::timeout;

pub use self::engine::Engine;
pub use self::snapshot_source::SnapshotSource;
pub use self::socket::ControlSocket;
pub use self::state::{StateArguments, check_owner, has_state};
use crate::output::{self, LogLevel, Problem, Sources};

/// For a server that is starting or stopping, or for another command.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
const OWNER_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub struct Control {
    way: Way,
    runtime: Runtime,
}

enum Way {
    Socket(Link),
    InProcess(Box<Engine>),
}

impl Control {
    /// Enters `--cwd`. It is an error if there is no state.
    pub fn open(state: &StateArguments) -> Result<Self, Problem> {
        state.enter_cwd()?;
        Self::reach(state, false)
    }

    /// For once `--cwd` is entered. It makes a state folder, or a database's tables, as a server's first start does.
    pub fn open_or_create(state: &StateArguments) -> Result<Self, Problem> {
        Self::reach(state, true)
    }

    fn reach(state: &StateArguments, may_create: bool) -> Result<Self, Problem> {
        output::start(LogLevel::Warn, Sources::default());
        let runtime = link_runtime()?;
        if let Some(store) = if may_create { state.store.open()? } else { state.store.open_existing()? } {
            return Ok(Self { way: Way::InProcess(Engine::in_cluster(store)?.into()), runtime });
        }
        let folder = state.folder()?;
        let is_new = !state::has_state(&folder)?;
        if is_new && !may_create {
            return Err(no_state(&folder));
        }
        let way = match reach_folder(&folder, &runtime)? {
            Reached::Server(link) => Way::Socket(link),
            Reached::Folder(durability) => Way::InProcess(Engine::on_folder(durability)?.into()),
        };
        if is_new {
            _ = writeln!(io::stderr(), "Made a new state folder: {}", folder.display());
        }
        Ok(Self { way, runtime })
    }

    /// Calls `method` of the object `name`. `arguments` is an array.
    pub fn call<Outcome: DeserializeOwned>(
        &self,
        class: &str,
        name: &str,
        method: &str,
        arguments: Value,
    ) -> Result<Outcome, Problem> {
        let (reply, far_end) = Port::pair();
        let call = calls::message(class, name, method, &arguments, far_end);
        match &self.way {
            Way::Socket(link) => link.send(&[], Some(call)),
            Way::InProcess(engine) => calls::deliver(&engine.server, call),
        }
        calls::outcome(self.wait_for(&reply))
    }

    fn wait_for(&self, reply: &Port) -> Message {
        loop {
            if let Way::InProcess(engine) = &self.way {
                engine.offer_orphaned_classes(None);
            }
            if let Ok(message) = self.runtime.block_on(async { timeout(OWNER_CHECK_INTERVAL, reply.receive()).await }) {
                return message;
            }
        }
    }
}

/// A thread of its own keeps a link's heartbeat while the command is busy between calls.
fn link_runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

fn no_state(folder: &Path) -> Problem {
    Problem::new(format!("There is no state in {}. Give the server's --persist-to, or its --store.", folder.display()))
}

enum Reached {
    Server(Link),
    Folder(Arc<Durability>),
}

fn reach_folder(folder: &Path, runtime: &Runtime) -> Result<Reached, Problem> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let cause = match runtime.block_on(socket::connect(folder)) {
            Ok(link) => return Ok(Reached::Server(link)),
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Err(state::not_ours(folder)),
            Err(cause) => cause,
        };
        state::check_owner(folder)?;
        match Durability::open(folder, Default::default()) {
            Ok(durability) => return Ok(Reached::Folder(durability)),
            Err(DurabilityError::InUse { .. }) if Instant::now() < deadline => std::thread::sleep(RETRY_INTERVAL),
            Err(DurabilityError::InUse { pid, .. }) => {
                return Err(Problem::new(format!(
                    "{} is in use by a process{} that does not answer on its control socket: {cause}. Stop it, and try again.",
                    folder.display(),
                    pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default(),
                )));
            }
            Err(error) => return Err(Problem::new(error)),
        }
    }
}

fn user_id() -> u32 {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::geteuid() }
}
