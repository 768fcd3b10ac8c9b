// OpenTelemetry traces, as a collector receives them.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Cluster } from "../lib/cluster.mjs";
import { Collector, Probes, serveHttp } from "../lib/operations.mjs";
import { config, Project, until } from "../lib/project.mjs";

const FILES = {
  "wrangler.json": config(["Counter"]),
  "src/index.ts": `
    import { DurableObject, RpcTarget, WorkerEntrypoint, tracing } from "cloudflare:workers";
    import { mailboxOf } from "solid:objects";
    class Receipt extends RpcTarget { read() {} }
    export class Counter extends DurableObject {
      async add(delayMs) {
        await scheduler.wait(delayMs);
        await this.ctx.storage.transaction((storage) => storage.put("SECRET-key", Math.random()));
      }
      receipt() { return new Receipt(); }
      fail() { throw new RangeError("SECRET-message"); }
      abort() { this.ctx.abort("SECRET-reason"); }
      arm() { this.ctx.storage.setAlarm(Date.now()); }
      alarm() {}
      remind() { mailboxOf(this.ctx).setReminder("SECRET-key", Date.now() + 1000, "add", [0]); }
      fetch() {
        const [client, server] = Object.values(new WebSocketPair());
        this.ctx.acceptWebSocket(server);
        return new Response(null, { status: 101, webSocket: client });
      }
      webSocketMessage(socket, text) { this.ctx.storage.kv.put("last", text); socket.send(text); }
    }
    export class Billing extends WorkerEntrypoint {
      charge(url) { return fetch(url).then((response) => response.text()); }
    }
    export default {
      async fetch(request, env, ctx) {
        const { pathname, searchParams } = new URL(request.url);
        const counter = env.Counter.getByName("SECRET-name");
        if (pathname === "/socket") return counter.fetch(request);
        if (pathname === "/charge") return new Response(await ctx.exports.Billing.charge(searchParams.get("at")));
        if (pathname === "/receipt") return new Response(await (await counter.receipt()).read());
        if (pathname !== "/own") return new Response(await counter[pathname.slice(1)](Number(searchParams.get("ms"))));
        return tracing.enterSpan("checkout", async (span) => {
          span.setAttribute("items", 3).setAttributes({ price: 1.5, tags: ["a", true], half: "\\ud800", huge: "x".repeat(70000) });
          await tracing.enterSpan("reserve", () => counter.add(0));
          await counter.receipt();
          const step = tracing.startSpan("step");
          step.addLinks([{ context: span.spanContext() }, { context: { traceId: "malformed" } }]);
          step.recordException(new TypeError("declined"));
          step.updateName("pay").setStatus({ code: "error", message: "no funds" }).end();
          return Response.json({ isTraced: span.isTraced, ...span.spanContext() });
        });
      },
    };`,
};

const ADDING = ["server GET", "  client Counter.add", "    server Counter.add", "      internal commit"];
const parent = (digit) => ({ traceId: digit.repeat(32), spanId: digit.repeat(16) });
const under = (digit, flags = "01") => ({ headers: { traceparent: `00-${digit.repeat(32)}-${digit.repeat(16)}-${flags}` } });

