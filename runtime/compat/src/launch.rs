//! Starts an area's project on a runtime, with state of its own, on loopback.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use solid_database::Scratch;
use tempfile::TempDir;

use crate::client::Client;
use crate::json;
use crate::process::{self, POLL_INTERVAL, Process};
use crate::suite::Area;

/// Whatever the machine has, so that most calls cross from one thread to another.
const THREADS: &str = "3";
/// Below those of outgoing connections, one of which could otherwise take the port before the server binds it.
const ANY_PORTS: Range<u16> = 20_000..32_000;
const CHOSEN_PORT_COUNT: u16 = 50;
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
const STOP_GRACE: Duration = Duration::from_secs(3);
const SHOWN_OUTPUT_LINES: usize = 12;
const STORE_VARIABLE: &str = "SOLID_WORKERD_STORE";
/// These would point a server at the user's own data, or change the project.
const HIDDEN_VARIABLES: [&str; 4] =
    [STORE_VARIABLE, "SOLID_WORKERD_BODIES", "CLOUDFLARE_ENV", "CLOUDFLARE_INCLUDE_PROCESS_ENV"];
/// Plain output, and a Wrangler that sends no metrics, and looks up neither `request.cf` nor its latest version.
const VARIABLES: [(&str, &str); 4] = [
    ("NO_COLOR", "1"),
    ("WRANGLER_SEND_METRICS", "false"),
    ("CLOUDFLARE_CF_FETCH_ENABLED", "false"),
    ("WRANGLER_HIDE_BANNER", "true"),
];

pub enum Runtime {
    Dev,
    Serve,
    /// Two nodes, beside the database with this URL: one takes the requests, and the other has every object.
    Cluster(String),
    /// A line of shell that takes the arguments of `wrangler`.
    Other(String),
}

pub struct Launcher {
    pub(crate) client: Client,
    program: PathBuf,
    scratch: TempDir,
    startup_timeout: Duration,
    chosen_ports: Option<Range<u16>>,
    ports_tried: AtomicUsize,
}

impl Launcher {
    /// `program` is solid-workerd.
    pub fn new(program: PathBuf, first_port: Option<u16>, startup_timeout: Duration) -> io::Result<Self> {
        Ok(Self {
            client: Client::new()?,
            program,
            scratch: TempDir::with_prefix("solid-compat-")?,
            startup_timeout,
            chosen_ports: first_port.map(|first| first..first.saturating_add(CHOSEN_PORT_COUNT)),
            ports_tried: fastrand::usize(..ANY_PORTS.len()).into(),
        })
    }

    pub fn scratch_folder(&self) -> &Path {
        self.scratch.path()
    }

    /// With no server yet.
    pub(crate) fn prepare<'a>(&'a self, runtime: &'a Runtime, area: &'a Area) -> io::Result<Deployment<'a>> {
        process::check_interrupt()?;
        let store = match runtime {
            Runtime::Cluster(url) => Some(Scratch::create(url).map_err(io::Error::other)?),
            _ => None,
        };
        Ok(Deployment {
            launcher: self,
            runtime,
            area,
            servers: Vec::new(),
            store,
            folder: TempDir::new_in(&self.scratch)?,
        })
    }

    /// The first server takes the requests.
    pub(crate) fn deploy<'a>(&'a self, runtime: &'a Runtime, area: &'a Area) -> io::Result<Deployment<'a>> {
        let mut deployment = self.prepare(runtime, area)?;
        if deployment.store.is_some() {
            deployment.start(&["--no-objects"])?;
        }
        deployment.start(&[])?;
        Ok(deployment)
    }

    fn free_port(&self) -> io::Result<u16> {
        let ports = self.chosen_ports.clone().unwrap_or(ANY_PORTS);
        let next = |_| ports.start + (self.ports_tried.fetch_add(1, Ordering::Relaxed) % ports.len()) as u16;
        let free = ports.clone().map(next).find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
        free.ok_or_else(|| io::Error::other(format!("No port from {} to {} is free", ports.start, ports.end - 1)))
    }
}

pub(crate) struct Server {
    pub process: Process,
    /// Ours say when and where they are ready.
    silent_port: Option<u16>,
}

impl Server {
    fn url(&self) -> Option<String> {
        let announced =
            || self.process.output().split_once("Ready on http://127.0.0.1:")?.1.split_once('\n')?.0.parse().ok();
        self.silent_port.or_else(announced).map(|port: u16| format!("http://127.0.0.1:{port}"))
    }
}

