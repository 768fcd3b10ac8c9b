// ctx.storage.sql and transactionSync().
import { attempt, attempts, inside, Runner, times, worker } from "../../lib/probe.js";

export default worker;
export class Host extends Runner {}
const rows = (sql, ...query) => [...sql.exec(...query).raw()];
const each = (sql, queries) => attempts(Object.fromEntries(queries.map((query) => [query, () => rows(sql, query)])));
const seed = (sql) => sql.exec("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1,'a'), (2,'b'), (3,'c')");
const cost = (sql, query) => {
  const cursor = sql.exec(query);
  cursor.toArray();
  return { read: cursor.rowsRead, written: cursor.rowsWritten };
};

inside("cursor-raw-shares-position", ({ sql }) => {
  seed(sql);
  const cursor = sql.exec("SELECT * FROM t");
  return [cursor.raw().next(), cursor.next(), cursor.raw().toArray()];
});

inside("cursor-survives-break", ({ sql }) => {
  seed(sql);
  const cursor = sql.exec("SELECT id FROM t");
  for (const _row of cursor) break;
  return cursor.toArray();
});

inside("cursor-column-names", ({ sql }) => {
  seed(sql);
  const done = sql.exec("SELECT t.v, id + 1, id AS n FROM t");
  done.toArray();
  return [done.columnNames, sql.exec("SELECT * FROM t WHERE 0").columnNames, sql.exec("DELETE FROM t").columnNames];
});

inside("duplicate-column-names", ({ sql }) => [sql.exec("SELECT 1 AS a, 2 AS a").one(), rows(sql, "SELECT 1 AS a, 2 AS a")]);

inside("same-query-twice-open", ({ sql }) => {
  seed(sql);
  const [a, b] = times(2, () => sql.exec("SELECT id FROM t"));
  return [a.next().value, b.next().value, a.next().value, b.toArray(), a.toArray()];
});

inside("cursor-after-delete-all", async (s) => {
  seed(s.sql);
  const cursor = s.sql.exec("SELECT id FROM t");
  await s.deleteAll();
  return attempt(() => cursor.toArray());
});

inside("returning", ({ sql }) => {
  seed(sql);
  return each(sql, ["INSERT INTO t(v) VALUES ('d') RETURNING id", "UPDATE t SET v = upper(v) WHERE id < 3 RETURNING v", "DELETE FROM t WHERE id = 9 RETURNING *"]);
});

inside("rows-read-grows-while-iterating", ({ sql }) => {
  seed(sql);
  const cursor = sql.exec("SELECT * FROM t");
  return [cursor.rowsRead, ...times(4, () => (cursor.next(), cursor.rowsRead))];
});

inside("rows-written-counts-indexes", ({ sql }) => {
  sql.exec("CREATE TABLE u(k TEXT PRIMARY KEY, v); CREATE INDEX by_v ON u(v)");
  return cost(sql, "INSERT INTO u VALUES ('a', 1)");
});

inside("result-types", ({ sql }) => rows(sql, "SELECT 1, 1.5, 'é🙂', NULL, x'0102', x'', true, 1e999"));

inside("large-integers-lose-precision", ({ sql }) => rows(sql, "SELECT 9007199254740993, CAST(9007199254740993 AS TEXT)"));

inside("numbers-bind-as-real", ({ sql }) => {
  sql.exec("CREATE TABLE n(i INTEGER, t TEXT, untyped)");
  sql.exec("INSERT INTO n VALUES (?, ?, ?)", 7, 7, 7);
  return [rows(sql, "SELECT typeof(?), ? / 2, 'n' || ?", 7, 7, 7), rows(sql, "SELECT typeof(i), t, typeof(untyped) FROM n")];
});

inside("bind-blobs", ({ sql }) => {
  const bytes = new Uint8Array([1, 2, 3, 4]);
  return [bytes.buffer, bytes.subarray(1, 3), new DataView(bytes.buffer, 3)].map((v) => rows(sql, "SELECT ?1, typeof(?1)", v)[0]);
});

inside("bind-other-values", ({ sql }) => {
  const bind = (value) => () => rows(sql, "SELECT ?1, typeof(?1)", value)[0];
  return attempts({ null: bind(null), undefined: bind(undefined), boolean: bind(true), nan: bind(NaN), bigint: bind(5n), object: bind({}), array: bind([1, 2]) });
});

