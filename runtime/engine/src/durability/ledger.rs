//! What is durable of each object that is open, or has changed since the last checkpoint. For any other object, the
//! store's row is the whole truth.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::task::Waker;

use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;
use solid_storage::{Delta, ImageHandle};

use super::JournalError;
use super::record::Record;
use super::remote::Holdings;
use crate::store::ObjectRow;

#[derive(Default)]
pub(super) struct Ledger {
    pub objects: FxHashMap<ObjectKey, Account>,
    /// Every batch up to this one is in `objects` or checkpointed.
    pub last_batch: u64,
    /// The weight of the records that have not been trimmed.
    pub journal_bytes: u64,
    /// Changes whenever the store's rows may have, so that a row read without the lock can be trusted or not.
    pub checkpoints: u64,
    pub writers_made: u64,
    /// No later commit gets an earlier time.
    pub last_commit_ms: i64,
    /// Only in a cluster.
    pub holdings: Holdings,
}

#[derive(Default)]
pub(super) struct Account {
    /// The name and alarm are current; `seq` and `pages` are those of the base file.
    pub row: ObjectRow,
    /// The durable deltas that the base file may lack.
    pub tail: Vec<Arc<Delta>>,
    /// When each of those was committed.
    pub times_ms: Vec<i64>,
    /// The last batch to change the object, until the store's row has caught up with it.
    pub changed_in_batch: Option<u64>,
    /// Some of `tail` is kept by [`super::stranded`], and may have left the journal.
    pub is_stranded: bool,
    pub session: Session,
    /// The number of each, once a shared store has been asked.
    pub facets: Option<BTreeMap<String, u32>>,
}

/// The account's latest [`super::Writer`].
#[derive(Default)]
pub(super) struct Session {
    pub writer: u64,
    pub is_open: bool,
    /// The last delta let into a batch.
    pub admitted_seq: u64,
    pub failure: Option<Arc<JournalError>>,
    pub entries_in_flight: u32,
    /// Loads that wait for those entries.
    pub waiting: Vec<Waker>,
    pub image: ImageHandle,
}

impl Account {
    pub fn new(row: ObjectRow) -> Self {
        Self { row, ..Self::default() }
    }

    pub fn durable_seq(&self) -> u64 {
        self.tail.last().map_or(self.row.seq, |delta| delta.header().seq)
    }

    pub fn check_follows(&self, record: &Record) -> io::Result<()> {
        let expected = self.durable_seq() + 1;
        if record.delta.as_ref().is_some_and(|delta| delta.header().seq != expected) {
            return Err(io::Error::other(format!("object {} lacks its change number {expected}", record.key.id)));
        }
        Ok(())
    }

    /// Takes in a record of a batch that has committed.
    pub fn apply(&mut self, record: &Record, batch: u64) {
        if record.name.is_some() {
            self.row.name = record.name.clone();
        }
        self.row.alarm_ms = record.alarm.unwrap_or(self.row.alarm_ms);
        self.tail.extend(record.delta.clone());
        self.times_ms.extend(record.delta.as_ref().map(|_| record.time_ms));
        self.changed_in_batch = Some(batch);
    }

    pub fn is_needed(&self) -> bool {
        self.session.is_open || self.session.entries_in_flight > 0 || self.awaits_checkpoint()
    }

    pub fn awaits_checkpoint(&self) -> bool {
        self.changed_in_batch.is_some() || self.is_stranded
    }
}

impl Session {
    /// Lets a record into the next batch, unless one before it has failed or gone missing.
    pub fn admit(&mut self, record: &Record) -> Result<(), Arc<JournalError>> {
        if let Some(delta) = record.delta.as_ref().filter(|_| self.failure.is_none()) {
            self.admitted_seq += 1;
            if delta.header().seq != self.admitted_seq {
                self.failure = Some(Arc::new(JournalError::Gap));
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Ledger {
    /// The account, if `writer` is still its latest.
    pub fn account_of(&mut self, key: ObjectKey, writer: u64) -> Option<&mut Account> {
        self.objects.get_mut(&key).filter(|account| account.session.writer == writer)
    }

    /// One of `writer`'s entries is no longer in flight. Returns the loads that can now go on.
    pub fn land(&mut self, key: ObjectKey, writer: u64, failure: Option<&Arc<JournalError>>) -> Vec<Waker> {
        let Some(Account { session, .. }) = self.account_of(key, writer) else { return Vec::new() };
        session.failure = session.failure.take().or_else(|| failure.cloned());
        session.entries_in_flight -= 1;
        if session.entries_in_flight > 0 {
            return Vec::new();
        }
        let waiting = std::mem::take(&mut session.waiting);
        if !session.is_open {
            self.forget_if_unneeded(key);
        }
        waiting
    }

    pub fn forget_if_unneeded(&mut self, key: ObjectKey) {
        if self.objects.get(&key).is_some_and(|account| !account.is_needed()) {
            self.objects.remove(&key);
        }
    }
}
