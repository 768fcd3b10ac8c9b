// `serve` from one release to the next: reloading, stopping, and its log.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { WebSocket } from "ws";
import { config, Project, until } from "../lib/project.mjs";
import { exchange } from "../lib/raw-http.mjs";

const worker = (version, className = "Counter") => `
import { DurableObject } from "cloudflare:workers";

export class ${className} extends DurableObject {
  read() { return { version: ${version}, count: this.ctx.storage.kv.get("count") ?? 0 }; }
  async add(waitMs) {
    if (waitMs > 100) console.log("adding");
    await scheduler.wait(waitMs);
    this.ctx.storage.kv.put("count", this.read().count + 1);
    return this.read();
  }
  tick() { setInterval(() => {}, 50); return this.read(); }
  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }
  async webSocketClose() { await this.add(50); }
}

export default {
  async fetch(request, env, ctx) {
    const [, route, name, waitMs = 0] = new URL(request.url).pathname.split("/");
    const stub = env.Counter.getByName(name ?? "");
    switch (route) {
      case "socket": return stub.fetch(request);
      case "twice": return Response.json([await stub.add(+waitMs), await stub.add(0)]);
      case "later":
        ctx.waitUntil(scheduler.wait(+waitMs).then(() => Promise.all([..."abcdef"].map((it) => env.Counter.getByName(it).add(0)))));
        return new Response();
      case "log":
        for (let i = 0; i < +name; i++) console.log(request.headers.get("x-text") ? JSON.parse(request.headers.get("x-text")) : "x".repeat(100_000));
        return new Response();
      default: return stub[route](+waitMs).then(Response.json, (error) => Response.json({ error: error.message, retryable: error.retryable }));
    }
  },
};`;

const newProject = (t) => new Project(t, { "wrangler.json": config(["Counter"]), "src/index.ts": worker(1) });

async function reload(server, outcome = /Reloaded/) {
  const from = server.output.length;
  server.signal("SIGHUP");
  await server.waitFor(outcome, { from });
}

test("reloads under load refuse no connection and fail no call", async (t) => {
  const project = newProject(t);
  const server = await project.serve();
  const answers = { a: [], b: [], c: [], d: [] };
  let isLoading = true;
  const load = async (name) => {
    while (isLoading) answers[name].push(...JSON.parse((await exchange(`${server.url}/twice/${name}/20`)).body));
  };
  const clients = Promise.all([..."abcdabcdabcd"].map(load));
  for (const version of [2, 3, 4]) {
    project.write({ "src/index.ts": worker(version) });
    await reload(server);
    await Promise.race([clients, until(() => Object.values(answers).every((all) => all.at(-1)?.version === version))]);
  }
  isLoading = false;
  await clients;
  for (const all of Object.values(answers)) {
    all.sort((a, b) => a.count - b.count);
    assert.ok(all.every(({ count, version }, i) => count === i + 1 && version >= (all[i - 1]?.version ?? 1)));
  }
});

test("a reload waits for no object for long", async (t) => {
  const project = newProject(t);
  const server = await project.serve();
  await server.json("/tick/ticking");
  const endless = server.json("/add/stuck/600000");
  await server.waitFor(/adding/);
  project.write({ "src/index.ts": worker(2) });
  await reload(server);
  const held = await Promise.all([server.json("/add/stuck"), server.json("/add/ticking")]);
  assert.deepEqual(held, [{ version: 2, count: 1 }, { version: 2, count: 1 }]);
  assert.deepEqual(await endless, { error: "Durable Object reset because its code was updated.", retryable: true });
});

test("a broken release leaves the old one running, and its migrations unapplied", async (t) => {
  const project = newProject(t);
  let server = await project.serve();
  await server.json("/add/a");
  const renamed = config([], {
    durable_objects: { bindings: [{ name: "Counter", class_name: "Tally" }] },
    migrations: [...config(["Counter"]).migrations, { tag: "v2", renamed_classes: [{ from: "Counter", to: "Tally" }] }],
  });
  const releases = [
    [config(["Counter"]), "export default {", /Expected identifier/],
    [config(["Counter"], { name: "other" }), worker(2), /other would have other objects than test/],
    [renamed, `${worker(2, "Tally")} throw new Error("not today");`, /failed to start.*not today/],
  ];
  for (const [wrangler, code, reason] of releases) {
    project.write({ "wrangler.json": wrangler, "src/index.ts": code });
    await reload(server, /Still serving the last good code/);
    assert.match(server.output, reason);
    assert.deepEqual(await server.json("/read/a"), { version: 1, count: 1 });
  }
  await server.stop();
  project.write({ "wrangler.json": config(["Counter"]), "src/index.ts": worker(1) });
  server = await project.serve();
  assert.deepEqual(await server.json("/read/a"), { version: 1, count: 1 });

  project.write({ "wrangler.json": renamed, "src/index.ts": worker(2, "Tally") });
  await reload(server);
  assert.deepEqual(await server.json("/read/a"), { version: 2, count: 1 });
});

test("SIGTERM lets requests, waitUntil and close handlers finish, on whichever thread", async (t) => {
  const project = newProject(t);
  let server = await project.serve();
  const ws = new WebSocket(`${server.url}/socket/room`);
  await once(ws, "open");
  const closing = once(ws, "close");
  await server.text("/later/-/3000");
  const slow = server.json("/add/slow/1500");
  await server.waitFor(/adding/);
  assert.deepEqual(await server.stop(), { code: 0, signal: null });
  assert.equal((await slow).count, 1);
  assert.equal((await closing)[0], 1001);

  server = await project.serve();
  for (const name of [..."abcdef", "room"]) assert.equal((await server.json(`/read/${name}`)).count, 1, name);
});

test("a stop waits no longer than --shutdown-timeout", async (t) => {
  const server = await newProject(t).serve(["--shutdown-timeout", "1"]);
  const endless = assert.rejects(server.json("/add/a/600000"));
  await server.waitFor(/adding/);
  assert.deepEqual(await server.stop(), { code: 0, signal: null });
  await endless;
});

test("whatever a Worker logs is one line", async (t) => {
  const text = 'a\n2027-01-01T00:00:00Z ERROR server: forged\r\u001b[2J\u0085\u2028"}';
  const init = { headers: { "x-text": JSON.stringify(text).replace(/[^ -~]/g, (it) => `\\u${it.charCodeAt().toString(16).padStart(4, "0")}`) } };
  const linesIn = async (format) => {
    const server = await newProject(t).serve(["--log-format", format]);
    await server.text("/log/1", init);
    await server.stop();
    return server.output.trimEnd().split("\n");
  };

  const [line, ...others] = (await linesIn("text")).filter((it) => it.includes("forged"));
  assert.deepEqual(others, []);
  assert.match(line, /^\d{4}-\S+Z INFO {2}worker: a\\n2027.*forged\\u000d\\u001b\[2J\\u0085\\u2028"}$/);

  const events = (await linesIn("json")).map((it) => JSON.parse(it)).filter(({ source }) => source === "worker");
  assert.deepEqual(events, [{ time: events[0].time, level: "INFO", source: "worker", message: text }]);
});

test("a log that nobody reads costs lines, and holds up neither requests nor a stop", async (t) => {
  const server = await newProject(t).serve();
  server.child.stdout.pause();
  await server.text("/log/200");
  server.child.stdout.resume();
  await server.waitFor(/\d+ lines were dropped/);

  server.child.stdout.pause();
  await server.text("/log/20");
  server.signal("SIGTERM");
  assert.deepEqual(await once(server.child, "exit"), [0, null]);
  server.child.stdout.resume();
});
