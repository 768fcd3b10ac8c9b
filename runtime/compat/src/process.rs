//! A server's process, in a group of its own that ends when it is dropped, or when this process ends in any way.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub const POLL_INTERVAL: Duration = Duration::from_millis(20);
const READ_OUTPUT_BYTES: u64 = 64 << 10;
/// Kills the group once our end of its standard input closes. Until then it also keeps the group's id from reuse.
const WATCHDOG: &str = "exec 3<&0 </dev/null; (trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) & exec 3<&-";

/// The groups that are running, or `None` after an interrupt.
static GROUPS: Mutex<Option<Vec<libc::pid_t>>> = Mutex::new(Some(Vec::new()));

/// Kills every server and lets no other start, so that the run cleans up and fails.
pub fn interrupt() {
    let mut groups = GROUPS.lock();
    groups.take().into_iter().flatten().for_each(|group| send(-group, libc::SIGKILL));
}

pub fn check_interrupt() -> io::Result<()> {
    GROUPS.lock().as_ref().map(drop).ok_or_else(interrupted)
}

fn interrupted() -> io::Error {
    io::Error::new(io::ErrorKind::Interrupted, "Interrupted")
}

fn send(target: libc::pid_t, signal: libc::c_int) {
    // SAFETY: it takes no pointers.
    unsafe { libc::kill(target, signal) };
}

/// Runs a line of shell, with the arguments that are added later.
pub fn shell_command(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    // With the trap, the shell outlasts a command that is stopping.
    command.args(["-c", &format!("{WATCHDOG}\ntrap : TERM\n{} \"$@\"", line.trim()), "sh"]);
    command
}

/// The program takes the shell's place, and so gets the signals.
pub fn program_command(program: &OsStr) -> Command {
    let mut command = shell_command("exec");
    command.arg(program);
    command
}

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// `command` is from one of the functions above.
    pub fn spawn(mut command: Command, log: &Path) -> io::Result<Self> {
        let output = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output);
        // A session of its own is a group too, and keeps it from the user's terminal.
        // SAFETY: `setsid` is safe to call between fork and exec, and nothing here allocates.
        unsafe { command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }) };
        let mut groups = GROUPS.lock();
        let groups = groups.as_mut().ok_or_else(interrupted)?;
        let process = Self { child: command.spawn()?, log: log.into() };
        groups.push(process.id());
        Ok(process)
    }

    fn id(&self) -> libc::pid_t {
        self.child.id() as libc::pid_t
    }

    /// Only for a process that `has_ended` has not found to be gone.
    pub fn signal(&self, signal: libc::c_int) {
        send(self.id(), signal);
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Lets it remove its own temporary files.
    pub fn ask_to_stop(&mut self, grace: Duration) {
        send(-self.id(), libc::SIGTERM);
        let deadline = Instant::now() + grace;
        while !self.has_ended() && Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// The end of what it has printed.
    pub fn output(&self) -> String {
        let mut bytes = Vec::new();
        let read = File::open(&self.log).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(READ_OUTPUT_BYTES)))?;
            file.take(READ_OUTPUT_BYTES).read_to_end(&mut bytes)
        });
        read.map_or_else(|error| format!("its log cannot be read: {error}"), |_| String::from_utf8_lossy(&bytes).into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(groups) = &mut *GROUPS.lock() {
            groups.retain(|group| *group != self.id());
            send(-self.id(), libc::SIGKILL);
        }
        _ = self.child.wait();
    }
}
