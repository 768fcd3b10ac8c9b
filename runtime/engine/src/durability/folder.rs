//! The state folder: its lock, its format version and where things are in it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use solid_protocol::ObjectKey;

use super::DurabilityError;
use crate::store::{CatalogRows, NamespaceRow};

/// Covers the folder's layout, the store's schema and the journal's records.
const FORMAT: u32 = 1;
/// The same, with rows in the store's `imports`. A program that ignored those would open the wrong objects.
const FORMAT_WITH_IMPORTS: u32 = 2;
pub(super) const STORE_FILE: &str = "store.sqlite";
const OBJECTS_FOLDER: &str = "do";

/// While this exists, no other process can open the folder.
pub(super) struct StateFolder {
    pub path: Arc<Path>,
    lock: File,
    format_writer: Mutex<()>,
}

impl StateFolder {
    pub fn open(path: &Path) -> Result<Self, DurabilityError> {
        let path = std::path::absolute(path).map_err(DurabilityError::file(path))?;
        // Before the lock is taken, so that a folder we refuse is left untouched.
        check_format(&path)?;
        if !path.join(STORE_FILE).exists() && has_entries(&path.join(OBJECTS_FOLDER)) {
            return Err(DurabilityError::StoreMissing { folder: path });
        }
        let is_ours_alone = !has_entries(&path);
        create_folder(&path).map_err(DurabilityError::file(&path))?;
        if is_ours_alone {
            fs::write(path.join(".gitignore"), "*\n").map_err(DurabilityError::file(&path))?;
        }
        let folder = Self { lock: lock(&path)?, path: path.into(), format_writer: Mutex::default() };
        if check_format(&folder.path)?.is_none() {
            folder.write_format(FORMAT).map_err(DurabilityError::file(&*folder.path))?;
        }
        create_folder(&folder.objects()).map_err(DurabilityError::file(folder.objects()))?;
        Ok(folder)
    }

    pub fn store(&self) -> PathBuf {
        self.path.join(STORE_FILE)
    }

    pub fn cache(&self) -> PathBuf {
        self.path.join("node-cache")
    }

    pub fn objects(&self) -> PathBuf {
        self.path.join(OBJECTS_FOLDER)
    }

    pub fn object_file(&self, catalog: &CatalogRows, key: ObjectKey) -> Result<PathBuf, DurabilityError> {
        object_file_in(&self.path, catalog, key)
    }

    /// Comes before the first row of the store's `imports`.
    pub fn allow_imports(&self) -> Result<(), DurabilityError> {
        let _writing = self.format_writer.lock();
        if check_format(&self.path)? == Some(FORMAT_WITH_IMPORTS) {
            return Ok(());
        }
        self.write_format(FORMAT_WITH_IMPORTS).map_err(DurabilityError::file(&*self.path))
    }

    fn write_format(&self, format: u32) -> io::Result<()> {
        let draft = self.path.join("format.new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{format}")?;
        file.sync_all()?;
        fs::rename(draft, self.path.join("format"))?;
        File::open(&self.path)?.sync_all()
    }
}

impl Drop for StateFolder {
    /// Closing would not do: a child process shares the lock between its fork and its exec.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

pub(super) fn object_file_in(state: &Path, catalog: &CatalogRows, key: ObjectKey) -> Result<PathBuf, DurabilityError> {
    let namespace = catalog.namespaces.iter().find(|row| row.id == key.namespace);
    let NamespaceRow { folder, .. } = namespace.ok_or(DurabilityError::UnknownNamespace(key.namespace))?;
    Ok(state.join(OBJECTS_FOLDER).join(match key.facet {
        0 => format!("{folder}/{}.sqlite", key.id),
        facet => format!("{folder}/{}.{facet}.sqlite", key.id),
    }))
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Like `create_dir_all`, but each new folder survives a power cut.
pub(super) fn create_folder(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::create_dir_all(path)?;
    missing.iter().filter_map(|folder| folder.parent()).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// `None` if the folder has no format yet.
fn check_format(folder: &Path) -> Result<Option<u32>, DurabilityError> {
    let path = folder.join("format");
    match fs::read_to_string(&path) {
        Ok(text) => match text.trim().parse() {
            Ok(format @ (FORMAT | FORMAT_WITH_IMPORTS)) => Ok(Some(format)),
            _ => Err(DurabilityError::UnknownFormat {
                folder: folder.into(),
                found: text.trim().into(),
                supported: FORMAT_WITH_IMPORTS,
            }),
        },
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(DurabilityError::File { path, cause }),
    }
}

fn lock(folder: &Path) -> Result<File, DurabilityError> {
    let path = folder.join("lock");
    let mut file = File::options().create(true).append(true).open(&path).map_err(DurabilityError::file(&path))?;
    match file.try_lock() {
        Ok(()) => {
            let pid = format!("{}\n", std::process::id());
            file.set_len(0).and_then(|()| file.write_all(pid.as_bytes())).map_err(DurabilityError::file(path))?;
            Ok(file)
        }
        Err(TryLockError::WouldBlock) => {
            let pid = fs::read_to_string(path).ok().and_then(|text| text.trim().parse().ok());
            Err(DurabilityError::InUse { folder: folder.into(), pid })
        }
        Err(TryLockError::Error(cause)) => Err(DurabilityError::File { path, cause }),
    }
}
