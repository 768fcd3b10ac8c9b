//! `<id>.facets`, which names an object's facets. The n-th of them, counted from 1, is stored in `<id>.<n>.sqlite`.
//!
//! After the magic number, each entry is its parent's number and its name's length, 16 bits each, and then the name.

use std::io;
use std::path::Path;

pub const MAGIC: [u8; 8] = 0xc4cd_ce5b_c5b0_ef57_u64.to_le_bytes();

/// The parent and the name of each. As in workerd, it ends at an entry that a crash left unfinished.
pub fn read(path: &Path) -> io::Result<Vec<(usize, String)>> {
    let (bytes, mut facets) = (std::fs::read(path)?, Vec::new());
    if bytes.len() <= MAGIC.len() {
        return Ok(facets);
    }
    let mut rest = bytes.strip_prefix(&MAGIC).ok_or_else(|| io::Error::other("it is not an index of facets"))?;
    while let Some((&[parent_low, parent_high, length_low, length_high], after)) = rest.split_first_chunk()
        && let Some((name, after)) = after.split_at_checked(u16::from_le_bytes([length_low, length_high]).into())
        && let parent = usize::from(u16::from_le_bytes([parent_low, parent_high]))
        && parent <= facets.len()
        && !name.is_empty()
    {
        facets.push((parent, String::from_utf8_lossy(name).into_owned()));
        rest = after;
    }
    Ok(facets)
}
