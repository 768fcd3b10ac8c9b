//! Whether an object is awake, and what keeps it so. It is worked out when asked, from what the shard holds anyway.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use solid_protocol::ObjectKey;

use crate::clock;
use crate::shard::handles::{Resource, Slot};
use crate::shard::instance::{Instance, Letter};
use crate::shard::usage::Pause;
use crate::shard::{ContextId, Purpose, Shard};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Presence {
    /// Hibernatable ones.
    pub sockets: usize,
    pub paused: Option<Pause>,
    #[serde(rename = "crashLoop")]
    pub is_in_crash_loop: bool,
    /// Never empty.
    pub awake: Option<Vec<Why>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Why {
    pub reason: Reason,
    pub count: usize,
    /// When the next timer is due, or an idle object leaves, in milliseconds since the epoch.
    pub at: Option<i64>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    CriticalSection,
    Calls,
    Queued,
    Alarm,
    SocketHandlers,
    Timers,
    Requests,
    Connections,
    WebSockets,
    Streams,
    Stubs,
    Writes,
    Facets,
    Idle,
}

impl Presence {
    /// Such an object exists for an operator, even if it has stored nothing.
    pub fn is_held(&self) -> bool {
        self.paused.is_some() || self.is_in_crash_loop
    }
}

impl Reason {
    fn of(slot: &Slot) -> Self {
        match (&slot.resource, slot.purpose) {
            (Resource::Port(_), _) if slot.is_reply => Self::Calls,
            (Resource::Port(_), Purpose::Request) => Self::Requests,
            (Resource::Port(_), Purpose::Connection) => Self::Connections,
            (Resource::Port(_), Purpose::WebSocket) => Self::WebSockets,
            (Resource::Port(_), Purpose::Stream) => Self::Streams,
            (Resource::Port(_), Purpose::Stub) => Self::Stubs,
            _ => Self::Timers,
        }
    }

    fn text(self, count: usize, wait_s: Option<u64>) -> String {
        let s = if count == 1 { "" } else { "s" };
        match (self, wait_s) {
            (Self::CriticalSection, _) => "in a critical section".into(),
            (Self::Calls, _) => format!("{count} call{s} under way"),
            (Self::Queued, _) => format!("{count} event{s} waiting"),
            (Self::Alarm, _) => "its alarm is running".into(),
            (Self::SocketHandlers, _) => format!("{count} WebSocket handler{s} running"),
            (Self::Timers, Some(wait_s)) => format!("{count} timer{s}, next due in {wait_s} s"),
            (Self::Timers, None) => format!("{count} timer{s}"),
            (Self::Requests, _) => format!("{count} outbound request{s}"),
            (Self::Connections, _) => format!("{count} TCP socket{s}"),
            (Self::WebSockets, _) => format!("{count} WebSocket{s} that cannot hibernate"),
            (Self::Streams, _) => format!("{count} open stream{s}"),
            (Self::Stubs, _) => format!("{count} RPC stub{s} held by others"),
            (Self::Writes, _) => "writes being stored".into(),
            (Self::Facets, _) => format!("{count} busy facet{s}"),
            (Self::Idle, _) => format!("idle, leaving in {} s", wait_s.unwrap_or(0)),
        }
    }
}

impl Instance {
    /// False for one that is in memory only for an operator.
    pub(super) fn is_awake(&self) -> bool {
        self.constructed || self.count_queued() > 0
    }

    fn count_queued(&self) -> usize {
        self.mailbox.waiting().filter(|letter| !matches!(letter, Letter::Operator(_))).count()
    }
}

impl Shard {
    pub(super) fn presence_of(&self, key: &ObjectKey) -> Presence {
        Presence {
            sockets: self.hibernation.sockets_of(key).map_or(0, |(_, count)| count),
            paused: self.pause_of(key).cloned(),
            is_in_crash_loop: self.is_backing_off(key),
            awake: self.objects.get(key).and_then(|id| self.why_awake(*id)),
        }
    }

    fn why_awake(&self, id: ContextId) -> Option<Vec<Why>> {
        let context = self.contexts.get(&id)?;
        let instance = context.instance.as_deref().filter(|instance| instance.is_awake())?;
        let pinning = || context.handles.iter().filter_map(|handle| self.slots.get(handle)).filter(|slot| slot.pins);
        let facets = instance.facets.iter().filter_map(|key| self.objects.get(key));
        let mut counts = BTreeMap::from([
            (Reason::CriticalSection, instance.mailbox.has_section().into()),
            (Reason::Queued, instance.count_queued()),
            (Reason::Alarm, instance.alarm.is_some().into()),
            (Reason::SocketHandlers, context.pins.saturating_sub(pinning().count())),
            (Reason::Writes, (!instance.output.is_idle()).into()),
            (Reason::Facets, facets.filter(|id| self.idle_since(**id).is_none()).count()),
        ]);
        pinning().for_each(|slot| *counts.entry(Reason::of(slot)).or_default() += 1);
        counts.retain(|_, count| *count > 0);
        if counts.is_empty() {
            counts.insert(Reason::Idle, 1);
        }
        let timers =
            || pinning().filter_map(|slot| if let Resource::Timer(due) = slot.resource { Some(due) } else { None });
        let (now, now_ms) = (clock::now(), clock::now_ms());
        let why = |(reason, count): (Reason, usize)| {
            let due: Option<Instant> = match reason {
                Reason::Timers => timers().min(),
                Reason::Idle => {
                    self.idle_since(id).unwrap_or(instance.last_active).checked_add(self.node.limits.idle_time)
                }
                _ => None,
            };
            let wait_ms = due.map(|due| due.saturating_duration_since(now).as_millis() as u64);
            let text = reason.text(count, wait_ms.map(|wait_ms| wait_ms.div_ceil(1000)));
            Why { reason, count, at: wait_ms.map(|wait_ms| now_ms + wait_ms as i64), text }
        };
        Some(counts.into_iter().map(why).collect())
    }
}
