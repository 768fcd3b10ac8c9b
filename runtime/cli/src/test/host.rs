//! `solid-workerd test-host`: the server that one test file runs in. It starts empty, and ends with its driver.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use solid_engine::shard::Limits;
use solid_protocol::{Kind, Message, Port};
use wrangler_compat::{Bundle, LoadOptions, ModuleKind, Project};

use super::channel::{Channel, Lane};
use crate::code::Worker;
use crate::host::Switch;
use crate::output::{self, LogLevel, Problem, Sources};
use crate::server::Server;
use crate::version;

/// Tests hand closures to objects, so all of them must share an isolate.
const THREADS: usize = 1;
/// What Vitest needs of Node.js. Cloudflare's plugin turns on the same.
const FEATURES: [&str; 6] = [
    "nodejs_tty_module",
    "nodejs_fs_module",
    "nodejs_http_modules",
    "nodejs_perf_hooks_module",
    "nodejs_v8_module",
    "nodejs_process_v2",
];

#[derive(clap::Args)]
pub struct Arguments {
    state_folder: PathBuf,
}

/// `Setup` in test-driver/src/setup.ts.
#[derive(Deserialize)]
struct Setup {
    root: PathBuf,
    config: PathBuf,
    environment: Option<String>,
}

/// `Started` there: what Vite needs in order to build the Worker.
#[derive(Serialize)]
struct Started {
    main: Option<PathBuf>,
    define: BTreeMap<String, String>,
    rules: Vec<(ModuleKind, Vec<String>)>,
    warnings: String,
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
    let Setup { root, config, environment } = serde_json::from_slice(setup).map_err(Problem::new)?;
    let options =
        LoadOptions { cwd: root, config: Some(config), env: environment, development: true, ..Default::default() };
    let Project { mut manifest, build, mut warnings, .. } = wrangler_compat::load(&options)?;
    warnings.extend(wrangler_compat::link([&mut manifest])?);
    allow_vitest(&mut manifest.compatibility_flags);
    // The tests' own request lasts as long as they do.
    manifest.limits.cpu_ms = None;
    let started = Started {
        main: Some(build.main.clone()).filter(|main| *main != manifest.root),
        rules: build.rules_in_force().collect(),
        define: build.define.into_iter().collect(),
        warnings: warnings.render(true),
    };
    let worker = version::stamp(Worker::new(manifest, Bundle::empty(), state_folder)?, version::random_id)?;
    server.deploy(&[worker], Switch::AtOnce)?;
    Ok(started)
}

fn allow_vitest(flags: &mut Vec<String>) {
    let refusals = FEATURES.map(|feature| format!("disable_{feature}"));
    flags.retain(|flag| flag != "no_nodejs_compat_v2" && !refusals.contains(flag));
    for flag in FEATURES.map(|feature| format!("enable_{feature}")).into_iter().chain(["nodejs_compat_v2".into()]) {
        if !flags.contains(&flag) {
            flags.push(flag);
        }
    }
}
