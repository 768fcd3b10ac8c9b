//! Extents of large bodies in an S3-compatible bucket. Each is one object, written by one request, so an interrupted
//! upload leaves nothing that a delete cannot remove. js-api/src/bodies decides what is kept.

mod calls;
mod removal_hold;
mod settings;

use std::io::ErrorKind;
use std::sync::Arc;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use solid_protocol::Message;
use tokio::runtime::Handle;

pub use self::removal_hold::RemovalHold;

/// Its errors are for people, and hold no secret.
pub struct Bucket {
    /// `s3://bucket/prefix`.
    pub url: String,
    folder: Arc<Folder>,
    runtime: Handle,
}

struct Folder {
    store: AmazonS3,
    prefix: Path,
}

impl Folder {
    fn path(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }
}

impl Bucket {
    /// Takes the endpoint, region and credentials from the `AWS_*` variables. It makes no request yet.
    pub fn open(url: &str) -> Result<Self, String> {
        let (builder, prefix) = settings::configure(AmazonS3Builder::from_env(), url)?;
        let store = builder.build().map_err(|error| describe(&error))?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|it| it.to_string())?;
        let handle = runtime.handle().clone();
        let run = move || runtime.block_on(std::future::pending::<()>());
        std::thread::Builder::new().name("bucket".into()).spawn(run).map_err(|it| it.to_string())?;
        Ok(Self { url: url.to_owned(), folder: Arc::new(Folder { store, prefix }), runtime: handle })
    }

    /// Writes an empty object, by which the place can be recognized under any address.
    pub fn mark(&self, name: &str) -> Result<(), String> {
        let written = self.runtime.block_on(self.folder.store.put(&self.folder.path(name), PutPayload::new()));
        written.map(drop).map_err(|error| describe(&error))
    }

    pub fn has_mark(&self, name: &str) -> Result<bool, String> {
        match self.runtime.block_on(self.folder.store.get(&self.folder.path(name))) {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(describe(&error)),
        }
    }

    /// One extent, which is a few megabytes at most.
    pub fn read(&self, name: &str) -> Result<bytes::Bytes, String> {
        let read = async { self.folder.store.get(&self.folder.path(name)).await?.bytes().await };
        self.runtime.block_on(read).map_err(|error| describe(&error))
    }

    /// Returns at once. See [`calls`].
    pub fn call(&self, call: Message) {
        self.runtime.spawn(calls::serve(self.folder.clone(), call));
    }
}

fn describe(error: &object_store::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let root = causes.last().and_then(|root| root.downcast_ref::<std::io::Error>()).map(std::io::Error::kind);
    let text = without_reply(&error.to_string());
    root.filter(|kind| *kind != ErrorKind::Other).map_or_else(|| text.clone(), |kind| format!("{text} ({kind})"))
}

/// A server's reply may quote the request, session token and all, so only its code is kept.
fn without_reply(text: &str) -> String {
    let Some((ours, reply)) = text.split_once('<') else { return text.to_owned() };
    let code = reply.split_once("Code>").and_then(|(_, rest)| rest.split_once('<')).map_or("", |(code, _)| code);
    format!("{ours}{code}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reply_is_cut_down_to_its_code() {
        let text = "403 Forbidden: <?xml?><Error><Code>Denied</Code><Request>x-amz-security-token:T</Request></Error>";
        assert_eq!(super::without_reply(text), "403 Forbidden: Denied");
    }
}
