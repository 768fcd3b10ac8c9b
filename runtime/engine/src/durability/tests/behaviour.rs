use std::fs;

use super::faults::{Fault, Machine};
use super::*;

const COUNTER: &str = "CREATE TABLE counter(n); INSERT INTO counter VALUES (1)";
const INCREMENT: &str = "UPDATE counter SET n = n + 1";
const COUNT: &str = "SELECT n FROM counter";

fn refusal(folder: &Path) -> String {
    Durability::open(folder, Options::default()).err().unwrap().to_string()
}

fn listing(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

#[test]
fn a_second_owner_is_refused_with_the_folder_and_the_first_ones_pid() {
    let folder = tempfile::tempdir().unwrap();
    let first = open(folder.path());
    let message = refusal(folder.path());
    assert!(message.contains(folder.path().to_str().unwrap()), "{message}");
    assert!(message.contains(&format!("pid {}", std::process::id())), "{message}");
    drop(first);
    open(folder.path());
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("format"), "3\n").unwrap();
    assert!(refusal(folder.path()).contains("has format \"3\""));
    assert_eq!(listing(folder.path()), ["format"]);
}

#[test]
fn objects_without_their_store_are_refused_and_not_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("do/app-Room")).unwrap();
    assert!(refusal(folder.path()).contains("no store.sqlite"));
    assert_eq!(listing(folder.path()), ["do"]);
}

#[test]
fn the_folder_ignores_itself_in_git_unless_it_holds_other_files() {
    let folder = tempfile::tempdir().unwrap();
    open(&folder.path().join("deep/state"));
    assert_eq!(fs::read_to_string(folder.path().join("deep/state/.gitignore")).unwrap(), "*\n");
    open(folder.path());
    assert!(!folder.path().join(".gitignore").exists());
}

#[test]
fn an_object_has_no_file_until_a_checkpoint_and_a_facet_has_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for facet in [0, 3] {
        let (image, writer) = runtime.block_on(durability.load(ObjectKey { facet, ..key_of("a") }, None)).unwrap();
        Object { database: Database::open(image).unwrap(), writer }.commit(&durability, COUNTER).unwrap();
    }
    Object::load(&durability, "only read").commit(&durability, "SELECT 1").unwrap();
    assert!(listing(&folder.path().join("do")).is_empty());
    durability.shutdown().unwrap();
    let id = key_of("a").id;
    assert_eq!(listing(&folder.path().join("do/app-Room")), [format!("{id}.3.sqlite"), format!("{id}.sqlite")]);
    assert!(durability.shared.ledger.lock().objects.is_empty());
}

#[test]
fn a_load_waits_for_the_commits_in_flight_and_then_sees_them() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    let entry = Object::load(&durability, "a").run(COUNTER);
    let mut loading = pin!(durability.load(key_of("a"), None));
    assert!(loading.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());

    let (sender, _receiver) = mpsc::channel();
    let confirmations: Arc<dyn Confirmations> = Arc::new(sender);
    let submit = async { durability.submit(vec![entry], &confirmations) };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (image, writer) = runtime.block_on(async { tokio::join!(biased; loading, submit) }).0.unwrap();
    assert_eq!(Object { database: Database::open(image).unwrap(), writer }.number(COUNT), 1);
    durability.shutdown().unwrap();
}

#[test]
fn a_former_instance_cannot_commit() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    let mut former = Object::load(&durability, "a");
    let mut current = Object::load(&durability, "a");
    let stale = former.writer.entry(Commit { delta: None, alarm: Some(Some(5)) }, 0);
    let outcomes = settle(&durability, vec![stale, current.run(COUNTER)]);
    assert!(matches!(outcomes[0].as_ref().map_err(|error| &**error), Err(JournalError::Superseded)));
    assert!(outcomes[1].is_ok());
    assert!(former.database.take_delta().is_err());
}

#[test]
fn a_commit_that_never_reached_the_journal_fails_those_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    Object::load(&durability, "a").commit(&durability, COUNTER).unwrap();
    for lose_the_entry in [true, false] {
        let mut object = Object::load(&durability, "a");
        object.database.connection().execute_batch(INCREMENT).unwrap();
        if lose_the_entry {
            drop(object.entry(None))
        } else {
            drop(object.database.take_delta())
        }
        assert!(object.commit(&durability, INCREMENT).is_err());
    }
    assert_eq!(Object::load(&durability, "a").number(COUNT), 1);
}

