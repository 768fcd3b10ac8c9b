// What SQL may do, its limits, and the text of its errors.
import { attempt, attempts, inside, Runner, sleep, times, worker } from "../../lib/probe.js";
import { each, forEach, rows, seed } from "../../lib/sql.js";

export default worker;
export class Host extends Runner {}
const words = (text) => text.trim().split(/\s+/);

/** The largest n up to `most` for which run(n) does not throw, and the error just past it. */
function edge(most, run) {
  let [good, bad, error] = [1, most + 1];
  while (bad - good > 1) {
    const middle = Math.floor((good + bad) / 2);
    try {
      run(middle);
      good = middle;
    } catch ({ message }) {
      [bad, error] = [middle, message];
    }
  }
  return [good, error];
}

const FUNCTIONS = words(`
  abs changes char coalesce concat concat_ws format glob hex if ifnull iif instr last_insert_rowid length like likely
  load_extension lower ltrim max min nullif octet_length printf quote random randomblob replace round rtrim sign soundex
  substr substring subtype total_changes trim typeof unhex unicode unistr unistr_quote unlikely upper zeroblob
  sqlite_version sqlite_source_id sqlite_compileoption_get sqlite_compileoption_used sqlite_offset sqlite_log
  date time datetime julianday unixepoch strftime timediff avg count group_concat string_agg sum total median percentile
  acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 mod pi pow power
  radians sin sinh sqrt tan tanh trunc json jsonb json_array jsonb_array json_array_insert jsonb_array_insert
  json_array_length json_error_position json_extract jsonb_extract json_insert jsonb_insert json_object jsonb_object
  json_patch jsonb_patch json_pretty json_remove jsonb_remove json_replace jsonb_replace json_set jsonb_set json_type
  json_valid json_quote json_group_array jsonb_group_array json_group_object jsonb_group_object
  match highlight bm25 snippet fts5 fts5_source_id fts5_locale fts5_get_locale fts5_insttoken offsets matchinfo
  rtreecheck rtreenode rtreedepth regexp uuid reverse
`);

inside("functions", ({ sql }) => {
  const verdicts = { allowed: [], refused: [], missing: [] };
  for (const name of FUNCTIONS) {
    const errors = ["", "1", "1,1", "1,1,1"].map((list) => {
      try {
        sql.exec(`SELECT "${name}"(${list}) WHERE 0`);
      } catch ({ message }) {
        return message;
      }
    });
    const says = (text) => errors.some((message) => message?.includes(text));
    verdicts[says("not authorized") ? "refused" : says("no such function") ? "missing" : "allowed"].push(name);
  }
  return verdicts;
});

inside("function-errors", ({ sql }) => each(sql, [
  "SELECT sqlite_version()", "SELECT 1, SQLITE_VERSION()", "SELECT ABS(-1)", "SELECT load_extension('x')", "SELECT abs()",
  "SELECT abs(-9223372036854775808)", "SELECT json('{')", "SELECT 'a' REGEXP 'a'", "SELECT 'a' COLLATE nope = 'b'",
  "SELECT length(printf('%.*c', 200000, 'x'))", "SELECT zeroblob(1e9)", `SELECT "text"`, "SELECT 1 / 0, 0.1 + 0.2 || '', 1e100 || '', 1.0 / 3 || ''",
]));

const PRAGMAS = words(`
  analysis_limit application_id auto_vacuum automatic_index busy_timeout cache_size cache_spill case_sensitive_like
  cell_size_check collation_list compile_options data_version database_list defer_foreign_keys encoding foreign_key_check
  foreign_key_list foreign_keys freelist_count function_list hard_heap_limit ignore_check_constraints incremental_vacuum
  index_info index_list index_xinfo integrity_check journal_mode legacy_alter_table locking_mode max_page_count mmap_size
  module_list optimize page_count page_size pragma_list query_only quick_check read_uncommitted recursive_triggers
  reverse_unordered_selects schema_version secure_delete shrink_memory synchronous table_info table_list table_xinfo
  temp_store threads trusted_schema user_version wal_checkpoint writable_schema nope FOREIGN_KEYS TABLE_INFO
`);

inside("pragmas", ({ sql }) => {
  seed(sql);
  const runs = (text) => {
    try {
      return sql.exec(`PRAGMA ${text}`).toArray();
    } catch ({ message }) {
      return !message.includes("not authorized");
    }
  };
  const allowedWith = (argument) => PRAGMAS.filter((name) => runs(name + argument));
  return Object.fromEntries(["", "(t)", "(_cf_KV)", " = 0", " = 'Off'", " = 7", "(0x10002)"].map((it) => [it, allowedWith(it)]));
});

