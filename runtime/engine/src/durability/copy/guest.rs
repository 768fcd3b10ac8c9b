//! A shared store as one end of a copy. The copier joins it as its only member, and holds no partitions.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::{Chunks, CopyError, End, Rows, Source, Target};
use crate::durability::remote::images::{Upload, chunk_keys, read_chunks, unpack};
use crate::durability::remote::settle_estate;
use crate::durability::{DurabilityError, Retention};
use crate::store::{CatalogRows, NodeId, SharedStore, Store};

const LEASE: Duration = Duration::from_secs(4);
const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
/// For the lease of a node, or an earlier copier, that has only just been killed.
const EXPIRY_PATIENCE: Duration = Duration::from_secs(5);
const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Guest {
    store: Arc<dyn SharedStore>,
    name: String,
    id: NodeId,
    /// Any node that takes objects changes it.
    placement_version: u64,
    _keeps_renewing: mpsc::Sender<()>,
}

impl Guest {
    /// Folds the journals of nodes that have died.
    pub fn enter(store: Arc<dyn SharedStore>, name: &str, scratch_folder: &Path) -> Result<Self, CopyError> {
        let (id, (keeps_renewing, ended), renewer) = (store.join("", LEASE)?, mpsc::channel(), store.clone());
        let renew = move || {
            while ended.recv_timeout(RENEWAL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                // If the lease is lost, the next write says so.
                _ = renewer.renew();
            }
        };
        std::thread::Builder::new().name("lease".into()).spawn(renew).map_err(DurabilityError::Thread)?;
        let mut guest = Self { store, name: name.into(), id, placement_version: 0, _keeps_renewing: keeps_renewing };
        guest.placement_version = guest.store.placement(0)?.map_or(0, |placement| placement.version);

        let deadline = Instant::now() + EXPIRY_PATIENCE;
        while let Some(other) = guest.other_member()? {
            if guest.store.bury(other, false)? {
                settle_estate(&*guest.store, other, Retention::UNBOUNDED, &scratch_folder.into())?;
            } else if Instant::now() < deadline {
                std::thread::sleep(EXPIRY_CHECK_INTERVAL);
            } else {
                return Err(CopyError::NodesRunning(guest.name.clone()));
            }
        }
        guest.check_undisturbed().map(|()| guest)
    }

    fn other_member(&self) -> Result<Option<NodeId>, CopyError> {
        Ok(self.store.members()?.iter().map(|member| member.id).find(|id| *id != self.id))
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        _ = self.store.remove(self.id);
    }
}

impl End for Guest {
    fn store(&self) -> &dyn Store {
        &*self.store
    }

    fn check_undisturbed(&self) -> Result<(), CopyError> {
        let is_disturbed = self.other_member()?.is_some() || self.store.placement(self.placement_version)?.is_some();
        if is_disturbed { Err(CopyError::NodesRunning(self.name.clone())) } else { Ok(()) }
    }
}

impl Source for Guest {
    fn chunks<'a>(&'a self, rows: &'a Rows) -> Chunks<'a> {
        let chunks = read_chunks(&*self.store, rows.iter().flat_map(|(key, row)| chunk_keys(*key, row.pages)));
        Box::new(chunks.map(|chunk| chunk.and_then(|chunk| unpack(&chunk).map(|_| chunk))))
    }
}

impl Target for Guest {
    fn write(&self, _: &CatalogRows, _: &Rows, mut chunks: Chunks) -> Result<(), DurabilityError> {
        let mut upload = Upload::new(&*self.store);
        chunks.try_for_each(|chunk| upload.push(chunk?))?;
        upload.finish()
    }
}
