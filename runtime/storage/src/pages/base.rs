//! Reads base files through a bounded number of descriptors, however many objects are resident.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Page;
use super::runs::ReadAhead;

const MAX_OPEN_FILES: usize = 128;

type Descriptor = Mutex<Option<File>>;

/// Oldest first.
static OPEN_FILES: Mutex<VecDeque<Weak<Descriptor>>> = Mutex::new(VecDeque::new());

/// An object's file as the last checkpoint left it. It need not exist while `pages` is 0.
#[derive(Clone, Debug, Default)]
pub struct Base {
    pub path: PathBuf,
    /// The last delta that the file holds.
    pub seq: u64,
    pub pages: u32,
}

pub(super) struct BaseReader {
    path: PathBuf,
    descriptor: Arc<Descriptor>,
    ahead: ReadAhead,
}

impl BaseReader {
    pub fn new(path: PathBuf) -> Self {
        Self { path, descriptor: Arc::default(), ahead: ReadAhead::default() }
    }

    /// For when pages that a checkpoint wrote are to be read from here.
    pub fn forget_what_was_read(&mut self) {
        self.ahead = ReadAhead::default();
    }

    /// A missing or short file is an error, never zeros: it would otherwise pass for an empty database.
    pub fn read(&self, page: u32, file_pages: u32, buffer: &mut Page) -> io::Result<()> {
        self.ahead.read(page, file_pages, buffer, |bytes, offset| self.open_and_read(bytes, offset)).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot read page {} of {}: {error}", page + 1, self.path.display()))
        })
    }

    fn open_and_read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if let Some(file) = &*self.descriptor.lock() {
            return file.read_exact_at(buffer, offset);
        }
        let file = File::open(&self.path)?;
        file.read_exact_at(buffer, offset)?;
        *self.descriptor.lock() = Some(file);

        let mut open = OPEN_FILES.lock();
        open.push_back(Arc::downgrade(&self.descriptor));
        let oldest = if open.len() > MAX_OPEN_FILES { open.pop_front() } else { None };
        drop(open);
        if let Some(descriptor) = oldest.as_ref().and_then(Weak::upgrade) {
            descriptor.lock().take();
        }
        Ok(())
    }
}