inside("pragma-results", ({ sql }) => {
  seed(sql);
  return each(sql, [
    "PRAGMA page_size", "PRAGMA main.table_xinfo(t)", "PRAGMA temp.table_info(t)", "PRAGMA table_list(t)", "PRAGMA user_version",
    "SELECT * FROM pragma_user_version", "SELECT * FROM pragma_page_count", "SELECT * FROM pragma_table_info('_cf_KV')",
    "PRAGMA case_sensitive_like = 1; SELECT 'a' LIKE 'A'", "PRAGMA reverse_unordered_selects = 1; SELECT id FROM t",
  ]);
});

inside("foreign-keys-change-only-between-writes", async ({ sql }) => {
  await sleep(1);
  const toggle = (value) => rows(sql, `PRAGMA foreign_keys = ${value}; PRAGMA foreign_keys`);
  const before = toggle("OFF");
  seed(sql);
  const during = toggle("ON");
  await sleep(1);
  return [before, during, toggle("ON")];
});

inside("transaction-statements", ({ sql }) => each(sql, ["BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT a", "RELEASE a", "SELECT 1; END", "EXPLAIN BEGIN"]));

inside("reserved-tables", async ({ sql, kv }) => {
  kv.put("k", 1);
  seed(sql);
  return each(sql, [
    "SELECT * FROM _cf_KV", "SELECT value FROM _CF_kv", "SELECT count(*) FROM _cf_KV", "SELECT 1 FROM _cf_KV", "DELETE FROM _cf_KV",
    "UPDATE _cf_KV SET value = 1", "INSERT INTO _cf_KV VALUES (1, 1)", "DROP TABLE _cf_KV", "ALTER TABLE _cf_KV RENAME TO mine",
    "ALTER TABLE _cf_KV ADD COLUMN x", "CREATE INDEX i ON _cf_KV(value)", "CREATE TRIGGER g AFTER INSERT ON _cf_KV BEGIN SELECT 1; END",
    "CREATE VIEW peek AS SELECT * FROM _cf_KV; SELECT * FROM peek", "DROP VIEW peek", "CREATE TABLE copy AS SELECT * FROM _cf_KV",
    "CREATE TABLE same(key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID; INSERT INTO same SELECT * FROM _cf_KV",
    "CREATE VIRTUAL TABLE f USING fts5(key, content=_cf_KV); SELECT * FROM f", "CREATE VIRTUAL TABLE _cf_f USING fts5(x)",
    `ALTER TABLE main."t" RENAME /* to */ TO [_CF_t]`, "; ALTER TABLE t RENAME TO '_cf_t'", "ALTER TABLE t RENAME v TO _cf_v",
    "ALTER TABLE t DROP COLUMN _cf_v", "DELETE FROM _cf_KV LIMIT 1", "UPDATE sqlite_master SET sql = ''", "DROP TABLE IF EXISTS _cf_nope",
    "SELECT name, sql FROM sqlite_master WHERE name = '_cf_KV'", "ANALYZE", "REINDEX t",
  ]);
});

inside("other-statements", ({ sql }) => {
  seed(sql);
  return each(sql, [
    "CREATE TABLE temp.x(a)", "CREATE TEMP TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END", "SELECT * FROM sqlite_temp_master",
    "DETACH main", "VACUUM INTO ':memory:'", "EXPLAIN QUERY PLAN SELECT * FROM t WHERE id = 1", "SELECT * FROM bytecode('SELECT 1')",
    "SELECT key, value FROM jsonb_each('[7]')", "SELECT count(*) FROM json_tree('[[1]]')", "CREATE TABLE s(a INT) STRICT; INSERT INTO s VALUES ('x')",
    "CREATE TABLE g(a, b AS (a * 2)); INSERT INTO g VALUES (2) RETURNING b", "CREATE TABLE d(a DEFAULT (sqlite_version() > '')); INSERT INTO d DEFAULT VALUES RETURNING a",
    "ALTER TABLE t ADD COLUMN c CHECK (c > 0)", "ALTER TABLE t ALTER COLUMN v SET NOT NULL", "ALTER TABLE t ALTER COLUMN v DROP NOT NULL",
    "ALTER TABLE t ADD CONSTRAINT short CHECK (length(v) < 5)", "ALTER TABLE t DROP CONSTRAINT short",
    "INSERT INTO t(id) VALUES (1) ON CONFLICT DO UPDATE SET v = 'z' RETURNING v", "SELECT 1\0SELECT 2", "SELECT 'é'; SELECT 'é', nope", "SELECT 'open",
  ]);
});