test("traces follow requests through objects, commits, entrypoints and fetches, and hold no secret", async (t) => {
  const collector = await Collector.start(t);
  const origin = await serveHttp(t, (request, response) => response.end(request.headers.traceparent ?? "no header"));
  // Only the flush at the stop sends anything.
  const env = {
    ...collector.env,
    OTEL_BSP_SCHEDULE_DELAY: "3600000",
    OTEL_EXPORTER_OTLP_HEADERS: "x-key=a%20b, x-team=7",
    OTEL_RESOURCE_ATTRIBUTES: "region=north%2Ceast",
  };
  const server = await new Project(t, FILES).serve([], { env });
  await Promise.all([server.text("/add?ms=50&SECRET-query", under("1")), server.text("/add?ms=5", under("2"))]);
  assert.equal(await server.text(`/charge?at=${origin}/SECRET-path`, under("3")), "no header");
  await server.text("/receipt", under("4"));
  await server.text("/add", under("5", "00"));
  await server.fetch("/fail", under("6"));
  await server.fetch("/abort", under("7"));
  assert.equal((await server.stop()).code, 0);

  assert.deepEqual([collector.outline(parent("1")), collector.outline(parent("2"))], [ADDING, ADDING]);
  assert.deepEqual(collector.outline(parent("3")), ["server GET", "  client Worker.charge", "    server Billing.charge", "      client GET"]);
  assert.deepEqual(collector.outline(parent("4")), ["server GET", "  client Counter.receipt", "    server Counter.receipt", "  server Counter.read"]);
  const of = (digit) => collector.spans.filter(({ traceId }) => traceId === digit.repeat(32));
  assert.deepEqual(of("5"), []);
  const errors = (digit) => of(digit).map(({ status, attributes }) => `${status.code} ${attributes["error.type"]}`).toSorted();
  assert.deepEqual(errors("6"), ["2 RangeError", "2 RangeError", "2 RangeError"]);
  assert.deepEqual(errors("7"), ["2 Error", "2 Error", "2 unanswered"]);

  const [request, call, answer, commit] = ADDING.map((line) => of("1").find(({ kind, name }) => line.trim() === `${kind} ${name}`));
  assert.deepEqual(request.attributes, { "http.request.method": "GET", "url.scheme": "http", "url.path": "/add", "solid.worker": "test", "http.response.status_code": 200 });
  assert.match(answer.attributes["solid.object.id"], /^[0-9a-f]{64}$/);
  assert.ok(answer.attributes["solid.queue_ms"] >= 0);
  assert.ok(request.start <= call.start && call.start <= answer.start && commit.start <= answer.end && answer.end <= call.end);
  assert.equal(collector.find("GET", "client").attributes["server.port"], Number(new URL(origin).port));
  assert.deepEqual([request.resource["service.name"], request.resource.region], ["test", "north,east"]);
  const [{ path, headers }] = collector.requests;
  assert.deepEqual([path, headers["content-type"], headers["x-key"], headers["x-team"]], ["/v1/traces", "application/json", "a b", "7"]);
  assert.doesNotMatch(collector.requests.map(({ body }) => body).join(), /SECRET/);
});

test("dev traces the Worker's own spans, alarms, reminders and WebSocket messages, and passes a trace on when asked to", async (t) => {
  const collector = await Collector.start(t);
  const origin = await serveHttp(t, (request, response) => response.end(request.headers.traceparent));
  const env = { ...collector.env, OTEL_EXPORTER_OTLP_ENDPOINT: "", OTEL_EXPORTER_OTLP_COMPRESSION: "gzip" };
  const server = await new Project(t, FILES).dev(["--traces", collector.url, "--propagate-traces"], { env });
  const own = await server.json("/own", under("1"));
  assert.deepEqual(await server.json("/own", under("2", "00")), { isTraced: false, ...parent("0"), traceFlags: 0 });
  const passedOn = await server.text(`/charge?at=${origin}`, under("3"));
  const socket = new WebSocket(`${server.url}/socket`);
  await once(socket, "open");
  socket.send("hello");
  await once(socket, "message");
  socket.close();
  await server.text("/arm");
  await until(() => collector.find("Counter.alarm"));
  await server.text("/remind");
  await until(() => collector.find("Counter.mailbox"));
  await server.stop();

  assert.deepEqual(collector.outline(parent("1")), [
    "server GET",
    "  internal checkout",
    "    client Counter.receipt",
    "      server Counter.receipt",
    "    internal pay",
    "    internal reserve",
    ...ADDING.slice(1).map((line) => `    ${line}`),
  ]);
  const [checkout, pay] = [collector.find("checkout"), collector.find("pay")];
  assert.deepEqual(own, { isTraced: true, traceId: "1".repeat(32), spanId: checkout.spanId, traceFlags: 1 });
  assert.deepEqual([checkout.attributes, checkout.droppedAttributesCount], [{ items: 3, price: 1.5, tags: ["a", true], half: "\ufffd" }, 1]);
  assert.deepEqual([pay.status, pay.links.map(({ spanId }) => spanId)], [{ code: 2, message: "no funds" }, [checkout.spanId]]);
  assert.match(JSON.stringify(pay.events), /"exception".*TypeError.*declined/);
  assert.equal(passedOn, `00-${"3".repeat(32)}-${collector.find("GET", "client").spanId}-01`);
  for (const root of [collector.find("Counter.alarm"), collector.find("Counter.webSocketMessage")]) {
    assert.deepEqual([root.parentSpanId, collector.outline(root)], [undefined, ["internal commit"]]);
  }
  assert.ok(collector.outline(collector.find("Counter.mailbox")).includes("internal commit"));
});

