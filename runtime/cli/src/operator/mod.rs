//! The one API on users' objects, for the `objects` command and the inspector: JSON in, JSON out.
//!
//! It runs on any node, reads the store itself, and asks the owners for the rest. Every call blocks.

mod asking;
mod download;
mod finding;
mod listing;
mod request;
mod usage;

use std::fmt::Display;

use serde_json::{Value, json};
use solid_engine::durability::DurabilityError;
use solid_engine::shard::RestoreTarget;
use solid_engine::shard::operator::{Order, Task, UsageOrder};
use solid_protocol::{NamespaceId, Port};
use solid_storage::quoted_name;

pub use self::download::Download;
use self::request::{PAGE_ENTRIES, RESULT_ROWS, Request, SQL_TIME_MS, Target};
use crate::control::calls;
use crate::server::Server;

/// The built-in object that decodes stored values.
const DECODER: [&str; 2] = ["ValueChecker", "operator"];

#[derive(Debug)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// It may hold stored text.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    Invalid,
    NotFound,
    Failed,
}

impl Refusal {
    fn invalid(message: impl Display) -> Self {
        Self { kind: RefusalKind::Invalid, message: message.to_string() }
    }

    fn not_found(message: impl Display) -> Self {
        Self { kind: RefusalKind::NotFound, message: message.to_string() }
    }

    fn failed(message: impl Display) -> Self {
        Self { kind: RefusalKind::Failed, message: message.to_string() }
    }
}

impl From<DurabilityError> for Refusal {
    fn from(error: DurabilityError) -> Self {
        Self::failed(error)
    }
}

pub fn operate(server: &Server, request: Value) -> Result<Value, Refusal> {
    Operator { server, while_waiting: &|_| {} }.run(request)
}

pub fn download(server: &Server, target: Value) -> Result<Download, Refusal> {
    Operator { server, while_waiting: &|_| {} }.download(target)
}

pub struct Operator<'a> {
    pub server: &'a Server,
    /// Called now and then while an object of this class has not answered.
    pub while_waiting: &'a dyn Fn(NamespaceId),
}

impl Operator<'_> {
    pub fn run(&self, request: Value) -> Result<Value, Refusal> {
        match serde_json::from_value(request).map_err(unreadable)? {
            Request::Classes => self.count_classes(),
            Request::List(listing) => self.list(listing),
            Request::Show(target) => self.show(&self.find(&target)?),
            Request::Tables(target) => self.on_storage(&target, Task::Tables),
            Request::Rows { target, table, offset, limit, order_by, descending } => {
                let (table, direction) = (quoted_name(&table), if descending { " DESC" } else { "" });
                // Without its table, SQLite would take the name of a missing column for a string.
                let order = order_by.map(|column| format!(" ORDER BY {table}.{}{direction}", quoted_name(&column)));
                let (order, offset, limit) =
                    (order.unwrap_or_default(), offset.unwrap_or(0), PAGE_ENTRIES.check(limit)?);
                let sql = format!("SELECT * FROM {table}{order} LIMIT {} OFFSET {offset}", limit + 1);
                let (max_rows, timeout_ms) = (limit as usize, SQL_TIME_MS.check(None)?);
                self.on_storage(&target, Task::Sql { sql, params: Vec::new(), write: false, max_rows, timeout_ms })
            }
            Request::Sql { target, sql, params, write, limit, timeout_ms } => {
                let (max_rows, timeout_ms) = (RESULT_ROWS.check(limit)? as usize, SQL_TIME_MS.check(timeout_ms)?);
                self.on_storage(&target, Task::Sql { sql, params, write, max_rows, timeout_ms })
            }
            Request::Values { target, prefix, cursor, limit } => {
                let (prefix, max_entries) = (prefix.unwrap_or_default(), PAGE_ENTRIES.check(limit)? as usize);
                self.decode_values(self.on_storage(&target, Task::Values { prefix, after: cursor, max_entries })?)
            }
            Request::Usage => self.usage(),
            Request::ObjectUsage(target) => {
                self.ask(self.find(&target)?.address(), &Order::Usage(UsageOrder::OfObject))
            }
            Request::Feed { cursor } => self.feed(cursor),
            Request::ObjectFeed { target, cursor } => self.object_feed(&target, cursor),
            Request::Alarm(target) => self.on_whole(&target, &Order::Storage { facet: 0, task: Task::RunAlarm }),
            Request::Pause(target) => self.on_whole(&target, &Order::Pause).map(|_| json!({ "paused": true })),
            Request::Resume { target, all: false } => {
                self.on_whole(&target, &Order::Resume).map(|_| json!({ "paused": false }))
            }
            Request::Resume { target: Target { class, worker, .. }, all: true } => {
                let class = class.ok_or_else(|| Refusal::invalid("Name the class."))?;
                let answers =
                    self.ask_nodes::<usize>(&Order::ResumeClass(self.class_named(&class, worker.as_deref())?.id))?;
                Ok(json!({ "resumed": answers.all.iter().sum::<usize>(), "warnings": answers.warnings }))
            }
            Request::Evict { target, force } => self.on_whole(&target, &Order::Evict { force }),
            Request::Delete(target) => self.on_whole(&target, &Order::Delete),
            Request::History { target, before, limit } => {
                let order = Order::History { before_ms: before, limit: PAGE_ENTRIES.check(limit)? as usize };
                Ok(json!({ "points": self.on_whole(&target, &order)? }))
            }
            Request::Restore { target, at, bookmark } => {
                let to = at.map(RestoreTarget::TimeMs).xor(bookmark.map(RestoreTarget::Bookmark));
                let to = to.ok_or_else(|| Refusal::invalid("Give either a time or a bookmark."))?;
                self.on_whole(&target, &Order::Restore(to))
            }
        }
    }

    fn on_storage<Answer: serde::de::DeserializeOwned>(&self, target: &Target, task: Task) -> Result<Answer, Refusal> {
        let object = self.find(target)?;
        self.ask(object.address(), &Order::Storage { facet: object.facet_number(target)?, task })
    }

    fn on_whole(&self, target: &Target, order: &Order) -> Result<Value, Refusal> {
        self.ask(self.find_whole(target)?.address(), order)
    }

    fn decode_values(&self, (entries, has_more): (Vec<[String; 2]>, bool)) -> Result<Value, Refusal> {
        let ([class, name], (reply, far_end)) = (DECODER, Port::pair());
        let values_in_hex = Vec::from_iter(entries.iter().map(|[_, value]| value));
        calls::deliver(self.server, calls::message(class, name, "describe", &json!([values_in_hex]), far_end));
        let mut values: Vec<Value> = asking::read_reply(self.wait_for(&reply, self.any_builtin_class())?)?;
        for (value, [key, in_hex]) in values.iter_mut().zip(&entries) {
            (value["key"], value["sizeBytes"]) = (key.as_str().into(), (in_hex.len() / 2).into());
        }
        Ok(json!({ "values": values, "cursor": entries.last().filter(|_| has_more).map(|[key, _]| key) }))
    }
}

fn unreadable(cause: serde_json::Error) -> Refusal {
    Refusal::invalid(format_args!("The request is not valid: {cause}."))
}
