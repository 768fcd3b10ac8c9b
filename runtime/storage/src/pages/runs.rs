//! Neighbouring pages in one system call: a large value or a scan would otherwise cost one for every page.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{PAGE_BYTES, Page, page_offset};

/// Small enough to stay in the processor's cache until it is used.
const MAX_PAGES_READ: u32 = 32;
const MAX_PAGES_WRITTEN: usize = 256;

thread_local! {
    /// What was last read ahead, and the version of its reader. There is one, however many objects a thread has.
    static WINDOW: RefCell<(u64, Run)> = RefCell::default();
}

/// Reads one file. Replace it whenever a page that it may have read changes.
pub(super) struct ReadAhead {
    version: u64,
    last_page: Cell<u32>,
    /// How many reads in a row were of a neighbour, in either direction: SQLite reuses free pages backwards too.
    streak: Cell<u32>,
}

impl Default for ReadAhead {
    fn default() -> Self {
        static VERSIONS: AtomicU64 = AtomicU64::new(1);
        Self { version: VERSIONS.fetch_add(1, Ordering::Relaxed), last_page: u32::MAX.into(), streak: 0.into() }
    }
}

impl ReadAhead {
    /// `read_at` fills a buffer from an offset, and is asked for nothing past `file_pages`.
    pub fn read(
        &self,
        page: u32,
        file_pages: u32,
        buffer: &mut Page,
        read_at: impl FnOnce(&mut [u8], u64) -> io::Result<()>,
    ) -> io::Result<()> {
        let is_neighbour = self.last_page.replace(page).abs_diff(page) == 1;
        self.streak.set(if is_neighbour { (self.streak.get() + 1).min(MAX_PAGES_READ) } else { 0 });
        WINDOW.with_borrow_mut(|(version, window)| {
            let is_ours = *version == self.version;
            if !is_ours || window.get(page).is_none() {
                if !is_ours {
                    // Two scans that take turns would otherwise read a whole window for each page.
                    self.streak.set(self.streak.get().min(2));
                }
                let count = 1 << self.streak.get().max(1).ilog2();
                if count == 1 {
                    return read_at(buffer, page_offset(page));
                }
                (*version, window.first_page) = (0, page - page % count);
                window.pages.resize(count.min(file_pages - window.first_page) as usize, [0; PAGE_BYTES]);
                read_at(window.pages.as_flattened_mut(), page_offset(window.first_page))?;
                *version = self.version;
            }
            *buffer = *window.get(page).expect("the window holds the page");
            Ok(())
        })
    }
}

/// Neighbouring pages.
#[derive(Default)]
pub(super) struct Run {
    first_page: u32,
    pages: Vec<Page>,
}

impl Run {
    pub fn get(&self, page: u32) -> Option<&Page> {
        self.pages.get(page.checked_sub(self.first_page)? as usize)
    }

    pub fn get_mut(&mut self, page: u32) -> Option<&mut Page> {
        self.pages.get_mut(page.checked_sub(self.first_page)? as usize)
    }

    /// Flushes first, unless the page continues the run.
    pub fn push(
        &mut self,
        page: u32,
        content: &Page,
        write: impl FnOnce(u32, &[Page]) -> io::Result<()>,
    ) -> io::Result<()> {
        if page != self.first_page + self.pages.len() as u32 || self.pages.len() == MAX_PAGES_WRITTEN {
            self.flush(write)?;
            self.first_page = page;
        }
        self.pages.extend_from_slice(std::slice::from_ref(content));
        Ok(())
    }

    pub fn flush(&mut self, write: impl FnOnce(u32, &[Page]) -> io::Result<()>) -> io::Result<()> {
        if !self.pages.is_empty() {
            write(self.first_page, &self.pages)?;
            self.pages.clear();
        }
        Ok(())
    }
}
