//! Walks from an object's present state back through its segments, to tell which states can be had and when they were.

use std::ops::ControlFlow::{self, Break, Continue};

use solid_protocol::ObjectKey;

use super::blob::Blob;
use super::rows::{self, Batch, SEGMENT, tag_of};
use super::segment::Segment;
use super::{Found, HistoryError, Point, Span, Timeline, is_users};
use crate::durability::Durability;
use crate::durability::shared::Shared;
use crate::store::{ObjectRow, Store};

const MAX_SPANS: usize = 1000;
/// Thinning may replace what a reader is in the middle of, which looks like a loss until it is read again.
const READ_ATTEMPTS: usize = 3;

/// One step back.
pub struct Link {
    pub segment: Segment,
    /// For the commits that are only in the journal.
    journal_times_ms: Option<Vec<i64>>,
}

impl Link {
    fn stored(segment: Segment) -> Self {
        Self { segment, journal_times_ms: None }
    }

    /// Whether each of its commits can be had, and not just the last.
    fn is_whole(&self) -> bool {
        let Segment { undo, redo, .. } = &self.segment;
        undo.is_some() && (redo.is_some() || self.segment.commits() == 1)
    }

    /// Those that can be had, oldest first.
    fn points(&self, store: &dyn Store) -> Result<Vec<Point>, HistoryError> {
        let segment = &self.segment;
        let times_ms = match (&self.journal_times_ms, &segment.redo) {
            (Some(times_ms), _) if self.is_whole() => times_ms.clone(),
            (None, Some(redo)) => segment.read_times_ms(&mut redo.reader(store, &tag_of(segment.object))?)?,
            _ => return Ok(vec![segment.last]),
        };
        Ok(times_ms.into_iter().zip(segment.base.seq + 1..).map(|(time_ms, seq)| Point { seq, time_ms }).collect())
    }

    /// `None` if the state is older than this link.
    pub fn find(&self, store: &dyn Store, seq: u64) -> Result<Option<Point>, HistoryError> {
        let segment = &self.segment;
        match seq {
            _ if seq == segment.last.seq => Ok(Some(segment.last)),
            _ if seq > segment.last.seq => Err(HistoryError::Unknown),
            _ if segment.undo.is_none() => Err(HistoryError::TooOld { oldest: segment.last }),
            _ if seq <= segment.base.seq => Ok(None),
            _ => self.points(store)?.into_iter().find(|it| it.seq == seq).map(Some).ok_or(HistoryError::Thinned),
        }
    }
}

/// The object's base, and the times of the commits after it.
pub fn present(shared: &Shared, key: ObjectKey) -> Result<(ObjectRow, Vec<i64>), HistoryError> {
    if !shared.options.history.is_on() || !is_users(&shared.catalog.read(), key) {
        return Err(HistoryError::Off);
    }
    let ledger = shared.ledger.lock();
    if !shared.lease.is_live() || shared.remote.is_some() && !ledger.holdings.has(key) {
        return Err(crate::durability::DurabilityError::LeaseLost.into());
    }
    if let Some(account) = ledger.objects.get(&key) {
        return Ok((account.row.clone(), account.times_ms.clone()));
    }
    drop(ledger);
    Ok((shared.store.object(key)?.unwrap_or_default(), Vec::new()))
}

/// Visits the links from the state `seq` backwards. The last is always a stub, which `visit` must stop at.
pub fn walk_stored<T>(
    shared: &Shared,
    key: ObjectKey,
    mut seq: u64,
    latest_ms: i64,
    mut visit: impl FnMut(&Link) -> Result<ControlFlow<T>, HistoryError>,
) -> Result<T, HistoryError> {
    let mut rows = rows::scan(&*shared.store, [&[SEGMENT][..], &tag_of(key)].concat());
    let mut base = (seq == 0).then_some(Point::EMPTY);
    while seq > 0
        && let Some(row) = rows.next()
    {
        // A damaged row is as good as none: history ends above it.
        let Some(segment) = Segment::decode(&row?).ok().filter(|it| it.object == key && it.covers(seq)) else {
            continue;
        };
        (seq, base) = (segment.base.seq, Some(segment.base));
        if let Break(outcome) = visit(&Link::stored(segment))? {
            return Ok(outcome);
        }
    }
    let oldest = base.map_or_else(|| anchor(shared, key, seq, latest_ms), Ok)?;
    visit(&Link::stored(Segment::stub(key, oldest)))?.break_value().ok_or(HistoryError::TooOld { oldest })
}

/// Gives a lasting name to a state whose commit was not recorded.
fn anchor(shared: &Shared, key: ObjectKey, seq: u64, latest_ms: i64) -> Result<Point, HistoryError> {
    let (_anchoring, tag) = (shared.history.anchoring.lock(), tag_of(key));
    let earlier = shared.store.history_rows(&[super::segment::key_of(&tag, seq - 1)])?.pop();
    if let Some(segment) = earlier.and_then(|row| Segment::decode(&row).ok()) {
        return if segment.last.seq == seq { Ok(segment.last) } else { Err(HistoryError::Damaged) };
    }
    let point = Point { seq, time_ms: shared.history.custody.lock().since_ms(key).min(latest_ms) };
    let mut batch = Batch::new(&*shared.store);
    Segment::stub(key, point).save(&tag, &mut batch)?;
    batch.flush()?;
    Ok(point)
}

