//! Copies a cluster's rows, chunks and journals out of one read-only transaction.

use std::collections::VecDeque;
use std::io::BufReader;
use std::path::Path;

use rustc_hash::FxHashMap;
use solid_protocol::ObjectKey;
use solid_storage::PAGE_BYTES;

use super::draft::Draft;
use super::{Part, Rows, Snapshot};
use crate::durability::DurabilityError;
use crate::durability::recovery::JournalReader;
use crate::durability::remote::images::{CHUNK_PAGES, CHUNKS_PER_STATEMENT, ImageFile, chunk_keys};
use crate::store::{CatalogRows, Chunk, ChunkKey, FacetRow, ImportRow, JournalPosition, NodeId, ObjectRow, StoreError};

/// A shared store as it was at one moment. Reading it holds up no node, and needs no membership.
pub trait DatabaseMoment {
    /// The next few, in order of key.
    fn rows(&self, after: Option<ObjectKey>) -> Result<Rows, StoreError>;
    fn facets(&self, after: Option<ObjectKey>) -> Result<Vec<FacetRow>, StoreError>;
    fn imports(&self, after: &[u8], last: &[u8]) -> Result<Vec<ImportRow>, StoreError>;
    fn catalog(&self) -> Result<CatalogRows, StoreError>;
    /// Those that exist, in any order.
    fn chunks(&self, keys: &[ChunkKey]) -> Result<Vec<Chunk>, StoreError>;
    /// Live or not.
    fn nodes(&self) -> Result<Vec<NodeId>, StoreError>;
    /// The next few parts of committed batches.
    fn journal(&self, node: NodeId, after: JournalPosition) -> Result<Vec<Part>, StoreError>;
}

impl Snapshot {
    /// `path` is a new folder, and `progress` hears of each run of bytes.
    pub fn of_database(
        source: &dyn DatabaseMoment,
        path: &Path,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self, DurabilityError> {
        let (mut draft, mut after) = (Draft::new(path)?, None);
        while let rows @ [.., (last, _)] = &*source.rows(after)? {
            download(source, &mut draft, rows, progress)?;
            draft.save_rows(rows)?;
            after = Some(*last);
        }
        // An object leaves one journal before it enters another, so their order does not matter.
        for node in source.nodes()? {
            let mut parts = VecDeque::new();
            draft.replay(BufReader::new(JournalReader::new(|position| {
                if parts.is_empty() {
                    parts = source.journal(node, position)?.into();
                }
                Ok(parts.pop_front())
            })))?;
        }
        draft.save_facets(|after| source.facets(after))?;
        draft.save_imports(|after, last| source.imports(after, last))?;
        draft.finish(source.catalog()?)
    }
}

fn download(
    source: &dyn DatabaseMoment,
    draft: &mut Draft,
    rows: &[(ObjectKey, ObjectRow)],
    progress: &mut dyn FnMut(u64),
) -> Result<(), DurabilityError> {
    let mut wanted = rows.iter().flat_map(|(key, row)| chunk_keys(*key, row.pages).map(|chunk| (chunk, row.pages)));
    let mut file = None;
    while let batch @ [_, ..] = &*Vec::from_iter(wanted.by_ref().take(CHUNKS_PER_STATEMENT)) {
        let found = source.chunks(&Vec::from_iter(batch.iter().map(|(key, _)| *key)))?;
        let found: FxHashMap<_, _> = found.iter().map(|chunk| (chunk.key, chunk)).collect();
        for (key, pages) in batch {
            if key.index == 0 {
                draft.create(key.object, *pages)?;
                file = Some(ImageFile::create(&draft.path_of(key.object))?);
            }
            match (found.get(key), &file) {
                (Some(chunk), Some(file)) => file.write(chunk, *pages)?,
                // A checkpoint cuts an image before it saves the row.
                _ => {
                    let damage = DurabilityError::DamagedChunk { chunk: *key, fault: "is missing" };
                    draft.note_short(key.object, key.index * CHUNK_PAGES, damage);
                }
            }
        }
        progress((batch.len() * CHUNK_PAGES as usize * PAGE_BYTES) as u64);
    }
    Ok(())
}
