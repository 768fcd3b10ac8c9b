//! Joins neighbouring segments into one that keeps only their two ends. A word that several overwrote is stored once.

use std::io;

use super::blob::Blob;
use super::damaged;
use super::rows::{Batch, Tag};
use super::segment::{self, Segment};
use super::undo::PageUndo;

/// `group` is newest first. The result takes the oldest's row before the others go, so readers never find a hole.
pub fn merge(batch: &mut Batch, tag: Tag, group: &[Segment]) -> io::Result<Segment> {
    let (oldest, newer) = group.split_last().expect("a group is never empty");
    let undos =
        group.iter().map(|segment| segment.undo.as_ref().ok_or_else(damaged)).collect::<io::Result<Vec<_>>>()?;
    if undos.iter().any(|undo| undo.piece_keys(&tag).last().is_some_and(|key| batch.has_unwritten(key))) {
        batch.flush().map_err(io::Error::other)?;
    }
    let mut sources = Vec::new();
    for undo in undos {
        let mut reader = undo.reader(batch.store, &tag)?;
        sources.push((PageUndo::read(&mut reader)?, reader));
    }
    let undo = Blob::write(batch, tag, u64::MAX, |out| {
        while let Some(page) = sources.iter().filter_map(|(next, _)| Some(next.as_ref()?.page)).min()
            && page < oldest.base_pages
        {
            let mut joined: Option<PageUndo> = None;
            for (next, reader) in &mut sources {
                let Some(older) = next.take_if(|next| next.page == page) else { continue };
                *next = PageUndo::read(reader)?;
                match &mut joined {
                    Some(joined) => joined.absorb(&older),
                    none => *none = Some(older),
                }
            }
            joined.expect("one of them has the page").write(out)?;
        }
        Ok(())
    })?;
    let last = group.iter().map(|segment| segment.last).fold(oldest.last, Ord::max);
    let merged = Segment { last, undo, redo: None, ..*oldest };
    let mut replace = || {
        merged.save(&tag, batch)?;
        newer.iter().try_for_each(|it| batch.delete(segment::key_of(&tag, it.base.seq)))?;
        group.iter().flat_map(Segment::blobs).try_for_each(|blob| blob.delete(&tag, batch))
    };
    replace().map_err(io::Error::other)?;
    Ok(merged)
}
