import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import tls from "node:tls";
import { certifyLocalhost } from "../lib/certificates.mjs";
import { config, Project, until } from "../lib/project.mjs";
import { listen } from "../lib/raw-http.mjs";

const WORKER = `
import { httpServerHandler } from "cloudflare:node";
import { connect } from "cloudflare:sockets";
import { DurableObject } from "cloudflare:workers";
import dns from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import tls from "node:tls";

const textOf = (socket) => new Response(socket.readable).text();
const PIECE = new Uint8Array(65536);
async function say(socket, words) {
  const writer = socket.writable.getWriter();
  await writer.write(words);
  writer.releaseLock();
}
/** Writes until a write has had to wait for half a second, and returns how much got through. */
async function flood(write) {
  let bytes = 0;
  while (bytes < 2 ** 28 && (await Promise.race([write().then(() => true), scheduler.wait(500)]))) bytes += PIECE.length;
  return bytes;
}

export class Sender extends DurableObject {
  async open(port) {
    await this.ctx.blockConcurrencyWhile(() => once((this.socket = net.connect(port, "127.0.0.1")), "connect"));
  }
  async exchange(bytes) {
    this.socket.write(new Uint8Array(bytes));
    while (bytes > 0) bytes -= (await once(this.socket, "data"))[0].length;
    return this.socket.bytesRead;
  }
  async sendThenAbort(port) {
    const socket = connect("127.0.0.1:" + port);
    await say(socket, "kept");
    await scheduler.wait(1);
    this.ctx.storage.kv.put("a", 1);
    await say(socket, " lost");
    this.ctx.abort();
  }
}

const cases = {
  async secure({ host, port }) {
    const socket = connect(host + ":" + port, { secureTransport: "on" });
    await socket.opened;
    await say(socket, "hello");
    return textOf(socket);
  },
  async startTls({ host, port, name }) {
    const plain = connect(host + ":" + port, { secureTransport: "starttls" });
    await say(plain, "STARTTLS");
    const reader = plain.readable.getReader({ mode: "byob" });
    await reader.readAtLeast(2, new Uint8Array(2));
    reader.releaseLock();
    const socket = plain.startTls({ expectedServerHostname: name });
    await socket.opened;
    await say(socket, "hello");
    return textOf(socket);
  },
  async nodeSecure({ host, port, name }) {
    const socket = tls.connect(port, host, { servername: name }, () => socket.write("hello"));
    return text(socket);
  },
  async nodeStartTls({ host, port, name }) {
    const plain = net.connect(port, host);
    plain.write("STARTTLS");
    await once(plain, "data");
    const socket = tls.connect({ socket: plain, servername: name });
    socket.write("hello");
    return text(socket);
  },
  async echo({ port }) {
    const socket = connect("127.0.0.1:" + port);
    const sent = Array.from({ length: 300000 }, (_, i) => i).join();
    const [received] = await Promise.all([textOf(socket), new Response(sent).body.pipeTo(socket.writable)]);
    return received === sent;
  },
  async halfOpen({ port }) {
    const socket = connect("127.0.0.1:" + port, { allowHalfOpen: true });
    await say(socket, "after " + (await textOf(socket)));
    await socket.close();
  },
  leave: ({ port }) => say(connect("127.0.0.1:" + port), "x".repeat(200000)),
  read: ({ port }) => { const socket = connect("127.0.0.1:" + port); say(socket, "a"); return textOf(socket); },
  flood({ port }) {
    const writer = connect("127.0.0.1:" + port).writable.getWriter();
    return flood(() => writer.write(PIECE));
  },
  async floodResponse() {
    const { promise, resolve } = Promise.withResolvers();
    const server = http.createServer((req, res) => resolve(flood(() => new Promise((done) => res.write(PIECE, done)))));
    await httpServerHandler(server).fetch(new Request("http://a/"));
    return promise;
  },
  async kept({ port }, env) {
    const sender = env.Sender.getByName("kept");
    await sender.open(port);
    return [await sender.exchange(1), await sender.exchange(1000000)];
  },
  abort: ({ port }, env) => env.Sender.getByName("a").sendThenAbort(port),
  async resolve({ call, answers }) {
    let asked;
    globalThis.fetch = async (url) => ((asked = new URL(url).search), Response.json({ Status: answers ? 0 : 3, Answer: answers }));
    return [await dns[call[0]](...call.slice(1)), asked];
  },
};

export default {
  async fetch(request, env) {
    try {
      return Response.json({ value: await cases[new URL(request.url).pathname.slice(1)](await request.json(), env) });
    } catch (error) {
      return Response.json({ error: [error.message, error.cause?.message].filter(Boolean).join(" / ") });
    }
  },
};`;

const answer = (socket) => socket.on("error", () => {}).once("data", (bytes) => socket.end(`${bytes} back`));