/// Like [`walk_stored`], from the last durable commit.
fn walk<T>(
    shared: &Shared,
    key: ObjectKey,
    mut visit: impl FnMut(&Link) -> Result<ControlFlow<T>, HistoryError>,
) -> Result<T, HistoryError> {
    let (row, times_ms) = present(shared, key)?;
    let first_ms = times_ms.first().copied().unwrap_or(i64::MAX);
    if let Some(&time_ms) = times_ms.last() {
        let is_suspect = shared.history.custody.lock().suspects.contains(&key) && row.pages > 0;
        let blob = (!is_suspect).then_some(Blob::EMPTY);
        let stub = Segment::stub(key, Point { seq: row.seq + times_ms.len() as u64, time_ms });
        let base = Point { seq: row.seq, time_ms: first_ms };
        let segment = Segment { base, first_ms, undo: blob.clone(), redo: blob, ..stub };
        if let Break(outcome) = visit(&Link { segment, journal_times_ms: Some(times_ms) })? {
            return Ok(outcome);
        }
    }
    walk_stored(shared, key, row.seq, first_ms, visit)
}

pub fn patiently<T>(mut read: impl FnMut() -> Result<T, HistoryError>) -> Result<T, HistoryError> {
    for _ in 1..READ_ATTEMPTS {
        match read() {
            Err(HistoryError::Damaged | HistoryError::TooOld { .. }) => {}
            outcome => return outcome,
        }
    }
    read()
}

/// But for the first, these block. On a cluster they are for the object's owner.
impl Durability {
    pub fn keeps_history(&self, key: ObjectKey) -> bool {
        self.shared.options.history.is_on() && is_users(&self.shared.catalog.read(), key)
    }

    /// The last durable commit.
    pub fn latest_point(&self, key: ObjectKey) -> Result<Point, HistoryError> {
        walk(&self.shared, key, |link| Ok(Break(link.segment.last)))
    }

    /// The commit of that number, if its state can be had.
    pub fn point_of(&self, key: ObjectKey, seq: u64) -> Result<Point, HistoryError> {
        let store = &*self.shared.store;
        patiently(|| walk(&self.shared, key, |link| Ok(link.find(store, seq)?.map_or(Continue(()), Break))))
    }

    pub fn check_point(&self, key: ObjectKey, point: Point) -> Result<(), HistoryError> {
        if self.point_of(key, point.seq)? == point { Ok(()) } else { Err(HistoryError::Unknown) }
    }

    /// The last commit at or before that time.
    pub fn point_at(&self, key: ObjectKey, time_ms: i64) -> Result<Found, HistoryError> {
        let retention = self.shared.options.history;
        if self.keeps_history(key) && time_ms < retention.oldest_ms() {
            return Err(HistoryError::Expired { days: retention.days });
        }
        patiently(|| {
            let mut is_exact = true;
            walk(&self.shared, key, |link| {
                let segment = &link.segment;
                if segment.last.time_ms <= time_ms || segment.last == Point::EMPTY {
                    return Ok(Break(Found { point: segment.last, is_exact }));
                }
                if segment.undo.is_none() {
                    return Err(HistoryError::TooOld { oldest: segment.last });
                }
                if segment.first_ms > time_ms {
                    return Ok(Continue(()));
                }
                let point = link.points(&*self.shared.store)?.into_iter().rfind(|point| point.time_ms <= time_ms);
                is_exact = point.is_some();
                Ok(point.map_or(Continue(()), |point| Break(Found { point, is_exact })))
            })
        })
    }

    /// The states that can be had, newest first.
    pub fn points_before(
        &self,
        key: ObjectKey,
        before_ms: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Point>, HistoryError> {
        let before_ms = before_ms.unwrap_or(i64::MAX);
        patiently(|| {
            let mut points = Vec::<Point>::new();
            walk(&self.shared, key, |link| {
                if link.segment.first_ms < before_ms {
                    let below = points.last().map_or(u64::MAX, |point| point.seq);
                    let older = link.points(&*self.shared.store)?.into_iter().rev();
                    let older = older.filter(|point| point.time_ms < before_ms && point.seq < below);
                    points.extend(older.take(limit - points.len()));
                }
                Ok(if points.len() == limit || link.segment.undo.is_none() { Break(()) } else { Continue(()) })
            })?;
            Ok(points)
        })
    }

    pub fn timeline(&self, key: ObjectKey) -> Result<Timeline, HistoryError> {
        let (mut spans, mut bytes) = (Vec::<Span>::new(), 0);
        let oldest = walk(&self.shared, key, |link| {
            let Segment { base, first_ms, last, .. } = link.segment;
            let first = if link.is_whole() { Point { seq: base.seq + 1, time_ms: first_ms } } else { last };
            let is_full = spans.len() == MAX_SPANS;
            match spans.last_mut() {
                Some(newer) if newer.first.seq == last.seq + 1 => newer.first = first,
                Some(newer) if is_full || newer.first.seq <= last.seq => {}
                _ => spans.push(Span { first, last }),
            }
            bytes += if link.journal_times_ms.is_none() { link.segment.stored_bytes() } else { 0 };
            Ok(if link.segment.undo.is_none() { Break(last) } else { Continue(()) })
        })?;
        Ok(Timeline { present: spans[0].last, spans, oldest, bytes })
    }
}
