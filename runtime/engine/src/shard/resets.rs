//! Remembers why objects were reset, so that a stub that was in use at the time stays broken.
//!
//! A stub therefore needs no state outside JavaScript, and nothing has to be released when it is dropped.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use solid_protocol::{Failure, ObjectKey};

/// A stub that sleeps through this many resets on its object's thread reaches the new instance instead of failing.
const REMEMBERED_RESETS: usize = 10_000;

#[derive(Default)]
pub(super) struct ResetLog {
    latest: FxHashMap<ObjectKey, (u64, Failure)>,
    oldest_first: VecDeque<(u64, ObjectKey)>,
}

impl ResetLog {
    pub fn record(&mut self, key: ObjectKey, number: u64, cause: Failure) {
        self.latest.insert(key, (number, cause));
        self.oldest_first.push_back((number, key));
        if self.oldest_first.len() > REMEMBERED_RESETS
            && let Some((number, key)) = self.oldest_first.pop_front()
            && self.latest.get(&key).is_some_and(|(latest, _)| *latest == number)
        {
            self.latest.remove(&key);
        }
    }

    pub fn since(&self, key: &ObjectKey, resets_seen: u64) -> Option<&Failure> {
        self.latest.get(key).filter(|(number, _)| *number > resets_seen).map(|(_, cause)| cause)
    }
}
