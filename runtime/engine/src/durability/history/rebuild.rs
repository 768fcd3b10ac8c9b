//! Works out a past state of an object from its present base.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use solid_protocol::ObjectKey;
use solid_storage::Delta;

use super::chain::{patiently, present, walk_stored};
use super::draft::{BasePages, Draft, StoredPages};
use super::rows::tag_of;
use super::segment::read_delta;
use super::{HistoryError, Point};
use crate::durability::shared::Shared;
use crate::durability::{Durability, checkpoint, stranded};

/// These block, and hold up checkpoints meanwhile.
impl Durability {
    /// The delta that turns the last durable state into that of `point`. The journal refuses it if the object has
    /// committed anything since.
    pub fn delta_to(&self, key: ObjectKey, point: Point) -> Result<Delta, HistoryError> {
        patiently(|| rebuild(&self.shared, key, point, |draft, seq| draft.into_delta(seq + 1)))
    }

    /// Writes the state of `point` as an ordinary database, which is empty for [`Point::EMPTY`].
    pub fn write_database_at(&self, key: ObjectKey, point: Point, path: &Path) -> Result<(), HistoryError> {
        let write = |mut draft: Draft, _| {
            let mut out = BufWriter::new(File::create(path)?);
            (0..draft.pages).try_for_each(|page| out.write_all(&draft.read(page)?))?;
            out.flush()
        };
        patiently(|| rebuild(&self.shared, key, point, write))
    }
}

/// `finish` is also told the `seq` of the base.
fn rebuild<T>(
    shared: &Shared,
    key: ObjectKey,
    point: Point,
    finish: impl FnOnce(Draft, u64) -> io::Result<T>,
) -> Result<T, HistoryError> {
    // A checkpoint puts all of the object's commits in segments, and repairs a base that was left half written.
    let _base_stands_still = shared.checkpoints.running.lock();
    if !present(shared, key)?.1.is_empty() {
        checkpoint::checkpoint_exclusively(shared)?;
    }
    let (row, _) = present(shared, key)?;
    let path = shared.remote.is_none().then(|| shared.path_of(key)).transpose()?;
    if let Some(path) = &path {
        let tail = shared.ledger.lock().objects.get(&key).filter(|it| it.is_stranded).map(|it| it.tail.clone());
        if let Some(damage) = stranded::find_damage(path, &row, &tail.unwrap_or_default()) {
            return Err(damage.into());
        }
    }

    let (store, tag, scratch_folder) = (&*shared.store, tag_of(key), &shared.folder.path);
    let mut stored = shared.remote.as_ref().map(|remote| StoredPages::new(&*remote.store, BTreeSet::new()));
    let mut draft = Draft::new(BasePages::new(key, path, stored.as_mut()), row.pages, scratch_folder);
    let mut seq = row.seq;
    walk_stored(shared, key, row.seq, i64::MAX, |link| {
        let (segment, found) = (&link.segment, link.find(store, point.seq)?);
        match found {
            Some(found) if found != point => return Err(HistoryError::Unknown),
            Some(_) if seq == point.seq => return Ok(Break(())),
            _ => {}
        }
        let undo = segment.undo.as_ref().ok_or(HistoryError::Damaged)?;
        draft.undo(segment.base_pages, undo.reader(store, &tag)?)?;
        seq = segment.base.seq;
        if found.is_none() {
            return Ok(Continue(()));
        }
        let mut redo = segment.redo.as_ref().ok_or(HistoryError::Thinned)?.reader(store, &tag)?;
        segment.read_times_ms(&mut redo)?;
        (seq + 1..=point.seq).try_for_each(|seq| draft.redo(&read_delta(seq, &mut redo, scratch_folder)?))?;
        Ok(Break(()))
    })?;
    let finished = finish(draft, row.seq)?;
    // Had the object moved to another node, its chunks might have changed under the draft.
    present(shared, key).map(|_| finished)
}
