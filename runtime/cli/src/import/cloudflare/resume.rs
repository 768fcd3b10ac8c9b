//! Remembers, in the store, what an unfinished run has imported, so that the next need not download it again.
//!
//! A run that reaches its end forgets it all: the next is then a catch-up, which reads everything.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use chrono::DateTime;
use sha2::{Digest, Sha256};
use solid_engine::durability::Imports;

use crate::import::report::Outcome;
use crate::output::Problem;

/// Alone, the key of when the run began. Before a hash, the key of an item that is done.
const PREFIX: u8 = 0x40;
const HASH_BYTES: usize = 16;
const FORGET_ROWS: u32 = 512;

pub struct Resume<'a> {
    rows: Option<Imports<'a>>,
    /// When the run that this one continues began.
    interrupted: Option<String>,
    skipped: AtomicU64,
}

impl<'a> Resume<'a> {
    pub fn none() -> Self {
        Self { rows: None, interrupted: None, skipped: AtomicU64::new(0) }
    }

    pub fn begin(rows: Imports<'a>, restart: bool) -> Result<Self, Problem> {
        let began = rows.get(&[vec![PREFIX]]).map_err(Problem::new)?.pop().filter(|_| !restart);
        let interrupted = began.map(|(_, time)| String::from_utf8_lossy(&time).into_owned());
        if interrupted.is_none() {
            forget(rows)?;
            let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            let now = DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default();
            rows.put(&[(vec![PREFIX], now.to_string().into_bytes())]).map_err(Problem::new)?;
        }
        Ok(Self { rows: Some(rows), interrupted, ..Self::none() })
    }

    /// `source` tells the item's class or store from every other.
    pub fn is_done(&self, source: &str, item: &str) -> Result<bool, Problem> {
        let Some(rows) = self.rows.filter(|_| self.interrupted.is_some()) else { return Ok(false) };
        let is_done = !rows.get(&[key(source, item)]).map_err(Problem::new)?.is_empty();
        self.skipped.fetch_add(is_done.into(), Ordering::Relaxed);
        Ok(is_done)
    }

    pub fn record(&self, source: &str, items: &[(&str, Outcome)]) -> Result<(), Problem> {
        let done = items.iter().filter(|(_, outcome)| !matches!(outcome, Outcome::Kept | Outcome::Failed));
        let done: Vec<_> = done.map(|(item, _)| (key(source, item), Vec::new())).collect();
        self.rows.map_or(Ok(()), |rows| rows.put(&done).map_err(Problem::new))
    }

    /// Returns a warning if some of the data is older than this run.
    pub fn finish(&self) -> Result<Option<String>, Problem> {
        self.rows.map_or(Ok(()), forget)?;
        let skipped = self.skipped.load(Ordering::Relaxed);
        Ok(self.interrupted.as_ref().filter(|_| skipped > 0).map(|began| {
            format!(
                "This run continued one that began at {began}, and did not read again what that one had imported \
                 ({skipped}). If the Worker has written since then, run the command again to catch up."
            )
        }))
    }
}

fn key(source: &str, item: &str) -> Vec<u8> {
    let hash = Sha256::new().chain_update(source).chain_update([0]).chain_update(item).finalize();
    [&[PREFIX], &hash[..HASH_BYTES]].concat()
}

/// The run's own row goes first: without it the others are never consulted.
fn forget(rows: Imports) -> Result<(), Problem> {
    let mut keys = vec![vec![PREFIX]];
    while let Some(last) = keys.last() {
        rows.delete(&keys).map_err(Problem::new)?;
        let next = rows.range(last, &[[PREFIX].as_slice(), &[u8::MAX; HASH_BYTES]].concat(), FORGET_ROWS);
        keys = next.map_err(Problem::new)?.into_iter().map(|(key, _)| key).collect();
    }
    Ok(())
}
