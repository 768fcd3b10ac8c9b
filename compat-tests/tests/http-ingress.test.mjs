import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { brotliDecompressSync, gunzipSync, gzipSync } from "node:zlib";
import { config, Project, until } from "../lib/project.mjs";
import { dial, exchange } from "../lib/raw-http.mjs";

const WORKER = `
const utf8 = (text) => new TextEncoder().encode(text);
const events = [];
let producedBytes = 0;

const routes = {
  echo: (request) => new Response(request.body),
  pumped: (request) => new Response(request.body.pipeThrough(new TransformStream())),
  object: (request, env) => env.Echo.getByName("a").fetch(request),
  reply: (request) => new Response(request.headers.get("x-body"), JSON.parse(request.headers.get("x-init"))),
  stored: async (request) =>
    new Response(await request.arrayBuffer(), { encodeBody: "manual", headers: { "content-encoding": "gzip" } }),
  throws() { throw new RangeError("<b>out of range"); },
  broken: () => new Response(new ReadableStream({
    start: (controller) => controller.enqueue(utf8("partial")),
    pull: (controller) => scheduler.wait(50).then(() => controller.error(new Error("broke"))),
  })),
  endless: () => new Response(new ReadableStream({
    pull(controller) { producedBytes += 65536; controller.enqueue(new Uint8Array(65536)); },
    cancel() { events.push("cancelled"); },
  })),
  async hangs(request) {
    request.signal.onabort = () => events.push(request.signal.reason.name);
    events.push("hanging");
    await scheduler.wait(600_000);
  },
  state: () => Response.json({ events, producedBytes }),
};

async function describe(request) {
  const { method, url, headers, cf } = request;
  const body = request.body && await request.text();
  return Response.json({ method, url, headers: Object.fromEntries(headers), encodings: cf.clientAcceptEncoding, body });
}

export class Echo { fetch(request) { return new Response(request.body); } }
export default { fetch: (request, env) => (routes[new URL(request.url).pathname.slice(1)] ?? describe)(request, env) };
`;

