//! Reads each figure of `/metrics` from the part that owns it. Labels come from the configuration, never from stored
//! data or requests, so they are few and name no object.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use solid_cluster::Cluster;
use solid_engine::shard::Node;
use solid_engine::shard::usage::{Counts, ReportKind};
use solid_protocol::NamespaceId;
use solid_telemetry::{Loss, Meters, Scrape, tracer};

use super::health::Health;
use super::process;
use crate::server::Server;

/// After this long, a scrape gets what the threads said last time.
const PATIENCE: Duration = Duration::from_secs(1);

/// The name and help of a counter, and its value for a class.
type ClassCounter = (&'static str, &'static str, fn(&Counts) -> f64);

const CLASS_COUNTERS: [ClassCounter; 10] = [
    ("solid_object_calls_total", "Requests and RPC calls to objects.", |it| it.calls as f64),
    ("solid_object_websocket_messages_total", "WebSocket messages to objects.", |it| it.socket_messages as f64),
    ("solid_object_alarms_total", "Runs of alarm handlers.", |it| it.alarms as f64),
    ("solid_object_wakes_total", "Wakes for reminders, effects and sends.", |it| it.wakes as f64),
    ("solid_object_cpu_seconds_total", "Time that objects spent on their threads.", |it| it.cpu_us as f64 / 1e6),
    ("solid_object_rows_read_total", "Rows that objects read.", |it| it.rows_read as f64),
    ("solid_object_rows_written_total", "Rows that objects wrote.", |it| it.rows_written as f64),
    ("solid_object_commits_total", "Commits of objects.", |it| it.commits as f64),
    ("solid_object_errors_total", "Uncaught errors in objects.", |it| it.errors as f64),
    ("solid_object_resets_total", "Resets of objects.", |it| it.resets as f64),
];

/// The objects in memory, which only their threads can count.
type Survey = Vec<(NamespaceId, usize)>;
type Asking = Pin<Box<dyn Future<Output = Survey> + Send>>;

pub struct Figures {
    meters: &'static Meters,
    started: SystemTime,
    /// One question at a time, so that they do not pile up before a thread that is stuck.
    asking: tokio::sync::Mutex<Option<Asking>>,
    latest: Mutex<Survey>,
}

impl Figures {
    pub fn new(meters: &'static Meters) -> Self {
        Self { meters, started: SystemTime::now(), asking: None.into(), latest: Mutex::default() }
    }

    pub async fn scrape(&self, health: &Health) -> String {
        let scrape = Scrape::default();
        if let Some(server) = health.server() {
            _ = tokio::time::timeout(PATIENCE, self.survey_threads(&server.node)).await;
            describe_code(&scrape, &server, &self.latest.lock());
            describe_storage(&scrape, &server);
            if let Some(cluster) = &server.cluster {
                describe_cluster(&scrape, &server, cluster);
            }
        }
        let version = [([env!("CARGO_PKG_VERSION")], 1.0)];
        scrape.figures("solid_build_info", "The server's version.", ["version"], version);
        scrape.figure("solid_ready", "Whether /readyz succeeds.", health.readiness().is_ok().into());
        scrape.figure("solid_stuck_threads", "Threads that fail /healthz.", health.stuck_threads().len() as f64);
        describe_traces(&scrape);
        process::describe(&scrape, self.started);
        scrape.into_text(self.meters)
    }

    async fn survey_threads(&self, node: &Arc<Node>) {
        let mut asking = self.asking.lock().await;
        // What an earlier scrape gave up on is old by now.
        for _ in 0..1 + usize::from(asking.is_some()) {
            let survey = asking.get_or_insert_with(|| Box::pin(node.clone().count_objects_in_memory())).await;
            *asking = None;
            *self.latest.lock() = survey;
        }
    }
}

fn by_class(scrape: &Scrape, server: &Server, name: &str, help: &str, rows: impl Iterator<Item = (NamespaceId, f64)>) {
    let rows: Vec<_> = rows.filter_map(|(id, value)| Some((server.durability.worker_and_class(id)?, value))).collect();
    let rows = rows.iter().map(|((worker, class), value)| ([worker.as_str(), class.as_str()], *value));
    scrape.figures(name, help, ["worker", "class"], rows);
}

