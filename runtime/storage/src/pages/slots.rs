//! Where one object's changed pages are kept: in memory up to a bound, and past it in a scratch file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::{Page, page_offset};

const MAX_MEMORY_PAGES: u32 = 1024;

/// One page. Hand it back with [`Slots::free`].
pub(super) enum Slot {
    Memory(Box<Page>),
    Spilled(u32),
}

struct Spill {
    file: File,
    pages: u32,
    free: Vec<u32>,
}

pub(super) struct Slots {
    pub scratch_folder: Arc<Path>,
    memory_pages: u32,
    spill: Option<Spill>,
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
            none => none.insert(Spill { file: tempfile::tempfile_in(&self.scratch_folder)?, pages: 0, free: vec![] }),
        };
        let index = spill.free.pop().unwrap_or(spill.pages);
        spill.pages = spill.pages.max(index + 1);
        spill.file.write_all_at(page, page_offset(index))?;
        Ok(Slot::Spilled(index))
    }

    pub fn write(&self, slot: &mut Slot, offset: usize, data: &[u8]) -> io::Result<()> {
        match slot {
            Slot::Memory(page) => page[offset..][..data.len()].copy_from_slice(data),
            Slot::Spilled(index) => self.file().write_all_at(data, page_offset(*index) + offset as u64)?,
        }
        Ok(())
    }

    /// The slot's bytes, read into `buffer` only if they are not in memory.
    pub fn view<'a>(&self, slot: &'a Slot, buffer: &'a mut Page) -> io::Result<&'a Page> {
        match slot {
            Slot::Memory(page) => Ok(page),
            Slot::Spilled(index) => self.file().read_exact_at(buffer, page_offset(*index)).map(|()| &*buffer),
        }
    }

    pub fn free(&mut self, slot: &Slot) {
        match slot {
            Slot::Memory(_) => self.memory_pages -= 1,
            Slot::Spilled(index) => {
                self.spill.take_if(|spill| {
                    spill.free.push(*index);
                    spill.free.len() == spill.pages as usize
                });
            }
        }
    }

    fn file(&self) -> &File {
        &self.spill.as_ref().expect("the file is open while a slot is in it").file
    }
}
