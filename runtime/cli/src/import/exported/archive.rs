//! Turns the zip that Cloudflare's export API gives into one database file, or says why it is not a whole export.
//!
//! No name in the zip is ever used as a path, and no entry is read past the size that it declares.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};

use zip::ZipArchive;
use zip::result::ZipError;

use super::write_ahead;
use crate::table::{printable, shortened};

/// Cloudflare stores at most 10 GB in an object.
pub const MAX_DATABASE_BYTES: u64 = 16 << 30;
/// The database and its write-ahead file.
pub const MAX_ARCHIVE_BYTES: u64 = 2 * MAX_DATABASE_BYTES;
const DATABASE: &str = "main.sqlite";
const WRITE_AHEAD: &str = "main.sqlite-wal";
pub const INCOMPLETE: &str = "INCOMPLETE.txt";
const MAX_SHOWN_CHARS: usize = 200;

/// `database` is empty. An error of the kind `InvalidData` means that another export may do better.
pub fn unpack(archive: &File, database: &mut File) -> io::Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(archive)).map_err(unreadable)?;
    if let Ok(notice) = archive.by_name(INCOMPLETE) {
        let mut text = Vec::new();
        _ = notice.take(4 * MAX_SHOWN_CHARS as u64).read_to_end(&mut text);
        let text = printable(&shortened(String::from_utf8_lossy(&text).trim(), MAX_SHOWN_CHARS));
        return Err(damaged(format!("the export lacks the object's latest writes ({INCOMPLETE}: {text})")));
    }
    let mut unpacked_bytes = 0;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        if name != DATABASE && name != WRITE_AHEAD {
            let name = printable(&shortened(&name, MAX_SHOWN_CHARS));
            return Err(io::Error::other(format!("the zip has \"{name}\", which is no part of an object's export")));
        }
        if entry.size() > MAX_DATABASE_BYTES {
            return Err(io::Error::other(format!("{name} is larger than {} GiB", MAX_DATABASE_BYTES >> 30)));
        }
        unpacked_bytes += entry.size();
    }
    let disk = rustix::fs::fstatvfs(&*database)?;
    if unpacked_bytes > disk.f_bavail.saturating_mul(disk.f_frsize) {
        let cause = format!("the disk has no room for its {} MiB", unpacked_bytes.div_ceil(1 << 20));
        return Err(io::Error::new(ErrorKind::StorageFull, cause));
    }

    let entry = archive.by_name(DATABASE).map_err(|_| damaged(format!("the zip has no {DATABASE}")))?;
    io::copy(&mut Exact { left_bytes: entry.size(), entry }, database)?;
    match archive.by_name(WRITE_AHEAD) {
        Ok(entry) if entry.size() > 0 => {
            let length = entry.size();
            write_ahead::apply(Exact { left_bytes: length, entry }, length, database)
        }
        Ok(_) | Err(ZipError::FileNotFound) => Ok(()),
        Err(error) => Err(unreadable(error)),
    }
}

/// An entry that is as long as it declares. Its checksum is compared when its end is read.
struct Exact<R> {
    entry: R,
    left_bytes: u64,
}

impl<R: Read> Read for Exact<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.entry.read(buffer).map_err(unreadable)?;
        let ends_early = count == 0 && !buffer.is_empty() && self.left_bytes > 0;
        let left_bytes = self.left_bytes.checked_sub(count as u64).filter(|_| !ends_early);
        self.left_bytes = left_bytes.ok_or_else(|| unreadable("an entry is not as long as it declares"))?;
        Ok(count)
    }
}

fn unreadable(cause: impl std::fmt::Display) -> io::Error {
    damaged(format!("the zip is cut short or corrupt: {cause}"))
}

fn damaged(cause: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}
