//! Finds objects that only their own alarms, reminders and sends keep waking. Pure policy: time comes in as an argument.
//!
//! A *streak* is such runs with no caller and no long gap between them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use solid_protocol::ObjectKey;

use super::counts::heaviest;
use crate::shard::ObjectAddress;

/// A job every ten minutes makes a streak, and one every quarter of an hour does not.
const MAX_GAP_MS: i64 = 12 * 60_000;
const REPORTED_RUNS: u64 = 1_000;
const REPORTED_AGE_MS: i64 = 60 * 60_000;
/// Past this, new streaks wait for room. The more often an object runs, the sooner it finds some.
const MAX_STREAKS: usize = 14_000;
const STORED_AGE_MS: i64 = 60_000;
const STORED_RUNS: u64 = 3;
const STORED_FOR_EACH_CLASS: usize = 3;
const STORING_INTERVAL_MS: i64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unattended {
    pub since_ms: i64,
    pub runs: u64,
    pub reported: bool,
}

struct Streak {
    name: Option<Arc<str>>,
    so_far: Unattended,
    last_run_ms: i64,
}

#[derive(Default)]
pub(super) struct AlarmLoops {
    streaks: FxHashMap<ObjectKey, Streak>,
    /// What the store has of them, so that a restart or a move does not begin them again.
    stored: FxHashMap<ObjectKey, Unattended>,
    next_storing_ms: i64,
}

impl AlarmLoops {
    pub fn note_run(&mut self, ObjectAddress { key, name }: &ObjectAddress, now_ms: i64) {
        if self.streaks.len() >= MAX_STREAKS && !self.streaks.contains_key(key) {
            return;
        }
        let fresh = Unattended { since_ms: now_ms, runs: 0, reported: false };
        let begin = || Streak { name: name.clone(), so_far: fresh, last_run_ms: now_ms };
        let Streak { so_far, last_run_ms, .. } = self.streaks.entry(*key).or_insert_with(begin);
        if now_ms - std::mem::replace(last_run_ms, now_ms) > MAX_GAP_MS {
            *so_far = fresh;
        }
        so_far.runs += 1;
        // Time in which no server ran makes no loop of a few runs.
        let has_lasted = (REPORTED_AGE_MS..=so_far.runs as i64 * MAX_GAP_MS).contains(&(now_ms - so_far.since_ms));
        if !so_far.reported && (so_far.runs >= REPORTED_RUNS || has_lasted) {
            so_far.reported = true;
            if self.stored.is_empty() {
                self.next_storing_ms = now_ms;
            }
        }
    }

    #[inline]
    pub fn note_caller(&mut self, key: &ObjectKey) {
        if !self.streaks.is_empty() {
            self.streaks.remove(key);
        }
    }

    pub fn of(&self, key: &ObjectKey) -> Option<Unattended> {
        self.streaks.get(key).map(|streak| streak.so_far)
    }

    pub fn end_lapsed(&mut self, now_ms: i64) {
        self.streaks.retain(|_, streak| now_ms - streak.last_run_ms <= MAX_GAP_MS);
    }

    pub fn reported(&self) -> impl Iterator<Item = (ObjectAddress, Unattended)> {
        let reported = self.streaks.iter().filter(|(_, streak)| streak.so_far.reported);
        reported.map(|(key, streak)| (ObjectAddress { key: *key, name: streak.name.clone() }, streak.so_far))
    }

    /// Takes up a streak from the store. Its next run decides whether it is reported.
    pub fn restore(&mut self, key: ObjectKey, name: Option<Arc<str>>, stored: Unattended, now_ms: i64) {
        self.stored.insert(key, stored);
        self.streaks
            .insert(key, Streak { name, so_far: Unattended { reported: false, ..stored }, last_run_ms: now_ms });
    }

    /// Leaves what is stored to the next owner.
    pub fn forget(&mut self, is_unwanted: impl Fn(&ObjectKey) -> bool) {
        self.streaks.retain(|key, _| !is_unwanted(key));
        self.stored.retain(|key, _| !is_unwanted(key));
    }

