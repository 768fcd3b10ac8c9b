//! Counts and live events, of one object or gathered from every node.

use serde::Serialize;
use serde_json::{Value, json};
use solid_engine::shard::operator::{Order, UsageOrder};
use solid_engine::shard::usage::{Feed, Overview};

use super::asking::Answers;
use super::request::Target;
use super::{Operator, Refusal};

fn with_warnings(result: impl Serialize, warnings: Vec<String>) -> Value {
    let mut result = json!(result);
    result["warnings"] = warnings.into();
    result
}

impl Operator<'_> {
    pub(super) fn usage(&self) -> Result<Value, Refusal> {
        let Answers { all, warnings, .. } = self.ask_nodes(&Order::Usage(UsageOrder::Overview))?;
        let mut merged = Overview::default();
        all.into_iter().for_each(|overview| merged.merge(overview));
        Ok(with_warnings(merged, warnings))
    }

    pub(super) fn feed(&self, cursor: Option<String>) -> Result<Value, Refusal> {
        let Answers { all, warnings, .. } = self.ask_nodes(&Order::Usage(UsageOrder::Feed { cursor }))?;
        let mut merged = Feed::default();
        all.into_iter().for_each(|feed| merged.merge(feed));
        Ok(with_warnings(self.with_source_places(merged), warnings))
    }

    pub(super) fn object_feed(&self, target: &Target, cursor: Option<String>) -> Result<Value, Refusal> {
        let feed = self.ask(self.find(target)?.address(), &Order::Usage(UsageOrder::ObjectFeed { cursor }))?;
        Ok(json!(self.with_source_places(feed)))
    }

    /// Stack traces read as they do in the log.
    fn with_source_places(&self, mut feed: Feed) -> Feed {
        for event in feed.events.iter_mut().filter(|event| event.level.is_some()) {
            event.text = self.server.sources.rewrite(&event.text);
        }
        feed
    }
}
