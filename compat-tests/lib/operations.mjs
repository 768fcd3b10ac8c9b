// What an operator sees of a server: its metrics listener, and a collector on loopback for its traces.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { until } from "./wait.mjs";

/** Serves on loopback until the test `t` ends, and returns the URL. */
export async function serveHttp(t, handler) {
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const SAMPLE = /^([a-z_]+)(\{[a-z_]+="(?:[^"\\\n]|\\[\\"n])*"(?:,[a-z_]+="(?:[^"\\\n]|\\[\\"n])*")*\})? (\S+)$/;

/** Each series with its value. Fails on what Prometheus's text format or its naming rules do not allow. */
function readMetrics(text) {
  const [types, series] = [new Map(), {}];
  assert.ok(text.endsWith("\n"));
  for (const line of text.trimEnd().split("\n").filter((it) => !it.startsWith("# HELP "))) {
    const [, family, type] = /^# TYPE (\S+) (counter|gauge|histogram)$/.exec(line) ?? [];
    if (family) {
      assert.ok(!types.has(family) && family.endsWith("_total") === (type === "counter"), line);
      types.set(family, type);
      continue;
    }
    const [, name, labels = "", value] = SAMPLE.exec(line) ?? assert.fail(line);
    assert.ok([name, name.replace(/_(bucket|sum|count)$/, "")].includes([...types.keys()].at(-1)), line);
    assert.ok(!(name + labels in series) && Number.isFinite(Number(value)), line);
    series[name + labels] = Number(value);
  }
  return series;
}

export class Probes {
  /** For a server that was started with `--metrics`. */
  static async of(server) {
    const [, url] = await server.waitFor(/Metrics and health are on (http:[^\s"]+)["\n]/);
    return Object.assign(new Probes(), { url });
  }

  /** Such as `200 ok`. */
  async ask(path, init) {
    const response = await fetch(this.url + path, init);
    return `${response.status} ${(await response.text()).trimEnd()}`;
  }

  async until(path, pattern) {
    let last;
    await until(async () => pattern.test((last = await this.ask(path))), { what: () => `${pattern}, and not ${last}` });
  }

  async metrics() {
    const response = await fetch(`${this.url}/metrics`);
    assert.equal(response.headers.get("content-type"), "text/plain; version=0.0.4; charset=utf-8");
    return readMetrics(await response.text());
  }

  async untilMetric(series, value) {
    let last;
    await until(async () => (last = await this.metrics())[series] === value, { what: () => `${series} ${value} in ${JSON.stringify(last)}` });
  }
}

function readValue({ stringValue, boolValue, intValue, doubleValue, arrayValue }) {
  return stringValue ?? boolValue ?? doubleValue ?? arrayValue?.values.map(readValue) ?? (intValue && Number(intValue));
}

const readAttributes = (list) => Object.fromEntries(list.map(({ key, value }) => [key, readValue(value)]));

export class Collector {
  requests = [];
  spans = [];
  /** The statuses of the next answers. After them, each is 200. */
  refusals = [];

  static async start(t) {
    const collector = new Collector();
    collector.url = await serveHttp(t, async (request, response) => {
      const bytes = await buffer(request);
      const body = String(request.headers["content-encoding"] === "gzip" ? gunzipSync(bytes) : bytes);
      const status = collector.refusals.shift() ?? 200;
      collector.requests.push({ path: request.url, headers: request.headers, body });
      if (status === 200) collector.#take(JSON.parse(body));
      response.writeHead(status, { "content-type": "application/json" }).end("{}");
    });
    return collector;
  }

  /** For a server that is to send each span at once. */
  get env() {
    return { OTEL_EXPORTER_OTLP_ENDPOINT: this.url, OTEL_BSP_SCHEDULE_DELAY: "10", NO_PROXY: "127.0.0.1" };
  }

  find(name, kind) {
    return this.spans.find((span) => span.name === name && (kind ?? span.kind) === span.kind);
  }

  /** A line for each span below `parent`, indented by its depth, with siblings in order of their text. */
  outline({ traceId, spanId }) {
    const children = this.spans.filter((span) => span.traceId === traceId && span.parentSpanId === spanId);
    const lines = (span) => [`${span.kind} ${span.name}`, ...this.outline(span).map((line) => `  ${line}`)].join("\n");
    return children.map(lines).toSorted().flatMap((text) => text.split("\n"));
  }

  #take({ resourceSpans: [{ resource, scopeSpans }] }) {
    for (const span of scopeSpans[0].spans) {
      const [kind, attributes] = [["unspecified", "internal", "server", "client"][span.kind], readAttributes(span.attributes)];
      const [start, end] = [BigInt(span.startTimeUnixNano), BigInt(span.endTimeUnixNano)];
      this.spans.push({ ...span, kind, attributes, start, end, resource: readAttributes(resource.attributes) });
    }
  }
}
