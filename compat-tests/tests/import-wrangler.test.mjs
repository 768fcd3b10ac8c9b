// `import wrangler` on what real Wrangler stored. It runs once, is killed, and each test gets a copy of its folder.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { chmodSync, cpSync, existsSync, globSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startBucket } from "../lib/bucket.mjs";
import { DatabaseServer, KINDS } from "../lib/database.mjs";
import { freePort } from "../lib/ports.mjs";
import { config, Project, Server, until } from "../lib/project.mjs";
import { idFromName, writeObject } from "../lib/wrangler-files.mjs";

const WRANGLER = join(import.meta.dirname, "../../bench/node_modules/.bin/wrangler");
const STATE = ".wrangler/state";
const CONFIG = config(["Room", "Plain"], {
  main: join(import.meta.dirname, "import-wrangler/worker.js"),
  migrations: [{ tag: "v1", new_sqlite_classes: ["Room"], new_classes: ["Plain"] }],
  kv_namespaces: [{ binding: "KV", id: "settings:1" }],
  d1_databases: [{ binding: "DB", database_name: "db", database_id: "db-id" }],
  r2_buckets: [{ binding: "BUCKET", bucket_name: "files" }],
});
const FILES = { "wrangler.json": CONFIG, "migrations/0001_first.sql": "CREATE TABLE first (a);" };

const post = (server, path, body) => server.json(path, { method: "POST", body: JSON.stringify(body) });
const objectFile = (project, name) => project.path(STATE, "v3/do/test-Room", `${idFromName("test-Room", name)}.sqlite`);
const total = ({ sections }, outcome) => sections.reduce((sum, section) => sum + section[outcome], 0);

/** The report, with the exit code. */
async function importInto(project, ...args) {
  const { code, output } = await project.run(["import", "wrangler", "--json", ...args]);
  const [json] = /^\{.*^\}/ms.exec(output) ?? assert.fail(output);
  return { code, ...JSON.parse(json) };
}

async function readBack(server, path = "/read") {
  const found = await (await server).json(path);
  await (await server).stop();
  return found;
}

function digestsIn(folder) {
  const files = globSync(join(folder, "**")).filter((path) => statSync(path).isFile());
  return Object.fromEntries(files.map((path) => [path, createHash("sha256").update(readFileSync(path)).digest("hex")]));
}

/** Wrangler's folder and what it read, once after /fill and once after /change. */
async function runWrangler() {
  const project = new Project({ after }, FILES);
  const start = (...args) => new Server(WRANGLER, args, { cwd: project.folder });
  const migrating = start("d1", "migrations", "apply", "db", "--local");
  assert.equal((await migrating.exited()).code, 0, migrating.output);
  const port = await freePort();
  const server = Object.assign(start("dev", "--port", String(port), "--inspector-port", "0"), { url: `http://127.0.0.1:${port}` });
  await server.waitFor(/Ready on/);
  await server.json("/fill");
  const filled = { read: await server.json("/read"), folder: project.path("filled") };
  cpSync(project.path(STATE), filled.folder, { recursive: true });
  const whileRunning = await project.run(["import", "wrangler"]);
  await server.json("/change");
  const changed = { read: await server.json("/read"), folder: project.path(STATE) };
  const alarmMs = Date.now() + 3000;
  await post(server, "/arm", alarmMs);
  await server.kill();
  return { filled, changed, whileRunning, alarmMs };
}

const wrangler = await runWrangler();

function useState(project, { folder }) {
  rmSync(project.path(STATE), { recursive: true, force: true });
  cpSync(folder, project.path(STATE), { recursive: true });
  return project;
}

const newProject = (t, overrides) => useState(new Project(t, { ...FILES, "wrangler.json": { ...CONFIG, ...overrides } }), wrangler.filled);

