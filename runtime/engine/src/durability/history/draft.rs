//! A state of an object's file that is being worked out: changed pages in a nameless file, over a base that is only read.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;
use solid_storage::{Delta, PAGE_BYTES};

use super::blob::BlobReader;
use super::damaged;
use super::undo::PageUndo;
use crate::durability::remote::images::{CHUNK_PAGES, CHUNKS_PER_STATEMENT, Content, unpack};
use crate::store::{Chunk, ChunkKey, SharedStore};

pub type Page = [u8; PAGE_BYTES];

const READ_AHEAD_CHUNKS: u32 = 32;

fn offset_of(page: u32) -> u64 {
    u64::from(page) * PAGE_BYTES as u64
}

/// Reads pages from a shared store, many chunks to a query.
pub struct StoredPages<'a> {
    store: &'a dyn SharedStore,
    /// Those that will probably be read, in this order.
    expected: BTreeSet<ChunkKey>,
    fetched: FxHashMap<ChunkKey, Chunk>,
    unpacked: Option<(ChunkKey, Box<Content>)>,
}

impl<'a> StoredPages<'a> {
    pub fn new(store: &'a dyn SharedStore, expected: BTreeSet<ChunkKey>) -> Self {
        Self { store, expected, fetched: FxHashMap::default(), unpacked: None }
    }

    fn read(&mut self, object: ObjectKey, page: u32) -> io::Result<Page> {
        let key = ChunkKey { object, index: page / CHUNK_PAGES };
        let content = match self.unpacked.take() {
            Some((held, content)) if held == key => content,
            _ => Box::new(unpack(self.fetch(key)?).map_err(|_| damaged())?),
        };
        Ok(self.unpacked.insert((key, content)).1.as_chunks().0[(page % CHUNK_PAGES) as usize])
    }

    fn fetch(&mut self, key: ChunkKey) -> io::Result<&Chunk> {
        if !self.fetched.contains_key(&key) {
            let keys: Vec<_> = match self.expected.contains(&key) {
                true => self.expected.range(key..).take(CHUNKS_PER_STATEMENT).copied().collect(),
                false => (key.index..key.index + READ_AHEAD_CHUNKS).map(|index| ChunkKey { index, ..key }).collect(),
            };
            let chunks = self.store.chunks(&keys).map_err(io::Error::other)?;
            self.fetched = chunks.into_iter().map(|chunk| (chunk.key, chunk)).collect();
        }
        self.fetched.get(&key).ok_or_else(damaged)
    }
}

/// An object's base image: its file, or failing that its chunks.
pub struct BasePages<'a, 'store> {
    object: ObjectKey,
    unopened: Option<PathBuf>,
    file: Option<File>,
    stored: Option<&'a mut StoredPages<'store>>,
}

impl<'a, 'store> BasePages<'a, 'store> {
    pub fn new(object: ObjectKey, path: Option<PathBuf>, stored: Option<&'a mut StoredPages<'store>>) -> Self {
        Self { object, unopened: path, file: None, stored }
    }

    fn read(&mut self, page: u32) -> io::Result<Page> {
        match (self.read_file(page), &mut self.stored) {
            (Err(_), Some(stored)) => stored.read(self.object, page),
            (outcome, _) => outcome,
        }
    }

    fn read_file(&mut self, page: u32) -> io::Result<Page> {
        if let Some(path) = self.unopened.take() {
            self.file = Some(File::open(path)?);
        }
        read_page(self.file.as_ref().ok_or(io::ErrorKind::NotFound)?, page)
    }
}

fn read_page(file: &File, page: u32) -> io::Result<Page> {
    let mut content = [0; PAGE_BYTES];
    file.read_exact_at(&mut content, offset_of(page)).map(|()| content)
}

pub struct Draft<'a, 'store> {
    pub pages: u32,
    base: BasePages<'a, 'store>,
    /// How much of the base still counts.
    kept_pages: u32,
    changed: BTreeSet<u32>,
    scratch: Option<File>,
    scratch_folder: &'a Arc<Path>,
}

impl<'a, 'store> Draft<'a, 'store> {
    pub fn new(base: BasePages<'a, 'store>, pages: u32, scratch_folder: &'a Arc<Path>) -> Self {
        Self { pages, base, kept_pages: pages, changed: BTreeSet::new(), scratch: None, scratch_folder }
    }

    pub fn read(&mut self, page: u32) -> io::Result<Page> {
        match &self.scratch {
            Some(scratch) if self.changed.contains(&page) => read_page(scratch, page),
            _ => self.read_base(page),
        }
    }

    fn read_base(&mut self, page: u32) -> io::Result<Page> {
        if page < self.kept_pages { self.base.read(page) } else { Ok([0; PAGE_BYTES]) }
    }

    fn change(&mut self, page: u32, change: impl FnOnce(&mut Page)) -> io::Result<()> {
        let mut content = self.read(page)?;
        change(&mut content);
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(tempfile::tempfile_in(self.scratch_folder)?),
        };
        self.changed.insert(page);
        scratch.write_all_at(&content, offset_of(page))
    }

    fn resize(&mut self, kept_pages: u32, pages: u32) {
        self.changed.split_off(&kept_pages);
        (self.kept_pages, self.pages) = (self.kept_pages.min(kept_pages), pages);
    }

    /// The base may already hold any part of these deltas, and be as short as they cut it.
    pub fn replay(&mut self, tail: &[Arc<Delta>]) -> io::Result<()> {
        self.kept_pages = tail.iter().map(|delta| delta.header().kept_pages).fold(self.kept_pages, u32::min);
        tail.iter().try_for_each(|delta| self.redo(delta))
    }

    pub fn redo(&mut self, delta: &Delta) -> io::Result<()> {
        self.resize(delta.header().kept_pages, delta.header().pages);
        delta.for_each_range(|page, offset, bytes| {
            self.change(page, |content| content[offset..][..bytes.len()].copy_from_slice(bytes))
        })
    }

    pub fn undo(&mut self, former_pages: u32, mut undo: BlobReader) -> io::Result<()> {
        self.resize(former_pages, former_pages);
        while let Some(former) = PageUndo::read(&mut undo)? {
            self.change(former.page, |content| former.apply(content))?;
        }
        Ok(())
    }

    /// The delta that turns the base into this.
    pub fn into_delta(mut self, seq: u64) -> io::Result<Delta> {
        let (kept_pages, pages, scratch_folder) = (self.kept_pages, self.pages, self.scratch_folder);
        let changes = self.changed.clone().into_iter().map(|page| Ok((page, self.read_base(page)?, self.read(page)?)));
        Delta::of_changes(seq, kept_pages, pages, changes, scratch_folder)
    }
}
