//! Runs one test module in a host, a test at a time. A test that overruns or ends the host costs only itself.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::build::Built;
use super::results::{Failure, FileResult, TestResult};
use crate::test::SEED_VARIABLE;
use crate::test::channel::{self, Channel, Lane};
use crate::test::children::{self, Process};

const LOADING_TIME: Duration = Duration::from_secs(60);
/// Of what one test logs.
const MAX_OUTPUT_BYTES: u64 = 1_000_000;

pub struct Settings {
    pub pattern: Option<String>,
    pub timeout: Option<Duration>,
    pub seed: Option<u64>,
}

/// `Listing` in js-api/src/testing/modules.ts.
#[derive(Deserialize)]
struct Listing {
    chosen: VecDeque<String>,
    skipped: Vec<String>,
    failure: Option<String>,
}

pub fn execute(built: &Built, settings: &Settings, result: &mut FileResult) -> io::Result<()> {
    let failure = |trace: String| Failure::new(&built.mapper.rewrite(&trace), &built.root);
    let mut waiting = None;
    loop {
        let mut host = Host::start(built, settings.seed)?;
        let listing = host.load(built, settings, &result.name);
        result.output += &host.new_output()?;
        let Listing { chosen, skipped, .. } = match listing {
            Ok(listing) => listing,
            Err(trace) => {
                result.failure = Some(failure(trace));
                return Ok(());
            }
        };
        result.skipped = skipped;
        let waiting: &mut VecDeque<_> = waiting.get_or_insert(chosen);
        while host.process.is_some()
            && let Some(name) = waiting.pop_front()
        {
            let started = Instant::now();
            let trace = host.exchange(Lane::Question, &name, settings.timeout).unwrap_or_else(|cause| {
                let rest = if waiting.is_empty() { "" } else { " The file's later tests start from an empty state." };
                Some(format!("The test {cause}.{rest}"))
            });
            let (time, output) = (started.elapsed(), host.new_output()?);
            result.tests.push(TestResult { name, time, failure: trace.map(failure), output });
        }
        if waiting.is_empty() {
            return Ok(());
        }
    }
}

struct Host {
    /// `None` once it has ended.
    process: Option<Process>,
    socket: UnixStream,
    channel: Channel,
    log: File,
    _folder: tempfile::TempDir,
}

impl Host {
    fn start(built: &Built, seed: Option<u64>) -> io::Result<Self> {
        let (folder, writer, log) = children::unless_interrupted(|| {
            let folder = tempfile::tempdir_in(&built.folder)?;
            let path = folder.path().join("log");
            io::Result::Ok((folder, File::create(&path)?, File::open(&path)?))
        })?;
        let (socket, far_end) = UnixStream::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["test-host", "--module"]).arg(folder.path().join("state"));
        command.envs(seed.map(|seed| (SEED_VARIABLE, seed.to_string())));
        // In a group of its own, so that Ctrl-C is not taken for a failure of the test.
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let descriptor = far_end.as_raw_fd();
        // SAFETY: both calls are safe between fork and exec, and `far_end` stays open until after the spawn.
        unsafe {
            command.pre_exec(move || {
                let failed = libc::dup2(descriptor, channel::DESCRIPTOR) < 0
                    || libc::fcntl(channel::DESCRIPTOR, libc::F_SETFD, 0) < 0;
                if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
            })
        };
        let channel = Channel::over(OwnedFd::from(socket.try_clone()?).into());
        Ok(Self { process: Some(Process::start(&mut command)?), socket, channel, log, _folder: folder })
    }

    /// The error is a trace.
    fn load(&mut self, built: &Built, settings: &Settings, file: &str) -> Result<Listing, String> {
        let stalled = |cause| format!("The module {cause} while it was loading.");
        self.exchange::<Result<(), String>>(Lane::Setup, &built.setup, Some(LOADING_TIME)).map_err(stalled)??;
        self.receive::<()>(Some(LOADING_TIME)).map_err(stalled)?;
        let orders = json!({
            "module": built.setup.bundles[0][0].name,
            "pattern": settings.pattern,
            "file": file,
            "shuffles": settings.seed.is_some(),
            "timeoutMs": settings.timeout.map(|time| time.as_millis() as u64),
        });
        let mut listing: Listing = self.exchange(Lane::Question, &orders, Some(LOADING_TIME)).map_err(stalled)?;
        listing.failure.take().map_or(Ok(listing), Err)
    }

    fn exchange<Reply: DeserializeOwned>(
        &mut self,
        lane: Lane,
        message: &impl Serialize,
        timeout: Option<Duration>,
    ) -> Result<Reply, String> {
        self.channel.write(lane, &serde_json::to_vec(message).map_err(|cause| format!("failed: {cause}"))?);
        self.receive(timeout)
    }

    /// After an error, which says what the test did, the host has ended.
    fn receive<Reply: DeserializeOwned>(&mut self, timeout: Option<Duration>) -> Result<Reply, String> {
        let read = || {
            self.socket.set_read_timeout(timeout)?;
            // Messages are for Vitest's driver.
            loop {
                let (lane, body) = self.channel.read()?;
                if lane != Lane::Message as u8 {
                    return Ok(serde_json::from_slice(&body)?);
                }
            }
        };
        read().map_err(|cause: io::Error| match (cause.kind(), self.process.take().map(Process::kill)) {
            (io::ErrorKind::WouldBlock, _) => format!("timed out after {} ms", timeout.unwrap_or_default().as_millis()),
            (io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset, Some(Ok(status))) => {
                format!("lost its solid-workerd process ({status})")
            }
            _ => format!("lost touch with its solid-workerd process ({cause})"),
        })
    }

    fn new_output(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        (&self.log).take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == MAX_OUTPUT_BYTES {
            self.log.seek(SeekFrom::End(0))?;
            bytes.extend(b"\n(The rest of this output is left out.)\n");
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        _ = self.process.take().map(Process::kill);
    }
}