for (const store of ["a state folder", ...KINDS]) {
  test(`all that Wrangler stored reads back equal from ${store}, and a second import catches up`, async (t) => {
    const project = newProject(t);
    const flags = KINDS.includes(store) ? ["--store", (await (await DatabaseServer.shared(store)).newDatabase()).url] : [];
    const planned = await importInto(project, "--dry-run", ...flags);
    assert.equal(existsSync(project.path(".solid-workerd")), false);
    const first = await importInto(project, ...flags);
    assert.deepEqual([first.code, first.failed, first.sections], [0, [], planned.sections]);
    assert.match(first.leftOut.join("\n"), /v3\/cache: only objects.*R2 files: 1 multipart uploads/s);
    assert.deepEqual(await readBack(project.serve(flags)), wrangler.filled.read);

    useState(project, wrangler.changed);
    const plannedAgain = await importInto(project, "--dry-run", ...flags);
    const second = await importInto(project, ...flags);
    assert.deepEqual(second.sections, plannedAgain.sections);
    assert.deepEqual([second.code, total(second, "replaced"), total(second, "removed")], [0, 4, 2]);
    assert.deepEqual(await readBack(project.serve(flags)), wrangler.changed.read);
  });
}

test("with --bodies, large values go to the bucket", async (t) => {
  const [project, flags, { env, namesUnder }] = [newProject(t), ["--bodies", "s3://bodies/imported"], await startBucket()];
  const { code, output } = await project.run(["import", "wrangler", ...flags], { env });
  assert.equal(code, 0, output);
  assert.ok((await namesUnder("imported")).some((name) => !name.startsWith("store-")));
  assert.deepEqual(await readBack(project.serve(flags, { env })), wrangler.filled.read);
});

test("the source is only read, and needs no right to write", async (t) => {
  const project = newProject(t);
  const before = digestsIn(project.path(STATE));
  for (const path of Object.keys(before)) chmodSync(path, 0o444);
  assert.equal((await importInto(project)).code, 0);
  assert.deepEqual(digestsIn(project.path(STATE)), before);
});

test("an import is refused while Wrangler or a server runs", async (t) => {
  assert.equal(wrangler.whileRunning.code, 1);
  assert.match(wrangler.whileRunning.output, /Wrangler is running on .*state \(workerd has the pid \d+\)/);
  const project = newProject(t);
  await project.dev();
  assert.match((await project.run(["import", "wrangler"])).output, /is in use by a server or a command \(pid \d+\)\. Stop it/);
});

test("the first dev offers the import, and later ones do not", async (t) => {
  const project = newProject(t);
  const first = await project.dev();
  assert.match(first.output, /Wrangler has data in \.wrangler\/state.*solid-workerd import wrangler/);
  await first.stop();
  assert.doesNotMatch((await project.dev()).output, /import wrangler/);
});

test("alarms that are due wait for a server, and wake their objects by name", async (t) => {
  const project = useState(newProject(t), wrangler.changed);
  await until(() => Date.now() > wrangler.alarmMs);
  await importInto(project);
  const again = await importInto(project);
  assert.deepEqual([total(again, "alarms"), total(again, "new"), total(again, "replaced"), total(again, "kept")], [4, 0, 0, 0]);
  const server = await project.dev();
  await until(async () => (await server.json("/woke")).length === 2);
  assert.deepEqual(await server.json("/woke"), ["woke old sleeper", "woke sleeper"]);
  assert.deepEqual(await post(server, "/call", ["main", "exec", "SELECT name FROM sqlite_master WHERE name LIKE '%miniflare%'"]), []);
});

test("what has changed here, or came from elsewhere, is replaced only with --force", async (t) => {
  const project = newProject(t);
  await importInto(project);
  const elsewhere = await importInto(project, wrangler.changed.folder, "--dry-run");
  assert.deepEqual([elsewhere.code, total(elsewhere, "kept"), total(elsewhere, "removed")], [1, 4, 0]);

  const server = await project.dev();
  await server.json("/change");
  const changedHere = await readBack(server);
  const refused = await importInto(project);
  assert.deepEqual([refused.code, total(refused, "kept"), total(refused, "new")], [1, 6, 0]);
  assert.match(refused.error, /--force replaces them/);
  assert.deepEqual(await readBack(project.dev()), changedHere);

  assert.equal((await importInto(project, "--force")).code, 0);
  const forced = await readBack(project.dev());
  assert.deepEqual({ ...forced, kv: forced.kv.filter(([{ name }]) => name !== "added") }, wrangler.filled.read);
});

function overwrite(path, offset) {
  const bytes = readFileSync(path);
  writeFileSync(path, bytes.fill(0xee, offset, offset + 200));
}

