//! Snapshots of a folder that is written to and checkpointed between any two steps of the copy.

use std::cell::RefCell;
use std::path::PathBuf;

use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::Value;

use super::workload::{Turn, rows};
use super::*;
use crate::store::{CatalogRows, FacetRow, ImportRow, JournalPosition, ObjectRow, StoreError};

const OBJECTS: usize = 5;

type State = Vec<(Vec<(String, i64, Value)>, Option<i64>)>;

struct Busy {
    durability: Arc<Durability>,
    random: Rng,
    objects: Vec<(Object, Option<i64>)>,
    /// As of the last time that the copier asked where the journal ends.
    expected: State,
}

impl Busy {
    fn work(&mut self) {
        for _ in 0..self.random.u8(..4) {
            let turn = Turn { deletes_all: self.random.u8(..5) == 0, ..Turn::random(&mut self.random, 30_000) };
            let (object, alarm) = &mut self.objects[self.random.usize(..OBJECTS)];
            if turn.deletes_all {
                object.database.truncate().unwrap();
            }
            turn.run_sql(object.database.connection());
            *alarm = turn.alarm.unwrap_or(*alarm);
            settle(&self.durability, vec![object.entry(turn.alarm)]).remove(0).unwrap();
            if self.random.bool() {
                self.durability.checkpoint().unwrap();
            }
        }
    }

    fn state(&self) -> State {
        self.objects.iter().map(|(object, alarm)| (rows(object.database.connection()), *alarm)).collect()
    }
}

struct Disturbed<'a>(&'a RefCell<Busy>, Hold);

impl Disturbed<'_> {
    fn amid_work<T>(&self, step: impl FnOnce(&Hold) -> T) -> T {
        self.0.borrow_mut().work();
        let answer = step(&self.1);
        self.0.borrow_mut().work();
        answer
    }
}

impl HeldFolder for Disturbed<'_> {
    fn rows(&self, after: Option<ObjectKey>) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        self.amid_work(|hold| Ok(hold.rows(after)?.into_iter().take(2).collect()))
    }

    fn facets(&self, after: Option<ObjectKey>) -> Result<Vec<FacetRow>, StoreError> {
        self.amid_work(|hold| hold.facets(after))
    }

    fn imports(&self, after: &[u8], last: &[u8]) -> Result<Vec<ImportRow>, StoreError> {
        self.1.imports(after, last)
    }

    fn catalog(&self) -> Result<CatalogRows, StoreError> {
        self.amid_work(Hold::catalog)
    }

    fn last_batch(&self) -> Result<u64, StoreError> {
        self.amid_work(|hold| {
            let mut busy = self.0.borrow_mut();
            busy.expected = busy.state();
            hold.last_batch()
        })
    }

    fn journal(&self, after: JournalPosition, last: u64) -> Result<Option<(JournalPosition, Vec<u8>)>, StoreError> {
        self.amid_work(|hold| hold.journal(after, last))
    }

    fn path(&self) -> PathBuf {
        self.1.path()
    }
}

fn busy_folder(path: &Path, seed: u64) -> Busy {
    let durability = open(path);
    let objects = (0..OBJECTS).map(|number| (Object::load(&durability, &number.to_string()), None)).collect();
    let mut busy = Busy { durability, random: Rng::with_seed(seed), objects, expected: Vec::new() };
    (0..seed % 8).for_each(|_| busy.work());
    busy
}

#[test]
fn a_snapshot_is_of_one_moment_whatever_checkpoints_do_meanwhile() {
    for seed in 0..16 {
        let folder = tempfile::tempdir().unwrap();
        let busy = RefCell::new(busy_folder(&folder.path().join("state"), seed));
        let durability = busy.borrow().durability.clone();
        let source = Disturbed(&busy, durability.hold_journal().unwrap());
        let snapshot =
            Snapshot::of_folder(&source, &folder.path().join("copy"), &mut |_| busy.borrow_mut().work()).unwrap();
        let copied = (0..OBJECTS).map(|number| key_of(&number.to_string())).map(|key| {
            let alarm = snapshot.store().object(key).unwrap().and_then(|row| row.alarm_ms);
            (rows(&Connection::open(snapshot.file_of(key)).unwrap()), alarm)
        });
        assert!(copied.eq(busy.borrow().expected.clone()), "seed {seed}");

        durability.checkpoint().unwrap();
        drop(source);
        assert!(durability.shared.store.part_after(JournalPosition::default()).unwrap().is_none());
    }
}

#[test]
fn a_crash_while_the_journal_is_held_loses_nothing() {
    for seed in 0..8 {
        let folder = tempfile::tempdir().unwrap();
        let (state, crashed) = (folder.path().join("state"), folder.path().join("crashed"));
        let mut busy = busy_folder(&state, seed);
        let _hold = busy.durability.hold_journal().unwrap();
        (0..12).for_each(|_| busy.work());
        assert!(std::process::Command::new("cp").arg("-R").args([&state, &crashed]).status().unwrap().success());

        let recovered = open(&crashed);
        recovered.checkpoint().unwrap();
        for (number, (expected, _)) in busy.state().into_iter().enumerate() {
            assert!(
                rows(Object::load(&recovered, &number.to_string()).database.connection()) == expected,
                "seed {seed}"
            );
        }
    }
}
