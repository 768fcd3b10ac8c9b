//! Brings one object's history within its share of the budget: redo goes first, then older segments are merged, and
//! last the oldest are dropped. Each step leaves only true segments, wherever it is cut short.

use std::io;

use super::merge::merge;
use super::rows::{Batch, Tag};
use super::segment::Segment;
use crate::store::StoreError;

/// Past this the older half is merged, whatever the budget, which bounds the memory that thinning takes.
pub const MAX_SEGMENTS: usize = 32_768;
const MAX_MERGED_AT_ONCE: usize = 32;
/// In each round, a merged segment may last this fraction of its age.
const AGE_DIVISORS: [i64; 3] = [16, 4, 1];

pub struct Thinning<'a, 'store> {
    pub batch: &'a mut Batch<'store>,
    pub tag: Tag,
    pub quota_bytes: u64,
    pub oldest_ms: i64,
    /// The `seq` in the object's row. A repeated checkpoint may still need to find the segments after it.
    pub folded_seq: u64,
}

pub fn stored_bytes(segments: &[Segment]) -> u64 {
    segments.iter().map(Segment::stored_bytes).sum()
}

/// Splits an object's segments, newest first, into those that lead back from the newest and the rest.
pub fn split_chain(segments: Vec<Segment>) -> (Vec<Segment>, Vec<Segment>) {
    let mut seq = segments.first().map(|newest| newest.last.seq);
    segments.into_iter().partition(|segment| {
        let is_next = seq.is_some_and(|seq| segment.covers(seq));
        if is_next {
            seq = segment.undo.as_ref().map(|_| segment.base.seq);
        }
        is_next
    })
}

impl Thinning<'_, '_> {
    /// Returns the bytes that are left.
    pub fn run(mut self, mut chain: Vec<Segment>, unreachable: &[Segment]) -> Result<u64, StoreError> {
        for segment in unreachable.iter().filter(|segment| segment.last.seq <= self.folded_seq) {
            segment.delete(&self.tag, self.batch)?;
        }
        let unfolded = chain.iter().rposition(|it| it.last.seq > self.folded_seq).map_or(0, |place| place + 1);
        let unfolded_bytes = stored_bytes(&chain[..unfolded]);
        let mut chain = chain.split_off(unfolded);

        let expired = chain.iter().position(|segment| segment.last.time_ms < self.oldest_ms);
        self.end_at(&mut chain, expired)?;
        if chain.len() > MAX_SEGMENTS {
            self.drop_redo(&mut chain[MAX_SEGMENTS / 2..])?;
            let older = chain.split_off(MAX_SEGMENTS / 2);
            chain.extend(self.merge_round(older, AGE_DIVISORS[0], 0)?);
        }

        // The latest commits keep a part of the share even when older states have to be merged for it.
        let redo_bytes = |segment: &Segment| segment.redo.as_ref().map_or(0, |redo| redo.stored_bytes());
        let undo_bytes = stored_bytes(&chain) - chain.iter().map(redo_bytes).sum::<u64>();
        let redo_quota_bytes = self.quota_bytes.saturating_sub(undo_bytes).max(self.quota_bytes / 4);
        if let Some(place) = first_past(&chain, redo_quota_bytes, redo_bytes) {
            self.drop_redo(&mut chain[place..])?;
        }
        for divisor in AGE_DIVISORS {
            chain = self.merge_round(chain, divisor, self.quota_bytes)?;
        }
        let unaffordable = first_past(&chain, self.quota_bytes, Segment::stored_bytes);
        self.end_at(&mut chain, unaffordable)?;
        Ok(unfolded_bytes + stored_bytes(&chain))
    }

    fn end_at(&mut self, chain: &mut Vec<Segment>, place: Option<usize>) -> Result<(), StoreError> {
        let Some(place) = place else { return Ok(()) };
        let (older, end) = (chain.split_off(place + 1), &mut chain[place]);
        if let Some(undo) = end.undo.take() {
            let redo = end.redo.take();
            end.save(&self.tag, self.batch)?;
            redo.into_iter().chain([undo]).try_for_each(|blob| blob.delete(&self.tag, self.batch))?;
        }
        older.iter().try_for_each(|segment| segment.delete(&self.tag, self.batch))
    }

    fn drop_redo(&mut self, segments: &mut [Segment]) -> Result<(), StoreError> {
        for segment in segments {
            if let Some(redo) = segment.redo.take() {
                segment.save(&self.tag, self.batch)?;
                redo.delete(&self.tag, self.batch)?;
            }
        }
        Ok(())
    }

    /// Merges from the oldest on, until the chain is within `quota_bytes`.
    fn merge_round(
        &mut self,
        mut chain: Vec<Segment>,
        divisor: i64,
        quota_bytes: u64,
    ) -> Result<Vec<Segment>, StoreError> {
        let (now_ms, mut bytes, mut done) = (solid_clock::now_ms(), stored_bytes(&chain), Vec::new());
        while bytes > quota_bytes
            && let Some(first_ms) = chain.last().map(|oldest| oldest.first_ms)
        {
            let fits = |it: &&Segment| {
                it.undo.is_some()
                    && it.redo.is_none()
                    && it.last.time_ms - first_ms <= (now_ms - it.last.time_ms) / divisor
            };
            let count = chain.iter().rev().take(MAX_MERGED_AT_ONCE).take_while(fits).count();
            let group = chain.split_off(chain.len() - count.max(1));
            match (count > 1).then(|| merge(self.batch, self.tag, &group).map_err(io::Error::downcast::<StoreError>)) {
                Some(Ok(merged)) => {
                    bytes = bytes + merged.stored_bytes() - stored_bytes(&group);
                    done.push(merged);
                }
                Some(Err(Ok(error))) => return Err(error),
                // Damaged ones stay as they are, until they are the oldest.
                _ => done.extend(group.into_iter().rev()),
            }
        }
        chain.extend(done.into_iter().rev());
        Ok(chain)
    }
}

/// Where the running total of `bytes` passes `quota_bytes`.
fn first_past(chain: &[Segment], quota_bytes: u64, bytes: impl Fn(&Segment) -> u64) -> Option<usize> {
    let mut total_bytes = 0;
    chain.iter().position(|segment| {
        total_bytes += bytes(segment);
        total_bytes > quota_bytes
    })
}
