//! Keeps the pieces of large bodies that are read again and again. A piece never changes, so nothing here goes stale.
//!
//! A piece displaces another only if it is read much more often than that one now is. So single downloads take no
//! memory, and when more is read in rotation than fits, part of it stays instead of each piece pushing out the next.

use bytes::Bytes;
use hashlink::LruCache;

/// What a piece counts as, apart from its bytes.
const ENTRY_BYTES: usize = 16 << 10;
const MAX_MISSES_REMEMBERED: usize = 2048;
/// How many times longer a piece must have lain unused than its rival took to be read again. Readers that overlap
/// reorder a rotation a little, which must not count.
const IDLE_FACTOR: u64 = 2;

struct Kept {
    bytes: Bytes,
    last_read: u64,
}

pub struct PopularPieces {
    kept: LruCache<Box<str>, Kept>,
    /// When each of the others was last read.
    missed: LruCache<Box<str>, u64>,
    /// The clock for both.
    reads: u64,
    bytes: usize,
    max_bytes: usize,
}

impl PopularPieces {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            kept: LruCache::new_unbounded(),
            missed: LruCache::new(MAX_MISSES_REMEMBERED),
            reads: 0,
            bytes: 0,
            max_bytes,
        }
    }

    pub fn find(&mut self, key: &str) -> Option<Bytes> {
        let kept = self.kept.get_mut(key)?;
        self.reads += 1;
        kept.last_read = self.reads;
        Some(kept.bytes.clone())
    }

    /// Notes that a piece had to be read from its volume, and says whether to [`keep`](Self::keep) it.
    pub fn note_miss(&mut self, key: &str, length_bytes: usize) -> bool {
        self.reads += 1;
        let Some(previous_read) = self.missed.insert(key.into(), self.reads) else { return false };
        let has_room = self.bytes + ENTRY_BYTES + length_bytes <= self.max_bytes;
        let longest_idle = self.kept.iter().next().map_or(0, |(_, oldest)| self.reads - oldest.last_read);
        has_room || longest_idle > IDLE_FACTOR * (self.reads - previous_read)
    }

    pub fn keep(&mut self, key: &str, bytes: Bytes) {
        self.missed.remove(key);
        self.bytes += ENTRY_BYTES + bytes.len();
        let mut dropped = self.kept.insert(key.into(), Kept { bytes, last_read: self.reads });
        loop {
            self.bytes -= dropped.map_or(0, |kept| ENTRY_BYTES + kept.bytes.len());
            if self.bytes <= self.max_bytes {
                return;
            }
            dropped = self.kept.remove_lru().map(|(_, kept)| kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_room_for(pieces: usize) -> PopularPieces {
        PopularPieces::new(pieces * (ENTRY_BYTES + size_of::<u32>()))
    }

    /// Reads each piece once, and counts those that were in memory.
    fn hits(popular: &mut PopularPieces, numbers: impl Iterator<Item = u32>) -> usize {
        let is_hit = |number: &u32| {
            let (key, bytes) = (number.to_string(), number.to_le_bytes());
            let found = popular.find(&key).inspect(|found| assert_eq!(found[..], bytes));
            if found.is_none() && popular.note_miss(&key, bytes.len()) {
                popular.keep(&key, Bytes::copy_from_slice(&bytes));
            }
            found.is_some()
        };
        numbers.filter(is_hit).count()
    }

    #[test]
    fn a_piece_is_kept_from_its_second_read() {
        let mut popular = with_room_for(10);
        assert_eq!([0, 0, 5], [(); 3].map(|()| hits(&mut popular, 0..5)));
    }

    #[test]
    fn single_reads_displace_nothing() {
        let mut popular = with_room_for(10);
        assert_eq!([0, 0, 0, 10], [0..10, 0..10, 10..5000, 0..10].map(|numbers| hits(&mut popular, numbers)));
    }

    #[test]
    fn as_much_as_fits_of_a_rotation_stays_though_its_order_varies() {
        let (mut popular, mut random) = (with_room_for(10), fastrand::Rng::with_seed(1));
        for round in 0..50 {
            let mut numbers: Vec<_> = (0..25).collect();
            numbers.chunks_mut(5).for_each(|neighbours| random.shuffle(neighbours));
            assert_eq!(hits(&mut popular, numbers.into_iter()), if round < 2 { 0 } else { 10 });
        }
    }

    #[test]
    fn what_is_read_now_replaces_what_was() {
        let mut popular = with_room_for(10);
        let rounds = [0..10, 0..10, 10..20, 10..20, 10..20, 10..20, 0..10];
        assert_eq!([0, 0, 0, 0, 9, 10, 0], rounds.map(|numbers| hits(&mut popular, numbers)));
    }
}
