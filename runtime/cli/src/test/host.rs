//! `solid-workerd test-host`: the server that one test file runs in. It starts empty, and ends with its driver.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use solid_engine::shard::Limits;
use solid_protocol::{Kind, Message, Port};

use super::channel::{Channel, Lane};
use super::setup::{Setup, Started};
use crate::host::Switch;
use crate::output::{self, LogLevel, Problem, Sources};
use crate::server::Server;

/// Tests hand closures to objects, so all of them must share an isolate.
const THREADS: usize = 1;

#[derive(clap::Args)]
pub struct Arguments {
    state_folder: PathBuf,
}

pub fn run(Arguments { state_folder }: Arguments) -> Result<(), Problem> {
    let channel = Channel::inherited()?;
    let sources = Sources::default();
    output::start(LogLevel::Log, sources.clone());
    // The driver starts this process early, so that all this overlaps with its own start.
    let (server, setup) = Server::start(&state_folder, None, THREADS, Limits::DEFAULT, sources, || channel.read())?;
    let Ok((_, setup)) = setup else { std::process::exit(0) };
    _ = server.shared.test_driver.set(channel.clone());
    server.node.enable_test_controls();

    let started = deploy(&server, &setup, &state_folder).map_err(|problem| problem.plain_text());
    channel.write(Lane::Setup, &serde_json::to_vec(&started).map_err(Problem::new)?);
    if started.is_ok() {
        let (runner, far_end) = Port::pair();
        let ports = [far_end].into_iter().collect();
        // No other call to a Worker is of this kind.
        server.node.call_worker(0, Message { ports, ..Message::new(Kind::Data) });
        channel.forward(&runner);
    }
    // Its state is about to be deleted, and its code may never yield.
    std::process::exit(0)
}

fn deploy(server: &Arc<Server>, setup: &[u8], state_folder: &Path) -> Result<Started, Problem> {
    let setup: Setup = serde_json::from_slice(setup).map_err(Problem::new)?;
    let (workers, started) = setup.into_workers(state_folder)?;
    server.deploy(&workers, Switch::AtOnce)?;
    Ok(started)
}
