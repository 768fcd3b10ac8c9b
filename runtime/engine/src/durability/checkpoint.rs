//! Folds the journal into each object's file, then trims it. It never reads a live object's pages.
//!
//! The order is what makes it safe: store the history, write the files, sync them, record their state, trim. Until the trim, recovery
//! replays the whole journal over whatever the files hold, and arrives at the same bytes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use solid_protocol::ObjectKey;
use solid_storage::Delta;
use solid_telemetry::meters;

use super::history::{self, Fold};
use super::remote::Remote;
use super::remote::images::{Change, ImageFile, Upload};
use super::shared::Shared;
use super::{DurabilityError, JournalError, stranded};
use crate::store::{ObjectRow, ROWS_PER_CALL};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Checkpoints {
    signals: Mutex<Signals>,
    signalled: Condvar,
    pub running: Mutex<()>,
}

#[derive(Default)]
struct Signals {
    is_requested: bool,
    is_stopped: bool,
}

impl Checkpoints {
    pub fn request(&self) {
        self.signals.lock().is_requested = true;
        self.signalled.notify_one();
    }

    pub fn stop(&self) {
        self.signals.lock().is_stopped = true;
        self.signalled.notify_one();
    }

    pub fn is_stopped(&self) -> bool {
        self.signals.lock().is_stopped
    }
}

pub(super) fn run(shared: &Shared) {
    let Checkpoints { signals, signalled, .. } = &shared.checkpoints;
    let is_due = || shared.ledger.lock().journal_bytes >= shared.options.checkpoint_bytes;
    loop {
        let has_failed = shared.backlog.checkpoint_failure().is_some();
        let pause = if has_failed { RETRY_PAUSE } else { shared.options.checkpoint_interval };
        let mut signals = signals.lock();
        let is_idle = |signals: &mut Signals| !signals.is_stopped && (has_failed || !signals.is_requested);
        let timed_out = signalled.wait_while_for(&mut signals, is_idle, pause).timed_out();
        if signals.is_stopped {
            return;
        }
        signals.is_requested = false;
        drop(signals);
        // A request made during the last checkpoint may have been met by it.
        if (timed_out || is_due()) && shared.lease.is_live() {
            checkpoint(shared).ok();
        }
    }
}

pub(super) fn checkpoint(shared: &Shared) -> Result<(), DurabilityError> {
    let _running = shared.checkpoints.running.lock();
    checkpoint_exclusively(shared)?.map_or(Ok(()), Err)
}

/// For the holder of [`Checkpoints::running`]. It returns what [`fold_and_trim`] does.
pub(super) fn checkpoint_exclusively(shared: &Shared) -> Result<Option<DurabilityError>, DurabilityError> {
    let outcome = fold_and_trim(shared);
    if let Some(meters) = meters().filter(|_| !matches!(outcome, Ok(None))) {
        meters.failed_checkpoints.inc();
    }
    if shared.backlog.set_checkpoint_failure(outcome.as_ref().err().map(ToString::to_string)) {
        match &outcome {
            Ok(_) => tracing::info!("checkpoints work again"),
            Err(error) => tracing::error!("a checkpoint failed, and its writes stay in the journal: {error}"),
        }
    }
    outcome.inspect(|_| history::after_checkpoint(shared))
}

struct Changed {
    key: ObjectKey,
    row: ObjectRow,
    tail: Vec<Arc<Delta>>,
    times_ms: Vec<i64>,
    is_in_journal: bool,
    was_stranded: bool,
}

/// Returns what is wrong with one of the files that it had to leave out, if any.
fn fold_and_trim(shared: &Shared) -> Result<Option<DurabilityError>, DurabilityError> {
    let ledger = shared.ledger.lock();
    let (batch, journal_bytes) = (ledger.last_batch, ledger.journal_bytes);
    let changed = ledger.objects.iter().filter(|(_, account)| account.awaits_checkpoint());
    let mut changed: Vec<_> = changed
        .map(|(key, account)| Changed {
            key: *key,
            row: account.row.clone(),
            tail: account.tail.clone(),
            times_ms: account.times_ms.clone(),
            is_in_journal: account.changed_in_batch.is_some(),
            was_stranded: account.is_stranded,
        })
        .collect();
    drop(ledger);
    if journal_bytes == 0 && changed.is_empty() {
        return Ok(None);
    }
    changed.sort_unstable_by_key(|object| object.key);
    let _timer = meters().map(|meters| meters.checkpoint_seconds.start_timer());

    let (mut damage, mut repaired) = (None, Vec::new());
    if let Some(remote) = &shared.remote {
        write_history(shared, &changed)?;
        write_images(shared, remote, &changed)?;
    } else {
        for object in &mut changed {
            match strand_if_damaged(shared, object)? {
                None if object.was_stranded => repaired.push(object.key),
                found => damage = damage.or(found),
            }
        }
        write_history(shared, &changed)?;
        write_files(shared, &changed)?;
    }
    // At once, whatever fails next: from here on the store may drop these deltas, so nothing may cut the files back.
    let rows = advance_bases(shared, changed);

    rows.iter().for_each(|(key, _)| shared.known.insert(*key));
    rows.chunks(ROWS_PER_CALL).try_for_each(|rows| shared.store.save_objects(rows))?;
    shared.holds.trim(&*shared.store, batch, journal_bytes)?;

    repaired.iter().for_each(|key| stranded::discard(&shared.folder.path, *key));

    let mut ledger = shared.ledger.lock();
    ledger.objects.retain(|key, account| {
        account.is_stranded &= repaired.binary_search(key).is_err();
        account.changed_in_batch.take_if(|changed| *changed <= batch);
        account.is_needed()
    });
    ledger.checkpoints += 1;
    ledger.journal_bytes -= journal_bytes;
    shared.backlog.remove(journal_bytes);
    Ok(damage)
}

