// `dev --inspect`, over the DevTools protocol.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { DevTools } from "../lib/devtools.mjs";
import { freePort, isFree } from "../lib/ports.mjs";
import { config, Project, until } from "../lib/project.mjs";
import { exchange } from "../lib/raw-http.mjs";

const COUNTER = `
import { DurableObject } from "cloudflare:workers";

interface Row { total: number }

export class Counter extends DurableObject {
  add(amount: number): number {
    const sql = this.ctx.storage.sql;
    sql.exec("CREATE TABLE IF NOT EXISTS adds (amount)");
    sql.exec("INSERT INTO adds VALUES (?)", amount);
    const { total }: Row = sql.exec("SELECT sum(amount) AS total FROM adds").one();
    console.log("tötal", { total });
    this.ctx.storage.transactionSync(() => {
      this.last = total;
    });
    return total;
  }
}`;

const INDEX = `
import { connect } from "cloudflare:sockets";
export { Counter } from "./counter";

globalThis.version = "first";

const routes = {
  add: (env) => env.Counter.getByName("a").add(5),
  async race() {
    const late = scheduler.wait(1000).then(() => "timed out");
    debugger;
    return Promise.race([late, scheduler.wait(1).then(() => Date.now())]);
  },
  spin() {
    console.log("spinning");
    while (!globalThis.isDone) {}
    return "done";
  },
  fail() {
    throw new RangeError("too far");
  },
  fetch: (env, address: string) => fetch("http://" + address + "/json").catch(String),
  connect: (env, address: string) => connect(address).opened.catch((error) => error.cause),
};

export default {
  async fetch(request: Request, env) {
    const [, route, argument] = new URL(request.url).pathname.split("/");
    return new Response(String(await routes[route](env, argument)));
  },
};`;

const FILES = { "wrangler.jsonc": config(["Counter"]), "src/index.ts": INDEX, "src/counter.ts": COUNTER };
const LISTENING = /Debugger listening on (ws:\/\/(\S+)\/\S+)\n/;

async function start(t, flags = [], files = {}) {
  const project = new Project(t, { ...FILES, ...files });
  const server = await project.dev(["--inspect=127.0.0.1:0", ...flags]);
  const [, url, address] = await server.waitFor(LISTENING);
  return { project, server, url, address, client: await DevTools.attach(t, url) };
}

test("a breakpoint on a TypeScript line stops an object, whose locals and storage can be read", async (t) => {
  const { project, server, client } = await start(t);
  const { sources, sourcesContent } = client.bundle.map.payload;
  assert.equal(sourcesContent[sources.indexOf(pathToFileURL(project.path("src/counter.ts")).href)], COUNTER);
  await client.breakAt("const { total }");
  let hasReplied = false;
  const reply = server.text("/add").finally(() => (hasReplied = true));

  const pause = await client.paused();
  assert.match(pause.line, /^const \{ total \}: Row/);
  assert.deepEqual(pause.callFrames.map((frame) => frame.functionName), ["add"]);
  const { result: locals } = await client.send("Runtime.getProperties", pause.callFrames[0].scopeChain[0].object);
  assert.equal(locals.find(({ name }) => name === "amount").value.value, 5);
  assert.deepEqual(await pause.evaluate(`this.ctx.storage.sql.exec("SELECT * FROM adds").toArray()`), [{ amount: 5 }]);
  await pause.evaluate(`void sql.exec("INSERT INTO adds VALUES (100)")`);

  assert.match((await client.step("Into")).line, /^console\.log/);
  assert.match((await client.step("Into")).line, /transactionSync/);
  assert.equal((await client.step("Into")).line, "this.last = total;");
  assert.equal((await client.step("Out")).line, "return total;");
  const logged = await client.next("Runtime.consoleAPICalled");
  assert.deepEqual([logged.args[0].value, logged.args[1].preview.properties[0].value], ["tötal", "105"]);
  assert.match(client.sourceAt(logged.stackTrace.callFrames[0]), /^console\.log/);
  await server.waitFor(/tötal \{ total: 105 \}/);
  assert.equal(hasReplied, false);

  assert.equal((await client.step("Out")).callFrames[0].functionName, "fetch");
  await client.send("Debugger.resume");
  assert.equal(await reply, "105");
  await server.kill();
  assert.equal(await (await project.dev()).text("/add"), "110");
});

