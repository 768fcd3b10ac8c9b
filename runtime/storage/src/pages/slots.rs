//! Where one object's changed pages are kept: in memory up to a bound, and past it in a scratch file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::runs::{ReadAhead, Run};
use super::{Page, page_offset};

const MAX_MEMORY_PAGES: u32 = 1024;
const SPILL_IS_OPEN: &str = "the file is open while a slot is in it";

/// One page. Hand it back with [`Slots::free`].
pub(super) enum Slot {
    Memory(Box<Page>),
    Spilled(u32),
}

struct Spill {
    file: File,
    pages: u32,
    /// The lowest first, so that pages which are stored together lie together.
    free: BinaryHeap<Reverse<u32>>,
    /// The latest pages, which the file does not have yet.
    unwritten: Run,
    file_pages: u32,
    ahead: ReadAhead,
}

impl Spill {
    fn new(folder: &Path) -> io::Result<Self> {
        let (file, free) = (tempfile::tempfile_in(folder)?, BinaryHeap::new());
        Ok(Self { file, pages: 0, free, unwritten: Run::default(), file_pages: 0, ahead: ReadAhead::default() })
    }

    fn store(&mut self, page: &Page) -> io::Result<u32> {
        let index = self.free.pop().map_or(self.pages, |Reverse(index)| index);
        self.pages = self.pages.max(index + 1);
        self.unwritten.push(index, page, |first, pages| {
            (self.file_pages, self.ahead) = (self.file_pages.max(first + pages.len() as u32), ReadAhead::default());
            self.file.write_all_at(pages.as_flattened(), page_offset(first))
        })?;
        Ok(index)
    }

    fn write(&mut self, index: u32, offset: usize, data: &[u8]) -> io::Result<()> {
        if let Some(page) = self.unwritten.get_mut(index) {
            page[offset..][..data.len()].copy_from_slice(data);
            return Ok(());
        }
        self.ahead = ReadAhead::default();
        self.file.write_all_at(data, page_offset(index) + offset as u64)
    }

    fn read(&self, index: u32, buffer: &mut Page) -> io::Result<()> {
        self.ahead.read(index, self.file_pages, buffer, |bytes, offset| self.file.read_exact_at(bytes, offset))
    }
}

pub(super) struct Slots {
    pub scratch_folder: Arc<Path>,
    memory_pages: u32,
    spill: Option<Box<Spill>>,
}

impl Slots {
    pub fn new(scratch_folder: Arc<Path>) -> Self {
        Self { scratch_folder, memory_pages: 0, spill: None }
    }

    pub fn store(&mut self, page: &Page) -> io::Result<Slot> {
        if self.memory_pages < MAX_MEMORY_PAGES {
            self.memory_pages += 1;
            return Ok(Slot::Memory(Box::<[u8]>::from(&page[..]).try_into().expect("a page is a page long")));
        }
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Box::new(Spill::new(&self.scratch_folder)?)),
        };
        spill.store(page).map(Slot::Spilled)
    }

    pub fn write(&mut self, slot: &mut Slot, offset: usize, data: &[u8]) -> io::Result<()> {
        match slot {
            Slot::Memory(page) => page[offset..][..data.len()].copy_from_slice(data),
            Slot::Spilled(index) => self.spill.as_mut().expect(SPILL_IS_OPEN).write(*index, offset, data)?,
        }
        Ok(())
    }

    /// The slot's bytes, read into `buffer` only if they are not in memory.
    pub fn view<'a>(&'a self, slot: &'a Slot, buffer: &'a mut Page) -> io::Result<&'a Page> {
        Ok(self.find(slot, buffer)?.unwrap_or(buffer))
    }

    /// `None` if the bytes had to be read into `buffer`.
    pub fn find<'a>(&'a self, slot: &'a Slot, buffer: &mut Page) -> io::Result<Option<&'a Page>> {
        let (spill, index) = match slot {
            Slot::Memory(page) => return Ok(Some(page)),
            Slot::Spilled(index) => (self.spill.as_ref().expect(SPILL_IS_OPEN), *index),
        };
        match spill.unwritten.get(index) {
            None => spill.read(index, buffer).map(|()| None),
            found => Ok(found),
        }
    }

    pub fn free(&mut self, slot: &Slot) {
        match slot {
            Slot::Memory(_) => self.memory_pages -= 1,
            Slot::Spilled(index) => {
                self.spill.take_if(|spill| {
                    spill.free.push(Reverse(*index));
                    spill.free.len() == spill.pages as usize
                });
            }
        }
    }
}
