//! Writes KV namespaces, D1 databases and R2 buckets as Miniflare keeps them.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::types::ToSqlOutput;
use rusqlite::{Connection, OpenFlags, Row, params_from_iter};
use sha2::{Digest, Sha256};
use solid_protocol::ObjectKey;

use super::bodies::{Bodies, Fault, Owner};
use super::objects::{builtin_class, check_and_move, for_each_row};
use super::own_folder::{self, begin_database};
use super::report::Content;
use super::{Export, in_file};
use crate::output::Problem;
use crate::table::printable;
use crate::wrangler_state::{self, StoreKind, VERSION_FOLDER, writing};

const KV_ENTRIES: &str = "SELECT body, size, key, expiration * 1000, metadata FROM entries
    WHERE expiration IS NULL OR expiration > unixepoch()";
const R2_OBJECTS: &str = "SELECT body, size, key, version, size, etag, uploaded_ms, checksums, http_metadata,
    custom_metadata, storage_class";
const IS_ENCRYPTED: &str = "checksums ->> 'ssecKeyMd5' IS NOT NULL";

pub fn write_all(export: &mut Export, bodies: &Bodies) -> Result<(), Problem> {
    let snapshot = export.snapshot;
    for kind in StoreKind::ALL {
        let Some(class) = builtin_class(&snapshot.catalog, kind.class()) else { continue };
        for_each_row(snapshot, class.id, |key, row| {
            if row.pages == 0 {
                return Ok(());
            }
            let name = row.name.ok_or_else(|| Problem::new(format!("The {} {} has no name.", class.class, key.id)))?;
            write(export, bodies, kind, key, &name)
        })?;
    }
    Ok(())
}

fn write(export: &mut Export, bodies: &Bodies, kind: StoreKind, key: ObjectKey, name: &str) -> Result<(), Problem> {
    let v3 = export.root.join(VERSION_FOLDER);
    let (file, blobs) = (wrangler_state::store_file(&v3, kind, name), wrangler_state::blob_folder(&v3, kind, name));
    fs::create_dir_all(file.parent().unwrap_or(&v3)).map_err(in_file(&file))?;
    let label = kind.label();
    export.manifest.stores.entry(kind.folder().into()).or_default().push(name.into());
    let failed = |cause: Fault| Problem::new(printable(&format!("Cannot export {label} {name}: {cause}")));
    let count = if kind == StoreKind::D1 {
        let tables = "SELECT count(*) FROM sqlite_master
            WHERE type = 'table' AND name NOT GLOB '_cf_*' AND name NOT GLOB 'sqlite_*'";
        check_and_move(export, key, &file, &format!("D1 {name}"), |sql| sql.query_row(tables, [], |row| row.get(0)))?
    } else {
        let path = export.snapshot.file_of(key);
        let sql = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(in_file(&path))?;
        let mut writer = Writer { export, bodies, owner: Owner { key, name: name.into(), sql } };
        let target =
            begin_database(&file, if kind == StoreKind::Kv { writing::KV_SCHEMA } else { writing::R2_SCHEMA })?;
        let count = match kind {
            StoreKind::Kv => writer.write_entries(&target, &blobs),
            _ => writer.write_objects(&target, &blobs),
        };
        let count = count.map_err(failed)?;
        target.execute_batch("COMMIT").map_err(in_file(&file))?;
        count
    };
    export.report.add(Content { kind: label, name: name.into(), count: count.into(), alarms: 0 });
    Ok(())
}

struct Writer<'a, 'b> {
    export: &'a mut Export<'b>,
    bodies: &'a Bodies<'a>,
    owner: Owner,
}

impl Writer<'_, '_> {
    fn write_entries(&mut self, target: &Connection, blobs: &Path) -> Result<u32, Fault> {
        self.with_bodies("entries", KV_ENTRIES, blobs, |_, blob, row| {
            insert(target, writing::ADD_KV_ENTRY, &[blob], row, 2..5)
        })
    }

