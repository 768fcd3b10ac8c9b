//! Writes whole objects. Each database becomes one delta, and an object's deltas share one batch of the journal.
//!
//! The delta also puts a stamp in the database's header, made of the origin, the object and the delta's own number. Any
//! later write has another number. So a stamp that still fits proves that this origin wrote last.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::json;
use sha2::{Digest, Sha256};
use solid_engine::durability::{Confirmations, Entry, JournalError};
use solid_ids::ForeignId;
use solid_protocol::{ObjectId, ObjectKey};
use solid_storage::{Commit, Database, Image, store_alarm, stored_wake_time_ms};

use super::exported::ids;
use super::report::{Amounts, Outcome, Section};
use super::staged::{Fault, Staged, Stamp, stamp_of};
use super::survey::Survey;
use super::target::{Class, Target};
use crate::output::Problem;
use crate::wrangler_state::StoreKind;

const VALUE_BATCH_BYTES: usize = 1 << 20;
/// From this size, reading an object back is cheaper from its file than from the journal.
const LARGE_BYTES: u64 = 32 << 20;
const BACKLOG_CHECK_INTERVAL: Duration = Duration::from_millis(5);

pub struct Object {
    pub id: ObjectId,
    /// With none, the name that Wrangler noted in the file counts.
    pub name: Option<String>,
    /// With none, the object stores nothing.
    pub file: Option<PathBuf>,
    /// With none, the file's own alarm counts.
    pub alarm_ms: Option<i64>,
    pub facets: Vec<Facet>,
    /// How errors name it, if not by its file.
    pub shown: Option<String>,
    pub id_source: IdSource,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdSource {
    /// Which brings its own table of foreign ids.
    Export,
    /// Wrangler, while it ran on an export.
    AfterExport,
    Other,
}

pub struct Facet {
    /// 0 for the object, or the place of an earlier facet, counted from 1.
    pub parent: usize,
    pub name: String,
    pub file: Option<PathBuf>,
}

impl Object {
    pub fn new(id: ObjectId, file: Option<PathBuf>) -> Self {
        Self { id, name: None, file, alarm_ms: None, facets: Vec::new(), shown: None, id_source: IdSource::Other }
    }
}

/// The names that lead from an object to one of its facets.
type FacetPath = Vec<String>;

/// A database that has passed the checks.
struct Checked {
    staged: Staged,
    survey: Survey,
    wake_ms: Option<i64>,
    amounts: Amounts,
}

/// A database that has been written to here.
struct Present {
    survey: Survey,
    is_ours: bool,
}

/// Why an item was not imported.
enum Stop {
    Source(Fault),
    Import(Problem),
}

impl<Cause: Into<Fault>> From<Cause> for Stop {
    fn from(cause: Cause) -> Self {
        Self::Source(cause.into())
    }
}

struct Settled(mpsc::Sender<Result<(), Arc<JournalError>>>);

impl Confirmations for Settled {
    fn settled(&self, _: Vec<u64>, outcome: Result<(), Arc<JournalError>>) {
        _ = self.0.send(outcome);
    }
}

impl Target<'_> {
    pub fn put_object(&self, class: &Class, object: Object) -> Result<Outcome, Problem> {
        let shown = object.shown.clone().or_else(|| Some(object.file.as_ref()?.display().to_string()));
        let shown = shown.unwrap_or_else(|| object.id.to_string());
        self.reported(&Section::class(class), &shown, self.write_object(class, object))
    }

    pub fn put_d1_file(&self, id: &str, file: &Path) -> Result<Outcome, Problem> {
        self.put_d1(id, &file.display().to_string(), Staged::copy_of(Some(file), self.scratch_folder()))
    }

    pub fn put_d1_sql(&self, id: &str, sql_file: &Path, shown: &str) -> Result<Outcome, Problem> {
        self.put_d1(id, shown, Staged::of_sql(sql_file, shown, self.scratch_folder()))
    }

