//! What a `version_metadata` binding says of its Worker.

use std::io;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat};
use sha2::{Digest, Sha256};
use uuid::{Builder, Uuid};
use wrangler_compat::BindingKind;

use crate::assets::Assets;
use crate::code::Worker;
use crate::output::Problem;

/// Fills in the binding, if the Worker has one. The timestamp is the time of this call.
pub fn stamp(mut worker: Worker, identify: fn(&Worker) -> io::Result<Uuid>) -> Result<Worker, Problem> {
    let bindings = &worker.manifest.bindings;
    if let Some(place) = bindings.iter().position(|it| matches!(it.kind, BindingKind::VersionMetadata { .. })) {
        let (id, timestamp) = (identify(&worker)?.to_string(), timestamp_now());
        worker.manifest.bindings[place].kind = BindingKind::VersionMetadata { id, timestamp };
    }
    Ok(worker)
}

/// As JavaScript's `toISOString()` writes it.
pub fn timestamp_now() -> String {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    DateTime::from_timestamp_nanos(since_epoch.as_nanos() as i64).to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// As under `wrangler dev`, where each load is a version.
pub fn random_id(_: &Worker) -> io::Result<Uuid> {
    Ok(Uuid::new_v4())
}

/// The same wherever the same code, assets and configuration run. Secrets are left out, since the id is often published.
pub fn id_of_code(Worker { manifest, bundle, assets }: &Worker) -> io::Result<Uuid> {
    let mut manifest = manifest.clone();
    manifest.bindings.retain(|it| !matches!(it.kind, BindingKind::Var { secret: true, .. }));
    let mut hash = Sha256::new_with_prefix(serde_json::to_vec(&manifest).expect("a manifest is plain JSON"));
    for part in bundle.modules.iter().flat_map(|module| [module.name.as_bytes(), &module.contents]) {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    if let Some(Assets(site)) = assets {
        hash.update(site.hash()?.to_le_bytes());
    }
    Ok(Builder::from_random_bytes(*hash.finalize().first_chunk().expect("a hash has 32 bytes")).into_uuid())
}
