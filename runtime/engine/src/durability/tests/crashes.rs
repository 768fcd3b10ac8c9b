//! Whatever fails, and wherever, each object holds the rows that plain SQLite has after the confirmed turns.

use fastrand::Rng;
use rusqlite::Connection;
use tempfile::TempDir;

use super::faults::{Fault, Machine};
use super::workload::{Turn, rows};
use super::*;

const FAULTS: [Fault; 3] = [Fault::Error, Fault::Kill, Fault::PowerCut];

/// An object, and what it should hold.
struct Subject {
    name: String,
    live: Option<Object>,
    plain: Connection,
    alarm: Option<i64>,
}

impl Subject {
    fn new(name: String) -> Self {
        Self { name, live: None, plain: Connection::open_in_memory().unwrap(), alarm: None }
    }

    fn run(&mut self, durability: &Durability, turn: Turn) -> Entry {
        let live = self.live.get_or_insert_with(|| Object::load(durability, &self.name));
        if turn.deletes_all {
            live.database.truncate().unwrap();
        }
        // With so small a cache SQLite rereads its file, and writes to it before it knows whether it will commit.
        live.database.connection().execute_batch("PRAGMA cache_size = 4").unwrap();
        turn.run_sql(live.database.connection());
        live.entry(turn.alarm)
    }

    fn expect(&mut self, turn: Turn) {
        if turn.deletes_all {
            self.plain = Connection::open_in_memory().unwrap();
        }
        turn.run_sql(&self.plain);
        self.alarm = turn.alarm.unwrap_or(self.alarm);
    }

    fn check(&mut self, durability: &Durability) {
        let live = self.live.get_or_insert_with(|| Object::load(durability, &self.name));
        assert!(rows(live.database.connection()) == rows(&self.plain), "{} has the wrong rows", self.name);
    }

    fn check_file(&self, folder: &Path) {
        let path = folder.join(format!("do/app-Room/{}.sqlite", key_of(&self.name).id));
        let stored = if path.exists() { rows(&Connection::open(path).unwrap()) } else { Vec::new() };
        assert!(stored == rows(&self.plain), "the file of {} has the wrong rows", self.name);
    }
}

struct Simulation {
    random: Rng,
    machine: Machine,
    subjects: Vec<Subject>,
    process: Option<(Arc<Durability>, Arc<EmbeddedStore>)>,
    folder: TempDir,
}

impl Simulation {
    fn new(seed: u64, objects: usize) -> Self {
        let mut this = Self {
            random: Rng::with_seed(seed),
            machine: Machine::default(),
            subjects: (0..objects).map(|number| Subject::new(format!("room {number}"))).collect(),
            process: None,
            folder: tempfile::tempdir().unwrap(),
        };
        this.restart();
        this
    }

    fn durability(&self) -> Arc<Durability> {
        self.process.as_ref().unwrap().0.clone()
    }

    fn last_batch(&self) -> u64 {
        self.process.as_ref().unwrap().1.last_batch().unwrap()
    }

    fn restart(&mut self) {
        self.subjects.iter_mut().for_each(|subject| subject.live = None);
        self.process = None;
        self.machine.reboot(&mut self.random);
        self.process = Some(self.machine.start(self.folder.path(), manual_options()));
        let durability = declare_room(self.durability());

        let mut alarms = durability.alarms();
        alarms.sort_by(|left, right| left.1.cmp(&right.1));
        let expected =
            self.subjects.iter().filter_map(|it| Some((key_of(&it.name), Some((*it.name).into()), it.alarm?)));
        assert_eq!(alarms, expected.collect::<Vec<_>>());
        self.subjects.iter_mut().for_each(|subject| subject.check(&durability));
    }

    fn restart_if_crashed(&mut self) {
        if self.machine.has_crashed() {
            self.restart();
        }
    }

