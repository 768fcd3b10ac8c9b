// What `serve` speaks, whom it believes, and what it lets a client do.
import assert from "node:assert/strict";
import { randomBytes, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http2 from "node:http2";
import https from "node:https";
import { buffer, json } from "node:stream/consumers";
import { test } from "node:test";
import tls from "node:tls";
import { WebSocket } from "ws";
import { certifyLocalhost } from "../lib/certificates.mjs";
import { config, Project, until } from "../lib/project.mjs";
import { dial, exchange } from "../lib/raw-http.mjs";

const WORKER = `
let isolate;
const routes = {
  isolate: () => new Response((isolate ??= crypto.randomUUID())),
  echo: (request) => new Response(request.body),
  length: async (request) => new Response(String((await request.arrayBuffer()).byteLength)),
  throws() { throw new Error("the password is swordfish"); },
  large: () => new Response(new Uint8Array(2_000_000)),
  slow: () => scheduler.wait(5000).then(() => new Response("at last")),
  endless: () => new Response(new ReadableStream({
    pull: (controller) => controller.enqueue(new Uint8Array(65536)),
    cancel: () => console.log("cancelled"),
  })),
  socket() {
    const [client, server] = Object.values(new WebSocketPair());
    server.accept();
    server.addEventListener("message", ({ data }) => server.send(data));
    return new Response(null, { status: 101, webSocket: client });
  },
};
const describe = ({ url, headers, cf, body }) => Response.json({ url, headers: Object.fromEntries(headers), cf, hasBody: !!body });
export default { fetch: (request) => (routes[new URL(request.url).pathname.slice(1)] ?? describe)(request) };
`;

const newProject = (t) => new Project(t, { "wrangler.json": config(), "src/index.ts": WORKER });
const serve = (t, args = []) => newProject(t).serve(["--ip", "127.0.0.1", ...args]);
const seen = async (server, headers) => JSON.parse((await exchange(server.url, { headers })).body);
const closed = (socket) => until(() => socket.destroyed);

function session(t, url, options) {
  const client = http2.connect(url, options).on("error", () => {});
  t.after(() => client.destroy());
  return client;
}

async function openSocket(t, url, options) {
  const ws = new WebSocket(`${url}/socket`, options).on("error", () => {});
  t.after(() => ws.terminate());
  await once(ws, "open");
  return ws;
}

/** Sends `text` ten times a second for as long as the socket lives. */
function trickle(socket, text) {
  const timer = setInterval(() => socket.write(text), 100);
  socket.on("close", () => clearInterval(timer));
}

test("with no flags", async (t) => {
  const server = await serve(t);

  await t.test("a burst of connections is shared evenly between the threads", async (t) => {
    const sockets = Array.from({ length: 63 }, () => dial(t, server.url));
    for (const socket of sockets) socket.write("GET /isolate HTTP/1.1\r\nhost: a\r\n\r\n");
    const isolates = await Promise.all(sockets.map((socket) => until(() => /\n(.{36})$/.exec(socket.received)?.[1])));
    assert.deepEqual(Object.values(Object.groupBy(isolates, String)).map(({ length }) => length), [21, 21, 21]);
  });

  await t.test("a client cannot say who it is, and request.cf holds only what is known", async () => {
    const claims = ["cf-connecting-ip", "x-forwarded-for", "x-real-ip", "true-client-ip", "forwarded", "cf-ipcountry"];
    const lies = Object.fromEntries(claims.map((name) => [name, "192.0.2.1"]));
    const { url, headers, cf } = await seen(server, { ...lies, "x-forwarded-proto": "https", "accept-encoding": "zstd" });
    assert.equal(url, `${server.url}/`);
    assert.deepEqual(headers, { host: new URL(url).host, "accept-encoding": "br, gzip", "cf-connecting-ip": "127.0.0.1" });
    delete cf.botManagement;
    assert.deepEqual(cf, { httpProtocol: "HTTP/1.1", tlsVersion: "", tlsCipher: "", clientAcceptEncoding: "zstd" });
    assert.equal((await seen(server, { "accept-encoding": '","country":"US' })).cf.country, undefined);
  });

  await t.test("an uncaught error goes to the log and not to the client", async () => {
    const { status, body } = await exchange(`${server.url}/throws`);
    assert.deepEqual([status, `${body}`], [500, "Internal Server Error"]);
    await server.waitFor(/ERROR worker: .*swordfish.*src\/index\.ts:7/);
    assert.doesNotMatch(server.output, /GET/);
  });

  await t.test("HTTP/2 needs no TLS, and looks to the Worker as HTTP/1.1 does", async (t) => {
    const client = session(t, server.url);
    const { url, headers, cf, hasBody } = await json(client.request({ ":authority": "a.test", cookie: ["a=1", "b=2"] }));
    assert.deepEqual([url, headers.host, headers.cookie], ["http://a.test/", "a.test", "a=1; b=2"]);
    assert.deepEqual([cf.httpProtocol, hasBody], ["HTTP/2", false]);

    const bodies = Array.from({ length: 8 }, () => randomBytes(300_000));
    const echoes = bodies.map((body) => buffer(client.request({ ":method": "POST", ":path": "/echo" }).end(body)));
    assert.deepEqual(await Promise.all(echoes), bodies);

    const head = client.request({ ":method": "HEAD", ":path": "/isolate" });
    assert.equal((await once(head, "response"))[0]["content-length"], "36");
    assert.equal((await buffer(head)).length, 0);
  });

  await t.test("a head may have 100 headers and 256 KiB", async (t) => {
    const heads = [["x: y\r\n".repeat(99), 200], ["x: y\r\n".repeat(100), 431], [`x: ${"y".repeat(250_000)}\r\n`, 200], [`x: ${"y".repeat(263_000)}\r\n`, 431]];
    for (const [headers, status] of heads) {
      const socket = dial(t, server.url);
      socket.write(`GET /isolate HTTP/1.1\r\nhost: a\r\n${headers}\r\n`);
      assert.match(await until(() => socket.received), new RegExp(`^HTTP/1.1 ${status} `));
    }
  });

  await t.test("a WebSocket message may not pass 32 MiB", async (t) => {
    const ws = await openSocket(t, server.url);
    ws.send(Buffer.alloc(32 * 1024 * 1024 + 1), { mask: true });
    assert.equal((await once(ws, "close"))[0], 1009);
  });
});

test("a trusted proxy names the client's address and scheme", async (t) => {
  const server = await serve(t, ["--trusted-proxy", "127.0.0.1,10.0.0.0/8"]);
  const addresses = [
    [undefined, "127.0.0.1"],
    ["192.0.2.1", "192.0.2.1"],
    ["203.0.113.9, 192.0.2.1, 10.1.1.1", "192.0.2.1"],
    [["203.0.113.9", "[2001:db8::1]:4711"], "2001:db8::1"],
    ["192.0.2.1, unknown", "127.0.0.1"],
  ];
  for (const [chain, client] of addresses) {
    const { headers } = await seen(server, { "cf-connecting-ip": "198.51.100.1", ...(chain && { "x-forwarded-for": chain }) });
    assert.equal(headers["cf-connecting-ip"], client, chain);
  }
  assert.equal((await seen(server, { host: "a.test:443", "x-forwarded-proto": "https" })).url, "https://a.test/");
  assert.equal((await seen(server, { host: "a.test", "x-forwarded-proto": "https, http" })).url, "http://a.test/");

  const other = await serve(t, ["--trusted-proxy", "10.0.0.0/8"]);
  assert.equal((await seen(other, { "x-forwarded-for": "192.0.2.1" })).headers["cf-connecting-ip"], "127.0.0.1");
});

test("TLS", async (t) => {
  const project = newProject(t);
  certifyLocalhost(project);
  const trust = () => ({ ca: readFileSync(project.path("authority.pem")) });
  const server = await project.serve(["--tls-cert", "peer.pem", "--tls-key", "peer.key", "--client-timeout", "2"]);

  await t.test("carries HTTP/2, HTTP/1.1 and WebSockets", async (t) => {
    const { url, cf } = await json(session(t, server.url, trust()).request());
    assert.deepEqual([url, cf.httpProtocol, cf.tlsVersion], [`${server.url}/`, "HTTP/2", "TLSv1.3"]);
    const [response] = await once(https.get(server.url, { ...trust(), agent: false, maxVersion: "TLSv1.2" }), "response");
    const older = (await json(response)).cf;
    assert.deepEqual([older.httpProtocol, older.tlsVersion], ["HTTP/1.1", "TLSv1.2"]);
    const ws = await openSocket(t, server.url, trust());
    ws.send("hello");
    assert.equal(`${(await once(ws, "message"))[0]}`, "hello");
  });

  await t.test("a handshake that never comes is given up", (t) => closed(dial(t, server.url)));

  await t.test("SIGHUP takes a new certificate, unless it is broken", async () => {
    const { cert } = certifyLocalhost(project);
    for (const outcome of [/Reloaded/, /Still using the old certificate.*peer\.key/]) {
      server.signal("SIGHUP");
      await server.waitFor(outcome);
      const socket = tls.connect(Number(new URL(server.url).port), "localhost", trust());
      await once(socket, "secureConnect");
      assert.equal(socket.getPeerCertificate().fingerprint, new X509Certificate(cert).fingerprint);
      socket.destroy();
      project.write({ "peer.key": "half written" });
    }
  });

  await t.test("a key that is not the certificate's is refused at the start", async () => {
    const { code, output } = await project.run(["serve", "--tls-cert", "peer.pem", "--tls-key", "authority.key"]);
    assert.equal(code, 1);
    assert.match(output, /Cannot use the certificate peer\.pem with the key authority\.key/);
  });
});

test("a body past the limit gets a 413, announced or not", async (t) => {
  const server = await serve(t, ["--max-body-bytes", "100000"]);
  for (const headers of [{}, { "transfer-encoding": "chunked" }]) {
    const post = (bytes) => exchange(`${server.url}/length`, { method: "POST", headers, body: Buffer.alloc(bytes) });
    assert.equal(`${(await post(100_000)).body}`, "100000");
    assert.equal((await post(100_001)).status, 413);
  }
  const asking = dial(t, server.url);
  asking.write("POST /length HTTP/1.1\r\nhost: a\r\nexpect: 100-continue\r\ncontent-length: 100001\r\n\r\n");
  assert.match(await until(() => asking.received), /^HTTP\/1.1 413 /);
});

test("slow clients", { concurrency: true }, async (t) => {
  const server = await serve(t, ["--client-timeout", "2", "--idle-timeout", "3"]);
  const post = "POST /length HTTP/1.1\r\nhost: a\r\ncontent-length: 1000000\r\n\r\n";
  const cases = {
    "a connection that says nothing is closed": (t) => closed(dial(t, server.url)),
    async "a head that trickles is cut off, also after a good request"(t) {
      const socket = dial(t, server.url);
      socket.write("GET / HTTP/1.1\r\nhost: a\r\n\r\nGET / HTTP/1.1\r\nx: ");
      trickle(socket, "y");
      await closed(socket);
    },
    async "a body that stops or trickles gets a 408"(t) {
      const sockets = [dial(t, server.url), dial(t, server.url)];
      for (const socket of sockets) socket.write(post);
      trickle(sockets[1], "y");
      for (const socket of sockets) assert.match(await until(() => socket.received), /^HTTP\/1.1 408 /);
    },
    async "a reader that stops is dropped, over HTTP/1.1 and HTTP/2, and its stream is cancelled"(t) {
      dial(t, server.url).pause().write("GET /endless HTTP/1.1\r\nhost: a\r\n\r\n");
      session(t, server.url).request({ ":path": "/endless" }).on("error", () => {}).pause();
      await server.waitFor(/cancelled[^]*cancelled/);
    },
    async "an idle connection is closed"(t) {
      const socket = dial(t, server.url);
      socket.write("GET / HTTP/1.1\r\nhost: a\r\n\r\n");
      await closed(socket);
      assert.match(socket.received, /^HTTP\/1.1 200 /);
    },
    async "a slow Worker and a quiet WebSocket are not taken for one"(t) {
      const ws = await openSocket(t, server.url);
      assert.equal(await server.text("/slow"), "at last");
      ws.send("still here");
      assert.equal(`${(await once(ws, "message"))[0]}`, "still here");
    },
  };
  await Promise.all(Object.entries(cases).map(([name, check]) => t.test(name, check)));
});

test("a whole body reaches an HTTP/2 client that reads it, and is not kept for one that does not", async (t) => {
  const server = await serve(t, ["--client-timeout", "2"]);
  const client = session(t, server.url);
  assert.equal((await buffer(client.request({ ":path": "/large" }))).length, 2_000_000);
  client.request({ ":path": "/large" }).on("error", () => {}).pause();
  await closed(client);
});

test("connections past the limit are closed, and WebSockets count", async (t) => {
  const server = await serve(t, ["--max-connections", "2"]);
  const sockets = [await openSocket(t, server.url), await openSocket(t, server.url)];
  await assert.rejects(exchange(server.url));
  await server.waitFor(/2 are open, which is the limit/);
  sockets[0].terminate();
  await until(() => exchange(server.url).catch(() => false));
});

test("the soft limit on open files does not bound connections", async (t) => {
  const server = await newProject(t).serve([], { through: ["bash", "-c", 'ulimit -Sn 100; exec "$@"', "bash"] });
  const sockets = Array.from({ length: 150 }, () => dial(t, server.url));
  for (const socket of sockets) socket.write("GET / HTTP/1.1\r\nhost: a\r\n\r\n");
  await until(() => sockets.every((socket) => socket.received.startsWith("HTTP/1.1 200")));
});
