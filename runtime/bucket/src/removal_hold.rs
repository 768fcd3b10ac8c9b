//! Keeps servers from removing bodies while an export reads them. It is an object in the bucket, so it reaches every node.
//!
//! A server looks for it before each removal. One that finds none is removing bodies that were released before the hold
//! was written, which no later snapshot refers to.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use object_store::{ObjectStoreExt, PutPayload};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::{Bucket, Folder, describe};

const NAME: &str = "export-in-progress";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);
/// For an export that was killed. It allows for the bucket's clock to differ from a server's.
const LIFETIME: Duration = Duration::from_secs(300);

pub struct RemovalHold {
    folder: Arc<Folder>,
    runtime: Handle,
    renewer: JoinHandle<()>,
}

impl Bucket {
    pub fn hold_removals(&self) -> Result<RemovalHold, String> {
        self.mark(NAME)?;
        let folder = self.folder.clone();
        let renewer = self.runtime.spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                // If it lapses and a body goes, reading that body fails.
                if let Err(error) = folder.store.put(&folder.path(NAME), PutPayload::new()).await {
                    tracing::warn!("Cannot renew the hold on the bucket's bodies: {}", describe(&error));
                }
            }
        });
        Ok(RemovalHold { folder: self.folder.clone(), runtime: self.runtime.clone(), renewer })
    }
}

impl Drop for RemovalHold {
    fn drop(&mut self) {
        self.renewer.abort();
        _ = self.runtime.block_on(self.folder.store.delete(&self.folder.path(NAME)));
    }
}

/// Any failure means no, because a key that may not list is refused where it would be told that there is none.
pub async fn is_held(folder: &Folder) -> bool {
    let Ok(hold) = folder.store.head(&folder.path(NAME)).await else { return false };
    SystemTime::from(hold.last_modified) + LIFETIME > SystemTime::now()
}
