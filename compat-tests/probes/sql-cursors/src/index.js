// Cursors: their shape, when they step, and the rows that they count.
import { attempt, attempts, inside, Runner, sleep, times, worker } from "../../lib/probe.js";
import { forEach, rows, seed, surface } from "../../lib/sql.js";

export default worker;
export class Host extends Runner {}

const costs = (sql, queries) => forEach(queries, (query) => {
  const cursor = sql.exec(query);
  cursor.toArray();
  return `${cursor.rowsRead} read, ${cursor.rowsWritten} written`;
});
const numbers = (n) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${n})`;
const seedJoin = (sql) => sql.exec(`
  CREATE TABLE a(id INTEGER PRIMARY KEY, k TEXT UNIQUE, g, v); CREATE INDEX by_g ON a(g);
  CREATE TABLE b(a REFERENCES a ON DELETE CASCADE, n, PRIMARY KEY (a, n)) WITHOUT ROWID; CREATE TABLE plain(x);
  ${numbers(20)} INSERT INTO a SELECT i, 'k' || i, i % 4, i * 10 FROM n;
  INSERT INTO b SELECT id, 1 FROM a WHERE id < 9; INSERT INTO plain SELECT v FROM a; INSERT INTO plain VALUES (NULL), ('text')`);

inside("surface", ({ sql }) => {
  const cursor = sql.exec("SELECT 1");
  return [sql, cursor, cursor.raw(), cursor[Symbol.iterator]()].map(surface);
});

inside("classes", ({ sql }) => attempts({
  instance: () => sql.exec("SELECT 1") instanceof sql.Cursor,
  construct: () => new sql.Cursor(),
  statement: () => sql.Statement.name,
  lengths: () => [sql.exec.length, sql.Cursor.prototype.next.length],
  helpers: () => [typeof sql.exec("SELECT 1").map, sql.exec("SELECT 1").raw().map(([n]) => n + 1).toArray()],
  json: () => JSON.stringify(sql.exec("SELECT 1")),
}));

inside("ends", ({ sql }) => {
  const cursor = sql.exec("SELECT 1 AS a");
  const ends = [cursor.next(), cursor.next(), cursor.raw().next(), cursor[Symbol.iterator]().next()];
  return [ends, ends.map(Object.keys), cursor.toArray()];
});

inside("one", async ({ sql }) => {
  seed(sql);
  const [many, last] = times(2, () => sql.exec("SELECT id FROM t"));
  last.next();
  last.next();
  return attempts({ none: () => sql.exec("SELECT 1 WHERE 0").one(), many: () => many.one(), after: () => [many.toArray(), many.rowsRead], last: () => last.one() });
});

inside("close", async (s) => {
  seed(s.sql);
  const [reader, deleted] = times(2, () => s.sql.exec("SELECT id FROM t"));
  const iterator = reader.raw();
  const writer = s.sql.exec("INSERT INTO t(v) VALUES ('d'), ('e') RETURNING id");
  const closed = await attempts({
    close: () => [reader.close(), reader.close(), writer.close()], next: () => reader.next(), iterator: () => iterator.next(), all: () => reader.toArray(), one: () => reader.one(),
    rest: () => [reader.columnNames, reader.rowsRead, writer.rowsWritten], written: () => rows(s.sql, "SELECT count(*) FROM t"),
  });
  await s.deleteAll();
  return [closed, await attempts({ close: () => deleted.close(), next: () => deleted.next() })];
});

inside("column-names", ({ sql }) => {
  const query = `SELECT 1 AS "__proto__", 2 AS "2", 3 AS "", 4 AS "é""\\", 5 AS constructor, NULL AS toString`;
  const cursor = sql.exec(query);
  const same = cursor.columnNames === cursor.columnNames;
  const renamed = sql.exec("SELECT 1 AS a");
  renamed.columnNames[0] = "b";
  return [same, cursor.columnNames, Object.entries(cursor.one()), renamed.one(), sql.exec("SELECT 1 AS a").one()];
});

inside("many-rows", ({ sql }) => {
  const query = `${numbers(5000)} SELECT i, 'é' || i AS "a""b", i / 2.0 AS "1", iif(i % 2, NULL, x'01') AS blob, 7 AS i2, 8 AS i2, 9 AS __proto__ FROM n`;
  const all = sql.exec(query).toArray();
  return [all.length, all[0], all[2999], all.at(-1), all.every((row, i) => row.i === i + 1), [...sql.exec(query)].at(-2)];
});

inside("sees-writes-past-the-next-row", ({ sql }) => {
  seed(sql);
  const cursor = sql.exec("SELECT * FROM t");
  sql.exec("UPDATE t SET v = 'early'");
  const first = cursor.next().value;
  sql.exec("UPDATE t SET v = 'late'; INSERT INTO t VALUES (4, 'new')");
  return [first, cursor.toArray()];
});

inside("survives-commits", async ({ sql }) => {
  seed(sql);
  const seen = [];
  for (const { id } of sql.exec("SELECT id FROM t")) {
    sql.exec("DELETE FROM t WHERE id = ?", id);
    await sleep(1);
    seen.push(id);
  }
  return seen;
});

inside("error-in-a-later-row", ({ sql }) => {
  const query = "SELECT json(value) AS v FROM json_each('[\"1\", \"2\", \"{\", \"4\"]')";
  const cursor = sql.exec(query);
  return attempts({ first: () => cursor.next(), second: () => cursor.next(), all: () => sql.exec(query).toArray() });
});

inside("open-cursor-and-schema-changes", async (s) => {
  seed(s.sql);
  const cursor = s.sql.exec("SELECT id FROM t");
  const drop = await attempt(() => s.sql.exec("DROP TABLE t").toArray());
  await attempt(() => s.transactionSync(() => {
    s.sql.exec("CREATE TABLE u(x)");
    throw new Error("undo");
  }));
  return [drop, await attempt(() => cursor.toArray())];
});

inside("after-delete-all", async (s) => {
  seed(s.sql);
  const [open, done] = times(2, () => s.sql.exec("SELECT id FROM t"));
  done.toArray();
  await s.deleteAll();
  seed(s.sql);
  return attempts({ next: () => open.next(), again: () => open.next(), names: () => open.columnNames, done: () => [done.next(), done.rowsRead], fresh: () => rows(s.sql, "SELECT id FROM t") });
});

inside("counts-of-reads", ({ sql }) => {
  seedJoin(sql);
  return costs(sql, [
    "SELECT 1", "SELECT * FROM a", "SELECT count(*) FROM a", "SELECT count(v) FROM a", "SELECT max(id) FROM a", "SELECT min(g) FROM a",
    "SELECT * FROM a WHERE id = 3", "SELECT * FROM a WHERE id = 99", "SELECT * FROM a WHERE id = 1.5", "SELECT * FROM a WHERE id = 'x'", "SELECT * FROM a WHERE id = NULL",
    "SELECT * FROM a WHERE k = 'k3'", "SELECT * FROM a WHERE k = 'none'", "SELECT * FROM a WHERE g = 1", "SELECT * FROM a WHERE g > 9",
    "SELECT * FROM a WHERE id > 15", "SELECT * FROM a WHERE id BETWEEN 3 AND 6 ORDER BY id DESC", "SELECT * FROM a WHERE id IN (1, 2, 50)",
    "SELECT * FROM a WHERE k IN ('k1', 'k2', 'x')", "SELECT * FROM a LIMIT 3 OFFSET 4", "SELECT * FROM a ORDER BY v DESC", "SELECT * FROM a ORDER BY v LIMIT 2",
    "SELECT g, sum(v) FROM a GROUP BY g", "SELECT DISTINCT v % 3 FROM a", "SELECT * FROM a JOIN b ON b.a = a.id", "SELECT * FROM a LEFT JOIN b ON b.a = a.id",
    "SELECT * FROM plain LEFT JOIN a ON a.id = x", "SELECT * FROM plain JOIN a ON x = v", "SELECT * FROM a WHERE g = 1 OR k = 'k2'",
    "SELECT (SELECT count(*) FROM b WHERE b.a = id) FROM a", "SELECT v FROM a UNION SELECT x FROM plain", "SELECT sum(v) OVER (ORDER BY id) FROM a",
    "SELECT * FROM json_each('[1,2,3]')", `${numbers(5)} SELECT * FROM n`, "SELECT * FROM b WHERE a = 2", "SELECT * FROM a; SELECT * FROM b",
  ]);
});

inside("counts-of-writes", ({ sql }) => {
  seedJoin(sql);
  return costs(sql, [
    "INSERT INTO plain VALUES (1), (2)", "INSERT INTO a VALUES (30, 'new', 1, 1)", "INSERT OR IGNORE INTO a VALUES (30, 'x', 1, 1)", "REPLACE INTO a VALUES (30, 'k20', 1, 1)",
    "INSERT INTO a(k) VALUES ('k1') ON CONFLICT DO UPDATE SET g = 9", "INSERT INTO b VALUES (1, 2) RETURNING *", "UPDATE a SET v = 0 WHERE id = 1", "UPDATE a SET g = 5 WHERE g = 2",
    "UPDATE a SET v = 1", "UPDATE b SET n = n + 5", "DELETE FROM a WHERE id < 3", "DELETE FROM a WHERE id = 77", "DELETE FROM plain ORDER BY x LIMIT 2", "DELETE FROM plain",
    "CREATE TRIGGER copy AFTER UPDATE ON a BEGIN INSERT INTO plain SELECT n FROM b; END; UPDATE a SET v = 2 WHERE id > 17",
    "CREATE TABLE s(id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO s DEFAULT VALUES", "CREATE TABLE fresh(x)", "CREATE TABLE IF NOT EXISTS fresh(x)",
    "INSERT INTO fresh SELECT * FROM plain", "CREATE VIRTUAL TABLE f USING fts5(x); INSERT INTO f VALUES ('a'), ('b')", "SELECT * FROM f('a')",
  ]);
});

inside("counts-start-afresh", ({ sql }) => {
  seed(sql);
  const cursors = times(3, (i) => sql.exec("UPDATE t SET v = 'x' WHERE id <= ?", i + 1));
  return cursors.map(({ rowsRead, rowsWritten }) => [rowsRead, rowsWritten]);
});
