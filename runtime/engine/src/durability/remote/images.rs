//! Base images as the store keeps them: chunks of four pages, compressed, each with the hash of its content.
//!
//! A checkpoint replaces the chunks that its deltas touch, in any order. As with a file, replaying the journal repairs
//! an image that was left half written.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};
use solid_protocol::ObjectKey;
use solid_storage::{Delta, PAGE_BYTES};

use crate::durability::DurabilityError;
use crate::durability::disk::create_file;
use crate::store::{Chunk, ChunkHash, ChunkKey, SharedStore};

/// A small object is one row, and a scattered write costs four times its pages.
pub const CHUNK_PAGES: u32 = 4;
const CHUNK_BYTES: usize = CHUNK_PAGES as usize * PAGE_BYTES;
pub const CHUNKS_PER_STATEMENT: usize = 128;
const HASHES_PER_QUERY: u32 = 8192;

pub type Content = [u8; CHUNK_BYTES];

fn chunk_count(pages: u32) -> u32 {
    pages.div_ceil(CHUNK_PAGES)
}

pub fn chunk_keys(object: ObjectKey, pages: u32) -> impl ExactSizeIterator<Item = ChunkKey> {
    (0..chunk_count(pages)).map(move |index| ChunkKey { object, index })
}

pub fn unpack(chunk: &Chunk) -> Result<Content, DurabilityError> {
    let mut content = [0; CHUNK_BYTES];
    let length = lz4_flex::block::decompress_into(&chunk.bytes, &mut content);
    if length.is_ok_and(|length| length == CHUNK_BYTES) && hash(&content) == chunk.hash {
        return Ok(content);
    }
    Err(DurabilityError::DamagedChunk { chunk: chunk.key, fault: "does not match its hash" })
}

fn hash(content: &Content) -> ChunkHash {
    *Sha256::digest(content).first_chunk().expect("SHA-256 gives 32 bytes")
}

/// An object's file, as chunks. The last one is padded with zeros.
pub struct ImageFile {
    file: File,
    path: PathBuf,
}

impl ImageFile {
    pub fn open(path: &Path) -> Result<Self, DurabilityError> {
        Ok(Self { file: File::open(path).map_err(DurabilityError::file(path))?, path: path.into() })
    }

    /// Keeps what an existing file has.
    pub fn create(path: &Path) -> Result<Self, DurabilityError> {
        Ok(Self { file: create_file(path).map_err(DurabilityError::file(path))?, path: path.into() })
    }

    pub fn pages(&self) -> Result<u32, DurabilityError> {
        Ok((self.checked(self.file.metadata())?.len() / PAGE_BYTES as u64) as u32)
    }

    pub fn set_pages(&self, pages: u32) -> Result<(), DurabilityError> {
        self.checked(self.file.set_len(u64::from(pages) * PAGE_BYTES as u64))
    }

    /// Of a file that is `pages` long.
    fn read(&self, index: u32, pages: u32) -> Result<Content, DurabilityError> {
        let mut content = [0; CHUNK_BYTES];
        let (offset, length) = extent(index, pages);
        self.checked(self.file.read_exact_at(&mut content[..length], offset)).map(|()| content)
    }

    pub fn chunk(&self, key: ChunkKey, pages: u32) -> Result<Chunk, DurabilityError> {
        let content = self.read(key.index, pages)?;
        Ok(Chunk { key, hash: hash(&content), bytes: lz4_flex::block::compress(&content) })
    }

    pub fn write(&self, chunk: &Chunk, pages: u32) -> Result<(), DurabilityError> {
        let content = unpack(chunk)?;
        let (offset, length) = extent(chunk.key.index, pages);
        self.checked(self.file.write_all_at(&content[..length], offset))
    }

    /// Makes this the first `pages` of the stored image. Chunks that it already has, by their hashes, are not sent.
    pub fn download(&self, store: &dyn SharedStore, object: ObjectKey, pages: u32) -> Result<(), DurabilityError> {
        let had_pages = self.pages()?;
        self.set_pages(pages)?;
        let count = chunk_count(pages);
        // For a small image, the hashes would cost as much as the chunks.
        let comparable = if count > 8 { chunk_count(had_pages) } else { 0 };
        for first in (0..count).step_by(HASHES_PER_QUERY as usize) {
            let mut wanted: BTreeSet<_> = (first..count.min(first + HASHES_PER_QUERY)).collect();
            if first < comparable {
                for (index, stored) in store.chunk_hashes(ChunkKey { object, index: first }, HASHES_PER_QUERY)? {
                    if index < comparable && wanted.contains(&index) && hash(&self.read(index, pages)?) == stored {
                        wanted.remove(&index);
                    }
                }
            }
            let keys = wanted.into_iter().map(|index| ChunkKey { object, index });
            read_chunks(store, keys).try_for_each(|chunk| self.write(&chunk?, pages))?;
        }
        Ok(())
    }

