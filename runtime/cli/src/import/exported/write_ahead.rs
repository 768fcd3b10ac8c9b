//! Applies an export's write-ahead file to its database: every transaction in it, or an error.
//!
//! SQLite itself takes damage for the end of the log, and an empty database for having no log, and would open the
//! older state without a word. The format is in <https://sqlite.org/fileformat2.html#walformat>.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;

use super::archive::MAX_DATABASE_BYTES;

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
/// With its lowest bit set, the checksums are of big-endian words.
const MAGIC: u32 = 0x377f_0682;
const PAGE_SIZE_OFFSET: u64 = 16;

/// After an error `database` is of no use.
pub fn apply(mut log: impl Read, length: u64, database: &File) -> io::Result<()> {
    let frames_bytes = length.checked_sub(HEADER_BYTES as u64).ok_or_else(|| misfit("it is cut short"))?;
    let mut header = [0; HEADER_BYTES];
    log.read_exact(&mut header)?;
    let (magic, page_bytes) = (word(&header, 0), word(&header, 8));
    let mut checksum = Checksum { is_big_endian: magic & 1 == 1, sums: [0; 2] };
    checksum.add(&header[..24]);
    let is_page_size = page_bytes.is_power_of_two() && (512..=65536).contains(&page_bytes);
    if magic & !1 != MAGIC || !is_page_size || !checksum.matches(&header[24..]) {
        return Err(misfit("its header is corrupt"));
    }
    if page_size(database).is_some_and(|size| size != page_bytes) {
        return Err(misfit("its pages have another size than the database's"));
    }
    let mut frame = vec![0; FRAME_HEADER_BYTES + page_bytes as usize];
    if !frames_bytes.is_multiple_of(frame.len() as u64) {
        return Err(misfit("it is cut short"));
    }

    // The database's length, if the last frame ended a transaction.
    let mut committed_bytes = Some(database.metadata()?.len());
    for number in 1..=frames_bytes / frame.len() as u64 {
        log.read_exact(&mut frame)?;
        // A log that was restarted is followed by what is left of the earlier one, whose first salt is lower.
        if number > 1 && word(&frame, 8) != word(&header, 16) && word(&frame, 12) != word(&header, 20) {
            break;
        }
        let (frame_header, page) = frame.split_at(FRAME_HEADER_BYTES);
        checksum.add(&frame_header[..8]);
        checksum.add(page);
        let [end_bytes, total_bytes] = [0, 4].map(|at| u64::from(word(frame_header, at)) * u64::from(page_bytes));
        let is_in_range = end_bytes > 0 && end_bytes.max(total_bytes) <= MAX_DATABASE_BYTES;
        if frame_header[8..16] != header[16..24] || !checksum.matches(&frame_header[16..]) || !is_in_range {
            return Err(misfit(&format!("its frame {number} is corrupt")));
        }
        database.write_all_at(page, end_bytes - u64::from(page_bytes))?;
        committed_bytes = (total_bytes > 0).then_some(total_bytes);
    }
    io::copy(&mut log, &mut io::sink())?;
    database.set_len(committed_bytes.ok_or_else(|| misfit("it ends within a transaction"))?)
}

fn page_size(database: &File) -> Option<u32> {
    let mut bytes = [0; 2];
    database.read_exact_at(&mut bytes, PAGE_SIZE_OFFSET).ok()?;
    Some(if bytes == [0, 1] { 65536 } else { u16::from_be_bytes(bytes).into() })
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

fn misfit(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the write-ahead file does not fit: {cause}"))
}

struct Checksum {
    is_big_endian: bool,
    sums: [u32; 2],
}

impl Checksum {
    fn add(&mut self, bytes: &[u8]) {
        let read = if self.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let [first, second] = &mut self.sums;
        for [left, right] in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
            *first = first.wrapping_add(read(*left)).wrapping_add(*second);
            *second = second.wrapping_add(read(*right)).wrapping_add(*first);
        }
    }

    fn matches(&self, stored: &[u8]) -> bool {
        self.sums == [word(stored, 0), word(stored, 4)]
    }
}
