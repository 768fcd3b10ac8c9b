//! What operators are told. Each part adds up across threads and nodes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use solid_protocol::NamespaceId;

use super::counts::{RANKINGS, heaviest};
use super::{BackOff, Counts, Pause, Unattended, describe_duration};
use crate::shard::ObjectAddress;

pub(super) const BUSIEST_BY_EACH_RANKING: usize = 20;
pub(super) const MAX_LISTED_PAUSES: usize = 200;
pub(super) const MAX_EXAMPLES: usize = 10;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectLabel {
    pub namespace: NamespaceId,
    pub id: String,
    pub name: Option<String>,
}

pub(super) fn shortened_name(object: &ObjectAddress) -> Option<&str> {
    object.name.as_deref().map(|name| &name[..name.floor_char_boundary(MAX_NAME_BYTES)])
}

impl From<&ObjectAddress> for ObjectLabel {
    fn from(object: &ObjectAddress) -> Self {
        let name = shortened_name(object).map(str::to_owned);
        Self { namespace: object.key.namespace, id: object.key.id.to_string(), name }
    }
}

impl ObjectLabel {
    /// As a log names it.
    pub(super) fn describe(&self, class: &str) -> String {
        self.name.as_ref().map_or_else(|| format!("{class} {}", self.id), |name| format!("{class} {name:?}"))
    }

    /// The command that does `verb` to it.
    pub(super) fn command(&self, verb: &str, class: &str) -> String {
        format!("solid-workerd objects {verb} {class} {}", self.id)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectUsage {
    pub counts: Counts,
    pub paused: Option<Pause>,
    pub back_off: Option<BackOff>,
    pub unattended: Option<Unattended>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassUsage {
    pub namespace: NamespaceId,
    pub class: String,
    pub builtin: bool,
    pub counts: Counts,
    pub paused: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BusyObject {
    #[serde(flatten)]
    pub object: ObjectLabel,
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PausedObject {
    #[serde(flatten)]
    pub object: ObjectLabel,
    #[serde(flatten)]
    pub pause: Pause,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    pub at_ms: i64,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    pub step_ms: i64,
    /// Oldest first.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReportKind {
    AlarmLoop,
    CrashLoop,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Example {
    #[serde(flatten)]
    pub object: ObjectLabel,
    /// Of runs or failures.
    pub count: u64,
    pub since_ms: i64,
    /// Of the last failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

/// The objects of one class that are in one kind of trouble.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub kind: ReportKind,
    pub namespace: NamespaceId,
    pub class: String,
    pub objects: u64,
    pub since_ms: i64,
    pub message: String,
    /// Worst first.
    pub examples: Vec<Example>,
}

impl Report {
    pub(super) fn write_message(&mut self) {
        let Some(Example { object, count, since_ms, cause }) = self.examples.first() else { return };
        let (who, time) = (object.describe(&self.class), describe_duration(crate::clock::now_ms() - since_ms));
        let others = match self.objects {
            ..=1 => String::new(),
            all => format!(" {all} objects of the class do the like."),
        };
        self.message = match self.kind {
            ReportKind::AlarmLoop => format!(
                "Possible alarm loop: {who} has woken itself {count} times in {time}, and nothing has called it.{others} \
                 Unless that is meant, set an alarm or reminder only while there is work left. To stop it now, run \
                 `{}`, or give the class a budget in solid-workerd.jsonc.",
                object.command("pause", &self.class)
            ),
            ReportKind::CrashLoop => format!(
                "Crash loop: {who} has been reset {count} times in {time}, so it is now started less often.{others} \
                 Its alarms and sends wait, and new code ends the wait. The last cause: {}",
                cause.as_deref().unwrap_or_default()
            ),
        };
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// When counting began.
    pub since_ms: i64,
    /// Without the built-in classes.
    pub total: Counts,
    pub worker_requests: u64,
    pub worker_errors: u64,
    pub worker_cpu_us: u64,
    pub classes: Vec<ClassUsage>,
    pub series: Series,
    pub busiest: Vec<BusyObject>,
    pub reports: Vec<Report>,
    pub paused_count: u64,
    /// The newest.
    pub paused: Vec<PausedObject>,
}

impl Overview {
    pub fn merge(&mut self, other: Self) {
        self.since_ms = [self.since_ms, other.since_ms].into_iter().filter(|ms| *ms != 0).min().unwrap_or(0);
        self.total.add(&other.total);
        self.worker_requests += other.worker_requests;
        self.worker_errors += other.worker_errors;
        self.worker_cpu_us += other.worker_cpu_us;
        self.paused_count += other.paused_count;
        self.paused.extend(other.paused);
        self.paused.sort_by_key(|paused| Reverse(paused.pause.since_ms));
        self.paused.truncate(MAX_LISTED_PAUSES);
        other.classes.into_iter().for_each(|class| self.add_class(class));
        other.reports.into_iter().for_each(|report| self.add_report(report));
        self.add_series(other.series);
        self.add_busiest(other.busiest);
    }

    pub(super) fn add_class(&mut self, class: ClassUsage) {
        match self.classes.binary_search_by_key(&class.namespace, |known| known.namespace) {
            Ok(index) => {
                self.classes[index].counts.add(&class.counts);
                self.classes[index].paused += class.paused;
            }
            Err(index) => self.classes.insert(index, class),
        }
    }

    fn add_report(&mut self, report: Report) {
        let is_alike = |known: &&mut Report| (known.kind, known.namespace) == (report.kind, report.namespace);
        let Some(known) = self.reports.iter_mut().find(is_alike) else { return self.reports.push(report) };
        known.objects += report.objects;
        known.since_ms = known.since_ms.min(report.since_ms);
        known.examples = heaviest(known.examples.drain(..).chain(report.examples), MAX_EXAMPLES, |it| it.count);
        known.write_message();
    }

    fn add_series(&mut self, series: Series) {
        let mut by_time = BTreeMap::<_, Counts>::new();
        for point in self.series.points.iter().chain(&series.points) {
            by_time.entry(point.at_ms).or_default().add(&point.counts);
        }
        let points = by_time.into_iter().map(|(at_ms, counts)| Point { at_ms, counts }).collect();
        self.series = Series { step_ms: self.series.step_ms.max(series.step_ms), points };
    }

    /// An object that has moved has counts on each node that it was on.
    fn add_busiest(&mut self, more: Vec<BusyObject>) {
        let all = &mut self.busiest;
        for busy in more {
            let ObjectLabel { namespace, id, .. } = &busy.object;
            match all.iter_mut().find(|known| known.object.namespace == *namespace && known.object.id == *id) {
                Some(known) => known.counts.add(&busy.counts),
                None => all.push(busy),
            }
        }
        let top =
            |rank: &fn(&Counts) -> u64| heaviest(0..all.len(), BUSIEST_BY_EACH_RANKING, |at| rank(&all[*at].counts));
        let kept: BTreeSet<_> = RANKINGS.iter().flat_map(top).collect();
        *all = kept.into_iter().map(|at| all[at].clone()).collect();
        all.sort_by_key(|busy| Reverse(busy.counts.cpu_us));
    }
}