    /// Empties each object that this origin wrote last, and that it no longer has.
    pub fn remove_other_objects(&self, class: &Class, is_in_source: impl Fn(&ObjectId) -> bool) -> Result<(), Problem> {
        let mut after = None;
        while let ids @ [.., last] = &*self.object_ids(class, after)? {
            for id in ids.iter().filter(|id| !is_in_source(id)) {
                let present = self.present_databases(ObjectKey::new(class.namespace, *id))?;
                let has_data = present.values().any(|it| it.survey != Survey::default());
                if has_data && present.values().all(|it| it.is_ours) {
                    self.put_object(class, Object::new(*id, None))?;
                }
            }
            after = Some(*last);
        }
        Ok(())
    }

    /// Whether any write to it was ever committed. An instance of it that is running stops working.
    pub(super) fn was_written(&self, key: ObjectKey) -> Result<bool, Problem> {
        Ok(self.image(key)?.seq() > 0)
    }

    fn put_d1(&self, id: &str, shown: &str, staged: Result<Staged, Fault>) -> Result<Outcome, Problem> {
        let written = staged.map_err(Stop::Source).and_then(|staged| {
            let databases = BTreeMap::from([(FacetPath::new(), self.check(staged, shown)?)]);
            self.settle(self.key_of_store(StoreKind::D1, id), Some(id), databases).map_err(Stop::Import)
        });
        self.reported(&Section::store(StoreKind::D1, id), shown, written)
    }

    fn reported(
        &self,
        section: &Section,
        shown: &str,
        written: Result<(Outcome, Amounts), Stop>,
    ) -> Result<Outcome, Problem> {
        match written {
            Ok((outcome, amounts)) => Ok(self.report.count(section, shown, outcome, amounts)),
            Err(Stop::Source(cause)) => Ok(self.report.fail(section, shown, cause)),
            Err(Stop::Import(problem)) => Err(Problem::new(format!("{shown}: {}", problem.plain_text()))),
        }
    }

    fn write_object(&self, class: &Class, object: Object) -> Result<(Outcome, Amounts), Stop> {
        let Object { mut id, mut name, file, alarm_ms, facets, id_source, .. } = object;
        let (mut databases, mut paths) = (BTreeMap::new(), vec![FacetPath::new()]);
        if file.is_some() || alarm_ms.is_some() {
            let staged = Staged::copy_of(file.as_deref(), self.scratch_folder())?;
            name = name.or(staged.take_name()?);
            alarm_ms.map_or(Ok(()), |time_ms| store_alarm(&staged.connection, time_ms))?;
            databases.insert(FacetPath::new(), self.check(staged, &id.to_string())?);
        }
        for Facet { parent, name, file } in facets {
            let path = [&paths.get(parent).ok_or("a facet has no parent")?[..], &[name]].concat();
            paths.push(path.clone());
            let Some(file) = file else { continue };
            let shown = file.display().to_string();
            let checked =
                Staged::copy_of(Some(&file), self.scratch_folder()).map_err(Stop::Source).and_then(|staged| {
                    staged.take_name()?;
                    self.check(staged, &shown)
                });
            match checked {
                Err(Stop::Source(cause)) => return Err(format!("its facet in {shown}: {cause}").into()),
                checked => databases.insert(path, checked?),
            };
        }
        match id_source {
            IdSource::Export => {}
            // Wrangler notes the names of a SQLite class's objects only.
            IdSource::AfterExport if name.is_some() || class.sqlite => {
                id = ids::adopt(self, class, id, name.as_deref()).map_err(Stop::Import)?;
            }
            _ => self.admit_id(class, id, name.as_deref())?,
        }
        self.settle(ObjectKey::new(class.namespace, id), name.as_deref(), databases).map_err(Stop::Import)
    }

