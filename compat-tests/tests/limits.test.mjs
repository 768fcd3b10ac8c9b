import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, renameSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { config, Project, until } from "../lib/project.mjs";

const SOURCE = readFileSync(join(import.meta.dirname, "fixtures/greedy.js"), "utf8");
const OBJECT_CPU = /Durable Object exceeded its CPU time limit and was reset\./;
const OBJECT_MEMORY = /Durable Object's isolate exceeded its memory limit and was reset\./;
const WORKER_CPU = /Worker exceeded CPU time limit\./;
const WORKER_MEMORY = /Worker exceeded memory limit\./;
const SMALL_HEAP = ["--max-heap-mb", "64"];

function project(t, overrides = {}) {
  // (func (export "spin") (loop (br 0)))
  const spin = "0061736d0100000001040160000003020100070801047370696e00000a0901070003400c000b0b";
  return new Project(t, {
    "wrangler.json": config(["Box"], { main: "src/index.js", ...overrides }),
    "src/index.js": SOURCE,
    "src/spin.wasm": Buffer.from(spin, "hex"),
  });
}

const tightCpu = (t) => project(t, { limits: { cpu_ms: 300 } });

async function assertFails(server, path, pattern) {
  const response = await server.fetch(path);
  assert.match(await response.text(), pattern, path);
  assert.equal(response.status, 500);
}

const residentMb = (server) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, "utf8"))[1]) / 1000;

test("each kind of endless work is stopped, leaves no write, and the next request is served", async (t) => {
  const server = await tightCpu(t).dev();
  assert.equal(await server.text("/a/add"), "1");
  for (const kind of ["loop", "caught", "microtasks", "regexp", "wasm", "sql"]) {
    await assertFails(server, `/a/addThen/${kind}`, OBJECT_CPU);
    assert.equal(await server.text("/a/count"), "1");
  }
  await assertFails(server, "/-/run/loop", WORKER_CPU);
  await assertFails(server, "/a/run/caughtSql", OBJECT_CPU);
  assert.equal(await server.text("/a/add"), "2");
});

test("CPU time adds up over turns, is renewed by each call, and leaves out waiting", async (t) => {
  const server = await tightCpu(t).dev();
  await assertFails(server, "/-/run/manyTurns", WORKER_CPU);
  await assertFails(server, "/a/run/manyTurns", OBJECT_CPU);
  assert.equal(await server.text("/a/run/sleep"), "done");
  const instance = await server.text("/a/instance");
  for (let i = 0; i < 20; i++) assert.equal(await server.text("/a/run/briefly"), "done");
  assert.equal(await server.text("/a/instance"), instance);
});

test("a runaway resets the thread's objects, while its caller and other requests carry on", async (t) => {
  const server = await project(t).dev(["--cpu-ms", "300"]);
  const waiting = assertFails(server, "/b/run/hang", /reset because its isolate exceeded the CPU time limit/);
  await server.waitFor(/hanging/);
  const bystander = server.text("/-/run/awaitFlag");
  await server.waitFor(/awaiting the flag/);
  const { message, overloaded, durableObjectReset } = await server.json("/-/caught/microtasks");
  assert.match(message, OBJECT_CPU);
  assert.deepEqual([overloaded, durableObjectReset], [true, true]);
  assert.equal(await bystander, "done");
  await waiting;
  assert.equal(await server.text("/-/flag"), "false", "new requests get a new isolate");
});

test("ctx.abort() is no runaway: other objects stay", async (t) => {
  const server = await tightCpu(t).dev();
  const instance = await server.text("/b/instance");
  await assertFails(server, "/a/addThen/abort", /on purpose/);
  assert.equal(await server.text("/b/instance"), instance);
});

test("an alarm that runs away is retried as a failed run", async (t) => {
  const server = await tightCpu(t).dev();
  await server.text("/a/alarmSoon");
  await server.waitFor(/alarm ran with retryCount 1/);
  assert.equal(await server.text("/a/count"), "0");
});

test("endless top-level code replaces nothing, and limits hold after a reload", async (t) => {
  const files = tightCpu(t);
  const server = await files.dev();
  files.write({ "src/index.js": `${SOURCE}\nfor (;;);` });
  await server.waitFor(/Script startup exceeded CPU time limit/);
  assert.equal(await server.text("/a/add"), "1");
  files.write({ "src/index.js": SOURCE.replace('"done"', '"new"') });
  await until(async () => (await server.text("/-/run/nothing")) === "new");
  await assertFails(server, "/a/addThen/loop", OBJECT_CPU);
  assert.equal(await server.text("/a/run/nothing"), "new");
});

test("isolates are replaced again and again on several threads, and give their memory back", async (t) => {
  const server = await tightCpu(t).spawn(["serve", "--port", "0", "--threads", "3"]).ready();
  const round = async () => {
    const replies = await Promise.all(["a", "b", "c", "d"].map((name) => server.fetch(`/${name}/addThen/keepAndLoop`)));
    assert.deepEqual(new Set(replies.map(({ status }) => status)), new Set([500]));
  };
  await round();
  const before = residentMb(server);
  for (let i = 0; i < 4; i++) await round();
  for (const name of "abcd") assert.equal(await server.text(`/${name}/add`), "1");
  await until(() => residentMb(server) < before + 150, { what: () => `${residentMb(server)} MB to fall to ${before}` });
});

