//! Tries the promises about data on real nodes. Each object is a log, and each answer shows the whole of it.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::launch::{Deployment, Launcher, Runtime};
use crate::process::{self, POLL_INTERVAL};
use crate::suite::Area;
use crate::{json, map_in_parallel, try_in_parallel};

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// For an object to answer again after its node has gone.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(30);
const OBJECTS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
const ORDERED_CALLS: usize = 100;
const WRITES_BEFORE_CRASH: usize = 200;
/// Each has an even chance of being on the node that is wanted.
const MAX_PLACEMENT_TRIES: usize = 64;
/// For a request to reach its socket or its object. If it has not, it is judged all the same.
const ARRIVAL_TIME: Duration = Duration::from_millis(200);
const HELD_WRITE_DELAY_MS: u32 = 1000;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub passed: bool,
    /// What was seen.
    pub detail: String,
}

type Experiment = fn(&mut Deployment) -> Result<String, String>;

/// Each check has its own nodes and scratch store.
pub fn self_check(launcher: &Launcher, cluster: &Runtime, worker: &Area) -> io::Result<Vec<Check>> {
    let experiments: [(_, Experiment); _] =
        [("ordering", ordering), ("fencing", fencing), ("crash-recovery", crash_recovery)];
    let run = |&(name, experiment): &(&'static str, Experiment)| {
        let mut deployment = launcher.prepare(cluster, worker)?;
        let outcome = experiment(&mut deployment);
        deployment.close()?;
        process::check_interrupt()?;
        Ok(Check { name, passed: outcome.is_ok(), detail: outcome.unwrap_or_else(|problem| problem) })
    };
    try_in_parallel(&experiments, 2, run)
}

#[derive(Deserialize)]
struct Log {
    /// The node that ran the object.
    node: String,
    entries: Vec<String>,
}

struct Node<'a> {
    launcher: &'a Launcher,
    url: String,
}

impl<'a> Node<'a> {
    fn start(deployment: &mut Deployment<'a>, arguments: &[&str]) -> Result<Self, String> {
        deployment.start(arguments).map_err(|error| error.to_string())?;
        let mut urls = deployment.wait_for_urls().map_err(|lines| lines.join(" "))?;
        Ok(Self { launcher: deployment.launcher, url: urls.pop().expect("one has just started") })
    }

    fn call(&self, path: &str) -> Result<Log, String> {
        let answer = self.launcher.client.get(&format!("{}/{path}", self.url), CALL_TIMEOUT)?;
        serde_json::from_value(answer).map_err(|error| error.to_string())
    }

    /// Appending an entry again changes nothing.
    fn call_until_answered(&self, path: &str) -> Result<Log, String> {
        let deadline = Instant::now() + FAILOVER_TIMEOUT;
        loop {
            match self.call(path) {
                Err(_) if Instant::now() < deadline && process::check_interrupt().is_ok() => {
                    thread::sleep(POLL_INTERVAL)
                }
                outcome => return outcome.map_err(|problem| format!("{path} kept failing: {problem}")),
            }
        }
    }
}

/// Calls on one stub, none of which waits for the one before, cross to another node.
fn ordering(deployment: &mut Deployment) -> Result<String, String> {
    Node::start(deployment, &[])?;
    let front = Node::start(deployment, &["--no-objects"])?;
    let sent: Vec<_> = (0..ORDERED_CALLS).map(|number| number.to_string()).collect();
    for log in map_in_parallel(&OBJECTS, OBJECTS.len(), |object| front.call(&format!("{object}/burst/{ORDERED_CALLS}")))
    {
        let entries = log?.entries;
        if entries != sent {
            return Err(json::clip(&format!("calls were made in order, but stored as {}", entries.join(" "))));
        }
    }
    Ok(format!("{} calls from one node reached their objects on another in order", OBJECTS.len() * ORDERED_CALLS))
}

