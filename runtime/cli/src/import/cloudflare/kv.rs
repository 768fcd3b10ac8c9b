//! Pulls a KV namespace: each value by a request of its own, or if asked, text a hundred values at a time.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::deployment::StoreSource;
use super::fault::{Fault, FaultKind};
use super::pages::Listing;
use super::pull::{Job, Pull, REQUEST_UNITS};
use super::request::Request;
use crate::import::entries::{Body, KvEntry};
use crate::import::report::Outcome;
use crate::output::Problem;
use crate::wrangler_state::StoreKind;

const PERMISSION: &str = "Workers KV Storage Read";
const BULK_KEYS: usize = 100;
/// Five minutes of Cloudflare's rate limit.
const MANY_KEYS: u64 = 1200;
/// A refused bulk read, whose values are too large together or not text, is repeated in as many parts.
const SPLIT_PARTS: usize = 5;
const MAX_VALUE_BYTES: u64 = 25 << 20;

#[derive(Deserialize, Serialize)]
struct Key {
    name: String,
    expiration: Option<i64>,
    metadata: Option<Value>,
}

#[derive(Deserialize)]
struct Bulk {
    values: HashMap<String, Option<BulkEntry>>,
}

#[derive(Deserialize)]
struct BulkEntry {
    #[serde(default)]
    value: Value,
    metadata: Option<Value>,
    expiration: Option<i64>,
}

struct Namespace<'a> {
    pull: &'a Pull<'a>,
    store: StoreSource,
    /// Whether every listed key has been put in this run.
    is_whole: AtomicBool,
}

pub fn plan<'a>(pull: &'a Pull, store: StoreSource, in_bulk: bool) -> Result<Job<'a>, Fault> {
    let (target, namespace) = (pull.target, Namespace { pull, store, is_whole: AtomicBool::new(true) });
    let request = namespace.request(&["keys"]).query("limit", 1000);
    let listing = Listing::<Key>::fetch(pull.api, &request, target.scratch_folder())?;
    let batch_keys = if in_bulk { BULK_KEYS } else { 1 };
    if !in_bulk && listing.count > MANY_KEYS {
        tracing::warn!(
            "A KV namespace has {} keys, and each takes a request. If no value starts with a byte-order mark, \
             --kv-in-bulk reads 100 at a time.",
            listing.count
        );
    }
    let key_units = REQUEST_UNITS / batch_keys as u64;
    target.progress.expect(listing.count * key_units);
    Ok(Box::new(move || {
        let mut keys = listing.into_items();
        let batches = std::iter::repeat_with(|| keys.by_ref().take(batch_keys).collect::<Result<Vec<_>, _>>());
        target.each(batches.take_while(|batch| !batch.as_ref().is_ok_and(Vec::is_empty)), |batch| {
            let batch = batch?;
            let units = batch.len() as u64 * key_units;
            namespace.pull_batch(batch)?;
            target.progress.advance(units);
            Ok(())
        })?;
        if namespace.is_whole.into_inner() {
            target.remove_other_entries(StoreKind::Kv, &namespace.store.id)?;
        }
        Ok(())
    }))
}

impl Namespace<'_> {
    fn request(&self, rest: &[&str]) -> Request {
        Request::new(PERMISSION, &[&["storage", "kv", "namespaces", &self.store.remote_id], rest].concat())
    }

    fn pull_batch(&self, batch: Vec<Key>) -> Result<(), Problem> {
        let source = format!("{}/{}", self.store.remote_id, self.store.id);
        let mut keys = Vec::new();
        for key in batch {
            if self.pull.resume.is_done(&source, &key.name)? {
                self.is_whole.store(false, Ordering::Relaxed);
            } else {
                keys.push(key);
            }
        }
        // It is held until the values are written, which bounds the memory that they take.
        let _permit = self.pull.download_permit();
        let mut outcomes = Vec::new();
        self.pull_keys(&keys, &mut outcomes)?;
        self.pull.resume.record(&source, &outcomes)
    }

    fn pull_keys<'k>(&self, keys: &'k [Key], outcomes: &mut Vec<(&'k str, Outcome)>) -> Result<(), Problem> {
        let mut values = match keys {
            [] | [_] => HashMap::new(),
            [first, .., last] => match self.read_bulk(keys) {
                Err(fault) if fault.kind == FaultKind::Refused => {
                    let mut parts = keys.chunks(keys.len().div_ceil(SPLIT_PARTS));
                    return parts.try_for_each(|part| self.pull_keys(part, outcomes));
                }
                read => {
                    let what = format!("the {} keys from {:?} to {:?}", keys.len(), first.name, last.name);
                    let Some(values) = self.settle(&what, read)? else { return Ok(()) };
                    values
                }
            },
        };
        for key in keys {
            let entry = match values.remove(&key.name).flatten() {
                // Bytes that are not UTF-8 come as the replacement character.
                Some(BulkEntry { value: Value::String(text), metadata, expiration }) if !text.contains('\u{fffd}') => {
                    Some(entry(key, metadata.as_ref(), expiration.or(key.expiration), text.into_bytes()))
                }
                _ => self.settle(&format!("{:?}", key.name), self.read_one(key))?.flatten(),
            };
            if let Some(entry) = entry {
                outcomes.push((&key.name, self.pull.target.put_kv(&self.store.id, entry)?));
            }
        }
        Ok(())
    }

    fn settle<T>(&self, what: &str, read: Result<T, Fault>) -> Result<Option<T>, Problem> {
        self.is_whole.fetch_and(read.is_ok(), Ordering::Relaxed);
        self.pull.settle(&self.store.section, what, read)
    }

    fn read_bulk(&self, keys: &[Key]) -> Result<HashMap<String, Option<BulkEntry>>, Fault> {
        let names: Vec<_> = keys.iter().map(|key| &key.name).collect();
        let body = json!({ "keys": names, "type": "text", "withMetadata": true });
        Ok(self.pull.api.json::<Bulk>(&self.request(&["bulk", "get"]).post(body))?.result.values)
    }

    /// `None` if the key has gone since it was listed.
    fn read_one(&self, key: &Key) -> Result<Option<KvEntry>, Fault> {
        let read = self.pull.api.retrying(|| {
            let (reply, mut bytes) = (self.pull.api.send(&self.request(&["values", &key.name]))?, Vec::new());
            let expiration = reply.header("expiration").and_then(|seconds| seconds.parse().ok());
            reply.copy(&mut bytes, MAX_VALUE_BYTES)?;
            Ok(entry(key, key.metadata.as_ref(), expiration.or(key.expiration), bytes))
        });
        Fault::allow_absent(read)
    }
}

fn entry(key: &Key, metadata: Option<&Value>, expiration_seconds: Option<i64>, bytes: Vec<u8>) -> KvEntry {
    let metadata_json = metadata.map(Value::to_string);
    KvEntry { key: key.name.clone(), expiration_seconds, metadata_json, body: Body::Bytes(bytes) }
}
