//! The time that Workers code sees: dates, timers, alarms, idleness and SQLite's `now`.
//!
//! It is the system's until a test host or a debugger stops or moves it, and never goes back. Leases, checkpoints,
//! connections and the watchdog do not use it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

static IS_VIRTUAL: AtomicBool = AtomicBool::new(false);
static VIRTUAL: Mutex<Option<VirtualClock>> = Mutex::new(None);

/// The date derives from the instant, so that the two cannot drift apart.
struct VirtualClock {
    origin: Instant,
    origin_ms: i64,
    /// Since the origin, as of `running_since`.
    elapsed: Duration,
    running_since: Instant,
    stops: u32,
    /// Set by [`stop_timers`], after which the date no longer derives from the instant.
    has_system_date: bool,
}

impl VirtualClock {
    fn new(origin: Instant, origin_ms: i64) -> Self {
        Self { origin, origin_ms, elapsed: Duration::ZERO, running_since: origin, stops: 0, has_system_date: false }
    }

    fn elapsed_at(&self, real: Instant) -> Duration {
        if self.stops > 0 { self.elapsed } else { self.elapsed + real.saturating_duration_since(self.running_since) }
    }

    /// It stops at the end of a millisecond, so that moving it by a timer's delay always reaches that timer.
    fn stop(&mut self, real: Instant) {
        self.elapsed = Duration::from_millis(whole_ms(self.elapsed_at(real)));
        self.stops += 1;
    }

    fn resume(&mut self, real: Instant) {
        if self.stops > 0 {
            self.stops -= 1;
            self.running_since = real;
        }
    }
}

#[inline]
fn read<Reading>(read: impl FnOnce(&VirtualClock) -> Reading) -> Option<Reading> {
    if IS_VIRTUAL.load(Ordering::Relaxed) { VIRTUAL.lock().as_ref().map(read) } else { None }
}

fn change(change: impl FnOnce(&mut VirtualClock)) {
    change(VIRTUAL.lock().get_or_insert_with(|| VirtualClock::new(Instant::now(), system_ms())));
    IS_VIRTUAL.store(true, Ordering::Relaxed);
}

fn system_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// Rounded up.
pub fn whole_ms(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000) as u64
}

/// For a caller that has just read the system's clock as `real`.
#[inline]
pub fn at(real: Instant) -> Instant {
    read(|clock| clock.origin + clock.elapsed_at(real)).unwrap_or(real)
}

#[inline]
pub fn now() -> Instant {
    at(Instant::now())
}

/// Since 1970.
#[inline]
pub fn now_ms() -> i64 {
    let date_ms = |clock: &VirtualClock| {
        (!clock.has_system_date).then(|| clock.origin_ms + clock.elapsed_at(Instant::now()).as_millis() as i64)
    };
    read(date_ms).flatten().unwrap_or_else(system_ms)
}

/// How many calls of [`stop`] are in force.
#[inline]
pub fn stops() -> u32 {
    read(|clock| clock.stops).unwrap_or(0)
}

/// Until each call has been matched by one of [`resume`].
pub fn stop() {
    change(|clock| clock.stop(Instant::now()));
}

/// Like [`stop`], for a pause in a debugger: timers and idleness stand still, while dates and alarms stay the system's.
pub fn stop_timers() {
    change(|clock| clock.has_system_date = true);
    stop();
}

/// It runs on from the time that it shows.
pub fn resume() {
    change(|clock| clock.resume(Instant::now()));
}

pub fn advance(duration: Duration) {
    change(|clock| clock.elapsed += duration);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stands_at_a_whole_millisecond_until_every_stop_is_lifted() {
        let origin = Instant::now();
        let after = |microseconds| origin + Duration::from_micros(microseconds);
        let mut clock = VirtualClock::new(origin, 0);
        assert_eq!(clock.elapsed_at(after(1_200)), Duration::from_micros(1_200));
        clock.stop(after(1_200));
        clock.stop(after(5_500));
        clock.resume(after(7_000));
        assert_eq!(clock.elapsed_at(after(8_000)), Duration::from_millis(2));
        clock.resume(after(9_000));
        clock.resume(after(9_100));
        assert_eq!(clock.elapsed_at(after(9_300)), Duration::from_micros(2_300));
    }
}