test("sockets", async (t) => {
  const project = new Project(t, { "wrangler.json": config(["Sender"]), "src/index.ts": WORKER });
  const identity = certifyLocalhost(project);
  const server = await project.dev([], { env: { SSL_CERT_FILE: project.path("authority.pem") } });
  const run = (name, input = {}) => server.json(`/${name}`, { method: "POST", body: JSON.stringify(input) });
  const peer = (serve, options = {}) =>
    listen(
      t,
      net.createServer(options, (socket) => (t.after(() => socket.destroy()), serve(socket.on("error", () => {})))),
    );

  const secure = await listen(t, tls.createServer(identity, answer));
  // What follows "go" is plain text, which the Worker must not take for part of the protected stream.
  const upgrading = await peer((socket) =>
    socket.once("data", () =>
      socket.write("go on", () => answer(new tls.TLSSocket(socket, { isServer: true, ...identity }))),
    ),
  );
  for (const [name, port] of Object.entries({
    secure,
    nodeSecure: secure,
    startTls: upgrading,
    nodeStartTls: upgrading,
  })) {
    await t.test(`${name} talks only to a peer that is certified for the name`, async () => {
      assert.deepEqual(await run(name, { host: "localhost", port }), { value: "hello back" });
      assert.match((await run(name, { host: "127.0.0.1", port })).error, /certificate not valid for name/);
      if (name === "secure") return;
      assert.deepEqual(await run(name, { host: "127.0.0.1", port, name: "localhost" }), { value: "hello back" });
    });
  }

  await t.test("megabytes go both ways at once, in order", async () => {
    assert.deepEqual(await run("echo", { port: await peer((socket) => socket.pipe(socket)) }), { value: true });
  });

  await t.test("a half-open socket writes after the peer has finished", async () => {
    let heard;
    const port = await peer((socket) => (heard = text(socket.end("bye"))), { allowHalfOpen: true });
    await run("halfOpen", { port });
    assert.equal(await heard, "after bye");
  });

  await t.test("the end of a request sends what was written, and then closes", async () => {
    let heard;
    await run("leave", { port: await peer((socket) => (heard = text(socket))) });
    assert.equal((await until(() => heard)).length, 200000);
  });

  await t.test("a reset is an error, and not the end of the stream", async () => {
    const port = await peer((socket) => socket.once("data", () => socket.resetAndDestroy()));
    assert.deepEqual(await run("read", { port }), { error: "Network connection lost." });
  });

  await t.test("a refusal gives workerd's error, with the reason as its cause", async () => {
    const closed = net.createServer();
    const port = await listen(t, closed);
    await once(closed.close(), "close");
    assert.match((await run("secure", { host: "127.0.0.1", port })).error, /^proxy request failed.* \/ .*refused/);
  });

  await t.test("a peer that does not read holds up the writer", async () => {
    assert.ok((await run("flood", { port: await peer((socket) => socket.pause()) })).value < 2 ** 26);
    assert.ok((await run("floodResponse")).value < 2 ** 20);
  });

  await t.test("an object's socket outlives the call and the critical section that opened it", async () => {
    assert.deepEqual(await run("kept", { port: await peer((socket) => socket.pipe(socket)) }), { value: [1, 1000001] });
  });

  await t.test("bytes that follow a write that is never committed are never sent", async () => {
    let heard;
    await run("abort", { port: await peer((socket) => (heard = text(socket))) });
    assert.equal(await until(() => heard), "kept");
  });

  await t.test("DNS answers are read as Node shows them", async () => {
    const resolve = async (call, type, data) =>
      (
        await run("resolve", {
          call,
          answers: [
            { type: 5, data: "alias." },
            { type, data, TTL: 9 },
          ],
        })
      ).value;
    assert.deepEqual(await resolve(["resolve4", "a.test", { ttl: true }], 1, "10.0.0.1"), [
      [{ address: "10.0.0.1", ttl: 9 }],
      "?name=a.test&type=A",
    ]);
    assert.deepEqual((await resolve(["lookup", "a.test"], 28, "::2"))[0], { address: "::2", family: 6 });
    assert.deepEqual((await resolve(["resolveSrv", "a.test"], 33, "1 2 3 b.test."))[0], [
      { priority: 1, weight: 2, port: 3, name: "b.test" },
    ]);
    assert.deepEqual((await resolve(["resolveTxt", "a.test"], 16, String.raw`"a \"b\"" "\195\169"`))[0], [
      ['a "b"', "é"],
    ]);
    assert.deepEqual((await resolve(["resolveCaa", "a.test"], 257, String.raw`\# 8 00 05 69 73 73 75 65 78`))[0], [
      { critical: 0, issue: "x" },
    ]);
    assert.equal((await resolve(["reverse", "10.0.0.1"], 12, "a.test."))[1], "?name=1.0.0.10.in-addr.arpa&type=PTR");
    assert.deepEqual(await run("resolve", { call: ["resolveMx", "a.test"] }), { error: "queryMx ENOTFOUND a.test" });
  });
});
