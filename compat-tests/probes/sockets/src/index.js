// cloudflare:sockets, against this server's own HTTP port and against `connect` handlers.
import * as sockets from "cloudflare:sockets";
import { connect } from "cloudflare:sockets";
import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";
import { attempt, attempts, fresh, probe, sleep, worker } from "../../lib/probe.js";

export default worker;

const bytes = (text) => new TextEncoder().encode(text);
const soon = (promise) => attempt(() => Promise.race([promise, sleep(300).then(() => "pending")]));
const textOf = (socket) => new Response(socket.readable).text();
const self = (request) => new URL(request.url).host;
const GET = "GET /missing HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";
const atGlobalScope = await attempt(() => connect("127.0.0.1:19949"));

async function send(socket, text) {
  const writer = socket.writable.getWriter();
  await writer.write(bytes(text));
  await writer.close();
}

/** What it does depends on the host that was asked for. */
export class Peer extends WorkerEntrypoint {
  async connect(socket) {
    const info = await socket.opened;
    const [host] = info.localAddress.split(":");
    if (host === "echo") return socket.readable.pipeTo(socket.writable);
    if (host === "info") return send(socket, JSON.stringify([info, socket.secureTransport, socket.protocol, await attempt(() => socket.startTls())]));
    if (host === "throw") throw new RangeError("no");
  }
}
export class Deaf extends WorkerEntrypoint {}
export class Echo extends DurableObject {
  connect(socket) { return socket.readable.pipeTo(socket.writable); }
}

probe("module", () => ({ names: Object.keys(sockets), length: connect.length, atGlobalScope }));
probe("shape", async (env, ctx, request) => {
  const socket = connect(self(request));
  const opened = JSON.stringify(await socket.opened).replace(self(request), "self");
  const { upgraded, secureTransport, protocol } = socket;
  const members = Object.getOwnPropertyNames(Object.getPrototypeOf(socket)).sort();
  return { tag: String(socket), keys: Object.keys(socket), members, opened, info: Object.keys(await socket.opened), upgraded, secureTransport, protocol, same: socket.closed === socket.closed, size: socket.writable.getWriter().desiredSize };
});
probe("arguments", (env, ctx, request) => {
  const to = (...values) => () => env.Peer.connect(...values).secureTransport;
  return attempts({
    nothing: () => connect(), fetcherNothing: to(), empty: to(""), noPort: to("a"), noHost: to(":1"), badPort: to("a:99999"), url: to("tcp://a:1"), path: to("a:1/b"), number: to(5), null: to(null),
    record: to({ hostname: "a", port: "1" }), noHostname: to({ port: 1 }), recordNoPort: to({ hostname: "a" }), largePort: to({ hostname: "a", port: 70000 }), negativePort: to({ hostname: "a", port: -1 }), textPort: to({ hostname: "a", port: "x" }),
    space: to({ hostname: "a b", port: 1 }), long: to(`${"a".repeat(255)}:1`), badTransport: to("a:1", { secureTransport: "yes" }), badOptions: to("a:1", 1), nullOptions: to("a:1", null),
    starttls: to("a:1", { secureTransport: "starttls" }), on: to("a:1", { secureTransport: "on" }),
    mark: () => connect(self(request), { highWaterMark: 10 }).writable.getWriter().desiredSize, badMark: to("a:1", { highWaterMark: -1 }),
  });
});
probe("exchange", async (env, ctx, request) => {
  const { hostname, port } = new URL(request.url);
  const socket = connect({ hostname, port: Number(port) });
  const writer = socket.writable.getWriter();
  await writer.write(bytes(GET));
  const reader = socket.readable.getReader({ mode: "byob" });
  const start = new TextDecoder().decode((await reader.readAtLeast(12, new Uint8Array(12))).value);
  const unread = await soon(socket.closed);
  while (!(await reader.read(new Uint8Array(4096))).done);
  return { start, unread, closed: await soon(socket.closed), write: await attempt(() => writer.write(bytes("a"))), close: await soon(socket.close()) };
});
probe("half-open", async (env, ctx, request) => {
  const socket = connect(self(request), { allowHalfOpen: true });
  const writer = socket.writable.getWriter();
  await writer.write(GET);
  await textOf(socket);
  return [await soon(socket.closed), await soon(writer.closed), await soon(writer.close()), await soon(socket.closed)];
});
probe("close", async (env, ctx, request) => {
  const socket = connect(self(request));
  const [reader, writer] = [socket.readable.getReader(), socket.writable.getWriter()];
  const waiting = attempt(() => reader.read());
  const closing = socket.close();
  const during = await Promise.all([attempt(() => writer.write(bytes("a"))), attempt(() => reader.read())]);
  return { during, close: await soon(closing), waiting: await soon(waiting), closed: await soon(socket.closed), again: await soon(socket.close()), read: await soon(reader.read()), write: await soon(writer.write(bytes("a"))), readerClosed: await soon(reader.closed), writerClosed: await soon(writer.closed) };
});
probe("start-tls-refusals", (env, ctx, request) => {
  const open = (secureTransport) => connect(self(request), { secureTransport });
  return attempts({
    off: () => open("off").startTls(), on: () => open("on").startTls(),
    twice: () => { const socket = open("starttls"); socket.startTls(); return socket.startTls(); },
    closed: async () => { const socket = open("starttls"); await socket.close(); return socket.startTls(); },
    old: async () => {
      const socket = open("starttls");
      await socket.opened;
      const { secureTransport } = socket.startTls();
      return [secureTransport, socket.upgraded, await soon(socket.closed), socket.upgraded, socket.readable.locked, socket.writable.locked];
    },
    locked: async () => { const socket = open("starttls"); await socket.opened; socket.writable.getWriter(); return soon(socket.startTls().closed); },
  });
});
probe("handlers", async (env) => {
  const echo = async (fetcher) => { const socket = fetcher.connect("echo:1"); return (await Promise.all([textOf(socket), send(socket, "hello")]))[0]; };
  const fate = async (socket) => [await soon(socket.opened), await soon(textOf(socket)), await soon(socket.closed)];
  return attempts({
    entrypoint: () => echo(env.Peer), object: () => echo(fresh(env.Echo)), info: () => textOf(env.Peer.connect("info:7")),
    returns: () => fate(env.Peer.connect("return:1")), throws: () => fate(env.Peer.connect("throw:1")), missing: () => env.Deaf.connect("a:1").opened,
  });
});
probe("refused", async () => {
  const socket = connect("127.0.0.1:19949");
  const [reader, writer] = [socket.readable.getReader(), socket.writable.getWriter()];
  const early = Promise.all([soon(reader.read()), soon(writer.write(bytes("a")))]);
  return { opened: await soon(socket.opened), closed: await soon(socket.closed), early: await early, read: await soon(reader.read()), write: await soon(writer.write(bytes("a"))), close: await soon(socket.close()) };
});
