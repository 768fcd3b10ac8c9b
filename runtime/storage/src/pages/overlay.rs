//! The three layers of an object's file: the base, the pages journalled since, and the pages written since that.
//!
//! A checkpoint rewrites the base file while it is being read here. That is safe because it only touches pages that
//! are still held in the journalled layer, or that lie past a truncation which is still remembered.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::base::{Base, BaseReader};
use super::delta::{Delta, DeltaHeader, write_ranges};
use super::image::PageSink;
use super::runs::Run;
use super::scratch::Scratch;
use super::slots::{Slot, Slots};
use super::{PAGE_BYTES, Page};

static ZEROS: Page = [0; PAGE_BYTES];

struct Journalled {
    slot: Slot,
    /// The last delta that changed the page.
    seq: u64,
}

pub(super) struct Overlay {
    base: BaseReader,
    /// How much of the base file still counts.
    base_pages: u32,
    /// The seq and `kept_pages` of each delta that cut the file and is not yet in the base.
    truncations: VecDeque<(u64, u32)>,
    /// Deltas that are yet to be replayed into `journalled`.
    tail: Vec<Arc<Delta>>,
    journalled: FxHashMap<u32, Journalled>,
    journalled_pages: u32,
    seq: u64,
    /// Includes pages that a rollback touched: it does not restore reused free pages, so they may still differ.
    dirty: BTreeMap<u32, Slot>,
    /// The shortest that the file has been since the last delta.
    kept_pages: u32,
    pages: u32,
    slots: Slots,
    failure: Option<(io::ErrorKind, String)>,
}

impl Overlay {
    pub fn new(base: Base, tail: Vec<Arc<Delta>>, scratch_folder: Arc<Path>) -> Self {
        let (mut seq, mut pages, mut base_pages) = (base.seq, base.pages, base.pages);
        let mut truncations = VecDeque::new();
        for header in tail.iter().map(|delta| delta.header) {
            if header.kept_pages < pages {
                truncations.push_back((header.seq, header.kept_pages));
                base_pages = base_pages.min(header.kept_pages);
            }
            (seq, pages) = (header.seq, header.pages);
        }
        Self {
            base: BaseReader::new(base.path),
            base_pages,
            truncations,
            tail,
            journalled: FxHashMap::default(),
            journalled_pages: pages,
            seq,
            dirty: BTreeMap::new(),
            kept_pages: pages,
            pages,
            slots: Slots::new(scratch_folder),
            failure: None,
        }
    }

    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn pages(&self) -> u32 {
        self.pages
    }

    pub fn scratch_folder(&self) -> &Arc<Path> {
        &self.slots.scratch_folder
    }

