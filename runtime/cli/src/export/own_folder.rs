//! The part of an export that Wrangler has no place for. Both `export` and the restore read its form from here.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};
use solid_engine::durability::is_note;
use solid_engine::store::{CatalogRows, NamespaceRow};
use solid_protocol::NamespaceId;
use wrangler_compat::read_text;

use super::in_file;
use crate::output::Problem;

pub const OWN_FOLDER: &str = "solid-workerd";
pub const UNFINISHED_FOLDER: &str = "unfinished-export";
const MANIFEST_FILE: &str = "manifest.json";
const INDEX_FILE: &str = "index.sqlite";
/// Covers all in [`OWN_FOLDER`].
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    written_by: String,
    pub classes: Vec<ExportedClass>,
    /// The Worker and tag of each that has been applied.
    pub migrations: Vec<(String, String)>,
    /// Those that have a table of imported ids.
    #[serde(default)]
    pub classes_with_ids: Vec<NamespaceId>,
    /// The ids of each kind, by its folder. Wrangler's files are named by their hashes.
    pub stores: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct ExportedClass {
    #[serde(flatten)]
    pub row: NamespaceRow,
    /// Its folder among Wrangler's, which is also Wrangler's unique key for it.
    pub wrangler_folder: Option<String>,
}

impl Manifest {
    pub fn new(catalog: &CatalogRows) -> Self {
        let class = |row: &NamespaceRow| ExportedClass { row: row.clone(), wrangler_folder: None };
        let migrations = catalog.migrations.iter().filter(|(worker, _)| !is_note(worker));
        Self {
            format: FORMAT,
            written_by: concat!("solid-workerd ", env!("CARGO_PKG_VERSION")).into(),
            classes: catalog.namespaces.iter().map(class).collect(),
            migrations: migrations.cloned().collect(),
            classes_with_ids: Vec::new(),
            stores: BTreeMap::new(),
        }
    }

    /// `None` if the folder is not an export.
    pub fn read(root: &Path) -> Result<Option<Self>, Problem> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        if !root.join(OWN_FOLDER).exists() {
            return Ok(None);
        }
        let path = root.join(OWN_FOLDER).join(MANIFEST_FILE);
        let text = read_text(&path).map_err(in_file(&path))?;
        let Head { format } = serde_json::from_str(&text).map_err(in_file(&path))?;
        if format != FORMAT {
            return Err(in_file(&path)(format!(
                "it has format {format}, and this solid-workerd reads {FORMAT}. Use a newer one."
            )));
        }
        let this: Self = serde_json::from_str(&text).map_err(in_file(&path))?;
        // These become paths, here and in the state folder.
        let is_sound = |(number, ExportedClass { row, wrangler_folder }): (u32, &ExportedClass)| {
            row.id.0 == number && wrangler_folder.iter().chain([&row.folder]).all(|name| is_file_name(name))
        };
        (1..)
            .zip(&this.classes)
            .all(is_sound)
            .then_some(Some(this))
            .ok_or_else(|| in_file(&path)("its list of classes is damaged"))
    }

    pub fn write(&self, root: &Path) -> Result<(), Problem> {
        let path = root.join(OWN_FOLDER).join(MANIFEST_FILE);
        fs::write(&path, format!("{:#}\n", serde_json::json!(self))).map_err(in_file(&path))
    }
}

pub fn refuse_unfinished(root: &Path) -> Result<(), Problem> {
    let unfinished = root.join(UNFINISHED_FOLDER);
    if !unfinished.exists() {
        return Ok(());
    }
    let root = root.display();
    Err(Problem::new(format!(
        "{root} holds an export that has not finished. If none is running, delete it and export again."
    )))
}

pub fn is_file_name(name: &str) -> bool {
    const MAX_BYTES: usize = 255;
    name.len() <= MAX_BYTES && !name.contains(['/', '\\', '\0']) && !["", ".", ".."].contains(&name)
}

/// Laid out as one of Wrangler's classes is.
pub fn objects_folder(root: &Path, namespace: NamespaceId) -> PathBuf {
    root.join(OWN_FOLDER).join("objects").join(namespace.0.to_string())
}

pub fn ids_file(root: &Path, namespace: NamespaceId) -> PathBuf {
    root.join(OWN_FOLDER).join(format!("ids-{}.jsonl", namespace.0))
}

pub fn blob_folder(root: &Path) -> PathBuf {
    root.join(OWN_FOLDER).join("blobs")
}

/// The lists that can be long. See index.sql.
pub struct Index {
    pub sql: Connection,
    pub path: PathBuf,
}

impl Index {
    pub fn create(root: &Path) -> Result<Self, Problem> {
        let path = root.join(OWN_FOLDER).join(INDEX_FILE);
        Ok(Self { sql: begin_database(&path, include_str!("index.sql"))?, path })
    }

    pub fn open(root: &Path) -> Result<Self, Problem> {
        let path = root.join(OWN_FOLDER).join(INDEX_FILE);
        let sql = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(in_file(&path))?;
        let verdict: String = sql.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(in_file(&path))?;
        if verdict == "ok" { Ok(Self { sql, path }) } else { Err(in_file(&path)(verdict)) }
    }

    pub fn add(&self, insert: &str, cells: impl rusqlite::Params) -> Result<(), Problem> {
        self.sql.prepare_cached(insert).and_then(|mut it| it.execute(cells)).map(drop).map_err(in_file(&self.path))
    }

    pub fn finish(self) -> Result<(), Problem> {
        self.sql.execute_batch("COMMIT").map_err(in_file(&self.path))
    }
}

/// Opens a file that nothing else uses and that is synced later, and runs `sql` in a transaction that it leaves open.
pub fn begin_database(path: &Path, sql: &str) -> Result<Connection, Problem> {
    let begin = || {
        let database = Connection::open(path)?;
        database
            .execute_batch("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN")?;
        database.execute_batch(sql).map(|()| database)
    };
    begin().map_err(in_file(path))
}