test("each damaged file is named, and the rest is imported", async (t) => {
  const project = newProject(t);
  const write = (name, sql) => writeObject(project.path(STATE), "test-Room", name, sql);
  const rows = "CREATE TABLE t AS SELECT randomblob(3000) FROM json_each('[1, 2, 3, 4]')";
  const blobOf = (kind, size) => globSync(project.path(STATE, "v3", kind, "*/blobs/*")).find((path) => statSync(path).size === size);
  const damage = [
    [write("cut", rows), (path) => truncateSync(path, 9000), /malformed|damaged/],
    [write("scribbled", rows), (path) => overwrite(path, 4096), /malformed|damaged/],
    [write("text", rows), (path) => writeFileSync(path, "text".repeat(999)), /not a database/],
    [write("value", "CREATE TABLE _cf_KV AS SELECT 'bad' AS key, x'ff0f22' AS value"), () => {}, /key "bad" does not decode/],
    [objectFile(project, "main"), (path) => overwrite(`${path}-wal`, 100), /-wal file is damaged/],
    [objectFile(project, "naïve/名前 \u0000'"), rmSync, /No such file/],
    [blobOf("kv", 700_000), rmSync, /No such file/],
    [blobOf("r2", 300_000), (path) => overwrite(path, 0), /do not match its etag/],
    [blobOf("r2", 5 << 20), (path) => truncateSync(path, 5), /has 15 bytes of 5242890/],
  ];
  for (const [path, harm] of damage) harm(path);
  const report = await importInto(project);
  for (const [path, , cause] of damage) assert.match(report.failed.find((line) => line.includes(path)) ?? path, cause);
  assert.deepEqual([report.code, total(report, "failed"), total(report, "new")], [1, damage.length, 10]);
});

test("a renamed class keeps its ids, and --map leads other folders and preview ids where they belong", async (t) => {
  const durable_objects = { bindings: [{ name: "Room", class_name: "Room" }, { name: "Plain", class_name: "Simple" }] };
  const project = newProject(t, {
    main: "renamed.js",
    durable_objects,
    env: {
      live: {
        durable_objects,
        kv_namespaces: [{ binding: "KV", id: "real", preview_id: "settings:1" }],
        d1_databases: CONFIG.d1_databases,
        r2_buckets: [{ binding: "BUCKET", bucket_name: "other" }],
      },
    },
    migrations: [...CONFIG.migrations, { tag: "v2", renamed_classes: [{ from: "Plain", to: "Simple" }] }],
  });
  project.write({ "renamed.js": `export { default, Room, Plain as Simple } from ${JSON.stringify(CONFIG.main)};` });
  const renamed = await importInto(project, "--dry-run");
  assert.equal(renamed.sections.find(({ name }) => name === "test/Simple")?.new, 1, JSON.stringify(renamed));

  const { leftOut, notes } = await importInto(project, "--env", "live", "--dry-run");
  assert.match(leftOut.join("\n"), /test-Plain \(1 objects\): no class.*--map test-Room=CLASS.*R2 files: no binding/s);
  assert.match(notes[0], /For `serve`, import with --map settings:1=real/);
  assert.match((await importInto(project, "--dry-run", "--map", "test-Room=Nothing")).error ?? "", /fits nothing/);

  const mappings = ["test-Room=Room", "test-Plain=Simple", "settings:1=real", "files=other"];
  assert.equal((await importInto(project, "--env", "live", ...mappings.flatMap((it) => ["--map", it]))).code, 0);
  assert.deepEqual(await readBack(project.serve(["--env", "live"])), wrangler.filled.read);
});