    /// Sends a few turns as one batch.
    fn write(&mut self, mut next_turn: impl FnMut(&mut Rng) -> Turn) {
        let (durability, batch_before) = (self.durability(), self.last_batch());
        let turns: Vec<_> = (0..self.random.u8(1..4))
            .map(|_| (self.random.usize(..self.subjects.len()), next_turn(&mut self.random)))
            .collect();
        let entries = turns.iter().map(|(index, turn)| self.subjects[*index].run(&durability, *turn)).collect();
        let outcomes = settle(&durability, entries);

        // Only a process that died may be wrong about having failed.
        let took_effect_unheard = self.machine.has_crashed() && self.last_batch() > batch_before;
        for ((index, turn), outcome) in turns.iter().zip(&outcomes) {
            if outcome.is_ok() || took_effect_unheard {
                self.subjects[*index].expect(*turn);
            }
        }
        for ((index, _), _) in turns.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_err()) {
            if let Some(mut broken) = self.subjects[*index].live.take() {
                assert!(settle(&durability, vec![broken.entry(Some(Some(1)))])[0].is_err());
            }
        }
        drop(durability);
        self.restart_if_crashed();
    }

    fn checkpoint(&mut self) {
        self.durability().checkpoint().ok();
        self.restart_if_crashed();
    }

    fn check(&mut self) {
        let durability = self.durability();
        self.subjects.iter_mut().for_each(|subject| subject.check(&durability));
    }

    fn finish(mut self) {
        self.machine.plan(None);
        self.check();
        self.machine.crash(Fault::PowerCut);
        self.restart();
        self.durability().shutdown().unwrap();
        self.machine.crash(Fault::PowerCut);
        self.machine.reboot(&mut self.random);
        self.subjects.iter().for_each(|subject| subject.check_file(self.folder.path()));
    }
}

#[test]
fn random_sql_survives_random_faults() {
    for seed in seeds(0..30) {
        let mut simulation = Simulation::new(seed, 3);
        for _ in 0..50 {
            let random = &mut simulation.random;
            let (action, fault) = (random.u8(..20), random.choice(FAULTS).unwrap());
            let steps = if action < 12 { 16 } else { random.choice([8, 40, 200]).unwrap() };
            simulation.machine.plan(Some((fault, random.u32(..steps))));
            match action {
                0..12 => simulation.write(|random| Turn::random(random, 60_000)),
                12..16 => simulation.checkpoint(),
                16 | 17 => simulation.subjects[random.usize(..3)].live = None,
                _ => simulation.check(),
            }
        }
        simulation.finish();
    }
}

#[test]
fn a_fault_at_any_step_of_journal_or_checkpoint_loses_nothing() {
    for (seed, fault) in seeds(0..1).flat_map(|seed| FAULTS.map(|fault| (seed, fault))) {
        for step in 0.. {
            println!("{fault:?} at step {step}");
            let mut simulation = Simulation::new(seed, 2);
            simulation.machine.plan(Some((fault, step)));
            for round in 0..3 {
                simulation.write(|random| Turn { deletes_all: round == 2, ..Turn::random(random, 6_000) });
                simulation.checkpoint();
            }
            let never_came = simulation.machine.plan(None).is_some();
            // One more checkpoint, cut short while the files are half written.
            simulation.write(|random| Turn::random(random, 6_000));
            simulation.machine.plan(Some((Fault::Kill, 2)));
            simulation.checkpoint();
            simulation.finish();
            if never_came {
                assert!(step > 40, "the scenario has too few steps");
                break;
            }
        }
    }
}

#[test]
fn transactions_that_outgrow_memory_survive_faults() {
    for (seed, fault) in seeds(0..3).zip(FAULTS.into_iter().cycle()) {
        let mut simulation = Simulation::new(seed, 1);
        simulation.write(Turn::huge);
        simulation.machine.plan(Some((fault, 700)));
        simulation.checkpoint();
        simulation.write(Turn::huge);
        simulation.finish();
    }
}

#[test]
fn objects_are_read_written_and_reloaded_while_checkpoints_run() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { checkpoint_bytes: 1, ..Options::default() };
    let durability = declare_room(Durability::open(folder.path(), options).unwrap());
    let exercise = |seed| {
        let (mut random, mut subject) = (Rng::with_seed(seed), Subject::new(format!("room {seed}")));
        for _ in 0..150 {
            let turn = Turn::random(&mut random, 60_000);
            settle(&durability, vec![subject.run(&durability, turn)]).remove(0).unwrap();
            subject.live.take_if(|_| random.u8(..4) == 0);
            subject.expect(turn);
            subject.check(&durability);
        }
        durability.checkpoint().unwrap();
        subject.check_file(folder.path());
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || exercise(seed)))));
}
