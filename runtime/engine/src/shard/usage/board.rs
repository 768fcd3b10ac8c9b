//! Where the shards post their totals, so that reading them never waits for a busy thread, and where trouble is logged.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use solid_protocol::NamespaceId;

use super::feed::Recorder;
use super::notes::NoteWriter;
use super::{Counts, ObjectLabel, Overview, Pause, Point, Report, ReportKind, Series};
use crate::clock;
use crate::shard::{Node, ObjectAddress};

const STEP_MS: i64 = 5_000;
const STEPS: i64 = 180;
const FIRST_REPEAT_MS: i64 = 3_600_000;
const LAST_REPEAT_MS: i64 = 24 * 3_600_000;
const PAUSE_LOG_INTERVAL_MS: i64 = 10_000;
const THREAD_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Posted {
    by_thread: FxHashMap<usize, Overview>,
    /// Steps in which no thread posted are missing.
    points: VecDeque<Point>,
    /// When each report may next be logged, and how long after the last time that is.
    repeats: FxHashMap<(ReportKind, NamespaceId), (i64, i64)>,
    /// Until when a class's pauses are only counted, and that count.
    quiet_pauses: FxHashMap<NamespaceId, (i64, u64)>,
}

#[derive(Default)]
pub(in crate::shard) struct Board {
    posted: Mutex<Posted>,
    pub(super) feed: Recorder,
    pub(super) notes: NoteWriter,
}

impl Posted {
    fn merged(&self) -> Overview {
        let mut merged = Overview::default();
        self.by_thread.values().for_each(|overview| merged.merge(overview.clone()));
        merged
    }

    fn series(&self, now_ms: i64) -> Series {
        let mut points: Vec<_> = (now_ms / STEP_MS - STEPS + 1..=now_ms / STEP_MS)
            .map(|step| Point { at_ms: step * STEP_MS, counts: Counts::default() })
            .collect();
        for point in &self.points {
            if let Ok(index) = points.binary_search_by_key(&point.at_ms, |it| it.at_ms) {
                points[index].counts.add(&point.counts);
            }
        }
        Series { step_ms: STEP_MS, points }
    }

    fn is_due(&mut self, report: &Report, now_ms: i64) -> bool {
        let (due_ms, gap_ms) = self.repeats.entry((report.kind, report.namespace)).or_default();
        let is_due = now_ms >= *due_ms;
        if is_due {
            *gap_ms = (*gap_ms * 2).clamp(FIRST_REPEAT_MS, LAST_REPEAT_MS);
            *due_ms = now_ms + *gap_ms;
        }
        is_due
    }
}

impl Node {
    /// Without `reports`, the thread's last ones stand.
    pub(super) fn post_totals(&self, thread: usize, mut totals: Overview, reports: Option<Vec<Report>>, now_ms: i64) {
        let mut posted = self.board.posted.lock();
        let last =
            posted.by_thread.remove(&thread).unwrap_or_else(|| Overview { since_ms: now_ms, ..Overview::default() });
        let (at_ms, counts) = (now_ms / STEP_MS * STEP_MS, totals.total.since(&last.total));
        match posted.points.back_mut().filter(|point| point.at_ms >= at_ms) {
            Some(point) => point.counts.add(&counts),
            None => posted.points.push_back(Point { at_ms, counts }),
        }
        if posted.points.len() > STEPS as usize {
            posted.points.pop_front();
        }
        let has_news = reports.as_ref().is_some_and(|reports| !reports.is_empty());
        (totals.since_ms, totals.reports) = (last.since_ms, reports.unwrap_or(last.reports));
        posted.by_thread.insert(thread, totals);
        let mut reports = if has_news { posted.merged().reports } else { Vec::new() };
        reports.retain(|report| posted.is_due(report, now_ms));
        let unlogged: Vec<_> = posted.quiet_pauses.extract_if(|_, (until_ms, _)| now_ms >= *until_ms).collect();
        drop(posted);

        reports.iter().for_each(|report| tracing::warn!("{}", report.message));
        for (namespace, (_, count)) in unlogged.into_iter().filter(|(_, (_, count))| *count > 0) {
            let class = self.durability.class_name(namespace);
            tracing::warn!(
                "Budgets have paused more objects of {class}: {count}. To resume them all, run `solid-workerd objects \
                 resume {class} --all`."
            );
        }
    }

    pub(super) fn log_pause(&self, object: &ObjectAddress, pause: &Pause) {
        let namespace = object.key.namespace;
        if pause.by_budget {
            let quiet_pauses = &mut self.board.posted.lock().quiet_pauses;
            if let Some((_, count)) = quiet_pauses.get_mut(&namespace) {
                return *count += 1;
            }
            quiet_pauses.insert(namespace, (pause.since_ms + PAUSE_LOG_INTERVAL_MS, 0));
        }
        let (label, class) = (ObjectLabel::from(object), self.durability.class_name(namespace));
        let (who, resume) = (label.describe(&class), label.command("resume", &class));
        tracing::warn!("Paused {who} because {}. To resume it, run `{resume}`.", pause.reason);
    }

    /// As of each thread's last housekeeping, and without `busiest` and `paused`.
    pub fn usage_totals(&self) -> Overview {
        let posted = self.board.posted.lock();
        let mut totals = Overview { series: posted.series(clock::now_ms()), ..posted.merged() };
        drop(posted);
        totals.classes.iter_mut().for_each(|it| it.class = self.durability.class_name(it.namespace));
        totals
    }

    /// It blocks. A thread that is stuck in a turn is left out of the lists.
    pub fn usage_overview(&self) -> Overview {
        let (report, reports) = mpsc::channel();
        self.on_each_shard(move |shard| _ = report.send(shard.post_and_list_objects()));
        let deadline = Instant::now() + THREAD_PATIENCE;
        let receive = || reports.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        let lists: Vec<_> = std::iter::from_fn(receive).collect();
        let mut overview = self.usage_totals();
        lists.into_iter().for_each(|lists| overview.merge(lists));
        overview
    }
}
