//! Reads an object of a `new_classes` class through the wrapper around it, into a file in workerd's layout.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use solid_protocol::ObjectId;
use solid_storage::layout::{ALARM_KEY, CREATE_KV_TABLE, CREATE_METADATA_TABLE, NANOSECONDS_PER_MS};

use crate::{IdsError, MigrationWorker, Origin, Result};

/// Two readings in a row must agree.
const MAX_READINGS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exported {
    pub entries: u64,
    pub alarm_ms: Option<i64>,
}

#[derive(Deserialize)]
struct Page {
    entries: Vec<(String, String)>,
    alarm: Option<i64>,
    done: bool,
}

struct Reading {
    exported: Exported,
    pages: u64,
    digest: Sha256,
}

impl MigrationWorker {
    /// Makes or replaces the file. It holds the object as it was at one moment, or else this fails.
    pub fn export_object(&self, origin: &Origin, id: ObjectId, path: &Path) -> Result<Exported> {
        let mut earlier = None;
        for _ in 0..MAX_READINGS {
            std::fs::File::create(path)?;
            let file = Connection::open(path)?;
            file.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
            let Reading { exported, pages, digest } = self.read_object(origin, id, &file)?;
            let digest = Some(digest.finalize());
            // Nothing else runs in the object while it makes a page.
            if pages == 1 || digest == earlier {
                if let Some(alarm_ms) = exported.alarm_ms {
                    file.execute_batch(CREATE_METADATA_TABLE)?;
                    let row = [ALARM_KEY, alarm_ms.saturating_mul(NANOSECONDS_PER_MS)];
                    file.execute("INSERT INTO _cf_METADATA VALUES (?, ?)", row)?;
                }
                file.execute_batch("COMMIT")?;
                return Ok(exported);
            }
            earlier = digest;
        }
        Err(IdsError::Export("it kept changing while it was read. Set SOLID_WORKERD_HOLD on the Worker.".into()))
    }

    fn read_object(&self, origin: &Origin, id: ObjectId, file: &Connection) -> Result<Reading> {
        file.execute_batch(CREATE_KV_TABLE)?;
        let mut insert = file.prepare("INSERT INTO _cf_KV VALUES (?, ?)")?;
        let mut reading = Reading { exported: Exported::default(), pages: 0, digest: Sha256::new() };
        let mut after: Option<String> = None;
        loop {
            let question =
                json!({ "worker": origin.worker, "class": origin.class, "id": id.to_string(), "after": after });
            let Page { entries, alarm, done } = self.call("export", &question)?;
            if entries.is_empty() && !done {
                return Err(IdsError::Export("its export has an empty page before the end".into()));
            }
            for (key, text) in entries {
                if after.as_ref().is_some_and(|after| key <= *after) {
                    return Err(IdsError::Export(format!("its export has the key {key:?} out of order")));
                }
                let value = BASE64_STANDARD.decode(text).map_err(|cause| IdsError::Export(cause.to_string()))?;
                insert.execute((&key, &value))?;
                for part in [key.as_bytes(), &value] {
                    reading.digest.update(part.len().to_le_bytes());
                    reading.digest.update(part);
                }
                reading.exported.entries += 1;
                after = Some(key);
            }
            reading.pages += 1;
            reading.exported.alarm_ms = alarm;
            if done {
                return Ok(reading);
            }
        }
    }
}
