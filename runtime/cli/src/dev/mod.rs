//! `solid-workerd dev`: starts a project, keeps it up to date with its files, and stops it on a signal.

mod arguments;
mod bindings;
mod reload;
mod watch;
mod wrangler_flags;

use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;
use std::thread;
use std::time::SystemTime;

use solid_engine::durability::Durability;
use solid_engine::shard::Node;
use solid_server::ServeOptions;
use wrangler_compat::Manifest;

pub use self::arguments::Arguments;
use self::reload::Reloader;
pub use self::wrangler_flags::sift_wrangler_flags;
use crate::host::Host;
use crate::listen::listen;
use crate::output::{self, BOLD, Problem, Sources};
use crate::stop;

const THREADS: usize = 1;

pub fn run(arguments: Arguments) -> Result<(), Problem> {
    let started = SystemTime::now();
    let sources = Sources::default();
    output::start(arguments.log_level, sources.clone());
    if let Some(cwd) = &arguments.cwd {
        std::env::set_current_dir(cwd)
            .map_err(|cause| Problem::new(format!("Cannot open the folder {}: {cause}", cwd.display())))?;
    }
    let options = arguments.load_options()?;
    let project = wrangler_compat::load(&options)?;
    output::show_warnings(&project.warnings);
    let state_folder = state_folder(arguments.persist_to.as_deref(), &project.manifest)?;

    // Clients that connect from here on wait in the sockets' queues, and are answered once the Worker runs.
    let dev = &project.manifest.dev;
    let listeners = listen(arguments.ip.as_deref().or(dev.ip.as_deref()), arguments.port.or(dev.port))?;

    // The code is bundled while the state is recovered and the isolate prepared.
    let bundling = thread::Builder::new().name("bundle".into()).spawn({
        let project = project.clone();
        move || wrangler_compat::bundle(&project)
    })?;
    let durability = Durability::open(&state_folder, Default::default()).map_err(Problem::new)?;
    let host = Arc::new(Host::start(&Node::new(durability.clone(), THREADS, Default::default()), THREADS)?);
    let built = bundling.join().expect("a panic ends the process");
    let build_time = started..SystemTime::now();
    let mut reloader = Reloader::new(options, host.clone(), durability.clone(), sources.clone(), &project, build_time);
    reloader.deploy(project.manifest, built)?;

    let signals = stop::catch_signals()?;
    let serving = ServeOptions {
        log_requests: tracing::enabled!(target: "request", tracing::Level::INFO),
        show_errors: true,
        map_stack: Some(Arc::new(move |trace| sources.rewrite(trace))),
        trust_client_ip_header: true,
        shutdown_grace: stop::REQUEST_GRACE,
    };
    tracing::info!(target: "verbatim", "Ready on {BOLD}{}{BOLD:#}", listeners.url);
    listeners.sockets.iter().try_for_each(|socket| host.listen(socket, &serving))?;
    drop(listeners);
    thread::Builder::new().name("reload".into()).spawn(move || reloader.follow_changes(state_folder))?;

    _ = signals.recv();
    stop::stop_cleanly(host, &durability)
}

fn state_folder(persist_to: Option<&Path>, manifest: &Manifest) -> Result<PathBuf, Problem> {
    let Some(folder) = persist_to else { return Ok(manifest.root.join(".solid-workerd")) };
    if folder.iter().any(|name| name == ".wrangler") {
        return Err(Problem::new(format!(
            "{} is Wrangler's, and solid-workerd never writes there. Leave out --persist-to, or name another folder.",
            folder.display()
        )));
    }
    Ok(absolute(folder)?)
}
