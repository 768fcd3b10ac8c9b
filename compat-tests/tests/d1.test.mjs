// What probes cannot show of D1: crashes, clusters and configuration.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Cluster, KINDS } from "../lib/cluster.mjs";
import { batch, d1, d1Files, execute, rowsOf } from "../lib/d1.mjs";
import { config, Project, until } from "../lib/project.mjs";

test("acknowledged batches survive SIGKILL whole, and bookmarks go on rising", async (t) => {
  const project = new Project(t, d1Files());
  const server = await project.serve();
  await rowsOf(server, "CREATE TABLE a(n INTEGER)", "CREATE TABLE b(n INTEGER)");
  const [acknowledged, bookmarks] = [[], []];
  const write = async (client) => {
    for (let n = client; ; n += 8) {
      bookmarks.push((await batch(server, `INSERT INTO a VALUES (${n})`, `INSERT INTO b VALUES (${n})`)).bookmark);
      acknowledged.push(n);
    }
  };
  const writers = Promise.allSettled(Array.from({ length: 8 }, (_, client) => write(client)));
  await until(() => acknowledged.length > 100);
  await server.kill();
  await writers;

  const restarted = await project.serve();
  const { rows, bookmark } = await batch(restarted, "SELECT n FROM a");
  assert.deepEqual(await rowsOf(restarted, "SELECT n FROM b"), rows);
  assert.deepEqual(acknowledged.filter((n) => !rows.flat().includes(n)), []);
  assert.ok(bookmarks.every((earlier) => earlier < bookmark));
});

test("a deferred foreign key that stays broken fails only its own batch", async (t) => {
  const server = await new Project(t, d1Files()).dev();
  await rowsOf(server, "CREATE TABLE p(id INTEGER PRIMARY KEY)", "CREATE TABLE c(p REFERENCES p DEFERRABLE INITIALLY DEFERRED)");
  const answers = await Promise.all(Array.from({ length: 20 }, (_, i) => batch(server, `INSERT INTO ${i % 2 ? "c" : "p"} VALUES (${i})`)));
  const broken = "D1_ERROR: FOREIGN KEY constraint failed: SQLITE_CONSTRAINT (extended: SQLITE_CONSTRAINT_FOREIGNKEY)";
  assert.deepEqual(answers.map(({ error }) => error), answers.map((_, i) => (i % 2 ? broken : undefined)));
  assert.deepEqual(await rowsOf(server, "SELECT (SELECT count(*) FROM p), (SELECT count(*) FROM c)"), [[10, 0]]);
});

for (const kind of KINDS) {
  test(`a database is shared by the nodes and commands of a cluster on ${kind}, and survives the loss of each node`, async (t) => {
    const project = new Project(t, { ...d1Files(), "migrations/0001_a.sql": "CREATE TABLE a(n INTEGER);" });
    const cluster = await Cluster.create(t, project, kind, { args: ["--lease-ms", "1500"] });
    const flags = ["DB", "--store", cluster.database.url];
    await d1(project, "migrations", "apply", ...flags);
    const [a, b] = await cluster.startAll("a", "b");
    await rowsOf(a, "INSERT INTO a VALUES (1)");
    await rowsOf(b, "INSERT INTO a VALUES (2)");
    project.write({ "rows.sql": "INSERT INTO a VALUES (0);\n".repeat(25_000) });
    await d1(project, "execute", ...flags, "--file", "rows.sql");
    const total = "SELECT count(*), sum(n) FROM a";

    await a.kill();
    assert.deepEqual(await until(async () => (await batch(b, total)).rows), [[25_002, 3]]);
    await rowsOf(b, "INSERT INTO a VALUES (4)");
    await b.kill();
    assert.deepEqual(await execute(project, total, flags), [[25_003, 7]]);
  });
}

test("mistakes in these bindings' configuration are all named", async (t) => {
  const bindings = {
    d1_databases: [{ database_id: "x" }, { binding: "DB", database_id: 7 }],
    ratelimits: [{ name: "A", namespace_id: 1, simple: { limit: 1, period: 10 } }, { name: "B", namespace_id: "1", simple: { limit: 1, period: 30 } }],
    unsafe: { bindings: [{ name: "C", type: "ratelimit" }] },
    analytics_engine_datasets: [{ binding: "D", dataset: "" }],
    version_metadata: { binding: "DB" },
  };
  const { code, output } = await new Project(t, { ...d1Files(), "wrangler.json": config([], bindings) }).run(["dev", "--port", "0"]);
  const expected = ['"d1_databases[0]" needs "binding"', 'database_id" must be a string', 'namespace_id" must be a string', "must be 10 or 60", 'needs "simple"', 'dataset" must be a name', "More than one binding is named DB"];
  assert.deepEqual(expected.filter((text) => !output.includes(text)), [], output);
  assert.equal(code, 1);
});

test("cells are the same in a large result, which is packed, as in a small one", async (t) => {
  const project = new Project(t, {
    ...d1Files(),
    "src/index.ts": `export default {
      async fetch(request, { DB }) {
        const results = await DB.batch((await request.json()).map((sql) => DB.prepare(sql)));
        const describe = (cell) => [typeof cell, Object.is(cell, -0) ? "-0" : String(cell)];
        return Response.json(results.map(({ results }) => results.map((row) => Object.values(row).map(describe))));
      },
    };`,
  });
  const server = await project.dev();
  const numbers = ["NULL", "0", "-0.0", "0.1", "3.0", "2147483648", "-2147483649", "9007199254740993", "-9223372036854775808", "1e300", "9e999"];
  const texts = ["''", "'['", "'é🌍\"\\'", "char(0, 10, 65279)", "char(65279)", "CAST(x'61ff62eda080f09f' AS TEXT)", "printf('%.100c', 'x')"];
  const select = (cells, count) => `WITH n(i) AS (VALUES (1) UNION ALL SELECT i FROM n LIMIT ${count}) SELECT ${cells} FROM n`;
  const [plain, withBlob] = [[...numbers, ...texts], [...texts, "x'00ff'"]];
  const queries = [[plain, 1], [withBlob, 1], [numbers, 1], [plain, 300], [withBlob, 300], [plain, 0], [numbers, 500], [plain, 1]];
  const results = await batch(server, ...queries.map(([cells, count]) => select(cells, count)));
  for (const [index, [cells, count]] of queries.entries()) {
    const [alone] = results[queries.findIndex(([other]) => other === cells)];
    assert.equal(alone.length, cells.length);
    assert.deepEqual(results[index], Array(count).fill(alone), `query ${index}`);
  }
});

test("results past the limit are refused, also when they add up over a batch", async (t) => {
  const server = await new Project(t, d1Files()).dev();
  const megabytes = (count) => `WITH n(i) AS (VALUES (1) UNION ALL SELECT i FROM n LIMIT ${count}) SELECT hex(zeroblob(500000)) FROM n`;
  assert.match((await batch(server, megabytes(10), megabytes(250))).error, /The result is too large/);
  assert.deepEqual(await rowsOf(server, "SELECT 1"), [[1]]);
});