    fn checked<T>(&self, outcome: io::Result<T>) -> Result<T, DurabilityError> {
        outcome.map_err(|cause| DurabilityError::File { path: self.path.clone(), cause })
    }
}

fn extent(index: u32, pages: u32) -> (u64, usize) {
    let first_page = index * CHUNK_PAGES;
    (u64::from(first_page) * PAGE_BYTES as u64, (pages - first_page).min(CHUNK_PAGES) as usize * PAGE_BYTES)
}

/// In the order of `keys`, many to a query. A missing chunk is an error.
pub fn read_chunks(
    store: &dyn SharedStore,
    mut keys: impl Iterator<Item = ChunkKey>,
) -> impl Iterator<Item = Result<Chunk, DurabilityError>> {
    let next_batch = move || {
        let batch: Vec<_> = keys.by_ref().take(CHUNKS_PER_STATEMENT).collect();
        batch.first()?;
        let mut found: FxHashMap<_, _> = match store.chunks(&batch) {
            Ok(chunks) => chunks.into_iter().map(|chunk| (chunk.key, chunk)).collect(),
            Err(error) => return Some(vec![Err(error.into())]),
        };
        let take = |chunk| found.remove(&chunk).ok_or(DurabilityError::DamagedChunk { chunk, fault: "is missing" });
        Some(batch.into_iter().map(take).collect())
    };
    std::iter::from_fn(next_batch).flatten()
}

/// What a run of deltas does to an image.
pub struct Change {
    touched: BTreeSet<u32>,
    /// How much of the old image still counts.
    pub kept_pages: u32,
    pages: u32,
    most_pages: u32,
}

impl Change {
    pub fn of(base_pages: u32, tail: &[Arc<Delta>]) -> io::Result<Self> {
        let mut touched = BTreeSet::new();
        let (mut kept_pages, mut pages, mut most_pages) = (base_pages, base_pages, base_pages);
        for delta in tail {
            delta.for_each_page(|page| _ = touched.insert(page / CHUNK_PAGES))?;
            pages = delta.header().pages;
            (kept_pages, most_pages) = (kept_pages.min(delta.header().kept_pages), most_pages.max(pages));
        }
        touched.split_off(&chunk_count(pages));
        if kept_pages < most_pages {
            touched.extend(kept_pages / CHUNK_PAGES..chunk_count(pages));
        }
        Ok(Self { touched, kept_pages, pages, most_pages })
    }

    /// The chunks of the old image that the touched ones are made from.
    pub(super) fn sources(&self, object: ObjectKey) -> impl Iterator<Item = ChunkKey> {
        self.touched.range(..chunk_count(self.kept_pages)).map(move |index| ChunkKey { object, index: *index })
    }
}

/// Sends the chunks of many objects in few statements.
pub struct Upload<'a> {
    store: &'a dyn SharedStore,
    unsent: Vec<Chunk>,
}

impl<'a> Upload<'a> {
    pub fn new(store: &'a dyn SharedStore) -> Self {
        Self { store, unsent: Vec::new() }
    }

    /// `file` has had the change made to it.
    pub fn add(&mut self, object: ObjectKey, change: &Change, file: &ImageFile) -> Result<(), DurabilityError> {
        for &index in &change.touched {
            self.push(file.chunk(ChunkKey { object, index }, change.pages)?)?;
        }
        if chunk_count(change.pages) < chunk_count(change.most_pages) {
            self.store.cut_chunks(ChunkKey { object, index: chunk_count(change.pages) })?;
        }
        Ok(())
    }

    pub fn push(&mut self, chunk: Chunk) -> Result<(), DurabilityError> {
        self.unsent.push(chunk);
        if self.unsent.len() == CHUNKS_PER_STATEMENT {
            self.store.save_chunks(&std::mem::take(&mut self.unsent))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), DurabilityError> {
        if self.unsent.is_empty() { Ok(()) } else { Ok(self.store.save_chunks(&self.unsent)?) }
    }
}
