//! The bytes by which one state of an object's file differs from the one before.
//!
//! A body is a run of ranges: page (u32), offset (u16), length (u16), then that many bytes. All are little-endian.
//! Ranges hold absolute bytes, so applying a delta twice does no harm.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use super::scratch::{Scratch, ScratchReader};
use super::{PAGE_BYTES, Page};

const WORD_BYTES: usize = 8;
/// Most of a page is unchanged, and is skipped in strides of this.
const STRIDE_BYTES: usize = 256;
const READ_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeltaHeader {
    /// One more than that of the delta before. It never resets.
    pub seq: u64,
    /// The file is cut to this length before the ranges apply; what lies past it starts as zeros.
    pub kept_pages: u32,
    /// The file's length afterwards.
    pub pages: u32,
    pub body_bytes: u64,
}

/// A large one keeps its body in a scratch file.
#[derive(Debug)]
pub struct Delta {
    pub(super) header: DeltaHeader,
    pub(super) body: Scratch,
    pub(super) pinned_pages: u32,
}

impl Delta {
    /// Rebuilds a delta from its [`header`](Self::header) and what [`write_body`](Self::write_body) wrote.
    pub fn read(header: DeltaHeader, from: impl Read, scratch_folder: &Arc<Path>) -> io::Result<Self> {
        let mut body = Scratch::new(scratch_folder);
        if io::copy(&mut from.take(header.body_bytes), &mut body)? < header.body_bytes {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self { header, body, pinned_pages: 0 })
    }

    /// The delta that replaces whatever the file holds with the `pages` that `from` has.
    pub fn replacing_all(seq: u64, pages: u32, from: impl Read, scratch_folder: &Arc<Path>) -> io::Result<Self> {
        let mut from = BufReader::with_capacity(READ_BUFFER_BYTES, from);
        let changes = (0..pages).map(|page| {
            let mut content = [0; PAGE_BYTES];
            from.read_exact(&mut content).map(|()| (page, [0; PAGE_BYTES], content))
        });
        Self::of_changes(seq, 0, pages, changes, scratch_folder)
    }

    /// Each change is a page, what it holds once the file is cut to `kept_pages`, and what it is to hold.
    pub fn of_changes(
        seq: u64,
        kept_pages: u32,
        pages: u32,
        changes: impl Iterator<Item = io::Result<(u32, Page, Page)>>,
        scratch_folder: &Arc<Path>,
    ) -> io::Result<Self> {
        let mut body = BufWriter::with_capacity(READ_BUFFER_BYTES, Scratch::new(scratch_folder));
        for change in changes {
            let (page, old, new) = change?;
            write_ranges(&mut body, page, &old, &new)?;
        }
        let body = body.into_inner()?;
        let header = DeltaHeader { seq, kept_pages, pages, body_bytes: body.length() };
        Ok(Self { header, body, pinned_pages: 0 })
    }

    pub fn header(&self) -> DeltaHeader {
        self.header
    }

    pub fn write_body(&self, out: &mut impl Write) -> io::Result<()> {
        match &self.body {
            Scratch::Memory { bytes, .. } => out.write_all(bytes),
            Scratch::File { .. } => io::copy(&mut self.file_reader(), out).map(drop),
        }
    }

    fn file_reader(&self) -> impl BufRead {
        BufReader::with_capacity(READ_BUFFER_BYTES, ScratchReader { scratch: &self.body, offset: 0 })
    }

    /// What this delta keeps from being freed until it is checkpointed: itself, and the pages it was first to change.
    pub fn pinned_bytes(&self) -> u64 {
        self.header.body_bytes + u64::from(self.pinned_pages) * PAGE_BYTES as u64
    }

    /// Visits each page that it writes to, perhaps more than once.
    pub fn for_each_page(&self, mut visit: impl FnMut(u32)) -> io::Result<()> {
        self.for_each_range(|page, _, _| {
            visit(page);
            Ok(())
        })
    }

    /// Calls `apply(page, offset, bytes)` for each range.
    pub fn for_each_range(&self, apply: impl FnMut(u32, usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        match &self.body {
            Scratch::Memory { bytes, .. } => self.read_ranges(bytes.as_slice(), apply),
            Scratch::File { .. } => self.read_ranges(self.file_reader(), apply),
        }
    }

    fn read_ranges(
        &self,
        mut body: impl BufRead,
        mut apply: impl FnMut(u32, usize, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        while !body.fill_buf()?.is_empty() {
            let mut head = [0; 8];
            body.read_exact(&mut head)?;
            let head = u64::from_le_bytes(head);
            let (page, offset, length) = (head as u32, usize::from((head >> 32) as u16), (head >> 48) as usize);
            if page >= self.header.pages || offset + length > PAGE_BYTES {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "a delta has a range outside its file"));
            }
            bytes.resize(length, 0);
            body.read_exact(&mut bytes)?;
            apply(page, offset, &bytes)?;
        }
        Ok(())
    }
}

/// Appends the ranges that turn `old` into `new`, and says whether there were any.
pub(super) fn write_ranges(body: &mut impl Write, page: u32, old: &Page, new: &Page) -> io::Result<bool> {
    let same_word = |at: usize| old[at..at + WORD_BYTES] == new[at..at + WORD_BYTES];
    let mut differs = false;
    let mut at = 0;
    while at < PAGE_BYTES {
        if at % STRIDE_BYTES == 0 && old[at..at + STRIDE_BYTES] == new[at..at + STRIDE_BYTES] {
            at += STRIDE_BYTES;
        } else if same_word(at) {
            at += WORD_BYTES;
        } else {
            let start = at;
            while at < PAGE_BYTES && !same_word(at) {
                at += WORD_BYTES;
            }
            let head = u64::from(page) | (start as u64) << 32 | ((at - start) as u64) << 48;
            body.write_all(&head.to_le_bytes())?;
            body.write_all(&new[start..at])?;
            differs = true;
        }
    }
    Ok(differs)
}
