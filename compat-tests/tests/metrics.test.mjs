// `--metrics`: Prometheus's figures, health and readiness.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Cluster } from "../lib/cluster.mjs";
import { Probes, serveHttp } from "../lib/operations.mjs";
import { config, Project, until } from "../lib/project.mjs";

const FILES = {
  "wrangler.json": config(["Counter"]),
  "src/index.ts": `
    import { DurableObject } from "cloudflare:workers";
    export class Counter extends DurableObject {
      add() { this.ctx.storage.kv.put("count", (this.ctx.storage.kv.get("count") ?? 0) + 1); }
      fetch() {
        const [client, server] = Object.values(new WebSocketPair());
        this.ctx.acceptWebSocket(server);
        return new Response(null, { status: 101, webSocket: client });
      }
      webSocketClose(socket) { socket.close(); }
    }
    export default {
      async fetch(request, env) {
        const { pathname, searchParams } = new URL(request.url);
        const counter = env.Counter.getByName("private-name");
        if (pathname === "/socket") return counter.fetch(request);
        if (pathname === "/wait") return fetch(searchParams.get("for"));
        if (pathname === "/spin") for (;;);
        if (pathname === "/throw") throw new Error("on purpose");
        if (pathname !== "/add") return new Response("the Worker's own", { status: 404 });
        await counter.add();
        return new Response("added");
      },
    };`,
};
const OF_COUNTER = '{class="Counter",worker="test"}';

for (const command of ["dev", "serve"]) {
  test(`${command} counts requests, commits, objects and sockets, on a port of its own`, async (t) => {
    const server = await new Project(t, FILES)[command](["--metrics", "127.0.0.1:0"]);
    const probes = await Probes.of(server);
    assert.deepEqual([await probes.ask("/healthz"), await probes.ask("/readyz")], ["200 ok", "200 ok"]);
    const before = await probes.metrics();
    assert.equal(before[`solid_objects_in_memory${OF_COUNTER}`], 0);

    for (let i = 0; i < 3; i++) await server.text("/add");
    assert.equal(await (await server.fetch("/metrics")).text(), "the Worker's own");
    await server.fetch("/throw");
    const socket = new WebSocket(`${server.url}/socket`);
    await once(socket, "open");
    await probes.untilMetric("solid_websockets", 1);

    const after = await probes.metrics();
    const requests = [1, 2, 3, 4, 5].map((digit) => after[`solid_http_request_duration_seconds_count{status="${digit}xx"}`]);
    assert.deepEqual(requests, [1, 3, 0, 1, 1]);
    assert.equal(after.solid_journal_batch_commits_sum - before.solid_journal_batch_commits_sum, 3);
    assert.equal(after[`solid_objects_in_memory${OF_COUNTER}`], 1);
    assert.equal(before[`solid_object_calls_total${OF_COUNTER}`], 0);
    await probes.untilMetric(`solid_object_calls_total${OF_COUNTER}`, 4);
    await probes.untilMetric(`solid_object_commits_total${OF_COUNTER}`, 3);
    assert.deepEqual([after.solid_ready, after.solid_lease_live, after.solid_commit_failures_total], [1, 1, 0]);
    for (const name of ["solid_http_connections", "solid_heap_bytes", "solid_journal_backlog_bytes", "process_cpu_seconds_total"]) {
      assert.ok(after[name] > 0, name);
    }
    assert.doesNotMatch(Object.keys(after).join(), /private-name|[0-9a-f]{64}/);
    assert.match(await probes.ask("/add"), /^404/);
    assert.match(await probes.ask("/metrics", { method: "POST" }), /^405/);
    socket.close();
    await probes.untilMetric("solid_websockets", 0);
  });
}

test("a stuck thread fails /healthz, and the listener goes on answering", async (t) => {
  const server = await new Project(t, FILES).serve(["--metrics", "0"]);
  const probes = await Probes.of(server);
  await server.text("/add");
  await probes.untilMetric(`solid_objects_in_memory${OF_COUNTER}`, 1);
  server.fetch("/spin").catch(() => {});
  await probes.until("/healthz", /^503 thread \d has not responded for \d+ s$/);
  const metrics = await probes.metrics();
  assert.ok(metrics.solid_stuck_threads >= 1);
  assert.equal(metrics[`solid_objects_in_memory${OF_COUNTER}`], 1);
});

test("/readyz fails as a stop begins, while requests finish and /healthz holds", async (t) => {
  let held;
  const slow = await serveHttp(t, (_, response) => (held = response));
  const server = await new Project(t, FILES).serve(["--metrics", "0"]);
  const probes = await Probes.of(server);
  const answer = server.text(`/wait?for=${slow}`);
  await until(() => held);
  server.signal("SIGTERM");
  await probes.until("/readyz", /^503 the server is stopping$/);
  assert.equal(await probes.ask("/healthz"), "200 ok");
  held.end("finished");
  assert.equal(await answer, "finished");
  assert.equal((await server.exited()).code, 0);
});

test("a node is not ready while it starts or has no store, and counts what it forwards", async (t) => {
  const cluster = await Cluster.create(t, new Project(t, FILES), "postgres", { args: ["--metrics", "0"], proxies: true });
  const [owner, front] = [await cluster.start("owner"), await cluster.start("front", ["--no-objects"])];
  const [ofOwner, ofFront] = [await Probes.of(owner), await Probes.of(front)];
  await front.text("/add");
  await ofFront.untilMetric('solid_cluster_members{standing="live"}', 2);
  await ofOwner.untilMetric(`solid_cluster_partitions${OF_COUNTER}`, 256);
  assert.ok((await ofFront.metrics()).solid_cluster_forwarded_calls_total >= 1);
  assert.ok((await ofOwner.metrics()).solid_cluster_received_calls_total >= 1);

  front.storeProxy.refuse();
  await ofFront.until("/readyz", /^503 the store cannot be reached$/);
  assert.equal(await ofFront.ask("/healthz"), "200 ok");
  front.storeProxy.mend();
  await ofFront.until("/readyz", /^200 ok$/);

  await front.kill();
  front.storeProxy.blackHole();
  const starting = await Probes.of(await cluster.spawn("front"));
  assert.deepEqual([await starting.ask("/healthz"), await starting.ask("/readyz")], ["200 ok", "503 the server is starting"]);
});

test("an address that is malformed or taken stops the start", async (t) => {
  const project = new Project(t, FILES);
  assert.match((await project.run(["serve", "--metrics", "localhost"])).output, /--metrics.*a host and a port/);
  const { host } = new URL(await serveHttp(t, () => {}));
  const { code, output } = await project.run(["serve", "--port", "0", "--metrics", host]);
  assert.match(output, /already in use.*--metrics/);
  assert.equal(code, 1);
});
