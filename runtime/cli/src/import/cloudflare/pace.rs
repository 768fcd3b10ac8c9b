//! Spaces the requests of all threads, so that no five minutes hold more than the account may send.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, RETRY_AFTER};

/// Cloudflare's window, and how long it blocks a user who has sent too much.
pub const WINDOW: Duration = Duration::from_secs(300);
/// No reply makes the import wait for longer.
const MAX_PAUSE: Duration = Duration::from_secs(900);
/// This part of a window's requests may go at once, so that a small import never waits.
const BURST_DIVISOR: u32 = 12;

pub struct Pace {
    interval: Duration,
    burst: Duration,
    /// As many requests may be on their way that the API has not counted yet.
    in_flight: u64,
    times: Mutex<Times>,
}

struct Times {
    /// When the next request would go if there were no burst.
    due: Instant,
    paused_until: Instant,
}

impl Pace {
    pub fn new(requests_per_window: u32, in_flight: usize) -> Self {
        let burst_requests = requests_per_window / BURST_DIVISOR;
        let interval = WINDOW / (requests_per_window - burst_requests);
        let burst = interval * burst_requests.saturating_sub(1);
        let now = Instant::now();
        Self { interval, burst, in_flight: in_flight as u64, times: Mutex::new(Times { due: now, paused_until: now }) }
    }

    pub fn wait_for_turn(&self) {
        loop {
            let (mut times, now) = (self.times.lock(), Instant::now());
            let early = times.due.saturating_duration_since(now + self.burst);
            let wait = early.max(times.paused_until.saturating_duration_since(now));
            if wait.is_zero() {
                times.due = times.due.max(now) + self.interval;
                return;
            }
            drop(times);
            std::thread::sleep(wait);
        }
    }

    /// Holds every thread's requests back.
    pub fn pause(&self, length: Duration) {
        let (mut times, now) = (self.times.lock(), Instant::now());
        if times.paused_until <= now && !length.is_zero() {
            tracing::warn!("Waiting {} s for Cloudflare's rate limit.", length.as_secs_f64().ceil());
        }
        times.paused_until = times.paused_until.max(now + length);
    }

    /// The limit is shared with the user's other tools. `Ratelimit: "default";r=50;t=30` says what is left of it.
    pub fn heed(&self, headers: &HeaderMap) {
        let lists = headers.get_all("ratelimit").into_iter().filter_map(|list| list.to_str().ok());
        for limit in lists.flat_map(|list| list.split(',')) {
            let number = |prefix| limit.split(';').find_map(|it| it.trim().strip_prefix(prefix)?.parse::<u64>().ok());
            if let Some((remaining, reset_seconds)) = number("r=").zip(number("t="))
                && remaining <= self.in_flight
            {
                self.pause(Duration::from_secs(reset_seconds).min(MAX_PAUSE));
            }
        }
    }
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(MAX_PAUSE))
}
