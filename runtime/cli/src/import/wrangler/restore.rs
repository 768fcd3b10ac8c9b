//! What `import wrangler` does beyond Wrangler's own files when its folder is an export. Wrangler may have run on it since.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde_json::{Value, json};
use solid_engine::store::{CatalogRows, NamespaceRow};
use solid_protocol::ObjectId;

use super::source::Source;
use crate::export::own_folder::{self, ExportedClass, Index, Manifest};
use crate::import::entries::{Body, R2Object};
use crate::import::exported::ids;
use crate::import::project::StoreBinding;
use crate::import::report::Section;
use crate::import::staged::Fault;
use crate::import::target::{Class, Target};
use crate::output::Problem;
use crate::wrangler_state::{StoreKind, store_file};

pub struct Export {
    root: PathBuf,
    manifest: Manifest,
    index: Mutex<Index>,
}

/// An object as the export wrote it.
pub struct Listed {
    pub id: ObjectId,
    pub name: Option<String>,
    /// The id that its files are named by.
    pub file_id: ObjectId,
}

/// One of the two folders that a class's objects are in.
pub struct ClassFolder {
    pub class: Class,
    pub path: PathBuf,
    /// Its name, if it is one of Wrangler's.
    pub wrangler_name: Option<String>,
}

impl Export {
    /// `None` for a folder that is only Wrangler's.
    pub fn open(source: &Source) -> Result<Option<Self>, Problem> {
        let (root, Some(manifest)) = (source.folder.clone(), Manifest::read(&source.folder)?) else { return Ok(None) };
        Ok(Some(Self { index: Index::open(&root)?.into(), root, manifest }))
    }

    pub fn catalog(&self) -> CatalogRows {
        let namespaces = self.manifest.classes.iter().map(|class| class.row.clone()).collect();
        CatalogRows { namespaces, migrations: self.manifest.migrations.clone() }
    }

    /// Whether the project binds them or not.
    pub fn stores(&self) -> impl Iterator<Item = StoreBinding> {
        StoreKind::ALL.into_iter().flat_map(|kind| {
            let binding =
                move |id: &String| StoreBinding { kind, binding: id.clone(), id: id.clone(), dev_id: id.clone() };
            self.manifest.stores.get(kind.folder()).into_iter().flatten().map(binding)
        })
    }

    pub fn class_folders(&self, source: &Source) -> impl Iterator<Item = ClassFolder> {
        self.manifest.classes.iter().flat_map(move |ExportedClass { row, wrangler_folder }| {
            let own = ClassFolder {
                class: class_of(row),
                path: own_folder::objects_folder(&self.root, row.id),
                wrangler_name: None,
            };
            let wranglers = wrangler_folder.iter().map(move |name| ClassFolder {
                class: class_of(row),
                path: source.objects_folder().join(name),
                wrangler_name: Some(name.clone()),
            });
            wranglers.chain([own])
        })
    }

    pub fn objects_in(&self, folder: &ClassFolder) -> Result<Vec<Listed>, Problem> {
        let select =
            "SELECT id, name, ifnull(wrangler_id, id) FROM objects WHERE namespace = ? AND (wrangler_id NOT NULL) = ?";
        self.rows(select, (folder.class.namespace.0, folder.wrangler_name.is_some()), |row| {
            let id = |column| Ok::<_, Fault>(row.get_ref(column)?.as_str()?.parse()?);
            Ok(Listed { id: id(0)?, name: row.get(1)?, file_id: id(2)? })
        })
    }

    /// Comes before the objects, so that a kill leaves none without its id.
    pub fn begin(&self, target: &Target, source: &Source) -> Result<(), Problem> {
        for StoreBinding { kind, id, .. } in self.stores() {
            let file = store_file(&source.v3, kind, &id);
            if !file.exists() {
                target.report.fail(&Section::store(kind, &id), file.display(), MISSING);
            }
        }
        let table = ids::table(target);
        for ExportedClass { row, .. } in
            self.manifest.classes.iter().filter(|it| self.manifest.classes_with_ids.contains(&it.row.id))
        {
            let path = own_folder::ids_file(&self.root, row.id);
            let unusable = |cause: &dyn std::fmt::Display| Problem::new(format!("{}: {cause}", path.display()));
            let dump = BufReader::new(File::open(&path).map_err(|cause| unusable(&cause))?);
            if !target.is_dry_run() {
                table
                    .restore(&ids::in_table(&class_of(row)), dump, target.is_forced())
                    .map_err(|cause| unusable(&cause))?;
            }
        }
        Ok(())
    }