test("a client's view of a Worker", async (t) => {
  const wrangler = config(["Echo"], { compatibility_flags: ["enable_request_signal"] });
  const server = await new Project(t, { "wrangler.json": wrangler, "src/index.ts": WORKER }).dev();
  const seen = async (options) => JSON.parse((await exchange(server.url, options)).body);
  const reply = (init, body, { headers, method } = {}) =>
    exchange(`${server.url}/reply`, {
      method,
      headers: { "x-init": JSON.stringify(init), ...(body !== undefined && { "x-body": body }), ...headers },
    });
  const happens = (event) => until(async () => (await server.json("/state")).events.includes(event));

  await t.test("the URL is in normal form, under the host that the client named", async () => {
    const { url } = await seen({ path: "/a/../b/%2e/c?d='e'", headers: { host: "Example.COM:80" } });
    assert.equal(url, "http://example.com/b/c?d=%27e%27");
  });

  await t.test("the client's address and encodings are given as Cloudflare gives them", async () => {
    const { headers, encodings } = await seen({ headers: { "accept-encoding": "zstd", "x-a": ["1", "2"] } });
    assert.deepEqual([headers["cf-connecting-ip"], headers["accept-encoding"], encodings], ["127.0.0.1", "br, gzip", "zstd"]);
    assert.equal(headers["x-a"], "1, 2");
    assert.equal((await seen({ headers: { "cf-connecting-ip": "192.0.2.1" } })).headers["cf-connecting-ip"], "192.0.2.1");
  });

  await t.test("an empty body differs from none", async () => {
    assert.equal((await seen()).body, null);
    assert.equal((await seen({ method: "POST", headers: { "content-length": 0 } })).body, "");
  });

  await t.test("hundreds of headers and large cookies get through", async () => {
    const many = Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`x-${i}`, "v"]));
    const { headers } = await seen({ headers: { ...many, cookie: "c".repeat(30_000) } });
    assert.deepEqual([headers["x-299"], headers.cookie.length], ["v", 30_000]);
  });

  await t.test("status text and each cookie reach the client", async () => {
    const cookies = ["a=1", "b=2"];
    const response = await reply({ status: 418, statusText: "Short", headers: cookies.map((c) => ["set-cookie", c]) });
    assert.deepEqual([response.status, response.reason, response.headers["set-cookie"]], [418, "Short", cookies]);
    assert.equal((await reply({ status: 299 })).reason, "Successful");
  });

  await t.test("the true length replaces the Worker's, except where there is no body to measure", async () => {
    const init = { headers: { "content-length": "99" } };
    assert.equal((await reply(init, "abc")).headers["content-length"], "3");
    assert.equal((await reply(init, undefined, { method: "HEAD" })).headers["content-length"], "99");
    assert.equal((await reply({ status: 204 })).headers["content-length"], undefined);
  });

  await t.test("large bodies come back intact, with their length where it is known", async () => {
    const body = randomBytes(5_000_000);
    for (const [path, length] of [["echo", "5000000"], ["object", "5000000"], ["pumped", undefined]]) {
      const response = await exchange(`${server.url}/${path}`, { method: "POST", body });
      assert.ok(response.body.equals(body), path);
      assert.equal(response.headers["content-length"], length, path);
    }
  });

  await t.test("a body that is not text comes back intact", async () => {
    const body = Buffer.from([0xef, 0xbb, 0xbf, 0xff, 0]);
    for (const sent of [body, body.subarray(0, 3)]) {
      assert.deepEqual((await exchange(`${server.url}/object`, { method: "POST", body: sent })).body, sent);
    }
  });

  await t.test("a response streams while its request still does", async (t) => {
    const socket = dial(t, server.url);
    socket.write("POST /object HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n5\r\nfirst\r\n");
    await until(() => socket.received.includes("first"));
    socket.write("6\r\nsecond\r\n0\r\n\r\n");
    await until(() => socket.received.endsWith("second\r\n0\r\n\r\n"));
  });

  await t.test("a connection goes on after a large body that the Worker never read", async (t) => {
    const socket = dial(t, server.url);
    socket.write(`POST /state HTTP/1.1\r\nhost: a\r\ncontent-length: 3000000\r\n\r\n${"x".repeat(3_000_000)}`);
    socket.write("GET /next HTTP/1.1\r\nhost: a\r\n\r\n");
    await until(() => socket.received.includes("http://a/next"));
  });

  await t.test("Content-Encoding is applied, unless the client does not take it", async () => {
    for (const [coding, decode] of [["gzip", gunzipSync], ["br", brotliDecompressSync]]) {
      const init = { headers: { "content-encoding": coding } };
      assert.equal(`${decode((await reply(init, "plain", { headers: { "accept-encoding": coding } })).body)}`, "plain");
      const { headers, body } = await reply(init, "plain", { headers: { "accept-encoding": "identity" } });
      assert.deepEqual([headers["content-encoding"], `${body}`], [undefined, "plain"]);
    }
  });

  await t.test("a body that is already encoded is sent as it is, or decoded for a client that cannot", async () => {
    const body = gzipSync("packed");
    const stored = (encodings) =>
      exchange(`${server.url}/stored`, { method: "POST", body, headers: { "accept-encoding": encodings } });
    assert.deepEqual((await stored("gzip")).body, body);
    assert.equal(`${(await stored("identity")).body}`, "packed");
  });

  await t.test("an uncaught error is a 500 that shows it as plain text", async () => {
    const { status, headers, body } = await exchange(`${server.url}/throws`);
    assert.equal(status, 500);
    assert.match(headers["content-type"], /^text\/plain/);
    assert.match(`${body}`, /RangeError: <b>out of range\n\s+at .*index\.ts:\d+/);
  });

  await t.test("a stream that fails does not look complete", async () => {
    const response = await server.fetch("/broken", { headers: { "accept-encoding": "identity" } });
    assert.equal(response.status, 200);
    await assert.rejects(response.text());
  });

  await t.test("an upload that is cut short does not look complete", async (t) => {
    const socket = dial(t, server.url);
    socket.write("POST /echo HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n3\r\nabc\r\n");
    await until(() => socket.received.includes("abc"));
    socket.end();
    await until(() => socket.destroyed);
    assert.ok(!socket.received.endsWith("0\r\n\r\n"));
  });

  await t.test("a client that does not read holds a stream back, and cancels it by leaving", async (t) => {
    const socket = dial(t, server.url).pause();
    socket.write("GET /endless HTTP/1.1\r\nhost: a\r\n\r\n");
    let earlier;
    await until(async () => {
      const { producedBytes } = await server.json("/state");
      assert.ok(producedBytes < 64_000_000);
      return producedBytes > 0 && earlier === (earlier = producedBytes);
    });
    socket.destroy();
    await happens("cancelled");
  });

  await t.test("a client that leaves aborts the request's signal", async (t) => {
    const socket = dial(t, server.url);
    socket.write("GET /hangs HTTP/1.1\r\nhost: a\r\n\r\n");
    await happens("hanging");
    socket.destroy();
    await happens("AbortError");
  });

  await t.test("malformed and oversized requests are refused", async (t) => {
    const refusals = [
      ["GET / HTTP/1.1\r\nhost: a/admin?\r\n\r\n", 400],
      ["POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 1\r\ncontent-length: 2\r\n\r\nab", 400],
      [`GET / HTTP/1.1\r\nhost: a\r\n${"x: y\r\n".repeat(1001)}\r\n`, 431],
      [`GET / HTTP/1.1\r\nhost: a\r\nx: ${"y".repeat(600_000)}`, 431],
      [`GET /${"a".repeat(66_000)} HTTP/1.1\r\nhost: a\r\n\r\n`, 414],
    ];
    for (const [text, status] of refusals) {
      const socket = dial(t, server.url);
      socket.write(text);
      assert.match(await until(() => socket.received), new RegExp(`^HTTP/1.1 ${status} `));
    }
  });
});
