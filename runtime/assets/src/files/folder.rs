//! A folder as it is at each request. Nothing is listed or read beforehand.
//!
//! A file is published only if both its path and its real path, with every link followed, are inside the folder and not
//! ignored.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use wrangler_compat::read_text;

use super::ignore::Ignore;
use super::{Asset, Hash, MAX_PATH_BYTES, RuleTexts};

const SPECIAL_FILES: [&str; 3] = [".assetsignore", "_headers", "_redirects"];
/// Ten times what Cloudflare takes.
const MAX_LISTED: usize = 1_000_000;
const MAX_CACHED_HASHES: usize = 50_000;
/// File systems stamp files from a coarse clock, so a file this new may change again and keep its stamp.
const SETTLING_TIME: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Place {
    pub root: PathBuf,
    /// Never published, whatever `.assetsignore` says. They need not exist yet.
    pub private: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stamp {
    device: u64,
    inode: u64,
    bytes: u64,
    changed: SystemTime,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let changed = UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Self { device: metadata.dev(), inode: metadata.ino(), bytes: metadata.len(), changed }
    }

    fn is_settled(&self) -> bool {
        self.changed.elapsed().unwrap_or_else(|ahead| ahead.duration()) > SETTLING_TIME
    }
}

pub struct Folder {
    pub place: Place,
    pub rule_texts: RuleTexts,
    ignore: Ignore,
    /// Those of the special files, unless they were too new to rely on.
    stamps: Option<[Option<Stamp>; 3]>,
    hashes: Mutex<HashMap<Stamp, Arc<OnceLock<u128>>>>,
}

