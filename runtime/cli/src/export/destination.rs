//! The folder that an export goes to. All is written inside one folder in it, which is there until the export is whole.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::in_file;
use super::own_folder::{OWN_FOLDER, UNFINISHED_FOLDER, refuse_unfinished};
use crate::output::Problem;
use crate::wrangler_state::VERSION_FOLDER;

const FOLDER_MODE: u32 = 0o700;
const FILE_MODE: u32 = 0o600;

/// Dropping it unpublished removes what was written.
pub struct Destination {
    path: PathBuf,
    /// Open from the start, because `syncfs` reports the write errors since then.
    folder: File,
    is_new: bool,
}

impl Destination {
    pub fn claim(path: &Path) -> Result<Self, Problem> {
        let unfinished = path.join(UNFINISHED_FOLDER);
        refuse_unfinished(path)?;
        let is_new = !path.exists();
        DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(path).map_err(in_file(path))?;
        // A file system's own root has this.
        let mut entries = fs::read_dir(path).map_err(in_file(path))?.flatten();
        if entries.any(|entry| entry.file_name() != "lost+found") {
            let path = path.display();
            return Err(Problem::new(format!("{path} is not empty. An export overwrites nothing: name a new folder.")));
        }
        // Of two exports at once, only one gets past this.
        DirBuilder::new().mode(FOLDER_MODE).create(&unfinished).map_err(in_file(&unfinished))?;
        let this = Self { path: path.into(), folder: File::open(path).map_err(in_file(path))?, is_new };
        for name in [OWN_FOLDER, VERSION_FOLDER] {
            fs::create_dir_all(this.draft_folder().join(name)).map_err(in_file(&unfinished))?;
        }
        Ok(this)
    }

    pub fn snapshot_folder(&self) -> PathBuf {
        self.path.join(UNFINISHED_FOLDER).join("snapshot")
    }

    pub fn draft_folder(&self) -> PathBuf {
        self.path.join(UNFINISHED_FOLDER).join("draft")
    }

    /// Returns its size in bytes.
    pub fn publish(self) -> Result<u64, Problem> {
        let publish = || {
            let draft = self.draft_folder();
            fs::remove_dir_all(self.snapshot_folder())?;
            let bytes = seal(&draft)?;
            self.sync_file_system()?;
            // Wrangler looks only at the second.
            for name in [OWN_FOLDER, VERSION_FOLDER] {
                fs::rename(draft.join(name), self.path.join(name))?;
                self.folder.sync_all()?;
            }
            fs::remove_dir_all(self.path.join(UNFINISHED_FOLDER))?;
            self.folder.sync_all().map(|()| bytes)
        };
        publish().map_err(in_file::<io::Error>(&self.path))
    }

    #[cfg(target_os = "linux")]
    fn sync_file_system(&self) -> io::Result<()> {
        Ok(rustix::fs::syncfs(&self.folder)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn sync_file_system(&self) -> io::Result<()> {
        std::path::absolute(&self.path)?.ancestors().try_for_each(|folder| File::open(folder)?.sync_all())
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // Once a part has been moved out, the folder has to stay as a warning.
        if !self.path.join(OWN_FOLDER).exists() {
            _ = fs::remove_dir_all(self.path.join(UNFINISHED_FOLDER));
            if self.is_new {
                _ = fs::remove_dir(&self.path);
            }
        }
    }
}

/// Makes it private, syncs it where that takes a call for each file, and returns its size in bytes.
fn seal(path: &Path) -> io::Result<u64> {
    let metadata = fs::metadata(path)?;
    let (mode, bytes) = match metadata.is_dir() {
        true => (FOLDER_MODE, fs::read_dir(path)?.map(|entry| seal(&entry?.path())).sum::<io::Result<u64>>()?),
        false => (FILE_MODE, metadata.len()),
    };
    // Some file systems have no modes, and take them from how they were mounted.
    _ = fs::set_permissions(path, Permissions::from_mode(mode));
    if !cfg!(target_os = "linux") {
        File::open(path)?.sync_all()?;
    }
    Ok(bytes)
}
