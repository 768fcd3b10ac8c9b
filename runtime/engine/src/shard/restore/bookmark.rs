//! The text that stands for one state of one object. `docs/recovery.md` has the layout.

use std::fmt;

use sha2::{Digest, Sha256};
use solid_protocol::ObjectKey;

use super::RestoreError;

/// Added to `seq`, so that bookmarks sort after the plain counts that workerd gives and that an import brings along.
const FIRST_POSITION: u64 = 1 << 32;
const GROUP_DIGITS: [usize; 4] = [8, 8, 8, 32];
const BODY_BYTES: usize = 23;
const SEAL_BYTES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    /// The object had no facets.
    Alone = 1,
    /// Each facet is as its last commit up to `time_ms` left it.
    WithFacets = 2,
    /// The state just before a restore that was still to come. The object's notes say which that turned out to be.
    Undo = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bookmark {
    pub seq: u64,
    pub time_ms: i64,
    pub scope: Scope,
    /// Tells the commits that it names from others of the same numbers, as in a store that was begun again.
    pub fingerprint: u64,
    /// Of the object and the other fields.
    seal: [u8; SEAL_BYTES],
}

impl Bookmark {
    pub fn new(key: ObjectKey, seq: u64, time_ms: i64, scope: Scope, fingerprint: u64) -> Self {
        let unsealed = Self { seq, time_ms, scope, fingerprint, seal: [0; SEAL_BYTES] };
        Self { seal: unsealed.seal_for(key), ..unsealed }
    }

    pub fn parse(key: ObjectKey, text: &str) -> Result<Self, RestoreError> {
        let mut bytes = [0; BODY_BYTES + SEAL_BYTES];
        if !text.split('-').map(str::len).eq(GROUP_DIGITS)
            || hex::decode_to_slice(text.replace('-', ""), &mut bytes).is_err()
        {
            return Err(RestoreError::Malformed);
        }
        if bytes[8..].iter().all(|byte| *byte == 0) {
            return Err(RestoreError::OnlyACount);
        }
        let number = |bytes: &[u8]| bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
        let scope = [Scope::Alone, Scope::WithFacets, Scope::Undo].into_iter().find(|scope| *scope as u8 == bytes[14]);
        let (seq, scope) = number(&bytes[..8]).checked_sub(FIRST_POSITION).zip(scope).ok_or(RestoreError::Foreign)?;
        let bookmark = Self::new(key, seq, number(&bytes[8..14]) as i64, scope, number(&bytes[15..BODY_BYTES]));
        (bookmark.seal == bytes[BODY_BYTES..]).then_some(bookmark).ok_or(RestoreError::Foreign)
    }

    fn body(&self) -> Vec<u8> {
        let (position, time) = ((self.seq + FIRST_POSITION).to_be_bytes(), self.time_ms.to_be_bytes());
        [&position[..], &time[2..], &[self.scope as u8], &self.fingerprint.to_be_bytes()].concat()
    }

    /// The id stands for the class too, and unlike the namespace's number it is the same in every store.
    fn seal_for(&self, key: ObjectKey) -> [u8; SEAL_BYTES] {
        let hash = Sha256::new().chain_update(key.id.0).chain_update(key.facet.to_be_bytes()).chain_update(self.body());
        let hash = hash.finalize();
        std::array::from_fn(|at| hash[at])
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = hex::encode([&self.body()[..], &self.seal].concat());
        write!(f, "{}-{}-{}-{}", &digits[..8], &digits[8..16], &digits[16..24], &digits[24..])
    }
}

#[cfg(test)]
mod tests {
    use solid_protocol::{NamespaceId, ObjectId};

    use super::*;

    const KEY: ObjectKey = ObjectKey { namespace: NamespaceId(1), id: ObjectId([7; 32]), facet: 0 };

    fn random_bookmark(random: &mut fastrand::Rng) -> Bookmark {
        let scope = [Scope::Alone, Scope::WithFacets, Scope::Undo][random.usize(..3)];
        let seq_bits = random.u32(..48);
        Bookmark::new(KEY, random.u64(..1 << seq_bits), random.i64(0..1 << 47), scope, random.u64(..))
    }

    #[test]
    fn bookmarks_read_back_and_sort_by_commit_and_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1_000 {
            let (left, right) = (random_bookmark(&mut random), random_bookmark(&mut random));
            assert_eq!(Bookmark::parse(KEY, &left.to_string()).unwrap(), left);
            assert_eq!(left.to_string() < right.to_string(), (left.seq, left.time_ms) < (right.seq, right.time_ms));
            assert!(left.to_string().as_str() > "00000000-ffffffff-00000000-00000000000000000000000000000000");
        }
    }

    #[test]
    fn another_object_or_one_changed_digit_is_refused() {
        let text = random_bookmark(&mut fastrand::Rng::with_seed(2)).to_string();
        for other in [ObjectKey { id: ObjectId([8; 32]), ..KEY }, ObjectKey { facet: 1, ..KEY }] {
            assert!(matches!(Bookmark::parse(other, &text), Err(RestoreError::Foreign)));
        }
        for at in 0..text.len() {
            let mut changed = text.clone();
            changed.replace_range(at..=at, if &text[at..=at] == "1" { "2" } else { "1" });
            assert!(Bookmark::parse(KEY, &changed).is_err(), "{changed}");
        }
    }
}
