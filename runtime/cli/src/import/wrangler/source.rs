//! Finds Wrangler's folder, and tells what is in it without opening any database.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use crate::export::own_folder::refuse_unfinished;
use crate::output::Problem;
use crate::wrangler_state::{ALARMS_FILE, OBJECTS_FOLDER, StoreKind, VERSION_FOLDER};

/// Wrangler's own record of requests, for its local explorer.
const TRACES_FOLDER: &str = "observability";

pub struct Source {
    /// What Wrangler's `--persist-to` names.
    pub folder: PathBuf,
    pub v3: PathBuf,
}

impl Source {
    /// `given` may also be the `v3` folder itself.
    pub fn find(given: &Path) -> Result<Self, Problem> {
        let refusal = |cause: &dyn std::fmt::Display| {
            let given = given.display();
            Problem::new(format!(
                "Cannot import from {given}: {cause}. Give Wrangler's --persist-to folder, or an export."
            ))
        };
        let folder = given.canonicalize().map_err(|cause| refusal(&cause))?;
        refuse_unfinished(&folder)?;
        match folder.parent() {
            _ if folder.join(VERSION_FOLDER).is_dir() => Ok(Self { v3: folder.join(VERSION_FOLDER), folder }),
            Some(parent) if folder.ends_with(VERSION_FOLDER) => Ok(Self { folder: parent.to_owned(), v3: folder }),
            _ => Err(refusal(&format_args!("it has no {VERSION_FOLDER} folder, as Wrangler 3 and later make"))),
        }
    }

    pub fn objects_folder(&self) -> PathBuf {
        self.v3.join(OBJECTS_FOLDER)
    }

    pub fn has_importable_data(&self) -> bool {
        imported_folders().any(|name| has_data(&self.v3.join(name)).unwrap_or(false))
    }

    /// The folders of the cache, of Workflows and so on, if they hold anything.
    pub fn other_data(&self) -> Result<Vec<PathBuf>, Problem> {
        let mut found = Vec::new();
        for name in names_in(&self.v3)? {
            if name != TRACES_FOLDER && imported_folders().all(|it| it != name) && has_data(&self.v3.join(&name))? {
                found.push(self.v3.join(name));
            }
        }
        Ok(found)
    }

    /// workerd holds a lock on each database that it has open, and always has each class's schedule open.
    pub fn refuse_if_in_use(&self) -> Result<(), Problem> {
        for name in imported_folders() {
            if let Some(pid) = databases_in(&self.v3.join(name))?.iter().find_map(|file| lock_holder(file)) {
                return Err(Problem::new(format!(
                    "Wrangler is running on {} (workerd has the pid {pid}), so its files may change while they are \
                     read. Stop it, and import again.",
                    self.folder.display()
                )));
            }
        }
        Ok(())
    }
}

fn imported_folders() -> impl Iterator<Item = &'static str> {
    StoreKind::ALL.map(StoreKind::folder).into_iter().chain([OBJECTS_FOLDER])
}

/// In order. What is missing, or is no folder, has none.
pub fn names_in(folder: &Path) -> Result<Vec<String>, Problem> {
    let listed = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<Result<Vec<_>, _>>()
    });
    match listed {
        Ok(mut names) => {
            names.sort_unstable();
            Ok(names)
        }
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
        Err(cause) => Err(Problem::new(format!("Cannot read {}: {cause}", folder.display()))),
    }
}

/// Those in the folders of `folder`.
pub fn databases_in(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut found = Vec::new();
    for inner in names_in(folder)?.iter().map(|name| folder.join(name)) {
        found.extend(names_in(&inner)?.iter().filter(|name| name.ends_with(".sqlite")).map(|name| inner.join(name)));
    }
    Ok(found)
}

fn has_data(folder: &Path) -> Result<bool, Problem> {
    Ok(databases_in(folder)?.iter().any(|file| !file.ends_with(ALARMS_FILE)))
}

/// It takes no lock itself.
fn lock_holder(path: &Path) -> Option<libc::pid_t> {
    let file = File::open(path).ok()?;
    // SAFETY: a `flock` is only numbers. Zeros stand for the whole file.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::F_WRLCK as _;
    // SAFETY: the file is open, and the call writes only to `lock`.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &raw mut lock) };
    (status == 0 && lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock.l_pid)
}
