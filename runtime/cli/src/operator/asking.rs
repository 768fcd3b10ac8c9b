//! Sends orders to an object's owner or to every node, and waits for the answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use solid_cluster::Owners;
use solid_engine::shard::ObjectAddress;
use solid_engine::shard::operator::{Order, Pending};
use solid_engine::store::NodeId;
use solid_protocol::{Failure, Kind, Message, NamespaceId, ObjectId, ObjectKey, Partition, Port};

use super::{Operator, Refusal};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// While objects are moving, one node may answer twice and another not at all.
const MAX_ROUNDS: usize = 3;

pub struct Answers<Answer> {
    pub all: Vec<Answer>,
    /// One for each node that gave none.
    pub warnings: Vec<String>,
    /// Empty without a cluster.
    pub owners: Owners,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Operator<'_> {
    pub fn ask<Answer: DeserializeOwned>(&self, object: ObjectAddress, order: &Order) -> Result<Answer, Refusal> {
        let class = object.key.namespace;
        self.answer_to(&self.send(object, order), class)
    }

    /// Asks each node that owns any objects.
    pub fn ask_nodes<Answer: DeserializeOwned>(&self, order: &Order) -> Result<Answers<Answer>, Refusal> {
        self.ask_owners(order, |_| true)
    }

    /// Asks the nodes that own a wanted partition. A class that no node runs has no owner, and the store knows it all.
    pub(super) fn ask_owners<Answer: DeserializeOwned>(
        &self,
        order: &Order,
        is_wanted: impl Fn(&Partition) -> bool,
    ) -> Result<Answers<Answer>, Refusal> {
        let Some(cluster) = &self.server.cluster else {
            let answer =
                self.ask(address_in(Partition { namespace: self.any_builtin_class(), first_byte: 0 }), order)?;
            return Ok(Answers { all: vec![answer], warnings: Vec::new(), owners: Owners::new() });
        };
        let (mut owners, mut rounds) = (cluster.owners().map_err(Refusal::failed)?, 0);
        loop {
            let (mut all, mut warnings) = (Vec::new(), Vec::new());
            let send =
                |(node, partition): (NodeId, Partition)| (node, partition, self.send(address_in(partition), order));
            for (node, partition, pending) in Vec::from_iter(self.doors(&owners, &is_wanted).into_iter().map(send)) {
                match self.answer_to(&pending, partition.namespace) {
                    Ok(answer) => all.push(answer),
                    Err(refusal) => warnings.push(format!("Node {} did not answer. {}", node.0, refusal.message)),
                }
            }
            let before = std::mem::replace(&mut owners, cluster.owners().map_err(Refusal::failed)?);
            rounds += 1;
            if before != owners && rounds == MAX_ROUNDS {
                warnings.push("Objects are moving between nodes, so some may be missing or counted twice.".into());
            }
            if before == owners || rounds == MAX_ROUNDS {
                return Ok(Answers { all, warnings, owners });
            }
        }
    }

    /// Only an owner reads an object's pause from the store, so this waits until each paused object has one.
    pub fn wait_for_owners_of_paused(&self) -> Result<(), Refusal> {
        let Some(cluster) = &self.server.cluster else { return Ok(()) };
        let notes = self.server.durability.object_notes()?;
        if notes.is_empty() {
            return Ok(());
        }
        let (owners, classes) = (cluster.owners().map_err(Refusal::failed)?, self.classes()?);
        let noted = notes.iter().map(|note| note.key.partition());
        let unowned =
            noted.filter(|it| !owners.contains_key(it) && classes.iter().any(|class| class.id == it.namespace));
        let ask = |partition| self.ask::<IgnoredAny>(address_in(partition), &Order::Describe(Vec::new())).map(drop);
        BTreeSet::from_iter(unowned).into_iter().try_for_each(ask)
    }

    /// A partition by which to reach each node. A built-in one is best: if its node has died, any other can take it.
    fn doors(&self, owners: &Owners, is_wanted: impl Fn(&Partition) -> bool) -> BTreeMap<NodeId, Partition> {
        let mut doors =
            BTreeMap::from_iter(owners.iter().filter(|(it, _)| is_wanted(it)).map(|(it, node)| (*node, *it)));
        for (partition, node) in owners.iter().filter(|(it, _)| it.namespace == self.any_builtin_class()) {
            doors.entry(*node).and_modify(|door| *door = *partition);
        }
        doors
    }

    pub(super) fn any_builtin_class(&self) -> NamespaceId {
        NamespaceId(self.server.shared.builtin_namespaces[0].id)
    }

    pub(super) fn send(&self, object: ObjectAddress, order: &Order) -> Pending {
        let (call, pending) = order.to_call(object);
        self.server.node.call_object(call);
        pending
    }

    pub(super) fn answer_to<Answer: DeserializeOwned>(
        &self,
        pending: &Pending,
        class: NamespaceId,
    ) -> Result<Answer, Refusal> {
        let (reply, receipt) = (self.wait_for(&pending.reply, class)?, self.wait_for(&pending.side, class)?);
        if receipt.kind == Kind::Closed && reply.head == Failure::disconnected().description {
            return Err(Refusal::failed(
                "The node runs an older release, which takes no commands on objects. Upgrade it.",
            ));
        }
        read_reply(reply)
    }

    pub(super) fn wait_for(&self, port: &Port, class: NamespaceId) -> Result<Message, Refusal> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let receive = || port.poll_receive(&mut Context::from_waker(&waker));
        let mut polled = receive();
        loop {
            if let Poll::Ready(message) = polled {
                return Ok(message);
            }
            thread::park_timeout(CHECK_INTERVAL);
            polled = receive();
            if polled.is_pending() {
                if self.server.host.is_stopping() {
                    return Err(Refusal::failed("The server is stopping. The command may have taken effect."));
                }
                (self.while_waiting)(class);
            }
        }
    }
}

fn address_in(Partition { namespace, first_byte }: Partition) -> ObjectAddress {
    ObjectAddress { key: ObjectKey::new(namespace, ObjectId([first_byte; 32])), name: None }
}

pub(super) fn read_reply<Answer: DeserializeOwned>(reply: Message) -> Result<Answer, Refusal> {
    if reply.kind == Kind::Return {
        return serde_json::from_slice(reply.body.as_bytes()).map_err(Refusal::failed);
    }
    Err(Refusal::failed(crate::control::calls::cause_of(reply)))
}
