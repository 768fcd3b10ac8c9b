//! `solid-workerd dev`: starts a project, keeps it up to date with its files, and stops it on a signal.

mod bindings;
pub mod inspect;
pub mod projects;
mod reload;
pub mod watch;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use solid_server::{Edge, Limits, ServeOptions};
use wrangler_compat::LoadOptions;

use self::inspect::InspectArguments;
use self::projects::Projects;
use self::reload::Reloader;
use crate::arguments::RunArguments;
use crate::control::{ControlSocket, has_state};
use crate::inspector::InspectorArguments;
use crate::listen::listen;
use crate::output::{self, Problem, Sources};
use crate::server::Server;
use crate::{import, stop};

const THREADS: usize = 1;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// Generous, since a client may be paused in a debugger.
const LIMITS: Limits = Limits {
    connections: usize::MAX,
    headers: 1000,
    body_bytes: u64::MAX,
    client_time: Limits::USUAL_IDLE_TIME,
    idle_time: Limits::USUAL_IDLE_TIME,
};
/// While the Worker is paused, its thread reads from no client.
const DEBUGGING_LIMITS: Limits = Limits { client_time: Duration::from_hours(24), ..LIMITS };

#[derive(clap::Args)]
pub struct Arguments {
    /// Run the `scheduled` handler on a request for /__scheduled
    #[arg(long, overrides_with = "test_scheduled")]
    test_scheduled: bool,
    #[command(flatten)]
    run: RunArguments,
    #[command(flatten)]
    inspector: InspectorArguments,
    #[command(flatten)]
    inspect: InspectArguments,
}

pub fn run(Arguments { test_scheduled, run: arguments, inspector, inspect }: Arguments) -> Result<(), Problem> {
    let started = SystemTime::now();
    let sources = Sources::default();
    output::start(arguments.project.log_level, sources.clone());
    arguments.project.enter_cwd()?;
    let options = arguments
        .load_options()?
        .into_iter()
        .map(|it| LoadOptions { development: true, test_scheduled, ..it })
        .collect::<Vec<_>>();
    let projects = Projects::load(&options)?;
    output::show_warnings(&projects.warnings);
    let project = &projects.all[0];
    let state_folder = arguments.state_folder(&project.manifest.home)?;

    if !has_state(&state_folder)? {
        import::offer(&project.manifest.home, &options, arguments.persist_to.as_deref());
    }

    // Clients that connect from here on wait in the sockets' queues, and are answered once the Worker runs.
    let dev = &project.manifest.dev;
    let listeners = listen(arguments.ip.as_deref().or(dev.ip.as_deref()), arguments.port.or(dev.port))?;
    let operations = arguments.operations.start(&project.manifest.name)?;
    let inspector = inspector.listen_for_dev()?;
    let inspection = inspect.listen(dev)?;
    let limits = if inspection.is_some() { DEBUGGING_LIMITS } else { LIMITS };

    let (server, built) = Server::start(
        &state_folder,
        None,
        THREADS,
        arguments.limits.limits(),
        arguments.limits.retention(),
        sources.clone(),
        || projects.bundle(),
    )?;
    server.node.keep_feed_backlog();
    arguments.bodies.attach(&server)?;
    let signal_when_resumed = inspection.map(|it| it.start(&server, &projects)).transpose()?;
    let build_time = started..SystemTime::now();
    let mut reloader = Reloader::new(options, server.clone(), state_folder.clone(), &projects, build_time);
    reloader.deploy(projects, built)?;

    let stop_signal = signal_when_resumed.map_or_else(|| stop::catch_signals(None), Ok)?;
    let serving = ServeOptions {
        log_requests: tracing::enabled!(target: "request", tracing::Level::INFO),
        show_errors: true,
        map_stack: Some(Arc::new(move |trace| sources.rewrite(trace))),
        edge: Edge::Simulated,
        tls: None,
        limits,
        shutdown_grace: SHUTDOWN_GRACE,
    };
    operations.watch(&server)?;
    server.listen(listeners, serving)?;
    inspector.map(|inspector| inspector.open(&server, None, &state_folder)).transpose()?;
    let _control = ControlSocket::open(&server, &state_folder);
    thread::Builder::new().name("reload".into()).spawn(move || reloader.follow_changes())?;

    stop::stop_when_asked(server, &stop_signal, SHUTDOWN_GRACE)
}
