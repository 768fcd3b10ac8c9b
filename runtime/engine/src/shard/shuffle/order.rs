//! Chooses which event comes next. Pure policy: the same seed and the same arrivals give the same choices.
//!
//! The events of one *lane* keep their order, and lanes overtake each other freely. A lane's first event may be *held*
//! until a number of others have gone by. Time passes for a held event only to reach a timer, so a test is never slower
//! for a delay that could change nothing.

use std::collections::VecDeque;
use std::hash::Hash;

use fastrand::Rng;
use rustc_hash::FxHashMap;

/// Some races need one late event among punctual ones, and others many. So each test draws its own odds.
const HOLD_CHANCES: [f64; 3] = [0.125, 0.25, 0.5];
/// An event is held for up to 2 to the power of this many others.
const MAX_HOLD_DOUBLINGS: u32 = 5;
const MAX_HELD: usize = 16;
/// A call and its reply take a millisecond, so that code which polls sees time pass.
const HOPS_PER_MS: u64 = 2;
/// Later hops are quicker, so that a long test does not run into its timeout.
const SLOW_HOPS: u64 = 1_000;
const QUICK_HOPS_PER_MS: u64 = 50;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next<E> {
    Deliver {
        event: E,
        /// If it was held, and a later event went ahead of it: for how many milliseconds.
        late_ms: Option<u64>,
    },
    /// Move the clock by this many milliseconds.
    Pass(u64),
    Idle,
}

struct Waiting<E> {
    event: E,
    may_be_late: bool,
    /// The step and the time at which it was held.
    held_at: Option<(u64, u64)>,
}

/// Each lane that has events is in just one of `travelling`, `ready` and `held`.
pub(super) struct Order<L, E> {
    /// Without it, nothing is held and lanes take turns.
    random: Option<Rng>,
    hold_chance: f64,
    /// How much more time may pass while an event is held.
    patience_ms: u64,
    lanes: FxHashMap<L, VecDeque<Waiting<E>>>,
    travelling: Vec<L>,
    ready: VecDeque<L>,
    /// Each with the step at which it is let go.
    held: Vec<(L, u64)>,
    steps: u64,
    hops: u64,
    passed_ms: u64,
}

impl<L: Clone + Eq + Hash, E> Order<L, E> {
    pub fn new() -> Self {
        Self {
            random: None,
            hold_chance: 0.0,
            patience_ms: 0,
            lanes: FxHashMap::default(),
            travelling: Vec::new(),
            ready: VecDeque::new(),
            held: Vec::new(),
            steps: 0,
            hops: 0,
            passed_ms: 0,
        }
    }

    pub fn begin(&mut self, mut random: Rng, patience_ms: u64) {
        self.hold_chance = HOLD_CHANCES[random.usize(..HOLD_CHANCES.len())];
        (self.random, self.patience_ms, self.hops) = (Some(random), patience_ms, 0);
    }

    pub fn end(&mut self) {
        self.random = None;
        self.ready.extend(self.held.drain(..).map(|(lane, _)| lane));
    }

