import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";
import { certifyLocalhost } from "../lib/certificates.mjs";
import { config, Project, until } from "../lib/project.mjs";
import { exchange, listen } from "../lib/raw-http.mjs";

const WORKER = `
export default {
  async fetch(request) {
    if (request.headers.has("x-proxy")) return fetch(request.headers.get("x-proxy"), request);
    const { url, init = {}, streamed, abortAfterHeaders } = await request.json();
    const controller = new AbortController();
    if (streamed) init.body = ReadableStream.from([new TextEncoder().encode(init.body)]);
    try {
      const response = await fetch(url, { ...init, signal: controller.signal });
      if (abortAfterHeaders) controller.abort();
      const { status, statusText, redirected, headers } = response;
      const body = await response.text();
      return Response.json({ status, statusText, redirected, url: response.url, cookies: headers.getSetCookie(), body });
    } catch (error) {
      return Response.json({ error: String(error), retryable: error.retryable });
    }
  },
};`;

const FILES = { "wrangler.json": config(), "src/index.ts": WORKER };
const LOST = { error: "Error: Network connection lost.", retryable: true };
const LONG_TEXT = randomBytes(400_000).toString("hex");

const brotli = (data) => brotliCompressSync(data, { params: { [constants.BROTLI_PARAM_QUALITY]: 2 } });
const fetchFrom = (server, url, init, more) =>
  server.json("/", { method: "POST", body: JSON.stringify({ url, init, ...more }) });

test("fetch over HTTP", async (t) => {
  const left = new Set();
  const routes = {
    "/echo": (request, response) => request.pipe(response),
    "/odd": (request, response) => response.writeHead(418, "Short", { "set-cookie": ["a=1", "b=2"] }).end(),
    "/moved": (request, response) => response.writeHead(307, { location: "/there#part" }).end("moved"),
    "/gzip": (request, response) => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(LONG_TEXT)),
    "/br": (request, response) => response.writeHead(200, { "content-encoding": "br" }).end(brotli(LONG_TEXT)),
    "/half-gzip": (request, response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(LONG_TEXT).subarray(0, 1000)),
    "/cut": (request, response) => response.write("partial", () => response.destroy()),
    "/endless": (request, response) => response.on("close", () => left.add(request.url)).write("start"),
  };
  const describe = async (request, response) => {
    const { method, url, headers, socket } = request;
    response.end(JSON.stringify({ method, url, headers, port: socket.remotePort, body: await text(request) }));
  };
  const peer = http.createServer((request, response) => (routes[request.url] ?? describe)(request, response));
  const origin = `http://127.0.0.1:${await listen(t, peer)}`;
  const server = await new Project(t, FILES).dev();
  const got = (path, ...rest) => fetchFrom(server, origin + path, ...rest);
  const sent = async (...values) => JSON.parse((await got(...values)).body);

  await t.test("the host and the length are the true ones", async () => {
    const headers = { host: "elsewhere", "content-length": "99", "x-a": "1" };
    const seen = await sent("/a b?c#d", { method: "PUT", headers, body: "é" });
    assert.deepEqual([seen.method, seen.url, seen.body], ["PUT", "/a%20b?c", "é"]);
    assert.deepEqual([`http://${seen.headers.host}`, seen.headers["content-length"], seen.headers["x-a"]], [origin, "2", "1"]);
  });

  await t.test("the client's address is not passed on", async () => {
    assert.equal((await server.json("/", { headers: { "x-proxy": origin } })).headers["cf-connecting-ip"], undefined);
  });

  await t.test("only a body of unknown length is chunked", async () => {
    const framing = ({ headers }) => [headers["content-length"], headers["transfer-encoding"]];
    assert.deepEqual(framing(await sent("/")), [undefined, undefined]);
    assert.deepEqual(framing(await sent("/", { method: "POST" })), ["0", undefined]);
    assert.deepEqual(framing(await sent("/", { method: "POST", body: "a" }, { streamed: true })), [undefined, "chunked"]);
  });

  await t.test("status text and each cookie reach the Worker", async () => {
    const { status, statusText, cookies } = await got("/odd");
    assert.deepEqual([status, statusText, cookies], [418, "Short", ["a=1", "b=2"]]);
  });

  await t.test("connections are used again", async () => {
    await until(async () => (await sent("/")).port === (await sent("/")).port);
  });

  await t.test("a redirect is followed with its body", async () => {
    const { redirected, url, body } = await got("/moved", { method: "POST", body: "again" });
    assert.deepEqual([redirected, url, JSON.parse(body).body], [true, `${origin}/there`, "again"]);
  });

  await t.test("gzip and brotli are decoded for the Worker", async () => {
    assert.ok((await got("/gzip")).body === LONG_TEXT);
    assert.ok((await got("/br")).body === LONG_TEXT);
    assert.equal((await got("/half-gzip")).error, "TypeError: Gzip compressed stream ended prematurely.");
  });

  await t.test("a proxied body keeps its encoding, byte for byte", async () => {
    const { body } = await exchange(server.url, { headers: { "x-proxy": `${origin}/gzip`, "accept-encoding": "gzip" } });
    assert.ok(body.equals(gzipSync(LONG_TEXT)));
  });

  await t.test("a proxied body is decoded for a client that does not take its encoding", async () => {
    const { body } = await exchange(server.url, { headers: { "x-proxy": `${origin}/br`, "accept-encoding": "gzip" } });
    assert.ok(`${body}` === LONG_TEXT);
  });

  await t.test("a large body is proxied both ways", async () => {
    const body = randomBytes(5_000_000);
    const response = await exchange(server.url, { method: "POST", body, headers: { "x-proxy": `${origin}/echo` } });
    assert.ok(response.body.equals(body));
  });

  await t.test("aborting closes the connection", async () => {
    assert.equal((await got("/endless", {}, { abortAfterHeaders: true })).error, "AbortError: The operation was aborted");
    await until(() => left.has("/endless"));
  });

  await t.test("a connection that is cut gives a retryable error", async (t) => {
    assert.deepEqual(await got("/cut"), LOST);
    const rude = net.createServer((socket) => socket.destroy());
    assert.deepEqual(await fetchFrom(server, `http://127.0.0.1:${await listen(t, rude)}/`), LOST);
  });
});

test("fetch over HTTPS", async (t) => {
  const project = new Project(t, FILES);
  const identity = certifyLocalhost(project);
  const port = await listen(t, https.createServer(identity, (request, response) => response.end("secret")));

  for (const variable of ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"]) {
    await t.test(`an authority in ${variable} is trusted, for the names that it vouches for`, async () => {
      const server = await project.dev([], { env: { [variable]: project.path("authority.pem") } });
      assert.equal((await fetchFrom(server, `https://localhost:${port}/`)).body, "secret");
      assert.match((await fetchFrom(server, `https://127.0.0.1:${port}/`)).error, /certificate not valid for name/);
      await server.stop();
    });
  }

  await t.test("an unknown authority is refused, with the reason", async () => {
    const { error } = await fetchFrom(await project.dev(), `https://localhost:${port}/`);
    assert.match(error, /Cannot fetch from localhost: invalid peer certificate/);
  });
});
