// Times looking into objects and restoring them, by the command and by the inspector's calls. Prints a table.
//
//     node bench/objects.mjs [--objects 100000] [--megabytes 200]
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { inspectorOf } from "../compat-tests/lib/inspector.mjs";
import { objectsCommand } from "../compat-tests/lib/objects.mjs";
import { config, Project } from "../compat-tests/lib/project.mjs";
import { percentile } from "./load.mjs";

const { values: options } = parseArgs({
  options: { objects: { type: "string", default: "100000" }, megabytes: { type: "string", default: "200" } },
});
const [OBJECTS, MEGABYTES] = [Number(options.objects), Number(options.megabytes)];
const [BATCH, COMMITS, ROUNDS] = [1000, 10_000, 5];

const cleanups = [];
const project = new Project({ after: (cleanup) => cleanups.push(cleanup) }, {
  "wrangler.json": config(["Item"], { main: "index.js" }),
  "index.js": readFileSync(join(import.meta.dirname, "scale-worker.js")),
});

async function medianMs(run, prepare) {
  const timesMs = [];
  for (let round = 0; round < ROUNDS; round++) {
    await prepare?.();
    const start = performance.now();
    await run();
    timesMs.push(performance.now() - start);
  }
  return Number(percentile(timesMs, 0.5).toPrecision(2));
}

try {
  const server = await project.dev(["--ui-port", "0"]);
  const [inspector, command] = [await inspectorOf(server), objectsCommand(project)];
  const call = (method, first, count = 1, argument = 0) => server.json(`/${method}/${first}/${count}/${argument}`);
  const item = (name) => ({ class: "Item", name: String(name) });
  const latest = async (name) => (await inspector.call("history", { ...item(name), limit: 1 })).points[0].bookmark;
  const restore = (name, bookmark) => inspector.call("restore", { ...item(name), bookmark });
  const row = async (title, words, [op, request], prepare) => {
    const timesMs = [await medianMs(() => command.json(...words), prepare), await medianMs(() => inspector.call(op, request), prepare)];
    console.log(`| ${title} | ${timesMs.map((timeMs) => timeMs.toLocaleString("en-US")).join(" | ")} |`);
  };
  /** Goes back across what `change` does. */
  const restoreRow = async (title, name, change, [method, expected]) => {
    const before = await latest(name);
    await change();
    const after = await latest(name);
    const words = ["restore", "Item", String(name), "--bookmark", before, "--yes"];
    await row(title, words, ["restore", { ...item(name), bookmark: before }], () => restore(name, after));
    assert.deepEqual(await call(method, name), [expected]);
  };

  for (let first = 0; first < OBJECTS; first += BATCH) await call("add", first, Math.min(BATCH, OBJECTS - first));
  // For the objects to leave memory.
  await sleep(12_000);
  console.log("| Task | `objects`, ms | Inspector, ms |\n|---|---|---|");
  await row("Count the classes' objects", ["list"], ["classes", {}]);
  await row("List 100 objects", ["list", "Item"], ["list", { class: "Item" }]);
  await row("Search all names", ["list", "Item", "--search", "none"], ["list", { class: "Item", search: "none" }]);
  await row("Query a sleeping object", ["sql", "Item", "7", "SELECT 1"], ["sql", { ...item(7), sql: "SELECT 1" }]);

  await restoreRow("Restore across one commit", 1, () => call("add", 1), ["count", 1]);
  const commitOften = async () => {
    for (let commit = 0; commit < COMMITS; commit++) await call("add", 2);
  };
  await restoreRow(`Restore across ${COMMITS.toLocaleString("en-US")} commits`, 2, commitOften, ["count", 1]);
  await call("fill", 3, 1, MEGABYTES);
  await restoreRow(`Restore a ${MEGABYTES} MB object across one commit`, 3, () => call("add", 3), ["count", 1]);
  await restoreRow(`Undo the deletion of a ${MEGABYTES} MB object`, 3, () => inspector.call("delete", item(3)), ["intactMegabytes", MEGABYTES]);
} finally {
  await Promise.all(cleanups.map((cleanup) => cleanup()));
}
