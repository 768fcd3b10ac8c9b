//! A past state comes back byte for byte, or is refused where something has happened that allows it.

use fastrand::Rng;
use tempfile::TempDir;

use super::faults::{Fault, Machine};
use super::past::{Past, applied};
use super::workload::Turn;
use super::*;

const NAMES: [&str; 2] = ["busy", "quiet"];

struct World {
    random: Rng,
    machine: Machine,
    process: Option<Arc<Durability>>,
    pasts: [Past; 2],
    folder: TempDir,
}

impl World {
    fn new(seed: u64) -> Self {
        let (pasts, folder) = (NAMES.map(|name| Past::new(key_of(name))), tempfile::tempdir().unwrap());
        let mut this = Self { random: Rng::with_seed(seed), machine: Machine::default(), process: None, pasts, folder };
        this.restart(Retention::UNBOUNDED);
        this
    }

    fn durability(&self) -> &Durability {
        self.process.as_ref().unwrap()
    }

    fn restart(&mut self, history: Retention) {
        self.process = None;
        self.machine.plan(None);
        self.machine.reboot(&mut self.random);
        let (process, _) = self.machine.start(self.folder.path(), Options { history, ..manual_options() });
        self.process = Some(declare_room(process));
    }

    fn commit(&mut self, index: usize, make: impl FnOnce(&mut Object) -> Entry) {
        let durability = self.process.as_ref().unwrap();
        let mut object = Object::load(durability, NAMES[index]);
        let entry = make(&mut object);
        let bytes = entry.record.delta.as_ref().map(|delta| applied(&self.pasts[index].present().1, delta));
        settle(durability, vec![entry]).remove(0).unwrap();
        bytes.into_iter().for_each(|bytes| self.pasts[index].push(durability, bytes));
    }

    fn write(&mut self, index: usize) {
        let turn = Turn::random(&mut self.random, 12_000);
        self.commit(index, |object| {
            if turn.deletes_all {
                object.database.truncate().unwrap();
            }
            turn.run_sql(object.database.connection());
            object.entry(turn.alarm)
        });
    }

    fn sql(&mut self, index: usize, sql: &str) -> Point {
        self.commit(index, |object| object.run(sql));
        self.pasts[index].present().0
    }

    fn with_fault(&mut self, max_steps: u32, work: impl FnOnce(&Durability) -> Result<(), DurabilityError>) {
        let fault = self.random.choice([Fault::Error, Fault::Kill, Fault::PowerCut]).unwrap();
        self.machine.plan(Some((fault, self.random.u32(..max_steps))));
        work(self.durability()).ok();
        self.machine.plan(None);
        if self.machine.has_crashed() {
            self.restart(Retention::UNBOUNDED);
        }
    }

    fn check(&mut self, index: usize, may_refuse: bool) -> Vec<bool> {
        self.pasts[index].check(self.process.as_ref().unwrap(), &mut self.random, self.folder.path(), may_refuse)
    }

    fn stored_bytes(&self) -> u64 {
        NAMES.iter().map(|name| self.durability().timeline(key_of(name)).unwrap().bytes).sum()
    }
}

fn within(bytes: u64) -> Retention {
    Retention { bytes, ..Retention::DEFAULT }
}

#[test]
fn random_states_come_back_exactly_through_checkpoints_crashes_restores_and_thinning() {
    let mut after_thinning = Vec::new();
    for seed in seeds(0..12) {
        let (mut world, mut has_thinned) = (World::new(seed), false);
        for step in 0..90 {
            let index = usize::from(world.random.u8(..4) == 0);
            match world.random.u8(..20) {
                0..10 => world.write(index),
                10..16 => {
                    let max_steps = world.random.choice([8, 30, 200]).unwrap();
                    world.with_fault(max_steps, Durability::checkpoint);
                }
                16 => {
                    let points = world.durability().points_before(key_of(NAMES[index]), None, 20).unwrap();
                    let point = world.random.choice(points).unwrap();
                    let delta = Some(world.durability().delta_to(key_of(NAMES[index]), point).unwrap());
                    world.commit(index, |object| object.writer.entry(Commit { delta, alarm: None }, 0));
                }
                17 | 18 if step > 45 => {
                    let retention = within(world.stored_bytes() * world.random.u64(60..110) / 100 + 1);
                    world.with_fault(24, |durability| durability.thin_history(retention));
                    has_thinned = true;
                }
                _ if has_thinned => after_thinning.extend(world.check(index, true)),
                _ => drop(world.check(index, false)),
            }
        }
        after_thinning.extend(world.check(0, has_thinned));
    }
    assert!(after_thinning.contains(&true) && after_thinning.contains(&false));
}

