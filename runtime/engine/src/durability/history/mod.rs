//! The past states of users' objects. A state is given back exactly or refused: never another in its place.
//!
//! Before a checkpoint changes an object's file it stores a *segment*: the bytes that it is about to overwrite (undo)
//! and the commits that it folds (redo). A past state is the present file, undone back to a segment and redone to the
//! commit. `docs/history.md` has the formats.

mod blob;
mod chain;
mod custody;
mod draft;
mod merge;
mod rebuild;
mod record;
mod rows;
mod segment;
mod survey;
mod thin;
mod undo;

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use solid_protocol::ObjectKey;

pub(super) use self::custody::{after_checkpoint, before_checkpoint, before_taking, record_estate, resume};
pub(super) use self::record::Fold;
pub(super) use self::rows::copy;
pub(super) use self::survey::run_thinner;
use super::shared::Shared;
use super::{DATABASE_FAULT, DurabilityError};
use crate::store::{CatalogRows, StoreError};

/// Who owns the built-in classes in the catalog. Their objects' ids derive from it, and they have no history.
pub const BUILTIN_WORKER: &str = "solid:builtin";

const DAY_MS: i64 = 86_400_000;
/// A commit time further ahead than this came from a wrong clock, and is not followed.
const MAX_CLOCK_STEP_MS: i64 = 3_600_000;
/// In a state folder, history takes at most one part in this many of the room that the disk has for it.
const DISK_SHARES: u64 = 4;

/// How much history to keep. With either at 0, none is recorded or read, and what there is goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub days: u32,
    pub bytes: u64,
}

impl Retention {
    pub const DEFAULT: Self = Self { days: 30, bytes: 1_000_000_000 };
    /// For commands, which do not know the server's settings and so must remove nothing.
    pub const UNBOUNDED: Self = Self { days: u32::MAX, bytes: u64::MAX };
    pub const OFF: Self = Self { days: 0, bytes: 0 };

    fn is_on(self) -> bool {
        self.days > 0 && self.bytes > 0
    }

    pub(super) fn needs_thinning(self) -> bool {
        self != Self::UNBOUNDED
    }

    fn oldest_ms(self) -> i64 {
        solid_clock::now_ms() - i64::from(self.days) * DAY_MS
    }
}

/// One durable state of an object. The time tells it from a state with the same `seq` in another store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub seq: u64,
    /// Of the commit. For one that history did not see, a later time at which it was still the last.
    pub time_ms: i64,
}

impl Point {
    /// Before the object's first commit.
    pub const EMPTY: Self = Self { seq: 0, time_ms: 0 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub point: Point,
    /// If not, commits between `point` and the time that was asked for have been thinned away.
    pub is_exact: bool,
}

/// Every commit from `first` to `last` can be restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub first: Point,
    pub last: Point,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// The newest thousand, newest first.
    pub spans: Vec<Span>,
    pub oldest: Point,
    pub present: Point,
    pub bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("no history is kept of this object")]
    Off,
    #[error("history is kept for {days} days, and that time is further back")]
    Expired { days: u32 },
    #[error("that is before the oldest state that this object's history has")]
    TooOld { oldest: Point },
    #[error("that state was dropped to keep history within its budget")]
    Thinned,
    #[error("this object has never been in that state")]
    Unknown,
    #[error("this object's stored history is damaged")]
    Damaged,
    #[error("{}", if .0.is_database_fault() { DATABASE_FAULT.into() } else { .0.to_string() })]
    Durability(#[from] DurabilityError),
}

impl From<StoreError> for HistoryError {
    fn from(error: StoreError) -> Self {
        Self::Durability(error.into())
    }
}

/// History is read and written as streams, so the store's errors arrive wrapped.
impl From<io::Error> for HistoryError {
    fn from(error: io::Error) -> Self {
        match error.downcast::<StoreError>() {
            Ok(error) => error.into(),
            Err(error) if matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => {
                Self::Damaged
            }
            Err(error) => StoreError::Io(error).into(),
        }
    }
}

pub(super) struct History {
    custody: Mutex<custody::Custody>,
    /// The whole store's, as last read, and what this process has added since.
    used_bytes: AtomicU64,
    anchoring: Mutex<()>,
    thinning: Mutex<()>,
    thinner: OnceLock<Thread>,
}

impl History {
    pub fn new() -> Self {
        Self {
            custody: custody::Custody::new().into(),
            used_bytes: AtomicU64::new(0),
            anchoring: Mutex::default(),
            thinning: Mutex::default(),
            thinner: OnceLock::new(),
        }
    }

    pub fn wake_thinner(&self) {
        self.thinner.get().into_iter().for_each(Thread::unpark);
    }
}

/// The time to give a commit, if the one before it has `last_ms`.
pub(super) fn commit_time_ms(last_ms: i64) -> i64 {
    let now_ms = solid_clock::now_ms();
    if last_ms.saturating_sub(now_ms) > MAX_CLOCK_STEP_MS { now_ms } else { now_ms.max(last_ms) }
}

fn is_users(catalog: &CatalogRows, key: ObjectKey) -> bool {
    !catalog.namespaces.iter().any(|row| row.id == key.namespace && row.worker == BUILTIN_WORKER)
}

fn budget_bytes(shared: &Shared, retention: Retention) -> u64 {
    if shared.remote.is_some() || !retention.needs_thinning() {
        return retention.bytes;
    }
    let free_bytes =
        rustix::fs::statvfs(&*shared.folder.path).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    retention.bytes.min(free_bytes.saturating_add(shared.history.used_bytes.load(Relaxed)) / DISK_SHARES)
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a row of history is missing or does not match its checksum")
}
