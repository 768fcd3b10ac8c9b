//! Which of Wrangler's folders belongs to which class, and the objects in each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use solid_protocol::ObjectId;
use wrangler_compat::ClassChange;

use super::restore::{ClassFolder, Export, Listed, MISSING};
use super::source::{Source, names_in};
use super::{ITEM_UNITS, Mapping};
use crate::import::exported::ids;
use crate::import::objects::{Facet, IdSource, Object};
use crate::import::project::Project;
use crate::import::report::Section;
use crate::import::staged::{Fault, Staged};
use crate::import::target::{Class, Target};
use crate::output::Problem;
use crate::wrangler_state::{ALARMS_FILE, facet_index};

pub struct FoundClass {
    /// The key from which Wrangler derived the ids.
    folder_name: String,
    folder: PathBuf,
    class: Class,
    objects: BTreeMap<ObjectId, Files>,
    /// If an export wrote the folder: what it put there, by the ids in the files' names.
    exported: Option<HashMap<ObjectId, Listed>>,
}

#[derive(Default)]
struct Files {
    /// 0 is the object's own. Only the write-ahead file of some may be there.
    databases: BTreeSet<usize>,
    size_bytes: u64,
}

pub fn find(
    target: &Target,
    project: &Project,
    source: &Source,
    export: Option<&Export>,
    mappings: &[Mapping],
) -> Result<Vec<FoundClass>, Problem> {
    let mut found = export.map_or(Ok(Vec::new()), |export| find_exported(target, source, export, mappings))?;
    let mut unclaimed = BTreeMap::new();
    for name in
        names_in(&source.objects_folder())?.into_iter().filter(|name| found.iter().all(|it| it.folder_name != *name))
    {
        let objects = list_objects(&source.objects_folder().join(&name))?;
        if !objects.is_empty() {
            unclaimed.insert(name, objects);
        }
    }
    let mut candidates: Vec<_> = target.classes().iter().map(|it| (it, keys_of(it, project, mappings))).collect();
    // A folder goes to the class that has the best claim to it.
    for rank in 0..candidates.iter().map(|(_, keys)| keys.len()).max().unwrap_or(0) {
        candidates.retain(|(class, keys)| {
            let claimed = keys.get(rank).and_then(|key| unclaimed.remove_entry(key.as_ref()?));
            let Some((folder_name, objects)) = claimed else { return true };
            target.progress.expect(objects.values().map(Files::units).sum());
            let folder = source.objects_folder().join(&folder_name);
            found.push(FoundClass { folder_name, folder, class: (*class).clone(), objects, exported: None });
            false
        });
    }
    for (name, objects) in unclaimed {
        target.report.leave_out(format!(
            "{} ({} objects): no class of the project uses this folder. Give its Worker's --config or --env, or --map {name}=CLASS",
            source.objects_folder().join(&name).display(),
            objects.len(),
        ));
    }
    Ok(found)
}

/// An export says which class each of its folders belongs to, whatever the project declares.
fn find_exported(
    target: &Target,
    source: &Source,
    export: &Export,
    mappings: &[Mapping],
) -> Result<Vec<FoundClass>, Problem> {
    let mut found = Vec::new();
    for folder in export.class_folders(source) {
        if mappings.iter().any(|(from, _)| folder.wrangler_name.as_ref() == Some(from)) {
            continue;
        }
        let (listed, objects) = (export.objects_in(&folder)?, list_objects(&folder.path)?);
        let ClassFolder { class, path, wrangler_name } = folder;
        let declared = target.classes().iter().find(|it| it.namespace == class.namespace);
        let class = declared.cloned().unwrap_or(class);
        let has_file = |id: &ObjectId| objects.get(id).is_some_and(|files| files.databases.contains(&0));
        for Listed { file_id, .. } in listed.iter().filter(|it| !has_file(&it.file_id)) {
            target.report.fail(&Section::class(&class), path.join(format!("{file_id}.sqlite")).display(), MISSING);
        }
        if wrangler_name.is_some() && !objects.is_empty() && declared.is_none() {
            target
                .report
                .note(format!("{}/{} is restored, but this project has no such class.", class.worker, class.name));
        }
        target.progress.expect(objects.values().map(Files::units).sum());
        let exported = Some(listed.into_iter().map(|it| (it.file_id, it)).collect());
        found.push(FoundClass {
            folder_name: wrangler_name.unwrap_or_default(),
            folder: path,
            class,
            objects,
            exported,
        });
    }
    Ok(found)
}

