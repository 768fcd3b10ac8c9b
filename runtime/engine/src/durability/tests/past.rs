//! Every state that an object has had, and the check that history gives each back exactly or refuses it.

use std::path::Path;

use fastrand::Rng;
use solid_protocol::ObjectKey;
use solid_storage::{Delta, PAGE_BYTES};

use super::{Durability, HistoryError, Point};

/// By `seq`. The bytes come from the deltas alone.
pub struct Past {
    key: ObjectKey,
    states: Vec<(Point, Vec<u8>)>,
}

pub fn applied(bytes: &[u8], delta: &Delta) -> Vec<u8> {
    let header = delta.header();
    let mut bytes = bytes[..header.kept_pages as usize * PAGE_BYTES].to_vec();
    bytes.resize(header.pages as usize * PAGE_BYTES, 0);
    let write = |page: u32, offset, new: &[u8]| {
        bytes[page as usize * PAGE_BYTES + offset..][..new.len()].copy_from_slice(new);
        Ok(())
    };
    delta.for_each_range(write).unwrap();
    bytes
}

impl Past {
    pub fn new(key: ObjectKey) -> Self {
        Self { key, states: vec![(Point::EMPTY, Vec::new())] }
    }

    pub fn present(&self) -> &(Point, Vec<u8>) {
        self.states.last().unwrap()
    }

    /// For once the commit that made `bytes` is durable.
    pub fn push(&mut self, durability: &Durability, bytes: Vec<u8>) {
        let point = durability.latest_point(self.key).unwrap();
        assert_eq!(point.seq, self.states.len() as u64);
        assert!(point.time_ms >= self.present().0.time_ms);
        self.states.push((point, bytes));
    }

    /// Returns whether each of a few random states was given back. Only `may_refuse` excuses one that is not.
    pub fn check(&self, durability: &Durability, random: &mut Rng, scratch: &Path, may_refuse: bool) -> Vec<bool> {
        let timeline = durability.timeline(self.key).unwrap();
        let check_one = |_| {
            let (point, bytes) = &self.states[random.usize(..self.states.len())];
            let at_its_time = self.states.iter().rfind(|(other, _)| other.time_ms <= point.time_ms).unwrap().0;
            match durability.point_at(self.key, point.time_ms.max(1)) {
                Ok(found) if found.is_exact => assert_eq!(found.point, at_its_time),
                Ok(found) => assert!(may_refuse && found.point.seq <= at_its_time.seq),
                Err(HistoryError::Expired { .. }) => assert_eq!(*point, Point::EMPTY),
                Err(error) => assert!(may_refuse, "{error}"),
            }
            let stranger = Point { time_ms: point.time_ms - 1, ..*point };
            assert!(durability.check_point(self.key, stranger).is_err());

            let is_listed = timeline.spans.iter().any(|span| (span.first.seq..=span.last.seq).contains(&point.seq));
            match durability.delta_to(self.key, *point) {
                Ok(delta) => assert!(applied(&self.present().1, &delta) == *bytes, "{point:?} came back changed"),
                Err(HistoryError::Thinned | HistoryError::TooOld { .. } | HistoryError::Unknown) if may_refuse => {
                    assert!(!is_listed || durability.check_point(self.key, *point).is_err());
                    return false;
                }
                Err(error) => panic!("{point:?} was refused: {error}"),
            }
            assert!(is_listed);
            let path = scratch.join("past.sqlite");
            durability.write_database_at(self.key, *point, &path).unwrap();
            assert!(std::fs::read(path).unwrap() == *bytes);
            true
        };
        (0..4).map(check_one).collect()
    }
}
