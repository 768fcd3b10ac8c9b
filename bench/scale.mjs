// Checks that the server holds up at scale, and prints a table of what that took. Needs Linux, for /proc.
//
//     node bench/scale.mjs [--scale 0.1] [--threads N] [check...]
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { config, Project, until } from "../compat-tests/lib/project.mjs";

const { values: options, positionals: wanted } = parseArgs({
  options: { scale: { type: "string", default: "1" }, threads: { type: "string" } },
  allowPositionals: true,
});
const SOURCE = readFileSync(join(import.meta.dirname, "scale-worker.js"), "utf8");
const CLIENTS = 16;
/** The calls that one request makes, so that Node's HTTP client is not what is measured. */
const BATCH = 50;
const SOCKETS_PER_ROOM = 10;
/** Longer than an idle object stays in memory. */
const EVICTION_MS = 11_000;
const PATIENCE_MS = 600_000;

const scaled = (count) => Math.max(1, Math.round(count * Number(options.scale)));
const figure = (number) => Math.round(number).toLocaleString("en-US");
const secondsSince = (start) => (performance.now() - start) / 1000;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function serve(project, through) {
  const threads = options.threads ? ["--threads", options.threads] : [];
  return project.spawn(["serve", "--port", "0", ...threads], { through }).ready();
}

/** `field` is `VmRSS` for now, or `VmHWM` for the peak. */
function memoryMb(server, field) {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${server.child.pid}/status`, "utf8"))[1]) / 1000;
}

const peak = (server) => `peak memory ${figure(memoryMb(server, "VmHWM"))} MB`;

/** `store.sqlite` never shrinks, so it shows the most that the journal has needed there. */
function storeMb(project) {
  const batches = readdirSync(project.path(".solid-workerd/journal")).map((name) => `journal/${name}`);
  const sizeOf = (name) => statSync(project.path(".solid-workerd", name), { throwIfNoEntry: false })?.size ?? 0;
  return sum(["store.sqlite", "store.sqlite-wal", ...batches].map(sizeOf)) / 1e6;
}

/** Calls `method` on `count` objects, numbered from `first`, and gives their results. */
function call(server, method, { first = 0, count = 1, argument = 0 } = {}) {
  return server.json(`/${method}/${first}/${count}/${argument}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
}

function inParallel(client) {
  return Promise.all(Array.from({ length: CLIENTS }, (_, index) => client(index)));
}

async function callAll(server, method, objects, argument) {
  const batches = [];
  let next = 0;
  await inParallel(async () => {
    while (next < objects) {
      const first = (next += BATCH) - BATCH;
      batches.push(await call(server, method, { first, count: Math.min(BATCH, objects - first), argument }));
    }
  });
  return batches.flat();
}

const total = async (...parts) => sum(await callAll(...parts));

/** Writes to `2 * BATCH` objects until `tally.isOver`, and counts the acknowledged writes. */
function write(server, tally) {
  return inParallel(async (index) => {
    while (!tally.isOver) {
      await call(server, "add", { first: (index % 2) * BATCH, count: BATCH });
      tally.writes += BATCH;
    }
  });
}

