//! One shard's counts. Those of classes are exact. Those of objects outlive eviction, and when there are too many, the
//! most recent and the heaviest by each measure stay.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use solid_protocol::{NamespaceId, ObjectKey};

use super::counts::{Counts, RANKINGS, heaviest};
use crate::shard::ObjectAddress;

/// Just short of what makes the table double.
const MAX_OBJECTS: usize = 14_000;
const KEPT_RECENT: usize = 4_000;
const KEPT_BY_EACH_RANKING: usize = 500;

#[derive(Default)]
struct Record {
    name: Option<Arc<str>>,
    counts: Counts,
    last_use: u64,
}

#[derive(Default)]
pub(super) struct Ledger {
    objects: FxHashMap<ObjectKey, Box<Record>>,
    classes: FxHashMap<NamespaceId, Counts>,
    /// Of the Workers' own handlers.
    pub workers: Counts,
    uses: u64,
}

impl Ledger {
    #[inline]
    pub fn add(&mut self, key: ObjectKey, name: Option<&Arc<str>>, more: &Counts) {
        if self.objects.len() >= MAX_OBJECTS {
            self.drop_light_objects();
        }
        self.uses += 1;
        let record = self.objects.entry(key).or_default();
        record.counts.add(more);
        record.last_use = self.uses;
        if record.name.is_none() {
            record.name = name.cloned();
        }
        self.classes.entry(key.namespace).or_default().add(more);
    }

    pub fn counts_of(&self, key: &ObjectKey) -> Counts {
        self.objects.get(key).map(|record| record.counts).unwrap_or_default()
    }

    pub fn address_of(&self, key: ObjectKey) -> ObjectAddress {
        ObjectAddress { key, name: self.objects.get(&key).and_then(|record| record.name.clone()) }
    }

    pub fn classes(&self) -> impl Iterator<Item = (NamespaceId, Counts)> {
        self.classes.iter().map(|(namespace, counts)| (*namespace, *counts))
    }

    /// The first `count` by each ranking.
    pub fn busiest(&self, count: usize, is_wanted: impl Fn(&ObjectKey) -> bool) -> Vec<ObjectKey> {
        let wanted: Vec<_> = self.objects.iter().filter(|(key, _)| is_wanted(key)).collect();
        let top = |rank: &fn(&Counts) -> u64| heaviest(wanted.iter(), count, |(_, record)| rank(&record.counts));
        let mut keys: Vec<_> = RANKINGS.iter().flat_map(top).map(|(key, _)| **key).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Each search makes room for at least half of the table.
    #[cold]
    fn drop_light_objects(&mut self) {
        let mut weights = Vec::with_capacity(self.objects.len());
        let mut heaviest_dropped = |kept: usize, weight: &dyn Fn(&Record) -> u64| {
            weights.clear();
            weights.extend(self.objects.values().map(|record| weight(record)));
            *weights.select_nth_unstable_by(kept, |left, right| right.cmp(left)).1
        };
        let last_use = heaviest_dropped(KEPT_RECENT, &|record| record.last_use);
        let bars = RANKINGS.map(|rank| heaviest_dropped(KEPT_BY_EACH_RANKING, &|record| rank(&record.counts)));
        let is_heavy = |counts: &Counts| RANKINGS.iter().zip(bars).any(|(rank, bar)| rank(counts) > bar);
        // Removing in place would leave tombstones, which make the table grow.
        let kept = self.objects.drain().filter(|(_, record)| record.last_use > last_use || is_heavy(&record.counts));
        let kept: Vec<_> = kept.collect();
        self.objects.extend(kept);
    }
}

#[cfg(test)]
pub(super) mod tests {
    use solid_protocol::ObjectId;

    use super::*;

    pub fn key(number: u64) -> ObjectKey {
        let mut id = [0; 32];
        id[..8].copy_from_slice(&number.to_le_bytes());
        ObjectKey::new(NamespaceId(1), ObjectId(id))
    }

    #[test]
    fn a_flood_of_light_objects_loses_neither_the_heavy_ones_nor_the_totals() {
        let (mut ledger, mut random) = (Ledger::default(), fastrand::Rng::with_seed(9));
        ledger.add(key(0), None, &Counts { rows_read: 1_000, ..Counts::default() });
        for number in 2..=100_000 {
            let light = Counts { calls: 1, cpu_us: random.u64(1..50), rows_read: random.u64(..9), ..Counts::default() };
            ledger.add(key(number), None, &light);
            if number % 20_000 == 0 {
                ledger.add(key(1), None, &Counts { alarms: 1, ..Counts::default() });
            }
            assert!(ledger.objects.len() <= MAX_OBJECTS);
        }
        assert_eq!((ledger.counts_of(&key(0)).rows_read, ledger.counts_of(&key(1)).alarms), (1_000, 5));
        assert_eq!(ledger.classes().map(|(_, counts)| counts.calls).sum::<u64>(), 99_999);
        let busiest = ledger.busiest(1, |_| true);
        assert!(busiest.contains(&key(0)) && busiest.contains(&key(1)));
    }
}
