//! Pulls an R2 bucket, one request for each object that is not here yet.
//!
//! Each body is held against the size and ETag that the list gave.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::DateTime;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

use super::deployment::StoreSource;
use super::fault::{Fault, FaultKind};
use super::pages::Listing;
use super::pull::{Job, Pull, REQUEST_UNITS};
use super::request::Request;
use crate::import::entries::{Body, R2Object};
use crate::output::Problem;
use crate::wrangler_state::StoreKind;

const PERMISSION: &str = "Workers R2 Storage Read";
/// R2's largest object.
const MAX_BODY_BYTES: u64 = 5 << 40;

#[derive(Deserialize, Serialize)]
struct Listed {
    key: String,
    size: u64,
    etag: String,
    last_modified: String,
    storage_class: Option<String>,
    http_metadata: Option<Map<String, Value>>,
    custom_metadata: Option<Map<String, Value>>,
    ssec: Option<bool>,
}

pub fn plan<'a>(pull: &'a Pull, store: StoreSource) -> Result<Job<'a>, Fault> {
    let target = pull.target;
    let request = request(&store, None).query("per_page", 1000);
    let listing = Listing::<Listed>::fetch(pull.api, &request, target.scratch_folder())?;
    target.progress.expect(listing.count * REQUEST_UNITS);
    Ok(Box::new(move || {
        let is_whole = AtomicBool::new(true);
        target.each(listing.into_items(), |listed| {
            is_whole.fetch_and(pull_object(pull, &store, &listed?)?, Ordering::Relaxed);
            target.progress.advance(REQUEST_UNITS);
            Ok(())
        })?;
        if is_whole.into_inner() {
            target.remove_other_entries(StoreKind::R2, &store.id)?;
        }
        Ok(())
    }))
}

fn request(store: &StoreSource, key: Option<&str>) -> Request {
    // The API wants a key's slashes as they are.
    let mut segments = vec!["r2", "buckets", &store.remote_id, "objects"];
    segments.extend(key.into_iter().flat_map(|key| key.split('/')));
    Request::new(PERMISSION, &segments).header("cf-r2-jurisdiction", store.jurisdiction.as_deref())
}

/// Returns whether it is known what the key holds now.
fn pull_object(pull: &Pull, store: &StoreSource, listed: &Listed) -> Result<bool, Problem> {
    let what = format!("{:?}", listed.key);
    let object = match describe(listed) {
        Ok(object) => object,
        Err(fault) => return pull.settle::<()>(&store.section, &what, Err(fault)).map(|_| false),
    };
    if pull.target.has_r2(&store.id, &object)? {
        return Ok(true);
    }
    let fetched = Fault::allow_absent(download(pull, store, listed));
    let Some(found) = pull.settle(&store.section, &what, fetched)? else { return Ok(false) };
    if let Some(file) = found {
        pull.target.put_r2(&store.id, R2Object { body: Body::Files(vec![file.path().to_owned()]), ..object })?;
    }
    Ok(true)
}

/// Without its body.
fn describe(listed: &Listed) -> Result<R2Object, Fault> {
    if listed.ssec == Some(true) {
        return Err(FaultKind::Refused.because("it is encrypted with your own key, which the API cannot be given"));
    }
    let time_ms = |text: &str| {
        let time = DateTime::parse_from_rfc3339(text);
        time.map(|time| time.timestamp_millis()).map_err(|_| FaultKind::Refused.because("it has an unreadable date"))
    };
    let mut http_metadata = listed.http_metadata.clone().unwrap_or_default();
    http_metadata.retain(|_, value| !value.is_null());
    if let Some(expiry) = http_metadata.get_mut("cacheExpiry") {
        *expiry = time_ms(expiry.as_str().unwrap_or_default())?.into();
    }
    Ok(R2Object {
        key: listed.key.clone(),
        // The API gives none. This one is the same on each run.
        version: hex(&Md5::digest(format!("{}\0{}\0{}", listed.key, listed.etag, listed.last_modified))),
        size_bytes: listed.size,
        etag: listed.etag.clone(),
        uploaded_ms: time_ms(&listed.last_modified)?,
        storage_class: listed.storage_class.clone().unwrap_or_default(),
        checksums_json: "{}".to_owned(),
        http_metadata_json: Value::from(http_metadata).to_string(),
        custom_metadata_json: Value::from(listed.custom_metadata.clone().unwrap_or_default()).to_string(),
        segments_json: None,
        body: Body::Bytes(Vec::new()),
    })
}

fn download(pull: &Pull, store: &StoreSource, listed: &Listed) -> Result<NamedTempFile, Fault> {
    // Cloudflare would otherwise decode a body that is stored compressed.
    let encoding = listed.http_metadata.as_ref().and_then(|metadata| metadata.get("contentEncoding")?.as_str());
    let request = request(store, Some(&listed.key)).header("accept-encoding", encoding);
    let _permit = pull.download_permit();
    pull.api.retrying(|| {
        let reply = pull.api.send(&request)?;
        if reply.header("etag").is_some_and(|etag| etag.trim_start_matches("W/").trim_matches('"') != listed.etag) {
            return Err(FaultKind::Refused.because("it was replaced during the import. Run the command again"));
        }
        let mut body = Hashed { file: pull.scratch_file()?, md5: Md5::new() };
        let length = reply.copy(&mut body, MAX_BODY_BYTES)?;
        // A multipart upload's ETag, which has a hyphen, is not the MD5 of its bytes.
        if length != listed.size || !(listed.etag.contains('-') || hex(&body.md5.finalize()) == listed.etag) {
            return Err(FaultKind::Damaged.because("what came does not have its size or its MD5"));
        }
        Ok(body.file)
    })
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

struct Hashed {
    file: NamedTempFile,
    md5: Md5,
}

impl Write for Hashed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.md5.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
