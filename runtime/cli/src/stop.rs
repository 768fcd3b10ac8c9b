//! How the process ends. Every acknowledged write is already durable, so ending at any moment loses nothing.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use tokio::signal::unix::{SignalKind, signal};

use crate::output::Problem;
use crate::server::Server;

/// This long after the grace, a thread is taken to be in code that never yields.
const THREAD_GRACE: Duration = Duration::from_secs(4);
const LEASE_CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// Lets the callers of objects hear of their failure.
const LOST_LEASE_PAUSE: Duration = Duration::from_millis(250);
/// Signals this close together are one: launchers such as npm pass on a Ctrl-C that the terminal also sends us.
const ECHO_TIME: Duration = Duration::from_millis(50);
pub const INTERRUPTED_EXIT_CODE: i32 = 130;
const PANICKED_EXIT_CODE: i32 = 101;

static IS_ASKED: AtomicBool = AtomicBool::new(false);

/// Whether the signal to stop has come.
pub fn is_asked() -> bool {
    IS_ASKED.load(Ordering::Relaxed)
}

/// Without this, a thread's panic would leave a process that holds the port and answers nothing.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(PANICKED_EXIT_CODE);
    }));
}

/// Receives the first SIGINT or SIGTERM. The second one ends the process. SIGHUP is one more of them, unless there is
/// `on_hangup` to tell.
pub fn catch_signals(on_hangup: Option<mpsc::SyncSender<()>>) -> io::Result<mpsc::Receiver<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut next = async move || {
        loop {
            tokio::select! { _ = interrupt.recv() => return, _ = terminate.recv() => return, _ = hangup.recv() => {} }
            let Some(on_hangup) = &on_hangup else { return };
            _ = on_hangup.try_send(());
        }
    };
    let (first, received) = mpsc::channel();
    thread::Builder::new().name("signals".into()).spawn(move || {
        runtime.block_on(next());
        let echoes_end = Instant::now() + ECHO_TIME;
        IS_ASKED.store(true, Ordering::Relaxed);
        _ = first.send(());
        while Instant::now() < echoes_end {
            runtime.block_on(next());
        }
        process::exit(INTERRUPTED_EXIT_CODE);
    })?;
    Ok(received)
}

/// SIGINT, SIGTERM and SIGHUP no longer end the process, for a command that must clean up however often they come.
pub fn on_each_signal(react: fn()) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _entered = runtime.enter();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        runtime.spawn(async move {
            while signals.recv().await.is_some() {
                react();
            }
        });
    }
    thread::Builder::new().name("signals".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(())
}

/// Waits for the signal, gives work under way `grace` to finish, then brings each object's file up to date. Fails
/// instead if the process can no longer answer for its objects, so that whatever runs it starts another.
pub fn stop_when_asked(server: Arc<Server>, signal: &mpsc::Receiver<()>, grace: Duration) -> Result<(), Problem> {
    while signal.recv_timeout(LEASE_CHECK_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
        // A node of a cluster joins again by itself.
        if server.cluster.is_none() && !server.durability.lease().is_live() {
            thread::sleep(LOST_LEASE_PAUSE);
            return Err(Problem::new(
                "Stopping, because the state folder can be neither written nor read. Check its disk, then start again.",
            ));
        }
    }
    tracing::info!("Stopping. Press Ctrl-C again to stop at once.");
    let (stopped, has_stopped) = mpsc::channel();
    server.hand_over();
    let stopping = server.clone();
    thread::spawn(move || {
        stopping.host.stop(grace);
        _ = stopped.send(());
    });
    if has_stopped.recv_timeout(grace + THREAD_GRACE).is_err() {
        tracing::warn!("The Worker's code is still running, so its turn is abandoned.");
    }
    server.close()
}