/// The processes that run one project. They are dropped before the store and the folder that they use.
pub(crate) struct Deployment<'a> {
    pub launcher: &'a Launcher,
    runtime: &'a Runtime,
    area: &'a Area,
    pub servers: Vec<Server>,
    store: Option<Scratch>,
    folder: TempDir,
}

impl Deployment<'_> {
    /// Adds a server, with an empty state folder.
    pub fn start(&mut self, more_arguments: &[&str]) -> io::Result<()> {
        let home = TempDir::new_in(&self.folder)?.keep();
        let is_ours = !matches!(self.runtime, Runtime::Other(_));
        let port = if is_ours && self.launcher.chosen_ports.is_none() { 0 } else { self.launcher.free_port()? };
        let mut command = self.command();
        for config in self.area.configs()? {
            command.arg("--config").arg(config);
        }
        command.args(["--ip", "127.0.0.1", "--port", &port.to_string(), "--persist-to"]).arg(home.join("state"));
        command.args(more_arguments).envs(VARIABLES).env("TMPDIR", &home).env("WRANGLER_LOG_PATH", &home);
        for name in HIDDEN_VARIABLES {
            command.env_remove(name);
        }
        // Any user of the machine can read a command line.
        command.envs(self.store.as_ref().map(|store| (STORE_VARIABLE, store.url())));
        let process = Process::spawn(command, &home.join("log"))?;
        self.servers.push(Server { process, silent_port: (!is_ours).then_some(port) });
        Ok(())
    }

    fn command(&self) -> Command {
        let mut command = match self.runtime {
            Runtime::Other(line) => process::shell_command(line),
            _ => process::program_command(self.launcher.program.as_os_str()),
        };
        command.args::<&[&str], _>(match self.runtime {
            Runtime::Dev => &["dev"],
            Runtime::Other(_) => &["dev", "--inspector-port", "0"],
            Runtime::Serve | Runtime::Cluster(_) => &["serve", "--threads", THREADS],
        });
        // `serve` reads it only when told to.
        let secrets = self.area.folder.join(".dev.vars");
        if matches!(self.runtime, Runtime::Serve | Runtime::Cluster(_)) && secrets.exists() {
            command.arg("--env-file").arg(secrets);
        }
        command
    }

    /// The URL of each server.
    pub fn wait_for_urls(&mut self) -> Result<Vec<String>, Vec<String>> {
        self.wait_for(|deployment| deployment.urls())
    }

    /// The first server's URL, and the names of its probes.
    pub fn wait_for_list(&mut self) -> Result<(String, Vec<String>), Vec<String>> {
        self.wait_for(|deployment| {
            let url = deployment.urls()?.swap_remove(0);
            let list = deployment.launcher.client.get(&url, LIST_TIMEOUT)?;
            Ok((url, serde_json::from_value(list).map_err(|_| "GET / did not return a list of names")?))
        })
    }

    fn urls(&self) -> Result<Vec<String>, String> {
        self.servers.iter().map(Server::url).collect::<Option<_>>().ok_or_else(|| "it is not ready".into())
    }

    fn wait_for<T>(&mut self, attempt: impl Fn(&Self) -> Result<T, String>) -> Result<T, Vec<String>> {
        let deadline = Instant::now() + self.launcher.startup_timeout;
        let cause = loop {
            if self.servers.iter_mut().any(|server| server.process.has_ended()) {
                break "the command exited".into();
            }
            match attempt(self) {
                Ok(value) => return Ok(value),
                Err(cause) if Instant::now() >= deadline => break cause,
                Err(_) => thread::sleep(POLL_INTERVAL),
            }
        };
        let mut lines = vec![format!("the server did not start ({cause})")];
        for output in self.servers.iter().map(|server| server.process.output()) {
            let printed: Vec<_> = output.lines().map(json::clip).filter(|line| !line.is_empty()).collect();
            lines.extend_from_slice(&printed[printed.len().saturating_sub(SHOWN_OUTPUT_LINES)..]);
        }
        Err(lines)
    }

    /// As dropping it does, but a scratch schema that stays is an error.
    pub fn close(mut self) -> io::Result<()> {
        if let Runtime::Other(_) = self.runtime {
            self.servers.iter_mut().for_each(|server| server.process.ask_to_stop(STOP_GRACE));
        }
        self.servers.clear();
        self.store.take().map_or(Ok(()), Scratch::remove).map_err(io::Error::other)
    }
}
