//! The operator's API, in a running server through its control socket, or else in this process.

use std::sync::Arc;

use serde_json::Value;
use solid_engine::shard::refuse;
use solid_peer::Link;
use solid_protocol::{Failure, Kind, Message, Payload, Port};

use super::{Control, Engine, Way, calls};
use crate::operator::{self, Download, Operator, Refusal};
use crate::output::Problem;
use crate::server::Server;
use crate::table::printable;

const OPERATE: &str = "operate 1";
const DOWNLOAD: &str = "download 1";
pub const HEADS: [&str; 2] = [OPERATE, DOWNLOAD];

impl Control {
    pub fn operate(&self, request: Value) -> Result<Value, Problem> {
        match &self.way {
            Way::Socket(link) => calls::outcome(self.ask(link, OPERATE, &request)),
            Way::InProcess(engine) => in_process(engine, |operator| operator.run(request)),
        }
    }

    pub fn download(&self, target: Value) -> Result<Download, Problem> {
        match &self.way {
            Way::Socket(link) => {
                let mut reply = self.ask(link, DOWNLOAD, &target);
                let stream = reply.ports.pop().unwrap_or_else(|| Port::pair().0);
                Ok(Download::new(calls::outcome(reply)?, stream))
            }
            Way::InProcess(engine) => in_process(engine, |operator| operator.download(target)),
        }
    }

    fn ask(&self, link: &Link, head: &str, request: &Value) -> Message {
        let (reply, far_end) = Port::pair();
        let (body, ports) = (Payload::Text(request.to_string()), [far_end].into_iter().collect());
        link.send(&[], Some(Message { head: head.into(), body, ports, ..Message::new(Kind::Call) }));
        self.wait_for(&reply)
    }
}

fn in_process<T>(engine: &Engine, run: impl FnOnce(Operator) -> Result<T, Refusal>) -> Result<T, Problem> {
    let operator =
        Operator { server: &engine.server, while_waiting: &|class| engine.offer_orphaned_classes(Some(class)) };
    operator
        .wait_for_owners_of_paused()
        .and_then(|()| run(operator))
        .map_err(|refusal| Problem::new(printable(&refusal.message)))
}

/// The server's side, on a thread of its own. If there is none to be had, the reply's port closes.
pub fn serve(server: Arc<Server>, mut call: Message) {
    if server.host.is_stopping() {
        return refuse(call, Failure::error(calls::STOPPING));
    }
    let Some(reply) = call.ports.pop() else { return };
    let result = |json: Value| Message { body: Payload::Text(json.to_string()), ..Message::new(Kind::Return) };
    _ = std::thread::Builder::new().name("operator".into()).spawn(move || {
        let request = serde_json::from_slice(call.body.as_bytes()).unwrap_or_default();
        let outcome = if call.head == DOWNLOAD {
            operator::download(&server, request).map(|download| {
                let size = result(download.size_bytes.into());
                Message { ports: [download.into_stream()].into_iter().collect(), ..size }
            })
        } else {
            operator::operate(&server, request).map(result)
        };
        reply.finish(outcome.unwrap_or_else(|refusal| Failure::error(refusal.message).into()));
    });
}
