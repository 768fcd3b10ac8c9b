//! `solid-workerd serve`: runs a project or a bundle in production, on all cores.

mod http;
mod log;
pub mod release;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use solid_server::Tls;

use self::http::HttpArguments;
use self::log::LogFormat;
use self::release::{SecretArguments, Source};
use crate::arguments::RunArguments;
use crate::code::Worker;
use crate::control::ControlSocket;
use crate::host::Switch;
use crate::inspector::InspectorArguments;
use crate::listen::listen;
use crate::output::{Problem, Sources};
use crate::server::Server;
use crate::store::{Joining, NodeArguments, StoreArguments};
use crate::{assets, stop};

const DEFAULT_PORT: u16 = 8787;
/// How long a start waits for its own copy of the static assets.
const FIRST_COPY_TIME: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub struct Arguments {
    /// How many threads run JavaScript [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// How each line of the log is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    run: RunArguments,
    /// The bundles of further Workers
    #[arg(value_name = "BUNDLE")]
    more_bundles: Vec<PathBuf>,
    #[command(flatten)]
    secrets: SecretArguments,
    #[command(flatten)]
    http: HttpArguments,
    #[command(flatten, next_help_heading = "Cluster")]
    store: StoreArguments,
    #[command(flatten)]
    node: NodeArguments,
    #[command(flatten)]
    inspector: InspectorArguments,
}

pub fn run(
    Arguments { threads, log_format, run: arguments, more_bundles, secrets, http, store, node, inspector }: Arguments,
) -> Result<(), Problem> {
    // Caught from the start, so that an early SIGHUP cannot end the process. Those that come during a reload make one more.
    let (ask_for_reload, reloads) = mpsc::sync_channel(1);
    let stop_signal = stop::catch_signals(Some(ask_for_reload))?;
    let sources = Sources::default();
    let _log = log::start(arguments.project.log_level, log_format, sources.clone())?;
    arguments.project.enter_cwd()?;
    let serving = http.serve_options()?;
    let source = Source::new(&arguments, more_bundles, secrets)?;
    let release = source.read()?;
    let (names, state_folder) = (release.names(), arguments.state_folder(&release.manifests[0].home)?);
    let listeners = listen(arguments.ip.as_deref(), arguments.port.or(Some(DEFAULT_PORT)))?;
    let operations = arguments.operations.start(&release.manifests[0].name)?;
    let inspector = inspector.listen_for_serve()?;
    let shared_store = store.open()?;
    let joining = shared_store.clone().map(|shared| Joining::new(shared, node)).transpose()?;

    let threads = threads.map_or_else(|| thread::available_parallelism().map_or(1, usize::from), usize::from);
    let (server, built) = Server::start(
        &state_folder,
        joining,
        threads,
        arguments.limits.limits(),
        arguments.limits.retention(),
        sources,
        || release.build(&state_folder),
    )?;
    arguments.bodies.attach(&server)?;
    deploy(&server, built?, &state_folder, FIRST_COPY_TIME)?;
    let place = store.describe().unwrap_or_else(|| state_folder.display().to_string());
    tracing::info!("Serving {names} on {threads} threads, with its state in {place}");

    let (tls, grace) = (serving.tls.clone(), serving.shutdown_grace);
    operations.watch(&server)?;
    server.listen(listeners, serving)?;
    inspector.map(|inspector| inspector.open(&server, shared_store, &state_folder)).transpose()?;
    let _control = ControlSocket::open(&server, &state_folder);
    thread::Builder::new().name("reload".into()).spawn({
        let (server, state_folder) = (server.clone(), state_folder.clone());
        move || reloads.iter().for_each(|()| reload(&server, &source, &state_folder, &names, tls.as_deref()))
    })?;
    stop::stop_when_asked(server, &stop_signal, grace)
}

fn deploy(server: &Arc<Server>, workers: Vec<Worker>, state_folder: &Path, patience: Duration) -> Result<(), Problem> {
    assets::freeze(&workers, state_folder, patience)?;
    server.deploy(&workers, Switch::Gradually)
}

/// The certificate and the code are independent, so a mistake in one does not hold the other back.
fn reload(server: &Arc<Server>, source: &Source, state_folder: &Path, running_names: &str, tls: Option<&Tls>) {
    if let Some(Err(error)) = tls.map(Tls::reload) {
        tracing::error!("Still using the old certificate. {error}");
    }
    let deployed = source.read().and_then(|release| {
        let names = release.names();
        if names != running_names {
            return Err(Problem::new(format!(
                "{names} would have other objects than {running_names}. Restart to run it."
            )));
        }
        deploy(server, release.build(state_folder)?, state_folder, Duration::MAX)
    });
    match deployed {
        _ if server.host.is_stopping() => {}
        Ok(()) => tracing::info!("Reloaded"),
        Err(problem) => {
            problem.log();
            tracing::warn!("Still serving the last good code.");
        }
    }
}
