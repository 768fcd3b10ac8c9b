//! Wrangler's KV namespaces, D1 databases and R2 buckets. A KV value or an R2 object is a row, with its bytes in a blob.

use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::{Connection, Row};

use super::restore::Export;
use super::source::{Source, databases_in, names_in};
use super::{ITEM_UNITS, Mapping};
use crate::import::entries::{Body, KvEntry, R2Object};
use crate::import::project::Project;
use crate::import::report::Section;
use crate::import::staged::{Fault, Staged};
use crate::import::target::Target;
use crate::output::Problem;
use crate::wrangler_state::{ALARMS_FILE, StoreKind, blob_folder, early_store_file, store_file};

const ROWS_PER_PAGE: u32 = 2000;
const MS_PER_SECOND: i64 = 1000;

pub struct FoundStore<'a> {
    /// Its id in Wrangler's folder, and here.
    from: String,
    to: String,
    kind: StoreKind,
    file: PathBuf,
    blobs: PathBuf,
    export: Option<&'a Export>,
}

enum Entry {
    Kv(KvEntry),
    R2(R2Object),
}

pub fn find<'a>(
    target: &Target,
    project: &Project,
    source: &Source,
    export: Option<&'a Export>,
    mappings: &[Mapping],
) -> Result<Vec<FoundStore<'a>>, Problem> {
    let mut found = Vec::<FoundStore>::new();
    for kind in StoreKind::ALL {
        let files_of = |id: &str| [store_file(&source.v3, kind, id), early_store_file(&source.v3, kind, id)];
        let bindings = || project.stores.iter().filter(|it| it.kind == kind);
        let ids: Vec<_> = bindings().flat_map(|it| [&it.dev_id, &it.id]).collect();
        let mapped = mappings.iter().map(|(from, to)| (from, to)).filter(|(_, to)| ids.contains(to));
        for (from, to) in mapped.chain(ids.iter().map(|id| (*id, *id))) {
            let is_taken = found.iter().any(|it| it.kind == kind && (it.from == *from || it.to == *to));
            let Some(file) = files_of(from).into_iter().find(|file| file.exists() && !is_taken) else { continue };
            let blobs = blob_folder(&source.v3, kind, from);
            found.push(FoundStore { from: from.clone(), to: to.clone(), kind, file, blobs, export });
        }
        let is_filled = |id: &String| found.iter().any(|it| it.kind == kind && it.to == *id);
        for binding in bindings().filter(|it| is_filled(&it.dev_id) && !is_filled(&it.id)) {
            let (name, preview, id) = (&binding.binding, &binding.dev_id, &binding.id);
            target.report.note(format!(
                "env.{name} is {preview} under `dev`, and {id} under `serve`. For `serve`, import with --map {preview}={id}"
            ));
        }

        let (folder, label) = (source.v3.join(kind.folder()), kind.label());
        let possible_ids = names_in(&folder)?;
        let is_claimed = |file: &PathBuf| found.iter().any(|it| it.kind == kind && files_of(&it.from).contains(file));
        for file in databases_in(&folder)?.iter().filter(|file| !file.ends_with(ALARMS_FILE) && !is_claimed(file)) {
            target.report.leave_out(match possible_ids.iter().find(|id| files_of(id).contains(file)) {
                Some(id) => format!(
                    "{label} {id}: no binding of the project uses it. Give its --config or --env, or --map {id}=ID"
                ),
                None => {
                    format!("{}: no {label} binding of the project uses it. Give its --config or --env", file.display())
                }
            });
        }
    }
    for store in &found {
        target.progress.expect(store.units()?);
    }
    Ok(found)
}

