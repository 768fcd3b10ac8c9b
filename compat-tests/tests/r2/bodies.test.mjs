import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../../lib/cluster.mjs";
import { DatabaseServer } from "../../lib/database.mjs";
import { until } from "../../lib/project.mjs";
import { beginPut, call, md5At, md5Of, MIB, newProject, piecesOf, put, volumeBytes } from "./fixture.mjs";

const STATE = ["--persist-to", "state"];
const LARGE_MIB = Number(process.env.LARGE_BODY_MIB ?? 1024);

/** Runs the server a little at a time, since only a stop brings its files up to date. */
function untilVolumesHold(project, maxBytes) {
  return until(async () => {
    const server = await project.serve(STATE);
    await sleep(1500);
    await server.stop();
    return volumeBytes(project.path("state")) <= maxBytes;
  });
}

test("a gigabyte goes in and out through a fraction of that memory", { skip: process.platform !== "linux" }, async (t) => {
  const server = await newProject(t).dev();
  assert.equal(await put(server, "large", LARGE_MIB * MIB), await md5At(server, "large"));
  const peakMib = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, "utf8"))[1] / 1024;
  t.diagnostic(`peak memory: ${Math.round(peakMib)} MiB`);
  assert.ok(peakMib < 512, `${peakMib} MiB`);
});

test("a body that is read again and again stays the same, in part and whole, until it is replaced", async (t) => {
  const server = await newProject(t).serve();
  for (const sizeBytes of [3 * MIB + 7, 2 * MIB, 40 * MIB]) {
    const etag = await put(server, "popular", sizeBytes);
    const part = await md5Of([Buffer.concat([...piecesOf("popular", 2 * MIB)]).subarray(1000, MIB + 1)]);
    for (let i = 0; i < 4; i++) {
      assert.equal(await md5At(server, "popular"), etag);
      assert.equal(await md5At(server, "popular", { range: `bytes=1000-${MIB}` }), part);
    }
  }
});

test("a crash keeps what was acknowledged, and the space of what was not, or was deleted, comes back", async (t) => {
  const project = newProject(t);
  let server = await project.serve(STATE);
  const sizes = { inline: 1000, kept: MIB + 1, deleted: 20 * MIB };
  for (const [key, size] of Object.entries(sizes)) await put(server, key, size);
  (await beginPut(server, "dropped", 40 * MIB, 20 * MIB)).destroy();
  await beginPut(server, "cut", 40 * MIB, 20 * MIB);
  await server.kill();

  server = await project.serve(STATE);
  for (const [key, size] of Object.entries(sizes)) assert.equal(await md5At(server, key), await md5Of(piecesOf(key, size)));
  assert.deepEqual((await call(server, "list")).objects.map(({ key }) => key), ["deleted", "inline", "kept"]);
  await call(server, "delete", "deleted");
  await server.stop();
  await untilVolumesHold(project, 5 * MIB);

  server = await project.serve(STATE);
  assert.equal(await md5At(server, "kept"), await md5Of(piecesOf("kept", sizes.kept)));
});

test("a reader that has begun outlasts a delete, and then lets the body go", async (t) => {
  const project = newProject(t);
  const server = await project.serve(STATE);
  const etag = await put(server, "film", 24 * MIB);
  const [finished, abandoned] = [await server.fetch("/film"), await server.fetch("/film")];
  await call(server, "delete", "film");
  await sleep(2500);
  assert.equal(await md5Of(finished.body), etag);
  await abandoned.body.cancel();
  await server.stop();
  await untilVolumesHold(project, MIB);
});

test("bodies survive a node's death and its disk, and a copy of the store", async (t) => {
  const project = newProject(t);
  const cluster = await Cluster.create(t, project, await DatabaseServer.shared("postgres"), { args: ["--lease-ms", "1500"] });
  const first = await cluster.start("a");
  const before = await put(first, "before", 9 * MIB);
  const second = await cluster.start("b");
  const after = await put(second, "after", 17 * MIB);
  await first.kill();
  cluster.wipe("a");
  await until(async () => (await md5At(second, "before").catch(() => {})) === before);
  await until(async () => (await md5At(second, "after").catch(() => {})) === after);
  await second.stop();

  const { code, output } = await project.run(["store", "copy", cluster.database.url, "state"]);
  assert.equal(code, 0, output);
  const copy = await project.serve(STATE);
  assert.deepEqual([await md5At(copy, "before"), await md5At(copy, "after")], [before, after]);
});
