//! The owner's side of what an operator does to objects from outside: looking, SQL, and actions such as deleting.
//!
//! No order runs Workers code. Looking neither starts an object nor keeps one in memory.

mod cells;
mod download;
mod letter;
mod order;
mod presence;
mod reading;
mod survey;
mod usage;

use serde::Serialize;
use solid_protocol::{Failure, Kind, Message, Payload};

pub use self::cells::Cell;
pub(super) use self::letter::{OperatorLetter, reset_because};
pub use self::order::{Order, Pending, Task};
pub use self::presence::{Presence, Reason, Why};
pub use self::survey::{ClassTotals, Sighting};
pub use self::usage::UsageOrder;
use super::{ObjectCall, Shard};

fn answer(outcome: Result<impl Serialize, Failure>) -> Message {
    match outcome.and_then(|result| serde_json::to_string(&result).map_err(Failure::error)) {
        Ok(json) => Message { body: Payload::Text(json), ..Message::new(Kind::Return) },
        Err(failure) => failure.into(),
    }
}

impl Shard {
    pub(super) fn receive_order(&mut self, ObjectCall { mut object, message, .. }: ObjectCall) {
        let Ok([reply, side]) = message.ports.into_inner() else { return };
        side.send(Message::new(Kind::Return));
        object.key.facet = 0;
        match serde_json::from_slice(message.body.as_bytes()) {
            Ok(Order::Evict { force }) => reply.finish(answer(self.evict_on_order(&object.key, force))),
            Ok(Order::Delete) => {
                let done = self.answer_change(&object.key, reply);
                self.delete_object(object, done);
            }
            Ok(Order::Restore(target)) => {
                let done = self.answer_change(&object.key, reply);
                self.restore_object(object, target, done);
            }
            Ok(Order::History { before_ms, limit }) => {
                self.restore_points(object.key, before_ms, limit, |points| reply.finish(answer(points)));
            }
            Ok(Order::Pause) => self.pause(object, |outcome| reply.finish(answer(outcome.map_err(Failure::error)))),
            Ok(Order::Resume) => {
                self.resume(object.key, |outcome| reply.finish(answer(outcome.map_err(Failure::error))))
            }
            Ok(Order::Storage { facet, task }) => {
                object.key.facet = facet;
                self.post_operator_letter(object, OperatorLetter { task, reply, side });
            }
            Ok(Order::Usage(order)) => self.carry_out_usage_order(object, order, reply),
            Ok(order) => {
                let node = self.node.clone();
                tokio::task::spawn_local(async move { reply.finish(node.answer_order(order).await) });
            }
            Err(_) => {
                reply.finish(Failure::error("The node that was asked runs an older release, which cannot do this."))
            }
        }
    }
}
