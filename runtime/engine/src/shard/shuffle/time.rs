//! Moves the stopped clock for a shuffle.
//!
//! The test runner's timers, such as those of `vi.waitFor`, run on the time that is moved from here and not in real time,
//! or they would fire at another point in each run. They go on when a test stops the clock, and ignore how it moves it.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use crate::clock;
use crate::shard::inbox::Mail;
use crate::shard::{Handle, Shard};

/// How soon a shard looks again, when it could not move the clock on time.
const RECHECK: Duration = Duration::from_millis(2);

pub(super) struct Time {
    passed_ms: u64,
    /// By `passed_ms`. Cancelled ones stay for a while.
    runner_timers: BTreeSet<(u64, Handle)>,
    /// Timers from before the test, such as the one by which Vitest reports progress, and the runner's timers that they
    /// set. They depend on earlier tests, so no choice may depend on them.
    bystanders: FxHashSet<Handle>,
    is_bystander_running: bool,
    moved_at: Instant,
}

/// The shuffle's own stop is the first.
fn is_clock_ours() -> bool {
    clock::stops() == 1
}

impl Time {
    pub fn stopped() -> Self {
        clock::stop();
        Self {
            passed_ms: 0,
            runner_timers: BTreeSet::new(),
            bystanders: FxHashSet::default(),
            is_bystander_running: false,
            moved_at: Instant::now(),
        }
    }

    pub fn begin_test(&mut self, shard: &Shard) {
        self.runner_timers.retain(|(_, handle)| shard.slots.contains_key(handle));
        self.bystanders = self.runner_timers.iter().map(|(_, handle)| *handle).collect();
        self.bystanders.extend(shard.timers.iter().map(|(_, handle)| *handle));
        self.is_bystander_running = false;
    }

    pub fn begin_pass(&mut self, mail: &mut VecDeque<Mail>) {
        self.is_bystander_running = false;
        while let Some(&(due_ms, handle)) = self.runner_timers.first()
            && due_ms <= self.passed_ms
        {
            self.runner_timers.pop_first();
            mail.push_back(Mail::Ring(handle));
        }
    }

    pub fn is_bystander(&self, handle: Handle) -> bool {
        self.bystanders.contains(&handle)
    }

    pub fn note_ring(&mut self, handle: Handle) {
        self.is_bystander_running = self.bystanders.remove(&handle);
    }

    /// Or alarm, unless that is due already. Bystanders do not count.
    pub fn next_timer_ms(&self, shard: &Shard) -> Option<u64> {
        self.next_ms(shard, |handle| !self.is_bystander(handle))
    }

    fn next_ms(&self, shard: &Shard, counts: impl Fn(Handle) -> bool) -> Option<u64> {
        let runner = self.runner_timers.iter().find(|(_, handle)| shard.slots.contains_key(handle) && counts(*handle));
        let timer = shard.timers.iter().find(|(_, handle)| counts(*handle));
        let timer = timer.map(|(due, _)| clock::whole_ms(due.saturating_duration_since(clock::now())));
        let alarm = shard.alarms.next_due_ms().and_then(|due_ms| u64::try_from(due_ms - clock::now_ms()).ok());
        let on_clock = timer.into_iter().chain(alarm).filter(|wait_ms| *wait_ms > 0 && is_clock_ours());
        on_clock.chain(runner.map(|(due_ms, _)| due_ms.saturating_sub(self.passed_ms))).min()
    }

    pub fn pass(&mut self, time_ms: u64) {
        self.passed_ms += time_ms;
        if is_clock_ours() {
            clock::advance(Duration::from_millis(time_ms));
        }
        self.restart_pacing();
    }

    pub fn restart_pacing(&mut self) {
        self.moved_at = Instant::now();
    }

    /// Moves to the next timer once that much real time has gone by, since the network may answer first.
    pub fn pass_at_real_pace(&mut self, shard: &Shard) -> bool {
        let has_elapsed = |wait_ms: &u64| self.moved_at.elapsed() >= Duration::from_millis(*wait_ms);
        self.next_ms(shard, |_| true).filter(has_elapsed).map(|wait_ms| self.pass(wait_ms)).is_some()
    }
}

impl Shard {
    /// Returns whether there is a shuffle, which then rings `handle`.
    pub(in crate::shard) fn shuffle_runner_timer(&mut self, handle: Handle, delay: Duration) -> bool {
        let Some(time) = self.shuffle.as_mut().map(|shuffle| &mut shuffle.time) else { return false };
        time.runner_timers.insert((time.passed_ms + clock::whole_ms(delay), handle));
        if time.is_bystander_running {
            time.bystanders.insert(handle);
        }
        true
    }

    /// When, in real time, a shuffle will next move the clock.
    pub(in crate::shard) fn shuffle_deadline(&self) -> Option<Instant> {
        let time = &self.shuffle.as_ref()?.time;
        let due = time.moved_at + Duration::from_millis(time.next_ms(self, |_| true)?);
        Some(due.max(Instant::now() + RECHECK))
    }
}
