//! Measures storage alone, with no JavaScript or HTTP: `storage_bench latency|writes|new|resident|large [FOLDER]`.
//!
//! Its state goes in a temporary folder inside FOLDER, which is the current one by default.

use std::error::Error;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use solid_engine::durability::{
    Class, Confirmations, Declared, Durability, Entry, JournalError, Options, Retention, Writer,
};
use solid_protocol::{IdFactory, NamespaceId, ObjectKey};
use solid_storage::{Commit, Database};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SCHEMA: &str = "BEGIN; CREATE TABLE t (k INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 0); COMMIT";
const INCREMENT: &str = "UPDATE t SET v = v + 1 WHERE k = 1";
const ADD_200_MB: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
    INSERT INTO t (v) SELECT randomblob(100000) FROM n";

struct Settled(mpsc::Sender<usize>);

impl Confirmations for Settled {
    fn settled(&self, tokens: Vec<u64>, outcome: std::result::Result<(), Arc<JournalError>>) {
        outcome.expect("the commit is durable");
        self.0.send(tokens.len()).ok();
    }
}

struct Object(Database, Writer);

impl Object {
    fn create(&mut self) -> Result<Entry> {
        self.0.connection().execute_batch(SCHEMA)?;
        self.entry()
    }

    fn run(&mut self, sql: &str) -> Result<Entry> {
        self.0.connection().prepare_cached(sql)?.execute([])?;
        self.entry()
    }

    fn entry(&mut self) -> Result<Entry> {
        Ok(self.1.entry(Commit { delta: self.0.take_delta()?, alarm: None }, 0))
    }
}

struct Bench {
    durability: Arc<Durability>,
    namespace: NamespaceId,
    ids: IdFactory,
}

impl Bench {
    fn open(folder: &Path) -> Result<Self> {
        let durability = Durability::open(folder, Options { history: history(), ..Options::default() })?;
        let namespace = durability
            .namespaces(&[Declared {
                worker: "bench".into(),
                classes: vec![Class { name: "A".into(), sqlite: true }],
                history: Vec::new(),
            }])?
            .remove(0)
            .remove(0);
        Ok(Self { durability, namespace: namespace.id, ids: IdFactory::new(&namespace.unique_key) })
    }

    fn load(&self, number: usize) -> Result<Object> {
        let name = number.to_string();
        let key = ObjectKey::new(self.namespace, self.ids.id_from_name(name.as_bytes()));
        let loading = pin!(self.durability.load(key, Some(name.into())));
        let Poll::Ready(loaded) = loading.poll(&mut Context::from_waker(Waker::noop())) else {
            return Err("the object still has commits in flight".into());
        };
        let (image, writer) = loaded?;
        Ok(Object(Database::open(image)?, writer))
    }

    fn create(&self, count: usize) -> Result<Vec<Object>> {
        let mut objects = (0..count).map(|number| self.load(number)).collect::<Result<Vec<_>>>()?;
        self.drive("create", count, 64, |number| objects[number].create())?;
        Ok(objects)
    }

    /// Makes `count` commits as `clients` callers would, each waiting for its last one.
    fn drive(
        &self,
        what: &str,
        count: usize,
        clients: usize,
        mut next: impl FnMut(usize) -> Result<Entry>,
    ) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        let confirmations: Arc<dyn Confirmations> = Arc::new(Settled(sender));
        let (started, mut sent, mut settled) = (Instant::now(), 0, 0);
        while settled < count {
            while self.durability.backlogged() {
                std::thread::sleep(Duration::from_millis(1));
            }
            while sent < count.min(settled + clients) {
                let pass = sent..count.min(settled + clients).min(sent + 16);
                sent = pass.end;
                self.durability.submit(pass.map(&mut next).collect::<Result<_>>()?, &confirmations);
            }
            settled += receiver.recv()? + receiver.try_iter().sum::<usize>();
        }
        let elapsed = started.elapsed();
        let (rate, each) = (count as f64 / elapsed.as_secs_f64(), elapsed / count as u32);
        println!("{what}: {count} commits in {elapsed:.2?}, {rate:.0}/s, {each:.1?} each; {}", peak_memory());
        Ok(())
    }
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    format!("peak memory {}", peak.map_or("unknown", str::trim))
}

/// As a server keeps it, unless `NO_HISTORY` is set.
fn history() -> Retention {
    if std::env::var_os("NO_HISTORY").is_some() { Retention::OFF } else { Retention::DEFAULT }
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let workload = arguments.next().unwrap_or_default();
    let folder = tempfile::tempdir_in(arguments.next().unwrap_or(".".into()))?;
    let bench = Bench::open(folder.path())?;
    match &*workload {
        "latency" => {
            let mut objects = bench.create(1)?;
            bench.drive("one client", 20_000, 1, |_| objects[0].run(INCREMENT))?;
        }
        "writes" => {
            let mut objects = bench.create(100)?;
            bench.drive("64 clients, 100 objects", 1_000_000, 64, |number| objects[number % 100].run(INCREMENT))?;
        }
        "new" => bench.drive("new objects", 100_000, 64, |number| bench.load(number)?.create())?,
        "resident" => drop(bench.create(10_000)?),
        "large" => {
            let mut objects = bench.create(1)?;
            bench.drive("200 MB each", 5, 1, |_| objects[0].run(ADD_200_MB))?;
        }
        _ => return Err("choose one of latency, writes, new, resident and large".into()),
    }

    drop(bench);
    let started = Instant::now();
    let bench = Bench::open(folder.path())?;
    let reopened = started.elapsed();
    bench.durability.shutdown()?;
    println!("recovery {reopened:.1?}, shutdown {:.1?}; {}", started.elapsed() - reopened, peak_memory());
    Ok(())
}