const COUNTER: &str = "CREATE TABLE t (n); INSERT INTO t VALUES (0)";
const COUNT: &str = "UPDATE t SET n = n + 1";

#[test]
fn a_base_that_was_half_written_without_history_is_never_taken_for_a_past_state() {
    for (step, by_older_program) in (0..10).flat_map(|step| [(step, false), (step, true)]) {
        let mut world = World::new(step.into());
        world.sql(0, COUNTER);
        world.durability().checkpoint().unwrap();
        (0..3).for_each(|_| _ = world.sql(0, COUNT));
        world.restart(Retention::OFF);
        assert!(matches!(world.durability().latest_point(key_of("busy")), Err(HistoryError::Off)));
        world.machine.plan(Some((Fault::Kill, step)));
        world.durability().checkpoint().ok();
        if by_older_program {
            // Such a program counts its start, and leaves the voucher as it was.
            world.process = None;
            let store = rusqlite::Connection::open(world.folder.path().join("store.sqlite")).unwrap();
            store.execute_batch("REPLACE INTO vouched SELECT 1, starts - 1 FROM node").unwrap();
        }
        world.restart(Retention::UNBOUNDED);
        let anchor = world.durability().latest_point(key_of("busy")).unwrap();
        let anchored_bytes = world.pasts[0].present().1.clone();
        world.durability().checkpoint().unwrap();
        world.restart(Retention::UNBOUNDED);
        world.sql(0, COUNT);
        (0..4).for_each(|_| drop(world.check(0, true)));
        let delta = world.durability().delta_to(key_of("busy"), anchor).unwrap();
        assert!(applied(&world.pasts[0].present().1, &delta) == anchored_bytes);
    }
}

#[test]
fn a_busy_object_gets_coarser_and_a_quiet_one_loses_nothing() {
    let mut world = World::new(1);
    world.sql(1, COUNTER);
    let first = world.sql(0, "CREATE TABLE t (n); INSERT INTO t VALUES (randomblob(3000))");
    for round in 0..40 {
        (0..3).for_each(|_| _ = world.sql(0, "UPDATE t SET n = randomblob(3000)"));
        (0..2).filter(|_| round % 10 == 0).for_each(|_| _ = world.sql(1, COUNT));
        world.durability().checkpoint().unwrap();
    }
    let budget_bytes = world.stored_bytes() / 4;
    world.durability().thin_history(within(budget_bytes)).unwrap();
    assert!(world.stored_bytes() <= budget_bytes);
    assert_eq!(world.durability().timeline(key_of("quiet")).unwrap().spans.len(), 1);
    world.check(1, false);

    let timeline = world.durability().timeline(key_of("busy")).unwrap();
    assert!(timeline.spans[0].last.seq - timeline.spans[0].first.seq >= 3, "the latest commits are all kept");
    assert_eq!(timeline.oldest, Point::EMPTY, "segments are merged before any is dropped");
    assert!(matches!(world.durability().check_point(key_of("busy"), first), Err(HistoryError::Thinned)));
    (0..10).for_each(|_| drop(world.check(0, true)));
}

#[test]
fn expired_history_goes_and_the_present_keeps_its_name() {
    let mut world = World::new(1);
    let (first, last) = (world.sql(0, COUNTER), world.sql(0, COUNT));
    world.durability().checkpoint().unwrap();
    while solid_clock::now_ms() <= last.time_ms {
        std::thread::yield_now();
    }
    world.durability().thin_history(Retention { days: 0, ..Retention::DEFAULT }).unwrap();
    assert_eq!(world.stored_bytes(), 0);
    let refusal = world.durability().check_point(key_of("busy"), first);
    assert!(matches!(refusal, Err(HistoryError::TooOld { oldest }) if oldest == last));
    world.sql(0, COUNT);
    world.durability().delta_to(key_of("busy"), last).unwrap();
}

