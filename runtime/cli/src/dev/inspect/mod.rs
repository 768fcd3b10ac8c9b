//! `dev --inspect`: the flags, and the listener that debuggers connect to.

mod scripts;

use std::ops::RangeInclusive;
use std::sync::{Arc, mpsc};
use std::thread;

use solid_isolate::Debugger;
use solid_protocol::Port;
use solid_server::devtools;
use wrangler_compat::DevSettings;

pub use self::scripts::scripts;
use super::projects::Projects;
use crate::listen::{Listeners, host_and_port, listen_for};
use crate::output::Problem;
use crate::server::Server;
use crate::stop;

const USUAL_PORTS: RangeInclusive<u16> = 9229..=9239;
const DEBUGGING: &str = "Debugging";

#[derive(clap::Args)]
pub struct InspectArguments {
    /// Let Chrome DevTools and VS Code attach [default: localhost:9229]
    #[arg(long, help_heading = DEBUGGING, value_name = "[HOST:]PORT", value_parser = address)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "", overrides_with = "inspect")]
    inspect: Option<Address>,
    /// The same, and wait for one of them before the Worker's first statement
    #[arg(long, help_heading = DEBUGGING, value_name = "[HOST:]PORT", value_parser = address)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "", overrides_with = "inspect_brk")]
    inspect_brk: Option<Address>,
    /// The address for --inspect [default: dev.inspector_ip]
    #[arg(long, help_heading = DEBUGGING, value_name = "HOST", overrides_with = "inspector_ip")]
    inspector_ip: Option<String>,
    /// The port for --inspect, or 0 for any [default: dev.inspector_port]
    #[arg(long, help_heading = DEBUGGING, value_name = "PORT", overrides_with = "inspector_port")]
    inspector_port: Option<u16>,
}

#[derive(Clone, Default)]
struct Address {
    host: Option<String>,
    port: Option<u16>,
}

fn address(text: &str) -> Result<Address, &'static str> {
    if text.is_empty() {
        return Ok(Address::default());
    }
    host_and_port(text).map(|(host, port)| Address { host, port: Some(port) })
}

/// Sockets that are open, and not yet answered.
pub struct Inspection {
    listeners: Listeners,
    waits_at_start: bool,
}

impl InspectArguments {
    /// Nothing, unless debugging was asked for.
    pub fn listen(&self, dev: &DevSettings) -> Result<Option<Inspection>, Problem> {
        if self.inspect.is_none() && self.inspect_brk.is_none() {
            return Ok(None);
        }
        let given = || self.inspect_brk.iter().chain(&self.inspect);
        let host = given().find_map(|it| it.host.as_ref()).or(self.inspector_ip.as_ref()).or(dev.inspector_ip.as_ref());
        let port = given().find_map(|it| it.port).or(self.inspector_port).or(dev.inspector_port);
        let listeners = listen_for("--inspect=PORT", host.map(String::as_str), port, USUAL_PORTS)?;
        Ok(Some(Inspection { listeners, waits_at_start: self.inspect_brk.is_some() }))
    }
}

impl Inspection {
    /// For before any code is deployed. Gives the signal to stop, which comes once nothing is paused any more.
    pub fn start(self, server: &Server, projects: &Projects) -> Result<mpsc::Receiver<()>, Problem> {
        let Listeners { sockets, address } = self.listeners;
        let names: Vec<_> = projects.all.iter().map(|project| project.manifest.name.clone()).collect();
        let node = server.node.clone();
        let wake = move |worker| node.wake_worker(0, worker);
        let debugger = Arc::new(Debugger::new(names.clone(), self.waits_at_start, wake));
        _ = server.shared.debugger.set(debugger.clone());

        let (signal, (pass_on, passed_on)) = (stop::catch_signals(None)?, mpsc::channel());
        let closing = debugger.clone();
        thread::Builder::new().name("resume".into()).spawn(move || {
            _ = signal.recv();
            closing.close();
            _ = pass_on.send(());
        })?;

        if !sockets[0].local_addr()?.ip().is_loopback() {
            tracing::warn!("Anyone who can reach {address} can run code in the Worker, and read its secrets and data.");
        }
        devtools::serve(sockets, address.clone(), Workers(debugger))?;
        for name in &names {
            tracing::info!("Debugger listening on {}", devtools::socket_url(&address, name));
        }
        if self.waits_at_start {
            tracing::info!("Waiting for a debugger to attach");
        }
        Ok(passed_on)
    }
}

struct Workers(Arc<Debugger>);

impl devtools::Targets for Workers {
    fn names(&self) -> Vec<String> {
        self.0.names()
    }

    fn attach(&self, place: usize, socket: Port) {
        self.0.attach(place, socket);
    }
}
