//! Copies all that one store holds into another, which has no objects yet.
//!
//! No server may be using either. The target is marked as unfinished first, and no server starts on it until its
//! catalog replaces that mark, last. The same copy can be run again after an interruption.

mod adopt;
mod folder;
mod guest;

use std::path::Path;
use std::sync::Arc;

use solid_protocol::ObjectKey;
use solid_storage::PAGE_BYTES;

pub use self::adopt::{Adoption, adopt_shared_catalog, is_note};
use self::folder::{FolderSource, FolderTarget};
use self::guest::Guest;
use super::{DurabilityError, history};
use crate::store::{
    CatalogRows, Chunk, ImportChange, LAST_IMPORT_KEY, ObjectRow, ROWS_PER_CALL, SharedStore, Store, StoreError,
};

/// Stands in the catalog as a Worker, whose one migration is the name of the source.
const UNFINISHED: &str = "solid:unfinished-copy";

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("there is nothing to copy in {0}")]
    NoSource(String),
    #[error("{0} already has objects; copy into an empty database or folder")]
    TargetInUse(String),
    #[error("nodes are running on {0}; stop them all first")]
    NodesRunning(String),
    #[error(transparent)]
    Durability(#[from] DurabilityError),
    #[error("the store failed: {0}")]
    Store(#[from] StoreError),
}

pub struct Place {
    /// For messages, and to tell a repeated copy from another.
    pub name: String,
    /// With none, `name` is a state folder.
    pub shared: Option<Arc<dyn SharedStore>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copied {
    pub objects: u64,
    pub bytes: u64,
    pub alarms: u64,
}

type Rows = [(ObjectKey, ObjectRow)];
type Chunks<'a> = Box<dyn Iterator<Item = Result<Chunk, DurabilityError>> + 'a>;

trait End {
    fn store(&self) -> &dyn Store;

    /// Fails if a server has used it since it was opened.
    fn check_undisturbed(&self) -> Result<(), CopyError> {
        Ok(())
    }
}

trait Source: End {
    /// Every chunk of each of `rows`, in order.
    fn chunks<'a>(&'a self, rows: &'a Rows) -> Chunks<'a>;
}

trait Target: End {
    /// Makes the images durable.
    fn write(&self, catalog: &CatalogRows, rows: &Rows, chunks: Chunks) -> Result<(), DurabilityError>;

    /// Comes before any row that an import left.
    fn allow_imports(&self) -> Result<(), DurabilityError> {
        Ok(())
    }
}

/// `scratch_folder` is this process's own. `progress` hears the running total.
pub fn copy_store(
    from: &Place,
    to: &Place,
    scratch_folder: &Path,
    mut progress: impl FnMut(Copied),
) -> Result<Copied, CopyError> {
    let source: Box<dyn Source> = match &from.shared {
        Some(store) => Box::new(Guest::enter(store.clone(), &from.name, scratch_folder)?),
        None => Box::new(FolderSource::open(&from.name)?),
    };
    let catalog = source.store().catalog()?;
    refuse_unfinished(&catalog)?;
    if catalog.namespaces.is_empty() {
        return Err(CopyError::NoSource(from.name.clone()));
    }
    let target: Box<dyn Target> = match &to.shared {
        Some(store) => Box::new(Guest::enter(store.clone(), &to.name, scratch_folder)?),
        None => Box::new(FolderTarget::open(&to.name)?),
    };
    let mark = CatalogRows { namespaces: Vec::new(), migrations: vec![(UNFINISHED.into(), from.name.clone())] };
    let (reader, writer) = (source.store(), target.store());
    let replace_catalog = |before: &CatalogRows, next: &CatalogRows| {
        target.check_undisturbed()?;
        writer.save_catalog(before, next)?.then_some(()).ok_or_else(|| CopyError::NodesRunning(to.name.clone()))
    };
    let before = writer.catalog()?;
    let is_empty = writer.object_keys(None, 1)?.is_empty()
        && writer.facet_rows(None, 1)?.is_empty()
        && writer.import_range(&[], LAST_IMPORT_KEY, 1)?.is_empty();
    if before != mark && !is_empty {
        return Err(CopyError::TargetInUse(to.name.clone()));
    }
    replace_catalog(&before, &mark)?;

    let (mut copied, mut after) = (Copied::default(), None);
    while let keys @ [.., last] = &*reader.object_keys(after, ROWS_PER_CALL as u32)? {
        let rows = reader.objects(keys)?;
        target.write(&catalog, &rows, source.chunks(&rows))?;
        writer.save_objects(&rows)?;
        for (key, row) in &rows {
            copied.objects += u64::from(key.facet == 0);
            copied.bytes += u64::from(row.pages) * PAGE_BYTES as u64;
            copied.alarms += u64::from(row.alarm_ms.is_some());
        }
        progress(copied);
        after = Some(*last);
    }
    after = None;
    while let facets @ [.., last] = &*reader.facet_rows(after, ROWS_PER_CALL as u32)? {
        writer.save_facets(facets)?;
        after = Some(last.key);
    }
    let mut after = Vec::new();
    while let rows @ [.., (last, _)] = &*reader.import_range(&after, LAST_IMPORT_KEY, ROWS_PER_CALL as u32)? {
        target.allow_imports()?;
        writer.change_import_rows(ImportChange::Put(rows))?;
        after.clone_from(last);
    }
    history::copy(reader, writer)?;
    source.check_undisturbed()?;
    replace_catalog(&mark, &catalog).map(|()| copied)
}

pub(super) fn refuse_unfinished(catalog: &CatalogRows) -> Result<(), DurabilityError> {
    let mark = catalog.migrations.iter().find(|(worker, _)| worker == UNFINISHED);
    mark.map_or(Ok(()), |(_, from)| Err(DurabilityError::UnfinishedCopy { from: from.clone() }))
}
