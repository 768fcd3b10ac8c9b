//! Counts down the CPU time of one thread's running turn, and stops the turn when it passes a limit.
//!
//! The thread reads no clock: it publishes the turn's allowance in one word, which the watchdog draws down. A stop
//! changes that same word, so it lands on the turn that earned it or not at all.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;

// Any other value is a running turn's allowance in microseconds, perhaps with `SAMPLED`.
const IDLE: u64 = 0;
const STOPPED: u64 = u64::MAX;
/// The watchdog has seen this turn before.
const SAMPLED: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Cpu,
    Memory,
}

/// Asks a guest, from any thread, to look at [`Meter::is_stopped`]. Returns whether the guest still exists.
type Alert = Box<dyn Fn() -> bool + Send>;

#[derive(Default)]
pub struct Meter {
    turn: AtomicU64,
    /// Set from a stop until the turn has ended. SQLite watches it.
    pub(super) interrupt: Arc<AtomicBool>,
    is_short_of_memory: AtomicBool,
    stop: Mutex<Stop>,
}

#[derive(Default)]
struct Stop {
    excess: Option<Excess>,
    alerts: Vec<Alert>,
}

pub(super) fn microseconds(time: Duration) -> u64 {
    time.as_micros().min((SAMPLED / 2).into()) as u64
}

impl Meter {
    /// Runs code that belongs to no context, as a turn with its own allowance.
    pub fn measure<R>(&self, allowance: Duration, run: impl FnOnce() -> R) -> Result<R, Excess> {
        self.begin(microseconds(allowance));
        let result = run();
        self.end().map(|_| result)
    }

    pub(super) fn begin(&self, allowance_us: u64) {
        self.turn.store(allowance_us.max(1), Release);
    }

    /// Returns what is left of the allowance.
    pub(super) fn end(&self) -> Result<u64, Excess> {
        let turn = self.turn.swap(IDLE, AcqRel);
        if turn != STOPPED {
            return Ok(turn & !SAMPLED);
        }
        let mut stop = self.stop.lock();
        self.interrupt.store(false, Relaxed);
        Err(stop.excess.take().expect("a stop is made under the lock"))
    }

    /// Gives the running turn a new allowance, unless it has been stopped. Only for the meter's own thread.
    pub fn renew(&self, allowance: Duration) {
        let renew = |turn| (turn != IDLE && turn != STOPPED).then(|| microseconds(allowance).max(1));
        _ = self.turn.fetch_update(AcqRel, Acquire, renew);
    }

    pub fn add_alert(&self, alert: impl Fn() -> bool + Send + 'static) {
        let alerts = &mut self.stop.lock().alerts;
        alerts.retain(|alert| alert());
        alerts.push(Box::new(alert));
    }

    pub fn is_stopped(&self) -> bool {
        self.interrupt.load(Relaxed)
    }

    pub(super) fn excess(&self) -> Option<Excess> {
        if self.is_stopped() { self.stop.lock().excess } else { None }
    }

    /// Stops the running turn, if there is one. Only for the meter's own thread.
    pub fn stop(&self, excess: Excess) {
        self.update(excess, |_| STOPPED);
    }

    /// Has the shard evict some idle objects after its next turn.
    pub fn report_memory_pressure(&self) {
        self.is_short_of_memory.store(true, Relaxed);
    }

    pub(super) fn take_memory_pressure(&self) -> bool {
        self.is_short_of_memory.load(Relaxed) && self.is_short_of_memory.swap(false, Relaxed)
    }

    /// Charges the running turn for the thread's time since the last sample. Earlier turns may have used some of that,
    /// so a turn that is new to the watchdog pays for one `interval` at most.
    pub(super) fn charge(&self, used: Duration, interval: Duration) {
        self.update(Excess::Cpu, |turn| {
            let cost_us = microseconds(if turn & SAMPLED == 0 { used.min(interval) } else { used });
            match (turn & !SAMPLED).saturating_sub(cost_us) {
                0 => STOPPED,
                left_us => left_us | SAMPLED,
            }
        });
    }

    /// Stops the running turn only if it was already running at the last sample.
    pub(super) fn stop_long_turn(&self, excess: Excess) {
        self.update(excess, |turn| if turn & SAMPLED == 0 { turn } else { STOPPED });
    }

    fn update(&self, excess: Excess, next: impl Fn(u64) -> u64) {
        let mut stop = self.stop.lock();
        let advance = |turn| (turn != IDLE).then(|| if turn == STOPPED { STOPPED } else { next(turn) });
        if self.turn.fetch_update(AcqRel, Acquire, advance).ok().and_then(advance) == Some(STOPPED) {
            stop.excess.get_or_insert(excess);
            self.interrupt.store(true, Release);
            // Again at each sample, in case the guest took the first for the end of something else.
            stop.alerts.retain(|alert| alert());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_micros(10);

    #[test]
    fn a_turn_pays_in_full_only_for_time_that_must_have_been_its_own() {
        let meter = Meter::default();
        meter.begin(1000);
        meter.charge(Duration::from_secs(5), INTERVAL);
        meter.charge(Duration::from_micros(90), INTERVAL);
        assert_eq!(meter.end(), Ok(900));
    }

    #[test]
    fn a_stop_ends_with_its_turn() {
        let meter = Meter::default();
        meter.begin(10);
        meter.charge(INTERVAL, INTERVAL);
        meter.stop(Excess::Memory);
        assert!(meter.is_stopped());
        assert_eq!(meter.end(), Err(Excess::Cpu));
        meter.stop(Excess::Memory);
        meter.charge(INTERVAL, INTERVAL);
        assert!(!meter.is_stopped());
        assert_eq!(meter.measure(INTERVAL, || meter.stop_long_turn(Excess::Memory)), Ok(()));
    }
}
