//! Pulls a D1 database: asks for its export, polls until that is ready, and downloads the SQL.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tempfile::NamedTempFile;

use super::deployment::StoreSource;
use super::fault::{Fault, FaultKind};
use super::pull::{Job, Pull, REQUEST_UNITS};
use super::request::Request;

const PERMISSION: &str = "D1 Write";
const WHAT: &str = "the database";
/// An export that is not polled is cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_EXPORT_TIME: Duration = Duration::from_secs(6 * 3600);
/// A database has at most 10 GB, and its text spells each byte of a blob twice and each row's column names.
const MAX_SQL_BYTES: u64 = 256 << 30;
const UNITS: u64 = 20 * REQUEST_UNITS;

#[derive(Deserialize)]
struct Export {
    success: Option<bool>,
    status: Option<String>,
    error: Option<String>,
    at_bookmark: Option<String>,
    result: Option<Download>,
}

#[derive(Deserialize)]
struct Download {
    signed_url: String,
}

pub fn plan<'a>(pull: &'a Pull, store: StoreSource) -> Job<'a> {
    let target = pull.target;
    target.progress.expect(UNITS);
    Box::new(move || {
        let StoreSource { section, id, remote_id, .. } = &store;
        if target.is_dry_run() {
            target.report.leave_out(format!("D1 {id}: a dry run starts no export, which would block its queries"));
        } else if !pull.resume.is_done(remote_id, id)? {
            match download(pull, remote_id) {
                Ok(file) => {
                    let outcome = target.put_d1_sql(id, file.path(), "its export")?;
                    pull.resume.record(remote_id, &[(id, outcome)])?;
                }
                Err(fault) => _ = target.report.fail(section, WHAT, with_advice(fault.cause)),
            }
        }
        target.progress.advance(UNITS);
        Ok(())
    })
}

fn with_advice(cause: String) -> String {
    if !cause.to_lowercase().contains("virtual table") {
        return cause;
    }
    format!(
        "{cause}. Export the other tables with `wrangler d1 export --remote --table ...`, load them with \
         `solid-workerd d1 execute --file`, and create and fill the virtual tables here"
    )
}

fn download(pull: &Pull, database_id: &str) -> Result<NamedTempFile, Fault> {
    let url = await_export(pull, database_id)?;
    pull.api.retrying(|| {
        let mut file = pull.scratch_file()?;
        let length = pull.api.download(&url)?.copy(&mut file, MAX_SQL_BYTES)?;
        if !ends_a_statement(file.as_file(), length)? {
            return Err(FaultKind::Damaged.because("its export ends early, within a statement"));
        }
        Ok(file)
    })
}

fn await_export(pull: &Pull, database_id: &str) -> Result<String, Fault> {
    let request = Request::new(PERMISSION, &["d1", "database", database_id, "export"]);
    let (mut body, began) = (json!({ "output_format": "polling" }), Instant::now());
    while began.elapsed() < MAX_EXPORT_TIME {
        let export: Export = pull.api.json(&request.clone().post(body.clone()))?.result;
        if export.success == Some(false) || export.status.as_deref() == Some("error") {
            let error = pull.api.quoted(export.error.as_deref().unwrap_or("no cause was given"));
            return Err(FaultKind::Refused.because(format!("Cloudflare could not export it: {error}")));
        }
        match (export.status.as_deref(), export.result, export.at_bookmark) {
            (Some("complete"), Some(download), _) => return Ok(download.signed_url),
            (Some("complete"), None, _) | (_, _, None) => {
                return Err(FaultKind::Refused.because("its export gave neither a URL nor a bookmark to poll"));
            }
            (_, _, Some(bookmark)) => body["current_bookmark"] = bookmark.into(),
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Err(FaultKind::Refused.because(format!("its export took more than {} hours", MAX_EXPORT_TIME.as_secs() / 3600)))
}

/// The text has no closing mark, and is never empty. A statement that is cut short may still be a valid one.
fn ends_a_statement(file: &File, length: u64) -> std::io::Result<bool> {
    let mut tail = vec![0; length.min(64) as usize];
    let start = length - tail.len() as u64;
    file.read_exact_at(&mut tail, start)?;
    Ok(tail.trim_ascii_end().ends_with(b";"))
}
