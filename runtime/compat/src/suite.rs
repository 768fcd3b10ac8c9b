//! A folder of areas, the user's or the built-in one, and the files that say what each area should answer.

use std::collections::BTreeMap;
use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use zip::ZipArchive;

use crate::json;
use crate::launch::Runtime;

/// The folder of the self-check's Worker, which is no area.
pub const SELF_CHECK: &str = "self-check";
const BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probes.zip"));
const CONFIG_NAMES: [&str; 3] = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];
const EXPECTED_FILE: &str = "expected.json";

pub struct Suite {
    pub areas: Vec<Area>,
    pub self_check: Option<Area>,
}

impl Suite {
    /// Unpacks it into `scratch`.
    pub fn built_in(scratch: &Path) -> io::Result<Self> {
        let folder = scratch.join("probes");
        ZipArchive::new(Cursor::new(BUILT_IN))?.extract(&folder)?;
        Self::read(&folder)
    }

    /// A folder of areas, or one area.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let unreadable = |cause| io::Error::other(format!("Cannot open the folder {}: {cause}", folder.display()));
        let root = folder.canonicalize().map_err(unreadable)?;
        let mut areas = projects_in(&root).map_err(unreadable)?;
        if let Some(area) = Area::at(root) {
            areas = vec![area];
        }
        if areas.is_empty() {
            let problem = format!("{} has no areas: each is a folder with a wrangler.jsonc", folder.display());
            return Err(io::Error::other(problem));
        }
        let self_check = areas.iter().position(|area| area.name == SELF_CHECK).map(|index| areas.remove(index));
        Ok(Self { areas, self_check })
    }
}

fn projects_in(folder: &Path) -> io::Result<Vec<Area>> {
    let mut folders = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    folders.sort();
    Ok(folders.into_iter().filter_map(Area::at).collect())
}

pub struct Area {
    pub name: String,
    pub(crate) folder: PathBuf,
    config: PathBuf,
}

impl Area {
    fn at(folder: PathBuf) -> Option<Self> {
        let config = CONFIG_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())?;
        Some(Self { name: folder.file_name()?.to_string_lossy().into(), folder, config })
    }

    /// Its own, then that of each further Worker in `workers/`.
    pub(crate) fn configs(&self) -> io::Result<Vec<PathBuf>> {
        let workers = self.folder.join("workers");
        let others = if workers.is_dir() { projects_in(&workers)? } else { Vec::new() };
        Ok(std::iter::once(self).chain(&others).map(|area| area.config.clone()).collect())
    }

    pub(crate) fn expected(&self) -> io::Result<Option<Map<String, Value>>> {
        json::read_file(&self.folder.join(EXPECTED_FILE))
    }

    pub(crate) fn save_expected(&self, answers: Map<String, Value>) -> io::Result<()> {
        json::write_file(&self.folder.join(EXPECTED_FILE), &answers.into())
    }

    /// The reason for each probe that is listed as differing on `runtime`.
    pub(crate) fn known_differences(&self, runtime: &Runtime) -> io::Result<BTreeMap<String, String>> {
        let suffixes: &[&str] = match runtime {
            Runtime::Dev | Runtime::Other(_) => &[""],
            Runtime::Serve => &["", ".serve"],
            Runtime::Cluster(_) => &["", ".serve", ".cluster"],
        };
        let mut known = BTreeMap::new();
        for suffix in suffixes {
            let path = self.folder.join(format!("known-differences{suffix}.json"));
            for (name, reason) in json::read_file::<Map<String, Value>>(&path)?.unwrap_or_default() {
                let reason = reason.as_str().filter(|reason| !reason.trim().is_empty());
                let missing = || io::Error::other(format!("{}: {name} needs a reason", path.display()));
                let reason = reason.ok_or_else(missing)?.to_owned();
                known.insert(name, reason);
            }
        }
        Ok(known)
    }
}