    /// What to store and what to delete, to have the oldest of each class there. Once reported, they seldom change.
    pub fn changes_to_store(&mut self, now_ms: i64) -> Vec<(ObjectAddress, Option<Unattended>)> {
        if now_ms < self.next_storing_ms {
            return Vec::new();
        }
        self.next_storing_ms = now_ms + STORING_INTERVAL_MS;
        let mut by_class = FxHashMap::<_, Vec<_>>::default();
        for (key, streak @ Streak { so_far, last_run_ms, .. }) in &self.streaks {
            let has_lasted = so_far.runs >= STORED_RUNS && last_run_ms - so_far.since_ms >= STORED_AGE_MS;
            if has_lasted || so_far.reported || self.stored.contains_key(key) {
                by_class.entry(key.namespace).or_default().push((*key, streak));
            }
        }
        // Of those that are as old as each other, the ones that are stored stay.
        let age = |(key, streak): &(ObjectKey, &Streak)| {
            (now_ms - streak.so_far.since_ms).max(0) as u64 * 2 + 1 + u64::from(self.stored.contains_key(key))
        };
        let oldest = by_class.into_values().flat_map(|class| heaviest(class.into_iter(), STORED_FOR_EACH_CLASS, age));
        let wanted: FxHashMap<_, _> = oldest.collect();
        let ended = self.stored.extract_if(|key, _| !wanted.contains_key(key));
        let mut changes: Vec<_> = ended.map(|(key, _)| (ObjectAddress { key, name: None }, None)).collect();
        for (key, Streak { name, so_far, .. }) in wanted {
            let is_current = |stored: &Unattended| {
                let most_runs = if stored.reported { stored.runs * 2 } else { stored.runs };
                stored.since_ms == so_far.since_ms && so_far.runs <= most_runs
            };
            if !self.stored.get(&key).is_some_and(is_current) {
                self.stored.insert(key, *so_far);
                changes.push((ObjectAddress { key, name: name.clone() }, Some(*so_far)));
            }
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::super::ledger::tests::key;
    use super::*;

    const MINUTE_MS: i64 = 60_000;

    fn object() -> ObjectAddress {
        ObjectAddress { key: key(1), name: None }
    }

    fn runs_until_reported(gap_ms: i64, called_every: i64) -> Option<i64> {
        let mut loops = AlarmLoops::default();
        (1..5_000).find(|run| {
            loops.note_run(&object(), run * gap_ms);
            if run % called_every == 0 {
                loops.note_caller(&key(1));
            }
            loops.reported().count() > 0
        })
    }

    #[test]
    fn fast_or_lasting_loops_are_reported_and_plain_jobs_are_not() {
        assert_eq!(runs_until_reported(1, i64::MAX), Some(1_000));
        assert_eq!(runs_until_reported(MINUTE_MS, i64::MAX), Some(61));
        assert_eq!(runs_until_reported(MINUTE_MS, 50), None);
        for minutes in [15, 60, 24 * 60] {
            assert_eq!(runs_until_reported(minutes * MINUTE_MS, i64::MAX), None);
        }
    }

    #[test]
    fn a_server_that_restarts_every_five_minutes_still_reports_after_an_hour() {
        let (mut loops, mut stored) = (AlarmLoops::default(), None);
        let reported = (0..100).find(|minute| {
            let now_ms = minute * MINUTE_MS;
            if minute % 5 == 0 {
                loops = AlarmLoops::default();
                stored.into_iter().for_each(|streak| loops.restore(key(1), None, streak, now_ms));
            }
            loops.note_run(&object(), now_ms);
            loops.changes_to_store(now_ms).into_iter().for_each(|(_, streak)| stored = streak);
            loops.reported().count() > 0
        });
        assert_eq!(reported, Some(60));
        loops.note_caller(&key(1));
        assert_eq!(loops.changes_to_store(100 * MINUTE_MS), [(object(), None)]);
    }
}
