//! Writes KV entries and R2 objects, through their stores' own objects (js-api/src/bodies/builtin/imports.ts).

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use solid_protocol::ObjectKey;

use super::report::{Amounts, Outcome, Section};
use super::target::Target;
use crate::output::Problem;
use crate::wrangler_state::StoreKind;

pub enum Body {
    Bytes(Vec<u8>),
    /// One after another.
    Files(Vec<PathBuf>),
}

pub struct KvEntry {
    pub key: String,
    pub expiration_seconds: Option<i64>,
    pub metadata_json: Option<String>,
    pub body: Body,
}

pub struct R2Object {
    pub key: String,
    pub version: String,
    pub size_bytes: u64,
    pub etag: String,
    pub uploaded_ms: i64,
    pub storage_class: String,
    pub checksums_json: String,
    pub http_metadata_json: String,
    pub custom_metadata_json: String,
    /// If the body is encrypted.
    pub segments_json: Option<String>,
    pub body: Body,
}

impl R2Object {
    /// As the bucket's object takes it.
    fn entry(&self) -> Value {
        let Self { key, version, size_bytes, etag, uploaded_ms, storage_class, .. } = self;
        let [sums, http, custom] = [&self.checksums_json, &self.http_metadata_json, &self.custom_metadata_json];
        json!([key, version, size_bytes, etag, uploaded_ms, storage_class, sums, http, custom, self.segments_json])
    }
}

/// What this run knows of each store that it has used.
#[derive(Default)]
pub(super) struct Stores {
    used: Mutex<HashMap<(StoreKind, String), UsedStore>>,
    hasher: RandomState,
}

struct UsedStore {
    /// If not, a dry run must not call its object, which would make its tables.
    was_written: bool,
    /// Hashes, which take less memory. A collision could only spare a key from removal.
    keys_in_source: HashSet<u64>,
}

