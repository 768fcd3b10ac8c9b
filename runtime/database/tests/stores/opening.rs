//! The schema, users and ways in.

use std::collections::HashSet;

use solid_database::OpenError;
use solid_engine::store::{ImportChange, LAST_IMPORT_KEY, StoreError};

use crate::fixture::*;

on_both_databases!(
    nodes_that_start_at_once_make_one_schema_and_get_their_own_ids,
    each_database_has_a_secret_of_its_own,
    a_newer_schema_is_refused_and_left_alone,
    only_an_import_raises_the_schemas_version,
    a_buried_node_changes_no_import_row,
    a_table_that_a_crash_would_damage_is_refused,
    a_user_who_may_only_change_rows_can_run_a_node,
    a_wrong_password_is_not_repeated,
    a_unix_socket_will_do,
);

fn nodes_that_start_at_once_make_one_schema_and_get_their_own_ids(database: &Database) {
    let nodes =
        std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(|| database.join())).map(|node| node.join().unwrap()));
    assert_eq!(HashSet::<_>::from_iter(nodes.iter().map(|(store, _)| store.secret().unwrap())).len(), 1);
    assert_eq!(HashSet::<_>::from_iter(nodes.iter().map(|(_, id)| *id)).len(), 6);
}

fn each_database_has_a_secret_of_its_own(database: &Database) {
    assert_ne!(database.open().secret().unwrap(), Database::new(database.server.kind).open().secret().unwrap());
}

fn a_newer_schema_is_refused_and_left_alone(database: &Database) {
    database.open();
    let mut client = database.client();
    client.run("UPDATE solid_documents SET version = 3 WHERE name = 'schema'");
    client.run("DROP TABLE solid_chunks");
    assert!(matches!(refusal(&database.url), OpenError::NewerSchema(3)));
    assert_eq!(client.run("SELECT version FROM solid_documents WHERE name = 'schema'"), ["3"]);
    // This would fail had the table been made again.
    client.run("CREATE TABLE solid_chunks (id int)");
}

fn only_an_import_raises_the_schemas_version(database: &Database) {
    let ((store, _), (other, _)) = (database.join(), database.join());
    let version = || database.client().run("SELECT version FROM solid_documents WHERE name = 'schema'");
    let (secret, rows) = (store.secret().unwrap(), [(vec![1], vec![2])]);
    assert_eq!(other.import_rows(&[vec![1]]).unwrap(), []);
    assert_eq!(version(), ["1"]);
    store.change_import_rows(ImportChange::Add(&rows)).unwrap();
    assert_eq!(version(), ["2"]);
    assert_eq!(other.import_rows(&[vec![1]]).unwrap(), rows);
    assert_eq!(database.open().secret().unwrap(), secret);
}

fn a_buried_node_changes_no_import_row(database: &Database) {
    let ((store, id), (other, _)) = (database.join(), database.join());
    let (kept, refused) = ([(vec![1], vec![2])], [(vec![0], vec![3]), (vec![1], vec![3])]);
    store.change_import_rows(ImportChange::Add(&kept)).unwrap();
    assert!(other.bury(id, true).unwrap());
    for change in [ImportChange::Add(&refused), ImportChange::Put(&refused), ImportChange::Delete(&[vec![1]])] {
        assert!(matches!(store.change_import_rows(change), Err(StoreError::Fenced)));
    }
    assert_eq!(other.import_range(&[], LAST_IMPORT_KEY, 10).unwrap(), kept);
}

fn a_table_that_a_crash_would_damage_is_refused(database: &Database) {
    database.open();
    database.client().run(match database.server.kind {
        Kind::Postgres => "ALTER TABLE solid_journal SET UNLOGGED",
        Kind::MySql => "ALTER TABLE solid_journal ENGINE = MyISAM ROW_FORMAT = DEFAULT",
    });
    let error = refusal(&database.url);
    assert!(matches!(error, OpenError::Unsafe(_)));
    assert_contains(&error, "is solid_journal");
    assert_contains(&error, "ALTER TABLE");
}

fn a_user_who_may_only_change_rows_can_run_a_node(database: &Database) {
    let (mut client, name) = (database.client(), database.url.rsplit('/').next().unwrap());
    database.open();
    let (password, tables) = match database.server.kind {
        Kind::Postgres => ("PASSWORD", "ALL TABLES IN SCHEMA public".into()),
        Kind::MySql => ("IDENTIFIED BY", format!("{name}.*")),
    };
    client.run(&format!("CREATE USER limited {password} 'p@s/s+w:o%rd?'"));
    client.run(&format!("GRANT SELECT, INSERT, UPDATE, DELETE ON {tables} TO limited"));
    let url = database.url.replace("solid:test-password", "limited:p%40s%2Fs+w:o%25rd%3F");
    let ((store, _), (other, other_id)) = (join(&url), join(&url));
    append(&*other, 1, &[b"part"]).unwrap();
    store.save_objects(&[(key(1, 1), row(1))]).unwrap();
    assert!(store.bury(other_id, true).unwrap());
    store.remove(other_id).unwrap();
}

fn a_wrong_password_is_not_repeated(database: &Database) {
    let error = refusal(&database.url.replace("test-password", "hunter2"));
    assert_contains(&error, "password");
    assert_contains(&error, &solid_database::describe(&database.url));
    assert!(!format!("{error:?}").contains("hunter2"));
}

fn a_unix_socket_will_do(database: &Database) {
    let folder = database.server.folder().display();
    let option = match database.server.kind {
        Kind::Postgres => format!("host={folder}"),
        Kind::MySql => format!("socket={folder}/mysql.sock"),
    };
    let (_, id) = join(&format!("{}?{option}", database.url.replace("127.0.0.1", "")));
    assert_eq!(database.open().members().unwrap()[0].id, id);
}

#[test]
fn postgres_schemas_hold_separate_clusters_whatever_the_search_path() {
    let database = Database::new(Kind::Postgres);
    let (first, _) = join(&format!("{}?schema=One%22%3B%20x", database.url));
    database.client().run("CREATE SCHEMA solid");
    let (second, _) = database.join();
    assert_ne!(first.secret().unwrap(), second.secret().unwrap());
    assert_eq!([r#""One""; x".solid_nodes"#, "public.solid_nodes"].map(|table| database.count(table)), [1, 1]);
}

#[test]
fn postgres_uses_the_space_of_a_trimmed_journal_again() {
    let database = Database::new(Kind::Postgres);
    let ((store, _), mut client) = (database.join(), database.client());
    let sizes = Vec::from_iter((0..4).map(|round| {
        for batch in 100 * round + 1..=100 * round + 100 {
            append(&*store, batch, &[&vec![0; 30_000]]).unwrap();
            store.renew().unwrap();
        }
        store.trim(100 * round + 100).unwrap();
        // Other tests' statements can keep dead rows alive for a moment.
        wait_until(|| {
            client.run("VACUUM solid_journal");
            let sql = "SELECT relallvisible = relpages FROM pg_class WHERE relname = 'solid_journal'";
            client.run(sql) == ["t"]
        });
        client.run("SELECT pg_table_size('solid_journal')")[0].parse::<u32>().unwrap()
    }));
    // The first bound also shows that the zeros were not compressed.
    assert!(sizes[0] > 3_000_000 && sizes[3] < sizes[0] * 3 / 2, "{sizes:?}");
}
