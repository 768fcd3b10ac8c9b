//! Knows whether a base can be trusted to hold what a checkpoint is about to overwrite.
//!
//! After a crash it can, unless it was half written by a fold that had no segments: an older program's, one with history
//! off, or one whose history failed. So the store notes which journals have only ever been folded with their segments.
//! The objects in any other journal get a stub.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;
use solid_protocol::ObjectKey;

use super::draft::StoredPages;
use super::record::{Fold, Origin, Recorder};
use super::rows::Tally;
use super::{Retention, budget_bytes, commit_time_ms, is_users};
use crate::durability::DurabilityError;
use crate::durability::shared::Shared;
use crate::store::{ChunkKey, NodeId, SharedStore, StoreError};

const FOLDED_WORDS: usize = 4096;

pub struct Custody {
    is_vouched: bool,
    pub suspects: FxHashSet<ObjectKey>,
    /// Until a checkpoint has got to its end.
    is_repeat: bool,
    is_failing: bool,
    /// Every object that this process holds was last written elsewhere before this.
    held_since_ms: i64,
    last_folded_ms: i64,
    /// A bit that is clear shows that this process has not folded an object.
    folded: Vec<u64>,
}

impl Custody {
    pub fn new() -> Self {
        Self {
            is_vouched: false,
            suspects: FxHashSet::default(),
            is_repeat: false,
            is_failing: false,
            held_since_ms: solid_clock::now_ms(),
            last_folded_ms: 0,
            folded: vec![0; FOLDED_WORDS],
        }
    }

    /// A time by which the last commit in the object's base had been made.
    pub fn since_ms(&self, key: ObjectKey) -> i64 {
        let (word, bit) = locate(key);
        if self.folded[word] & bit == 0 { self.held_since_ms } else { self.held_since_ms.max(self.last_folded_ms) }
    }

    fn note_folded(&mut self, fold: &Fold) {
        let (word, bit) = locate(fold.key);
        self.folded[word] |= bit;
        self.last_folded_ms = self.last_folded_ms.max(fold.times_ms[fold.tail.len() - 1]);
    }
}

fn locate(key: ObjectKey) -> (usize, u64) {
    let hash = key.id.spread() ^ u64::from(key.facet);
    ((hash >> 6) as usize % FOLDED_WORDS, 1 << (hash % 64))
}

/// For a state folder that has just been recovered.
pub fn resume(shared: &Shared) -> Result<(), DurabilityError> {
    let is_vouched = shared.store.is_vouched_for(None)?;
    let ledger = shared.ledger.lock();
    let unfolded = ledger.objects.iter().filter(|(_, account)| !account.tail.is_empty()).map(|(key, _)| *key);
    let unfolded: FxHashSet<_> = unfolded.collect();
    drop(ledger);
    let mut custody = shared.history.custody.lock();
    (custody.is_vouched, custody.is_repeat) = (is_vouched, !unfolded.is_empty());
    if !is_vouched {
        custody.suspects = unfolded;
    }
    drop(custody);
    if shared.options.history.is_on() {
        catch_up(shared).unwrap_or_else(|error| tracing::error!("cannot read the objects' history: {error}"));
    }
    Ok(())
}

/// For a node that is about to hold more objects.
pub fn before_taking(shared: &Shared) -> Result<(), StoreError> {
    if !shared.options.history.is_on() {
        return Ok(());
    }
    shared.store.vouch_for(None, true)?;
    catch_up(shared)
}

/// Takes in what other processes have recorded.
fn catch_up(shared: &Shared) -> Result<(), StoreError> {
    let (tally, _) = Tally::sum(&*shared.store)?;
    shared.history.used_bytes.store(tally.bytes, Relaxed);
    let mut ledger = shared.ledger.lock();
    ledger.last_commit_ms = ledger.last_commit_ms.max(commit_time_ms(tally.last_commit_ms));
    let now_ms = commit_time_ms(ledger.last_commit_ms);
    drop(ledger);
    shared.history.custody.lock().held_since_ms = now_ms;
    Ok(())
}

