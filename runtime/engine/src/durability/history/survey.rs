//! The thinner: a thread that keeps all history within its days and its budget.
//!
//! Every object gets the same quota, the largest that the budget allows. So an object that takes less than that loses
//! nothing, however busy the others are.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::blob::{Blob, split_piece_key};
use super::rows::{self, Batch, PIECE, SEGMENT, Tag, Tally};
use super::segment::Segment;
use super::thin::{MAX_SEGMENTS, Thinning, split_chain, stored_bytes};
use super::{Retention, budget_bytes};
use crate::durability::shared::Shared;
use crate::durability::{Durability, DurabilityError};
use crate::store::{Standing, Store, StoreError};

/// How often expired history is looked for.
const SURVEY_INTERVAL_MS: i64 = 6 * 3_600_000;
/// A piece that has had no segment for this long was left by a crash.
const ORPHAN_AGE_MS: i64 = 3_600_000;
const MAX_TALLIES: usize = 16;
/// Objects are counted by their size, rounded up to this many leading bits.
const SIZE_BITS: u32 = 5;

pub fn run_thinner(shared: &Shared) {
    shared.history.thinner.get_or_init(std::thread::current);
    let mut is_failing = false;
    while !shared.checkpoints.is_stopped() {
        if shared.lease.is_live() {
            let outcome = thin_if_due(shared);
            if let Some(error) = outcome.as_ref().err().filter(|_| !is_failing) {
                tracing::warn!("cannot thin the objects' history: {error}");
            }
            is_failing = outcome.is_err();
        }
        std::thread::park_timeout(shared.options.checkpoint_interval);
    }
}

impl Durability {
    /// Does at once what the thinner does when it is due, with these limits.
    pub fn thin_history(&self, retention: Retention) -> Result<(), DurabilityError> {
        let _thinning = self.shared.history.thinning.lock();
        let (tally, keys) = Tally::sum(&*self.shared.store)?;
        let surveyed = survey(&self.shared, retention, tally)?;
        Ok(replace_tallies(&self.shared, surveyed.unwrap_or(tally), keys)?)
    }
}

fn thin_if_due(shared: &Shared) -> Result<(), StoreError> {
    let _thinning = shared.history.thinning.lock();
    let retention = if shared.options.history.is_on() { shared.options.history } else { Retention::OFF };
    let (tally, keys) = Tally::sum(&*shared.store)?;
    shared.history.used_bytes.store(tally.bytes, Relaxed);
    let is_due = tally.bytes > budget_bytes(shared, retention)
        || !keys.is_empty() && (solid_clock::now_ms() - tally.surveyed_ms).abs() >= SURVEY_INTERVAL_MS;
    if (is_due || keys.len() > MAX_TALLIES) && is_the_thinner(shared)? {
        let surveyed = if is_due { survey(shared, retention, tally)? } else { None };
        replace_tallies(shared, surveyed.unwrap_or(tally), keys)?;
    }
    Ok(())
}

/// In a cluster it is the oldest member that keeps history, or if none does, the oldest. The buried are fenced.
fn is_the_thinner(shared: &Shared) -> Result<bool, StoreError> {
    let Some(remote) = &shared.remote else { return Ok(true) };
    let (mut members, this) = (remote.store.members()?, remote.store.node());
    members.retain(|member| !matches!(member.standing, Standing::Buried { .. }));
    for member in &members {
        if member.id == this && shared.options.history.is_on() || remote.store.is_vouched_for(Some(member.id))? {
            return Ok(member.id == this);
        }
    }
    Ok(members.first().is_some_and(|oldest| oldest.id == this))
}

fn replace_tallies(shared: &Shared, sum: Tally, keys: Vec<Vec<u8>>) -> Result<(), StoreError> {
    let mut batch = Batch::new(&*shared.store);
    sum.add_to(&mut batch)?;
    keys.into_iter().try_for_each(|key| batch.delete(key))?;
    batch.flush()?;
    shared.history.used_bytes.store(Tally::sum(&*shared.store)?.0.bytes, Relaxed);
    Ok(())
}

struct Object {
    tag: Tag,
    /// Newest first.
    segments: Vec<Segment>,
    damaged_keys: Vec<Vec<u8>>,
}

