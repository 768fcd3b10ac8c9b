// The `objects` command on a state folder, with its server running and stopped.
import assert from "node:assert/strict";
import { once } from "node:events";
import { statSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { callRoom, objectsCommand, ROOMS } from "../lib/objects.mjs";
import { Project, until } from "../lib/project.mjs";

const NOTES = "SELECT text FROM notes ORDER BY rowid";
const ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

async function start(t, launch = "serve") {
  const project = new Project(t, ROOMS);
  const server = await project[launch]();
  return { project, server, objects: objectsCommand(project), call: (...call) => callRoom(server, ...call) };
}

async function connect(t, server, path) {
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/${path}`);
  t.after(() => socket.close());
  await once(socket, "open");
  return socket;
}

describe("objects", { concurrency: 2 }, () => {
  test("lists, searches and pages what is in the store, in the journal and only in memory", async (t) => {
    const { project, server, objects, call } = await start(t);
    const names = (prefix) => Array.from({ length: 9 }, (_, i) => `${prefix}-${i}`);
    const ids = await Promise.all(names("old").map((name) => call(name, "note", "x")));
    await server.stop();
    const again = await project.serve();
    await Promise.all(names("new").map((name) => callRoom(again, name, "note", "x")));
    await callRoom(again, "unwritten", "cachedNotes");
    await objects.text("delete", "Room", "old-8", "--yes");

    const all = [...names("new"), ...names("old").slice(0, 8), "unwritten"];
    const paged = [];
    for (let cursor; cursor !== null; ) {
      const page = await objects.json("list", "Room", "--limit", "7", ...(cursor ? ["--cursor", cursor] : []));
      paged.push(page.objects.map(({ name }) => name));
      cursor = page.cursor;
    }
    assert.deepEqual([paged.map(({ length }) => length), paged.flat().sort()], [[7, 7, 4], all]);
    assert.deepEqual(await objects.names("--search", "ld-"), names("old").slice(0, 8));
    assert.deepEqual(await objects.names("--search", ids[2].slice(0, 12).toUpperCase()), ["old-2"]);
    assert.deepEqual(await objects.names("--search", "%"), []);
    assert.ok(!(await objects.names("--awake")).some((name) => name.startsWith("old")));

    const { sizeBytes } = await objects.json("show", ids[0]);
    const room = (await objects.json("list")).classes.find((it) => it.class === "Room");
    assert.deepEqual([room.objects, room.sizeBytes], [17, 17 * sizeBytes]);
    await objects.fails(/There is no class Rooms\. There is: .*Room/, "list", "Rooms");
  });

  test("looking starts no object and creates none", async (t) => {
    const { server, objects, call } = await start(t, "dev");
    const id = await call("a", "note", "one");
    assert.deepEqual(await objects.json("evict", "Room", "a"), { instance: "evicted" });
    const shown = await objects.json("show", "Room", id);
    const columns = [{ name: "text", type: "TEXT", notNull: true, primaryKey: false }];
    assert.deepEqual([shown.name, shown.awake, shown.keys], ["a", null, 1]);
    assert.deepEqual(shown.tables.map(({ name, rows, columns }) => [name, rows, columns]), [["notes", 1, columns]]);
    assert.equal((await objects.json("sql", id, "INSERT INTO notes VALUES ('two')", "--write")).instance, "asleep");
    await objects.fails(/Room has no object named "b"/, "sql", "Room", "b", "CREATE TABLE t (x)", "--write");
    assert.deepEqual((await objects.json("list", "Room")).objects.map(({ name, awake }) => [name, awake]), [["a", null]]);
    assert.deepEqual(server.output.match(/constructed \w+/g), ["constructed a"]);

    assert.deepEqual(await call("a", "cachedNotes"), ["one", "two"]);
    const [before, after] = [await objects.json("show", id), await objects.json("show", id)].map(({ awake }) => awake?.[0]);
    // On a slow machine it may have left by now.
    if (after) assert.ok(after.reason === "idle" && Math.abs(after.at - before.at) <= 5, JSON.stringify([before, after]));
  });

  test("says why an object is awake, and evicts a busy one only by force", async (t) => {
    const { server, objects, call } = await start(t);
    await call("a", "stayBusy");
    const socket = await connect(t, server, "a?plain");
    assert.deepEqual(await objects.reasons("a"), ["timers", "requests", "webSockets"]);
    assert.deepEqual(await objects.reasons("slow"), ["calls", "timers"]);
    assert.deepEqual(await objects.reasons("lender"), ["stubs"]);
    assert.match(await objects.text("list", "Room", "--awake"), /\na +[0-9a-f]{64} .* awake: 1 timer, next due in \d+ s; 1 outbound request/);
    await objects.fails(/It is busy/, "evict", "Room", "a");
    const closed = once(socket, "close");
    assert.deepEqual(await objects.json("evict", "Room", "a", "--force"), { instance: "reset" });
    await closed;
  });

  test("SQL is exact, bounded, under the rules of storage.sql, and writes only when asked to", async (t) => {
    const { objects, call } = await start(t);
    await call("a", "note", "one");
    const cells = [{ integer: "-9223372036854775808" }, { blob: "00ff" }, 1.5, null, "12"];
    const params = cells.flatMap((cell) => ["-p", JSON.stringify(cell)]);
    assert.deepEqual(await objects.rows("a", "SELECT ?, ?, ?, ?, ?, ?, 1e999", ...params, "-p", "a'b"), [[...cells, "a'b", { real: "Infinity" }]]);
    const { rows, truncated } = await objects.json("sql", "Room", "a", `${ENDLESS} SELECT i FROM n`, "--limit", "2");
    assert.deepEqual([rows, truncated], [[[1], [2]], true]);
    assert.equal(await objects.text("sql", "Room", "a", "SELECT char(27) || '[2J' AS x"), "x\n\\u{1b}[2J\n");

    const fails = (pattern, sql, ...flags) => objects.fails(pattern, "sql", "Room", "a", sql, ...flags);
    await fails(/stopped after 50 ms/, `${ENDLESS} SELECT max(i) FROM n`, "--timeout-ms", "50");
    await fails(/only reading was asked for/, "SELECT 1; DELETE FROM notes");
    await fails(/not authorized/, "PRAGMA foreign_keys = off");
    await fails(/prohibited|not authorized/, "DELETE FROM _cf_KV", "--write");
    await fails(/UNIQUE constraint/, "INSERT INTO notes VALUES ('two'); INSERT INTO notes VALUES ('one')", "--write");
    await fails(/stopped after 50 ms/, `${ENDLESS} INSERT INTO notes SELECT i FROM n`, "--write", "--timeout-ms", "50");
    assert.deepEqual(await call("a", "notes"), ["one"]);
  });

  test("a write waits for the object's transaction, restarts it with its sockets, and survives a crash", async (t) => {
    const { server, objects, call } = await start(t);
    await call("a", "note", "one");
    const socket = await connect(t, server, "a");
    const transaction = call("a", "holdTransaction");
    await until(async () => (await objects.json("list", "Room", "--search", "a")).objects.some(({ awake }) => awake?.[0].reason === "criticalSection"));
    const writing = objects.json("sql", "Room", "a", "INSERT INTO notes SELECT count(*) FROM notes", "--write");
    assert.equal((await objects.json("show", "Room", "a")).sockets, 1);
    await call("gate", "note", "open");
    assert.equal((await writing).changed, true);
    await transaction.catch(() => {});
    assert.deepEqual(await call("a", "cachedNotes"), ["one", "1"]);

    const second = socket.readyState === WebSocket.OPEN ? socket : await connect(t, server, "a");
    assert.match(await objects.text("sql", "Room", "a", "DELETE FROM notes WHERE text = 'one'", "--write"), /^The change is stored/);
    second.send("?");
    assert.equal((await once(second, "message"))[0].data, '["1"]');
    await server.kill();
    assert.deepEqual(await objects.rows("a", NOTES), [["1"]]);
  });

  test("values are decoded, searched by prefix and paged", async (t) => {
    const { objects, call } = await start(t);
    await call("a", "putValues");
    const first = await objects.json("values", "Room", "a", "--prefix", "v:", "--limit", "3");
    const rest = await objects.json("values", "Room", "a", "--prefix", "v:", "--cursor", first.cursor);
    const inSet = [{ $type: "Date", value: "1970-01-01T00:00:00.000Z" }, { $type: "undefined" }, { $type: "Number", value: "NaN" }];
    assert.deepEqual([...first.values, ...rest.values].map(({ key, value }) => [key, value]), [
      ["v:bytes", { $type: "Uint16Array", hex: "01000001" }],
      ["v:cycle", { name: "loop", self: { $type: "Reference", path: [] } }],
      ["v:map", { $type: "Map", entries: [[{ $type: "BigInt", value: "1" }, { $type: "Set", values: inSet }]] }],
      ["v:plain", { list: [1, "two", null] }],
      ["v:tricky", { $type: "Object", entries: [["$type", "Map"]] }],
    ]);
    assert.equal(rest.cursor, null);
    assert.match(await objects.text("values", "Room", "a"), /\nother +\d+ B +"\\u001b\[2J"\n[^]*\nv:plain .*\{ list: \[ 1, 'two', null \] \}\n/);
  });

  test("runs the alarm, downloads the file, and deletes an object with its facets and sockets", async (t) => {
    const { project, server, objects, call } = await start(t);
    await call("a", "fill", 20);
    await objects.fails(/no alarm set/, "alarm", "Room", "a");
    await call("a", "ringIn", 3_600_000);
    assert.equal((await objects.json("alarm", "Room", "a")).runsNow, true);
    await until(() => call("a", "cachedNotes"));

    const { sizeBytes } = await objects.json("download", "Room", "a", "-o", "a.sqlite");
    const copy = new DatabaseSync(project.path("a.sqlite"));
    const checked = copy.prepare("SELECT *, (SELECT count(*) FROM filler) FROM notes, pragma_integrity_check").get();
    assert.deepEqual([Object.values(checked), statSync(project.path("a.sqlite")).size], [["rang", "ok", 20], sizeBytes]);
    copy.close();
    await objects.fails(/Cannot write a.sqlite/, "download", "Room", "a", "-o", "a.sqlite");

    await call("a", "noteInFacet", "inner");
    await call("a", "ringIn", 3_600_000);
    assert.deepEqual((await objects.json("show", "Room", "a")).facets.map(({ facet, path }) => [facet, path]), [[1, ["part"]]]);
    assert.deepEqual(await objects.rows("a", "SELECT * FROM parts", "--facet", "1"), [["inner"]]);
    const closed = once(await connect(t, server, "a"), "close");
    await objects.fails(/add --yes/, "delete", "Room", "a");
    const { instance, undo } = await objects.json("delete", "Room", "a", "--yes");
    assert.equal(instance, "reset");
    await closed;
    const { alarm, facets, tables, sockets } = await objects.json("show", "Room", "a");
    assert.deepEqual([alarm, facets, tables, sockets, await objects.names()], [null, [], [], 0, []]);

    await objects.text("restore", "Room", "a", "--bookmark", undo, "--yes");
    assert.deepEqual([await call("a", "notes"), await objects.rows("a", "SELECT * FROM parts", "--facet", "1")], [["rang"], [["inner"]]]);
    assert.ok((await objects.json("show", "Room", "a")).alarm > Date.now());
  });

  test("restores to a time or a point of the history, undoes that, and refuses what it cannot honour", async (t) => {
    const { project, server, objects, call } = await start(t);
    const restore = (...to) => objects.json("restore", "Room", "a", ...to, "--yes");
    await call("a", "note", "one");
    await call("b", "note", "other");
    await sleep(2);
    const between = new Date().toISOString();
    await sleep(2);
    await call("a", "note", "two");
    const { points } = await objects.json("history", "Room", "a");
    assert.equal(points.length, 2);
    assert.deepEqual((await objects.json("history", "Room", "a", "--before", between)).points, [points[1]]);
    assert.match(await objects.text("history", "Room", "a", "--limit", "1"), new RegExp(`^TIME +BOOKMARK\\n\\S+Z +${points[0].bookmark}\\n$`));

    await objects.fails(/add --yes/, "restore", "Room", "a", "--at", between);
    await objects.fails(/in the future/, "restore", "Room", "a", "--at", "2999-01-01T00:00:00+02:00", "--yes");
    await objects.fails(/history begins/, "restore", "Room", "a", "--at", "40 days ago", "--yes");
    await objects.fails(/another object/, "restore", "Room", "b", "--bookmark", points[0].bookmark, "--yes");
    for (const time of ["2027-01-02 09:30", "soon ago", "ago"]) {
      assert.match((await project.run(["objects", "restore", "Room", "a", "--at", time])).output, /write a time like/);
    }
    assert.equal(server.output.match(/constructed a/g).length, 1);

    const { instance, undo, ...point } = await restore("--at", between);
    assert.deepEqual([instance, point, await call("a", "cachedNotes")], ["reset", points[1], ["one"]]);
    assert.match(await objects.text("restore", "Room", "a", "--at", "1 hour 30 minutes ago", "--yes"), /before its first write.*\nTo undo/);
    assert.equal(await call("a", "cachedNotes"), null);

    await server.kill();
    assert.equal((await restore("--bookmark", undo)).instance, "asleep");
    assert.deepEqual(await callRoom(await project.serve(), "a", "cachedNotes"), ["one", "two"]);
  });

  test("a deletion offers only an undo that history can honour", async (t) => {
    const project = new Project(t, ROOMS);
    const [flags, objects] = [["--history-mb", "20"], objectsCommand(project)];
    const server = await project.serve(flags);
    // The first is too much to keep commit by commit, and the second too much to keep at all.
    await callRoom(server, "fits", "fill", 30);
    await callRoom(server, "fits", "note", "last");
    const { undo } = await objects.json("delete", "Room", "fits", "--yes");
    await callRoom(server, "large", "fill", 120);
    assert.match(await objects.text("delete", "Room", "large", "--yes"), /cannot be undone/);
    await server.stop();
    await project.serve(flags);
    await objects.text("restore", "Room", "fits", "--bookmark", undo, "--yes");
    assert.deepEqual(await objects.rows("fits", "SELECT text, (SELECT count(*) FROM filler) FROM notes"), [["last", 30]]);
  });

  test("without history, a deletion offers no undo and a restore is refused", async (t) => {
    const project = new Project(t, ROOMS);
    const [server, objects] = [await project.dev(["--history-days", "0"]), objectsCommand(project)];
    await callRoom(server, "a", "note", "one");
    await objects.fails(/no history is kept/i, "restore", "Room", "a", "--at", "1s ago", "--yes");
    assert.equal((await objects.json("delete", "Room", "a", "--yes")).undo, null);
    assert.equal(await callRoom(server, "a", "cachedNotes"), null);
  });

  test("on a stopped server it needs no code, and runs none", async (t) => {
    const { project, server, call } = await start(t);
    await call("a", "note", "one");
    await call("a", "ringIn", 3_600_000);
    await call("only in a facet", "noteInFacet", "inner");
    await server.kill();
    const objects = objectsCommand(new Project(t), ["--persist-to", project.path(".solid-workerd")]);
    assert.deepEqual(await objects.names(), ["a", "only in a facet"]);
    assert.deepEqual((await objects.json("values", "Room", "a")).values.map(({ value }) => value), [true]);
    assert.equal(await objects.text("sql", "Room", "a", "INSERT INTO notes VALUES (?)", "-p", "two", "--write"), "The change is stored.\n");
    assert.equal((await objects.json("alarm", "Room", "a")).runsNow, false);
    assert.deepEqual(await objects.rows("a", NOTES), [["one"], ["two"]]);
    const again = await project.serve();
    await until(async () => (await callRoom(again, "a", "notes")).includes("rang"));
  });
});
