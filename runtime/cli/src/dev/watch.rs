//! Says when a project must be built again. No save is missed, and a build's own output starts no loop.
//!
//! Events from the system only wake the watcher. What has changed is read from the files' stamps, so it does not
//! matter how an editor saves.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io, mem};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use wrangler_compat::Watch;

/// A save is several events, and saving everything is several saves.
const QUIET_TIME: Duration = Duration::from_millis(25);
const MAX_QUIET_WAITS: usize = 40;
/// File systems stamp files from a clock that ticks this coarsely.
const STAMP_LAG: Duration = Duration::from_millis(10);
/// How often the stamps are read where the system refuses to watch.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// A file that the build reads was saved after it.
    Certain,
    /// The build may have seen it already, or it may be output in a watched folder: the build's own, or a log.
    Possible,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    changed: SystemTime,
    inode: u64,
    bytes: u64,
}

/// `None` for a file that is absent.
type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

pub struct Watcher {
    root: PathBuf,
    state_folder: PathBuf,
    stamps: Stamps,
    /// Files that have changed while no build ran, which no build can have written.
    edited: BTreeSet<PathBuf>,
    changed_in_builds: BTreeSet<PathBuf>,
    /// Whether the last build ran only because something changed during the one before.
    is_follow_up: bool,
    has_warned: bool,
}

impl Watcher {
    pub fn new(root: PathBuf, state_folder: PathBuf) -> Self {
        Self {
            root,
            state_folder,
            stamps: Stamps::new(),
            edited: BTreeSet::new(),
            changed_in_builds: BTreeSet::new(),
            is_follow_up: false,
            has_warned: false,
        }
    }

    /// Blocks until the build that ran during `build`, and depends on `watch`, is out of date.
    pub fn wait_for_change(&mut self, watch: &Watch, build: &Range<SystemTime>) -> Change {
        let known: BTreeSet<_> = self.stamps.keys().cloned().collect();
        let (mut alarm, mut changed) = self.look(watch, build.start);
        let changed_after = |time: SystemTime| {
            let stamps = &self.stamps;
            changed.iter().filter(move |path| stamps.get(*path).copied().flatten().is_some_and(|it| it.changed > time))
        };
        self.edited.extend(changed_after(build.end).cloned());
        // Output changes in build after build, or has a new name each time. Anything else may be a save.
        let was_follow_up = self.is_follow_up;
        self.is_follow_up = changed.iter().any(|path| {
            let came_or_went = !(known.contains(path) && self.stamps.contains_key(path));
            let seems_output = self.changed_in_builds.contains(path) || (was_follow_up && came_or_went);
            watch.files.contains(path) || self.edited.contains(path) || !seems_output
        });
        self.changed_in_builds.extend(changed_after(build.start).cloned());
        self.changed_in_builds.retain(|path| self.stamps.contains_key(path));
        if self.is_follow_up {
            std::thread::sleep(QUIET_TIME);
            return Change::Possible;
        }
        loop {
            alarm.wait();
            (alarm, changed) = self.look(watch, UNIX_EPOCH);
            if !changed.is_empty() {
                let change = if changed.is_disjoint(&watch.files) { Change::Possible } else { Change::Certain };
                self.edited.append(&mut changed);
                return change;
            }
        }
    }

    /// Sets a new alarm, since folders come and go, and only then reads the stamps. A file that is new to the watcher
    /// counts as changed if that happened after `since`.
    fn look(&mut self, watch: &Watch, since: SystemTime) -> (Alarm, BTreeSet<PathBuf>) {
        let targets = watch.files.iter().filter_map(|file| fs::canonicalize(file).ok());
        let named: BTreeSet<_> = watch.files.iter().chain(&watch.folders).cloned().chain(targets).collect();
        let mut alarm = Alarm::new(&named, watch, &self.state_folder);
        let is_worth_watching = |folder: &&Path| *folder == self.root || !self.root.starts_with(folder);
        let above = named.iter().flat_map(|path| {
            let parents = path.ancestors().skip(1);
            parents.clone().take(1).chain(parents.take_while(is_worth_watching))
        });
        // Sorted, so a folder is watched before those that may appear in it.
        above.collect::<BTreeSet<_>>().into_iter().for_each(|folder| alarm.add(folder));

        let mut files = watch.files.clone();
        let mut folders: Vec<_> = watch.folders.iter().cloned().collect();
        while let Some(folder) = folders.pop() {
            alarm.add(&folder);
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if path == self.state_folder || !watch.covers(&path) {
                    continue;
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(path);
                } else {
                    files.insert(path);
                }
            }
        }
        if let Some(error) = &alarm.failure
            && !mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!("Cannot watch the project's files, so they are checked twice a second: {error}");
        }

        let stamps = files.into_iter().map(|file| (file.clone(), stamp(&file).ok())).collect();
        let before = mem::replace(&mut self.stamps, stamps);
        let altered = self.stamps.iter().filter(|(path, now)| match before.get(*path) {
            Some(then) => then != *now,
            None => now.is_some_and(|now| now.changed + STAMP_LAG >= since),
        });
        let removed = before
            .iter()
            .filter(|(path, then)| then.is_some() && !self.stamps.contains_key(*path) && watch.covers(path));
        (alarm, altered.chain(removed).map(|(path, _)| path.clone()).collect())
    }
}

fn stamp(file: &Path) -> io::Result<Stamp> {
    let metadata = fs::metadata(file)?;
    let changed = UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    Ok(Stamp { changed, inode: metadata.ino(), bytes: metadata.len() })
}

/// Rings when something may have changed.
struct Alarm {
    watcher: Option<RecommendedWatcher>,
    rings: Receiver<()>,
    failure: Option<notify::Error>,
}

impl Alarm {
    fn new(named: &BTreeSet<PathBuf>, watch: &Watch, state_folder: &Path) -> Self {
        let on_the_way: BTreeSet<_> = named.iter().flat_map(|path| path.ancestors()).map(Path::to_owned).collect();
        let (watch, state_folder) = (watch.clone(), state_folder.to_owned());
        let matters = move |path: &PathBuf| on_the_way.contains(path) || (*path != state_folder && watch.covers(path));
        let (ring, rings) = sync_channel(1);
        let handler = move |event: notify::Result<Event>| {
            if event.ok().is_none_or(|event| event.need_rescan() || event.paths.iter().any(&matters)) {
                let _ = ring.try_send(());
            }
        };
        match RecommendedWatcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE)) {
            Ok(watcher) => Self { watcher: Some(watcher), rings, failure: None },
            Err(error) => Self { watcher: None, rings, failure: Some(error) },
        }
    }

    fn add(&mut self, folder: &Path) {
        if let Some(watcher) = &mut self.watcher
            && let Err(error) = watcher.watch(folder, RecursiveMode::NonRecursive)
            && !matches!(error.kind, notify::ErrorKind::PathNotFound)
            && folder.is_dir()
        {
            self.failure = Some(error);
        }
    }

    fn wait(&self) {
        if self.failure.is_some() || self.rings.recv().is_err() {
            return std::thread::sleep(POLL_INTERVAL);
        }
        for _ in 0..MAX_QUIET_WAITS {
            if self.rings.recv_timeout(QUIET_TIME).is_err() {
                break;
            }
        }
    }
}
