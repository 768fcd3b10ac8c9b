//! Which objects have used more than they may. Pure policy: time comes in as an argument.
//!
//! An object's period begins with its first use of the measure, and the next with its first use after that.

use rustc_hash::FxHashMap;
use solid_protocol::{NamespaceId, ObjectKey};

use super::Counts;
use super::counts::heaviest;

/// Past this, the half that is furthest from its limits is forgotten.
const MAX_PERIODS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Calls,
    Alarms,
    CpuMs,
    RowsRead,
    RowsWritten,
}

impl Measure {
    fn of(self, counts: &Counts) -> u64 {
        match self {
            Self::Calls => counts.calls + counts.socket_messages,
            Self::Alarms => counts.alarms + counts.wakes,
            Self::CpuMs => counts.cpu_us,
            Self::RowsRead => counts.rows_read,
            Self::RowsWritten => counts.rows_written,
        }
    }

    /// How many of what is counted make one of what is stated, and the name of that.
    fn unit(self) -> (u64, &'static str) {
        match self {
            Self::Calls => (1, "calls"),
            Self::Alarms => (1, "alarms"),
            Self::CpuMs => (1_000, "ms of CPU time"),
            Self::RowsRead => (1, "rows read"),
            Self::RowsWritten => (1, "rows written"),
        }
    }
}

/// What each object of a class may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    pub namespace: NamespaceId,
    pub measure: Measure,
    pub limit: u64,
    pub period_ms: i64,
    /// As the configuration has it.
    pub period: String,
}

impl Budget {
    fn counted_limit(&self) -> u64 {
        self.limit.saturating_mul(self.measure.unit().0)
    }
}

struct Period {
    ends_ms: i64,
    used: u64,
}

#[derive(Default)]
pub(super) struct Budgets {
    all: Vec<Budget>,
    /// By object and place in `all`.
    periods: FxHashMap<(ObjectKey, usize), Period>,
    /// With the reason.
    excesses: Vec<(ObjectKey, String)>,
}

impl Budgets {
    pub fn replace(&mut self, all: &[Budget]) {
        if self.all != all {
            (self.all, self.periods) = (all.to_vec(), FxHashMap::default());
        }
    }

    #[inline]
    pub fn spend(&mut self, key: ObjectKey, more: &Counts, now_ms: i64) {
        if !self.all.is_empty() {
            self.charge(key, more, now_ms);
        }
    }

    fn charge(&mut self, key: ObjectKey, more: &Counts, now_ms: i64) {
        if self.periods.len() >= MAX_PERIODS {
            self.make_room(now_ms);
        }
        for (place, budget) in self.all.iter().enumerate().filter(|(_, budget)| budget.namespace == key.namespace) {
            let amount @ 1.. = budget.measure.of(more) else { continue };
            let period = self.periods.entry((key, place)).or_insert(Period { ends_ms: now_ms, used: 0 });
            if now_ms >= period.ends_ms {
                *period = Period { ends_ms: now_ms + budget.period_ms, used: 0 };
            }
            period.used += amount;
            if period.used > budget.counted_limit() {
                let (Budget { limit, period: per, .. }, (size, unit)) = (budget, budget.measure.unit());
                let used = period.used.div_ceil(size);
                self.excesses.push((key, format!("it had {used} {unit}, over its budget of {limit} per {per}")));
            }
        }
    }

    fn make_room(&mut self, now_ms: i64) {
        let running = self.periods.drain().filter(|(_, period)| period.ends_ms > now_ms);
        let kept = heaviest(running, MAX_PERIODS / 2, |((_, place), period)| {
            (period.used as f64 / self.all[*place].counted_limit() as f64 * 1e12) as u64
        });
        self.periods.extend(kept);
    }

    pub fn has_excess(&self) -> bool {
        !self.excesses.is_empty()
    }

    pub fn take_excesses(&mut self) -> Vec<(ObjectKey, String)> {
        std::mem::take(&mut self.excesses)
    }

    pub fn begin_afresh(&mut self, key: ObjectKey) {
        (0..self.all.len()).for_each(|place| _ = self.periods.remove(&(key, place)));
    }
}

#[cfg(test)]
mod tests {
    use super::super::ledger::tests::key;
    use super::*;

    #[test]
    fn only_use_within_one_period_adds_up_even_amid_many_objects() {
        let mut budgets = Budgets::default();
        let (namespace, period) = (key(0).namespace, "1s".to_owned());
        budgets.replace(&[Budget { namespace, measure: Measure::Calls, limit: 2, period_ms: 1_000, period }]);
        let call = Counts { calls: 1, ..Counts::default() };
        [0, 999, 1_000, 1_001].into_iter().for_each(|now_ms| budgets.spend(key(0), &call, now_ms));
        (1..=MAX_PERIODS as u64).for_each(|number| budgets.spend(key(number), &call, 1_500));
        assert!(!budgets.has_excess() && budgets.periods.len() < MAX_PERIODS);
        budgets.spend(key(0), &call, 1_999);
        assert_eq!(budgets.take_excesses(), [(key(0), "it had 3 calls, over its budget of 2 per 1s".to_owned())]);
    }
}
