//! What objects use, and what is done about those that run away. `docs/runaways.md` has the rules.
//!
//! Each shard keeps its own plain integers. Every table here is bounded, and is skipped while it is empty.

mod alarm_loops;
mod board;
mod budgets;
mod counting;
mod counts;
mod crash_loops;
mod feed;
mod holds;
mod housekeeping;
mod ledger;
mod notes;
mod overview;
mod stopwatch;

use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;

use self::alarm_loops::AlarmLoops;
pub use self::alarm_loops::Unattended;
pub(super) use self::board::Board;
use self::budgets::Budgets;
pub use self::budgets::{Budget, Measure};
pub use self::counts::Counts;
pub use self::crash_loops::BackOff;
pub(super) use self::crash_loops::Crash;
use self::crash_loops::CrashLoops;
pub use self::feed::{Feed, FeedEvent, FeedKind, LogLevel};
pub use self::holds::Pause;
use self::holds::Paused;
use self::ledger::Ledger;
pub use self::overview::{
    BusyObject, ClassUsage, Example, ObjectLabel, ObjectUsage, Overview, PausedObject, Point, Report, ReportKind,
    Series,
};
use self::stopwatch::Stopwatch;

#[derive(Default)]
pub(super) struct Usage {
    thread: usize,
    /// As of the last housekeeping, so that a turn reads no clock.
    now_ms: i64,
    ledger: Ledger,
    stopwatch: Stopwatch,
    /// The object whose turn it is.
    running: Option<ObjectKey>,
    alarm_loops: AlarmLoops,
    crash_loops: CrashLoops,
    budgets: Budgets,
    paused: FxHashMap<ObjectKey, Paused>,
    /// How many more events go to the feed's backlog before the next housekeeping.
    backlog_allowance: u32,
    next_review_ms: i64,
}

impl Usage {
    pub fn new(thread: usize) -> Self {
        Self { thread, now_ms: crate::clock::now_ms(), ..Self::default() }
    }
}

/// A facet counts as its root.
fn root_of(key: ObjectKey) -> ObjectKey {
    ObjectKey { facet: 0, ..key }
}

/// As people say it, to the nearest unit below.
fn describe_duration(duration_ms: i64) -> String {
    let units = [(86_400_000, "days"), (3_600_000, "hours"), (60_000, "minutes"), (1_000, "seconds")];
    let (unit_ms, name) = units.into_iter().find(|(unit_ms, _)| duration_ms >= 2 * unit_ms).unwrap_or((1, "ms"));
    format!("{} {name}", duration_ms / unit_ms)
}
