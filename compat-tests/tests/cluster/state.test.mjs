// The database has everything, and a node's disk is only a cache.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Cluster, KINDS } from "../../lib/cluster.mjs";
import { callsProject } from "./lib/calls.mjs";
import { ask, Load, logProject } from "./lib/load.mjs";

for (const kind of KINDS) {
  test(`on ${kind}, a cluster that is stopped or killed starts whole on empty disks, with its alarms`, async (t) => {
    const cluster = await Cluster.create(t, logProject(t), kind);
    await cluster.startAll("a", "b");
    const load = await Load.prepare(t, cluster, ["a", "b"]);
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      await Promise.all(load.objects.map((object, i) => load.write("a", object, { bytes: i * 200_000 })));
      await load.writeToAll("b");
      await Promise.all(load.objects.map(() => load.setAlarm("a", Date.now() + 1500)));
      const exits = await Promise.all(["a", "b"].map((name) => cluster.nodes[name].stop(signal)));
      assert.deepEqual(exits.map(({ code }) => code), signal === "SIGTERM" ? [0, 0] : [null, null], cluster.output);
      for (const name of ["a", "b"]) cluster.wipe(name);
      await cluster.startAll("a", "b");
      await load.verify("b");
    }
    assert.deepEqual(load.failures, []);
  });

  test(`on ${kind}, writes to the same rows grow the database by no more than the budget of its history`, async (t) => {
    const historyMb = 20;
    const cluster = await Cluster.create(t, logProject(t), kind, { args: ["--history-mb", String(historyMb)] });
    const [a, writeBytes, writes] = [await cluster.start("a"), 500_000, 400];
    const storedBytes = async (rows) =>
      Number((await cluster.database.query(`SELECT coalesce(sum(length(bytes)), 0) AS total FROM solid_${rows}`))[0].total);
    const firstHistoryKey = kind === "mysql" ? "x'fe'" : "'\\xfe'";
    for (let i = 1; i <= writes; i++) assert.equal((await ask(a, "write", "busy", `write ${i}`, writeBytes)).length, i);
    assert.ok((await storedBytes("journal")) < (writes * writeBytes) / 2);
    await a.stop();
    // The object keeps its last eight writes.
    assert.equal(await storedBytes("journal"), 0);
    assert.ok((await storedBytes(`chunks WHERE id < ${firstHistoryKey}`)) < 12 * writeBytes);
    // It may hold twice its budget while thinning is behind.
    const historyBytes = await storedBytes(`chunks WHERE id >= ${firstHistoryKey}`);
    assert.ok(historyBytes > 0 && historyBytes < 2 * historyMb * 1e6, `${historyBytes} bytes of history`);
  });
}

test("cached files that are damaged, cut short, stale, swapped or deleted change nothing", async (t) => {
  const cluster = await Cluster.create(t, logProject(t));
  const a = await cluster.start("a");
  const load = await Load.prepare(t, cluster, ["a"]);
  const writeAndStop = async () => {
    await Promise.all(load.objects.map((object, i) => load.write("a", object, { bytes: i * 400_000 })));
    await load.verify("a");
    await cluster.nodes.a.stop();
  };
  await writeAndStop();
  const old = cluster.project.path("old");
  cpSync(a.folder, old, { recursive: true });
  const harms = [
    (file) => writeFileSync(file, Buffer.from(readFileSync(file)).fill(randomBytes(7), 8000, 8400)),
    (file) => truncateSync(file, 5000),
    (file) => cpSync(file.replace(a.folder, old), file),
    (file, index, all) => cpSync(all.at(index - 1), file),
    (file) => rmSync(file),
  ];
  for (const harm of harms) {
    assert.ok(cluster.cachedFiles("a").length >= load.objects.length);
    cluster.cachedFiles("a").forEach(harm);
    await cluster.start("a");
    await load.verify("a");
    await writeAndStop();
  }
  assert.deepEqual(load.failures, []);
});

test("cached files may be deleted while their node runs", async (t) => {
  const cluster = await Cluster.create(t, logProject(t));
  await cluster.start("a");
  const load = await Load.prepare(t, cluster, ["a"]);
  const writeMuch = () => Promise.all(load.objects.map((object) => load.write("a", object, { bytes: 3_000_000 })));
  await writeMuch();
  await cluster.nodes.a.stop();
  const a = await cluster.start("a");
  await load.writeToAll("a");
  assert.ok(cluster.cachedFiles("a").length >= load.objects.length);
  for (const file of cluster.cachedFiles("a")) rmSync(file);
  await writeMuch();
  await load.until("a checkpoint to fetch the files again", () => cluster.cachedFiles("a").length > 0);
  // These objects are only read from now on, so no failed commit resets them.
  assert.deepEqual(await load.problems("a"), []);
  assert.deepEqual(await a.stop(), { code: 0, signal: null }, a.output);
  cluster.wipe("a");
  await cluster.start("a");
  assert.deepEqual(await load.problems("a"), []);
});

test("facets move with their object, whether its node stops or dies", async (t) => {
  const cluster = await Cluster.create(t, callsProject(t));
  let node = await cluster.start("a");
  const add = async (facets) => (await node.json(`/facets/parent/${facets}`)).counts;
  assert.deepEqual(await add("x,x,y,z"), [1, 2, 1, 1]);
  await node.json("/deleteFacet/parent/z");
  await node.stop();
  node = await cluster.start("b");
  assert.deepEqual(await add("new,z,y,x"), [1, 1, 2, 3]);
  await node.json("/deleteFacet/parent/y");
  await node.kill();
  node = await cluster.start("a");
  assert.deepEqual(await add("x,y,z,new,newer"), [4, 1, 2, 2, 1]);
});
