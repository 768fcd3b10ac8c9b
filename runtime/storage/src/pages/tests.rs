use std::sync::Arc;

use rusqlite::ErrorCode;

use super::*;

/// A database, and every delta that it has given.
struct Journalled {
    database: Database,
    deltas: Vec<Arc<Delta>>,
}

impl Journalled {
    fn new(sql: &str) -> Self {
        let mut this = Self { database: Database::open(Image::empty()).unwrap(), deltas: Vec::new() };
        this.run(sql);
        this
    }

    fn run(&mut self, sql: &str) {
        self.database.connection().execute_batch(sql).unwrap();
        self.deltas.extend(self.database.take_delta().unwrap().map(Arc::new));
    }

    fn replayed(&self) -> Database {
        Database::open(Image::new(Base::default(), self.deltas.clone(), std::env::temp_dir().into())).unwrap()
    }
}

fn number(database: &Database, sql: &str) -> i64 {
    database.connection().query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_small_write_gives_a_small_delta_and_a_read_gives_none() {
    let mut object = Journalled::new("CREATE TABLE t(n); INSERT INTO t VALUES (2)");
    object.run("UPDATE t SET n = 3");
    object.run("SELECT * FROM t; BEGIN; DELETE FROM t; ROLLBACK");
    assert_eq!(object.database.seq(), 2);
    assert!(object.deltas[1].header().body_bytes <= 32);
    assert_eq!(number(&object.replayed(), "SELECT n FROM t"), 3);
}

#[test]
fn no_delta_is_cut_inside_a_write_transaction() {
    let object = Journalled::new("CREATE TABLE t(n)");
    object.database.connection().execute_batch("BEGIN; INSERT INTO t VALUES (1)").unwrap();
    assert!(matches!(object.database.take_delta(), Err(PagesError::InTransaction)));
}

#[test]
fn truncation_drops_an_open_transaction_and_keeps_counting() {
    let mut object = Journalled::new("CREATE TABLE old(b); INSERT INTO old VALUES (randomblob(3000000))");
    object.database.connection().execute_batch("BEGIN; UPDATE old SET b = randomblob(3000000)").unwrap();
    object.database.truncate().unwrap();
    object.run("CREATE TABLE new(n)");
    let replayed = object.replayed();
    assert_eq!((replayed.seq(), number(&replayed, "PRAGMA page_count")), (2, 2));
    assert_eq!(number(&replayed, "SELECT count(*) FROM sqlite_schema WHERE name = 'old'"), 0);
}

#[test]
fn the_size_limit_fails_the_statement_and_outlives_truncation() {
    let mut object = Journalled::new("");
    object.database.set_max_bytes(100_000).unwrap();
    object.database.truncate().unwrap();
    object.run("CREATE TABLE t(b); INSERT INTO t VALUES (zeroblob(50000))");
    let error = object.database.connection().execute_batch("INSERT INTO t VALUES (zeroblob(50000))").unwrap_err();
    assert_eq!(error.sqlite_error_code(), Some(ErrorCode::DiskFull));
    assert_eq!(number(&object.database, "SELECT count(*) FROM t"), 1);
}

#[test]
fn pages_journals_and_sorts_that_outgrow_memory_still_work() {
    let mut object = Journalled::new(
        "CREATE TABLE t(b);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
         INSERT INTO t SELECT randomblob(3000) FROM n",
    );
    let checksum = "SELECT sum(unicode(hex(b)) * n) FROM (SELECT b, row_number() OVER (ORDER BY b) AS n FROM t)";
    object.run("BEGIN; UPDATE t SET b = randomblob(3000); COMMIT");
    let expected = number(&object.database, checksum);
    object.run(
        "BEGIN; DELETE FROM t WHERE rowid = 1; SAVEPOINT s; UPDATE t SET b = zeroblob(3000); ROLLBACK TO s; ROLLBACK",
    );
    assert_eq!(number(&object.database, checksum), expected);
    assert_eq!(number(&object.replayed(), checksum), expected);
}

#[test]
fn a_missing_base_file_is_named_and_not_taken_for_an_empty_object() {
    let folder = tempfile::tempdir().unwrap();
    let base = Base { path: folder.path().join("gone.sqlite"), seq: 1, pages: 2 };
    let error = Database::open(Image::new(base, Vec::new(), folder.path().into())).err().unwrap();
    assert!(error.to_string().contains("gone.sqlite"), "{error}");
}

#[test]
fn a_failed_spill_ends_the_deltas() {
    let nowhere = tempfile::tempdir().unwrap().path().into();
    let database = Database::open(Image::new(Base::default(), Vec::new(), nowhere)).unwrap();
    assert!(database.connection().execute_batch("CREATE TABLE t AS SELECT zeroblob(9000000)").is_err());
    assert!(database.take_delta().is_err());
}
