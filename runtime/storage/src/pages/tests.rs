use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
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

impl PageSink for File {
    fn pages(&self) -> u32 {
        (self.metadata().unwrap().len() / PAGE_BYTES as u64) as u32
    }

    fn set_pages(&mut self, pages: u32) -> io::Result<()> {
        self.set_len(page_offset(pages))
    }

    fn write_pages(&mut self, first_page: u32, pages: &[Page]) -> io::Result<()> {
        self.write_all_at(pages.as_flattened(), page_offset(first_page))
    }
}

#[test]
fn large_values_read_back_through_spills_and_checkpoints() {
    for seed in 0..4 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let mut base = Base { path: folder.path().join("base"), seq: 0, pages: 0 };
        let mut file = File::create(&base.path).unwrap();
        let image = Image::new(base.clone(), Vec::new(), folder.path().into());
        let handle = image.handle();
        let mut object = Journalled { database: Database::open(image).unwrap(), deltas: Vec::new() };
        // With no cache of its own, SQLite asks for every page.
        object.run("PRAGMA cache_size = 1; CREATE TABLE t(b)");
        let mut values = vec![Vec::new(); 6];
        for _ in 0..40 {
            let row = random.usize(..values.len());
            let block: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(4099).collect();
            let most_blocks = if random.bool() { 20 } else { 700 };
            values[row] = block.repeat(random.usize(1..most_blocks));
            let replace = "REPLACE INTO t(rowid, b) VALUES (?, ?)";
            object.database.connection().execute(replace, (row as i64, &values[row])).unwrap();
            object.run("");
            let check = |database: &Database, row: usize| {
                let select = "SELECT coalesce((SELECT b FROM t WHERE rowid = ?), x'')";
                let read: Vec<u8> = database.connection().query_row(select, [row as i64], |row| row.get(0)).unwrap();
                assert!(read == values[row], "seed {seed}, row {row}");
            };
            check(&object.database, random.usize(..values.len()));
            if random.u8(..8) == 0 {
                let last = object.deltas.last().unwrap().header();
                let tail = std::mem::take(&mut object.deltas);
                Image::new(base.clone(), tail, folder.path().into()).fold_into(&mut file).unwrap();
                check(&object.database, row);
                (base.seq, base.pages) = (last.seq, last.pages);
                handle.checkpointed(last.seq, last.pages);
                (0..values.len()).rev().for_each(|row| check(&object.database, row));
            }
        }
    }
}

#[test]
fn what_was_read_ahead_does_not_outlast_a_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let base = Base { path: folder.path().join("base"), seq: 1, pages: 64 };
    std::fs::write(&base.path, [[1; PAGE_BYTES]; 64].as_flattened()).unwrap();
    let image = Image::new(base.clone(), Vec::new(), folder.path().into());
    let mut overlay = image.overlay.lock();
    let mut page = [0; PAGE_BYTES];
    overlay.write(40, &[2; PAGE_BYTES]).unwrap();
    let delta = Arc::new(overlay.cut_delta().unwrap().unwrap());
    (0..40).for_each(|number| overlay.read(number, &mut page).unwrap());
    let mut file = File::options().write(true).open(&base.path).unwrap();
    Image::new(base, vec![delta], folder.path().into()).fold_into(&mut file).unwrap();
    overlay.advance_base(2, 64);
    overlay.read(40, &mut page).unwrap();
    assert_eq!(page, [2; PAGE_BYTES]);
}