/// Takes the object's deltas out of this checkpoint if its file cannot take them, and fails its further commits.
fn strand_if_damaged(shared: &Shared, object: &mut Changed) -> Result<Option<DurabilityError>, DurabilityError> {
    if object.tail.is_empty() {
        return Ok(None);
    }
    let Some(damage) = stranded::find_damage(&shared.path_of(object.key)?, &object.row, &object.tail) else {
        return Ok(None);
    };
    tracing::error!("{damage}");
    let tail = std::mem::take(&mut object.tail);
    if object.is_in_journal {
        stranded::keep(&shared.folder.path, object.key, &tail, &object.times_ms)?;
    }
    let mut ledger = shared.ledger.lock();
    let account = ledger.objects.get_mut(&object.key).expect("a changed object stays in the ledger");
    account.is_stranded = true;
    account.session.failure.get_or_insert_with(|| Arc::new(JournalError::Damaged(damage.to_string())));
    Ok(Some(damage))
}

fn write_history(shared: &Shared, changed: &[Changed]) -> Result<(), DurabilityError> {
    let folds = changed.iter().filter(|object| !object.tail.is_empty()).map(|object| {
        let Changed { key, row, tail, times_ms, was_stranded, .. } = object;
        Fold { key: *key, row, tail, times_ms, is_repeat: *was_stranded }
    });
    history::before_checkpoint(shared, folds.collect())
}

fn write_files(shared: &Shared, changed: &[Changed]) -> Result<(), DurabilityError> {
    let mut paths = Vec::new();
    for Changed { key, row, tail, .. } in changed.iter().filter(|object| !object.tail.is_empty()) {
        let path = shared.path_of(*key)?;
        let image = shared.image(path.clone(), row, tail.clone());
        let folded = shared.disk.open(&path).and_then(|mut file| image.fold_into(&mut *file));
        folded.map_err(DurabilityError::file(&path))?;
        paths.push(path);
    }
    shared.disk.sync(&paths).map_err(DurabilityError::file(shared.folder.objects()))
}

/// Brings the cached files up to date, and the store's images from them.
fn write_images(shared: &Shared, remote: &Remote, changed: &[Changed]) -> Result<(), DurabilityError> {
    let mut upload = Upload::new(&*remote.store);
    for object @ Changed { key, row, tail, .. } in changed.iter().filter(|object| !object.tail.is_empty()) {
        let path = shared.path_of(*key)?;
        let change = Change::of(row.pages, tail).map_err(DurabilityError::file(&path))?;
        if stranded::find_damage(&path, row, tail).is_some() {
            remote.cache.replace_lost(&*remote.store, *key, change.kept_pages)?;
            // A running instance may have the lost file open, and would miss what is folded into the new one.
            let image = shared.ledger.lock().objects[key].session.image.clone();
            image.supersede();
        }
        write_files(shared, std::slice::from_ref(object))?;
        upload.add(*key, &change, &ImageFile::open(&path)?)?;
    }
    upload.finish()
}

/// Lets go of the deltas and pages that the files now hold, and returns the rows that describe those files.
fn advance_bases(shared: &Shared, changed: Vec<Changed>) -> Vec<(ObjectKey, ObjectRow)> {
    let advance = |Changed { key, mut row, tail, .. }| {
        if let Some(last) = tail.last() {
            let former_pages = row.pages;
            (row.seq, row.pages) = (last.header().seq, last.header().pages);
            if let Some(remote) = &shared.remote {
                remote.cache.vouch_for(key, &row, former_pages);
            }
            let mut ledger = shared.ledger.lock();
            let account = ledger.objects.get_mut(&key).expect("a changed object stays in the ledger");
            (account.row.seq, account.row.pages) = (row.seq, row.pages);
            account.tail = account.tail.split_off(tail.len());
            account.times_ms = account.times_ms.split_off(tail.len());
            let image = account.session.image.clone();
            drop(ledger);
            image.checkpointed(row.seq, row.pages);
        }
        (key, row)
    };
    changed.into_iter().map(advance).collect()
}
