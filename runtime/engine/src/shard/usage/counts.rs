//! The measures of what an object, a class or a node has done.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Counts {
    pub calls: u64,
    pub socket_messages: u64,
    pub alarms: u64,
    /// For its own reminders, effects and sends.
    pub wakes: u64,
    pub cpu_us: u64,
    pub rows_read: u64,
    pub rows_written: u64,
    pub commits: u64,
    /// Uncaught ones.
    pub errors: u64,
    pub resets: u64,
}

/// Those by which an object can be among the busiest.
pub(super) const RANKINGS: [fn(&Counts) -> u64; 6] = [
    |counts| counts.calls + counts.socket_messages,
    |counts| counts.alarms + counts.wakes,
    |counts| counts.cpu_us,
    |counts| counts.rows_read,
    |counts| counts.rows_written,
    |counts| counts.errors + counts.resets,
];

impl Counts {
    #[inline]
    pub fn add(&mut self, more: &Self) {
        *self = self.combine(more, u64::wrapping_add);
    }

    pub(super) fn since(&self, earlier: &Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    #[inline]
    fn combine(&self, other: &Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            calls: with(self.calls, other.calls),
            socket_messages: with(self.socket_messages, other.socket_messages),
            alarms: with(self.alarms, other.alarms),
            wakes: with(self.wakes, other.wakes),
            cpu_us: with(self.cpu_us, other.cpu_us),
            rows_read: with(self.rows_read, other.rows_read),
            rows_written: with(self.rows_written, other.rows_written),
            commits: with(self.commits, other.commits),
            errors: with(self.errors, other.errors),
            resets: with(self.resets, other.resets),
        }
    }
}

/// The first `count` in descending order of `weight`, without those that weigh nothing.
pub(super) fn heaviest<T>(items: impl Iterator<Item = T>, count: usize, weight: impl Fn(&T) -> u64) -> Vec<T> {
    let mut weighed: Vec<_> = items.map(|item| (weight(&item), item)).filter(|(weight, _)| *weight > 0).collect();
    if count < weighed.len() {
        weighed.select_nth_unstable_by_key(count, |(weight, _)| std::cmp::Reverse(*weight));
        weighed.truncate(count);
    }
    weighed.sort_unstable_by_key(|(weight, _)| std::cmp::Reverse(*weight));
    weighed.into_iter().map(|(_, item)| item).collect()
}
