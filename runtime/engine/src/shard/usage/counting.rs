//! Where the scheduler says what objects do.

use std::sync::Arc;
use std::time::Instant;

use solid_protocol::{Failure, Kind, ObjectKey};
use solid_storage::RowTotals;

use super::{Counts, FeedKind, LogLevel, Usage, root_of};
use crate::shard::{Delivery, Event, Shard};

/// `Operation.Deliver` in js-api/src/rpc/wire.ts. Its `head` is the sender.
pub(super) const DURABLE_SEND: u32 = 4;

impl Usage {
    #[inline]
    fn count(&mut self, key: ObjectKey, name: Option<&Arc<str>>, more: Counts) {
        self.ledger.add(key, name, &more);
        self.budgets.spend(key, &more, self.now_ms);
    }

    /// Charges the turns since the last lap.
    pub(in crate::shard) fn lap(&mut self, now: Instant) {
        let Self { stopwatch, ledger, budgets, now_ms, .. } = self;
        stopwatch.lap(now, |object, cpu_us| {
            let Some(key) = object else { return ledger.workers.cpu_us += cpu_us };
            let more = Counts { cpu_us, ..Counts::default() };
            ledger.add(key, None, &more);
            budgets.spend(key, &more, *now_ms);
        });
    }

    /// For before the thread may wait.
    pub(in crate::shard) fn finish_lap(&mut self) {
        if self.stopwatch.has_turns() {
            self.lap(Instant::now());
        }
    }
}

fn is_own_send(call: &Delivery, key: &ObjectKey) -> bool {
    call.kind == Kind::Call && call.code == DURABLE_SEND && call.head == format!("{}/{}", key.namespace.0, key.id)
}

fn kind_of(event: &Event, key: &ObjectKey) -> Option<FeedKind> {
    match event {
        Event::Start { .. } => Some(FeedKind::Start),
        Event::Call { call, .. } if is_own_send(call, key) => Some(FeedKind::Wake),
        Event::Call { .. } => Some(FeedKind::Call),
        Event::Alarm { .. } => Some(FeedKind::Alarm),
        Event::MailboxWake { .. } => Some(FeedKind::Wake),
        Event::Socket { message, .. } | Event::Message { message, .. } => match message.kind {
            Kind::SocketText | Kind::SocketBinary => Some(FeedKind::Socket),
            Kind::Call => Some(FeedKind::Call),
            _ => None,
        },
        _ => None,
    }
}

/// It leaves out query strings, arguments and the contents of messages, which may be secret.
fn describe(event: &Event) -> String {
    let message = match event {
        Event::Call { call: message, .. } | Event::Socket { message, .. } | Event::Message { message, .. } => message,
        Event::Alarm { retry_count: retry @ 1.., .. } => return format!("retry {retry}"),
        _ => return String::new(),
    };
    match message.kind {
        Kind::Request => {
            let mut fields = message.head.split('\n');
            let (method, url) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
            let path = url.split(['?', '#']).next().and_then(|url| url.splitn(4, '/').nth(3));
            format!("{method} /{}", path.unwrap_or_default())
        }
        Kind::Call if message.code == DURABLE_SEND => "durable sends".into(),
        Kind::Call => format!("{}()", message.head.trim_end_matches('\0').replace('\0', ".")),
        Kind::Connect => "connect()".into(),
        Kind::SocketText => format!("{} bytes of text", message.body.as_bytes().len()),
        _ => format!("{} bytes", message.body.as_bytes().len()),
    }
}

impl Shard {
    pub(in crate::shard) fn count_turn(&mut self, event: &Event) {
        let usage = &mut self.usage;
        let Some(context) = self.contexts.get_mut(&self.running.context) else { return };
        let Some(instance) = &mut context.instance else {
            usage.ledger.workers.calls += u64::from(matches!(event, Event::Request { .. }));
            return usage.stopwatch.note_turn(None);
        };
        let key = root_of(instance.address.key);
        usage.running = Some(key);
        usage.stopwatch.note_turn(Some(key));
        let Some(kind) = kind_of(event, &key) else { return };
        let (name, is_root) = (instance.address.name.as_ref(), instance.address.key.facet == 0);
        let mut more = Counts::default();
        match kind {
            FeedKind::Call => more.calls = 1,
            FeedKind::Socket => more.socket_messages = 1,
            FeedKind::Alarm => more.alarms = 1,
            FeedKind::Wake => more.wakes = 1,
            _ => {}
        }
        usage.count(key, name, more);
        if more.alarms + more.wakes > 0 {
            let is_watched = self.namespaces.get(&key.namespace).is_some_and(|program| !program.is_builtin());
            if is_watched && self.test_controls.is_none() {
                usage.alarm_loops.note_run(&instance.address, usage.now_ms);
            }
        } else if kind != FeedKind::Start && is_root {
            instance.was_called = true;
            usage.alarm_loops.note_caller(&key);
            usage.crash_loops.note_caller(&key);
        }
        self.tell_feed(key, kind, None, || describe(event));
    }

    /// For once the turn's writes are committed.
    pub(in crate::shard) fn finish_counting_turn(&mut self) {
        self.usage.running = None;
        if self.usage.stopwatch.times_each_turn() {
            self.usage.finish_lap();
        }
        if self.usage.budgets.has_excess() {
            self.pause_those_over_budget();
        }
    }

    pub(in crate::shard) fn count_storage(&mut self, key: ObjectKey, rows: RowTotals, has_committed: bool) {
        if has_committed || rows != RowTotals::default() {
            let (rows_read, rows_written, commits) = (rows.read, rows.written, has_committed.into());
            self.usage.count(root_of(key), None, Counts { rows_read, rows_written, commits, ..Counts::default() });
        }
        if has_committed {
            let describe = || format!("{} {} written", rows.written, if rows.written == 1 { "row" } else { "rows" });
            self.tell_feed(root_of(key), FeedKind::Commit, None, describe);
        }
    }

    pub(in crate::shard) fn count_reset(&mut self, key: ObjectKey, cause: &Failure) {
        if key.facet == 0 {
            self.usage.count(key, None, Counts { resets: 1, ..Counts::default() });
            self.tell_feed(key, FeedKind::Reset, None, || cause.description.clone());
        }
    }

    pub(in crate::shard) fn note_eviction(&mut self, key: ObjectKey) {
        if key.facet == 0 {
            self.tell_feed(key, FeedKind::Evict, None, String::new);
        }
    }

    /// For what the running turn prints.
    pub fn note_log(&mut self, level: LogLevel, text: &str) {
        if let Some(key) = self.usage.running {
            self.tell_feed(key, FeedKind::Log, Some(level), || text.into());
        }
    }

    /// For what the running turn throws and nothing catches.
    pub fn note_uncaught(&mut self, text: &str) {
        let Some(key) = self.usage.running else { return self.usage.ledger.workers.errors += 1 };
        self.usage.count(key, None, Counts { errors: 1, ..Counts::default() });
        self.tell_feed(key, FeedKind::Error, Some(LogLevel::Error), || text.into());
    }

    #[inline]
    pub(super) fn tell_feed(
        &mut self,
        key: ObjectKey,
        kind: FeedKind,
        level: Option<LogLevel>,
        text: impl FnOnce() -> String,
    ) {
        if self.node.board.feed.is_watched() || self.usage.backlog_allowance > 0 {
            let is_builtin = self.program_of(&key).is_builtin();
            self.usage.backlog_allowance = self.usage.backlog_allowance.saturating_sub(1);
            self.node.board.feed.record(&self.usage.ledger.address_of(key), is_builtin, kind, level, text);
        }
    }
}
