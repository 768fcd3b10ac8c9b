//! What it takes to write Wrangler's files.

use rusqlite::{Connection, OptionalExtension};

use super::NAME_TABLE;
use super::facet_index::MAGIC;

pub const ALARMS_SCHEMA: &str =
    "CREATE TABLE _cf_ALARM (actor_id TEXT PRIMARY KEY, scheduled_time INTEGER, actor_name TEXT) WITHOUT ROWID";
pub const ADD_ALARM: &str = "INSERT INTO _cf_ALARM VALUES (?, ?, ?)";

/// `expiration` is in milliseconds.
pub const KV_SCHEMA: &str =
    "CREATE TABLE _mf_entries (key TEXT PRIMARY KEY, blob_id TEXT NOT NULL, expiration INTEGER, metadata TEXT)";
pub const ADD_KV_ENTRY: &str = "INSERT INTO _mf_entries (blob_id, key, expiration, metadata) VALUES (?, ?, ?, ?)";

pub const R2_SCHEMA: &str = "CREATE TABLE _mf_objects (
    key TEXT PRIMARY KEY, blob_id TEXT, version TEXT NOT NULL, size INTEGER NOT NULL, etag TEXT NOT NULL,
    uploaded INTEGER NOT NULL, checksums TEXT NOT NULL, http_metadata TEXT NOT NULL, custom_metadata TEXT NOT NULL);
CREATE TABLE _mf_multipart_uploads (
    upload_id TEXT PRIMARY KEY, key TEXT NOT NULL, http_metadata TEXT NOT NULL, custom_metadata TEXT NOT NULL,
    state TINYINT DEFAULT 0 NOT NULL);
CREATE TABLE _mf_multipart_parts (
    upload_id TEXT NOT NULL REFERENCES _mf_multipart_uploads(upload_id), part_number INTEGER NOT NULL,
    blob_id TEXT NOT NULL, size INTEGER NOT NULL, etag TEXT NOT NULL, checksum_md5 TEXT NOT NULL,
    object_key TEXT REFERENCES _mf_objects(key) DEFERRABLE INITIALLY DEFERRED, PRIMARY KEY (upload_id, part_number))";
pub const ADD_R2_OBJECT: &str = "INSERT INTO _mf_objects
    (blob_id, key, version, size, etag, uploaded, checksums, http_metadata, custom_metadata)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";

pub fn set_name(object: &Connection, name: &str) -> rusqlite::Result<()> {
    object.execute(&format!("CREATE TABLE IF NOT EXISTS {NAME_TABLE} (id INTEGER PRIMARY KEY, name TEXT)"), [])?;
    object.execute(&format!("REPLACE INTO {NAME_TABLE} (id, name) VALUES (1, ?)"), [name]).map(drop)
}

/// What the class's table of alarms must have for the object.
pub fn alarm_ns(object: &Connection) -> rusqlite::Result<Option<i64>> {
    if !object.table_exists(None, "_cf_METADATA")? {
        return Ok(None);
    }
    Ok(object.query_row("SELECT value FROM _cf_METADATA WHERE key = 1", [], |row| row.get(0)).optional()?.flatten())
}

/// The reverse of [`super::facet_index::read`].
pub fn facet_index(facets: &[(usize, String)]) -> Result<Vec<u8>, &'static str> {
    let short = |number: usize| u16::try_from(number).map_err(|_| "workerd allows 65,535 facets, and bytes in a name");
    let mut bytes = MAGIC.to_vec();
    short(facets.len())?;
    for (parent, name) in facets {
        bytes.extend(short(*parent)?.to_le_bytes());
        bytes.extend(short(name.len())?.to_le_bytes());
        bytes.extend(name.as_bytes());
    }
    Ok(bytes)
}
