//! Recent events of objects, for whoever polls. Nothing is recorded unless someone has lately asked for it.
//!
//! A cursor has a `<process>-<number>` for each node, with commas between them. A node reads only its own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use solid_protocol::ObjectKey;

use super::ObjectLabel;
use crate::shard::{Node, ObjectAddress};

const WATCH_TIME: Duration = Duration::from_secs(15);
const MAX_WATCHES: usize = 32;
const MAX_EVENTS: usize = 1_000;
const MAX_TEXT_BYTES: usize = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FeedKind {
    Start,
    Call,
    Socket,
    Alarm,
    Wake,
    Commit,
    Log,
    Error,
    Reset,
    Evict,
    Pause,
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FeedEvent {
    #[serde(flatten)]
    pub object: ObjectLabel,
    pub at_ms: i64,
    pub kind: FeedKind,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<LogLevel>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Feed {
    pub cursor: String,
    /// Whether events since the given cursor have been dropped.
    pub missed: bool,
    pub events: Vec<FeedEvent>,
}

impl Feed {
    pub fn merge(&mut self, other: Self) {
        self.cursor = if self.cursor.is_empty() { other.cursor } else { format!("{},{}", self.cursor, other.cursor) };
        self.missed |= other.missed;
        self.events.extend(other.events);
        self.events.sort_by_key(|event| event.at_ms);
    }
}

struct Entry {
    number: u64,
    key: ObjectKey,
    event: FeedEvent,
}

/// Each has a ring of its own, so that busy objects cannot push out the events of a quiet one that is watched.
struct Watch {
    polled: Instant,
    entries: VecDeque<Arc<Entry>>,
    /// The number of the last event that it does not have.
    dropped_through: u64,
}

#[derive(Default)]
struct Watches {
    /// `None` is for all objects.
    by_object: FxHashMap<Option<ObjectKey>, Watch>,
    last_number: u64,
}

pub(super) struct Recorder {
    process: u64,
    is_watched: AtomicBool,
    keeps_backlog: AtomicBool,
    watches: Mutex<Watches>,
}

impl Default for Recorder {
    fn default() -> Self {
        let (is_watched, keeps_backlog, watches) = Default::default();
        Self { process: fastrand::u64(..), is_watched, keeps_backlog, watches }
    }
}

impl Recorder {
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.is_watched.load(Relaxed)
    }

    pub fn keeps_backlog(&self) -> bool {
        self.keeps_backlog.load(Relaxed)
    }

    pub fn record(
        &self,
        object: &ObjectAddress,
        is_builtin: bool,
        kind: FeedKind,
        level: Option<LogLevel>,
        text: impl FnOnce() -> String,
    ) {
        let Watches { by_object, last_number } = &mut *self.watches.lock();
        let audiences = &[Some(object.key), None][..if is_builtin { 1 } else { 2 }];
        if !audiences.iter().any(|audience| by_object.contains_key(audience)) {
            return;
        }
        let mut text = text();
        if text.len() > MAX_TEXT_BYTES {
            text = format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
        }
        *last_number += 1;
        let event = FeedEvent { object: object.into(), at_ms: crate::clock::now_ms(), kind, text, level };
        let entry = Arc::new(Entry { number: *last_number, key: object.key, event });
        for audience in audiences {
            let Some(watch) = by_object.get_mut(audience) else { continue };
            watch.entries.push_back(entry.clone());
            if watch.entries.len() > MAX_EVENTS {
                watch.dropped_through = watch.entries.pop_front().map_or(0, |entry| entry.number);
            }
        }
    }

    pub fn end_stale_watches(&self, now: Instant) {
        if self.is_watched() {
            let by_object = &mut self.watches.lock().by_object;
            let is_live = |watch: &Watch| now.saturating_duration_since(watch.polled) < WATCH_TIME;
            by_object.retain(|object, watch| is_live(watch) || object.is_none() && self.keeps_backlog());
            self.is_watched.store(by_object.values().any(is_live), Relaxed);
        }
    }

    fn poll(&self, object: Option<ObjectKey>, cursor: Option<&str>) -> Feed {
        let prefix = format!("{:x}-", self.process);
        let seen: Option<u64> =
            cursor.and_then(|all| all.split(',').find_map(|it| it.strip_prefix(&prefix)?.parse().ok()));
        let (Watches { by_object, last_number }, polled) = (&mut *self.watches.lock(), Instant::now());
        let mut watch = by_object.remove(&object).unwrap_or_else(|| {
            let backlog = by_object.get(&None).into_iter().flat_map(|watch| &watch.entries);
            let entries = backlog.filter(|entry| Some(entry.key) == object).cloned().collect();
            // It stands for whatever happened since an earlier watch ended.
            *last_number += 1;
            Watch { polled, entries, dropped_through: *last_number }
        });
        watch.polled = polled;
        let unseen = watch.entries.iter().filter(|entry| Some(entry.number) > seen);
        let events = unseen.map(|entry| entry.event.clone()).collect();
        let missed = seen.is_some_and(|seen| seen < watch.dropped_through);
        if by_object.len() >= MAX_WATCHES {
            let of_objects = by_object.iter().filter(|(object, _)| object.is_some());
            let stalest = of_objects.min_by_key(|(_, watch)| watch.polled).map(|(object, _)| *object);
            by_object.retain(|object, _| Some(*object) != stalest);
        }
        by_object.insert(object, watch);
        self.is_watched.store(true, Relaxed);
        Feed { cursor: format!("{prefix}{last_number}"), missed, events }
    }
}

impl Node {
    /// The events of one object, or of all, that came after `cursor`. It keeps them recorded for a while.
    pub fn feed(&self, object: Option<ObjectKey>, cursor: Option<&str>) -> Feed {
        self.board.feed.poll(object, cursor)
    }

    /// Has recent events recorded, up to a modest rate, even while nobody polls.
    pub fn keep_feed_backlog(&self) {
        let recorder = &self.board.feed;
        let backlog = Watch { polled: Instant::now(), entries: VecDeque::new(), dropped_through: 0 };
        recorder.watches.lock().by_object.insert(None, backlog);
        recorder.keeps_backlog.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::super::ledger::tests::key;
    use super::*;

    #[test]
    fn a_watch_gets_its_own_events_once_and_says_when_it_has_lost_some() {
        let recorder = Recorder::default();
        let record = |number, text: &str| {
            let object = ObjectAddress { key: key(number), name: None };
            recorder.record(&object, false, FeedKind::Log, None, || text.into());
        };
        let texts = |feed: &Feed| feed.events.iter().map(|event| event.text.clone()).collect::<Vec<_>>();
        record(1, "unwatched");
        let (one, all) = (recorder.poll(Some(key(1)), None), recorder.poll(None, None));
        record(1, "quiet");
        (0..MAX_EVENTS).for_each(|_| record(2, "busy"));

        let one = recorder.poll(Some(key(1)), Some(&format!("other-7,{}", one.cursor)));
        assert_eq!((texts(&one), one.missed), (vec!["quiet".to_owned()], false));
        assert!(recorder.poll(Some(key(1)), Some(&one.cursor)).events.is_empty());
        let all = recorder.poll(None, Some(&all.cursor));
        assert_eq!((all.events.len(), all.missed), (MAX_EVENTS, true));

        recorder.end_stale_watches(Instant::now() + WATCH_TIME);
        assert!(!recorder.is_watched());
        assert!(recorder.poll(None, Some(&all.cursor)).missed);
    }
}
