//! Group commit: all waiting entries go to the store as one numbered batch, and are confirmed only once it is durable.
//!
//! A batch that fails is never sent again. Its entries fail, and their objects reload from what is durable.

use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::record::Record;
use super::shared::Shared;
use super::{Confirmations, DATABASE_FAULT, Entry, JournalError, history};
use crate::store::StoreError;

/// The size of the journal's rows, and so of the memory that writing or reading a batch takes.
const PART_BYTES: u64 = 1 << 20;
const MAX_CLOCK_WAIT_MS: i64 = 10;
const STORE_RETRY_PAUSE: Duration = Duration::from_millis(50);

// On a fast disk, waking the journal's thread and being woken by it is a large part of a lone writer's latency. So while
// commits keep coming singly and quickly, a thread with nothing else to do writes a small one itself.
const QUICK_BATCH_TIME: Duration = Duration::from_micros(500);
const QUICK_BATCHES_BEFORE_WAITING: u32 = 4;
const SMALL_BYTES: u64 = 32 << 10;

type Outcome = Result<(), Arc<JournalError>>;

pub(super) struct Submission {
    pub entries: Vec<Entry>,
    pub confirmations: Arc<dyn Confirmations>,
}

/// Bounded by the scheduler, which starts no new calls while the backlog is too large.
#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
    /// Held from when a batch is made until its outcomes have been reported.
    pub settling: Mutex<()>,
}

#[derive(Default)]
struct QueueState {
    submissions: Vec<Submission>,
    is_closed: bool,
    /// One batch is in flight at a time, whichever thread writes it.
    is_committing: bool,
    /// How many batches in a row have had one entry and been quick.
    quick_lone_batches: u32,
}

impl Queue {
    /// The journal's thread ends once it has settled what is waiting.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }

    fn take(&self) -> Option<Vec<Submission>> {
        let mut state = self.state.lock();
        let must_wait =
            |state: &mut QueueState| state.is_committing || state.submissions.is_empty() && !state.is_closed;
        self.changed.wait_while(&mut state, must_wait);
        state.is_committing = !state.submissions.is_empty();
        state.is_committing.then(|| std::mem::take(&mut state.submissions))
    }
}

/// `can_wait` says that the caller has nothing else to do.
pub(super) fn submit(shared: &Shared, submission: Submission, can_wait: bool) {
    let mut state = shared.queue.state.lock();
    if state.is_closed {
        drop(state);
        let tokens = submission.entries.into_iter().map(|entry| entry.token).collect();
        return submission.confirmations.settled(tokens, Err(Arc::new(JournalError::LeaseLost)));
    }
    let weight_bytes = submission.entries.iter().map(|entry| entry.record.weight_bytes()).sum();
    shared.backlog.add(weight_bytes);
    let is_lone = submission.entries.len() == 1 && state.submissions.is_empty() && !state.is_committing;
    if can_wait && is_lone && weight_bytes <= SMALL_BYTES && state.quick_lone_batches >= QUICK_BATCHES_BEFORE_WAITING {
        state.is_committing = true;
        drop(state);
        return settle(shared, vec![submission]);
    }
    state.submissions.push(submission);
    drop(state);
    shared.queue.changed.notify_one();
}

/// Waits for the batch in flight, and has all later ones dated after `time_ms`.
pub(super) fn close_time(shared: &Shared, time_ms: i64) {
    // So that closing times faster than they pass cannot carry the dates ahead of the clock.
    if solid_clock::stops() == 0 {
        std::thread::sleep(Duration::from_millis((time_ms - solid_clock::now_ms()).clamp(0, MAX_CLOCK_WAIT_MS) as u64));
    }
    let _no_batch = shared.queue.settling.lock();
    let mut ledger = shared.ledger.lock();
    ledger.last_commit_ms = ledger.last_commit_ms.max(time_ms + 1);
}

pub(super) fn run(shared: &Shared) {
    while let Some(submissions) = shared.queue.take() {
        settle(shared, submissions);
    }
}

/// For the thread that has set `is_committing`.
fn settle(shared: &Shared, mut submissions: Vec<Submission>) {
    let (started, settling) = (Instant::now(), shared.queue.settling.lock());
    let outcomes = commit(shared, &mut submissions);
    let was_quick_and_lone = outcomes.len() == 1 && started.elapsed() <= QUICK_BATCH_TIME;
    if let Some(meters) = solid_telemetry::meters() {
        meters.count_batch(outcomes.len(), outcomes.iter().filter(|it| it.is_err()).count(), started.elapsed());
    }
    let mut outcomes = outcomes.into_iter();
    for submission in submissions {
        confirm(submission, &mut outcomes);
    }
    drop(settling);
    let mut state = shared.queue.state.lock();
    state.is_committing = false;
    state.quick_lone_batches = if was_quick_and_lone { state.quick_lone_batches.saturating_add(1) } else { 0 };
    if state.is_closed || !state.submissions.is_empty() {
        shared.queue.changed.notify_one();
    }
}

