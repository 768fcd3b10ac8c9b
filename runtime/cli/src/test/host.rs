//! `solid-workerd test-host`: the server that one test file runs in. It starts empty, and ends with its driver.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use solid_engine::durability::Durability;
use solid_engine::shard::Limits;
use solid_protocol::{Kind, Message, Port};

use super::channel::{Channel, Lane};
use super::modules;
use super::setup::{Setup, Started};
use crate::host::Switch;
use crate::output::{self, LogLevel, Problem, Sources};
use crate::server::Server;

/// Tests hand closures to objects, so all of them must share an isolate.
const THREADS: usize = 1;
/// The tests' own request lasts as long as they do. It is the driver that ends code which never yields.
const LIMITS: Limits = Limits { cpu_time: Some(Duration::from_secs(24 * 60 * 60)), ..Limits::DEFAULT };

#[derive(clap::Args)]
pub struct Arguments {
    state_folder: PathBuf,
    /// For a test module, in place of Vitest
    #[arg(long)]
    module: bool,
}

pub fn run(Arguments { state_folder, module }: Arguments) -> Result<(), Problem> {
    let channel = Channel::inherited()?;
    let sources = Sources::default();
    output::start(LogLevel::Log, sources.clone());
    // The driver starts this process early, so that all this overlaps with its own start.
    let durability = Durability::open_disposable(&state_folder).map_err(Problem::new)?;
    let server = Arc::new(Server::on(durability, None, THREADS, LIMITS, sources)?);
    let Ok((_, setup)) = channel.read() else { std::process::exit(0) };
    _ = server.shared.test_driver.set(channel.clone());
    server.node.enable_test_controls();

    let started = deploy(&server, &setup, &state_folder, module).map_err(|problem| problem.plain_text());
    channel.write(Lane::Setup, &serde_json::to_vec(&started).map_err(Problem::new)?);
    if started.is_ok() {
        let (runner, far_end) = Port::pair();
        let ports = [far_end].into_iter().collect();
        // No other call to a Worker is of this kind.
        server.node.call_worker(0, Message { ports, code: module.into(), ..Message::new(Kind::Data) });
        let runner = Arc::new(runner);
        exit_with(runner.clone())?;
        channel.forward(&runner);
    }
    // Its state is about to be deleted, and its code may never yield.
    std::process::exit(0)
}

/// The tests' request ends only if its isolate is stopped, and then nothing would answer the driver.
fn exit_with(runner: Arc<Port>) -> std::io::Result<()> {
    let watch = move || {
        while !pollster::block_on(runner.receive()).last {}
        tracing::error!("The tests' isolate was stopped, as it is when it runs out of memory.");
        std::process::exit(1)
    };
    std::thread::Builder::new().name("runner".into()).spawn(watch).map(drop)
}

fn deploy(server: &Arc<Server>, setup: &[u8], state_folder: &Path, module: bool) -> Result<Option<Started>, Problem> {
    if module {
        let setup: modules::Setup = serde_json::from_slice(setup).map_err(Problem::new)?;
        return server.deploy(&setup.into_workers(state_folder)?, Switch::AtOnce).map(|()| None);
    }
    let setup: Setup = serde_json::from_slice(setup).map_err(Problem::new)?;
    let (workers, started) = setup.into_workers(state_folder)?;
    server.deploy(&workers, Switch::AtOnce)?;
    Ok(Some(started))
}
