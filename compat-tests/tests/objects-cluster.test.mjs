// The `objects` command on a cluster.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { Cluster, KINDS } from "../lib/cluster.mjs";
import { callRoom, objectsCommand, ROOMS } from "../lib/objects.mjs";
import { Project, until } from "../lib/project.mjs";

const NAMES = Array.from({ length: 24 }, (_, i) => `room-${i}`).sort();

for (const kind of KINDS) {
  test(`objects works through the owners on ${kind}, after one has died, and with none`, async (t) => {
    const project = new Project(t, ROOMS);
    const cluster = await Cluster.create(t, project, kind, { args: ["--lease-ms", "1500"] });
    const objects = objectsCommand(project, ["--store", cluster.database.url]);
    const [a, b] = await cluster.startAll("a", "b");
    await until(async () => (await cluster.members()).every(({ share }) => share === 0.5));
    await Promise.all(NAMES.map((name) => callRoom(a, name, "note", "one")));

    const listed = (await objects.json("list", "Room")).objects;
    assert.deepEqual(listed.map(({ name }) => name).sort(), NAMES);
    const byNode = Map.groupBy(listed, ({ node }) => node);
    assert.deepEqual([...byNode.keys()].sort(), (await cluster.members()).map(({ id }) => id));
    for (const [{ name }] of byNode.values()) {
      await objects.text("sql", "Room", name, "INSERT INTO notes VALUES ('two')", "--write");
      assert.deepEqual(await callRoom(b, name, "cachedNotes"), ["one", "two"]);
      const { points } = await objects.json("history", "Room", name);
      await objects.text("restore", "Room", name, "--bookmark", points[1].bookmark, "--yes");
      assert.deepEqual(await callRoom(b, name, "cachedNotes"), ["one"]);
    }
    await callRoom(a, "room-0", "stayBusy");
    assert.deepEqual(await objects.reasons("room-0"), ["timers", "requests"]);
    await callRoom(a, "room-1", "fill", 10);
    assert.equal((await objects.json("download", "Room", "room-1", "-o", "1.sqlite")).sizeBytes, statSync(project.path("1.sqlite")).size);

    await a.stop();
    await callRoom(b, "late", "note", "only in the journal");
    await b.kill();
    assert.deepEqual(await objects.names("--search", "t"), ["late"]);
    assert.deepEqual(await objects.rows("late", "SELECT * FROM notes"), [["only in the journal"]]);
    const { undo } = await objects.json("delete", "Room", "room-2", "--yes");
    assert.deepEqual(await objects.names("--search", "room-2"), ["room-20", "room-21", "room-22", "room-23"]);
    assert.deepEqual(await objects.names("--search", listed[0].id.slice(0, 10)), listed[0].name === "room-2" ? [] : [listed[0].name]);
    assert.equal((await objects.json("list")).classes.find((it) => it.class === "Room").objects, NAMES.length);
    await objects.text("restore", "Room", "room-2", "--bookmark", undo, "--yes");
    assert.deepEqual(await objects.rows("room-2", "SELECT * FROM notes"), [["one"]]);
    assert.deepEqual(await cluster.members(), []);
  });
}