#[test]
fn a_full_store_fails_writes_until_space_returns() {
    let folder = tempfile::tempdir().unwrap();
    let (durability, store) = Machine::default().start(folder.path(), manual_options());
    let durability = declare_room(durability);
    let grow = "UPDATE counter SET n = n + 1; CREATE TABLE big AS SELECT randomblob(100000)";
    let mut object = Object::load(&durability, "a");
    object.commit(&durability, COUNTER).unwrap();

    store.limit_pages(1);
    assert!(object.commit(&durability, grow).unwrap_err().to_string().contains("disk is full"));
    let mut object = Object::load(&durability, "a");
    assert_eq!(object.number(COUNT), 1);

    store.limit_pages(1_000_000);
    object.commit(&durability, grow).unwrap();
    assert_eq!(Object::load(&durability, "a").number(COUNT), 2);
}

#[test]
fn the_backlog_holds_calls_back_or_if_checkpoints_fail_refuses_writes() {
    let folder = tempfile::tempdir().unwrap();
    let durability = Durability::open(folder.path(), Options { max_backlog_bytes: 1000, ..manual_options() });
    let durability = declare_room(durability.unwrap());
    let mut object = Object::load(&durability, "a");
    object.commit(&durability, COUNTER).unwrap();
    assert!(durability.backlogged());

    let obstacle = folder.path().join("do/app-Room");
    fs::write(&obstacle, "").unwrap();
    assert!(durability.checkpoint().is_err());
    assert!(!durability.backlogged());
    assert!(object.commit(&durability, INCREMENT).unwrap_err().to_string().contains("do/app-Room"));

    fs::remove_file(obstacle).unwrap();
    durability.checkpoint().unwrap();
    assert!(!durability.backlogged());
    Object::load(&durability, "a").commit(&durability, INCREMENT).unwrap();
}

#[test]
fn the_lease_ends_when_the_store_cannot_say_what_is_durable() {
    let (folder, machine) = (tempfile::tempdir().unwrap(), Machine::default());
    let durability = declare_room(machine.start(folder.path(), manual_options()).0);
    let mut object = Object::load(&durability, "a");
    machine.crash(Fault::Kill);
    assert!(durability.lease().is_live());
    assert!(object.commit(&durability, COUNTER).is_err());
    assert!(!durability.lease().is_live());
}

#[test]
fn writes_after_a_shutdown_fail() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    let mut object = Object::load(&durability, "a");
    durability.shutdown().unwrap();
    assert!(object.commit(&durability, COUNTER).is_err());
}

#[test]
fn a_damaged_journal_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    Object::load(&durability, "a").commit(&durability, COUNTER).unwrap();
    drop(durability);

    let store = rusqlite::Connection::open(folder.path().join("store.sqlite")).unwrap();
    let mut bytes: Vec<u8> = store.query_row("SELECT bytes FROM journal", [], |row| row.get(0)).unwrap();
    bytes[150] ^= 1;
    store.execute("UPDATE journal SET bytes = ?", [bytes]).unwrap();
    drop(store);
    assert!(refusal(folder.path()).contains("batch 1: a record does not match its checksum"));
}

#[test]
fn a_checkpoint_does_not_paper_over_a_missing_file() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    let mut object = Object::load(&durability, "a");
    object.commit(&durability, COUNTER).unwrap();
    durability.checkpoint().unwrap();
    object.commit(&durability, INCREMENT).unwrap();

    let (file, aside) = (durability.shared.path_of(key_of("a")).unwrap(), folder.path().join("aside"));
    fs::rename(&file, &aside).unwrap();
    assert!(durability.checkpoint().unwrap_err().to_string().contains(file.to_str().unwrap()));
    fs::rename(&aside, &file).unwrap();
    durability.checkpoint().unwrap();
    assert_eq!(Object::load(&durability, "a").number(COUNT), 2);
}

