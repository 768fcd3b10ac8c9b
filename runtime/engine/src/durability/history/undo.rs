//! What a run of deltas overwrites. An undo lists pages in order, each with the former value of some of its words.
//!
//! To apply one, give the file its former length and write those words.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use solid_storage::{Delta, PAGE_BYTES};

use super::blob::BlobReader;
use super::draft::{Draft, Page};
use super::rows::take;

const WORD_BYTES: usize = 8;
const WORDS: usize = PAGE_BYTES / WORD_BYTES;

/// One bit for each word of a page.
type Mask = [u8; WORDS / 8];

fn has(mask: &Mask, word: usize) -> bool {
    mask[word / 8] & (1 << (word % 8)) != 0
}

fn mark(mask: &mut Mask, words: Range<usize>) {
    for (bits, first) in mask.iter_mut().zip((0..words.end).step_by(8)).skip(words.start / 8) {
        let bit_of = |word: usize| 1_u16 << word.saturating_sub(first).min(8);
        *bits |= (bit_of(words.end) - bit_of(words.start)) as u8;
    }
}

/// The bytes of each run of words in the mask.
fn runs(mask: &Mask) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..WORDS).find(|word| has(mask, *word))?;
        end = (start..WORDS).find(|word| !has(mask, *word)).unwrap_or(WORDS);
        Some(start * WORD_BYTES..end * WORD_BYTES)
    })
}

pub struct PageUndo {
    pub page: u32,
    mask: Mask,
    content: Page,
}

impl PageUndo {
    pub fn read(from: &mut BlobReader) -> io::Result<Option<Self>> {
        if !from.has_more()? {
            return Ok(None);
        }
        let (page, mask, mut content) = (u32::from_le_bytes(take(from)?), take(from)?, [0; PAGE_BYTES]);
        runs(&mask).try_for_each(|run| from.read_exact(&mut content[run]))?;
        Ok(Some(Self { page, mask, content }))
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.page.to_le_bytes())?;
        out.write_all(&self.mask)?;
        runs(&self.mask).try_for_each(|run| out.write_all(&self.content[run]))
    }

    pub fn apply(&self, content: &mut Page) {
        runs(&self.mask).for_each(|run| content[run.clone()].copy_from_slice(&self.content[run]));
    }

    /// Makes this go back as far as `older` does.
    pub fn absorb(&mut self, older: &Self) {
        older.apply(&mut self.content);
        self.mask.iter_mut().zip(older.mask).for_each(|(own, other)| *own |= other);
    }
}

/// `base` is the state that `tail` starts from.
pub fn write_undo(base: &mut Draft, tail: &[Arc<Delta>], out: &mut impl Write) -> io::Result<()> {
    let kept_pages = tail.iter().map(|delta| delta.header().kept_pages).fold(base.pages, u32::min);
    let mut touched = BTreeMap::<u32, Mask>::new();
    for delta in tail.iter().filter(|_| kept_pages > 0) {
        delta.for_each_range(|page, offset, bytes| {
            if page < kept_pages {
                let words = offset / WORD_BYTES..(offset + bytes.len()).div_ceil(WORD_BYTES);
                mark(touched.entry(page).or_insert([0; _]), words);
            }
            Ok(())
        })?;
    }
    let cut = (kept_pages..base.pages).map(|page| (page, [u8::MAX; _]));
    for (page, mask) in touched.into_iter().chain(cut) {
        PageUndo { page, mask, content: base.read(page)? }.write(out)?;
    }
    Ok(())
}
