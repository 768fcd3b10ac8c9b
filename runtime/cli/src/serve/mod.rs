//! `solid-workerd serve`: runs a project in production, on all cores.

mod http;

use std::num::NonZero;

use self::http::HttpArguments;
use crate::arguments::RunArguments;
use crate::listen::listen;
use crate::output::{self, Problem, Sources};
use crate::server::Server;
use crate::stop;

const DEFAULT_PORT: u16 = 8787;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many threads run JavaScript [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    #[command(flatten)]
    run: RunArguments,
    #[command(flatten)]
    http: HttpArguments,
}

pub fn run(Arguments { threads, run: arguments, http }: Arguments) -> Result<(), Problem> {
    let sources = Sources::default();
    output::start(arguments.project.log_level, sources.clone());
    arguments.project.enter_cwd()?;
    let serving = http.serve_options()?;
    let mut project = wrangler_compat::load(&arguments.load_options()?)?;
    project.build.node_env = "production".into();
    output::show_warnings(&project.warnings);
    let state_folder = arguments.state_folder(&project.manifest.root)?;
    let listeners = listen(arguments.ip.as_deref(), arguments.port.or(Some(DEFAULT_PORT)))?;

    let threads = threads.map_or_else(std::thread::available_parallelism, Ok)?.get();
    let (server, built) = Server::start(&state_folder, threads, sources, || wrangler_compat::bundle(&project))?;
    let bundle = built.map_err(|failure| failure.diagnostics)?;
    output::show_warnings(&bundle.warnings);
    server.deploy(&project.manifest, &bundle)?;
    drop(bundle);

    let signals = stop::catch_signals()?;
    server.listen(listeners, serving)?;
    _ = signals.recv();
    stop::stop_cleanly(server)
}