#[test]
fn a_missing_file_holds_up_neither_the_journal_nor_other_objects() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    let mut objects = ["a", "b"].map(|name| Object::load(&durability, name));
    objects.iter_mut().for_each(|object| object.commit(&durability, COUNTER).unwrap());
    durability.checkpoint().unwrap();
    objects.iter_mut().for_each(|object| object.commit(&durability, INCREMENT).unwrap());

    let (file, aside) = (durability.shared.path_of(key_of("a")).unwrap(), folder.path().join("aside"));
    fs::rename(&file, &aside).unwrap();
    assert!(matches!(durability.checkpoint(), Err(DurabilityError::Damaged { .. })));
    assert_eq!(durability.shared.ledger.lock().journal_bytes, 0);
    assert_eq!(durability.shared.backlog.checkpoint_failure(), None);
    assert!(matches!(*objects[0].commit(&durability, INCREMENT).unwrap_err(), JournalError::Damaged(_)));
    objects[1].commit(&durability, INCREMENT).unwrap();
    drop((objects, durability));

    let durability = open(folder.path());
    assert!(durability.checkpoint().is_err());
    assert!(pollster::block_on(durability.load(key_of("a"), None)).is_err());
    assert_eq!(Object::load(&durability, "b").number(COUNT), 3);
    fs::rename(&aside, &file).unwrap();
    Object::load(&durability, "a").commit(&durability, INCREMENT).unwrap();
    let kept = fs::read_dir(folder.path().join("stranded")).unwrap().next().unwrap().unwrap().path();
    let records = fs::read(&kept).unwrap();
    durability.checkpoint().unwrap();
    drop(durability);

    // As if a power cut had undone its removal.
    fs::write(&kept, records).unwrap();
    let durability = open(folder.path());
    assert_eq!(Object::load(&durability, "a").number(COUNT), 3);
    durability.checkpoint().unwrap();
    assert!(!kept.exists());
}

#[test]
fn thousands_of_objects_are_found_again_with_their_alarms() {
    let folder = tempfile::tempdir().unwrap();
    let names: Vec<_> = (0..2500).map(|number| number.to_string()).collect();
    let durability = open(folder.path());
    let write = |name: &String| {
        let mut object = Object::load(&durability, name);
        object.database.connection().execute_batch(&format!("PRAGMA user_version = {name}")).unwrap();
        object.entry(Some(Some(7)))
    };
    assert!(settle(&durability, names.iter().map(write).collect()).iter().all(Result::is_ok));
    durability.shutdown().unwrap();
    drop(durability);

    let durability = open(folder.path());
    assert_eq!(durability.alarms().len(), names.len());
    // All resident at once, which is more than the usual limit on descriptors.
    let objects: Vec<_> = names.iter().map(|name| Object::load(&durability, name)).collect();
    assert!(objects.iter().map(|object| object.number("PRAGMA user_version")).eq(0..2500));
}

#[test]
fn a_renamed_class_keeps_its_objects_and_alarms_and_a_deleted_one_only_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let durability = open(folder.path());
    let mut object = Object::load(&durability, "a");
    assert!(settle(&durability, vec![object.run(COUNTER), object.entry(Some(Some(9)))]).iter().all(Result::is_ok));
    drop((object, durability));

    let hall = [Class { name: "Hall".into(), sqlite: true }];
    let migration = |tag: &str, step| Migration { tag: Some(tag.into()), steps: vec![step] };
    let rename = migration("v2", Step::Renamed { from: "Room".into(), to: "Hall".into() });
    let history = [rename, migration("v3", Step::Deleted { class: "Hall".into() })];
    let durability = Durability::open(folder.path(), manual_options()).unwrap();
    assert_eq!(
        durability
            .namespaces(&[Declared { worker: "app".into(), classes: hall.to_vec(), history: history[..1].to_vec() }])
            .unwrap()[0][0]
            .id,
        key_of("a").namespace
    );
    assert_eq!(durability.alarms(), [(key_of("a"), Some("a".into()), 9)]);

    assert_ne!(
        durability
            .namespaces(&[Declared { worker: "app".into(), classes: hall.to_vec(), history: history.to_vec() }])
            .unwrap()[0][0]
            .id,
        key_of("a").namespace
    );
    assert_eq!(durability.alarms(), []);
    durability.shutdown().unwrap();
    assert_eq!(listing(&folder.path().join("do/app-Room")).len(), 1);
}
