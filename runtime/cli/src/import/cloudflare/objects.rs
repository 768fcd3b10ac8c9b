//! Pulls a class's objects: SQLite ones by the export API, and the others through the migration Worker.
//!
//! The list of objects lags by minutes, so it never decides that an object is gone. Only its export does.

use std::collections::{BTreeSet, HashSet};

use parking_lot::Mutex;
use serde::Deserialize;
use solid_ids::MigrationWorker;
use solid_protocol::ObjectId;
use tempfile::TempPath;

use super::deployment::{ClassSource, PERMISSION};
use super::fault::{Fault, FaultKind};
use super::pages;
use super::pull::{Job, Pull, REQUEST_UNITS};
use super::request::Request;
use crate::import::exported::{MAX_ARCHIVE_BYTES, ids, unpack};
use crate::import::objects::Object;
use crate::import::report::Section;
use crate::output::Problem;

const LIST_LAGS: &str = "Cloudflare's list of objects lags by minutes, so the newest may be missing. Before the \
                         cut-over, stop the Worker's writes, wait 15 minutes, and run this again with --restart.";
const NONE_EXPORTED: &str = "Cloudflare lists objects with data, but exports none of them. If they have just been \
                             deleted, run this again when the list has caught up";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    has_stored_data: Option<bool>,
}

struct Objects<'a> {
    pull: &'a Pull<'a>,
    source: &'a ClassSource,
    worker: Option<MigrationWorker>,
    absent: Mutex<HashSet<ObjectId>>,
}

pub fn plan<'a>(pull: &'a Pull, source: ClassSource) -> Result<Job<'a>, Fault> {
    let (mut stored, mut empty) = (Vec::new(), Vec::new());
    pages::by_cursor(pull.api, &request(&source, "objects").query("limit", 10_000), |page: Vec<Listed>| {
        for Listed { id, has_stored_data } in page {
            let id = id.parse().map_err(|_| FaultKind::Refused.because("the list has an id that is not one"))?;
            if has_stored_data == Some(false) { &mut empty } else { &mut stored }.push(id);
        }
        Ok(())
    })?;
    let worker = migration_worker(&source, !stored.is_empty())?;
    // Without SQLite, an object's alarm is kept apart from its data.
    let may_have_alarms = empty.iter().filter(|_| !source.uses_sqlite && worker.is_some());
    let wanted: BTreeSet<_> = stored.iter().chain(may_have_alarms).map(|id: &ObjectId| id.0).collect();
    let target = pull.target;
    target.progress.expect(wanted.len() as u64 * REQUEST_UNITS);
    Ok(Box::new(move || {
        let (class, objects) = (&source.class, Objects { pull, source: &source, worker, absent: Mutex::default() });
        // An app may have kept the id of an object that stores nothing. Any foreign id makes the class accept those.
        ids::admit(target, class, if stored.is_empty() { &empty } else { &stored }, objects.worker.as_ref())?;
        let unlisted = Mutex::new(Vec::new());
        target.remove_other_objects(class, |id| {
            if !wanted.contains(&id.0) && !solid_ids::is_own(&class.unique_key, *id) {
                unlisted.lock().push(*id);
            }
            true
        })?;
        let unlisted = unlisted.into_inner();
        target.progress.expect(unlisted.len() as u64 * REQUEST_UNITS);
        target.each(wanted.into_iter().map(ObjectId).chain(unlisted), |id| objects.pull(id))?;
        let absent = objects.absent.into_inner();
        let vanished = stored.iter().filter(|id| absent.contains(id)).count();
        if vanished > 0 && vanished == stored.len() {
            target.report.fail(&Section::class(class), "all of it", NONE_EXPORTED);
        } else if !absent.is_empty() {
            target.remove_other_objects(class, |id| !absent.contains(id))?;
            let name = &class.name;
            if vanished > 0 {
                target.report.note(format!("{name} has listed objects that no longer store anything: {vanished}."));
            }
        }
        target.report.note(LIST_LAGS);
        ids::advise(target, class)
    }))
}

