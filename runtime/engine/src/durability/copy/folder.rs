//! A state folder as one end of a copy. Its lock keeps servers out.

use std::path::Path;
use std::sync::Arc;

use solid_protocol::ObjectKey;

use super::{Chunks, CopyError, End, Rows, Source, Target};
use crate::durability::disk::{Disk, LocalDisk};
use crate::durability::folder::{STORE_FILE, StateFolder};
use crate::durability::remote::images::{ImageFile, chunk_keys};
use crate::durability::{Durability, DurabilityError, Options};
use crate::store::{CatalogRows, EmbeddedStore, ObjectRow, Store};

pub(super) struct FolderSource(Arc<Durability>);

impl FolderSource {
    /// A checkpoint first takes in whatever a crash left in the journal.
    pub fn open(path: &str) -> Result<Self, CopyError> {
        if !Path::new(path).join(STORE_FILE).exists() {
            return Err(CopyError::NoSource(path.into()));
        }
        let durability = Durability::open(path, Options::default())?;
        durability.shutdown()?;
        Ok(Self(durability))
    }

    fn chunks_of(&self, key: ObjectKey, row: &ObjectRow) -> Result<Chunks<'_>, DurabilityError> {
        let (file, pages) = (ImageFile::open(&self.0.shared.path_of(key)?)?, row.pages);
        Ok(Box::new(chunk_keys(key, pages).map(move |key| file.chunk(key, pages))))
    }
}

impl End for FolderSource {
    fn store(&self) -> &dyn Store {
        &*self.0.shared.store
    }
}

impl Source for FolderSource {
    fn chunks<'a>(&'a self, rows: &'a Rows) -> Chunks<'a> {
        let failed = |error| -> Chunks<'a> { Box::new(std::iter::once(Err(error))) };
        let with_files = rows.iter().filter(|(_, row)| row.pages > 0);
        Box::new(with_files.flat_map(move |(key, row)| self.chunks_of(*key, row).unwrap_or_else(failed)))
    }
}

pub(super) struct FolderTarget {
    store: EmbeddedStore,
    disk: LocalDisk,
    folder: StateFolder,
}

impl FolderTarget {
    pub fn open(path: &str) -> Result<Self, CopyError> {
        let folder = StateFolder::open(path.as_ref())?;
        let store = EmbeddedStore::open(&folder.store())?;
        if store.part_after(Default::default())?.is_some() {
            return Err(CopyError::TargetInUse(path.into()));
        }
        let disk = LocalDisk::new(&folder.objects()).map_err(DurabilityError::file(folder.objects()))?;
        Ok(Self { store, disk, folder })
    }
}

impl End for FolderTarget {
    fn store(&self) -> &dyn Store {
        &self.store
    }
}

impl Target for FolderTarget {
    fn allow_imports(&self) -> Result<(), DurabilityError> {
        self.folder.allow_imports()
    }

    fn write(&self, catalog: &CatalogRows, rows: &Rows, mut chunks: Chunks) -> Result<(), DurabilityError> {
        let mut paths = Vec::new();
        for (key, row) in rows.iter().filter(|(_, row)| row.pages > 0) {
            let path = self.folder.object_file(catalog, *key)?;
            let file = ImageFile::create(&path)?;
            file.set_pages(row.pages)?;
            chunks.by_ref().take(chunk_keys(*key, row.pages).len()).try_for_each(|it| file.write(&it?, row.pages))?;
            paths.push(path);
        }
        self.disk.sync(&paths).map_err(DurabilityError::file(self.folder.objects()))
    }
}
