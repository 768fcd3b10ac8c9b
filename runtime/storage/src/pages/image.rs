//! What is durable of one object. Activation and checkpoint both start from it, so they cannot disagree.

use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::overlay::Overlay;
use super::{Base, Delta, Page};

/// A base file, if there is one, and the deltas journalled after it. Making one reads nothing.
pub struct Image {
    pub(super) overlay: Arc<Mutex<Overlay>>,
}

impl Image {
    /// `tail` starts at `base.seq + 1`. The file may already hold any part of it. What outgrows memory goes to
    /// nameless files in `scratch_folder`.
    pub fn new(base: Base, tail: Vec<Arc<Delta>>, scratch_folder: Arc<Path>) -> Self {
        Self { overlay: Arc::new(Mutex::new(Overlay::new(base, tail, scratch_folder))) }
    }

    /// An object that has never been written to, outside any state folder.
    pub fn empty() -> Self {
        Self::new(Base::default(), Vec::new(), std::env::temp_dir().into())
    }

    pub fn is_empty(&self) -> bool {
        self.overlay.lock().pages() == 0
    }

    /// The position of its last delta; 0 if it has never been written to.
    pub fn seq(&self) -> u64 {
        self.overlay.lock().seq()
    }

    /// None if it has no pages, or has failed.
    pub(crate) fn first_page(&self) -> Option<Page> {
        let mut overlay = self.overlay.lock();
        if overlay.pages() == 0 {
            return None;
        }
        let mut page = [0; super::PAGE_BYTES];
        overlay.guarded(|overlay| overlay.replay_tail().and_then(|()| overlay.read(0, &mut page))).ok()?;
        Some(page)
    }

    pub fn handle(&self) -> ImageHandle {
        ImageHandle(Arc::downgrade(&self.overlay))
    }

    /// Writes the tail into `file`, which is the base file. If this is interrupted, doing it again repairs it.
    pub fn fold_into(self, file: &mut dyn PageSink) -> io::Result<()> {
        let mut overlay = self.overlay.lock();
        overlay.replay_tail()?;
        overlay.write_back(file)
    }
}

/// A base file, open for a checkpoint. Pages count from 0.
pub trait PageSink {
    fn pages(&self) -> u32;
    /// Cuts the file, or extends it with zeros.
    fn set_pages(&mut self, pages: u32) -> io::Result<()>;
    fn write_pages(&mut self, first_page: u32, pages: &[Page]) -> io::Result<()>;
}

/// Reaches an image, and the database opened on it, from any thread. It does nothing once they are dropped.
#[derive(Clone, Default)]
pub struct ImageHandle(pub(super) Weak<Mutex<Overlay>>);

impl ImageHandle {
    /// Lets go of the pages that the base file now holds: all up to delta `seq`, when it was `pages` long.
    pub fn checkpointed(&self, seq: u64, pages: u32) {
        if let Some(overlay) = self.0.upgrade() {
            overlay.lock().advance_base(seq, pages);
        }
    }

    /// Writes the whole file of an open database that has no transaction. It fails if that changes or closes meanwhile.
    pub fn copy_to(&self, file: &mut impl io::Write) -> io::Result<()> {
        let changed = || io::Error::other("the object changed or was reset while it was copied");
        let position = |overlay: &Overlay| (overlay.seq(), overlay.pages());
        let start @ (_, pages) = position(&self.0.upgrade().ok_or_else(changed)?.lock());
        let mut content = [0; super::PAGE_BYTES];
        for page in 0..pages {
            let shared = self.0.upgrade().ok_or_else(changed)?;
            let mut overlay = shared.lock();
            if position(&overlay) != start {
                return Err(changed());
            }
            overlay.guarded(|overlay| overlay.read(page, &mut content))?;
            drop(overlay);
            file.write_all(&content)?;
        }
        file.flush()
    }

    /// Whether it can no longer be read or written.
    pub fn has_failed(&self) -> bool {
        self.0.upgrade().is_some_and(|overlay| overlay.lock().has_failed())
    }

    /// Stops the image from reading a base file that is about to move on without it.
    pub fn supersede(&self) {
        if let Some(overlay) = self.0.upgrade() {
            overlay.lock().fail(&io::Error::other("the object has been loaded again"));
        }
    }
}
