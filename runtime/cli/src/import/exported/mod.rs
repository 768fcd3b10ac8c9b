//! `import cloudflare FILE...`: objects that were exported one at a time, as SQLite files or as the API's zips.

mod archive;
pub mod ids;
mod write_ahead;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use solid_ids::{ForeignId, MigrationWorker, Name};
use solid_protocol::{IdFactory, ObjectId};
use tempfile::{NamedTempFile, TempPath};

pub use self::archive::{MAX_ARCHIVE_BYTES, unpack};
use super::objects::Object;
use super::report::Section;
use super::target::{Class, Target};
use crate::output::Problem;
use crate::table::printable;

#[derive(clap::Args)]
#[group(id = "exported")]
pub struct Arguments {
    /// Exported objects, to import without the API: SQLite files or zips, each called after its object's id or name
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The class of the files or of --id, if the project has several
    #[arg(long, value_name = "CLASS")]
    pub class: Option<String>,
    /// The name of the FILE's object
    #[arg(long, requires = "files")]
    name: Option<String>,
    /// The jurisdiction of the files' objects
    #[arg(long, requires = "files", value_parser = ["eu", "fedramp", "fedramp-high", "us"])]
    jurisdiction: Option<String>,
}

pub fn parse_id(text: &str) -> Result<ObjectId, &'static str> {
    text.parse().map_err(|_| "an object's id has 64 hexadecimal digits")
}

/// `wanted` is `Class`, or `worker/Class` where two Workers have one of that name.
pub fn choose_class<'a>(target: &'a Target, wanted: Option<&str>) -> Result<&'a Class, Problem> {
    let full_name = |class: &Class| format!("{}/{}", class.worker, class.name);
    let is_wanted = |class: &&Class| wanted.is_none_or(|wanted| wanted == class.name || wanted == full_name(class));
    match target.classes().iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        [class] => Ok(class),
        _ if target.classes().is_empty() => Err(Problem::new("The project has no Durable Object class.")),
        _ => {
            let names: Vec<_> = target.classes().iter().map(full_name).collect();
            Err(Problem::new(format!("Give --class one of the project's classes: {}.", names.join(", "))))
        }
    }
}

pub fn import(target: &Target, arguments: &Arguments, id: Option<ObjectId>) -> Result<(), Problem> {
    let Arguments { files, class, name, jurisdiction } = arguments;
    let class = choose_class(target, class.as_deref())?;
    if files.len() > 1 && (id.is_some() || name.is_some()) {
        return Err(Problem::new("--id and --name are for one file. Call several after their objects' ids or names."));
    }
    let mut names = Names::read(target, class, jurisdiction.clone().unwrap_or_default())?;
    let (mut objects, mut files_by_id) = (Vec::new(), HashMap::new());
    for file in files {
        let (id, name) = identify(file, id, name.clone())?;
        let id = id.map_or_else(|| names.id_of(name.as_deref().unwrap_or_default()), Ok)?;
        if let Some(other) = files_by_id.insert(id, file) {
            return Err(Problem::new(format!("{} and {} are the same object.", shown(other), shown(file))));
        }
        objects.push((file, ForeignId { id, name, jurisdiction: jurisdiction.clone() }));
    }
    ids::record(target, class, &Vec::from_iter(objects.iter().map(|(_, known)| known.clone())))?;
    ids::keep_own(target, class, &names.with_new_ids)?;
    target.progress.expect(objects.len() as u64);
    target.each(objects.into_iter(), |(file, known)| {
        match unpack_if_zip(target, file) {
            Ok(unpacked) => {
                let object = Object::new(known.id, Some(unpacked.as_deref().unwrap_or(file).to_owned()));
                target.put_object(class, Object { name: known.name, shown: Some(shown(file)), ..object })?;
            }
            Err(cause) => _ = target.report.fail(&Section::class(class), shown(file), cause),
        }
        target.progress.advance(1);
        Ok(())
    })?;
    ids::advise(target, class)
}