impl Folder {
    /// Reads the special files.
    pub fn read(place: Place) -> io::Result<Self> {
        let stamps = Some(special_stamps(&place.root)).filter(|all| all.iter().flatten().all(Stamp::is_settled));
        let [ignore, headers, redirects] =
            SPECIAL_FILES.map(|name| place.root.join(name)).map(|file| match read_text(&file) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
                read => read.map(Some).map_err(|cause| unreadable(&file, cause)),
            });
        let rule_texts = RuleTexts { headers: headers?.unwrap_or_default(), redirects: redirects?.unwrap_or_default() };
        Ok(Self { place, rule_texts, ignore: Ignore::new(ignore?.as_deref()), stamps, hashes: Mutex::default() })
    }

    /// Whether the special files are still as they were read.
    pub fn is_current(&self) -> bool {
        self.stamps == Some(special_stamps(&self.place.root))
    }

    pub fn has(&self, path: &str) -> bool {
        self.real_file(path).is_some()
    }

    pub fn open(&self, path: &str) -> io::Result<Asset> {
        self.asset(File::open(self.real_file(path).ok_or(ErrorKind::NotFound)?)?)
    }

    /// Reads on every core, since a start waits for it. `paths` are from [`Self::paths`], and are not checked again:
    /// that takes longer than reading a small file, and none of their bytes is served from here.
    pub fn hashes_of(&self, paths: &[String]) -> io::Result<Vec<u128>> {
        let mut hashes = vec![0; paths.len()];
        let waiting = Mutex::new(paths.iter().zip(&mut hashes));
        let work = || -> io::Result<()> {
            loop {
                let Some((path, hash)) = waiting.lock().next() else { return Ok(()) };
                let file = self.place.root.join(&path[1..]);
                let hashed = File::open(&file).and_then(|opened| self.asset(opened)?.hash());
                *hash = hashed.map_err(|cause| unreadable(&file, cause))?;
            }
        };
        let count = thread::available_parallelism().map_or(1, usize::from).min(paths.len());
        thread::scope(|scope| {
            let others = (1..count).map(|_| thread::Builder::new().name("assets".into()).spawn_scoped(scope, work));
            let others = others.collect::<io::Result<Vec<_>>>()?;
            work()?;
            others.into_iter().try_for_each(|other| other.join().expect("hashing does not panic"))
        })?;
        Ok(hashes)
    }

    fn asset(&self, file: File) -> io::Result<Asset> {
        let (stamp, mut hashes) = (Stamp::of(&file.metadata()?), self.hashes.lock());
        if hashes.len() >= MAX_CACHED_HASHES {
            hashes.clear();
        }
        let hash = if stamp.is_settled() { hashes.entry(stamp).or_default().clone() } else { Arc::default() };
        Ok(Asset { file: Arc::new(file), offset_bytes: 0, length_bytes: stamp.bytes, hash: Hash::Lazy(hash) })
    }

    fn real_file(&self, path: &str) -> Option<PathBuf> {
        let path = path.strip_prefix('/').filter(|path| path.len() < MAX_PATH_BYTES)?;
        let is_plain = path.split('/').all(|name| !matches!(name, "" | "." | ".."));
        (is_plain && self.place.root.join(path).is_file()).then(|| self.published(path, false))?
    }

    /// The real path of what exists at `path`, if that may be served.
    fn published(&self, path: &str, is_folder: bool) -> Option<PathBuf> {
        if self.ignore.hides(path, is_folder) {
            return None;
        }
        let root = self.place.root.canonicalize().ok()?;
        let real = root.join(path).canonicalize().ok()?;
        self.may_lead_to(path, &real, &root, is_folder).then_some(real)
    }

    /// For a `path` that is not ignored itself. `real` and `root` have no links.
    fn may_lead_to(&self, path: &str, real: &Path, root: &Path, is_folder: bool) -> bool {
        let Ok(inside) = real.strip_prefix(root) else {
            tracing::warn!("The asset /{} is not served: a link leads it out of the folder.", path.escape_debug());
            return false;
        };
        (inside == Path::new(path) || inside.to_str().is_some_and(|inside| !self.ignore.hides(inside, is_folder)))
            && !self.place.private.iter().any(|private| real.starts_with(private))
    }

    pub fn paths(&self) -> io::Result<Vec<String>> {
        let root = self.place.root.canonicalize().map_err(|cause| unreadable(&self.place.root, cause))?;
        let mut paths = Vec::new();
        self.list("", &mut vec![root], &mut paths, &mut 0)?;
        Ok(paths)
    }

    /// `trail` has the real paths of the folders that lead here, so that a link back to one of them ends the descent.
    fn list(
        &self,
        prefix: &str,
        trail: &mut Vec<PathBuf>,
        paths: &mut Vec<String>,
        seen: &mut usize,
    ) -> io::Result<()> {
        let folder = trail[trail.len() - 1].clone();
        for entry in fs::read_dir(&folder).map_err(|cause| unreadable(&folder, cause))? {
            *seen += 1;
            if *seen > MAX_LISTED {
                return Err(io::Error::other(format!("The assets folder has more than {MAX_LISTED} entries.")));
            }
            let entry = entry?;
            // No URL could name it.
            let Ok(name) = entry.file_name().into_string() else { continue };
            let path = format!("{prefix}/{name}");
            let found = entry.path();
            if entry.file_type()?.is_file() && found.as_os_str().len().max(path.len()) < MAX_PATH_BYTES {
                // It is no link, so this is its real path, and the file system need not be asked.
                let is_published =
                    !self.ignore.hides(&path[1..], false) && self.may_lead_to(&path[1..], &found, &trail[0], false);
                paths.extend(is_published.then_some(path));
            } else if !found.is_dir() {
                paths.extend(self.has(&path).then_some(path));
            } else if let Some(real) = self.published(&path[1..], true).filter(|real| !trail.contains(real)) {
                trail.push(real);
                self.list(&path, trail, paths, seen)?;
                trail.pop();
            }
        }
        Ok(())
    }
}

fn special_stamps(root: &Path) -> [Option<Stamp>; 3] {
    SPECIAL_FILES.map(|name| fs::metadata(root.join(name)).ok().as_ref().map(Stamp::of))
}

fn unreadable(path: &Path, cause: io::Error) -> io::Error {
    io::Error::other(format!("Cannot read {}: {cause}", path.display()))
}
