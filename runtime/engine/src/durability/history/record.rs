//! Writes the segments of the objects that are about to be folded.
//!
//! A fold may be a repeat, over a half-written base. Then the commits that already have a segment are replayed to get
//! the state that the new one starts from, which is sound as long as every earlier fold had its segments.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;
use solid_storage::Delta;

use super::Point;
use super::blob::Blob;
use super::draft::{BasePages, Draft, StoredPages};
use super::rows::{Batch, Tag, Tally, tag_of};
use super::segment::{self, Segment, write_redo};
use super::undo::write_undo;
use crate::store::{ObjectRow, ROWS_PER_CALL, Store, StoreError};

/// One object's part in a checkpoint.
pub struct Fold<'a> {
    pub key: ObjectKey,
    pub row: &'a ObjectRow,
    /// Never empty.
    pub tail: &'a [Arc<Delta>],
    pub times_ms: &'a [i64],
    /// Whether an earlier attempt may have got somewhere.
    pub is_repeat: bool,
}

/// What the recorder is told about one object.
pub struct Origin {
    /// `None` if it is only in a shared store.
    pub path: Option<PathBuf>,
    /// A time at which the base's last commit had been made.
    pub since_ms: i64,
    /// A fold that had no segment may have written to the base.
    pub is_suspect: bool,
}

pub struct Recorder<'a> {
    pub store: &'a dyn Store,
    pub stored_pages: Option<StoredPages<'a>>,
    pub scratch_folder: &'a Arc<Path>,
    pub budget_bytes: u64,
    pub used_bytes: u64,
}

/// How many of a fold's deltas have their segments already. `None` if a segment does not fit them.
type Covered = Option<usize>;

impl Recorder<'_> {
    /// Once this succeeds, each object has a durable segment or stub that ends with its tail. Returns the bytes added.
    pub fn record(mut self, folds: &[(&Fold, Origin)]) -> Result<u64, StoreError> {
        let (mut batch, mut tally) = (Batch::new(self.store), Tally::default());
        for group in folds.chunks(ROWS_PER_CALL) {
            for ((fold, origin), covered) in group.iter().zip(self.find_covered(group)?) {
                tally.last_commit_ms = tally.last_commit_ms.max(fold.times_ms[fold.tail.len() - 1]);
                if covered != Some(fold.tail.len()) {
                    let bytes = self.record_one(&mut batch, fold, origin, covered)?;
                    tally.bytes += bytes;
                    self.used_bytes += bytes;
                }
            }
        }
        tally.add_to(&mut batch)?;
        batch.flush().map(|()| tally.bytes)
    }

    fn find_covered(&self, group: &[(&Fold, Origin)]) -> Result<Vec<Covered>, StoreError> {
        let mut covered = vec![Some(0); group.len()];
        let repeats = group.iter().enumerate().filter(|(_, (fold, _))| fold.is_repeat);
        let places: FxHashMap<_, _> = repeats.map(|(place, (fold, _))| (fold.key, place)).collect();
        if places.is_empty() {
            return Ok(covered);
        }
        // Recovery folds again what a row already counts, and those segments may have been thinned since.
        for (key, row) in self.store.objects(&Vec::from_iter(places.keys().copied()))? {
            let fold = group[places[&key]].0;
            covered[places[&key]] = Some(fold.tail.len().min(row.seq.saturating_sub(fold.row.seq) as usize));
        }
        let mut open = Vec::from_iter(places.into_values());
        while !open.is_empty() {
            let next_key = |place: usize| {
                let fold = group[place].0;
                let count = covered[place].filter(|count| *count < fold.tail.len())?;
                Some((segment::key_of(&tag_of(fold.key), fold.row.seq + count as u64), place))
            };
            let asked: FxHashMap<_, _> = open.drain(..).filter_map(next_key).collect();
            for row in self.store.history_rows(&Vec::from_iter(asked.keys().cloned()))? {
                let place = asked[&row.0];
                let fold = group[place].0;
                covered[place] = Segment::decode(&row).ok().and_then(|Segment { last, .. }| {
                    let count = (last.seq - fold.row.seq) as usize;
                    (fold.times_ms.get(count - 1) == Some(&last.time_ms)).then_some(count)
                });
                open.push(place);
            }
        }
        Ok(covered)
    }

    fn record_one(
        &mut self,
        batch: &mut Batch,
        fold: &Fold,
        origin: &Origin,
        covered: Covered,
    ) -> Result<u64, StoreError> {
        let (tag, first) = (tag_of(fold.key), covered.unwrap_or(0));
        let last = Point { seq: fold.row.seq + fold.tail.len() as u64, time_ms: fold.times_ms[fold.tail.len() - 1] };
        let mut segment = Segment::stub(fold.key, last);
        segment.first_ms = fold.times_ms[first];
        segment.base = match (first, fold.row.seq) {
            (0, 0) => Point::EMPTY,
            (0, seq) => Point { seq, time_ms: origin.since_ms.min(segment.first_ms) },
            (_, seq) => Point { seq: seq + first as u64, time_ms: fold.times_ms[first - 1] },
        };
        let outcome = match covered.is_none() || origin.is_suspect && fold.row.pages > 0 {
            true => Ok(()),
            false => self.write_blobs(batch, tag, fold, origin, &mut segment),
        };
        match outcome.map_err(io::Error::downcast::<StoreError>) {
            Ok(()) => {}
            Err(Ok(error)) => return Err(error),
            Err(Err(error)) => tracing::warn!("Object {} has lost its history up to now: {error}", fold.key.id),
        }
        segment.save(&tag, batch).map(|()| segment.stored_bytes())
    }

    fn write_blobs(
        &mut self,
        batch: &mut Batch,
        tag: Tag,
        fold: &Fold,
        origin: &Origin,
        segment: &mut Segment,
    ) -> io::Result<()> {
        let first = (segment.base.seq - fold.row.seq) as usize;
        let (recorded, tail) = fold.tail.split_at(first);
        // Thinning runs in the background. These hold the line while it is behind.
        let room_bytes =
            |quarters: u64| (self.budget_bytes / 4).saturating_mul(quarters).saturating_sub(self.used_bytes);
        let max_undo_bytes = room_bytes(8).min(self.budget_bytes / 2);
        let max_redo_bytes = room_bytes(5).min(self.budget_bytes / 8);

        let base = BasePages::new(fold.key, origin.path.clone(), self.stored_pages.as_mut());
        let mut draft = Draft::new(base, fold.row.pages, self.scratch_folder);
        draft.replay(recorded)?;
        segment.base_pages = draft.pages;
        let undo = Blob::write(batch, tag, max_undo_bytes, |out| write_undo(&mut draft, tail, out))?;
        segment.undo = Some(undo.ok_or_else(|| io::Error::other("what it overwrote does not fit in --history-mb"))?);
        if tail.len() > 1 {
            segment.redo =
                Blob::write(batch, tag, max_redo_bytes, |out| write_redo(tail, &fold.times_ms[first..], out))?;
        }
        Ok(())
    }
}
