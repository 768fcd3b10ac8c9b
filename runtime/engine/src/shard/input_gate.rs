//! Decides which of an object's events may run next.
//!
//! Events run in order of arrival, except while a critical section is open: then only those that were started inside
//! it do. A section that has been asked for goes ahead of all waiting events. When a section ends, what it started
//! belongs to the section around it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::SectionId;

pub(super) const NO_SECTION: SectionId = 0;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Admitted<E> {
    Section(SectionId),
    Event(E),
}

pub(super) struct InputGate<E> {
    /// Innermost last.
    open: Vec<SectionId>,
    requested: VecDeque<SectionId>,
    /// Of every section since the gate was last free of them.
    parents: FxHashMap<SectionId, SectionId>,
    waiting: VecDeque<(SectionId, E)>,
    /// How many at the front of `waiting` are known to be blocked.
    blocked: usize,
}

impl<E> Default for InputGate<E> {
    fn default() -> Self {
        Self {
            open: Vec::new(),
            requested: VecDeque::new(),
            parents: FxHashMap::default(),
            waiting: VecDeque::new(),
            blocked: 0,
        }
    }
}

impl<E> InputGate<E> {
    /// Queues an event that was started in `section`.
    pub fn push(&mut self, section: SectionId, event: E) {
        self.waiting.push_back((section, event));
    }

    /// Puts an event from outside any section back, ahead of all others.
    pub fn push_front(&mut self, event: E) {
        self.waiting.push_front((NO_SECTION, event));
        self.blocked = 0;
    }

    /// Whatever runs is inside this section, since nothing else is let through.
    pub fn innermost(&self) -> SectionId {
        self.open.last().copied().unwrap_or(NO_SECTION)
    }

    pub fn request(&mut self, section: SectionId) {
        self.parents.insert(section, self.innermost());
        self.requested.push_back(section);
    }

    pub fn leave(&mut self, section: SectionId) {
        self.open.retain(|open| *open != section);
        self.blocked = 0;
        if self.open.is_empty() && self.requested.is_empty() {
            self.parents.clear();
        }
    }

    pub fn next(&mut self) -> Option<Admitted<E>> {
        if let Some(at) = self.requested.iter().position(|section| self.admits(self.parents[section])) {
            let section = self.requested.remove(at)?;
            self.open.push(section);
            self.blocked = 0;
            return Some(Admitted::Section(section));
        }
        self.blocked += self.waiting.range(self.blocked..).take_while(|(section, _)| !self.admits(*section)).count();
        self.waiting.remove(self.blocked).map(|(_, event)| Admitted::Event(event))
    }

    /// Opens a section that starts nothing. Only for just after an event from outside any section was let through.
    pub fn shut(&mut self, section: SectionId) {
        self.open.push(section);
    }

    pub fn has_section(&self) -> bool {
        !self.open.is_empty() || !self.requested.is_empty()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &E> {
        self.waiting.iter().map(|(_, event)| event)
    }

    pub fn depth(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.open.is_empty() && self.requested.is_empty()
    }

    pub fn into_waiting(self) -> impl Iterator<Item = E> {
        self.waiting.into_iter().map(|(_, event)| event)
    }

    fn admits(&self, mut section: SectionId) -> bool {
        let Some(innermost) = self.open.last() else { return true };
        while section != NO_SECTION && !self.open.contains(&section) {
            section = self.parents.get(&section).copied().unwrap_or(NO_SECTION);
        }
        section == *innermost
    }
}

#[cfg(test)]
mod tests {
    use super::Admitted::{Event, Section};
    use super::*;

    fn drain(gate: &mut InputGate<&'static str>) -> Vec<Admitted<&'static str>> {
        std::iter::from_fn(|| gate.next()).collect()
    }

    #[test]
    fn a_section_overtakes_waiting_events_and_admits_only_its_own() {
        let mut gate = InputGate::default();
        gate.push(NO_SECTION, "call");
        gate.request(1);
        assert_eq!(drain(&mut gate), [Section(1)]);
        gate.push(NO_SECTION, "outside timer");
        gate.push(1, "inside timer");
        assert_eq!(drain(&mut gate), [Event("inside timer")]);
        gate.leave(1);
        assert_eq!(drain(&mut gate), [Event("call"), Event("outside timer")]);
        assert!(gate.is_idle());
    }

    #[test]
    fn sibling_sections_run_one_at_a_time() {
        let mut gate = InputGate::default();
        gate.request(1);
        gate.request(2);
        assert_eq!(drain(&mut gate), [Section(1)]);
        gate.push(1, "left over from the first");
        gate.leave(1);
        assert_eq!(drain(&mut gate), [Section(2)]);
        gate.leave(2);
        assert_eq!(drain(&mut gate), [Event("left over from the first")]);
    }

    #[test]
    fn a_nested_section_blocks_its_parent_and_bequeaths_its_events() {
        let mut gate = InputGate::default();
        gate.request(1);
        assert_eq!(drain(&mut gate), [Section(1)]);
        gate.request(2);
        gate.push(1, "outer");
        assert_eq!(drain(&mut gate), [Section(2)]);
        gate.leave(2);
        gate.push(NO_SECTION, "call");
        gate.push(2, "inner");
        assert_eq!(drain(&mut gate), [Event("outer"), Event("inner")]);
    }

    #[test]
    fn a_nested_section_that_outlives_its_parent_still_blocks() {
        let mut gate = InputGate::default();
        gate.request(1);
        assert_eq!(drain(&mut gate), [Section(1)]);
        gate.request(2);
        assert_eq!(drain(&mut gate), [Section(2)]);
        gate.leave(1);
        gate.push(NO_SECTION, "call");
        assert_eq!(drain(&mut gate), []);
        gate.leave(2);
        assert_eq!(drain(&mut gate), [Event("call")]);
    }
}
