//! Says in words what a shuffle did during a test, for when the test fails.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use solid_protocol::{Kind, Message, NamespaceId};

use crate::shard::guest::Program;
use crate::shard::handles::Resource;
use crate::shard::inbox::Mail;
use crate::shard::{ContextId, ObjectAddress, Shard};

/// The latest are nearest to the failure.
const KEPT_NOTES: usize = 12;
const SHOWN_CHARACTERS: usize = 60;

pub(super) struct Notes {
    class_names: FxHashMap<NamespaceId, String>,
    latest: VecDeque<String>,
    dropped: usize,
}

fn shortened(text: &str) -> String {
    text.chars().take(SHOWN_CHARACTERS).collect()
}

fn call(message: &Message) -> String {
    match message.kind {
        Kind::Request => shortened(&message.head.split('\n').take(2).collect::<Vec<_>>().join(" ")),
        // The path of an RPC method (js-api/src/rpc/wire.ts).
        _ => message.head.strip_suffix('\0').map_or("a call".into(), |path| shortened(&path.replace('\0', ".")) + "()"),
    }
}

impl Notes {
    pub fn new(class_names: FxHashMap<NamespaceId, String>) -> Self {
        Self { class_names, latest: VecDeque::new(), dropped: 0 }
    }

    pub fn add(&mut self, note: String) {
        if self.latest.len() == KEPT_NOTES {
            self.latest.pop_front();
            self.dropped += 1;
        }
        self.latest.push_back(note);
    }

    pub fn add_delay(&mut self, what: &str, late_ms: Option<u64>) {
        self.add(match late_ms {
            None | Some(0) => format!("let others overtake {what}"),
            Some(late_ms) => format!("delayed {what} by {late_ms} ms"),
        });
    }

    pub fn take(&mut self) -> Vec<String> {
        let dropped = std::mem::take(&mut self.dropped);
        (dropped > 0).then(|| format!("({dropped} earlier)")).into_iter().chain(self.latest.drain(..)).collect()
    }

    pub fn object(&self, ObjectAddress { key, name }: &ObjectAddress) -> String {
        let class = self.class_names.get(&key.namespace).map_or("an object", String::as_str);
        match name {
            Some(name) => format!("{class} {:?}", shortened(name)),
            None => format!("{class} {}", &key.id.to_string()[..8]),
        }
    }

    pub fn mail(&self, shard: &Shard, mail: &Mail, tests: ContextId) -> String {
        let slot = match mail {
            Mail::ObjectCall(it) if shard.program_of(&it.object.key) == Program::Builtin => {
                return format!("a call to {}", self.object(&it.object));
            }
            Mail::ObjectCall(it) => return format!("{} to {}", call(&it.message), self.object(&it.object)),
            Mail::WorkerCall { message, .. } => return format!("{} to the Worker", call(message)),
            Mail::Ring(handle) if shard.hibernation.holds(*handle) => return "a WebSocket message to an object".into(),
            Mail::Ring(handle) => shard.slots.get(handle),
            _ => None,
        };
        let Some(slot) = slot else { return "a cancelled event".into() };
        let receiver = match shard.contexts.get(&slot.context).and_then(|context| context.instance.as_ref()) {
            Some(instance) => self.object(&instance.address),
            None if slot.context == tests => "the test".into(),
            None => "the Worker".into(),
        };
        let Resource::Port(port) = &slot.resource else { return format!("a timer of {receiver}") };
        let what = match port.next_kind() {
            Some(Kind::Response | Kind::Return | Kind::Throw) => "a reply",
            Some(Kind::Call) => "a call on an RPC stub",
            Some(Kind::Data | Kind::End) => "a part of a stream",
            Some(Kind::SocketText | Kind::SocketBinary | Kind::SocketClose) => "a WebSocket message",
            _ => "a message",
        };
        format!("{what} to {receiver}")
    }
}
