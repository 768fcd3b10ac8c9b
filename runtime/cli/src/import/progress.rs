//! How far an import has come, and how long the rest will take, on standard error.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(2);

/// A source counts in units of its own, which should take about equally long.
#[derive(Default)]
pub struct Progress {
    expected: AtomicU64,
    done: AtomicU64,
}

impl Progress {
    pub fn expect(&self, more_units: u64) {
        self.expected.fetch_add(more_units, Relaxed);
    }

    pub fn advance(&self, units: u64) {
        self.done.fetch_add(units, Relaxed);
    }

    pub(super) fn shown_during<T>(&self, work: impl FnOnce() -> T) -> T {
        let (started, (working, ended)) = (Instant::now(), mpsc::channel::<()>());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    _ = writeln!(io::stderr(), "{}", self.line(started.elapsed().as_secs_f64()));
                }
            });
            let _working = working;
            work()
        })
    }

    fn line(&self, elapsed_seconds: f64) -> String {
        let (done, expected) = (self.done.load(Relaxed), self.expected.load(Relaxed));
        if done == 0 || done >= expected {
            return format!("Importing: {elapsed_seconds:.0} s so far");
        }
        let share = done as f64 / expected as f64;
        let left = match (elapsed_seconds / share - elapsed_seconds).ceil() as u64 {
            seconds @ ..120 => format!("{seconds} s"),
            seconds @ ..7200 => format!("{} min", seconds / 60),
            seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        };
        format!("Importing: {}%, about {left} left", (share * 100.0) as u32)
    }
}