/// An id, a name or both. Cloudflare's `cf durable-objects export` calls its file `<name or id>.sqlite`.
fn identify(
    file: &Path,
    id: Option<ObjectId>,
    name: Option<String>,
) -> Result<(Option<ObjectId>, Option<String>), Problem> {
    let stem = file.file_stem().and_then(|stem| stem.to_str());
    match (id.or(stem.and_then(|stem| stem.parse().ok()).filter(|_| stem != name.as_deref())), name) {
        (None, None) => {
            let is_export = file.extension().is_some_and(|extension| extension == "sqlite" || extension == "zip");
            let name = stem
                .filter(|stem| is_export && *stem != "main")
                .ok_or_else(|| Problem::new(format!("Say which object {} is, with --name or --id.", shown(file))))?;
            Ok((None, Some(name.to_owned())))
        }
        known => Ok(known),
    }
}

/// `None` if it is no zip.
fn unpack_if_zip(target: &Target, path: &Path) -> io::Result<Option<TempPath>> {
    let (file, mut magic) = (File::open(path)?, Vec::new());
    (&file).take(2).read_to_end(&mut magic)?;
    if magic.is_empty() {
        return Err(io::Error::other("the file is empty"));
    }
    if magic != b"PK" {
        if path.with_file_name(archive::INCOMPLETE).exists() {
            return Err(io::Error::other(format!("{} beside it says that it is not whole", archive::INCOMPLETE)));
        }
        return Ok(None);
    }
    let mut database = NamedTempFile::new_in(target.scratch_folder())?;
    unpack(&file, database.as_file_mut())?;
    Ok(Some(database.into_temp_path()))
}

fn shown(file: &Path) -> String {
    printable(&file.to_string_lossy())
}

/// Finds the id for a file that comes with only a name.
struct Names<'a> {
    target: &'a Target<'a>,
    class: &'a Class,
    jurisdiction: String,
    known: HashMap<Name, ObjectId>,
    unnamed_count: u64,
    worker: Option<MigrationWorker>,
    with_new_ids: Vec<Name>,
}

impl<'a> Names<'a> {
    fn read(target: &'a Target, class: &'a Class, jurisdiction: String) -> Result<Self, Problem> {
        let (table, mut known) = (ids::table(target), HashMap::new());
        let read = table.each_name(class.namespace, |name, id| {
            known.insert(name, id);
            Ok(())
        });
        let unnamed_count = read.and_then(|()| table.count_unnamed(class.namespace)).map_err(Problem::new)?;
        let worker = MigrationWorker::from_env().map_err(Problem::new)?;
        Ok(Self { target, class, jurisdiction, known, unnamed_count, worker, with_new_ids: Vec::new() })
    }

    fn id_of(&mut self, name: &str) -> Result<ObjectId, Problem> {
        let name = Name { name: name.to_owned(), jurisdiction: self.jurisdiction.clone() };
        if let Some(id) = self.known.get(&name) {
            return Ok(*id);
        }
        if let Some(worker) = &self.worker {
            let ids = worker.resolve(&ids::origin(self.class), &[name], None).map_err(Problem::new)?;
            return ids.first().copied().ok_or_else(|| Problem::new("The migration Worker gave no id."));
        }
        if self.unnamed_count > 0 {
            return Err(Problem::new(format!(
                "{:?} may be one of the objects of {} that were imported without their names. Add its --id.",
                name.name, self.class.name
            )));
        }
        self.target.report.note(
            "A file without an id was imported under its name, and has a new id here. If the app has stored the old \
             one, import the file with --name and --id.",
        );
        let id =
            IdFactory::in_jurisdiction(&self.class.unique_key, &name.jurisdiction).id_from_name(name.name.as_bytes());
        self.with_new_ids.push(name);
        Ok(id)
    }
}
