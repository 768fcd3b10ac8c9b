//! History as checksummed rows of the store: their keys, reading them in order, and writing many at once.

use std::collections::BTreeMap;
use std::io::{self, Read};

use sha2::{Digest, Sha256};
use solid_protocol::ObjectKey;

use super::damaged;
use crate::store::{HistoryRow, MAX_HISTORY_KEY_BYTES, ROWS_PER_CALL, Store, StoreError};

// A write stores its rows in order of key, so a segment's pieces are there before the segment is.
pub const PIECE: u8 = b'p';
pub const SEGMENT: u8 = b's';
pub const TALLY: u8 = b't';

/// What a row takes beside its value: its key, in the table and in the index.
pub const ROW_BYTES: u64 = 96;
const FLUSH_BYTES: usize = 4 << 20;
const FIRST_PAGE_ROWS: usize = 4;
const PIECES_PER_COPY: usize = 16;

/// Stands for an object in keys, which have no room for a whole id. Tags sort much as objects do.
pub type Tag = [u8; 20];

pub fn tag_of(key: ObjectKey) -> Tag {
    let hash = Sha256::new().chain_update(key.id.0).chain_update(key.facet.to_be_bytes()).finalize();
    let bytes = [&key.namespace.0.to_be_bytes(), &key.id.0[..4], &hash[..12]].concat();
    bytes.try_into().expect("those are 20 bytes")
}

pub fn take<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().to_le_bytes()
}

/// The value without its checksum.
pub fn unseal((key, sealed): &HistoryRow) -> io::Result<&[u8]> {
    let (value, stored) = sealed.split_last_chunk().ok_or_else(damaged)?;
    if *stored == checksum(key, value) { Ok(value) } else { Err(damaged()) }
}

/// The keys that start with `prefix`, in order. Pages start small, since many readers want only the first few.
fn key_pages(store: &dyn Store, prefix: Vec<u8>) -> impl Iterator<Item = Result<Vec<Vec<u8>>, StoreError>> {
    let mut last = prefix.clone();
    last.resize(MAX_HISTORY_KEY_BYTES, u8::MAX);
    let (mut next, mut limit) = (Some(prefix), FIRST_PAGE_ROWS);
    std::iter::from_fn(move || {
        let page = store.history_keys(&next.take()?, &last, limit as u32);
        next = page.as_ref().ok().and_then(|keys| keys.get(limit - 1)).map(|key| [&key[..], &[0]].concat());
        limit = ROWS_PER_CALL.min(limit * 8);
        Some(page)
    })
}

fn flatten<T>(page: Result<Vec<T>, StoreError>) -> Vec<Result<T, StoreError>> {
    page.map_or_else(|error| vec![Err(error)], |items| items.into_iter().map(Ok).collect())
}

pub fn keys(store: &dyn Store, prefix: Vec<u8>) -> impl Iterator<Item = Result<Vec<u8>, StoreError>> {
    key_pages(store, prefix).flat_map(flatten)
}

/// For small rows, in order of key.
pub fn scan(store: &dyn Store, prefix: Vec<u8>) -> impl Iterator<Item = Result<HistoryRow, StoreError>> {
    let read = move |keys: Result<Vec<Vec<u8>>, StoreError>| {
        let mut rows = store.history_rows(&keys?)?;
        rows.sort_unstable();
        Ok(rows)
    };
    key_pages(store, prefix).map(read).flat_map(flatten)
}

/// Neither store may be in use.
pub fn copy(from: &dyn Store, to: &dyn Store) -> Result<(), StoreError> {
    for (kind, rows_per_call) in [(PIECE, PIECES_PER_COPY), (SEGMENT, ROWS_PER_CALL), (TALLY, ROWS_PER_CALL)] {
        for page in key_pages(from, vec![kind]) {
            page?.chunks(rows_per_call).try_for_each(|keys| to.put_history(&from.history_rows(keys)?))?;
        }
    }
    Ok(())
}

/// Wherever a flush is cut short, every stored segment has its pieces.
pub struct Batch<'a> {
    pub store: &'a dyn Store,
    puts: BTreeMap<Vec<u8>, Vec<u8>>,
    deletions: Vec<Vec<u8>>,
    bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a dyn Store) -> Self {
        Self { store, puts: BTreeMap::new(), deletions: Vec::new(), bytes: 0 }
    }

    pub fn put(&mut self, key: Vec<u8>, mut value: Vec<u8>) -> Result<(), StoreError> {
        value.extend(checksum(&key, &value));
        self.bytes += value.len() + ROW_BYTES as usize;
        self.puts.insert(key, value);
        self.flush_if_full()
    }

    /// It takes effect after all that was put before it.
    pub fn delete(&mut self, key: Vec<u8>) -> Result<(), StoreError> {
        self.bytes += ROW_BYTES as usize;
        self.deletions.push(key);
        self.flush_if_full()
    }

    pub fn has_unwritten(&self, key: &[u8]) -> bool {
        self.puts.contains_key(key)
    }

    fn flush_if_full(&mut self) -> Result<(), StoreError> {
        if self.bytes < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<(), StoreError> {
        self.bytes = 0;
        if !self.puts.is_empty() {
            self.store.put_history(&Vec::from_iter(std::mem::take(&mut self.puts)))?;
        }
        let (pieces, others): (Vec<_>, Vec<_>) = self.deletions.drain(..).partition(|key| key[0] == PIECE);
        [others, pieces].iter().filter(|keys| !keys.is_empty()).try_for_each(|keys| self.store.delete_history(keys))
    }
}

/// The store's history takes the sum of its tallies. Each checkpoint adds one, and the thinner joins them.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub bytes: u64,
    pub last_commit_ms: i64,
    pub surveyed_ms: i64,
}

impl Tally {
    /// With the keys of those that it adds up.
    pub fn sum(store: &dyn Store) -> Result<(Self, Vec<Vec<u8>>), StoreError> {
        let (mut sum, mut keys) = (Self::default(), Vec::new());
        for row in scan(store, vec![TALLY]) {
            let row = row?;
            // The next survey makes up for a damaged one.
            if let Ok(([bytes, last_commit_ms, surveyed_ms], _)) = unseal(&row).map(<[u8]>::as_chunks) {
                sum.bytes += u64::from_le_bytes(*bytes);
                sum.last_commit_ms = sum.last_commit_ms.max(i64::from_le_bytes(*last_commit_ms));
                sum.surveyed_ms = sum.surveyed_ms.max(i64::from_le_bytes(*surveyed_ms));
            }
            keys.push(row.0);
        }
        Ok((sum, keys))
    }

    pub fn add_to(self, batch: &mut Batch) -> Result<(), StoreError> {
        let value = [self.bytes.to_le_bytes(), self.last_commit_ms.to_le_bytes(), self.surveyed_ms.to_le_bytes()];
        batch.put([&[TALLY][..], &unique_id()].concat(), value.concat())
    }
}

/// The time at which it was made, then random bytes.
pub type UniqueId = [u8; 16];

pub fn unique_id() -> UniqueId {
    // Seeded by the system, since two nodes may well agree on the time and the thread.
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    ((solid_clock::now_ms() as u128) << 64 | u128::from(random)).to_be_bytes()
}

pub fn made_ms(id: UniqueId) -> i64 {
    (u128::from_be_bytes(id) >> 64) as i64
}
