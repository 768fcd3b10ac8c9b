use std::collections::HashMap;
use std::sync::Arc;

use solid_engine::durability::{Class as DeclaredClass, Declared};
use solid_engine::durability::{Durability, Options, Place, copy_store};
use tempfile::TempDir;

use super::*;

const CLOUDFLARE_KEY: &str = "a key that cannot be had";

struct State {
    table: IdTable,
    class: Class,
    folder: TempDir,
}

impl State {
    fn new() -> Self {
        Self::open(tempfile::tempdir().unwrap())
    }

    fn open(folder: TempDir) -> Self {
        let durability = Durability::open(folder.path(), Options::default()).unwrap();
        let classes = vec![DeclaredClass { name: "Room".into(), sqlite: true }];
        let declared = Declared { worker: "app".into(), classes, history: Vec::new() };
        let namespace = durability.namespaces(&[declared]).unwrap().remove(0).remove(0);
        let origin = Origin { worker: "app".into(), class: "Room".into() };
        let class = Class { namespace: namespace.id, unique_key: namespace.unique_key, origin };
        Self { table: IdTable::new(durability), class, folder }
    }

    /// As a server that has just started, with no migration Worker.
    fn serve(&self) -> ThreadIds {
        ThreadIds::new(Arc::new(ImportedIds::open(self.table.durability.clone(), || Ok(None)).unwrap().unwrap()))
    }

    fn id_of(&self, text: &str) -> Result<ObjectId> {
        self.serve().id_from_name(self.class.namespace, &name(text), name(text).own_id(&self.class.unique_key))
    }

    fn import(&self, text: &str, is_named: bool, force: bool) -> Result<()> {
        let id = ForeignId { id: foreign(text), name: is_named.then(|| text.into()), jurisdiction: None };
        self.table.record(&self.class, &[id], force)
    }

    fn dump(&self) -> String {
        let mut dump = Vec::new();
        self.table.dump(self.class.namespace, &mut dump).unwrap();
        String::from_utf8(dump).unwrap()
    }
}

fn name(text: &str) -> Name {
    Name { name: text.into(), jurisdiction: String::new() }
}

fn foreign(text: &str) -> ObjectId {
    name(text).own_id(CLOUDFLARE_KEY)
}

#[test]
fn without_force_a_name_keeps_the_id_that_it_was_given_and_never_misses_its_imported_object() {
    for seed in 0..8 {
        let (state, mut random) = (State::new(), fastrand::Rng::with_seed(seed));
        let (mut given, mut imported) = (HashMap::new(), vec!["first".to_owned()]);
        state.import("first", true, false).unwrap();
        for _ in 0..60 {
            let text = random.u8(..12).to_string();
            match random.u8(..4) {
                0 if state.import(&text, random.bool(), false).is_ok() => imported.push(text),
                1 => _ = state.table.learn(&state.class, &[(name(&text), foreign(&text))], false, false).unwrap(),
                _ => match state.id_of(&text) {
                    Ok(id) => {
                        assert!(id == foreign(&text) || !imported.contains(&text), "seed {seed}");
                        assert_eq!(*given.entry(text).or_insert(id), id, "seed {seed}");
                    }
                    Err(_) => assert!(state.table.count_unnamed(state.class.namespace).unwrap() > 0, "seed {seed}"),
                },
            }
        }
        let restored = State::new();
        restored.table.restore(&restored.class, state.dump().as_bytes(), false).unwrap();
        assert_eq!(restored.dump(), state.dump(), "seed {seed}");
    }
}

#[test]
fn a_finished_class_takes_more_unnamed_objects_only_by_force() {
    let state = State::new();
    state.import("a", false, false).unwrap();
    assert!(state.id_of("b").unwrap_err().to_string().contains("import finish"));
    state.table.finish(state.class.namespace, false).unwrap();
    assert!(is_own(&state.class.unique_key, state.id_of("b").unwrap()));
    state.import("a", false, false).unwrap();
    assert!(state.import("b", false, false).unwrap_err().to_string().contains("--force"));
    state.import("b", false, true).unwrap();
    assert!(state.id_of("b").is_err());
}

#[test]
fn correcting_a_name_leaves_its_former_object_unnamed() {
    let state = State::new();
    ["a", "b"].iter().for_each(|text| state.import(text, false, false).unwrap());
    let learn = |id, force| state.table.learn(&state.class, &[(name("a"), id)], force, false).unwrap();
    assert_eq!(learn(foreign("b"), false).named, [foreign("b")]);
    assert_eq!(learn(foreign("a"), false).conflicts.len(), 1);
    assert_eq!(learn(foreign("a"), true).named, [foreign("a")]);
    assert_eq!(state.id_of("a").unwrap(), foreign("a"));
    assert!(state.id_of("b").is_err());
}

#[test]
fn ids_of_the_classs_own_key_leave_the_state_as_it_was() {
    let state = State::new();
    let id = IdFactory::in_jurisdiction(&state.class.unique_key, "eu").new_unique_id();
    state.table.record(&state.class, &[ForeignId { id, name: None, jurisdiction: None }], false).unwrap();
    assert_eq!(state.table.classes().unwrap(), []);
    assert_eq!(std::fs::read_to_string(state.folder.path().join("format")).unwrap(), "1\n");
}

#[test]
fn a_dump_that_is_cut_short_does_not_finish_its_class() {
    let (state, restored) = (State::new(), State::new());
    state.import("a", true, false).unwrap();
    state.table.finish(state.class.namespace, false).unwrap();
    let dump = state.dump();
    let cut = dump.trim_end().rsplit_once('\n').unwrap().0;
    assert!(
        restored.table.restore(&restored.class, cut.as_bytes(), false).unwrap_err().to_string().contains("cut short")
    );
    assert!(!restored.table.class(restored.class.namespace).unwrap().unwrap().is_finished);
    restored.table.restore(&restored.class, dump.as_bytes(), false).unwrap();
    assert_eq!(restored.dump(), dump);
}

#[test]
fn a_copy_of_the_store_has_the_table_and_keeps_older_programs_out() {
    let state = State::new();
    let id = |number: u32| ForeignId {
        id: foreign(&number.to_string()),
        name: Some(number.to_string()),
        jurisdiction: None,
    };
    state.table.record(&state.class, &Vec::from_iter((0..600).map(id)), false).unwrap();
    let (dump, State { table, folder, .. }, target) = (state.dump(), state, tempfile::tempdir().unwrap());
    drop(table);
    let place = |folder: &TempDir| Place { name: folder.path().display().to_string(), shared: None };
    copy_store(&place(&folder), &place(&target), folder.path(), |_| {}).unwrap();
    assert_eq!(std::fs::read_to_string(target.path().join("format")).unwrap(), "2\n");
    assert_eq!(State::open(target).dump(), dump);
}

#[test]
fn the_secret_goes_in_the_clear_only_to_loopback() {
    let refusal = |url| MigrationWorker::new(url, "secret").err().map(|error| error.to_string());
    for url in ["http://localhost:1", "http://127.0.0.1:1/", "http://[::1]:1"] {
        assert_eq!(refusal(url), None);
    }
    for url in
        ["http://worker.invalid", "http://localhost.invalid", "http://127.0.0.1@worker.invalid", "ftp://localhost"]
    {
        assert!(refusal(url).unwrap().contains("must start with https://"));
    }
}