impl Target<'_> {
    pub fn put_kv(&self, namespace: &str, entry: KvEntry) -> Result<Outcome, Problem> {
        let KvEntry { key, expiration_seconds, metadata_json, body } = entry;
        let describe = || {
            if metadata_json.as_deref().is_some_and(|json| !is_json(json)) {
                return Err(io::Error::other("its metadata is not JSON"));
            }
            let mut hasher = Sha256::new();
            let size_bytes = io::copy(&mut body.reader(), &mut hasher)?;
            let sha256 = format!("{:x}", hasher.finalize());
            Ok((size_bytes, json!([key, size_bytes, sha256, expiration_seconds, metadata_json])))
        };
        self.put_entry(StoreKind::Kv, namespace, &key, &body, describe())
    }

    pub fn put_r2(&self, bucket: &str, object: R2Object) -> Result<Outcome, Problem> {
        let R2Object { key, size_bytes, body, .. } = &object;
        let metadata = [&object.checksums_json, &object.http_metadata_json, &object.custom_metadata_json];
        let describe = || match body.size_bytes()? {
            _ if !metadata.into_iter().all(|json| is_json(json)) => Err(io::Error::other("its metadata is not JSON")),
            found if found != *size_bytes => Err(io::Error::other(format!("it has {found} bytes of {size_bytes}"))),
            found => Ok((found, object.entry())),
        };
        self.put_entry(StoreKind::R2, bucket, key, body, describe())
    }

    /// Whether it is here already, which needs no body to tell. If so, it counts as put.
    pub fn has_r2(&self, bucket: &str, object: &R2Object) -> Result<bool, Problem> {
        if !self.with_store(StoreKind::R2, bucket, |store| store.was_written)? {
            return Ok(false);
        }
        let (method, mut call) = ([StoreKind::R2.class(), bucket, "importEntry"], self.import_call());
        call["isDryRun"] = true.into();
        let outcome: Result<Outcome, String> =
            self.call_with_stream(method, &json!([call, object.entry()]), Some(&mut io::empty()))?;
        if outcome != Ok(Outcome::Unchanged) {
            return Ok(false);
        }
        let described = Ok((object.size_bytes, object.entry()));
        self.put_entry(StoreKind::R2, bucket, &object.key, &Body::Bytes(Vec::new()), described).map(|_| true)
    }

    /// For once every key that the source has was put. Removes the others that this origin wrote.
    pub fn remove_other_entries(&self, kind: StoreKind, id: &str) -> Result<(), Problem> {
        let (was_written, in_source) = self.with_store(kind, id, |it| (it.was_written, it.keys_in_source.clone()))?;
        let (section, call, mut after) = (Section::store(kind, id), self.import_call(), String::new());
        while was_written
            && let keys @ [.., last] =
                &*self.call::<Vec<String>>(kind.class(), id, "importedKeys", json!([call, after]))?
        {
            self.each(keys.iter().filter(|key| !in_source.contains(&self.stores.hasher.hash_one(key))), |key| {
                let outcome: Result<_, String> = self.call(kind.class(), id, "removeImported", json!([call, key]))?;
                if let Ok(outcome @ (Outcome::Removed | Outcome::Kept)) = outcome {
                    self.report.count(&section, format_args!("{key:?}"), outcome, Amounts::default());
                }
                Ok(())
            })?;
            after.clone_from(last);
        }
        Ok(())
    }

    /// Must come before any other call of the store's object, which it would otherwise reset.
    pub(super) fn open_store(&self, kind: StoreKind, id: &str) -> Result<(), Problem> {
        self.with_store(kind, id, |_| ())
    }

    pub(super) fn key_of_store(&self, kind: StoreKind, id: &str) -> ObjectKey {
        let class = self.builtin_class(kind.class()).expect("each kind of store has a built-in class");
        ObjectKey::new(class.namespace, class.id_of(id))
    }

    /// `described` is the body's size, and the entry as the store's object takes it.
    fn put_entry(
        &self,
        kind: StoreKind,
        id: &str,
        key: &String,
        body: &Body,
        described: io::Result<(u64, Value)>,
    ) -> Result<Outcome, Problem> {
        let was_written = self.with_store(kind, id, |store| {
            store.keys_in_source.insert(self.stores.hasher.hash_one(key));
            store.was_written
        })?;
        let section = Section::store(kind, id);
        let fail = |cause: String| Ok(self.report.fail(&section, format_args!("{key:?}{}", body.place()), cause));
        let (bytes, entry) = match described {
            Ok(described) => described,
            Err(cause) => return fail(cause.to_string()),
        };
        let outcome = if self.is_dry_run() && !was_written {
            Ok(Outcome::New)
        } else {
            let method = [kind.class(), id, "importEntry"];
            self.call_with_stream(method, &json!([self.import_call(), entry]), Some(&mut body.reader()))?
        };
        let amounts = Amounts { bytes, values: 1, ..Amounts::default() };
        outcome.map_or_else(fail, |outcome| Ok(self.report.count(&section, format_args!("{key:?}"), outcome, amounts)))
    }

    fn with_store<T>(&self, kind: StoreKind, id: &str, work: impl FnOnce(&mut UsedStore) -> T) -> Result<T, Problem> {
        use std::collections::hash_map::Entry;
        Ok(match self.stores.used.lock().entry((kind, id.to_owned())) {
            Entry::Occupied(used) => work(used.into_mut()),
            Entry::Vacant(unused) => {
                let was_written = self.was_written(self.key_of_store(kind, id))?;
                work(unused.insert(UsedStore { was_written, keys_in_source: HashSet::new() }))
            }
        })
    }

    fn import_call(&self) -> Value {
        json!({ "origin": self.origin, "isForced": self.is_forced(), "isDryRun": self.is_dry_run() })
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

impl Body {
    fn reader(&self) -> Box<dyn Read + '_> {
        match self {
            Self::Bytes(bytes) => Box::new(&bytes[..]),
            Self::Files(paths) => Box::new(Joined { open: None, rest: paths.iter() }),
        }
    }

    fn size_bytes(&self) -> io::Result<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
            Self::Files(paths) => paths.iter().map(|path| Ok(path.metadata()?.len())).sum(),
        }
    }

    /// For errors.
    fn place(&self) -> String {
        let Self::Files(paths) = self else { return String::new() };
        let shown = paths.iter().find(|path| !path.exists()).or(paths.first());
        shown.map(|path| format!(" in {}", path.display())).unwrap_or_default()
    }
}

/// Has one file open at a time: an object may have thousands of parts.
struct Joined<'a> {
    open: Option<File>,
    rest: std::slice::Iter<'a, PathBuf>,
}

impl Read for Joined<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.open.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some(path) = self.rest.next() else { return Ok(0) };
            self.open = Some(File::open(path)?);
        }
    }
}
