//! Random turns of SQL, which do the same to any SQLite database.

use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::Value;

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS t0 (k INTEGER PRIMARY KEY, v);
    CREATE TABLE IF NOT EXISTS t1 (k INTEGER PRIMARY KEY, v) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_length ON t0 (length(v))";

/// Past what pages, deltas and journals may keep in memory.
const HUGE_BYTES: usize = 5 << 20;

/// All that one commit holds.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub deletes_all: bool,
    pub alarm: Option<Option<i64>>,
    pub sql_seed: Option<u64>,
    pub max_blob_bytes: usize,
}

impl Turn {
    pub fn random(random: &mut Rng, max_blob_bytes: usize) -> Self {
        Self {
            deletes_all: random.u8(..14) == 0,
            alarm: (random.u8(..4) == 0).then(|| random.bool().then(|| random.i64(..))),
            sql_seed: (random.u8(..8) > 0).then(|| random.u64(..)),
            max_blob_bytes,
        }
    }

    /// A turn that writes one huge blob first.
    pub fn huge(random: &mut Rng) -> Self {
        Self { sql_seed: Some(random.u64(..)), ..Self::random(random, HUGE_BYTES) }
    }

    pub fn run_sql(&self, connection: &Connection) {
        let Some(mut random) = self.sql_seed.map(Rng::with_seed) else { return };
        let run = |sql: &str| connection.execute_batch(sql).unwrap();
        let insert = |table: &str, key: u8, length: usize, random: &mut Rng| {
            let mut blob = vec![0; length];
            // Zeros matter: they are what a delta leaves out of a new page.
            let filled = if random.u8(..3) == 0 { random.usize(..=length) } else { length };
            random.fill(&mut blob[..filled]);
            connection.execute(&format!("REPLACE INTO {table} VALUES (?, ?)"), (key, blob)).unwrap();
        };
        run(SCHEMA);
        if self.max_blob_bytes == HUGE_BYTES {
            insert("t0", 0, HUGE_BYTES, &mut random);
        }
        for _ in 0..random.u8(1..4) {
            run("BEGIN");
            let mut savepoints = 0;
            for _ in 0..random.u8(1..7) {
                let (table, key) = (if random.bool() { "t0" } else { "t1" }, random.u8(..12));
                match random.u8(..14) {
                    0..3 => insert(table, key, random.usize(..200), &mut random),
                    3..7 => insert(table, key, random.usize(..self.max_blob_bytes.min(80_000)), &mut random),
                    7..9 => run(&format!("DELETE FROM {table} WHERE k % 3 = {key} % 3")),
                    9 => run(&format!("UPDATE {table} SET v = substr(v, 2) WHERE k >= {key}")),
                    10 => run(&format!("DROP TABLE {table}; {SCHEMA}")),
                    11 | 12 if savepoints > 0 => {
                        savepoints -= 1;
                        run(if random.bool() { "RELEASE s" } else { "ROLLBACK TO s; RELEASE s" });
                    }
                    _ => {
                        savepoints += 1;
                        run("SAVEPOINT s");
                    }
                }
            }
            run(if random.u8(..3) == 0 { "ROLLBACK" } else { "COMMIT" });
        }
    }
}

/// Every row of every table, once the file has passed SQLite's own check.
pub fn rows(connection: &Connection) -> Vec<(String, i64, Value)> {
    assert_eq!(connection.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    if !connection.table_exists(None, "t0").unwrap() {
        return Vec::new();
    }
    let sql = "SELECT 't0', * FROM t0 UNION ALL SELECT 't1', * FROM t1 UNION ALL SELECT 'schema', 0, 0 ORDER BY 1, 2";
    connection.prepare(sql).unwrap().query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}
