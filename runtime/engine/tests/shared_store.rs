//! Objects on a real PostgreSQL and MySQL hold exactly what was confirmed, however they pass from node to node.

#[path = "../src/durability/tests/past.rs"]
mod past;
#[path = "../src/durability/tests/workload.rs"]
mod workload;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use fastrand::Rng;
use past::{Past, applied};
use rusqlite::Connection;
use solid_database::testing::{self, Kind, Server};
use solid_engine::durability::{
    Class, Confirmations, Declared, Durability, HistoryError, JournalError, LeaseTime, Options, Place, Point,
    Retention, Writer, copy_store,
};
use solid_engine::store::{NodeId, SharedStore};
use solid_protocol::{IdFactory, NamespaceId, ObjectKey, Partition};
use solid_storage::{Commit, Database};
use workload::{Turn, rows};

const HOUR: Duration = Duration::from_secs(3600);
const NAMES: [&str; 3] = ["a", "b", "c"];

struct Verdict(mpsc::Sender<bool>);

impl Confirmations for Verdict {
    fn settled(&self, _: Vec<u64>, outcome: Result<(), Arc<JournalError>>) {
        self.0.send(outcome.is_ok()).unwrap();
    }
}

fn key_of(name: &str) -> ObjectKey {
    ObjectKey::new(NamespaceId(1), IdFactory::new("app-Room").id_from_name(name.as_bytes()))
}

fn partitions() -> Vec<Partition> {
    NAMES.iter().map(|name| key_of(name).partition()).collect()
}

fn load(durability: &Durability, name: &str) -> (Database, Writer) {
    let (image, writer) = pollster::block_on(durability.load(key_of(name), Some(name.into()))).unwrap();
    (Database::open(image).unwrap(), writer)
}

fn commit(durability: &Durability, (database, writer): &mut (Database, Writer), turn: Turn, past: &mut Past) -> bool {
    if turn.deletes_all {
        database.truncate().unwrap();
    }
    turn.run_sql(database.connection());
    let (verdict, verdicts) = mpsc::channel();
    let delta = database.take_delta().unwrap();
    let bytes = delta.as_ref().map(|delta| applied(&past.present().1, delta));
    let entry = writer.entry(Commit { delta, alarm: turn.alarm }, 0);
    durability.submit(vec![entry], &(Arc::new(Verdict(verdict)) as Arc<dyn Confirmations>));
    let is_durable = verdicts.recv().unwrap();
    bytes.into_iter().filter(|_| is_durable).for_each(|bytes| past.push(durability, bytes));
    is_durable
}

struct Node {
    id: NodeId,
    store: Arc<dyn SharedStore>,
    durability: Arc<Durability>,
}

impl Node {
    fn start(url: &str, folder: &Path, history: Retention) -> Self {
        let store = solid_database::open(url).unwrap();
        let options = Options { checkpoint_bytes: u64::MAX, checkpoint_interval: HOUR, history, ..Options::default() };
        let durability = Durability::open_shared(folder, store.clone(), options).unwrap();
        let mut node = Self { id: NodeId(0), store, durability };
        node.join();
        node.durability
            .namespaces(&[Declared {
                worker: "app".into(),
                classes: vec![Class { name: "Room".into(), sqlite: true }],
                history: Vec::new(),
            }])
            .unwrap();
        node
    }

    fn join(&mut self) {
        self.durability.abandon();
        self.id = self.store.join("nowhere:1", HOUR).unwrap();
        self.durability.lease().begin(LeaseTime::now(), HOUR);
    }
}

struct Model(Vec<(Connection, Option<i64>)>);

impl Model {
    fn apply(&mut self, index: usize, turn: Turn) {
        let (connection, alarm) = &mut self.0[index];
        if turn.deletes_all {
            *connection = Connection::open_in_memory().unwrap();
        }
        turn.run_sql(connection);
        *alarm = turn.alarm.unwrap_or(*alarm);
    }

    fn check(&self, durability: &Durability, mut alarms: Vec<(ObjectKey, Option<Arc<str>>, i64)>) {
        let mut expected = Vec::new();
        for (name, (connection, alarm)) in NAMES.into_iter().zip(&self.0) {
            assert!(rows(load(durability, name).0.connection()) == rows(connection), "object {name} differs");
            expected.extend(alarm.map(|time_ms| (key_of(name), Some(name.into()), time_ms)));
        }
        alarms.sort();
        expected.sort();
        assert_eq!(alarms, expected);
    }
}

/// Runs `work` while the store cannot do one of a checkpoint's steps.
fn without_a_table(server: &Server, url: &str, random: &mut Rng, work: impl FnOnce()) {
    let table = random.choice(["solid_chunks", "solid_objects", "solid_journal"]).unwrap();
    let mut client = server.client(url);
    client.run(&format!("ALTER TABLE {table} RENAME TO away"));
    work();
    client.run(&format!("ALTER TABLE away RENAME TO {table}"));
}

fn spoil_cache(folder: &Path, random: &mut Rng) {
    for file in std::fs::read_dir(folder.join("node-cache/1")).into_iter().flatten() {
        let path = file.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        bytes.resize(random.usize(1..bytes.len() + 9000), 7);
        let at = random.usize(..bytes.len());
        bytes[at] ^= 1;
        std::fs::write(path, bytes).unwrap();
    }
}

