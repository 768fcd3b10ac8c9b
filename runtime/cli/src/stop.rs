//! How the process ends. Every acknowledged write is already durable, so ending at any moment loses nothing.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use tokio::signal::unix::{SignalKind, signal};

use crate::output::Problem;
use crate::server::Server;

/// How long requests under way may go on after the signal.
pub const REQUEST_GRACE: Duration = Duration::from_secs(2);
/// Past this, a thread is taken to be in code that never yields.
const THREAD_GRACE: Duration = Duration::from_secs(6);
/// Signals this close together are one: launchers such as npm pass on a Ctrl-C that the terminal also sends us.
const ECHO_TIME: Duration = Duration::from_millis(50);
const INTERRUPTED_EXIT_CODE: i32 = 130;
const PANICKED_EXIT_CODE: i32 = 101;

/// Without this, a thread's panic would leave a process that holds the port and answers nothing.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(PANICKED_EXIT_CODE);
    }));
}

/// Receives the first SIGINT, SIGTERM or SIGHUP. The second one ends the process.
pub fn catch_signals() -> io::Result<mpsc::Receiver<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut next = async move || {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hangup.recv() => {} }
    };
    let (first, received) = mpsc::channel();
    thread::Builder::new().name("signals".into()).spawn(move || {
        runtime.block_on(next());
        let echoes_end = Instant::now() + ECHO_TIME;
        _ = first.send(());
        while Instant::now() < echoes_end {
            runtime.block_on(next());
        }
        process::exit(INTERRUPTED_EXIT_CODE);
    })?;
    Ok(received)
}

/// Lets requests under way finish, then brings each object's file up to date.
pub fn stop_cleanly(server: Arc<Server>) -> Result<(), Problem> {
    tracing::info!("Stopping. Press Ctrl-C again to stop at once.");
    let (stopped, has_stopped) = mpsc::channel();
    let durability = server.durability.clone();
    thread::spawn(move || {
        server.host.stop();
        _ = stopped.send(());
    });
    if has_stopped.recv_timeout(THREAD_GRACE).is_err() {
        tracing::warn!("The Worker's code is still running, so its turn is abandoned.");
    }
    durability.shutdown().map_err(Problem::new)
}