inside("add-column", ({ sql }) => {
  seed(sql);
  sql.exec("CREATE TABLE s(a INT) STRICT; INSERT INTO s VALUES (1)");
  const columns = ["t ADD a NOT NULL", "t ADD b DEFAULT (random())", "t ADD c REFERENCES t DEFAULT 1", "t ADD d UNIQUE", "t ADD e NOT NULL DEFAULT 1", "s ADD f INT DEFAULT 1"];
  return each(sql, columns.map((column) => `ALTER TABLE ${column}`));
});

inside("json-from-subqueries", ({ sql }) => {
  seed(sql);
  return each(sql, [
    "SELECT json_object('ids', (SELECT json_group_array(id) FROM t))", "SELECT json_array(x) FROM (SELECT json_array(1) AS x)",
    "SELECT json_group_array(json_object('next', (SELECT json_object('v', u.v) FROM t AS u WHERE u.id = t.id + 1))) FROM t",
    "SELECT json_array((SELECT json_array(id) FROM t ORDER BY v DESC), (SELECT json('[1]') UNION ALL SELECT 2), (SELECT x FROM (SELECT json('[3]') AS x)))",
    "SELECT json_array((SELECT value FROM json_each('[[1]]')), (SELECT coalesce(json_group_array(id), '[]') FROM t))",
  ]);
});

inside("full-text-search", ({ sql }) => each(sql, [
  "CREATE VIRTUAL TABLE f USING FTS5(body, tokenize = porter); INSERT INTO f VALUES ('running dogs'), ('a cat runs')",
  "SELECT rowid, highlight(f, 0, '[', ']'), snippet(f, 0, '<', '>', '…', 2), bm25(f) < 0 FROM f WHERE f MATCH 'run' ORDER BY rank",
  "CREATE VIRTUAL TABLE w USING fts5vocab(f, row); SELECT term FROM w", "SELECT * FROM f('\"')", "DELETE FROM f_data",
  "INSERT INTO f(f) VALUES ('optimize')", "DROP TABLE w; ALTER TABLE f RENAME TO g", "DROP TABLE g",
  "CREATE VIRTUAL TABLE r USING rtree_i32(id, a, b); INSERT INTO r VALUES (1, 2, 3); SELECT id, rtreecheck('r') FROM r WHERE a < 5",
]));

inside("repeated-statements", async ({ sql }) => {
  const twice = async (query) => [await attempt(() => rows(sql, query)), await attempt(() => rows(sql, query))];
  const results = [await twice("CREATE TABLE a(x)"), await twice("CREATE TABLE b(x); SELECT 1"), await twice("DROP TABLE b")];
  rows(sql, "SELECT x FROM a");
  sql.exec("ALTER TABLE a RENAME x TO y");
  return [...results, await twice("SELECT x FROM a"), await twice("INSERT INTO a VALUES (1); SELECT count(*) FROM a")];
});

inside("delete-and-update-with-limit", async ({ sql }) => {
  sql.exec(`CREATE TABLE t(id INTEGER PRIMARY KEY, v); CREATE INDEX by_v ON t(v); CREATE TABLE "w k"(a, b, v, PRIMARY KEY (a, b)) WITHOUT ROWID;
    INSERT INTO t SELECT value, value FROM json_each('[1,2,3,4,5,6,7,8,9,10,11,12]'); INSERT INTO "w k" SELECT id % 2, id, 0 FROM t`);
  const bound = await attempt(() => rows(sql, "DELETE FROM t WHERE id > ? RETURNING id, ? ORDER BY id DESC LIMIT ? OFFSET ?", 3, "x", 1, 1));
  return [bound, await each(sql, [
    "DELETE FROM t LIMIT 1", "delete from main.t as x where x.v > 2 returning id order by x.v desc limit 1 -- last",
    "UPDATE OR IGNORE t SET v = v IS DISTINCT FROM 2 ORDER BY id LIMIT 2; SELECT v FROM t LIMIT 3",
    "WITH c(n) AS (SELECT 5 LIMIT 1) DELETE FROM t INDEXED BY by_v WHERE v >= (SELECT n FROM c) RETURNING id LIMIT 1",
    `UPDATE "w k" SET v = ';' WHERE a = 1 RETURNING b ORDER BY b DESC LIMIT 2`, `DELETE FROM "w k" RETURNING a, b ORDER BY b LIMIT 1, 1`,
    `UPDATE t SET v = w.a FROM "w k" AS w WHERE w.b = t.id RETURNING id, v ORDER BY w.b DESC LIMIT 2`,
    "DELETE FROM t ORDER BY id", "UPDATE t SET v = 1 ORDER BY id", "DELETE FROM nope LIMIT 1", "DELETE FROM t WHERE LIMIT 1", "INSERT INTO t VALUES (99, 1) LIMIT 1",
    "DELETE FROM t ORDER BY nope LIMIT 1", "DELETE FROM t LIMIT", "DELETE FROM t LIMIT 1 RETURNING id", "SELECT id FROM t",
  ])];
});