    /// An id that the class's key does not give must be in its table before the object is written.
    fn admit_id(&self, class: &Class, id: ObjectId, name: Option<&str>) -> Result<(), Stop> {
        if solid_ids::is_own(&class.unique_key, id) {
            return Ok(());
        }
        let known =
            ids::table(self).describe(class.namespace, id).map_err(|cause| Stop::Import(Problem::new(cause)))?;
        if known.is_some_and(|known| name.is_none() || known.name.as_deref() == name) {
            return Ok(());
        }
        ids::record(self, class, &[ForeignId { id, name: name.map(Into::into), jurisdiction: None }])
            .map_err(Stop::Import)
    }

    fn check(&self, staged: Staged, shown: &str) -> Result<Checked, Stop> {
        staged.check_integrity()?;
        let (survey, wake_ms) = (Survey::of(&staged.connection)?, stored_wake_time_ms(&staged.connection)?);
        let values = if staged.has_table("_cf_KV")? { self.check_values(&staged, shown)? } else { 0 };
        let amounts =
            Amounts { bytes: staged.size_bytes()?, rows: survey.rows, values, alarms: wake_ms.is_some().into() };
        Ok(Checked { staged, survey, wake_ms, amounts })
    }

    /// Returns how many of `storage.put()`'s values were decoded.
    fn check_values(&self, staged: &Staged, shown: &str) -> Result<u64, Stop> {
        let mut select = staged.connection.prepare("SELECT key, value FROM _cf_KV")?;
        let (mut rows, mut count) = (select.raw_query(), 0);
        loop {
            let (mut keys, mut lengths, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
            while bytes.len() < VALUE_BATCH_BYTES
                && let Some(row) = rows.next()?
            {
                let value = row.get_ref(1)?.as_bytes()?;
                keys.push(String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).into_owned());
                lengths.push(value.len());
                bytes.extend_from_slice(value);
            }
            if keys.is_empty() {
                return Ok(count);
            }
            let method = ["ValueChecker", "checker", "findBroken"];
            let broken =
                self.call_with_stream(method, &json!([lengths]), Some(&mut &bytes[..])).map_err(Stop::Import)?;
            let Some::<(usize, String)>((place, cause)) = broken else {
                count += keys.len() as u64;
                continue;
            };
            let finding = format!("the value of the key {:?} does not decode ({cause})", keys[place]);
            if !self.is_forced() {
                return Err(format!("{finding}. --force imports the object all the same").into());
            }
            self.report.note(format!("{shown}: {finding}. Reading that key will throw."));
            return Ok(count + place as u64);
        }
    }

    /// Makes the object and its facets `wanted` and nothing else, if it may.
    fn settle(
        &self,
        root: ObjectKey,
        name: Option<&str>,
        mut wanted: BTreeMap<FacetPath, Checked>,
    ) -> Result<(Outcome, Amounts), Problem> {
        let (present, mut amounts) = (self.present_databases(root)?, Amounts::default());
        wanted.values().for_each(|checked| amounts.add(checked.amounts));
        let is_same = |path: &FacetPath| {
            wanted.get(path).map(|it| it.survey).unwrap_or_default()
                == present.get(path).map(|it| it.survey).unwrap_or_default()
        };
        let outcome = if present.is_empty() && !wanted.is_empty() {
            Outcome::New
        } else if wanted.keys().chain(present.keys()).all(is_same) {
            Outcome::Unchanged
        } else if !self.is_forced() && !present.values().all(|it| it.is_ours) {
            Outcome::Kept
        } else if wanted.is_empty() {
            Outcome::Removed
        } else {
            Outcome::Replaced
        };
        if self.is_dry_run() || matches!(outcome, Outcome::Kept | Outcome::Unchanged) {
            return Ok((outcome, amounts));
        }
        for path in present.into_keys() {
            if let std::collections::btree_map::Entry::Vacant(vacant) = wanted.entry(path) {
                let staged = Staged::copy_of(None, self.scratch_folder()).map_err(Problem::new)?;
                vacant.insert(Checked {
                    staged,
                    survey: Survey::default(),
                    wake_ms: None,
                    amounts: Amounts::default(),
                });
            }
        }
        self.replace(root, name, wanted, amounts.bytes).map(|()| (outcome, amounts))
    }