inside("bind-string-with-nul", ({ sql }) => rows(sql, "SELECT ?1, length(?1), hex(?1)", "a\0b"));

inside("bind-numbered-and-named", ({ sql }) => attempts({ numbered: () => rows(sql, "SELECT ?2, ?1, ?2", "a", "b"), named: () => rows(sql, "SELECT :x, @y, :x", "a", "b") }));

inside("multi-statement-returns-last", ({ sql }) => rows(sql, "CREATE TABLE m(x); INSERT INTO m VALUES (1); SELECT 'ignored'; SELECT x + ? FROM m;", 10));

inside("multi-statement-binds-last-only", ({ sql }) => attempt(() => rows(sql, "SELECT ?; SELECT 2", 1)));

inside("multi-statement-failure-keeps-earlier-statements", async ({ sql }) => {
  seed(sql);
  const outcome = await attempt(() => sql.exec("INSERT INTO t VALUES (4,'d'); INSERT INTO t VALUES (5,'e'), (1,'dup'); INSERT INTO t VALUES (6,'f')"));
  return [outcome, rows(sql, "SELECT id FROM t")];
});

inside("empty-and-trailing-text", ({ sql }) => each(sql, ["", "-- note", "SELECT 1;  \n", "SELECT 1; -- note", "SELECT 1;;", "/* note */ SELECT 1"]));

inside("error-syntax-and-names", ({ sql }) => {
  seed(sql);
  return each(sql, ["SELEC 1", "SELECT * FROM nope", "SELECT nope FROM t", "SELECT nope()", "CREATE TABLE t(x)", "SELECT (1"]);
});

inside("error-constraints", ({ sql }) => {
  sql.exec("CREATE TABLE c(id INTEGER PRIMARY KEY, u UNIQUE, n NOT NULL CHECK (n > 0)); INSERT INTO c VALUES (1, 1, 1)");
  return each(sql, ["(1, 2, 1)", "(2, 1, 1)", "(2, 2, NULL)", "(2, 2, 0)", "('x', 2, 1)"].map((v) => `INSERT INTO c VALUES ${v}`));
});

inside("foreign-keys-on-by-default", ({ sql }) => {
  seed(sql);
  sql.exec("CREATE TABLE child(p REFERENCES t(id) ON DELETE CASCADE); INSERT INTO child VALUES (1)");
  return each(sql, ["PRAGMA foreign_keys", "INSERT INTO child VALUES (9)", "DELETE FROM t WHERE id = 1", "SELECT count(*) FROM child"]);
});

inside("refuses-attach-temp-vacuum", ({ sql }) => each(sql, ["ATTACH ':memory:' AS other", "CREATE TEMP TABLE x(a)", "CREATE TEMP VIEW y AS SELECT 1", "VACUUM"]));

inside("refuses-reserved-names", ({ sql }) => {
  seed(sql);
  return each(sql, ["CREATE TABLE _cf_mine(x)", "CREATE TABLE _CF_mine(x)", "CREATE INDEX _cf_i ON t(v)", "ALTER TABLE t RENAME TO _cf_t", "CREATE TABLE __cf_ok(_cf_column)"]);
});

inside("pragmas-for-introspection", ({ sql }) => {
  seed(sql);
  sql.exec("CREATE INDEX by_v ON t(v)");
  return each(sql, ["PRAGMA table_info(t)", "PRAGMA index_list(t)", "PRAGMA index_info(by_v)", "PRAGMA quick_check", "PRAGMA foreign_key_check", "SELECT name FROM pragma_table_info('t')"]);
});

inside("functions-core-and-math", ({ sql }) => each(sql, ["concat_ws('-', 1, 2), format('%05.1f', 2.5), iif(1, 'y', 'n'), unhex('41'), octet_length('é')", "pow(2, 10), ceil(1.2), sqrt(16), mod(7, 4), sign(-3)"].map((f) => `SELECT ${f}`)));

inside("functions-dates", ({ sql }) => rows(sql, "SELECT date('2024-02-28', '+2 days'), unixepoch('2000-01-01'), strftime('%Y/%j', 0, 'unixepoch'), abs(unixepoch() - ?) < 60", Date.now() / 1000));

inside("changes-and-last-rowid", ({ sql }) => {
  sql.exec("CREATE TABLE a(id INTEGER PRIMARY KEY AUTOINCREMENT, v); INSERT INTO a(v) VALUES (1), (2); DELETE FROM a; INSERT INTO a(v) VALUES (3), (4), (5)");
  return each(sql, ["SELECT last_insert_rowid(), changes()", "SELECT * FROM sqlite_sequence"]);
});

