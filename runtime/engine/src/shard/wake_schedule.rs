//! When each object is next to be woken for its durable mailbox. Pure policy: time comes in as an argument.
//!
//! An object is woken again and again for as long as its stored time lies in the past. So nothing has to report that a
//! run has ended, and work that a reset cut short is taken up at the next wake.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;

use super::ObjectAddress;

const REPEAT_MS: i64 = 1_000;
/// Wakes that do not get through, as when a constructor throws, come up to 64 times as far apart.
const MAX_DOUBLINGS: u32 = 6;

struct Wake {
    name: Option<Arc<str>>,
    due_ms: i64,
    unanswered: u32,
}

#[derive(Default)]
pub(super) struct WakeSchedule {
    wakes: FxHashMap<ObjectKey, Wake>,
    by_due_time: BTreeSet<(i64, ObjectKey)>,
}

impl WakeSchedule {
    pub fn set(&mut self, ObjectAddress { key, name }: ObjectAddress, time_ms: Option<i64>) {
        let earlier = self.wakes.remove(&key).inspect(|wake| _ = self.by_due_time.remove(&(wake.due_ms, key)));
        if let Some(due_ms) = time_ms {
            let name = name.or(earlier.and_then(|wake| wake.name));
            self.wakes.insert(key, Wake { name, due_ms, unanswered: 0 });
            self.by_due_time.insert((due_ms, key));
        }
    }

    pub fn forget(&mut self, is_unwanted: impl Fn(&ObjectKey) -> bool) {
        self.wakes.retain(|key, _| !is_unwanted(key));
        self.by_due_time.retain(|(_, key)| !is_unwanted(key));
    }

    pub fn next_due_ms(&self) -> Option<i64> {
        self.by_due_time.first().map(|(due_ms, _)| *due_ms)
    }

    /// Takes an object that is due, and schedules its next wake.
    pub fn take_due(&mut self, now_ms: i64) -> Option<ObjectAddress> {
        self.next_due_ms().filter(|due_ms| *due_ms <= now_ms)?;
        let (_, key) = self.by_due_time.pop_first()?;
        let wake = self.wakes.get_mut(&key)?;
        wake.due_ms = now_ms + (REPEAT_MS << wake.unanswered);
        wake.unanswered = MAX_DOUBLINGS.min(wake.unanswered + 1);
        self.by_due_time.insert((wake.due_ms, key));
        Some(ObjectAddress { key, name: wake.name.clone() })
    }

    pub fn answered(&mut self, key: &ObjectKey) {
        if let Some(wake) = self.wakes.get_mut(key) {
            wake.unanswered = 0;
        }
    }

    pub fn retry_if_unanswered(&mut self, key: &ObjectKey) {
        if self.wakes.get(key).is_some_and(|wake| wake.unanswered > 0) {
            self.set(ObjectAddress { key: *key, name: None }, Some(0));
        }
    }

    /// Makes the wakes that did not get through due at once.
    pub fn retry_unanswered(&mut self) {
        let unanswered = self.wakes.iter().filter(|(_, wake)| wake.unanswered > 0).map(|(key, _)| *key);
        for key in unanswered.collect::<Vec<_>>() {
            self.set(ObjectAddress { key, name: None }, Some(0));
        }
    }
}

#[cfg(test)]
mod tests {
    use solid_protocol::{NamespaceId, ObjectId};

    use super::*;

    fn object() -> ObjectAddress {
        ObjectAddress { key: ObjectKey::new(NamespaceId(1), ObjectId([7; 32])), name: Some("room".into()) }
    }

    fn gap_after_next_wake(schedule: &mut WakeSchedule) -> i64 {
        let due_ms = schedule.next_due_ms().unwrap();
        assert_eq!(schedule.take_due(due_ms - 1), None);
        assert_eq!(schedule.take_due(due_ms), Some(object()));
        schedule.next_due_ms().unwrap() - due_ms
    }

    #[test]
    fn wakes_repeat_until_the_time_is_cleared_and_slow_down_while_unanswered() {
        let mut schedule = WakeSchedule::default();
        schedule.set(object(), Some(100));
        let gaps: Vec<_> = (0..8).map(|_| gap_after_next_wake(&mut schedule) / 1_000).collect();
        assert_eq!(gaps, [1, 2, 4, 8, 16, 32, 64, 64]);
        schedule.answered(&object().key);
        assert_eq!(gap_after_next_wake(&mut schedule), REPEAT_MS);
        schedule.retry_unanswered();
        assert_eq!(schedule.take_due(0), Some(object()));
        schedule.set(object(), None);
        assert_eq!(schedule.next_due_ms(), None);
    }
}
