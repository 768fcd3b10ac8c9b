//! Durability on a store that nodes share. The store holds the base images too, and this node's files are a cache.
//!
//! A node's journal only ever has records of partitions that it holds. So a partition that nobody holds, once the
//! journals of dead nodes are folded, is wholly described by its rows and chunks.

mod cache;
mod estate;
mod facets;
mod fetch;
pub mod images;
mod tenure;

use std::path::Path;
use std::sync::Arc;

pub(super) use self::cache::{Cache, UnsyncedDisk};
pub(super) use self::estate::settle_estate;
pub(super) use self::fetch::{Fetches, Fetching, LOADERS, needs_fetch, run_loader};
pub(super) use self::tenure::Holdings;
use super::DurabilityError;
use crate::store::SharedStore;

pub(super) struct Remote {
    pub store: Arc<dyn SharedStore>,
    pub cache: Cache,
    pub fetches: Fetches,
}

impl Remote {
    pub fn new(store: Arc<dyn SharedStore>, cache_folder: &Path, cache_bytes: u64) -> Result<Self, DurabilityError> {
        Ok(Self { store, cache: Cache::open(cache_folder, cache_bytes)?, fetches: Fetches::default() })
    }
}

/// The caller may be a JavaScript thread, inside a tokio runtime, where the store's own may not run.
pub(super) fn off_runtime<T: Send>(query: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(query).join().expect("a panic ends the process"))
}
