//! What is counted or timed as it happens. All else is read from its owner at each scrape.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntGauge, Registry};

const SECONDS: [f64; 16] =
    [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const COMMITS: [f64; 11] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 1024.0, 4096.0];
const STATUS_CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];

static METERS: OnceLock<Meters> = OnceLock::new();

#[inline]
pub fn meters() -> Option<&'static Meters> {
    METERS.get()
}

pub struct Meters {
    pub(crate) registry: Registry,
    /// By status class.
    request_seconds: [Histogram; 5],
    connections: IntGauge,
    websockets: IntGauge,
    heap_bytes: IntGauge,
    batch_seconds: Histogram,
    batch_commits: Histogram,
    failed_commits: IntCounter,
    pub checkpoint_seconds: Histogram,
    pub failed_checkpoints: IntCounter,
    pub forwarded_calls: IntCounter,
    pub received_calls: IntCounter,
}

pub(crate) fn register<Meter: Collector + Clone + 'static>(
    registry: &Registry,
    made: prometheus::Result<Meter>,
) -> Meter {
    let meter = made.expect("a metric's name is valid");
    registry.register(Box::new(meter.clone())).expect("each metric has a name of its own");
    meter
}

impl Meters {
    pub fn start() -> &'static Self {
        METERS.get_or_init(Self::new)
    }

    fn new() -> Self {
        let registry = Registry::new();
        let options = |name: &str, help: &str, buckets: &[f64]| HistogramOpts::new(name, help).buckets(buckets.into());
        let histogram = |name, help, buckets| register(&registry, Histogram::with_opts(options(name, help, buckets)));
        let gauge = |name: &str, help: &str| register(&registry, IntGauge::new(name, help));
        let counter = |name: &str, help: &str| register(&registry, IntCounter::new(name, help));
        let requests =
            options("solid_http_request_duration_seconds", "From a request's head to its response's head.", &SECONDS);
        let requests = register(&registry, HistogramVec::new(requests, &["status"]));
        Self {
            request_seconds: STATUS_CLASSES.map(|class| requests.with_label_values(&[class])),
            connections: gauge("solid_http_connections", "Open connections of clients, with their WebSockets."),
            websockets: gauge("solid_websockets", "Open WebSocket connections, from clients and to servers."),
            heap_bytes: gauge("solid_heap_bytes", "JavaScript heaps and buffers of all isolates, with their garbage."),
            batch_seconds: histogram(
                "solid_journal_batch_duration_seconds",
                "Time to make one batch of commits durable.",
                &SECONDS[..],
            ),
            batch_commits: histogram("solid_journal_batch_commits", "Commits in one batch.", &COMMITS[..]),
            failed_commits: counter("solid_commit_failures_total", "Commits that were not stored."),
            checkpoint_seconds: histogram(
                "solid_checkpoint_duration_seconds",
                "Time of each checkpoint that had something to fold.",
                &SECONDS[..],
            ),
            failed_checkpoints: counter(
                "solid_checkpoint_failures_total",
                "Checkpoints that failed, or left an object out.",
            ),
            forwarded_calls: counter("solid_cluster_forwarded_calls_total", "Calls sent to objects on other nodes."),
            received_calls: counter("solid_cluster_received_calls_total", "Calls that came from other nodes."),
            registry: registry.clone(),
        }
    }

    pub fn count_request(&self, status: u16, time: Duration) {
        self.request_seconds[usize::from(status / 100).clamp(1, STATUS_CLASSES.len()) - 1].observe(time.as_secs_f64());
    }

    pub fn count_batch(&self, commits: usize, failures: usize, time: Duration) {
        self.batch_commits.observe(commits as f64);
        self.batch_seconds.observe(time.as_secs_f64());
        self.failed_commits.inc_by(failures as u64);
    }
}

/// Defines a type of no size, each value of which counts in a gauge for as long as it lives.
macro_rules! counted_in {
    ($gauge:ident, $name:ident) => {
        pub struct $name(());

        impl $name {
            pub fn count() -> Self {
                meters().inspect(|meters| meters.$gauge.inc());
                Self(())
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                meters().inspect(|meters| meters.$gauge.dec());
            }
        }
    };
}

counted_in!(connections, OpenConnection);
counted_in!(websockets, OpenWebSocket);

/// One isolate's part of the heap's gauge.
#[derive(Default)]
pub struct HeapShare(Cell<i64>);

impl HeapShare {
    pub fn set(&self, bytes: usize) {
        if let Some(meters) = meters() {
            meters.heap_bytes.add(bytes as i64 - self.0.replace(bytes as i64));
        }
    }
}

impl Drop for HeapShare {
    fn drop(&mut self) {
        self.set(0);
    }
}