    /// In no particular order.
    pub fn take_all(&mut self) -> impl Iterator<Item = E> {
        (self.travelling, self.ready, self.held) = Default::default();
        self.lanes.drain().flat_map(|(_, events)| events).map(|waiting| waiting.event)
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn has(&self, lane: &L) -> bool {
        self.lanes.contains_key(lane)
    }

    pub fn add(&mut self, lane: L, event: E, may_be_late: bool) {
        if !self.has(&lane) {
            self.travelling.push(lane.clone());
        }
        self.lanes.entry(lane).or_default().push_back(Waiting { event, may_be_late, held_at: None });
    }

    /// `timer_ms` tells how far off the next timer or alarm is.
    pub fn next(&mut self, timer_ms: impl FnOnce() -> Option<u64>) -> Next<E> {
        self.ready.extend(self.held.extract_if(.., |(_, until)| *until <= self.steps).map(|(lane, _)| lane));
        if self.ready.is_empty() && !self.travelling.is_empty() {
            std::mem::take(&mut self.travelling).into_iter().for_each(|lane| self.hold_or_ready(lane));
            self.hops += 1;
            if self.hops.is_multiple_of(if self.hops <= SLOW_HOPS { HOPS_PER_MS } else { QUICK_HOPS_PER_MS }) {
                return self.pass(1);
            }
        }
        if self.ready.is_empty() && !self.held.is_empty() {
            if let Some(wait_ms) = timer_ms().filter(|wait_ms| (1..=self.patience_ms).contains(wait_ms)) {
                self.patience_ms -= wait_ms;
                return self.pass(wait_ms);
            }
            let first = self.pick(self.held.len());
            self.ready.push_back(self.held.remove(first).0);
        }
        self.deliver().unwrap_or(Next::Idle)
    }

    fn pass(&mut self, time_ms: u64) -> Next<E> {
        self.passed_ms += time_ms;
        Next::Pass(time_ms)
    }

    fn pick(&mut self, count: usize) -> usize {
        self.random.as_mut().filter(|_| count > 1).map_or(0, |random| random.usize(..count))
    }

    fn deliver(&mut self) -> Option<Next<E>> {
        let at = self.pick(self.ready.len());
        let lane = self.ready.swap_remove_front(at)?;
        let events = self.lanes.get_mut(&lane)?;
        let Waiting { event, held_at, .. } = events.pop_front()?;
        let late_ms = held_at.filter(|(step, _)| *step < self.steps).map(|(_, time_ms)| self.passed_ms - time_ms);
        self.steps += 1;
        if events.is_empty() {
            self.lanes.remove(&lane);
        } else {
            self.hold_or_ready(lane);
        }
        Some(Next::Deliver { event, late_ms })
    }

    fn hold_or_ready(&mut self, lane: L) {
        if let Some(first) = self.lanes.get_mut(&lane).and_then(VecDeque::front_mut)
            && let Some(random) = &mut self.random
            && first.may_be_late
            && self.held.len() < MAX_HELD
            && random.f64() < self.hold_chance
        {
            let most = 1 << random.u32(1..=MAX_HOLD_DOUBLINGS);
            first.held_at = Some((self.steps, self.passed_ms));
            self.held.push((lane, self.steps + random.u64(1..=most)));
        } else {
            self.ready.push_back(lane);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE_MS: u64 = 250;
    const EVENTS: usize = 200;
    /// Its events may not be late.
    const PUNCTUAL: usize = 0;

    /// Events arrive on five lanes while others are delivered. Gives each one's lane and number, and the time it all took.
    fn run(seed: u64) -> (Vec<(usize, usize)>, u64) {
        let (mut order, mut world) = (Order::new(), Rng::with_seed(seed / 2));
        order.begin(Rng::with_seed(seed), PATIENCE_MS);
        let (mut delivered, mut added, mut waited_ms) = (Vec::new(), 0, 0);
        loop {
            for _ in 0..world.usize(..3).min(EVENTS - added) {
                let lane = world.usize(..5);
                order.add(lane, (lane, added), lane != PUNCTUAL);
                added += 1;
            }
            match order.next(|| world.bool().then(|| world.u64(2..100))) {
                Next::Deliver { event, late_ms } => {
                    assert!(event.0 != PUNCTUAL || late_ms.is_none(), "seed {seed}");
                    delivered.push(event);
                }
                Next::Pass(1) => {}
                Next::Pass(time_ms) => waited_ms += time_ms,
                Next::Idle if added == EVENTS => return (delivered, waited_ms),
                Next::Idle => assert!(order.is_empty(), "seed {seed}"),
            }
        }
    }

    #[test]
    fn every_event_comes_once_in_the_order_of_its_lane_and_within_the_patience() {
        for seed in 0..300 {
            let (mut delivered, waited_ms) = run(seed);
            assert!(waited_ms <= PATIENCE_MS, "seed {seed}");
            assert!(!delivered.is_sorted_by_key(|(_, number)| number), "seed {seed}");
            delivered.sort_by_key(|(lane, _)| *lane);
            assert!(delivered.len() == EVENTS && delivered.is_sorted_by(|a, b| a < b), "seed {seed}");
        }
    }

    #[test]
    fn a_seed_gives_one_order_and_another_seed_another() {
        for seed in (0..100).step_by(2) {
            assert_eq!(run(seed), run(seed));
            assert_ne!(run(seed), run(seed + 1));
        }
    }
}
