// WebSockets over real connections: what the probes, whose client is a Worker, cannot see.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { certifyLocalhost } from "../lib/certificates.mjs";
import { Project, until } from "../lib/project.mjs";
import { dial, listen } from "../lib/raw-http.mjs";

const MIB = 1 << 20;
const LOST = [1006, "WebSocket disconnected without sending Close frame.", false];
const HANDSHAKE = "Host: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

const hubs = (t) => Project.copyOf(t, join(import.meta.dirname, "fixtures/sockets"));
const numbers = (count) => Array.from({ length: count }, (_, i) => String(i));
const logOf = (server, path) => until(async () => (await server.json(path)).log[0]);

/** An open client. `heard` collects its messages, and `closed` resolves to its close code and reason. */
async function connect(t, server, path) {
  const ws = new WebSocket(server.url + path);
  t.after(() => ws.terminate());
  ws.heard = [];
  ws.take = (count) => until(() => ws.heard.length >= count && ws.heard);
  ws.closed = new Promise((resolve) => ws.on("close", (code, reason) => resolve([code, String(reason)])));
  ws.on("message", (data, isBinary) => ws.heard.push(isBinary ? data : String(data)));
  ws.on("upgrade", (response) => (ws.response = response));
  await once(ws, "open");
  return ws;
}

/** Echoes, and picks the last subprotocol. */
function echoOn(server) {
  const sockets = new WebSocketServer({ server, handleProtocols: (offered) => [...offered].at(-1) });
  sockets.on("connection", (ws) => ws.on("message", (data, binary) => ws.send(data, { binary })));
  return server;
}

for (const [api, query] of [["hibernatable", ""], ["standard", "?standard"]]) {
  test(`a ${api} socket`, async (t) => {
    const server = await hubs(t).dev();

    await t.test("carries messages of every size and type, in order", async () => {
      const ws = await connect(t, server, `/echo${query}`);
      assert.deepEqual(ws.response.headers["set-cookie"], ["seen=1"]);
      const sent = ["", "é😀", ...[0, 125, 126, 65_535, 65_536, 32 * MIB].map((size) => randomBytes(size)), ...numbers(5000)];
      for (const message of sent) ws.send(message);
      assert.deepEqual(await ws.take(sent.length), sent);
    });

    await t.test("joins fragments, and answers a ping between them", async () => {
      const ws = await connect(t, server, `/echo${query}`);
      const bytes = Buffer.from("é!");
      ws.send(bytes.subarray(0, 1), { fin: false, binary: false });
      ws.ping("there?");
      assert.equal(String((await once(ws, "pong"))[0]), "there?");
      ws.send(bytes.subarray(1), { binary: false });
      assert.deepEqual(await ws.take(1), ["é!"]);
    });

    await t.test("closes cleanly from either side", async () => {
      const [leaver, stayer] = [await connect(t, server, `/leaver${query}`), await connect(t, server, `/stayer${query}`)];
      leaver.close(4001, "bye");
      stayer.send("close");
      assert.deepEqual([await leaver.closed, await logOf(server, "/leaver")], [[4001, "bye"], [4001, "bye", true]]);
      assert.deepEqual([await stayer.closed, await logOf(server, "/stayer")], [[4000, "as asked"], [4000, "as asked", true]]);
    });

    await t.test("reports a client that vanishes", async () => {
      (await connect(t, server, `/vanishes${query}`)).terminate();
      assert.deepEqual(await logOf(server, "/vanishes"), LOST);
    });

    await t.test("refuses a message over 32 MiB, and says why to both sides", async () => {
      const ws = await connect(t, server, `/large${query}`);
      const why = "Message is too large: 33554433 > 33554432";
      ws.send(Buffer.alloc(32 * MIB + 1));
      assert.deepEqual(await ws.closed, [1009, why]);
      assert.match(await logOf(server, "/large"), new RegExp(`^WebSocket protocol error;.* ${why}$`));
    });

    await t.test("cuts off a client that does not read, and says why to both sides", async () => {
      const ws = await connect(t, server, `/slow${query}`);
      const why = "The reader is too slow: more than 64 MiB of messages are waiting.";
      ws.pause();
      ws.send("flood");
      assert.deepEqual(await logOf(server, "/slow"), [1008, why, false]);
      ws.resume();
      assert.deepEqual(await ws.closed, [1008, why]);
    });

    await t.test("resumes a client that has sent more than a blocked object may queue", async () => {
      const ws = await connect(t, server, `/fast${query}`);
      const bulk = `drop ${"x".repeat(MIB)}`;
      ws.send("block 500");
      for (let i = 0; i < 70; i++) ws.send(bulk);
      ws.send("done");
      assert.deepEqual(await ws.take(1), ["done"]);
    });

    await t.test("sends nothing that follows a write which fails", async () => {
      const ws = await connect(t, server, `/orphan${query}`);
      ws.send("count");
      ws.send("orphan");
      assert.deepEqual([await ws.closed, ws.heard], [[1006, ""], ["1"]]);
    });
  });
}