fn wander(server: &Server, seed: u64) -> (String, Model, [Past; 3]) {
    let (url, mut random) = (server.new_database_url(), Rng::with_seed(seed));
    let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
    let mut nodes = [0, 1].map(|index| Node::start(&url, folders[index].path(), Retention::UNBOUNDED));
    let mut model = Model(NAMES.map(|_| (Connection::open_in_memory().unwrap(), None)).into());
    let mut pasts = NAMES.map(|name| Past::new(key_of(name)));
    for round in 0..16 {
        let (own, [owner, other]) = (round % 2, nodes.get_disjoint_mut([round % 2, 1 - round % 2]).unwrap());
        model.check(&owner.durability, owner.durability.take(&partitions()).unwrap());
        pasts[round % 3].check(&owner.durability, &mut random, folders[own].path(), false);
        let mut objects = NAMES.map(|name| load(&owner.durability, name));
        for _ in 0..random.u8(1..14) {
            let index = random.usize(..NAMES.len());
            let turn = if random.u8(..60) == 0 { Turn::huge(&mut random) } else { Turn::random(&mut random, 60_000) };
            assert!(commit(&owner.durability, &mut objects[index], turn, &mut pasts[index]));
            model.apply(index, turn);
            match random.u8(..10) {
                0 | 1 => owner.durability.checkpoint().unwrap(),
                2 => without_a_table(server, &url, &mut random, || _ = owner.durability.checkpoint()),
                3 => {
                    _ = std::fs::remove_dir_all(folders[own].path().join("node-cache"));
                    owner.durability.checkpoint().unwrap();
                    drop(objects);
                    objects = NAMES.map(|name| load(&owner.durability, name));
                }
                _ => {}
            }
        }
        if random.bool() {
            drop(objects);
            owner.durability.give_up(&partitions().into_iter().collect()).unwrap();
            assert!(pollster::block_on(owner.durability.load(key_of("a"), None)).is_err());
            continue;
        }
        assert!(other.store.bury(owner.id, true).unwrap());
        let late = Turn { alarm: Some(Some(1)), ..Turn::random(&mut random, 100) };
        assert!(!commit(&owner.durability, &mut objects[0], late, &mut pasts[0]));
        assert!(!owner.durability.lease().is_live());
        if random.bool() {
            without_a_table(server, &url, &mut random, || _ = other.durability.settle_estate(owner.id));
        }
        other.durability.settle_estate(owner.id).unwrap();
        owner.join();
        spoil_cache(folders[own].path(), &mut random);
    }
    nodes.iter().for_each(|node| node.store.remove(node.id).unwrap());
    (url, model, pasts)
}

#[test]
fn objects_stay_exact_through_handovers_deaths_failed_checkpoints_spoilt_caches_and_copies() {
    let servers = [Kind::Postgres, Kind::MySql].map(testing::start);
    for seed in 0..4 {
        let (url, model, pasts) = wander(&servers[seed % 2], seed as u64);
        let scratch = tempfile::tempdir().unwrap();
        let shared = |url: String| Place { shared: Some(solid_database::open(&url).unwrap()), name: url };
        let folder = |name| Place { name: scratch.path().join(name).display().to_string(), shared: None };
        let [other, back] = [1 - seed % 2, seed % 2].map(|index| shared(servers[index].new_database_url()));
        let places = [shared(url), other, folder("first"), back, folder("second"), folder("third")];
        for [from, to] in places.array_windows() {
            copy_store(from, to, scratch.path(), drop).unwrap();
        }
        let durability = Durability::open(&places[5].name, Options::default()).unwrap();
        model.check(&durability, durability.alarms());
        let mut random = Rng::with_seed(seed as u64);
        pasts.iter().for_each(|past| drop(past.check(&durability, &mut random, scratch.path(), false)));
    }
    servers.iter().for_each(history_is_thinned_and_ends_at_a_node_that_kept_none);
}

fn history_is_thinned_and_ends_at_a_node_that_kept_none(server: &Server) {
    let (url, mut random, key) = (server.new_database_url(), Rng::with_seed(1), key_of("a"));
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let [first, last] = [0, 2].map(|index| Node::start(&url, folders[index].path(), Retention::UNBOUNDED));
    let unaware = Node::start(&url, folders[1].path(), Retention::OFF);
    first.durability.take(&partitions()).unwrap();
    let (mut past, mut object) = (Past::new(key), load(&first.durability, "a"));
    for step in 1..=45 {
        assert!(commit(&first.durability, &mut object, Turn::random(&mut random, 12_000), &mut past));
        if step % 3 == 0 {
            first.durability.checkpoint().unwrap();
        }
    }
    let bytes = first.durability.timeline(key).unwrap().bytes / 2;
    last.durability.thin_history(Retention { bytes, ..Retention::DEFAULT }).unwrap();
    assert!(first.durability.timeline(key).unwrap().bytes <= bytes);
    let outcomes: Vec<_> =
        (0..12).flat_map(|_| past.check(&first.durability, &mut random, folders[0].path(), true)).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));

    // An executor that keeps no history may have written to the chunks before it died.
    let before = past.present().0;
    while past.present().0.seq < before.seq + 2 {
        assert!(commit(&first.durability, &mut object, Turn::random(&mut random, 12_000), &mut past));
    }
    assert!(unaware.store.bury(first.id, true).unwrap());
    for dead in [&unaware, &first] {
        assert!(last.store.bury(dead.id, true).unwrap());
        last.durability.settle_estate(dead.id).unwrap();
    }
    last.durability.take(&partitions()).unwrap();
    assert!(matches!(last.durability.check_point(key, before), Err(HistoryError::TooOld { .. })));
    assert_eq!(last.durability.latest_point(key).unwrap(), past.present().0);
}
