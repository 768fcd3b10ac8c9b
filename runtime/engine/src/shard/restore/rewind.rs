//! Carries out one restore or deletion. It blocks, and holds no more of any database in memory than a large transaction does.

use std::sync::{Arc, mpsc};

use solid_protocol::ObjectKey;
use solid_storage::{Commit, Delta, ObjectStorage, Session, WakeTimes};

use super::bookmark::Bookmark;
use super::moments::Moments;
use super::notes::Notes;
use super::{Change, RestoreError, Result};
use crate::durability::{Confirmations, Durability, Entry, JournalError, Point, Writer};
use crate::shard::ObjectAddress;

pub(super) struct Changed {
    pub change: Change,
    /// None if they are as before.
    pub wake_times: Option<WakeTimes>,
}

struct Loaded {
    key: ObjectKey,
    seq: u64,
    storage: ObjectStorage,
    writer: Writer,
}

impl Loaded {
    fn new(durability: &Durability, key: ObjectKey, name: Option<Arc<str>>) -> Result<Self> {
        let (image, writer) = pollster::block_on(durability.load(key, name))?;
        Ok(Self { key, seq: image.seq(), storage: ObjectStorage::open(image, Arc::default())?, writer })
    }

    fn go_back_to(&mut self, past: Option<Delta>) -> Result<()> {
        Ok(past.map_or(Ok(()), |past| self.storage.with_session(|session| session.go_back(&past)))?)
    }

    fn into_commit(mut self) -> Result<Option<(Commit, Writer)>> {
        Ok(self.storage.commit()?.map(|commit| (commit, self.writer)))
    }
}

/// Restores to `ordered`, or else as the object has requested. A request that can never be met is dropped.
pub(super) fn rewind(durability: &Durability, object: &ObjectAddress, ordered: Option<Bookmark>) -> Result<Changed> {
    let mut root = Loaded::new(durability, object.key, object.name.clone())?;
    let mut notes = root.storage.with_session(|session| Notes::read(object.key, session))?;
    let (moments, mut commits, past) = match prepare(durability, object, &root, &mut notes, ordered) {
        Ok(Prepared { before, target, facets, root }) => (Ok((before, target)), facets, root),
        Err(error) if ordered.is_none() && error.is_final() => (Err(error), Vec::new(), None),
        Err(error) => return Err(error),
    };
    let changes_state = past.is_some();
    root.go_back_to(past)?;
    notes.pending = None;
    root.storage.with_session(|session| notes.write(session))?;
    let wake_times = changes_state.then(|| root.storage.with_session(Session::wake_times)).transpose()?;
    commits.extend(root.into_commit()?);
    commit_together(durability, commits)?;
    let (before, target) = moments.map_err(|error| RestoreError::Dropped(error.into()))?;
    Ok(Changed {
        change: Change { restored: Some(target.into()), undo: way_back(durability, object, before) },
        wake_times,
    })
}

pub(super) fn delete(durability: &Durability, object: &ObjectAddress) -> Result<Changed> {
    let (moments, mut root) =
        (Moments::new(durability, object.key), Loaded::new(durability, object.key, object.name.clone())?);
    let facets = load_facets(durability, &moments, object)?;
    let before = match moments.present() {
        Err(error) if !error.is_final() => return Err(error),
        before => before.ok(),
    };
    // A state at a checkpoint is kept even where there is no room for single commits.
    if before.is_some() {
        _ = durability.checkpoint();
    }
    root.storage.with_session(Session::erase)?;
    let mut commits = Vec::from_iter(root.into_commit()?);
    for mut facet in facets {
        facet.storage.with_session(|session| session.delete_all(false))?;
        commits.extend(facet.into_commit()?);
    }
    commit_together(durability, commits)?;
    let undo = before.and_then(|before| way_back(durability, object, before));
    let wake_times = Some(WakeTimes { alarm: Some(None), mailbox_ms: None });
    Ok(Changed { change: Change { restored: None, undo }, wake_times })
}

/// None if history had no room for all that was overwritten.
fn way_back(durability: &Durability, object: &ObjectAddress, before: Bookmark) -> Option<String> {
    let is_lost = Moments::new(durability, object.key).commits_of(before).is_err_and(|error| error.is_final());
    (!is_lost).then(|| before.to_string())
}

/// A load waits for the commits in flight, so after these and the root's the present stands still.
fn load_facets(durability: &Durability, moments: &Moments, object: &ObjectAddress) -> Result<Vec<Loaded>> {
    moments.facets()?.into_iter().map(|key| Loaded::new(durability, key, object.name.clone())).collect()
}

struct Prepared {
    before: Bookmark,
    target: Bookmark,
    facets: Vec<(Commit, Writer)>,
    /// None if its own state stays.
    root: Option<Delta>,
}

/// All that needs the history. The root's storage is left as it is.
fn prepare(
    durability: &Durability,
    object: &ObjectAddress,
    root: &Loaded,
    notes: &mut Notes,
    ordered: Option<Bookmark>,
) -> Result<Prepared> {
    let moments = Moments::new(durability, object.key);
    let facets = load_facets(durability, &moments, object)?;
    let before = moments.present()?;
    let requested = notes.close_pending(before);
    let target = notes.meaning_of(ordered.or(requested).ok_or(RestoreError::Foreign)?)?.unwrap_or(before);

    let commits = moments.commits_of(target)?;
    let past_of = |loaded: &Loaded| {
        let point = commits.get(&loaded.key).copied().unwrap_or(Point::EMPTY);
        (point.seq != loaded.seq).then(|| durability.delta_to(loaded.key, point)).transpose()
    };
    let rewind_facet = |mut facet: Loaded| facet.go_back_to(past_of(&facet)?).and_then(|()| facet.into_commit());
    Ok(Prepared {
        before,
        target,
        facets: facets.into_iter().filter_map(|facet| rewind_facet(facet).transpose()).collect::<Result<_>>()?,
        root: past_of(root)?,
    })
}

struct Outcomes(mpsc::Sender<Result<(), Arc<JournalError>>>);

impl Confirmations for Outcomes {
    fn settled(&self, _: Vec<u64>, outcome: Result<(), Arc<JournalError>>) {
        _ = self.0.send(outcome);
    }
}

/// One submission goes into one batch, so all are stored or none.
fn commit_together(durability: &Durability, commits: Vec<(Commit, Writer)>) -> Result<()> {
    let entries: Vec<_> = commits.into_iter().map(|(commit, mut writer)| writer.entry(commit, 0)).collect();
    if !entries.iter().all(Entry::is_current) {
        return Err(RestoreError::Journal(JournalError::Superseded.into()));
    }
    let (sender, outcomes) = mpsc::channel();
    let confirmations: Arc<dyn Confirmations> = Arc::new(Outcomes(sender));
    durability.submit(entries, &confirmations);
    drop(confirmations);
    outcomes.into_iter().try_for_each(|outcome| outcome.map_err(RestoreError::Journal))?;
    // This settles what history keeps, and spares a JavaScript thread the replay. If it fails, the journal has it all.
    _ = durability.checkpoint();
    Ok(())
}
