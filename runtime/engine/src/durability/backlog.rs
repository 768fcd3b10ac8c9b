//! How far the journal and the checkpoint are behind, and whether new calls should wait for them.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

pub(super) struct Backlog {
    /// The weight of all that is submitted and not yet trimmed.
    bytes: AtomicU64,
    max_bytes: u64,
    checkpoint_failure: Mutex<Option<String>>,
}

impl Backlog {
    pub fn new(bytes: u64, max_bytes: u64) -> Self {
        Self { bytes: bytes.into(), max_bytes, checkpoint_failure: Mutex::default() }
    }

    pub fn add(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn remove(&self, bytes: u64) {
        self.bytes.fetch_sub(bytes, Ordering::Relaxed);
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Waiting is no use while checkpoints fail. Then calls go ahead, and the journal refuses their writes.
    pub fn is_too_large(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) >= self.max_bytes && self.checkpoint_failure.lock().is_none()
    }

    pub fn checkpoint_failure(&self) -> Option<String> {
        self.checkpoint_failure.lock().clone()
    }

    /// Says whether this is news.
    pub fn set_checkpoint_failure(&self, failure: Option<String>) -> bool {
        std::mem::replace(&mut *self.checkpoint_failure.lock(), failure.clone()) != failure
    }
}
