//! Orders about what objects use. None loads an object or waits in its mailbox.

use serde::{Deserialize, Serialize};
use solid_protocol::Port;

use super::answer;
use crate::shard::{ObjectAddress, Shard};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum UsageOrder {
    /// Of the whole node, like `Feed`.
    Overview,
    Feed {
        cursor: Option<String>,
    },
    OfObject,
    ObjectFeed {
        cursor: Option<String>,
    },
}

impl Shard {
    pub(super) fn carry_out_usage_order(&mut self, object: ObjectAddress, order: UsageOrder, reply: Port) {
        let node = self.node.clone();
        match order {
            UsageOrder::Overview => {
                tokio::task::spawn_blocking(move || reply.finish(answer(Ok(node.usage_overview()))));
            }
            UsageOrder::Feed { cursor } => reply.finish(answer(Ok(node.feed(None, cursor.as_deref())))),
            UsageOrder::OfObject => reply.finish(answer(Ok(self.object_usage(&object.key)))),
            UsageOrder::ObjectFeed { cursor } => {
                reply.finish(answer(Ok(node.feed(Some(object.key), cursor.as_deref()))));
            }
        }
    }
}
