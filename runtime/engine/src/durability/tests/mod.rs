mod behaviour;
mod crashes;
mod faults;
mod history;
mod past;
mod snapshots;
mod workload;

use std::ops::Range;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use solid_protocol::{IdFactory, NamespaceId, ObjectKey};
use solid_storage::{Commit, Database};

use super::*;

type Outcome = Result<(), Arc<JournalError>>;

impl Confirmations for mpsc::Sender<(u64, Outcome)> {
    fn settled(&self, tokens: Vec<u64>, outcome: Outcome) {
        tokens.into_iter().for_each(|token| self.send((token, outcome.clone())).unwrap());
    }
}

/// Checkpoints run only when a test asks for one.
fn manual_options() -> Options {
    Options {
        checkpoint_bytes: u64::MAX,
        checkpoint_interval: Duration::from_secs(3600),
        store_patience: Duration::ZERO,
        ..Options::default()
    }
}

/// `SOLID_TEST_SEEDS=100..5000` runs others.
fn seeds(default: Range<u64>) -> impl Iterator<Item = u64> {
    let chosen = std::env::var("SOLID_TEST_SEEDS").ok().map(|text| {
        let (start, end) = text.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    });
    chosen.unwrap_or(default).inspect(|seed| println!("seed {seed}"))
}

fn declare_room(durability: Arc<Durability>) -> Arc<Durability> {
    durability
        .namespaces(&[Declared {
            worker: "app".into(),
            classes: vec![Class { name: "Room".into(), sqlite: true }],
            history: Vec::new(),
        }])
        .unwrap();
    durability
}

fn open(folder: &Path) -> Arc<Durability> {
    declare_room(Durability::open(folder, manual_options()).unwrap())
}

fn key_of(name: &str) -> ObjectKey {
    ObjectKey::new(NamespaceId(1), IdFactory::new("app-Room").id_from_name(name.as_bytes()))
}

/// Submits the entries together, and waits for their outcomes.
fn settle(durability: &Durability, entries: Vec<Entry>) -> Vec<Outcome> {
    let (sender, receiver) = mpsc::channel();
    let tokens: Vec<_> = entries.iter().map(|entry| entry.token).collect();
    durability.submit(entries, &(Arc::new(sender) as Arc<dyn Confirmations>));
    let (settled, outcomes): (Vec<_>, _) = receiver.iter().take(tokens.len()).unzip();
    assert_eq!(settled, tokens);
    outcomes
}

struct Object {
    database: Database,
    writer: Writer,
}

impl Object {
    fn load(durability: &Durability, name: &str) -> Self {
        let loading = pin!(durability.load(key_of(name), Some(name.into())));
        let Poll::Ready(loaded) = loading.poll(&mut Context::from_waker(Waker::noop())) else { panic!("pending") };
        let (image, writer) = loaded.unwrap();
        Self { database: Database::open(image).unwrap(), writer }
    }

    fn entry(&mut self, alarm: Option<Option<i64>>) -> Entry {
        let delta = self.database.take_delta().unwrap();
        self.writer.entry(Commit { delta, alarm }, self.database.seq())
    }

    fn run(&mut self, sql: &str) -> Entry {
        self.database.connection().execute_batch(sql).unwrap();
        self.entry(None)
    }

    fn commit(&mut self, durability: &Durability, sql: &str) -> Outcome {
        settle(durability, vec![self.run(sql)]).remove(0)
    }

    fn number(&self, sql: &str) -> i64 {
        self.database.connection().query_row(sql, [], |row| row.get(0)).unwrap()
    }
}
