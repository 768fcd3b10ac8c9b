//! When an object that keeps crashing may start again. Pure policy: time comes in as an argument.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use solid_protocol::{Failure, ObjectKey};

use crate::shard::ObjectAddress;

/// More than an alarm's retries, or a durable handler's starts.
const FREE_FAILURES: u64 = 10;
const FIRST_WAIT_MS: i64 = 1_000;
const MAX_WAIT_MS: i64 = 300_000;
const MAX_LOOPS: usize = 14_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::shard) enum Crash {
    /// The instance ended itself before any caller reached it. An abort that a caller asked for is no crash.
    Uncalled,
    /// It passed the CPU or memory limit, which resets its whole isolate.
    Excess,
}

struct Rules {
    /// Failures in a shorter time than this are free, so that a test may fail many times and then succeed.
    free_ms: i64,
    /// The loop is over when it has had this long to fail and has not.
    calm_ms: i64,
    /// A caller is to notice soon when the cause has gone.
    max_call_wait_ms: i64,
}

impl Crash {
    fn rules(self) -> Rules {
        match self {
            Self::Uncalled => Rules { free_ms: 5_000, calm_ms: 5_000, max_call_wait_ms: 2_000 },
            Self::Excess => Rules { free_ms: 0, calm_ms: 90_000, max_call_wait_ms: 60_000 },
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackOff {
    pub failures: u64,
    pub since_ms: i64,
    /// When its alarms may run again.
    pub until_ms: i64,
    pub cause: String,
}

struct Loop {
    name: Option<Arc<str>>,
    worst: Crash,
    cause: Failure,
    failures: u64,
    since_ms: i64,
    failed_ms: i64,
    wait_ms: i64,
    holds_alarms: bool,
}

impl Loop {
    fn back_off(&self) -> Option<BackOff> {
        let &Self { failures, since_ms, failed_ms, wait_ms, .. } = self;
        let describe = || self.cause.description.chars().take(500).collect();
        (wait_ms > 0).then(|| BackOff { failures, since_ms, until_ms: failed_ms + wait_ms, cause: describe() })
    }

    fn is_over(&self, now_ms: i64) -> bool {
        now_ms - self.failed_ms - self.wait_ms >= self.worst.rules().calm_ms
    }
}

#[derive(Default)]
pub(super) struct CrashLoops {
    loops: FxHashMap<ObjectKey, Loop>,
    /// Those whose alarms were held until a caller got through.
    recovered: Vec<ObjectKey>,
}

impl CrashLoops {
    pub fn note(&mut self, ObjectAddress { key, name }: ObjectAddress, crash: Crash, cause: Failure, now_ms: i64) {
        let earlier = self.loops.remove(&key);
        let (worst, failures, since_ms, last_wait_ms) = match earlier {
            Some(Loop { worst: Crash::Excess, failures, since_ms, wait_ms, .. }) => {
                (Crash::Excess, failures + 1, since_ms, wait_ms)
            }
            Some(Loop { failures, since_ms, wait_ms, .. }) => (crash, failures + 1, since_ms, wait_ms),
            None if self.loops.len() >= MAX_LOOPS => return,
            None => (crash, 1, now_ms, 0),
        };
        let holds_alarms = failures >= FREE_FAILURES && now_ms - since_ms >= worst.rules().free_ms;
        let wait_ms = if holds_alarms { (last_wait_ms * 2).clamp(FIRST_WAIT_MS, MAX_WAIT_MS) } else { 0 };
        self.loops
            .insert(key, Loop { name, worst, cause, failures, since_ms, failed_ms: now_ms, wait_ms, holds_alarms });
    }

    /// A caller has got past the constructor.
    #[inline]
    pub fn note_caller(&mut self, key: &ObjectKey) {
        if !self.loops.is_empty() && self.loops.get(key).is_some_and(|it| it.worst == Crash::Uncalled) {
            self.forgive(key);
        }
    }

    pub fn forgive(&mut self, key: &ObjectKey) {
        if self.loops.remove(key).is_some_and(|it| it.holds_alarms) {
            self.recovered.push(*key);
        }
    }

    pub fn holds_alarms(&self, key: &ObjectKey) -> bool {
        !self.loops.is_empty() && self.loops.get(key).is_some_and(|it| it.holds_alarms)
    }

    /// What a call gets in place of starting the object: the same as the last one that did.
    #[inline]
    pub fn refusal(&self, key: &ObjectKey, now_ms: impl FnOnce() -> i64) -> Option<&Failure> {
        let found = self.loops.get(key).filter(|it| it.holds_alarms)?;
        (now_ms() - found.failed_ms < found.wait_ms.min(found.worst.rules().max_call_wait_ms)).then_some(&found.cause)
    }

    /// Returns the objects whose alarms may now run again.
    pub fn review(&mut self, now_ms: i64) -> Vec<ObjectKey> {
        self.loops.retain(|key, it| {
            if it.holds_alarms && now_ms >= it.failed_ms + it.wait_ms {
                it.holds_alarms = false;
                self.recovered.push(*key);
            }
            !it.is_over(now_ms)
        });
        std::mem::take(&mut self.recovered)
    }

    pub fn of(&self, key: &ObjectKey) -> Option<BackOff> {
        self.loops.get(key)?.back_off()
    }

    pub fn reported(&self) -> impl Iterator<Item = (ObjectAddress, BackOff)> {
        let address = |key: &ObjectKey, it: &Loop| ObjectAddress { key: *key, name: it.name.clone() };
        self.loops.iter().filter_map(move |(key, it)| it.back_off().map(|back_off| (address(key, it), back_off)))
    }

    pub fn forget(&mut self, is_unwanted: impl Fn(&ObjectKey) -> bool) {
        self.loops.retain(|key, _| !is_unwanted(key));
    }
}

#[cfg(test)]
mod tests {
    use super::super::ledger::tests::key;
    use super::*;

    /// The wait after each of 22 crashes, which come `gap_ms` after the object may start.
    fn waits_s(loops: &mut CrashLoops, crash: Crash, gap_ms: i64) -> Vec<i64> {
        let mut now_ms = 0;
        let fail = |_| {
            now_ms += gap_ms;
            loops.review(now_ms);
            loops.note(ObjectAddress { key: key(1), name: None }, crash, Failure::error("no"), now_ms);
            let wait_ms = loops.of(&key(1)).map_or(0, |back_off| back_off.until_ms - now_ms);
            now_ms += wait_ms;
            wait_ms / 1_000
        };
        (0..22).map(fail).collect()
    }

    #[test]
    fn waits_double_from_the_tenth_failure_and_a_caller_ends_only_the_cheap_kind() {
        for (crash, gap_ms) in [(Crash::Excess, 1), (Crash::Uncalled, 1_000)] {
            let mut loops = CrashLoops::default();
            let waits = waits_s(&mut loops, crash, gap_ms);
            assert_eq!(waits, [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300, 300]);
            loops.note_caller(&key(1));
            assert_eq!(loops.holds_alarms(&key(1)), crash == Crash::Excess);
        }
    }

    #[test]
    fn a_burst_of_failures_and_an_abort_now_and_then_cost_nothing() {
        assert_eq!(waits_s(&mut CrashLoops::default(), Crash::Uncalled, 10), [0; 22]);
        assert_eq!(waits_s(&mut CrashLoops::default(), Crash::Uncalled, 5_000), [0; 22]);
    }
}
