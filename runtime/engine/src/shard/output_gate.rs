//! Holds what an object sends until the writes before it are durable, and keeps it in order.

use std::collections::VecDeque;

pub(super) struct OutputGate<T> {
    submitted: u64,
    confirmed: u64,
    /// Each with the number of commits that must be confirmed first.
    held: VecDeque<(u64, T)>,
}

impl<T> Default for OutputGate<T> {
    fn default() -> Self {
        Self { submitted: 0, confirmed: 0, held: VecDeque::new() }
    }
}

impl<T> OutputGate<T> {
    /// Gives `item` back if it may leave now. `dirty` says that there are writes which are yet to be submitted.
    #[must_use]
    pub fn pass(&mut self, item: T, dirty: bool) -> Option<T> {
        if !dirty && self.is_idle() {
            return Some(item);
        }
        self.held.push_back((self.submitted + u64::from(dirty), item));
        None
    }

    pub fn commit_submitted(&mut self) {
        self.submitted += 1;
    }

    pub fn commit_confirmed(&mut self) {
        self.confirmed += 1;
    }

    /// Takes out, in order, what was waiting for writes that will now never be submitted.
    pub fn take_unsubmitted(&mut self) -> VecDeque<(u64, T)> {
        let first = self.held.iter().position(|(needed, _)| *needed > self.submitted);
        self.held.split_off(first.unwrap_or(self.held.len()))
    }

    /// Takes out, in order, all but what is to stay.
    pub fn take_unless(&mut self, stays: impl Fn(&T) -> bool) -> Vec<T> {
        let (staying, taken) = self.held.drain(..).partition(|(_, item)| stays(item));
        self.held = staying;
        taken.into_iter().map(|(_, item)| item).collect()
    }

    pub fn release_next(&mut self) -> Option<T> {
        self.held.pop_front_if(|(needed, _)| *needed <= self.confirmed).map(|(_, item)| item)
    }

    pub fn is_idle(&self) -> bool {
        self.held.is_empty() && self.submitted == self.confirmed
    }

    pub fn into_held(self) -> impl Iterator<Item = T> {
        self.held.into_iter().map(|(_, item)| item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(gate: &mut OutputGate<&'static str>) -> Vec<&'static str> {
        std::iter::from_fn(|| gate.release_next()).collect()
    }

    #[test]
    fn output_waits_for_exactly_the_writes_before_it() {
        let mut gate = OutputGate::default();
        assert_eq!(gate.pass("before any write", false), Some("before any write"));
        assert_eq!(gate.pass("first writer", true), None);
        gate.commit_submitted();
        assert_eq!(gate.pass("reader", false), None);
        assert_eq!(gate.pass("second writer", true), None);
        gate.commit_submitted();
        assert!(release(&mut gate).is_empty());
        gate.commit_confirmed();
        assert_eq!(release(&mut gate), ["first writer", "reader"]);
        gate.commit_confirmed();
        assert_eq!(release(&mut gate), ["second writer"]);
        assert!(gate.is_idle());
    }

    #[test]
    fn abandoned_writes_take_only_their_own_output_with_them() {
        let mut gate = OutputGate::default();
        assert_eq!(gate.pass("committed", true), None);
        gate.commit_submitted();
        assert_eq!(gate.pass("abandoned", true), None);
        assert_eq!(gate.take_unsubmitted(), [(2, "abandoned")]);
        gate.commit_confirmed();
        assert_eq!(release(&mut gate), ["committed"]);
    }
}