const CHECKS = {
  async writes(project) {
    const [server, tally, periodMs] = [await serve(project), { writes: 0 }, scaled(10_000)];
    const [rates, memory, store] = [[], [], []];
    const watch = async () => {
      for (let period = 0; period < 6; period++) {
        const [before, start] = [tally.writes, performance.now()];
        await sleep(periodMs);
        rates.push((tally.writes - before) / secondsSince(start));
        memory.push(memoryMb(server, "VmRSS"));
        store.push(storeMb(project));
      }
      tally.isOver = true;
    };
    await Promise.all([write(server, tally), watch()]);
    assert.equal(await total(server, "count", 2 * BATCH), tally.writes);
    const list = (numbers) => numbers.map(figure).join(" / ");
    return [
      `Durable writes to ${2 * BATCH} objects, in six periods of ${periodMs / 1000} s`,
      `${list(rates)} a second; memory ${list(memory)} MB; journal ${list(store)} MB`,
    ];
  },

  async objects(project) {
    const objects = scaled(100_000);
    const server = await serve(project, ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh"]);
    const seconds = [];
    for (const method of ["add", "count"]) {
      const start = performance.now();
      assert.equal(await total(server, method, objects), objects);
      seconds.push(secondsSince(start).toFixed(1));
    }
    assert.doesNotMatch(server.output, /error/i);
    return [
      `${figure(objects)} objects under a limit of 1,024 descriptors`,
      `Created in ${seconds[0]} s, read back in ${seconds[1]} s; ${peak(server)}`,
    ];
  },

  async sockets(project) {
    const [server, count, sockets] = [await serve(project), scaled(10_000), []];
    const before = memoryMb(server, "VmRSS");
    await inParallel(async () => {
      while (sockets.length < count) {
        const room = Math.floor(sockets.length / SOCKETS_PER_ROOM);
        sockets.push(new WebSocket(`${server.url.replace("http", "ws")}/join/${room}/1/${sockets.length}`));
        await once(sockets.at(-1), "open");
      }
    });
    await sleep(EVICTION_MS);
    const [asleep, start] = [memoryMb(server, "VmRSS"), performance.now()];
    const ask = async (socket, number) => {
      socket.send("who?");
      const [{ data }] = await once(socket, "message", { signal: AbortSignal.timeout(PATIENCE_MS) });
      assert.deepEqual(JSON.parse(data), { number, hasSlept: true });
    };
    await Promise.all(sockets.map(ask));
    const seconds = secondsSince(start);
    for (const socket of sockets) socket.close();
    return [
      `${figure(count)} hibernating sockets, ${SOCKETS_PER_ROOM} to an object`,
      `Memory ${figure(asleep)} MB, from ${figure(before)} MB; all woken and answered in ${seconds.toFixed(1)} s`,
    ];
  },

  async alarms(project) {
    const [server, objects, start] = [await serve(project), scaled(100_000), performance.now()];
    await callAll(server, "count", objects);
    await callAll(server, "wakeAt", objects, Date.now() + 3_600_000);
    // Those passes tell how long the next may take.
    const dueMs = Date.now() + Math.round(secondsSince(start) * 1500) + 1000;
    await callAll(server, "wakeAt", objects, dueMs);
    assert.ok(Date.now() < dueMs, "the alarms came due before all were set");
    await sleep(dueMs - Date.now());
    let slowestMs = 0;
    const hasRun = async (first) => {
      const asked = performance.now();
      const [runs] = await call(server, "count", { first });
      slowestMs = Math.max(slowestMs, performance.now() - asked);
      return runs > 0;
    };
    // They run in order of id, not of name, so a sample of names shows when nearly all have.
    for (let first = 0; first < Math.min(objects, 200); first++) await until(() => hasRun(first), { timeoutMs: PATIENCE_MS });
    await until(async () => (await total(server, "count", objects)) >= objects, { timeoutMs: PATIENCE_MS });
    assert.equal(await total(server, "hasRunOnce", objects, dueMs), objects);
    const lastMs = (await callAll(server, "ranAt", objects)).reduce((a, b) => Math.max(a, b));
    return [
      `${figure(objects)} alarms due together`,
      `Each ran once, the last after ${((lastMs - dueMs) / 1000).toFixed(1)} s; slowest call meanwhile ${figure(slowestMs)} ms; ${peak(server)}`,
    ];
  },

  async large(project) {
    const [megabytes, transactions] = [scaled(200), 5];
    let server = await serve(project);
    const start = performance.now();
    for (let i = 0; i < transactions; i++) await call(server, "fill", { argument: megabytes });
    const written = `${(secondsSince(start) / transactions).toFixed(1)} s a transaction; ${peak(server)}`;
    await server.kill();
    server = await serve(project);
    assert.equal(await total(server, "intactMegabytes", 1), megabytes * transactions);
    return [
      `A ${figure(megabytes * transactions)} MB object, in transactions of ${megabytes} MB`,
      `${written}. Read back after a SIGKILL: ${peak(server)}`,
    ];
  },

  async restart(project) {
    const [objects, tally] = [Math.max(scaled(10_000), 2 * BATCH), { writes: 0 }];
    let server = await serve(project);
    await callAll(server, "add", objects);
    const cutOff = assert.rejects(write(server, tally));
    await sleep(scaled(10_000));
    await server.kill();
    await cutOff;
    const start = performance.now();
    server = await serve(project);
    await call(server, "count");
    const restartMs = performance.now() - start;
    const unacknowledged = (await total(server, "count", objects)) - objects - tally.writes;
    assert.ok(unacknowledged >= 0 && unacknowledged <= CLIENTS * BATCH, `${unacknowledged} writes too many`);
    return [
      `Restart after a SIGKILL amid writes, with ${figure(objects)} objects`,
      `${figure(restartMs)} ms to the first reply; all ${figure(objects + tally.writes)} acknowledged writes are there`,
    ];
  },
};

for (const name of wanted) assert.ok(name in CHECKS, `The checks are: ${Object.keys(CHECKS).join(", ")}`);
console.log("| Check | Result |\n|---|---|");
for (const name of wanted.length > 0 ? wanted : Object.keys(CHECKS)) {
  const cleanups = [];
  const files = { "wrangler.json": config(["Item"], { main: "index.js" }), "index.js": SOURCE };
  try {
    const row = await CHECKS[name](new Project({ after: (cleanup) => cleanups.push(cleanup) }, files));
    console.log(`| ${row.join(" | ")} |`);
  } finally {
    await Promise.all(cleanups.map((cleanup) => cleanup()));
  }
}
