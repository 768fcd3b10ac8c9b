//! Puts the embedded esbuild on disk, where no other user can replace it.

use std::{
    env,
    fs::{self, DirBuilder, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

static EXECUTABLE: &[u8] = include_bytes!(env!("ESBUILD_EXECUTABLE"));

/// The path of the executable, which is unpacked on first use.
pub fn path() -> io::Result<PathBuf> {
    // A child that another thread starts meanwhile would inherit the file open for writing, and keep it from running.
    static UNPACKING: Mutex<()> = Mutex::new(());
    let _alone = UNPACKING.lock();
    // SAFETY: geteuid takes no arguments and cannot fail.
    let user = unsafe { libc::geteuid() };
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    cache
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .and_then(|cache| unpack(&cache.join("solid-workerd"), user).ok())
        // Service accounts and containers often have no home that can be written to.
        .map_or_else(|| unpack(&env::temp_dir().join(format!("solid-workerd-{user}")), user), Ok)
}

fn unpack(folder: &Path, user: u32) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    for ancestor in folder.ancestors() {
        let metadata = ancestor.metadata()?;
        // In a sticky folder, such as /tmp, others can add entries but cannot replace ours.
        let sticky = ancestor != folder && metadata.mode() & 0o1000 != 0;
        if ![0, user].contains(&metadata.uid()) || (metadata.mode() & 0o022 != 0 && !sticky) {
            let cause =
                format!("other users can write to {}; set XDG_CACHE_HOME to a private folder", ancestor.display());
            return Err(io::Error::other(cause));
        }
    }

    let path = folder.join(format!("esbuild-{}-{}", env!("ESBUILD_VERSION"), env::consts::ARCH));
    if !fs::metadata(&path).is_ok_and(|file| file.len() == EXECUTABLE.len() as u64) {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(EXECUTABLE)?;
        file.as_file().set_permissions(Permissions::from_mode(0o500))?;
        file.as_file().sync_all()?;
        // Closed before it is renamed: a file that is open for writing cannot be run.
        file.into_temp_path().persist(&path)?;
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn private_folder() -> (tempfile::TempDir, u32) {
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap();
        let user = folder.path().metadata().unwrap().uid();
        (folder, user)
    }

    #[test]
    fn a_cut_off_copy_is_replaced() {
        let (folder, user) = private_folder();
        let path = unpack(folder.path(), user).unwrap();
        fs::remove_file(&path).unwrap();
        fs::write(&path, "cut off").unwrap();
        assert!(fs::read(unpack(folder.path(), user).unwrap()).unwrap() == EXECUTABLE);
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_refused() {
        let (folder, user) = private_folder();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let error = unpack(&folder.path().join("cache"), user).unwrap_err();
        assert!(error.to_string().starts_with("other users can write to"));
    }
}