test("a pause uses up neither CPU time nor timers, and the date stays true", async (t) => {
  const { server, client } = await start(t, ["--cpu-ms", "200"]);
  const reply = server.text("/race");
  const pause = await client.paused();
  await pause.evaluate("for (const end = Date.now() + 400; Date.now() < end; );");
  await sleep(800);
  const resumed = Date.now();
  await client.send("Debugger.resume");
  assert.ok(Number(await reply) >= resumed, await reply);
});

test("a busy loop can be paused, and so can a throw", async (t) => {
  const { server, client } = await start(t);
  const reply = server.text("/spin");
  await server.waitFor(/spinning/);
  const waiting = client.evaluate("version");
  await client.send("Debugger.pause");
  const pause = await client.paused();
  assert.equal(pause.callFrames[0].functionName, "spin");
  assert.equal(await waiting, "first");
  await pause.evaluate("globalThis.isDone = true");
  await client.send("Debugger.resume");
  assert.equal(await reply, "done");

  await client.send("Debugger.pause");
  const next = server.text("/add");
  assert.equal((await client.paused()).callFrames[0].functionName, "fetch");
  await client.send("Debugger.resume");
  await next;

  client.events.length = 0;
  await client.send("Debugger.setPauseOnExceptions", { state: "all" });
  const failure = server.fetch("/fail");
  const thrown = await client.paused();
  assert.deepEqual([thrown.line, thrown.data.className], [`throw new RangeError("too far");`, "RangeError"]);
  await client.send("Debugger.setPauseOnExceptions", { state: "none" });
  await client.send("Debugger.resume");
  assert.equal((await failure).status, 500);
  assert.equal((await client.next("Runtime.consoleAPICalled")).args.at(-1).className, "RangeError");
});

test("a session and its breakpoints outlast a reload, and one that fails", async (t) => {
  const { project, server, client } = await start(t);
  const [removed] = [await client.breakAt("INSERT INTO"), await client.breakAt("return total")];
  await client.send("Debugger.removeBreakpoint", { breakpointId: removed });
  const contexts = new Set([client.bundle.executionContextId]);

  for (const [version, outcome, total] of [[`"second"`, /Reloaded/, 5], ["missing", /Still serving/, 10]]) {
    const from = server.output.length;
    project.write({ "src/index.ts": INDEX.replace(`"first"`, version) });
    await server.waitFor(outcome, { from });
    const reply = server.text("/add");
    const pause = await client.paused();
    assert.deepEqual([pause.line, await pause.evaluate("[version, total]")], ["return total;", ["second", total]]);
    contexts.add(client.bundle.executionContextId);
    await client.send("Debugger.resume");
    assert.equal(await reply, String(total));
  }
  assert.equal(contexts.size, 3);
});

test("a session outlasts an isolate that ran away", async (t) => {
  const { server, client } = await start(t, ["--cpu-ms", "200"]);
  await client.evaluate(`version = "changed"`);
  assert.equal((await server.fetch("/spin")).ok, false);
  assert.equal(await client.evaluate("version"), "first");
});

test("a paused Worker runs on when its debugger leaves, or the server is stopped", async (t) => {
  const { project, server, url, client } = await start(t);
  await client.breakAt("return total");
  const first = server.text("/add");
  await client.paused();
  client.socket.terminate();
  assert.equal(await first, "5");

  const inConsole = await DevTools.attach(t, url);
  inConsole.socket.send(JSON.stringify({ id: 0, method: "Runtime.evaluate", params: { expression: "debugger" } }));
  await inConsole.next("Debugger.paused");
  inConsole.socket.close();
  assert.equal(await server.text("/add"), "10");

  const last = await DevTools.attach(t, url);
  await last.breakAt("return total");
  const [reply, closed] = [server.text("/add"), once(last.socket, "close")];
  await last.paused();
  assert.deepEqual(await server.stop("SIGINT"), { code: 0, signal: null });
  assert.deepEqual([await reply, (await closed)[0]], ["15", 1001]);
  assert.doesNotMatch(server.output, /abandoned/);
  assert.equal(await (await project.dev()).text("/add"), "20");
});

test("--inspect-brk waits for a debugger, and stops before the top level", async (t) => {
  const server = new Project(t, FILES).spawn(["dev", "--port", "0", "--inspect-brk=0"]);
  const client = await DevTools.attach(t, (await server.waitFor(LISTENING))[1]);
  await client.send("Runtime.runIfWaitingForDebugger");
  assert.equal((await client.next("Debugger.paused")).reason, "Break on start");
  await client.breakAt("globalThis.version");
  await client.send("Debugger.resume");
  assert.equal(await (await client.paused()).evaluate("typeof version"), "undefined");
  assert.doesNotMatch(server.output, /Ready/);
  await client.send("Debugger.resume");
  assert.equal(await (await server.ready()).text("/add"), "5");
});