test("objects of another folder join a class that has its own, under their ids and names", async (t) => {
  const project = newProject(t);
  await importInto(project);
  const add = (name, notedName) => {
    const noted = notedName ? `CREATE TABLE __miniflare_do_name AS SELECT 1 AS id, '${name}' AS name` : "";
    writeObject(project.path("other"), "old-Room", name, `CREATE TABLE t AS SELECT '${name}' AS a; ${noted}`);
    return importInto(project, "other", "--map", "old-Room=Room");
  };
  assert.equal((await add("guest", true)).code, 0);
  assert.match((await add("main", true)).error, /name "main" already leads to the object/);
  rmSync(project.path("other"), { recursive: true });
  assert.match((await add("nameless", false)).error, /already has objects here/);

  const server = await project.dev();
  assert.deepEqual(await post(server, "/call", ["guest", "exec", "SELECT a FROM t"]), [{ a: "guest" }]);
  assert.equal(await post(server, "/id", "guest"), idFromName("old-Room", "guest"));
  assert.deepEqual(await readBack(server), wrangler.filled.read);

  const forced = await importInto(project, "other", "--map", "old-Room=Room", "--force");
  assert.match(forced.notes.join("\n"), /Room has objects whose names are not known: 1/);
});

test("each Worker that is given gets its objects, whatever their page size", async (t) => {
  const project = new Project(t, { "wrangler.json": CONFIG, "other.json": { ...CONFIG, name: "other" } });
  const sql = (name) => `PRAGMA page_size = 16384; CREATE TABLE t AS SELECT '${name}' AS a`;
  for (const name of ["test", "other"]) writeObject(project.path(STATE), `${name}-Room`, "x", sql(name));
  assert.equal(total(await importInto(project, "-c", "wrangler.json", "-c", "other.json"), "new"), 2);
  const server = await project.dev(["-c", "other.json", "--persist-to", ".solid-workerd"]);
  assert.deepEqual(await post(server, "/call", ["x", "exec", "SELECT a FROM t"]), [{ a: "other" }]);
});

test("the layouts of Wrangler 3 are read", async (t) => {
  const project = newProject(t);
  for (const [kind, folder] of [["kv", "settings_1"], ["d1", "db-id"], ["r2", "files"]]) {
    const [file] = globSync(project.path(STATE, "v3", kind, "miniflare-*/*.sqlite")).filter((path) => !path.includes("metadata"));
    const early = project.path(STATE, "v3", kind, folder, "db.sqlite");
    mkdirSync(dirname(early), { recursive: true });
    for (const suffix of ["", "-wal"]) if (existsSync(file + suffix)) renameSync(file + suffix, early + suffix);
  }
  for (const file of globSync(project.path(STATE, "v3/do/test-Room/metadata.*"))) rmSync(file);
  const schedule = new DatabaseSync(project.path(STATE, "v3/do/test-Plain/metadata.sqlite"));
  schedule.exec("ALTER TABLE _cf_ALARM DROP COLUMN actor_name");
  schedule.close();
  assert.equal((await importInto(project)).code, 0);
  assert.deepEqual(await readBack(project.dev()), wrangler.filled.read);
});

test("a killed import leaves each object and its facet both old or both new, and a rerun finishes", async (t) => {
  const [project, count] = [new Project(t, FILES), 150];
  const writeAll = (version) => {
    const sql = `DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT ${version} AS version, randomblob(20000) FROM json_each('[1, 2, 3]')`;
    for (let n = 0; n < count; n++) {
      writeObject(project.path(STATE), "test-Room", `n${n}`, sql, 1);
      const path = writeObject(project.path(STATE), "test-Room", `n${n}`, sql);
      writeFileSync(path.replace(/sqlite$/, "facets"), Buffer.from("57efb0c55bcecdc40000010061", "hex"));
    }
  };
  const versions = async () => {
    const server = await project.dev();
    const read = async (path) => (await post(server, "/each", [count, path, "exec", "SELECT sum(version) / 3.0 AS v FROM t"])).map(([{ v }]) => v);
    const [roots, facets] = [await read([]), await read(["a"])];
    await server.stop();
    assert.deepEqual(facets, roots);
    return roots;
  };
  writeAll(0);
  await importInto(project);
  for (let version = 1; version <= 4; version++) {
    writeAll(version);
    const importing = project.spawn(["import", "wrangler"]);
    await until(() => importing.status || globSync(project.path(".solid-workerd/import.scratch/.*")).length > 0);
    await sleep(Math.random() * 150);
    await importing.kill();
    assert.ok((await versions()).every((it) => Number.isInteger(it) && it <= version));
    if (version % 2 === 1) continue;
    assert.equal((await importInto(project)).code, 0);
    assert.deepEqual(await versions(), Array(count).fill(version));
  }
});