/// Returns an outcome for each entry, in order. The ledger knows them all before any caller does.
fn commit(shared: &Shared, submissions: &mut [Submission]) -> Vec<Outcome> {
    let mut entries: Vec<_> = submissions.iter_mut().flat_map(|submission| &mut submission.entries).collect();

    let mut ledger = shared.ledger.lock();
    let (batch, journal_bytes) = (ledger.last_batch + 1, ledger.journal_bytes);
    ledger.last_commit_ms = history::commit_time_ms(ledger.last_commit_ms);
    entries.iter_mut().for_each(|entry| entry.record.time_ms = ledger.last_commit_ms);
    let admit = |entry: &&mut Entry| match ledger.account_of(entry.record.key, entry.writer) {
        Some(account) => {
            if entry.is_doomed {
                let fault = StoreError::Io(std::io::Error::other("a test made it fail"));
                account.session.failure.get_or_insert(Arc::new(JournalError::Store(fault)));
            }
            account.session.admit(&entry.record)
        }
        None => Err(Arc::new(JournalError::Superseded)),
    };
    let mut outcomes: Vec<Outcome> = entries.iter().map(admit).collect();
    drop(ledger);

    let admitted = entries.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
    let records: Vec<_> = admitted.map(|(entry, _)| &entry.record).filter(|record| !record.is_empty()).collect();
    let has_records = !records.is_empty();
    let appended = if has_records { append(shared, batch, journal_bytes, &records).map_err(Arc::new) } else { Ok(()) };

    let (mut waiting, mut unjournalled_bytes) = (Vec::new(), 0);
    let mut ledger = shared.ledger.lock();
    if has_records && appended.is_ok() {
        ledger.last_batch = batch;
    }
    for (entry, outcome) in entries.iter_mut().zip(&mut outcomes) {
        let Entry { record, writer, ledger: unsettled, .. } = entry;
        if outcome.is_ok() {
            outcome.clone_from(&appended);
        }
        match ledger.account_of(record.key, *writer).filter(|_| outcome.is_ok() && !record.is_empty()) {
            Some(account) => {
                account.apply(record, batch);
                ledger.journal_bytes += record.weight_bytes();
            }
            None => unjournalled_bytes += record.weight_bytes(),
        }
        waiting.extend(ledger.land(record.key, *writer, outcome.as_ref().err()));
        *unsettled = None;
    }
    let is_checkpoint_due = ledger.journal_bytes >= shared.options.checkpoint_bytes;
    drop(ledger);

    shared.backlog.remove(unjournalled_bytes);
    if is_checkpoint_due {
        shared.checkpoints.request();
    }
    waiting.into_iter().for_each(Waker::wake);
    outcomes
}

fn append(shared: &Shared, batch: u64, journal_bytes: u64, records: &[&Record]) -> Result<(), JournalError> {
    if !shared.lease.is_live() {
        return Err(JournalError::LeaseLost);
    }
    if journal_bytes >= shared.options.max_backlog_bytes
        && let Some(cause) = shared.backlog.checkpoint_failure()
    {
        return Err(JournalError::Full(if shared.remote.is_some() { DATABASE_FAULT.into() } else { cause }));
    }
    let part_bytes = records.iter().map(|record| record.weight_bytes()).sum::<u64>().min(PART_BYTES);
    let appended = shared.store.append(batch, &|parts| {
        let mut out = BufWriter::with_capacity(part_bytes as usize, parts);
        records.iter().try_for_each(|record| record.write(&mut out))?;
        out.flush()
    });
    appended.or_else(|error| resolve_unclear(shared, batch, error))
}

/// The store may have committed and then failed to say so. Only the store can tell.
fn resolve_unclear(shared: &Shared, batch: u64, error: StoreError) -> Result<(), JournalError> {
    if matches!(error, StoreError::Fenced) {
        shared.lease.lose();
        return Err(JournalError::LeaseLost);
    }
    let deadline = Instant::now() + shared.options.store_patience;
    loop {
        match shared.store.last_batch() {
            Ok(last) if last == batch => return Ok(()),
            Ok(_) => {
                tracing::error!("a commit failed: {error}");
                return Err(JournalError::Store(match error {
                    StoreError::Database(_) => StoreError::Database(DATABASE_FAULT.into()),
                    other => other,
                }));
            }
            Err(_) if Instant::now() < deadline && shared.lease.is_live() => std::thread::sleep(STORE_RETRY_PAUSE),
            Err(cause) => {
                // We no longer know what is durable, so nothing more may be read or answered.
                tracing::error!("a commit failed ({error}) and the store cannot be read ({cause})");
                shared.lease.lose();
                return Err(JournalError::LeaseLost);
            }
        }
    }
}

/// Reports each run of like outcomes in one call.
fn confirm(submission: Submission, outcomes: &mut impl Iterator<Item = Outcome>) {
    let settled: Vec<_> = submission.entries.iter().map(|entry| entry.token).zip(outcomes).collect();
    let cause = |outcome: &Outcome| outcome.as_ref().err().map(Arc::as_ptr);
    for run in settled.chunk_by(|(_, left), (_, right)| cause(left) == cause(right)) {
        submission.confirmations.settled(run.iter().map(|(token, _)| *token).collect(), run[0].1.clone());
    }
}