inside("limits", ({ sql }) => {
  const list = (n, make = () => 1) => times(n, make).join();
  const chain = (n) => times(n, (i) => `CREATE TABLE c${n}_${i}(x);` + (i ? `CREATE TRIGGER g${n}_${i} AFTER INSERT ON c${n}_${i} BEGIN INSERT INTO c${n}_${i - 1} VALUES (1); END;` : "")).join("");
  return {
    sqlBytes: edge(3e6, (n) => sql.exec("SELECT 1".padEnd(n))),
    resultColumns: edge(3000, (n) => sql.exec(`SELECT ${list(n)}`)),
    tableColumns: edge(3000, (n) => sql.exec(`CREATE TABLE t${n}(${list(n, (i) => `c${i}`)})`)),
    expressionDepth: edge(2000, (n) => sql.exec(`SELECT ${"1+".repeat(n)}1`)),
    functionArguments: edge(2000, (n) => sql.exec(`SELECT char(${list(n)})`)),
    valuesRows: edge(20000, (n) => sql.exec(`VALUES ${list(n, () => "(1)")}`).next()),
    blobBytes: edge(2e7, (n) => sql.exec("SELECT length(zeroblob(?))", n).one()),
    triggerDepth: edge(30, (n) => sql.exec(`${chain(n)} INSERT INTO c${n}_${n - 1} VALUES (1)`)),
  };
});

inside("large-sorts-and-statements", ({ sql }) => each(sql, [
  "CREATE TABLE b(id INTEGER PRIMARY KEY, v UNIQUE); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000) INSERT INTO b SELECT i, printf('%.900c%d', 'x', i) FROM n",
  "SELECT id FROM b ORDER BY v || 'x' DESC LIMIT 1 OFFSET 5000", "SELECT count(DISTINCT v || 'x') FROM b", "UPDATE b SET v = iif(id = 6000, 1, id)", "SELECT min(length(v)) FROM b",
]));

inside("arguments", ({ sql }) => attempts({
  none: () => sql.exec(),
  number: () => sql.exec(1),
  nullQuery: () => sql.exec(null),
  boxed: () => sql.exec(new String("SELECT 1 AS a")).one(),
  array: () => sql.exec(["SELECT 1 AS a"]).one(),
  tooFew: () => sql.exec("SELECT ?"),
  tooMany: () => sql.exec("SELECT 1", 1),
  detached: () => (0, sql.exec)("SELECT 1"),
}));

const BINDINGS = {
  symbol: Symbol("s"), date: { toString: () => "text", valueOf: () => 5 }, boxedNumber: new Number(1), boxedString: new String("s"), bare: Object.create(null),
  fn: Object.assign(() => {}, { toString: () => "f" }), false: false, negativeZero: -0, infinity: Infinity, empty: "", loneSurrogate: "a\ud800", latin1: "é",
  emptyBuffer: new ArrayBuffer(0), emptyView: new Uint8Array(4).subarray(2, 2), floats: new Float32Array([1]), shared: new SharedArrayBuffer(1), bytes: [1, 2],
};
inside("bindings", ({ sql }) => forEach(Object.keys(BINDINGS), (name) => rows(sql, "SELECT ?1, typeof(?1), hex(?1)", BINDINGS[name])[0]));

inside("text-that-is-not-utf8", ({ sql }) => rows(sql, "SELECT CAST(x'61ff62' AS TEXT), CAST(x'efbbbf61' AS TEXT)"));

inside("database-size-in-pages", ({ sql }) => {
  seed(sql);
  const before = sql.databaseSize;
  sql.exec("CREATE TABLE u(k TEXT PRIMARY KEY)");
  return [sql.databaseSize - before, before % 4096];
});

inside("database-size-when-empty", async (s) => (await s.deleteAll(), s.sql.databaseSize));