test("one trace crosses two nodes, and stops at a node that exports none", async (t) => {
  const collector = await Collector.start(t);
  const cluster = await Cluster.create(t, new Project(t, FILES));
  const start = (name, args) => cluster.start(name, args, { env: { ...collector.env, OTEL_SERVICE_NAME: name } });
  const [owner, front] = [await start("owner"), await start("front", ["--no-objects"])];
  await front.text("/add", under("1"));
  await owner.stop();
  await cluster.start("untraced");
  await front.text("/add", under("2"));
  await front.stop();

  assert.deepEqual([collector.outline(parent("1")), collector.outline(parent("2"))], [ADDING, ADDING.slice(0, 2)]);
  const spans = [collector.find("Counter.add", "client"), collector.find("Counter.add", "server")];
  assert.deepEqual(spans.map(({ resource }) => resource["service.name"]), ["front", "owner"]);
});

test("a batch is tried again only when OTLP allows it, and every span is counted as sent or lost", async (t) => {
  const collector = await Collector.start(t);
  const env = { ...collector.env, OTEL_BSP_SCHEDULE_DELAY: "3600000", OTEL_BSP_MAX_QUEUE_SIZE: "3", OTEL_TRACES_SAMPLER: "parentbased_always_off" };
  const server = await new Project(t, FILES).dev(["--metrics", "0"], { env });
  const probes = await Probes.of(server);
  collector.refusals.push(503, 200, 400);
  await server.fetch("/fail");
  await server.fetch("/fail", under("1"));
  await probes.untilMetric("solid_exported_spans_total", 3);
  await server.fetch("/fail", under("2"));
  await probes.untilMetric('solid_dropped_spans_total{reason="export_failed"}', 3);
  assert.equal(collector.requests.length, 3);
  await server.waitFor(/Spans were dropped: the collector answered 400/);
});

test("a collector that never answers holds up neither requests nor the stop", async (t) => {
  const [url, env] = [await serveHttp(t, () => {}), { OTEL_BSP_MAX_QUEUE_SIZE: "4", OTEL_EXPORTER_OTLP_TIMEOUT: "3600000", NO_PROXY: "127.0.0.1" }];
  const server = await new Project(t, FILES).serve(["--metrics", "0", "--traces", url], { env });
  for (let i = 0; i < 5; i++) await server.text("/add");
  assert.ok((await (await Probes.of(server)).metrics())['solid_dropped_spans_total{reason="queue_full"}'] >= 11);
  assert.equal((await server.stop()).code, 0);
  assert.match(server.output, /the last spans are dropped/);
});

test("a setting that cannot be honoured stops the start, and no key is repeated", async (t) => {
  const [project, collector] = [new Project(t, FILES), await Collector.start(t)];
  const mistakes = [
    { OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" },
    { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/protobuf" },
    { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "localhost:4318/SECRET" },
    { OTEL_EXPORTER_OTLP_HEADERS: "Authorization: SECRET" },
    { OTEL_TRACES_SAMPLER: "xray" },
    { OTEL_TRACES_SAMPLER_ARG: "10", OTEL_TRACES_SAMPLER: "traceidratio" },
  ];
  for (const mistake of mistakes) {
    const { code, output } = await project.run(["serve", "--port", "0"], { env: { ...collector.env, ...mistake } });
    assert.ok(code === 1 && output.includes(`${Object.keys(mistake)[0]} `) && !output.includes("SECRET"), output);
  }
  const server = await project.dev([], { env: { ...collector.env, ...mistakes[0], OTEL_TRACES_EXPORTER: "none" } });
  assert.equal((await server.json("/own", under("1"))).isTraced, false);
});