    /// Makes every later [`guarded`](Self::guarded) step fail.
    pub fn fail(&mut self, error: &io::Error) {
        self.failure.get_or_insert_with(|| (error.kind(), error.to_string()));
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Runs a step unless one has failed before. A failed step may be half done, so nothing after it can be trusted.
    pub fn guarded<T>(&mut self, step: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        if let Some((kind, message)) = &self.failure {
            return Err(io::Error::new(*kind, message.clone()));
        }
        step(self).inspect_err(|error| self.fail(error))
    }

    pub fn replay_tail(&mut self) -> io::Result<()> {
        let mut buffer = ZEROS;
        for delta in std::mem::take(&mut self.tail) {
            let DeltaHeader { seq, kept_pages, .. } = delta.header;
            if self.truncations.binary_search(&(seq, kept_pages)).is_ok() {
                self.release(|page, _| page >= kept_pages);
            }
            delta.for_each_range(|page, offset, bytes| {
                if !self.journalled.contains_key(&page) {
                    let content = *self.view_journalled(page, &mut buffer)?;
                    self.journalled.insert(page, Journalled { slot: self.slots.store(&content)?, seq });
                }
                let held = self.journalled.get_mut(&page).expect("it was just put there");
                held.seq = seq;
                self.slots.write(&mut held.slot, offset, bytes)
            })?;
        }
        Ok(())
    }

    /// Turns the base file into the journalled state.
    pub fn write_back(&self, file: &mut dyn PageSink) -> io::Result<()> {
        if file.pages() < self.base_pages {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is shorter than the last checkpoint left it"));
        }
        file.set_pages(self.base_pages)?;
        let mut changed: Vec<_> = self.journalled.iter().collect();
        changed.sort_unstable_by_key(|(page, _)| **page);
        let (mut buffer, mut run) = (ZEROS, Run::default());
        let mut write = |first_page, pages: &[Page]| file.write_pages(first_page, pages);
        for (page, held) in changed {
            run.push(*page, self.slots.view(&held.slot, &mut buffer)?, &mut write)?;
        }
        run.flush(write)?;
        file.set_pages(self.journalled_pages)
    }

    /// The base file now holds everything up to `seq`, when it was `pages` long.
    pub fn advance_base(&mut self, seq: u64, pages: u32) {
        self.tail.retain(|delta| delta.header.seq > seq);
        self.truncations.retain(|(cut_at, _)| *cut_at > seq);
        self.base_pages = self.truncations.iter().fold(pages, |pages, (_, kept)| pages.min(*kept));
        self.release(|_, held| held.seq <= seq);
        self.journalled.shrink_to_fit();
        self.base.forget_what_was_read();
    }

    /// The page as SQLite last wrote it.
    pub fn read(&self, page: u32, buffer: &mut Page) -> io::Result<()> {
        let found = match self.dirty.get(&page) {
            Some(slot) => self.slots.find(slot, buffer)?,
            None if page >= self.kept_pages => Some(&ZEROS),
            None => self.find_journalled(page, buffer)?,
        };
        if let Some(found) = found {
            *buffer = *found;
        }
        Ok(())
    }

    pub fn write(&mut self, page: u32, content: &Page) -> io::Result<()> {
        match self.dirty.get_mut(&page) {
            Some(slot) => self.slots.write(slot, 0, content)?,
            None => drop(self.dirty.insert(page, self.slots.store(content)?)),
        }
        self.pages = self.pages.max(page + 1);
        Ok(())
    }

    pub fn truncate(&mut self, pages: u32) {
        self.dirty.split_off(&pages).values().for_each(|slot| self.slots.free(slot));
        self.kept_pages = self.kept_pages.min(pages);
        self.pages = pages;
    }

    /// Makes the changes of `delta` as SQLite would, so that they become part of the next one.
    pub fn write_delta(&mut self, delta: &Delta) -> io::Result<()> {
        let DeltaHeader { seq, kept_pages, pages, .. } = delta.header;
        if seq != self.seq + 1 || !self.dirty.is_empty() {
            return Err(io::Error::other("the object has been written to since that change was worked out"));
        }
        self.truncate(kept_pages.min(self.pages));
        self.pages = pages;
        let mut content = ZEROS;
        delta.for_each_range(|page, offset, bytes| {
            if !self.dirty.contains_key(&page) {
                self.read(page, &mut content)?;
                self.write(page, &content)?;
            }
            self.slots.write(self.dirty.get_mut(&page).expect("it was just put there"), offset, bytes)
        })
    }

    /// Moves the dirty pages to the journalled layer, and returns how they differed from it.
    pub fn cut_delta(&mut self) -> io::Result<Option<Delta>> {
        let (seq, kept_pages, pages) = (self.seq + 1, self.kept_pages, self.pages);
        let resized = kept_pages != self.journalled_pages || pages != self.journalled_pages;
        if self.dirty.is_empty() && !resized {
            return Ok(None);
        }
        if kept_pages < self.journalled_pages {
            self.truncations.push_back((seq, kept_pages));
            self.base_pages = self.base_pages.min(kept_pages);
            self.release(|page, _| page >= kept_pages);
        }

        let mut body = Scratch::new(self.scratch_folder());
        let mut pinned_pages = 0;
        let (mut old, mut new) = (ZEROS, ZEROS);
        for (page, slot) in std::mem::take(&mut self.dirty) {
            let (old, new) = (self.view_journalled(page, &mut old)?, self.slots.view(&slot, &mut new)?);
            if !write_ranges(&mut body, page, old, new)? {
                self.slots.free(&slot);
            } else if let Some(replaced) = self.journalled.insert(page, Journalled { slot, seq }) {
                self.slots.free(&replaced.slot);
            } else {
                pinned_pages += 1;
            }
        }
        if body.length() == 0 && !resized {
            return Ok(None);
        }
        (self.seq, self.journalled_pages, self.kept_pages) = (seq, pages, pages);
        let header = DeltaHeader { seq, kept_pages, pages, body_bytes: body.length() };
        Ok(Some(Delta { header, body, pinned_pages }))
    }

    fn view_journalled<'a>(&'a self, page: u32, buffer: &'a mut Page) -> io::Result<&'a Page> {
        Ok(self.find_journalled(page, buffer)?.unwrap_or(buffer))
    }

    /// `None` if the bytes had to be read into `buffer`.
    fn find_journalled(&self, page: u32, buffer: &mut Page) -> io::Result<Option<&Page>> {
        match self.journalled.get(&page) {
            Some(held) => self.slots.find(&held.slot, buffer),
            None if page >= self.base_pages => Ok(Some(&ZEROS)),
            None => self.base.read(page, self.base_pages, buffer).map(|()| None),
        }
    }

    fn release(&mut self, unwanted: impl Fn(u32, &Journalled) -> bool) {
        for (_, held) in self.journalled.extract_if(|page, held| unwanted(*page, held)) {
            self.slots.free(&held.slot);
        }
    }
}