/// The folders that may hold its objects, best first. Wrangler starts a new one when a class is renamed.
fn keys_of(class: &Class, project: &Project, mappings: &[Mapping]) -> Vec<Option<String>> {
    let mapped = mappings.iter().find(|(_, to)| is_called(class, to)).map(|(from, _)| from.clone());
    let (mut worker, mut name) = (&class.worker, &class.name);
    let mut keys = vec![mapped, Some(format!("{worker}-{name}")), Some(class.unique_key.clone())];
    let history = project.manifests.iter().filter(|it| it.name == class.worker).flat_map(|it| &it.class_history);
    for change in history.flat_map(|migration| &migration.changes).rev() {
        (worker, name) = match change {
            ClassChange::Renamed { from, to } if to == name => (worker, from),
            ClassChange::TransferredIn { from_script, from, to } if to == name => (from_script, from),
            ClassChange::New { class, .. } if class == name => break,
            _ => continue,
        };
        keys.push(Some(format!("{worker}-{name}")));
    }
    keys
}

fn is_called(class: &Class, name: &str) -> bool {
    name == class.name || name == format!("{}/{}", class.worker, class.name)
}

fn list_objects(folder: &Path) -> Result<BTreeMap<ObjectId, Files>, Problem> {
    let mut objects = BTreeMap::<_, Files>::new();
    for name in names_in(folder)? {
        let Some(stem) = name.trim_end_matches("-wal").strip_suffix(".sqlite") else { continue };
        let (id, number) = stem.split_once('.').unwrap_or((stem, "0"));
        let (Ok(id), Ok(number)) = (id.parse(), number.parse()) else { continue };
        let files = objects.entry(id).or_default();
        files.databases.insert(number);
        files.size_bytes += folder.join(&name).metadata().map_or(0, |found| found.len());
    }
    Ok(objects)
}

impl Files {
    fn units(&self) -> u64 {
        ITEM_UNITS + self.size_bytes
    }
}

impl FoundClass {
    pub fn follows(&self, (from, to): &Mapping) -> bool {
        self.folder_name == *from && is_called(&self.class, to)
    }

    pub fn import(self, target: &Target) -> Result<(), Problem> {
        let class = if self.exported.is_some() {
            self.class.clone()
        } else {
            target.adopt_key(&self.class, &self.folder_name)?
        };
        let schedule = self.folder.join(ALARMS_FILE);
        let names = names_with_alarms(&schedule, target.scratch_folder()).unwrap_or_else(|cause| {
            target.report.fail(&Section::class(&class), schedule.display(), cause);
            HashMap::new()
        });
        target.each(self.objects.iter(), |(id, files)| {
            let (name, index) = (names.get(&id.to_string()).cloned(), self.folder.join(format!("{id}.facets")));
            let mut object = Object { name, ..Object::new(*id, self.file(*id, files, 0)) };
            if let Some(Listed { id, name, .. }) = self.exported.as_ref().and_then(|listed| listed.get(id)) {
                object = Object { id: *id, name: name.clone().or(object.name), id_source: IdSource::Export, ..object };
            } else if self.exported.is_some() {
                object.id_source = IdSource::AfterExport;
            }
            match self.facets(*id, files, &index) {
                Ok(facets) => target.put_object(&class, Object { facets, ..object })?,
                Err(cause) => target.report.fail(&Section::class(&class), index.display(), cause),
            };
            target.progress.advance(files.units());
            Ok(())
        })?;
        ids::advise(target, &class)
    }

    fn file(&self, id: ObjectId, files: &Files, number: usize) -> Option<PathBuf> {
        let name = if number == 0 { format!("{id}.sqlite") } else { format!("{id}.{number}.sqlite") };
        files.databases.contains(&number).then(|| self.folder.join(name))
    }

    fn facets(&self, id: ObjectId, files: &Files, index: &Path) -> Result<Vec<Facet>, Fault> {
        let Some(last @ 1..) = files.databases.last().copied() else { return Ok(Vec::new()) };
        let entries = facet_index::read(index)?;
        if entries.len() < last {
            return Err(format!("it lacks the name of facet {last}").into());
        }
        let facet = |(number, (parent, name))| Facet { parent, name, file: self.file(id, files, number) };
        Ok((1..).zip(entries).map(facet).collect())
    }
}

/// By id. It is the only record of the names of a `new_classes` class's objects, and older releases lack it.
fn names_with_alarms(schedule: &Path, scratch_folder: &Path) -> Result<HashMap<String, String>, Fault> {
    let staged = Staged::copy_of(schedule.exists().then_some(schedule), scratch_folder)?;
    if !staged.connection.column_exists(Some("main"), "_cf_ALARM", "actor_name")? {
        return Ok(HashMap::new());
    }
    let mut select =
        staged.connection.prepare("SELECT actor_id, actor_name FROM _cf_ALARM WHERE actor_name NOT NULL")?;
    Ok(select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
}