impl FoundStore<'_> {
    pub fn follows(&self, (from, to): &Mapping) -> bool {
        self.from == *from && self.to == *to
    }

    fn units(&self) -> Result<u64, Problem> {
        let paths = names_in(&self.blobs)?.into_iter().map(|name| self.blobs.join(name));
        Ok(units_of(paths.chain((self.kind == StoreKind::D1).then(|| self.file.clone()))))
    }

    pub fn import(self, target: &Target) -> Result<(), Problem> {
        if self.kind == StoreKind::D1 {
            target.put_d1_file(&self.to, &self.file)?;
            target.progress.advance(self.units()?);
            return Ok(());
        }
        self.import_entries(target).unwrap_or_else(|cause| {
            target.report.fail(&Section::store(self.kind, &self.to), self.file.display(), cause);
            Ok(())
        })
    }

    /// The outer error is the source's.
    fn import_entries(&self, target: &Target) -> Result<Result<(), Problem>, Fault> {
        let staged = Staged::copy_of(Some(&self.file), target.scratch_folder())?;
        staged.check_integrity()?;
        let (table, live) = match self.kind {
            StoreKind::Kv => {
                ("_mf_entries", format!("ifnull(expiration > {}, 1)", SystemTime::UNIX_EPOCH.elapsed()?.as_millis()))
            }
            _ => ("_mf_objects", "1".to_owned()),
        };
        if !staged.has_table(table)? {
            return Ok(Ok(()));
        }
        if self.kind == StoreKind::R2 {
            self.prepare_bucket(target, &staged.connection)?;
            if let Some(Err(problem)) =
                self.export.map(|it| it.restore_bucket(target, &self.from, &self.to, &staged.connection))
            {
                return Ok(Err(problem));
            }
        }
        let select =
            format!("SELECT rowid, * FROM {table} WHERE rowid > ? AND {live} ORDER BY rowid LIMIT {ROWS_PER_PAGE}");
        let (mut select, mut after) = (staged.connection.prepare(&select)?, 0_i64);
        loop {
            let page = select.query_map([after], |row| {
                after = row.get(0)?;
                self.entry(row, &staged.connection)
            });
            let page = page?.collect::<Result<Vec<_>, _>>()?;
            if page.is_empty() {
                return Ok(target.remove_other_entries(self.kind, &self.to));
            }
            if let Err(problem) = target.each(page.into_iter(), |entry| self.put(target, entry)) {
                return Ok(Err(problem));
            }
        }
    }

    fn prepare_bucket(&self, target: &Target, connection: &Connection) -> rusqlite::Result<()> {
        connection.execute_batch("CREATE INDEX parts_by_object ON _mf_multipart_parts (object_key, part_number)")?;
        let select = "SELECT count(*) FROM _mf_multipart_uploads WHERE state = 0";
        let unfinished: i64 = connection.query_row(select, [], |row| row.get(0))?;
        if unfinished > 0 {
            target
                .report
                .leave_out(format!("R2 {}: {unfinished} multipart uploads that were not completed", self.from));
        }
        Ok(())
    }

    fn entry(&self, row: &Row, connection: &Connection) -> rusqlite::Result<(Entry, u64)> {
        let key: String = row.get("key")?;
        let blob_ids: Vec<String> = match row.get("blob_id")? {
            Some(blob_id) => vec![blob_id],
            None => {
                let select = "SELECT blob_id FROM _mf_multipart_parts WHERE object_key = ? ORDER BY part_number";
                connection.prepare(select)?.query_map([&key], |part| part.get(0))?.collect::<Result<_, _>>()?
            }
        };
        // An id must not lead out of the folder.
        let paths: Vec<_> = blob_ids.iter().map(|id| self.blobs.join(id.replace('/', "_"))).collect();
        let (units, body) = (units_of(paths.iter().cloned()), Body::Files(paths));
        if self.kind == StoreKind::Kv {
            let expiration_seconds = row.get::<_, Option<f64>>("expiration")?.map(|ms| ms as i64 / MS_PER_SECOND);
            return Ok((
                Entry::Kv(KvEntry { key, expiration_seconds, metadata_json: row.get("metadata")?, body }),
                units,
            ));
        }
        let version: String = row.get("version")?;
        // Wrangler does not keep it.
        let storage_class = self.export.map_or(Ok(String::new()), |it| it.storage_class(&self.from, &version))?;
        let object = R2Object {
            key,
            version,
            size_bytes: row.get::<_, i64>("size")? as u64,
            etag: row.get("etag")?,
            uploaded_ms: row.get("uploaded")?,
            storage_class,
            checksums_json: row.get("checksums")?,
            http_metadata_json: row.get("http_metadata")?,
            custom_metadata_json: row.get("custom_metadata")?,
            segments_json: None,
            body,
        };
        Ok((Entry::R2(object), units))
    }

    fn put(&self, target: &Target, (entry, units): (Entry, u64)) -> Result<(), Problem> {
        match entry {
            Entry::Kv(entry) => target.put_kv(&self.to, entry)?,
            Entry::R2(object) => target.put_r2(&self.to, object)?,
        };
        target.progress.advance(units);
        Ok(())
    }
}

fn units_of(files: impl Iterator<Item = PathBuf>) -> u64 {
    files.map(|file| ITEM_UNITS + file.metadata().map_or(0, |found| found.len())).sum()
}