test("a handler that outlasts the event timeout resets its object", async (t) => {
  const server = await hubs(t).dev();
  const [ws, bystander] = [await connect(t, server, "/hub"), await connect(t, server, "/hub")];
  ws.send("limit");
  ws.send("hang");
  assert.deepEqual([await ws.closed, await bystander.closed], [[1006, ""], [1006, ""]]);
  await server.waitFor(/exceeded event execution time/);
});

test("a socket with 10,000 unfinished handlers is not read until one finishes", async (t) => {
  const ws = await connect(t, await hubs(t).dev(), "/hub");
  for (let i = 0; i < 10_500; i++) ws.send("wait");
  ws.send("done");
  assert.deepEqual(await ws.take(2), ["waiting 10000", "done"]);
});

test("every count that a client has heard survives a crash", async (t) => {
  const project = hubs(t);
  const server = await project.dev();
  const ws = await connect(t, server, "/hub");
  ws.on("message", () => ws.send("count"));
  for (let i = 0; i < 20; i++) ws.send("count");
  await ws.take(200);
  await server.kill();
  await ws.closed;
  assert.ok((await (await project.dev()).json("/hub")).count >= Number(ws.heard.at(-1)));
});

test("sockets on any thread hear a broadcast in order, also from an object that had left memory", async (t) => {
  const server = await hubs(t).spawn(["serve", "--port", "0", "--threads", "3"]).ready();
  const rooms = await Promise.all(numbers(4).map((room) => Promise.all(numbers(10).map(() => connect(t, server, `/${room}`)))));
  for (const room of rooms) room.pop().terminate();
  for (const room of numbers(4)) assert.deepEqual(await logOf(server, `/${room}`), LOST);
  await sleep(12_000);
  for (const [speaker] of rooms) for (const number of numbers(300)) speaker.send(`all ${number}`);
  for (const ws of rooms.flat()) assert.deepEqual(await ws.take(300), numbers(300));
  for (const room of numbers(4)) assert.deepEqual((await server.json(`/${room}`)).log, []);
});

test("new code disconnects an object's sockets, and a stop closes them", async (t) => {
  const project = hubs(t);
  const server = await project.dev();
  const sockets = [await connect(t, server, "/a"), await connect(t, server, "/b?standard")];
  project.write({ "src/index.js": `${readFileSync(project.path("src/index.js"), "utf8")}\nconsole.log("new");` });
  for (const ws of sockets) assert.deepEqual(await ws.closed, [1006, ""]);
  const ws = await connect(t, server, "/b?standard");
  await server.stop();
  assert.deepEqual([await ws.closed, (await server.exited()).code], [[1001, "The server is stopping."], 0]);
});

test("a handshake", async (t) => {
  const server = await hubs(t).dev();
  const answer = (text, wanted) => {
    const socket = dial(t, server.url);
    socket.write(text, "latin1");
    return until(() => wanted.test(socket.received) && socket.received, { what: () => `${wanted} in ${socket.received}` });
  };
  const current = `${HANDSHAKE}Sec-WebSocket-Version: 13\r\n\r\n`;

  await t.test("may have its first frame in the same packet", async () => {
    assert.match(await answer(`GET /a HTTP/1.1\r\n${current}\x81\x82\0\0\0\0hi`, /hi$/), /s3pPLMBiTxaQ9kYGzzhZRbK\+xOo=/);
  });

  await t.test("is refused with the reason", async () => {
    assert.match(await answer(`POST /a HTTP/1.1\r\n${current}`, /with a GET request/), /^HTTP\/1.1 400/);
    const old = `GET /a HTTP/1.1\r\n${HANDSHAKE}Sec-WebSocket-Version: 8\r\n\r\n`;
    assert.match(await answer(old, /version is not supported/), /^HTTP\/1.1 426.*sec-websocket-version: 13/is);
  });
});

test("outbound sockets", async (t) => {
  const project = hubs(t);
  const plain = await listen(t, echoOn(http.createServer()));
  const secure = await listen(t, echoOn(https.createServer(certifyLocalhost(project))));
  const server = await project.dev([], { env: { NODE_EXTRA_CA_CERTS: project.path("authority.pem") } });
  const call = (url) => server.json(`/call?to=${url}`);

  await t.test("connect with and without TLS, and agree on a subprotocol", async () => {
    for (const url of [`ws://127.0.0.1:${plain}`, `wss://localhost:${secure}`]) {
      assert.deepEqual(await call(url), { data: "hello", protocol: "second" });
    }
  });

  await t.test("are passed on to a client, closing handshake included", async () => {
    const [ws, sent] = [await connect(t, server, `/proxy?to=https://localhost:${secure}`), ["text", randomBytes(3 * MIB)]];
    for (const message of sent) ws.send(message);
    assert.deepEqual(await ws.take(2), sent);
    ws.close(4002, "through");
    assert.deepEqual(await ws.closed, [4002, "through"]);
  });

  await t.test("fail with the reason", async () => {
    const reply = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: x\r\n\r\n";
    const careless = await listen(t, http.createServer().on("upgrade", (request, socket) => socket.end(reply)));
    assert.match((await call(`ws://127.0.0.1:${careless}`)).error, /incorrect Sec-WebSocket-Accept header/);
    assert.match((await call(`wss://127.0.0.1:${secure}`)).error, /certificate not valid for name/);
  });
});