    /// Empty if it has none, or if Wrangler wrote this version.
    pub fn storage_class(&self, bucket: &str, version: &str) -> rusqlite::Result<String> {
        let select = "SELECT storage_class FROM r2_storage_classes WHERE (bucket, version) = (?, ?)";
        let found = self.index.lock().sql.prepare_cached(select)?.query_row([bucket, version], |row| row.get(0));
        Ok(found.optional()?.unwrap_or_default())
    }

    /// Restores the encrypted objects and the uploads of the bucket `from`. A key in `wranglers` was put later.
    pub fn restore_bucket(&self, target: &Target, from: &str, to: &str, wranglers: &Connection) -> Result<(), Problem> {
        let mut is_replaced = wranglers.prepare("SELECT 1 FROM _mf_objects WHERE key = ?").map_err(Problem::new)?;
        let mut after = String::new();
        loop {
            let select = "SELECT * FROM r2_encrypted_objects WHERE bucket = ? AND key > ? ORDER BY key LIMIT 1000";
            let mut page = self.rows(select, [from, &after], |row| Ok(self.encrypted_object(row)?))?;
            let Some(last) = page.last() else { return self.restore_uploads(target, from, to) };
            after.clone_from(&last.key);
            page.retain(|object| !is_replaced.exists([&object.key]).unwrap_or(false));
            target.each(page.into_iter(), |object| target.put_r2(to, object).map(drop))?;
        }
    }

    fn encrypted_object(&self, row: &Row) -> rusqlite::Result<R2Object> {
        Ok(R2Object {
            key: row.get("key")?,
            version: row.get("version")?,
            size_bytes: row.get::<_, i64>("size")? as u64,
            etag: row.get("etag")?,
            uploaded_ms: row.get("uploaded_ms")?,
            storage_class: row.get("storage_class")?,
            checksums_json: row.get("checksums")?,
            http_metadata_json: row.get("http_metadata")?,
            custom_metadata_json: row.get("custom_metadata")?,
            segments_json: row.get("segments")?,
            body: Body::Files(vec![self.blob(row)?]),
        })
    }

    fn restore_uploads(&self, target: &Target, from: &str, to: &str) -> Result<(), Problem> {
        target.open_store(StoreKind::R2, to)?;
        let class = StoreKind::R2.class();
        let select =
            "SELECT json_array(id, key, is_open, expires_ms, storage_class, http_metadata, custom_metadata), key_md5
            FROM r2_uploads WHERE bucket = ?";
        let uploads = self.rows(select, [from], |row| Ok(json!([json_in(row)?, row.get::<_, Option<String>>(1)?])))?;
        let uploads = uploads.into_iter().filter(|_| !target.is_dry_run());
        target.each(uploads, |upload| target.call(class, to, "restoreUpload", upload))?;

        let select = "SELECT json_array(upload, number, size, etag), size, blob FROM r2_parts WHERE bucket = ?";
        let parts = self.rows(select, [from], |row| Ok((json_in(row)?, row.get::<_, i64>(1)?, self.blob(row)?)))?;
        target.each(parts.into_iter(), |(part, size_bytes, path)| {
            match File::open(&path).and_then(|file| Ok((file.metadata()?.len() == size_bytes as u64, file))) {
                Ok((true, _)) if target.is_dry_run() => {}
                Ok((true, mut file)) => target.call_with_stream([class, to, "restorePart"], &part, Some(&mut file))?,
                _ => {
                    _ = target.report.fail(
                        &Section::store(StoreKind::R2, to),
                        path.display(),
                        "it is missing or cut short",
                    )
                }
            }
            Ok(())
        })
    }

    fn blob(&self, row: &Row) -> rusqlite::Result<PathBuf> {
        // A name must not lead out of the folder.
        Ok(own_folder::blob_folder(&self.root).join(row.get::<_, String>("blob")?.replace('/', "_")))
    }

    fn rows<T>(
        &self,
        select: &str,
        cells: impl Params,
        read: impl FnMut(&Row) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Problem> {
        let Index { sql, path } = &*self.index.lock();
        let rows = || sql.prepare(select)?.query_and_then(cells, read)?.collect::<Result<_, Fault>>();
        rows().map_err(|cause| Problem::new(format!("Cannot read {}: {cause}", path.display())))
    }
}

pub const MISSING: &str = "the export wrote this file, and it is gone";

fn json_in(row: &Row) -> Result<Value, Fault> {
    Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
}

fn class_of(row: &NamespaceRow) -> Class {
    let NamespaceRow { id: namespace, worker, class: name, unique_key, .. } = row.clone();
    Class { worker, name, namespace, unique_key, sqlite: true }
}
