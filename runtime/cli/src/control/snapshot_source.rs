//! Takes a snapshot of a cluster's database, of a running server's folder, or of a stopped one's.

use std::path::{Path, PathBuf};

use solid_engine::durability::{DatabaseMoment, Snapshot};

use super::held_folder::RunningFolder;
use super::{Reached, StateArguments, link_runtime, no_state, reach_folder, state};
use crate::output::Problem;

pub enum SnapshotSource {
    /// By its URL.
    Database(String),
    Folder(PathBuf),
}

impl SnapshotSource {
    /// For once `--cwd` is entered.
    pub fn find(state: &StateArguments) -> Result<Self, Problem> {
        if let Some(url) = state.store.url() {
            return Ok(Self::Database(url.into()));
        }
        let folder = state.folder()?;
        if state::has_state(&folder)? { Ok(Self::Folder(folder)) } else { Err(no_state(&folder)) }
    }

    /// It has every write that was acknowledged before the call. The source is let go of before this returns.
    pub fn snapshot(self, path: &Path, progress: &mut dyn FnMut(u64)) -> Result<Snapshot, Problem> {
        let snapshot = match self {
            Self::Database(url) => {
                let moment: Box<dyn DatabaseMoment> = solid_database::open_moment(&url).map_err(Problem::new)?;
                Snapshot::of_database(&*moment, path, progress)
            }
            Self::Folder(folder) => {
                let runtime = link_runtime()?;
                match reach_folder(&folder, &runtime)? {
                    Reached::Server(link) => Snapshot::of_folder(&RunningFolder::hold(link, folder)?, path, progress),
                    Reached::Folder(durability) => {
                        durability.hold_journal().and_then(|hold| Snapshot::of_folder(&hold, path, progress))
                    }
                }
            }
        };
        snapshot.map_err(Problem::new)
    }
}
