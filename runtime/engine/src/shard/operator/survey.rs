//! Orders that a node answers as a whole, from its threads and its journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use solid_protocol::{Failure, Message, NamespaceId, ObjectKey};
use tokio::sync::oneshot;

use super::{Order, Presence, answer};
use crate::durability::Summary;
use crate::shard::inbox::Mail;
use crate::shard::{Node, ObjectAddress, Shard};
use crate::store::Search;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ClassTotals {
    /// Beyond what the store counts, like `pages`.
    pub objects: i64,
    pub pages: i64,
    pub awake: usize,
    pub sockets: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub key: ObjectKey,
    /// As its caller gave it.
    pub name: Option<String>,
    /// `None` if the store has it.
    pub summary: Option<Summary>,
    pub presence: Presence,
}

impl Node {
    pub(super) async fn answer_order(self: Arc<Self>, order: Order) -> Message {
        match order {
            Order::Count => answer(Ok(self.count_objects().await)),
            Order::Find { search, only_awake } => answer(Ok(self.find_objects(search, only_awake).await)),
            Order::ResumeClass(class) => {
                let resumed =
                    tokio::task::spawn_blocking(move || self.resume_class(class).map_err(Failure::error)).await;
                answer(resumed.map_err(Failure::error).flatten())
            }
            Order::Describe(keys) => answer(Ok(self.describe_objects(keys).await)),
            _ => Failure::error("This order is for a shard.").into(),
        }
    }

    /// Each thread answers between two turns.
    pub async fn ask_shards<T: Send + 'static>(
        &self,
        ask: impl Fn(&mut Shard) -> T + Clone + Send + 'static,
    ) -> Vec<T> {
        let (mut pending, mut answers) = (Vec::new(), Vec::new());
        for inbox in &self.inboxes {
            let ((answer, answered), ask) = (oneshot::channel(), ask.clone());
            inbox.post(Mail::Errand(Box::new(move |shard| _ = answer.send(ask(shard)))));
            pending.push(answered);
        }
        for answered in pending {
            answers.extend(answered.await.ok());
        }
        answers
    }

    async fn count_objects(&self) -> Vec<(NamespaceId, ClassTotals)> {
        let count = |shard: &mut Shard| {
            let awake = shard.awake_objects().filter(|it| it.key.facet == 0).map(|it| (it.key.namespace, 1, 0));
            Vec::from_iter(awake.chain(shard.connected_objects().map(|(it, sockets)| (it.key.namespace, 0, sockets))))
        };
        let mut classes = BTreeMap::<_, ClassTotals>::new();
        for (namespace, awake, sockets) in self.ask_shards(count).await.into_iter().flatten() {
            let totals = classes.entry(namespace).or_default();
            (totals.awake, totals.sockets) = (totals.awake + awake, totals.sockets + sockets);
        }
        self.durability.count_recent(|namespace, objects, pages| {
            let totals = classes.entry(namespace).or_default();
            (totals.objects, totals.pages) = (totals.objects + objects, totals.pages + pages);
        });
        classes.into_iter().collect()
    }

    async fn find_objects(&self, search: Search, only_awake: bool) -> Vec<ObjectKey> {
        let wanted = search.clone();
        let find = move |shard: &mut Shard| {
            let is_wanted = |ObjectAddress { key, name }: &&ObjectAddress| match name {
                Some(name) => wanted.matches(key, Some(name)),
                // It was called by its id, and may have stored its name earlier.
                None => {
                    wanted.matches(key, shard.node.durability.recent_summary(key).and_then(|it| it.name).as_deref())
                }
            };
            let connected = shard.connected_objects().filter(|_| !only_awake).map(|(address, _)| address);
            let roots = shard.awake_objects().chain(connected).filter(|it| it.key.facet == 0 && wanted.covers(&it.key));
            Vec::from_iter(roots.filter(is_wanted).map(|address| address.key))
        };
        let mut keys = self.ask_shards(find).await.concat();
        if !only_awake {
            keys.extend(self.durability.find_recent(&search));
        }
        // An object can be awake, connected and in the journal.
        let enough = 3 * search.limit as usize;
        if keys.len() > enough {
            keys.select_nth_unstable(enough);
            keys.truncate(enough);
        }
        keys
    }

    async fn describe_objects(&self, keys: Vec<ObjectKey>) -> Vec<Sighting> {
        let keys = Arc::new(keys);
        let describe = move |shard: &mut Shard| {
            let is_here = |key: &&ObjectKey| Arc::ptr_eq(shard.node.inbox(shard.node.home_of(key)), &shard.inbox);
            Vec::from_iter(keys.iter().filter(is_here).filter_map(|key| shard.sight(*key)))
        };
        self.ask_shards(describe).await.concat()
    }
}

impl Shard {
    fn awake_objects(&self) -> impl Iterator<Item = &ObjectAddress> {
        let instances = self.contexts.values().filter_map(|context| context.instance.as_deref());
        instances.filter(|instance| instance.is_awake()).map(|instance| &instance.address)
    }

    fn connected_objects(&self) -> impl Iterator<Item = (&ObjectAddress, usize)> {
        self.hibernation.connected_objects().filter_map(|key| self.hibernation.sockets_of(key))
    }

    fn sight(&self, key: ObjectKey) -> Option<Sighting> {
        let instance = self.objects.get(&key).and_then(|id| self.contexts.get(id)?.instance.as_deref());
        let address = instance.map(|it| &it.address).or_else(|| Some(self.hibernation.sockets_of(&key)?.0));
        let (summary, presence) = (self.node.durability.recent_summary(&key), self.presence_of(&key));
        let name = address.and_then(|address| address.name.as_deref()).map(Into::into);
        (address.is_some() || summary.is_some() || presence.is_held()).then_some(Sighting {
            key,
            name,
            summary,
            presence,
        })
    }
}
