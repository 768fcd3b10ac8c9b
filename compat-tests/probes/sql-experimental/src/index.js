// The parts of `ctx.storage` behind the `experimental` flag.
import { attempt, attempts, inside, Runner, worker } from "../../lib/probe.js";
import { forEach, rows, seed, surface } from "../../lib/sql.js";

export default worker;
export class Host extends Runner {}

inside("surface", (s) => [s, s.sql, s.sql.exec("SELECT 1")].map(surface));

inside("ingest", async ({ sql }) => {
  seed(sql);
  const pieces = [
    "", "INSERT INTO t VALUES (4, 'é;'); INSERT INTO t VALUES (5, 'é", "SELECT * FROM t; -- rest;\n", "/* ; */ SELECT 1", ";", "SELECT ?;", "DELETE FROM t WHERE id = 1; nope;",
    "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1;", "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END; SELECT [a;",
  ];
  return [await forEach(pieces, (piece) => sql.ingest(piece)), rows(sql, "SELECT id FROM t")];
});

inside("prepare", ({ sql }) => {
  const statement = sql.prepare("SELECT ? AS a");
  const reused = (cursor) => (cursor.toArray(), cursor.reusedCachedQueryForTest);
  return attempts({ reused: () => [reused(statement(1)), reused(statement(2))], row: () => statement(3).one(), kind: () => [typeof statement, statement instanceof sql.Statement], lazy: () => typeof sql.prepare("nope") });
});

inside("full-database-fails-one-statement", async ({ sql }) => {
  seed(sql);
  sql.setMaxPageCountForTest(10);
  return [await attempt(() => sql.exec("INSERT INTO t SELECT id + 10, zeroblob(100000) FROM t")), rows(sql, "SELECT count(*) FROM t")];
});

inside("wait-for-bookmark", async (s) => s.waitForBookmark(await s.getCurrentBookmark()));
