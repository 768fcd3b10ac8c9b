//! An object's database file, as pages in memory over a base file that only checkpoints write.
//!
//! SQLite never writes to the base file. What it changes is cut into [`Delta`]s, and replaying those on the base gives
//! the same bytes that SQLite wrote. After any I/O failure the database yields no further delta: reload it.

mod base;
mod database;
mod delta;
mod image;
mod overlay;
mod runs;
mod scratch;
mod slots;
#[cfg(test)]
mod tests;
mod vfs;

pub use base::Base;
pub use database::{Commit, Database, PagesError};
pub use delta::{Delta, DeltaHeader};
pub use image::{Image, ImageHandle, PageSink};

/// The page size of every object's database, as in workerd.
pub const PAGE_BYTES: usize = 4096;

type Page = [u8; PAGE_BYTES];

fn page_offset(page: u32) -> u64 {
    u64::from(page) * PAGE_BYTES as u64
}