test("each way to exhaust an isolate's memory fails the turn and spares the process", async (t) => {
  const server = await project(t).dev(SMALL_HEAP);
  assert.equal(await server.text("/a/add"), "1");
  for (const kind of ["objects", "strings", "hugeArray", "buffers", "blobs", "hugeBuffer", "calls"]) {
    await assertFails(server, `/a/addThen/${kind}`, OBJECT_MEMORY);
    assert.equal(await server.text("/a/count"), "1");
  }
  for (const kind of ["objects", "fanOut"]) await assertFails(server, `/-/run/${kind}`, WORKER_MEMORY);
  await assertFails(server, "/-/run/wasmMemory", /RangeError/);
  assert.equal(await server.text("/a/run/garbage"), "done");
});

test("asking for a longer array than V8 can hold is an error", async (t) => {
  const server = await project(t).dev();
  for (const kind of ["hugeFill", "hugeFrom", "hugeSplit", "hugeJson"]) await assertFails(server, `/-/run/${kind}`, /^RangeError/);
});

test("a turn that outgrows the process's memory is stopped", { skip: process.platform !== "linux" }, async (t) => {
  const server = await project(t).dev(["--max-memory-mb", "400", "--max-heap-mb", "4000"]);
  await assertFails(server, "/-/run/slowBuffers", WORKER_MEMORY);
  assert.equal(await server.text("/a/add"), "1");
});

test("a query that needs too much memory fails alone", async (t) => {
  const server = await project(t).dev();
  await assertFails(server, "/a/run/hugeQuery", /SQLITE_NOMEM/);
  assert.equal(await server.text("/a/add"), "1");
});

test("recursion between objects or entrypoints ends with an error", async (t) => {
  const server = await project(t).dev();
  assert.equal(await server.text("/a/descend/900"), "bottom");
  await assertFails(server, "/a/descend/Infinity", /Subrequest depth limit exceeded/);
  await assertFails(server, "/-/run/recurse", /Subrequest depth limit exceeded/);
  assert.equal(await server.text("/a/run/callBackOften"), "done");
});

test("calls past the mailbox's depth are overloaded, and the rest are served", async (t) => {
  const server = await project(t).dev(["--max-queued-calls", "10"]);
  const outcomes = await server.json("/-/flood/30");
  assert.equal(outcomes.filter((outcome) => outcome === "served").length, 10);
  assert.deepEqual(outcomes.at(-1), { message: "Durable Object is overloaded. Too many requests queued.", overloaded: true });
});

test("a full object refuses to grow, and still reads and deletes", async (t) => {
  const server = await project(t).dev(["--max-object-mb", "1"]);
  for (let round = 0; round < 2; round++) {
    for (let i = 1; i <= 3; i++) assert.equal(await server.text("/a/grow"), String(i));
    await assertFails(server, "/a/grow", /SQLITE_FULL/);
    assert.equal(await server.text("/a/shrink"), "3");
  }
});

test("past the count, the objects used longest ago leave first", async (t) => {
  const server = await project(t).dev(["--max-resident-objects", "8"]);
  const [cold, hot] = [await server.text("/cold/instance"), await server.text("/hot/instance")];
  for (let i = 0; i < 20; i++) {
    await server.text(`/other${i}/add`);
    assert.equal(await server.text("/hot/instance"), hot);
  }
  assert.notEqual(await server.text("/cold/instance"), cold);
  assert.equal(await server.text("/other0/count"), "1");
});

test("idle objects make room in the heap before it is full", async (t) => {
  const server = await project(t).dev(["--max-heap-mb", "128"]);
  for (const kind of ["array", "buffer"]) {
    for (let i = 0; i < 200; i++) assert.equal(await server.text(`/${kind}${i}/keep/${kind}`), "kept");
  }
});

test("a missing or shortened file breaks its object alone, until it is put back", async (t) => {
  const files = project(t);
  let server = await files.dev();
  const ids = {};
  for (const name of ["lost", "cut", "whole"]) {
    await server.text(`/${name}/add`);
    ids[name] = await server.text(`/${name}/digits`);
  }
  await server.stop();
  const file = (name) => files.path(".solid-workerd/do/test-Box", `${ids[name]}.sqlite`);
  server = await files.dev();
  for (const name in ids) assert.equal(await server.text(`/${name}/add`), "2");
  renameSync(file("lost"), files.path("lost"));
  copyFileSync(file("cut"), files.path("cut"));
  truncateSync(file("cut"), 4096);
  assert.equal((await server.stop()).code, 1);
  for (const name of ["lost", "cut"]) assert.ok(server.output.includes(file(name)), server.output);

  server = await files.dev();
  assert.equal(await server.text("/whole/add"), "3");
  for (const name of ["lost", "cut"]) {
    await assertFails(server, `/${name}/add`, new RegExp(`${ids[name]}.sqlite`));
    renameSync(files.path(name), file(name));
    assert.equal(await server.text(`/${name}/add`), "3");
  }
  assert.equal((await server.stop()).code, 0);
  assert.deepEqual(readdirSync(files.path(".solid-workerd/stranded")), []);
});