    fn replace(
        &self,
        root: ObjectKey,
        name: Option<&str>,
        databases: BTreeMap<FacetPath, Checked>,
        size_bytes: u64,
    ) -> Result<(), Problem> {
        let (durability, mut entries, mut surveys) = (self.durability(), Vec::new(), Vec::new());
        while durability.backlogged() {
            std::thread::sleep(BACKLOG_CHECK_INTERVAL);
        }
        for (path, Checked { staged, survey, wake_ms, .. }) in databases {
            let key =
                path.iter().try_fold(root, |parent, name| durability.facet(parent, name)).map_err(Problem::new)?;
            let loading = durability.load(key, name.filter(|_| key == root).map(Arc::from));
            let (image, mut writer) = pollster::block_on(loading).map_err(Problem::new)?;
            let seq = image.seq() + 1;
            let delta = staged.into_delta(seq, self.stamp(key, seq), self.scratch_folder()).map_err(Problem::new)?;
            entries.push(writer.entry(Commit { delta: Some(delta), alarm: Some(wake_ms) }, 0));
            surveys.push((key, survey));
        }
        self.commit(entries)?;
        if size_bytes >= LARGE_BYTES {
            durability.checkpoint().map_err(Problem::new)?;
        }
        for (key, survey) in surveys {
            if !self.present(key)?.is_some_and(|it| it.is_ours && it.survey == survey) {
                return Err(Problem::new("what was stored does not read back as it was written"));
            }
        }
        Ok(())
    }

    fn commit(&self, entries: Vec<Entry>) -> Result<(), Problem> {
        let (settled, outcomes) = mpsc::channel();
        self.durability().submit(entries, &(Arc::new(Settled(settled)) as Arc<dyn Confirmations>));
        outcomes.iter().collect::<Result<(), _>>().map_err(Problem::new)
    }

    fn present_databases(&self, root: ObjectKey) -> Result<BTreeMap<FacetPath, Present>, Problem> {
        let (mut found, mut unvisited) = (BTreeMap::new(), vec![(FacetPath::new(), root)]);
        while self.durability().has_namespace(root.namespace)
            && let Some((path, key)) = unvisited.pop()
        {
            let present = self.present(key)?;
            for (name, facet) in self.durability().facets_of(key).map_err(Problem::new)? {
                unvisited.push(([&path[..], &[name]].concat(), facet));
            }
            found.extend(present.map(|present| (path, present)));
        }
        Ok(found)
    }

    fn present(&self, key: ObjectKey) -> Result<Option<Present>, Problem> {
        // The writer keeps the image in step with checkpoints.
        let (image, _writer) = pollster::block_on(self.durability().load(key, None)).map_err(Problem::new)?;
        if image.seq() == 0 {
            return Ok(None);
        }
        let database = Database::open(image).map_err(Problem::new)?;
        let is_ours = stamp_of(database.connection()).map_err(Problem::new)? == self.stamp(key, database.seq());
        Ok(Some(Present { survey: Survey::of(database.connection()).map_err(Problem::new)?, is_ours }))
    }

    fn image(&self, key: ObjectKey) -> Result<Image, Problem> {
        Ok(pollster::block_on(self.durability().load(key, None)).map_err(Problem::new)?.0)
    }

    fn stamp(&self, key: ObjectKey, seq: u64) -> Stamp {
        let digest = Sha256::digest(format!("{} {} {seq} {}", key.id, key.facet, self.origin));
        [0, 1].map(|place| i32::from_le_bytes(digest.as_chunks().0[place]))
    }
}