/// In order of tag.
fn objects(store: &dyn Store) -> impl Iterator<Item = Result<Object, StoreError>> {
    let tag_in = |key: &[u8]| key[1..].first_chunk().copied().unwrap_or_default();
    let mut rows = rows::scan(store, vec![SEGMENT]).peekable();
    std::iter::from_fn(move || {
        let tag = rows.peek()?.as_ref().map_or(Tag::default(), |(key, _)| tag_in(key));
        let mut object = Object { tag, segments: Vec::new(), damaged_keys: Vec::new() };
        while let Some(row) = rows.next_if(|row| !row.as_ref().is_ok_and(|(key, _)| tag_in(key) != tag)) {
            match row.map(|row| (Segment::decode(&row), row.0)) {
                Ok((Ok(segment), _)) => object.segments.push(segment),
                Ok((Err(_), key)) => object.damaged_keys.push(key),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(object))
    })
}

/// `None` if the process is stopping.
fn survey(shared: &Shared, retention: Retention, tally: Tally) -> Result<Option<Tally>, StoreError> {
    let (store, oldest_ms, surveyed_ms) = (&*shared.store, retention.oldest_ms(), solid_clock::now_ms());
    let is_running = |_: &_| !shared.checkpoints.is_stopped();
    let mut sizes = BTreeMap::<u64, u64>::new();
    for object in objects(store).take_while(is_running) {
        let mut segments = object?.segments;
        segments.retain(|segment| segment.last.time_ms >= oldest_ms);
        let bytes = stored_bytes(&split_chain(segments).0);
        let step_bytes = 1 << bytes.max(1).ilog2().saturating_sub(SIZE_BITS);
        *sizes.entry(bytes.next_multiple_of(step_bytes)).or_default() += 1;
    }
    // With room to spare, so that the next survey is some way off.
    let budget_bytes = budget_bytes(shared, retention);
    let total_bytes: u64 = sizes.iter().map(|(bytes, count)| bytes * count).sum();
    let target_bytes = if total_bytes > budget_bytes / 8 * 7 { budget_bytes / 4 * 3 } else { u64::MAX };
    let (quota_bytes, mut excess_bytes) = (quota_bytes(&sizes, target_bytes), total_bytes.saturating_sub(target_bytes));

    let (mut batch, mut pieces, mut bytes) = (Batch::new(store), rows::keys(store, vec![PIECE]).peekable(), 0);
    for object in objects(store).take_while(is_running) {
        let object = object?;
        delete_orphans(&mut batch, &mut pieces, &object, surveyed_ms - ORPHAN_AGE_MS)?;
        let Object { tag, segments, damaged_keys } = object;
        let (chain, unreachable) = split_chain(segments);
        // Small objects cannot be cut to size, so not all of them need to be.
        let quota_bytes = if excess_bytes > 0 { quota_bytes } else { u64::MAX };
        let bytes_before = stored_bytes(&chain);
        let has_expired = chain.iter().any(|segment| segment.undo.is_some() && segment.last.time_ms < oldest_ms);
        if chain.last().is_some_and(|oldest| oldest.undo.is_none()) {
            let end_key = chain.last().map(|end| super::segment::key_of(&tag, end.base.seq));
            damaged_keys
                .into_iter()
                .filter(|key| Some(key) > end_key.as_ref())
                .try_for_each(|key| batch.delete(key))?;
        }
        if bytes_before > quota_bytes || has_expired || chain.len() > MAX_SEGMENTS || !unreachable.is_empty() {
            let folded_seq = store.object(chain[0].object)?.map_or(0, |row| row.seq);
            let thinning = Thinning { batch: &mut batch, tag, quota_bytes, oldest_ms, folded_seq };
            let unexpired =
                chain.iter().filter(|it| it.last.time_ms >= oldest_ms).map(Segment::stored_bytes).sum::<u64>();
            let bytes_after = thinning.run(chain, &unreachable)?;
            excess_bytes = excess_bytes.saturating_sub(unexpired.saturating_sub(bytes_after));
            bytes += bytes_after;
        } else {
            bytes += bytes_before;
        }
    }
    batch.flush()?;
    Ok((!shared.checkpoints.is_stopped()).then_some(Tally { bytes, surveyed_ms, ..tally }))
}

/// The most that each object may keep. `sizes` counts the objects of each size.
fn quota_bytes(sizes: &BTreeMap<u64, u64>, mut room_bytes: u64) -> u64 {
    let mut objects: u64 = sizes.values().sum();
    for (bytes, count) in sizes {
        if *bytes > room_bytes / objects {
            return room_bytes / objects;
        }
        (room_bytes, objects) = (room_bytes - bytes * count, objects - count);
    }
    u64::MAX
}

/// Goes through the pieces up to the object's last.
fn delete_orphans(
    batch: &mut Batch,
    pieces: &mut Peekable<impl Iterator<Item = Result<Vec<u8>, StoreError>>>,
    object: &Object,
    before_ms: i64,
) -> Result<(), StoreError> {
    let used: FxHashSet<_> = object.segments.iter().flat_map(Segment::blobs).filter_map(Blob::id).collect();
    let is_later = |key: &Vec<u8>| split_piece_key(key).is_some_and(|(tag, _)| tag > object.tag);
    while let Some(key) = pieces.next_if(|key| !key.as_ref().is_ok_and(is_later)).transpose()? {
        if split_piece_key(&key).is_none_or(|(_, id)| !used.contains(&id) && rows::made_ms(id) < before_ms) {
            batch.delete(key)?;
        }
    }
    Ok(())
}
