//! The processes that the command starts, and the folder that they write in. A signal leaves neither behind.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::stop;

/// For Vitest to restore the terminal and end its own processes.
const GRACE: Duration = Duration::from_secs(3);
const CHECK_INTERVAL: Duration = Duration::from_millis(10);

static SCRATCH: OnceLock<PathBuf> = OnceLock::new();
/// Those not yet waited for, whose ids therefore cannot belong to another process.
static RUNNING: Mutex<Vec<libc::pid_t>> = Mutex::new(Vec::new());

/// The run's temporary folder. From here on, a signal cleans up.
pub fn scratch_folder() -> io::Result<TempDir> {
    let scratch = tempfile::Builder::new().prefix("solid-test-").tempdir_in(std::env::temp_dir().canonicalize()?)?;
    _ = SCRATCH.set(scratch.path().to_owned());
    stop::on_each_signal(interrupt)?;
    Ok(scratch)
}

/// For threads that write in the temporary folder: `write` never overlaps with its removal.
pub fn unless_interrupted<Result>(write: impl FnOnce() -> Result) -> Result {
    let _running = RUNNING.lock();
    write()
}

fn interrupt() {
    // Held to the end, so that nothing new starts and no child's end is reported as a failure.
    let running = RUNNING.lock();
    let deadline = Instant::now() + GRACE;
    running.iter().for_each(|id| signal(*id, libc::SIGTERM));
    for id in running.iter() {
        while !has_ended(*id, libc::WNOHANG) {
            if Instant::now() > deadline {
                signal(*id, libc::SIGKILL);
            }
            std::thread::sleep(CHECK_INTERVAL);
        }
    }
    _ = std::fs::remove_dir_all(SCRATCH.get().map_or(Path::new(""), PathBuf::as_path));
    std::process::exit(stop::INTERRUPTED_EXIT_CODE);
}

fn signal(id: libc::pid_t, signal: libc::c_int) {
    // SAFETY: it takes no pointers, and `id` is that of a child which has not been waited for.
    unsafe { libc::kill(id, signal) };
}

/// Leaves the child to be waited for.
fn has_ended(id: libc::pid_t, options: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `siginfo_t`, and `waitid` writes only to that.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let failed = libc::waitid(libc::P_PID, id as _, &mut info, libc::WEXITED | libc::WNOWAIT | options) < 0;
        info.si_signo != 0 || (failed && io::Error::last_os_error().kind() != io::ErrorKind::Interrupted)
    }
}

pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut running = RUNNING.lock();
        let child = command.spawn()?;
        running.push(child.id() as _);
        Ok(Self(child))
    }

    pub fn wait(mut self) -> io::Result<ExitStatus> {
        let id = self.0.id() as _;
        while !has_ended(id, 0) {}
        RUNNING.lock().retain(|other| *other != id);
        self.0.wait()
    }

    pub fn kill(mut self) -> io::Result<ExitStatus> {
        self.0.kill()?;
        self.wait()
    }
}
