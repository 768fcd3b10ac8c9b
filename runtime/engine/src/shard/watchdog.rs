//! One thread that samples each shard's CPU clock and the process's memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::inbox::Inbox;
use super::meter::{Excess, Meter};

/// So that a request is never stopped for a few samples that happened to fall on it.
const SAMPLES_PER_LIMIT: u32 = 20;
const MIN_INTERVAL: Duration = Duration::from_micros(500);
const MAX_INTERVAL: Duration = Duration::from_millis(100);
/// Freed memory takes a while to leave the process.
const EVICTION_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Watchdog {
    shards: Mutex<Vec<Watched>>,
    changed: Condvar,
}

struct Watched {
    meter: Weak<Meter>,
    inbox: Arc<Inbox>,
    clock: CpuClock,
    last_reading: Duration,
    interval: Duration,
}

impl Watchdog {
    /// Its thread ends with the last reference.
    pub fn start(max_memory_bytes: Option<u64>) -> std::io::Result<Arc<Self>> {
        let watchdog = Arc::new(Self { shards: Mutex::default(), changed: Condvar::new() });
        let weak = Arc::downgrade(&watchdog);
        std::thread::Builder::new().name("watchdog".into()).spawn(move || {
            let mut memory = MemoryWatch::open(max_memory_bytes);
            while let Some(watchdog) = weak.upgrade() {
                watchdog.sample(&mut memory);
            }
        })?;
        Ok(watchdog)
    }

    /// Watches the calling thread, often enough for a limit of `cpu_time`.
    pub fn watch(&self, meter: &Arc<Meter>, inbox: &Arc<Inbox>, cpu_time: Duration) {
        let (meter, clock) = (Arc::downgrade(meter), CpuClock::of_this_thread());
        let interval = (cpu_time / SAMPLES_PER_LIMIT).clamp(MIN_INTERVAL, MAX_INTERVAL);
        let mut shards = self.shards.lock();
        shards.retain(|shard| !shard.meter.ptr_eq(&meter));
        shards.push(Watched { meter, inbox: inbox.clone(), last_reading: clock.read(), clock, interval });
        self.changed.notify_one();
    }

    fn sample(&self, memory: &mut Option<MemoryWatch>) {
        let mut shards = self.shards.lock();
        let interval = shards.iter().map(|shard| shard.interval).fold(MAX_INTERVAL, Duration::min);
        self.changed.wait_for(&mut shards, interval);
        let shortage = memory.as_mut().and_then(MemoryWatch::sample).unwrap_or_default();
        for shard in shards.iter_mut() {
            let Some(meter) = shard.meter.upgrade() else { continue };
            if shortage.should_stop {
                meter.stop_long_turn(Excess::Memory);
            }
            if shortage.should_evict {
                meter.report_memory_pressure();
                shard.inbox.nudge();
            }
            let reading = shard.clock.read();
            meter.charge(reading.saturating_sub(shard.last_reading), interval);
            shard.last_reading = reading;
        }
    }
}

pub(super) struct CpuClock(libc::clockid_t);

impl CpuClock {
    #[cfg(target_os = "linux")]
    pub fn of_this_thread() -> Self {
        let mut clock = libc::CLOCK_MONOTONIC;
        // SAFETY: the thread is alive, being this one, and `clock` is there to be written.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self(clock)
    }

    /// Without a clock that another thread can read, a turn's wall time is the nearest thing.
    #[cfg(not(target_os = "linux"))]
    pub fn of_this_thread() -> Self {
        Self(libc::CLOCK_MONOTONIC)
    }

    /// Zero once the thread has ended.
    pub fn read(&self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is there to be written, and a clock that has gone is only an error.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

#[derive(Default)]
struct Shortage {
    should_evict: bool,
    should_stop: bool,
}

struct MemoryWatch {
    /// Kept open, so that it can be read when descriptors run out.
    statm: File,
    max_bytes: u64,
    last_bytes: u64,
    last_sample: Instant,
    last_eviction: Instant,
}

impl MemoryWatch {
    /// `None` on a system without `/proc`.
    fn open(max_bytes: Option<u64>) -> Option<Self> {
        let (statm, now) = (File::open("/proc/self/statm").ok()?, Instant::now());
        let max_bytes = max_bytes.unwrap_or_else(|| available_bytes() / 10 * 9);
        Some(Self { statm, max_bytes, last_bytes: 0, last_sample: now, last_eviction: now })
    }

    fn sample(&mut self) -> Option<Shortage> {
        let now = Instant::now();
        if now - self.last_sample < MAX_INTERVAL / 2 {
            return None;
        }
        let mut text = [0; 128];
        let length = self.statm.read_at(&mut text, 0).ok()?;
        let resident_pages: u64 = str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
        let bytes = resident_pages * system_value(libc::_SC_PAGESIZE);
        let should_evict = bytes > self.max_bytes / 10 * 8 && now - self.last_eviction >= EVICTION_PAUSE;
        let should_stop = bytes > self.max_bytes.max(self.last_bytes);
        (self.last_sample, self.last_bytes) = (now, bytes);
        if should_evict {
            self.last_eviction = now;
        }
        Some(Shortage { should_evict, should_stop })
    }
}

/// The machine's memory, or the tightest limit of this process's control group and those above it.
fn available_bytes() -> u64 {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let limits = std::path::Path::new(group).ancestors().filter_map(|group| {
        std::fs::read_to_string(format!("/sys/fs/cgroup/{}/memory.max", group.display())).ok()?.trim().parse().ok()
    });
    limits.fold(system_value(libc::_SC_PHYS_PAGES).saturating_mul(system_value(libc::_SC_PAGESIZE)), u64::min)
}

fn system_value(name: libc::c_int) -> u64 {
    // SAFETY: it takes no pointer and has no precondition.
    unsafe { libc::sysconf(name) as u64 }
}