inside("json", ({ sql }) => each(sql, [
  `SELECT '{"a":[1,{"b":"x"}]}' ->> '$.a[1].b', json_set('{}', '$.k', 1), json(jsonb('[1]'))`,
  "SELECT json_group_array(value * 2) FROM json_each('[1,2,3]')",
]));

inside("other-virtual-tables", ({ sql }) => each(sql, ["CREATE VIRTUAL TABLE r USING rtree(id, x0, x1)", "CREATE VIRTUAL TABLE f USING fts4(body)", "SELECT * FROM dbstat", "SELECT * FROM generate_series(1, 2)"]));

inside("recursive-and-window-queries", ({ sql }) => rows(sql, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i, sum(i) OVER (ORDER BY i), lag(i) OVER (ORDER BY i) FROM n"));

inside("triggers-and-views", ({ sql }) => {
  seed(sql);
  sql.exec("CREATE VIEW loud AS SELECT upper(v) FROM t; CREATE TRIGGER keep BEFORE DELETE ON t BEGIN SELECT 1; SELECT RAISE(ABORT, 'kept'); END");
  return each(sql, ["DELETE FROM t", "SELECT * FROM loud"]);
});

inside("alter-table", ({ sql }) => {
  seed(sql);
  return each(sql, ["ALTER TABLE t ADD COLUMN n DEFAULT 5", "ALTER TABLE t RENAME COLUMN n TO m", "ALTER TABLE t DROP COLUMN v", "ALTER TABLE t RENAME TO u", "SELECT id, m FROM u LIMIT 1"]);
});

inside("repeated-query-follows-schema-change", ({ sql }) => {
  seed(sql);
  const first = () => sql.exec("SELECT * FROM t LIMIT 1").one();
  return [first(), (sql.exec("ALTER TABLE t ADD COLUMN n DEFAULT 5"), first())];
});

inside("limit-bound-parameters", ({ sql }) => {
  const bind = (n) => () => rows(sql, `SELECT 1 IN (${times(n, () => "?")})`, ...times(n, (i) => i));
  return attempts({ 100: bind(100), 101: bind(101) });
});

inside("limit-compound-select", ({ sql }) => {
  const union = (n) => () => rows(sql, times(n, (i) => `SELECT ${i}`).join(" UNION ")).length;
  return attempts({ 5: union(5), 6: union(6) });
});

inside("limit-like-pattern", ({ sql }) => {
  const like = (n) => () => rows(sql, "SELECT 'a' LIKE ?", "a".repeat(n));
  return attempts({ 50: like(50), 51: like(51) });
});

// The documented limit is 2 MB; the open-source runtime allows more, so the exact edge is not probed.
inside("limit-string-size", ({ sql }) => {
  sql.exec("CREATE TABLE big(v)");
  const insert = (n) => () => rows(sql, "INSERT INTO big VALUES (?) RETURNING length(v)", "x".repeat(n));
  return attempts({ 2100000: insert(2.1e6), 9000000: insert(9e6) });
});

inside("database-size-follows-data", ({ sql }) => {
  sql.exec("CREATE TABLE b(v)");
  const empty = sql.databaseSize;
  sql.exec("INSERT INTO b VALUES (zeroblob(100000))");
  const full = sql.databaseSize;
  sql.exec("DELETE FROM b");
  return { grew: full - empty > 90000, shrank: sql.databaseSize < full };
});

inside("transaction-sync-throw-rolls-back", async (s) => {
  seed(s.sql);
  const outcome = await attempt(() => s.transactionSync(() => {
    s.sql.exec("DELETE FROM t; CREATE TABLE extra(x)");
    s.kv.put("k", 1);
    throw new RangeError("undo");
  }));
  return [outcome, s.kv.get("k"), await each(s.sql, ["SELECT count(*) FROM t", "SELECT * FROM extra"])];
});

inside("transaction-sync-outer-failure", async (s) => {
  await attempt(() => s.transactionSync(() => {
    s.transactionSync(() => s.kv.put("inner", 1));
    throw new Error("undo");
  }));
  return s.list();
});

inside("bookmarks-sort-in-write-order", async (s) => {
  const before = await s.getCurrentBookmark();
  seed(s.sql);
  return { type: typeof before, later: (await s.getCurrentBookmark()) > before };
});
