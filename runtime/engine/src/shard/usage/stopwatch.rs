//! Shares a thread's time among the turns that used it.
//!
//! While turns are short, a *lap* is a whole pass, whose start is known anyway, and its turns pay equal parts. Once
//! they are long enough for that to be unfair, a reading costs next to nothing beside them, and each is a lap.

use std::time::{Duration, Instant};

use solid_protocol::ObjectKey;

use crate::shard::watchdog::CpuClock;

/// The most that a turn is usually charged for its neighbours.
const LONG_TURN: Duration = Duration::from_micros(50);
const TIMES_TURNS_FOR: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Stopwatch {
    lap_started: Option<Instant>,
    /// Each object of this lap, or none for a Worker's request, with its turns in a row.
    turns: Vec<(Option<ObjectKey>, u32)>,
    times_turns_until: Option<Instant>,
    /// With its reading at the start of the lap. A budget must not count time in which the thread did not run.
    cpu_clock: Option<(CpuClock, Duration)>,
}

impl Stopwatch {
    /// Only for the shard's own thread.
    pub fn set_exact(&mut self, is_exact: bool) {
        self.cpu_clock = is_exact.then(CpuClock::of_this_thread).map(|clock| {
            let reading = clock.read();
            (clock, reading)
        });
    }

    pub fn note_turn(&mut self, object: Option<ObjectKey>) {
        match self.turns.last_mut() {
            Some((last, count)) if *last == object => *count += 1,
            _ => self.turns.push((object, 1)),
        }
    }

    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    pub fn times_each_turn(&self) -> bool {
        self.times_turns_until.is_some() || self.cpu_clock.is_some()
    }

    /// Begins the next lap, and gives `charge` each share of the last in microseconds.
    pub fn lap(&mut self, now: Instant, mut charge: impl FnMut(Option<ObjectKey>, u64)) {
        let mut elapsed = self.lap_started.replace(now).map_or(Duration::ZERO, |started| now - started);
        if let Some((clock, last_reading)) = &mut self.cpu_clock {
            let reading = clock.read();
            elapsed = reading.saturating_sub(std::mem::replace(last_reading, reading));
        }
        let count: u32 = self.turns.iter().map(|(_, count)| count).sum();
        let Some(each) = elapsed.checked_div(count) else { return };
        if each >= LONG_TURN && self.turns.len() > 1 {
            self.times_turns_until = Some(now + TIMES_TURNS_FOR);
        }
        self.times_turns_until.take_if(|until| *until <= now);
        for (object, count) in self.turns.drain(..) {
            charge(object, ((each * count).as_nanos() as u64 + 500) / 1_000);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::ledger::tests::key;
    use super::*;

    #[test]
    fn short_turns_share_a_pass_and_long_ones_are_then_timed_one_by_one() {
        let (mut stopwatch, origin) = (Stopwatch::default(), Instant::now());
        let mut lap = |turns: &[u64], ended_us| {
            turns.iter().for_each(|number| stopwatch.note_turn(Some(key(*number))));
            let mut shares = Vec::new();
            stopwatch.lap(origin + Duration::from_micros(ended_us), |_, share_us| shares.push(share_us));
            (shares, stopwatch.times_each_turn())
        };
        assert_eq!(lap(&[], 1_000), (vec![], false));
        assert_eq!(lap(&[1, 1, 2], 1_030), (vec![20, 10], false));
        assert_eq!(lap(&[1, 2], 2_030), (vec![500, 500], true));
        assert_eq!(lap(&[], 3_000_000), (vec![], true));
        assert_eq!(lap(&[2], 3_000_007), (vec![7], false));
    }
}
