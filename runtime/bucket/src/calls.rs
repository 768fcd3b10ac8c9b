//! What js-api/src/bodies/builtin/bucket.ts asks for. `head` is a verb and its words, and the first port takes the reply.
//!
//! | `head` | Also | Does |
//! |---|---|---|
//! | `put NAME` | The bytes in `body` | Replies once the bucket has them |
//! | `get NAME START END` | A second port | Streams that range to it |
//! | `delete NAME...` | | Replies once they are gone, or never were there. The `code` is 1 if an export has kept them |

use std::ops::Range;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectStore, ObjectStoreExt};
use solid_protocol::{Failure, Kind, Message, StreamSender};

use crate::{Folder, describe, removal_hold};

const HELD: u32 = 1;

pub async fn serve(folder: Arc<Folder>, Message { head, body, ports, .. }: Message) {
    let mut ports = ports.into_iter();
    let Some(reply) = ports.next() else { return };
    match (&head.split(' ').collect::<Vec<_>>()[..], ports.next()) {
        (["put", name], _) => {
            let put = async { folder.store.put(&folder.path(name), body.into_bytes().into()).await.map(drop) };
            // An upload that outlived its owner could land after its own removal.
            tokio::select! {
                outcome = put => reply.finish(last_word(outcome, Kind::Return)),
                _ = reply.receive() => {}
            }
        }
        (["get", name, start, end], Some(port)) => {
            let (Ok(start), Ok(end)) = (start.parse(), end.parse()) else { return };
            drop(reply);
            let mut sender = StreamSender::new(port);
            let outcome = send_range(&folder, &folder.path(name), start..end, &mut sender).await;
            sender.finish(last_word(outcome, Kind::End));
        }
        (["delete", ..], _) if removal_hold::is_held(&folder).await => {
            reply.finish(Message { code: HELD, ..Message::new(Kind::Return) })
        }
        (["delete", names @ ..], _) => reply.finish(last_word(delete(&folder, names).await, Kind::Return)),
        _ => {}
    }
}

/// The cause names the endpoint, so it goes to the log and not to Workers code.
fn last_word(outcome: Result<(), Error>, success: Kind) -> Message {
    let Err(error) = outcome else { return Message::new(success) };
    tracing::error!("The bucket for large bodies failed: {}", describe(&error));
    Failure::error("The bucket for large bodies failed. The server's log has the cause.")
        .with(Failure::RETRYABLE)
        .into()
}

async fn delete(folder: &Folder, names: &[&str]) -> Result<(), Error> {
    let paths: Vec<_> = names.iter().map(|name| Ok(folder.path(name))).collect();
    let mut outcomes = folder.store.delete_stream(stream::iter(paths).boxed());
    while let Some(outcome) = outcomes.next().await {
        if let Err(error) = outcome
            && !matches!(error, Error::NotFound { .. })
        {
            return Err(error);
        }
    }
    Ok(())
}

/// A slow reader can outlast a request, so one that has brought any bytes is followed by another for the rest.
async fn send_range(
    folder: &Folder,
    path: &Path,
    mut range: Range<u64>,
    sender: &mut StreamSender,
) -> Result<(), Error> {
    loop {
        let start = range.start;
        let mut parts =
            folder.store.get_opts(path, GetOptions::new().with_range(Some(range.clone()))).await?.into_stream();
        loop {
            let part = match parts.next().await {
                None => return Ok(()),
                Some(Err(error)) if range.start == start => return Err(error),
                Some(Err(_)) if range.is_empty() => return Ok(()),
                Some(Err(_)) => break,
                Some(Ok(part)) => part,
            };
            range.start += part.len() as u64;
            if !sender.wait_for_credit().await {
                return Ok(());
            }
            sender.send(part);
        }
    }
}
