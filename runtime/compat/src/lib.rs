//! Runs probes against real server processes, and judges what they answer.
//!
//! An area is a Wrangler project whose Worker lists its probes at `/`, and runs one at `/<name>`. Every process, folder
//! and schema that a run makes belongs to a value that removes it when dropped.

mod client;
mod json;
mod launch;
mod process;
mod self_check;
mod suite;
mod verdict;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

pub use launch::{Launcher, Runtime};
pub use process::interrupt;
pub use self_check::{Check, self_check};
pub use suite::{Area, SELF_CHECK, Suite};
pub use verdict::{AreaReport, Counts, Disagreement, Outcome, ProbeReport};

use crate::client::Answer;

/// What each probe answered, in the order of the list, or why the server did not start.
type Observed = Result<Vec<(String, Answer)>, Vec<String>>;

pub struct Plan {
    pub here: Runtime,
    pub other: Option<Runtime>,
    /// Write what `other` answers, or else what `here` does, in place of judging it.
    pub records: bool,
    /// Known differences fail too.
    pub is_strict: bool,
    pub areas_at_once: usize,
    pub probes_at_once: usize,
    pub probe_timeout: Duration,
}

impl Plan {
    /// `on_report` hears of each area as it ends.
    pub fn run(
        &self,
        launcher: &Launcher,
        areas: &[Area],
        on_report: impl Fn(&AreaReport) + Sync,
    ) -> io::Result<Vec<AreaReport>> {
        try_in_parallel(areas, self.areas_at_once, |area| self.run_area(launcher, area).inspect(&on_report))
    }

    fn run_area(&self, launcher: &Launcher, area: &Area) -> io::Result<AreaReport> {
        if self.records {
            return verdict::record(area, self.observe(launcher, self.other.as_ref().unwrap_or(&self.here), area)?);
        }
        let (expected, known) = (area.expected()?, area.known_differences(&self.here)?);
        let here = self.observe(launcher, &self.here, area)?;
        let other = self.other.as_ref().map(|other| self.observe(launcher, other, area)).transpose()?;
        Ok(verdict::Evidence { expected, known, here, other }.judge(&area.name, self.is_strict))
    }

    fn observe(&self, launcher: &Launcher, runtime: &Runtime, area: &Area) -> io::Result<Observed> {
        let mut deployment = launcher.deploy(runtime, area)?;
        let observed = deployment.wait_for_list().map(|(url, names)| {
            let ask = |name: &String| (name.clone(), launcher.client.get(&format!("{url}/{name}"), self.probe_timeout));
            map_in_parallel(&names, self.probes_at_once, ask)
        });
        deployment.close()?;
        // What a server answers while it is being killed must be neither judged nor recorded.
        process::check_interrupt()?;
        Ok(observed)
    }
}

/// The first error interrupts the rest.
fn try_in_parallel<T: Sync, R: Send>(
    items: &[T],
    at_once: usize,
    work: impl Fn(&T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let mut results = map_in_parallel(items, at_once, |item| work(item).inspect_err(|_| interrupt()));
    // So that a cause is reported, and not the interruption that it led to.
    results.sort_by_key(|result| result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted));
    results.into_iter().collect()
}

/// Keeps the order of `items`.
fn map_in_parallel<'a, T: Sync, R: Send>(items: &'a [T], at_once: usize, work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), parking_lot::Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for _ in 0..at_once.min(items.len()) {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(result) = items.get(index).map(&work) else { break };
                    results.lock().push((index, result));
                }
            });
        }
    });
    let mut results = results.into_inner();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