#[test]
fn turning_history_off_removes_what_was_kept() {
    let mut world = World::new(1);
    world.sql(0, "CREATE TABLE t (n); INSERT INTO t VALUES (randomblob(3000))");
    world.sql(0, "DELETE FROM t");
    world.durability().checkpoint().unwrap();
    let pieces = |durability: &Durability| durability.shared.store.history_keys(b"p", b"q", 1).unwrap().len();
    assert_eq!(pieces(world.durability()), 1);
    world.process = None;
    let history = Retention { days: 0, ..Retention::DEFAULT };
    let durability = Durability::open(world.folder.path(), Options { history, ..manual_options() }).unwrap();
    let is_empty = |_| {
        std::thread::sleep(Duration::from_millis(5));
        pieces(&durability) == 0
    };
    assert!((0..4000).any(is_empty));
}

#[test]
fn damaged_or_unwritable_history_refuses_and_costs_no_write() {
    let mut world = World::new(1);
    let first = world.sql(0, "CREATE TABLE t (n); INSERT INTO t VALUES (randomblob(3000))");
    world.durability().checkpoint().unwrap();
    world.sql(0, "UPDATE t SET n = randomblob(3000)");
    world.durability().checkpoint().unwrap();
    let path = world.folder.path().join("history.sqlite");
    world.process = None;
    let spoil = "UPDATE history SET value = unhex('00' || substr(hex(value), 3)) WHERE hex(key) LIKE '70%'";
    assert_eq!(rusqlite::Connection::open(&path).unwrap().execute(spoil, []).unwrap(), 1);
    world.restart(Retention::UNBOUNDED);
    assert!(matches!(world.durability().delta_to(key_of("busy"), first), Err(HistoryError::Damaged)));

    world.process = None;
    std::fs::write(&path, [7; 20_000]).unwrap();
    world.restart(Retention::UNBOUNDED);
    world.sql(0, "UPDATE t SET n = 5");
    world.durability().shutdown().unwrap();
    std::fs::remove_file(path).unwrap();
    world.restart(Retention::UNBOUNDED);
    assert_eq!(Object::load(world.durability(), "busy").number("SELECT n FROM t"), 5);
    assert!(matches!(world.durability().check_point(key_of("busy"), first), Err(HistoryError::TooOld { .. })));
}

#[test]
fn an_object_larger_than_memory_allows_comes_back_from_delete_all_if_it_fits_the_budget() {
    for (retention, fits) in [(Retention::DEFAULT, true), (within(8 << 20), false)] {
        let mut world = World::new(1);
        world.restart(retention);
        let full = world.sql(0, "CREATE TABLE t (n); INSERT INTO t VALUES (randomblob(5 << 20))");
        let bytes = world.pasts[0].present().1.clone();
        world.durability().checkpoint().unwrap();
        world.commit(0, |object| {
            object.database.truncate().unwrap();
            object.entry(None)
        });
        match world.durability().delta_to(key_of("busy"), full) {
            Ok(delta) => assert!(fits && applied(&[], &delta) == bytes),
            Err(error) => assert!(!fits && matches!(error, HistoryError::TooOld { .. }), "{error}"),
        }
    }
}

#[test]
fn a_stranded_object_has_its_history_once_its_file_is_back() {
    let mut world = World::new(1);
    world.sql(0, COUNTER);
    world.durability().checkpoint().unwrap();
    (0..3).for_each(|_| _ = world.sql(0, COUNT));
    let path = world.folder.path().join(format!("do/app-Room/{}.sqlite", key_of("busy").id));
    let away = world.folder.path().join("away");
    std::fs::rename(&path, &away).unwrap();
    world.durability().checkpoint().unwrap_err();
    world.restart(Retention::UNBOUNDED);
    world.durability().delta_to(key_of("busy"), Point::EMPTY).unwrap_err();
    std::fs::rename(away, path).unwrap();
    (0..4).for_each(|_| drop(world.check(0, false)));
}
