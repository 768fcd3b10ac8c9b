// Times `import wrangler` and `export` on many small objects and on one large one. Needs Linux, for /proc.
//
//     node bench/import.mjs [--scale 0.1] [--store postgres|mysql]
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { newStore } from "../compat-tests/lib/launch.mjs";
import { config, Project } from "../compat-tests/lib/project.mjs";
import { writeObject } from "../compat-tests/lib/wrangler-files.mjs";

const { values: options } = parseArgs({ options: { scale: { type: "string", default: "1" }, store: { type: "string" } } });
const MEMORY_CHECK_INTERVAL_MS = 10;

const scaled = (count) => Math.max(1, Math.round(count * Number(options.scale)));
const figure = (number) => Math.round(number).toLocaleString("en-US");

/** A table of random rows, and ten values of `storage.put()`. */
const contents = (rows, rowBytes) => `
  CREATE TABLE rows (id INTEGER PRIMARY KEY, bytes BLOB);
  WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT ${rows}) INSERT INTO rows SELECT id, randomblob(${rowBytes}) FROM n;
  CREATE TABLE _cf_KV (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
  INSERT INTO _cf_KV SELECT id, x'ff0f22026869' FROM rows LIMIT 10`;

const CASES = [
  [`${figure(scaled(10_000))} objects of 16 KB`, scaled(10_000), contents(20, 100)],
  [`One object of ${figure(scaled(1000))} MB`, 1, contents(scaled(1_000_000), 1000)],
];

function peakMemoryMb(pid) {
  try {
    return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1000;
  } catch {
    return 0;
  }
}

/** `countIn` finds the number of objects in the command's report. */
async function time(project, args, countIn, objects) {
  const [start, command] = [performance.now(), project.spawn([...args, "--json"])];
  let peakMb = 0;
  for (; !command.status; await sleep(MEMORY_CHECK_INTERVAL_MS)) peakMb = Math.max(peakMb, peakMemoryMb(command.child.pid));
  const seconds = (performance.now() - start) / 1000;
  assert.equal(command.status.code, 0, command.output);
  assert.equal(countIn(JSON.parse(command.output.slice(command.output.indexOf("{")))), objects);
  return `${seconds.toFixed(1)} s | ${figure(peakMb)} MB`;
}

console.log("| Source | Import | Peak memory | Again, unchanged | Peak memory | Export | Peak memory |\n|---|---|---|---|---|---|---|");
for (const [label, objects, sql] of CASES) {
  let cleanUp;
  const project = new Project({ after: (work) => (cleanUp = work) }, { "wrangler.json": config(["Room"]), "src/index.ts": "" });
  try {
    for (let n = 0; n < objects; n++) writeObject(project.path(".wrangler/state"), "test-Room", `n${n}`, sql);
    const flags = options.store ? ["--store", await newStore(options.store)] : [];
    const timeImport = (outcome) => time(project, ["import", "wrangler", ...flags], ({ sections }) => sections[0][outcome], objects);
    const imports = `${await timeImport("new")} | ${await timeImport("unchanged")}`;
    console.log(`| ${label} | ${imports} | ${await time(project, ["export", "out", ...flags], (report) => report.contents[0].count, objects)} |`);
  } finally {
    await cleanUp();
  }
}