/// A node is paused with a write under way, loses its object, and wakes to that write and to a new read and write.
fn fencing(deployment: &mut Deployment) -> Result<String, String> {
    let old = Node::start(deployment, &["--var", "NODE:old"])?;
    let new = Node::start(deployment, &["--var", "NODE:new"])?;
    let object = object_on_old_node(&old)?;
    let paused = &deployment.servers[0].process;
    let (taken, answers) = thread::scope(|scope| {
        let held = scope.spawn(|| old.call(&format!("{object}/append/held?delay_ms={HELD_WRITE_DELAY_MS}")));
        thread::sleep(ARRIVAL_TIME);
        paused.signal(libc::SIGSTOP);
        let taken = new.call_until_answered(&format!("{object}/append/taken"));
        let read = scope.spawn(|| old.call(&format!("{object}/read")));
        let write = scope.spawn(|| old.call(&format!("{object}/append/late")));
        thread::sleep(ARRIVAL_TIME);
        paused.signal(libc::SIGCONT);
        (taken, [held, read, write].map(|call| call.join().expect("a call does not panic").ok()))
    });
    let (taken, [held, read, write]) = (taken?, answers);
    if let Some(stale) = [&read, &write].into_iter().flatten().find(|log| !log.entries.starts_with(&taken.entries)) {
        return Err(format!("the woken node answered {:?}, after {:?} was acknowledged", stale.entries, taken.entries));
    }

    // Only what is in the database counts.
    deployment.servers.clear();
    let stored = Node::start(deployment, &[])?.call_until_answered(&format!("{object}/read"))?.entries;
    let first = vec!["first".to_owned()];
    let acknowledged = [Some(taken), held, read, write].into_iter().flatten().map(|log| log.entries);
    match acknowledged.chain([first]).find(|entries| !stored.starts_with(entries)) {
        Some(lost) => Err(format!("{lost:?} was acknowledged, but the database has {stored:?}")),
        None => Ok("a paused node lost its object, and then neither committed nor answered from its old state".into()),
    }
}

fn object_on_old_node(node: &Node) -> Result<usize, String> {
    for object in 0..MAX_PLACEMENT_TRIES {
        if node.call_until_answered(&format!("{object}/append/first"))?.node == "old" {
            return Ok(object);
        }
    }
    Err(format!("the first node has none of {MAX_PLACEMENT_TRIES} objects"))
}

/// A node is killed amid writes, and one with an empty disk takes its place.
fn crash_recovery(deployment: &mut Deployment) -> Result<String, String> {
    let doomed = Node::start(deployment, &[])?;
    let (process, total) = (&deployment.servers[0].process, AtomicUsize::new(0));
    let write_until_crash = |object: &&str| {
        for count in 0..WRITES_BEFORE_CRASH {
            if let Err(problem) = doomed.call(&format!("{object}/append/{count}")) {
                return if total.load(Ordering::SeqCst) >= WRITES_BEFORE_CRASH { Ok(count) } else { Err(problem) };
            }
            if total.fetch_add(1, Ordering::SeqCst) + 1 == WRITES_BEFORE_CRASH {
                process.signal(libc::SIGKILL);
            }
        }
        Ok(WRITES_BEFORE_CRASH)
    };
    let counts = map_in_parallel(&OBJECTS, OBJECTS.len(), write_until_crash);
    deployment.servers.clear();

    let heir = Node::start(deployment, &[])?;
    for (object, count) in OBJECTS.iter().zip(counts) {
        let count = count.map_err(|problem| format!("a write failed before the crash: {problem}"))?;
        let acknowledged: Vec<_> = (0..count).map(|number| number.to_string()).collect();
        let stored = heir.call_until_answered(&format!("{object}/read"))?.entries;
        if !stored.starts_with(&acknowledged) {
            return Err(json::clip(&format!("{count} writes to an object were acknowledged, but it has {stored:?}")));
        }
    }
    Ok(format!("all {} acknowledged writes were there after SIGKILL, on a node with an empty disk", total.into_inner()))
}