pub fn pull_one(pull: &Pull, source: &ClassSource, id: ObjectId) -> Result<(), Problem> {
    let (target, class) = (pull.target, &source.class);
    let worker = migration_worker(source, true).map_err(|fault| Problem::new(fault.cause))?;
    let objects = Objects { pull, source, worker, absent: Mutex::default() };
    let Some(file) = objects.fetch(id).map_err(|fault| Problem::new(format!("Object {id}: {}", fault.cause)))? else {
        return Err(Problem::new(format!("Cloudflare has nothing stored for the object {id} of {}.", class.name)));
    };
    ids::admit(target, class, &[id], objects.worker.as_ref())?;
    target.put_object(class, exported_object(id, &file))?;
    ids::advise(target, class)
}

fn request(source: &ClassSource, action: &str) -> Request {
    Request::new(PERMISSION, &["workers", "durable_objects", "namespaces", &source.namespace_id, action])
}

fn migration_worker(source: &ClassSource, has_objects: bool) -> Result<Option<MigrationWorker>, Fault> {
    let worker = MigrationWorker::from_env().map_err(|error| FaultKind::Refused.because(error))?;
    if worker.is_none() && has_objects && !source.uses_sqlite {
        return Err(needs_wrapper());
    }
    Ok(worker)
}

fn needs_wrapper() -> Fault {
    FaultKind::Refused.because(
        "Cloudflare's API does not export a class that was made with new_classes. Deploy what `solid-workerd import \
         worker` writes, wrap the class, and set SOLID_WORKERD_MIGRATION_URL and SOLID_WORKERD_MIGRATION_SECRET",
    )
}

fn exported_object(id: ObjectId, file: &TempPath) -> Object {
    Object { shown: Some(id.to_string()), ..Object::new(id, Some(file.to_path_buf())) }
}

impl Objects<'_> {
    fn pull(&self, id: ObjectId) -> Result<(), Problem> {
        let (Pull { target, resume, .. }, ClassSource { class, namespace_id, .. }) = (self.pull, self.source);
        let shown = id.to_string();
        if !resume.is_done(namespace_id, &shown)? {
            match self.pull.settle(&Section::class(class), &shown, self.fetch(id))? {
                Some(Some(file)) => {
                    let outcome = target.put_object(class, exported_object(id, &file))?;
                    resume.record(namespace_id, &[(&shown, outcome)])?;
                }
                Some(None) => _ = self.absent.lock().insert(id),
                None => {}
            }
        }
        target.progress.advance(REQUEST_UNITS);
        Ok(())
    }

    /// `None` if the object stores nothing.
    fn fetch(&self, id: ObjectId) -> Result<Option<TempPath>, Fault> {
        let _permit = self.pull.download_permit();
        if self.source.uses_sqlite { Fault::allow_absent(self.export(id)) } else { self.export_through_wrapper(id) }
    }

    fn export(&self, id: ObjectId) -> Result<TempPath, Fault> {
        let (pull, request) = (self.pull, request(self.source, "export").query("durable_object_id", id));
        pull.api.retrying(|| {
            let (mut archive, mut database) = (pull.scratch_file()?, pull.scratch_file()?);
            pull.api.send(&request)?.copy(&mut archive, MAX_ARCHIVE_BYTES)?;
            unpack(archive.as_file(), database.as_file_mut())?;
            Ok(database.into_temp_path())
        })
    }

    fn export_through_wrapper(&self, id: ObjectId) -> Result<Option<TempPath>, Fault> {
        let (worker, file) =
            (self.worker.as_ref().ok_or_else(needs_wrapper)?, self.pull.scratch_file()?.into_temp_path());
        match worker.export_object(&ids::origin(&self.source.class), id, &file) {
            Ok(exported) => Ok((exported.entries > 0 || exported.alarm_ms.is_some()).then_some(file)),
            Err(error) if error.is_lasting() => Err(FaultKind::Denied.because(error)),
            Err(error) => Err(FaultKind::Unavailable(None).because(error)),
        }
    }
}