fn describe_code(scrape: &Scrape, server: &Server, survey: &Survey) {
    let in_memory = survey.iter().map(|(namespace, count)| (*namespace, *count as f64));
    by_class(scrape, server, "solid_objects_in_memory", "Objects and facets that are awake.", in_memory);

    let usage = server.node.usage_totals();
    scrape.figure(
        "solid_worker_calls_total",
        "Requests and calls to Workers' entrypoints.",
        usage.worker_requests as f64,
    );
    scrape.figure("solid_worker_errors_total", "Uncaught errors outside objects.", usage.worker_errors as f64);
    scrape.figure(
        "solid_worker_cpu_seconds_total",
        "Time on the threads outside objects.",
        usage.worker_cpu_us as f64 / 1e6,
    );

    // A series that began with its first event would hide that event from `increase()`.
    let zeros = || survey.iter().map(|(namespace, _)| (*namespace, 0.0));
    for (name, help, read) in CLASS_COUNTERS {
        let counts = usage.classes.iter().map(|class| (class.namespace, read(&class.counts)));
        by_class(scrape, server, name, help, counts.chain(zeros()));
    }
    let paused = usage.classes.iter().map(|class| (class.namespace, class.paused as f64));
    by_class(
        scrape,
        server,
        "solid_objects_paused",
        "Objects that a budget or an operator paused.",
        paused.chain(zeros()),
    );
    let loops = [
        (ReportKind::AlarmLoop, "solid_objects_in_alarm_loop", "Objects that only their own alarms keep waking."),
        (ReportKind::CrashLoop, "solid_objects_in_crash_loop", "Objects that keep failing."),
    ];
    for (kind, name, help) in loops {
        let reported = usage.reports.iter().filter(|it| it.kind == kind).map(|it| (it.namespace, it.objects as f64));
        by_class(scrape, server, name, help, reported.chain(zeros()));
    }
}

fn describe_storage(scrape: &Scrape, Server { durability, .. }: &Server) {
    scrape.figure(
        "solid_lease_live",
        "Whether this process may answer for its objects.",
        durability.lease().is_live().into(),
    );
    let (bytes, max_bytes) = (durability.backlog_bytes() as f64, durability.max_backlog_bytes() as f64);
    scrape.figure("solid_journal_backlog_bytes", "Commits that no checkpoint has folded yet.", bytes);
    scrape.figure("solid_journal_backlog_limit_bytes", "The backlog at which new calls wait.", max_bytes);
}

fn describe_cluster(scrape: &Scrape, server: &Server, cluster: &Cluster) {
    let vitals = cluster.vitals();
    let members = [(["live"], vitals.live_members as f64), (["gone"], vitals.gone_members as f64)];
    scrape.figures("solid_cluster_members", "Nodes, as this one last saw them.", ["standing"], members);
    scrape.figure(
        "solid_cluster_store_reachable",
        "Whether the last renewal reached the store.",
        vitals.reaches_store.into(),
    );
    scrape.figure("solid_cluster_lost_leases_total", "Times that this node lost its lease.", vitals.lost_leases as f64);
    scrape.figure(
        "solid_cluster_held_calls",
        "Calls that wait for their object to have an owner.",
        vitals.held_calls as f64,
    );
    let partitions = vitals.partitions.iter().map(|(namespace, count)| (*namespace, *count as f64));
    by_class(scrape, server, "solid_cluster_partitions", "Partitions that this node owns, of 256 a class.", partitions);
}

fn describe_traces(scrape: &Scrape) {
    let Some(tracer) = tracer() else { return };
    scrape.figure("solid_exported_spans_total", "Spans that the collector took.", tracer.exported() as f64);
    let losses = [("queue_full", Loss::QueueFull), ("export_failed", Loss::ExportFailed)];
    let losses = losses.map(|(reason, loss)| ([reason], tracer.lost(loss) as f64));
    scrape.figures("solid_dropped_spans_total", "Spans that were lost.", ["reason"], losses);
}
