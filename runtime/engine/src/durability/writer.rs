//! The right to commit to one object, and the commits made with it.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use solid_protocol::ObjectKey;
use solid_storage::Commit;

use super::JournalError;
use super::ledger::Ledger;
use super::record::Record;

/// Hears what became of submitted entries.
pub trait Confirmations: Send + Sync {
    /// Called in submission order, from the thread that wrote the batch, which waits for it to return.
    fn settled(&self, tokens: Vec<u64>, outcome: Result<(), Arc<JournalError>>);
}

/// Commits to one object, until an entry fails or the object is loaded again. After that all its entries fail.
pub struct Writer {
    pub(super) ledger: Arc<Mutex<Ledger>>,
    pub(super) key: ObjectKey,
    pub(super) number: u64,
    pub(super) unrecorded_name: Option<Arc<str>>,
}

impl Writer {
    /// Entries must be submitted in the order in which they were made. `token` comes back in [`Confirmations`].
    pub fn entry(&mut self, commit: Commit, token: u64) -> Entry {
        if let Some(account) = self.ledger.lock().account_of(self.key, self.number) {
            account.session.entries_in_flight += 1;
        }
        let name = self.unrecorded_name.take_if(|_| !commit.is_empty());
        let record = Record { key: self.key, name, delta: commit.delta.map(Arc::new), alarm: commit.alarm, time_ms: 0 };
        Entry { record, token, writer: self.number, is_doomed: false, ledger: Some(self.ledger.clone()) }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let mut ledger = self.ledger.lock();
        if let Some(account) = ledger.account_of(self.key, self.number) {
            account.session.is_open = false;
            ledger.forget_if_unneeded(self.key);
        }
    }
}

/// One commit on its way to the journal. Dropping it unsubmitted counts as its failure.
pub struct Entry {
    pub(super) record: Record,
    pub(super) token: u64,
    pub(super) writer: u64,
    pub(super) is_doomed: bool,
    /// Taken once the ledger knows the outcome.
    pub(super) ledger: Option<Arc<Mutex<Ledger>>>,
}

impl Entry {
    pub fn key(&self) -> ObjectKey {
        self.record.key
    }

    pub fn token(&self) -> u64 {
        self.token
    }

    /// Whether its writer could still commit. From now until it settles, no load can take that away.
    pub fn is_current(&self) -> bool {
        let Some(ledger) = &self.ledger else { return false };
        ledger.lock().account_of(self.record.key, self.writer).is_some_and(|account| account.session.failure.is_none())
    }

    /// For tests: it will fail as if the store had, and so will its writer's later entries, but no others.
    pub fn doom(&mut self) {
        self.is_doomed = true;
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(ledger) = self.ledger.take() {
            let waiting = ledger.lock().land(self.record.key, self.writer, Some(&Arc::new(JournalError::Gap)));
            waiting.into_iter().for_each(Waker::wake);
        }
    }
}