/// The bases may be written once this has succeeded.
pub fn before_checkpoint(shared: &Shared, mut folds: Vec<Fold>) -> Result<(), DurabilityError> {
    let history = &shared.history;
    let catalog = shared.catalog.read();
    folds.retain(|fold| is_users(&catalog, fold.key));
    drop(catalog);
    if folds.is_empty() {
        return Ok(());
    }
    if !shared.options.history.is_on() {
        return Ok(go_without(shared, &folds)?);
    }
    let paths = folds.iter().map(|fold| shared.path_of(fold.key)).collect::<Result<Vec<_>, _>>()?;
    let mut custody = history.custody.lock();
    let is_repeat = std::mem::replace(&mut custody.is_repeat, true);
    folds.iter_mut().for_each(|fold| fold.is_repeat |= is_repeat);
    let origin = |fold: &Fold, path| Origin {
        path: Some(path),
        since_ms: custody.since_ms(fold.key),
        is_suspect: custody.suspects.contains(&fold.key),
    };
    let origins: Vec<_> = folds.iter().zip(paths).map(|(fold, path)| (fold, origin(fold, path))).collect();
    folds.iter().for_each(|fold| custody.note_folded(fold));
    drop(custody);

    let budget_bytes = budget_bytes(shared, shared.options.history);
    let record = || {
        let stored_pages = shared.remote.as_ref().map(|remote| StoredPages::new(&*remote.store, BTreeSet::new()));
        let (store, scratch_folder) = (&*shared.store, &shared.folder.path);
        let used_bytes = history.used_bytes.load(Relaxed);
        Recorder { store, stored_pages, scratch_folder, budget_bytes, used_bytes }.record(&origins)
    };
    // A database keeps history in the table of the images, so what fails the one would fail the other.
    let recorded = if shared.remote.is_some() { Ok(record()?) } else { record().or_else(|_| record()) };
    let was_failing = std::mem::replace(&mut history.custody.lock().is_failing, recorded.is_err());
    match recorded {
        Ok(bytes) if history.used_bytes.fetch_add(bytes, Relaxed) + bytes > budget_bytes => history.wake_thinner(),
        Ok(_) => {}
        Err(error) => {
            if !was_failing {
                tracing::error!(
                    "cannot write history.sqlite, so objects that are written to lose their history: {error}"
                );
            }
            return Ok(go_without(shared, &folds)?);
        }
    }
    Ok(vouch_if_sound(shared)?)
}

fn go_without(shared: &Shared, folds: &[Fold]) -> Result<(), StoreError> {
    if shared.remote.is_some() {
        return Ok(());
    }
    let mut custody = shared.history.custody.lock();
    custody.suspects.extend(folds.iter().map(|fold| fold.key));
    custody.is_vouched = false;
    drop(custody);
    shared.store.vouch_for(None, false)
}

fn vouch_if_sound(shared: &Shared) -> Result<(), StoreError> {
    let custody = shared.history.custody.lock();
    if !custody.is_vouched && custody.suspects.is_empty() && shared.remote.is_none() && shared.options.history.is_on() {
        drop(custody);
        shared.store.vouch_for(None, true)?;
        shared.history.custody.lock().is_vouched = true;
    }
    Ok(())
}

/// For once the journal is trimmed, or was found empty.
pub fn after_checkpoint(shared: &Shared) {
    let ledger = shared.ledger.lock();
    let mut custody = shared.history.custody.lock();
    custody.is_repeat = false;
    custody.suspects.retain(|key| ledger.objects.get(key).is_some_and(|account| account.is_stranded));
    drop((custody, ledger));
    // If this fails, the next checkpoint tries again.
    vouch_if_sound(shared).ok();
}

/// Like [`before_checkpoint`], for some of a buried node's objects. `sources` are the chunks that their deltas touch.
pub fn record_estate(
    store: &dyn SharedStore,
    node: NodeId,
    mut folds: Vec<Fold>,
    sources: impl Iterator<Item = ChunkKey>,
    retention: Retention,
    scratch_folder: &Arc<Path>,
) -> Result<(), StoreError> {
    if !retention.is_on() || folds.is_empty() {
        return Ok(());
    }
    // First, since a node that takes over from this one has to know that it was sound.
    let is_vouched = store.is_vouched_for(Some(node))?;
    if is_vouched {
        store.vouch_for(Some(node), true)?;
    }
    let catalog = store.catalog()?;
    folds.retain(|fold| is_users(&catalog, fold.key));
    let origin = || Origin { path: None, since_ms: i64::MAX, is_suspect: !is_vouched };
    let origins: Vec<_> = folds.iter().map(|fold| (fold, origin())).collect();
    let stored_pages = Some(StoredPages::new(store, sources.filter(|key| is_users(&catalog, key.object)).collect()));
    let recorder = Recorder { store, stored_pages, scratch_folder, budget_bytes: retention.bytes, used_bytes: 0 };
    recorder.record(&origins).map(drop)
}
