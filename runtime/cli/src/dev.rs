//! `solid-workerd dev`.

use std::error::Error;
use std::net::TcpListener;
use std::path::PathBuf;

use solid_engine::durability::Durability;
use solid_engine::shard::Node;
use solid_server::ServeOptions;
use tokio::signal::unix::{SignalKind, signal};
use wrangler_compat::LoadOptions;

use crate::host::Host;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, default_value_t = 8787)]
    port: u16,
    #[arg(long)]
    persist_to: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().without_time().init();
    let options = LoadOptions { cwd: std::env::current_dir()?, local_secrets: true, ..Default::default() };
    let project = wrangler_compat::load(&options).map_err(|problems| problems.to_string())?;
    let state = arguments.persist_to.unwrap_or_else(|| project.manifest.root.join(".solid-workerd"));
    let durability = Durability::open(state, Default::default())?;
    let host = Host::start(&Node::new(durability.clone(), 1, Default::default()), 1)?;
    let bundle = wrangler_compat::bundle(&project).map_err(|failure| failure.diagnostics.to_string())?;
    host.deploy(crate::code::prepare(&project.manifest, &bundle, &durability)?)?;
    let listener = TcpListener::bind(("127.0.0.1", arguments.port))?;
    host.listen(&listener, &ServeOptions { show_errors: true, ..Default::default() })?;
    println!("Ready on http://{}", listener.local_addr()?);

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        std::io::Result::Ok(())
    })?;
    host.stop();
    Ok(durability.shutdown()?)
}