    fn write_objects(&mut self, target: &Connection, blobs: &Path) -> Result<u32, Fault> {
        let (bucket, own_blobs): (_, PathBuf) = (self.owner.name.clone(), own_folder::blob_folder(self.export.root));
        let plain = format!("{R2_OBJECTS} FROM objects WHERE NOT {IS_ENCRYPTED}");
        let count = self.with_bodies("objects", &plain, blobs, |export, blob, row| {
            let (version, class): (String, String) = (row.get("version")?, row.get("storage_class")?);
            if !class.is_empty() {
                export
                    .index
                    .sql
                    .execute("REPLACE INTO r2_storage_classes VALUES (?, ?, ?)", [&bucket, &version, &class])?;
            }
            insert(target, writing::ADD_R2_OBJECT, &[blob], row, 2..10)
        })?;

        let encrypted = format!(
            "{R2_OBJECTS}, (SELECT json_group_array(json_object('size', size, 'nonce', nonce) ORDER BY start)
                FROM segments WHERE key = objects.key)
            FROM objects WHERE {IS_ENCRYPTED}"
        );
        self.with_bodies("segments", &encrypted, &own_blobs, |export, blob, row| {
            export.report.kept_from_wrangler("encrypted R2 objects");
            let add = "INSERT INTO r2_encrypted_objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
            insert(&export.index.sql, add, &[&bucket, blob], row, 2..12)
        })?;
        let parts = "SELECT body, size, upload || '/' || number, upload, number, size, etag FROM parts";
        self.with_bodies("parts", parts, &own_blobs, |export, blob, row| {
            insert(&export.index.sql, "INSERT INTO r2_parts VALUES (?, ?, ?, ?, ?, ?)", &[&bucket, blob], row, 3..7)
        })?;
        self.write_uploads().map(|()| count)
    }

    fn write_uploads(&mut self) -> Result<(), Fault> {
        let Self { export, owner, .. } = self;
        if !owner.sql.table_exists(None, "uploads")? {
            return Ok(());
        }
        // A bucket that no server has opened since encryption was added lacks the table.
        let key_md5 = match owner.sql.table_exists(None, "encrypted_uploads")? {
            true => "(SELECT key_md5 FROM encrypted_uploads WHERE upload = id)",
            false => "NULL",
        };
        let mut select = owner.sql.prepare(&format!("SELECT *, {key_md5} FROM uploads"))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            if row.get("is_open")? {
                export.report.kept_from_wrangler("unfinished R2 uploads");
            }
            insert(
                &export.index.sql,
                "INSERT INTO r2_uploads VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                &[&owner.name],
                row,
                0..8,
            )?;
        }
        Ok(())
    }

    /// Writes the body of each row to a file in `blobs`, and gives that file's name to `enter`. `select` needs `table`,
    /// and starts with the body, its size and what tells it from the others.
    fn with_bodies(
        &mut self,
        table: &str,
        select: &str,
        blobs: &Path,
        mut enter: impl FnMut(&mut Export, &str, &Row) -> rusqlite::Result<()>,
    ) -> Result<u32, Fault> {
        let Self { export, bodies, owner } = self;
        if !owner.sql.table_exists(None, table)? {
            return Ok(0);
        }
        let (mut select, mut count) = (owner.sql.prepare(select)?, 0);
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            if count == 0 {
                fs::create_dir_all(blobs)?;
            }
            let key = row.get_ref(2)?.as_bytes()?;
            // As long as Miniflare's, whose last eight bytes are a time.
            let hash = Sha256::new().chain_update(owner.key.id.0).chain_update(table).chain_update(key).finalize();
            let blob = format!("{hash:x}{:016x}", 0);
            let written = bodies.write(owner, row.get_ref(0)?, row.get(1)?, &blobs.join(&blob));
            written.map_err(|cause| format!("{:?}: {cause}", String::from_utf8_lossy(key)))?;
            enter(export, &blob, row)?;
            export.report.wrote_one();
            count += 1;
        }
        Ok(count)
    }
}

/// Binds `leading`, and then some of `row`'s cells exactly as they are.
fn insert(
    into: &Connection,
    statement: &str,
    leading: &[&str],
    row: &Row,
    columns: std::ops::Range<usize>,
) -> rusqlite::Result<()> {
    let cells = leading.iter().map(|text| (*text).into()).chain(columns.map(|column| row.get_ref_unwrap(column)));
    into.prepare_cached(statement)?.execute(params_from_iter(cells.map(ToSqlOutput::Borrowed))).map(drop)
}