test("it takes a CPU profile and a heap snapshot, and refuses nonsense", async (t) => {
  const { client } = await start(t);
  await client.send("Profiler.enable");
  await client.send("Profiler.start");
  await client.evaluate("(function busy() { for (let i = 0; i < 3e7; i++); })()");
  const { profile } = await client.send("Profiler.stop");
  assert.ok(profile.nodes.some((node) => node.callFrame.functionName === "busy"));

  await client.send("HeapProfiler.takeHeapSnapshot");
  const chunks = client.events.filter(({ method }) => method === "HeapProfiler.addHeapSnapshotChunk");
  assert.ok(JSON.parse(chunks.map(({ params }) => params.chunk).join("")).strings.includes("Counter"));

  for (const text of ["", "[1]", "{", `{"id":"x"}`, `{"method":"Debugger.enable","params":7}`]) client.socket.send(text);
  await assert.rejects(client.send("No.such"), /wasn't found/);
  assert.equal(await client.evaluate("Promise.resolve('é😀')", { awaitPromise: true }), "é😀");
});

test("each Worker is a target, and Wrangler's path leads to the first", async (t) => {
  const other = {
    "other/wrangler.jsonc": config([], { name: "other", main: "index.js", no_bundle: true }),
    "other/index.js": `globalThis.version = "other"; export default {};`,
  };
  const { project, address } = await start(t, ["-c", "wrangler.jsonc", "-c", "other/wrangler.jsonc"], other);
  const get = async (path) => (await fetch(`http://${address}${path}`)).json();
  assert.equal((await get("/json/version"))["Protocol-Version"], "1.3");
  const targets = await get("/json/list");
  assert.deepEqual(await get("/json"), targets);
  assert.deepEqual(targets.map(({ title }) => title), ["test", "other"]);
  const second = await DevTools.attach(t, targets[1].webSocketDebuggerUrl);
  assert.equal((await second.next("Debugger.scriptParsed")).url, pathToFileURL(project.path("other/index.js")).href);
  assert.equal(await second.evaluate("version"), "other");
  assert.equal(await (await DevTools.attach(t, `ws://${address}/ws`)).evaluate("version"), "first");
});

test("neither a web page nor Workers code can reach the debugger", async (t) => {
  const { server, address } = await start(t);
  const upgrade = { connection: "upgrade", upgrade: "websocket", "sec-websocket-version": 13, "sec-websocket-key": "a" };
  const strangers = [{ host: "evil.test" }, { origin: "https://evil.test" }, { origin: "null" }, { origin: server.url }];
  for (const headers of strangers) {
    assert.equal((await exchange(`http://${address}/json`, { headers })).status, 403);
    assert.equal((await exchange(`http://${address}/ws`, { headers: { ...upgrade, ...headers } })).status, 403);
  }
  for (const headers of [{ host: "localhost" }, { origin: "devtools://devtools" }]) {
    assert.equal((await exchange(`http://${address}/json`, { headers })).status, 200);
  }
  for (const route of ["fetch", "connect"]) {
    assert.match(await server.text(`/${route}/${address}`), /cannot connect to port \d+ while --inspect listens/);
  }
});

test("Wrangler's settings choose the address, and open nothing without --inspect", async (t) => {
  const port = await freePort();
  const dev = { inspector_ip: "127.0.0.1", inspector_port: port };
  const project = new Project(t, { ...FILES, "wrangler.jsonc": config(["Counter"], { dev }) });
  const plain = await project.dev(["--inspector-port", String(port)]);
  assert.equal(await isFree(port), true);
  await plain.kill();

  const configured = await project.dev(["--inspect"]);
  assert.equal((await configured.waitFor(LISTENING))[2], `127.0.0.1:${port}`);
  const elsewhere = ["--persist-to", "elsewhere", "--port", "0"];
  assert.match((await project.run(["dev", "--inspect", ...elsewhere])).output, /already in use.*--inspect=PORT/);
  assert.match((await project.run(["dev", "--inspect=nine", ...elsewhere])).output, /write a port/);

  const flags = ["--inspect-brk", "--inspector-port", "0", "--inspector-ip=localhost"];
  const waiting = project.spawn(["dev", ...flags, ...elsewhere]);
  assert.match((await waiting.waitFor(LISTENING))[2], new RegExp(`^localhost:(?!${port})`));
  await until(() => waiting.output.includes("Waiting for a debugger"));
  assert.deepEqual(await waiting.stop("SIGINT"), { code: 0, signal: null });
});
