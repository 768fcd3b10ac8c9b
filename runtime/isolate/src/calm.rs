//! Notices that an isolate has gone quiet after much work. V8 collects as code allocates, so the garbage of a burst would
//! otherwise stay until the next one.

use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(5);
/// In one period. Leaves room for alarms and health checks.
const MAX_CALM_TURNS: u64 = 20;
/// Fewer leave too little to be worth a collection.
const MIN_BURST_TURNS: u64 = 500;

pub struct Calm {
    turns: u64,
    turns_before_period: u64,
    period_began: Instant,
}

impl Calm {
    pub fn new() -> Self {
        Self { turns: 0, turns_before_period: 0, period_began: Instant::now() }
    }

    pub fn count_turn(&mut self) {
        self.turns += 1;
    }

    /// True once after each burst.
    pub fn has_returned(&mut self) -> bool {
        if self.period_began.elapsed() < PERIOD {
            return false;
        }
        let has_returned = self.turns >= MIN_BURST_TURNS && self.turns - self.turns_before_period <= MAX_CALM_TURNS;
        let turns = if has_returned { 0 } else { self.turns };
        *self = Self { turns, turns_before_period: turns, period_began: Instant::now() };
        has_returned
    }
}
