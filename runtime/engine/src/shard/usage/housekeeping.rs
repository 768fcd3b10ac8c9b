//! What a shard does about usage between passes: it ends waits, reviews loops, and posts what it has found.

use rustc_hash::{FxHashMap, FxHashSet};
use solid_protocol::{NamespaceId, ObjectKey};

use super::counts::heaviest;
use super::notes::{Change, Note};
use super::overview::{BUSIEST_BY_EACH_RANKING, MAX_EXAMPLES, MAX_LISTED_PAUSES};
use super::{BusyObject, ClassUsage, Counts, Example, ObjectUsage, Overview, PausedObject, Report, ReportKind};
use crate::clock;
use crate::shard::{ObjectAddress, Shard};

const REVIEW_INTERVAL_MS: i64 = 1_000;
/// For each housekeeping. It keeps the cost of an unwatched backlog out of a load test.
const BACKLOG_EVENTS: u32 = 200;

/// An object in trouble, how many times, since when, and why.
type Finding = (ObjectAddress, u64, i64, Option<String>);

impl Shard {
    pub(in crate::shard) fn keep_usage(&mut self) {
        let now_ms = clock::now_ms();
        self.usage.now_ms = now_ms;
        self.usage.backlog_allowance = if self.node.board.feed.keeps_backlog() { BACKLOG_EVENTS } else { 0 };
        self.node.board.feed.end_stale_watches(self.pass_started_really);
        let recovered = FxHashSet::from_iter(self.usage.crash_loops.review(now_ms));
        if !recovered.is_empty() {
            self.release_alarms(&recovered);
        }
        // The clock may have been set back.
        let is_review_due = !(1..=REVIEW_INTERVAL_MS).contains(&(self.usage.next_review_ms - now_ms));
        let reports = is_review_due.then(|| self.review(now_ms));
        self.node.post_totals(self.usage.thread, self.totals(), reports, now_ms);
    }

    fn review(&mut self, now_ms: i64) -> Vec<Report> {
        self.usage.next_review_ms = now_ms + REVIEW_INTERVAL_MS;
        self.usage.alarm_loops.end_lapsed(now_ms);
        let changes = self.usage.alarm_loops.changes_to_store(now_ms);
        if !changes.is_empty() {
            let changes = changes.iter().map(|(object, streak)| Change::new(object, Note::Streak(*streak)));
            self.node.store_notes(changes.collect(), drop);
        }
        let looping = self.usage.alarm_loops.reported().map(|(object, it)| (object, it.runs, it.since_ms, None));
        let crashing = self.usage.crash_loops.reported();
        let crashing = crashing.map(|(object, it)| (object, it.failures, it.since_ms, Some(it.cause)));
        [self.reports(ReportKind::AlarmLoop, looping), self.reports(ReportKind::CrashLoop, crashing)].concat()
    }

    fn reports(&self, kind: ReportKind, findings: impl Iterator<Item = Finding>) -> Vec<Report> {
        let mut by_class = FxHashMap::<_, Vec<_>>::default();
        findings.for_each(|finding| by_class.entry(finding.0.key.namespace).or_default().push(finding));
        let report = |(namespace, findings): (NamespaceId, Vec<Finding>)| {
            let since_ms = findings.iter().map(|(_, _, since_ms, _)| *since_ms).min().unwrap_or_default();
            let (objects, class) = (findings.len() as u64, self.node.durability.class_name(namespace));
            let worst = heaviest(findings.into_iter(), MAX_EXAMPLES, |(_, count, ..)| *count).into_iter();
            let example = |(object, count, since_ms, cause): Finding| Example {
                object: (&object).into(),
                count,
                since_ms,
                cause,
            };
            let examples = worst.map(example).collect();
            let mut report = Report { kind, namespace, class, objects, since_ms, message: String::new(), examples };
            report.write_message();
            report
        };
        by_class.into_iter().map(report).collect()
    }

    fn totals(&self) -> Overview {
        let Counts { calls, errors, cpu_us, .. } = self.usage.ledger.workers;
        let mut totals =
            Overview { worker_requests: calls, worker_errors: errors, worker_cpu_us: cpu_us, ..Overview::default() };
        for (namespace, counts) in self.usage.ledger.classes() {
            let builtin = self.namespaces.get(&namespace).is_some_and(|program| program.is_builtin());
            if !builtin {
                totals.total.add(&counts);
            }
            totals.add_class(ClassUsage { namespace, class: String::new(), builtin, counts, paused: 0 });
        }
        totals.paused_count = self.usage.paused.len() as u64;
        let mut paused = FxHashMap::<_, u64>::default();
        self.usage.paused.keys().for_each(|key| *paused.entry(key.namespace).or_default() += 1);
        for (namespace, paused) in paused {
            totals.add_class(ClassUsage {
                namespace,
                class: String::new(),
                builtin: false,
                counts: Counts::default(),
                paused,
            });
        }
        totals
    }

    /// Posts its totals, and returns the rest.
    pub(super) fn post_and_list_objects(&mut self) -> Overview {
        let now_ms = clock::now_ms();
        let reports = self.review(now_ms);
        self.node.post_totals(self.usage.thread, self.totals(), Some(reports), now_ms);
        let ledger = &self.usage.ledger;
        let busiest = ledger.busiest(BUSIEST_BY_EACH_RANKING, |key| !self.program_of(key).is_builtin());
        let busy = |key| BusyObject { object: (&ledger.address_of(key)).into(), counts: ledger.counts_of(&key) };
        let newest = heaviest(self.usage.paused.iter(), MAX_LISTED_PAUSES, |(_, it)| it.pause.since_ms as u64);
        let paused = newest.into_iter().map(|(key, it)| PausedObject {
            object: (&ObjectAddress { key: *key, name: it.name.clone() }).into(),
            pause: it.pause.clone(),
        });
        Overview { busiest: busiest.into_iter().map(busy).collect(), paused: paused.collect(), ..Overview::default() }
    }

    pub fn object_usage(&self, key: &ObjectKey) -> ObjectUsage {
        ObjectUsage {
            counts: self.usage.ledger.counts_of(key),
            paused: self.pause_of(key).cloned(),
            back_off: self.usage.crash_loops.of(key),
            unattended: self.usage.alarm_loops.of(key),
        }
    }
}
