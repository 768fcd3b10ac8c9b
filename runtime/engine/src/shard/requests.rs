//! The life of a call to the Worker. JavaScript ends it, unless it is aborted or has hung.

use solid_protocol::{Failure, Kind, Message};

use super::guest::{Program, Turn};
use super::runaways::Running;
use super::test_controls::STALLED_LOOKS_IN_TESTS;
use super::{ContextId, Event, Handle, Shard};

const HUNG: &str = "The Workers runtime canceled this request because it detected that your Worker's code had hung and \
    would never generate a response. Refer to: https://developers.cloudflare.com/workers/observability/errors/";

pub(super) struct Request {
    reply: Handle,
    /// At how many looks in a row it was waiting for nothing.
    stalled_looks: u8,
}

impl Shard {
    pub(super) fn begin_request(&mut self, worker: usize, entrypoint: String, depth: u16, message: Message) -> Turn {
        let context = self.begin_context(Program::Worker(worker), None);
        self.running = Running::new(context, depth);
        let call = self.adopt(context, message, true);
        self.requests.insert(context, Request { reply: call.first_port, stalled_looks: 0 });
        Turn { guest: self.contexts[&context].guest, event: Event::Request { context, entrypoint, call } }
    }

    /// Closes its ports and cancels its timers.
    pub fn end_request(&mut self, id: ContextId) {
        if self.requests.remove(&id).is_some()
            && let Some(context) = self.contexts.remove(&id)
        {
            context.handles.into_iter().for_each(|handle| drop(self.remove_slot(handle)));
        }
    }

    /// Ends it, and tells everyone who is waiting on it why.
    pub fn abort_request(&mut self, id: ContextId, cause: &Failure) {
        let handles = self.contexts.get(&id).map(|context| context.handles.clone()).unwrap_or_default();
        self.take_ports(handles).into_iter().for_each(|port| port.finish(cause.clone()));
        self.end_request(id);
    }

    /// A request that awaits no port and no timer can only be woken by another request. It gets one more interval for
    /// that, where workerd gives it none.
    pub(super) fn cancel_hung_requests(&mut self) {
        let patience_looks = if self.test_controls.is_some() { STALLED_LOOKS_IN_TESTS } else { 1 };
        let mut hung = Vec::new();
        for (id, request) in &mut self.requests {
            let owes_reply = self.slots.contains_key(&request.reply);
            let stalled = self.contexts[id].pins <= usize::from(owes_reply);
            request.stalled_looks = if stalled { request.stalled_looks + 1 } else { 0 };
            if request.stalled_looks > patience_looks {
                hung.push((*id, owes_reply.then_some(request.reply)));
            }
        }
        for (id, reply) in hung {
            let guest = self.contexts[&id].guest;
            self.abort_request(id, &Failure::error(HUNG));
            if let Some(port) = reply {
                tracing::error!(target: "worker", "{HUNG}");
                let message = self.adopt(id, Message { last: true, ..Message::new(Kind::Closed) }, false);
                self.notices.push_back(Turn { guest, event: Event::Message { port, message } });
            }
        }
    }
}
