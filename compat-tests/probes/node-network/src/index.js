// node:net, node:tls, node:http and node:dns. Clients talk to this server's own port.
import * as cloudflareNode from "cloudflare:node";
import dns from "node:dns";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { attempt, attempts, probe, sleep, worker } from "../../lib/probe.js";

const echo = http.createServer(async (req, res) => {
  res.setHeader("x-seen", `${req.method} ${req.url} ${req.headers.authorization} ${req.headers["x-list"]}`);
  res.end(await text(req));
});
const handler = cloudflareNode.httpServerHandler(echo);
net.createServer((socket) => socket.on("data", (bytes) => socket.end(`${socket.localPort} ${bytes}`))).listen(7);
export default { ...cloudflareNode.connectHandler(), fetch: (request, ...rest) => (new URL(request.url).pathname.startsWith("/echo") ? handler : worker).fetch(request, ...rest) };

const coded = (cases) => Object.fromEntries(Object.entries(cases).map(([label, run]) => {
  try { return [label, run()]; } catch (error) { return [label, `${error.name} ${error.code}: ${error.message}`]; }
}));
const portOf = (request) => Number(new URL(request.url).port);
const record = (emitter, names, seen = []) => (names.split(" ").forEach((name) => emitter.on(name, () => seen.push(name))), seen);

async function serve(listener, init, url = "http://example.com/a?b=c") {
  const server = http.createServer(listener).listen();
  try {
    const response = await cloudflareNode.handleAsNodeRequest(server.address().port, new Request(url, init));
    return [response.status, response.statusText, [...response.headers], await response.text()];
  } finally {
    server.close();
  }
}

probe("names", () => Object.fromEntries(Object.entries({ cloudflareNode, net, tls, http, https, dns, promises: dns.promises }).map(([name, module]) => [name, Object.keys(module).filter((key) => key !== "default").sort()])));
probe("is-ip", () => ["1.2.3.4", "1.2.3", "01.2.3.4", "256.1.1.1", "::", "::1", "::ffff:1.2.3.4", "fe80::1%eth0", "1::2::3", "[::1]", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7:8:9", "g::", "", null, 5].map((value) => net.isIP(value)));
probe("block-list", () => {
  const list = new net.BlockList();
  list.addAddress("1.1.1.1");
  list.addRange("10.0.0.1", "10.0.0.9");
  list.addSubnet("192.168.0.0", 16);
  list.addSubnet("2001:db8::", 32, "ipv6");
  const copy = new net.BlockList();
  copy.fromJSON(list.toJSON());
  return coded({
    rules: () => copy.rules, v4: () => ["1.1.1.1", "10.0.0.9", "10.0.0.10", "192.168.9.9", "x"].map((address) => list.check(address)),
    v6: () => ["::ffff:1.1.1.1", "2001:db8::5", "2001:db9::"].map((address) => list.check(address, "ipv6")),
    bad: () => list.addAddress("x"), order: () => list.addRange("2.0.0.0", "1.0.0.0"), prefix: () => list.addSubnet("1.0.0.0", 33), family: () => list.check("a", "x"),
  });
});
probe("socket-address", () => coded({
  plain: () => new net.SocketAddress().toJSON(), v6: () => net.SocketAddress.parse("[::1]:81").toJSON(), none: () => net.SocketAddress.parse("name"),
  bad: () => new net.SocketAddress({ address: "x" }), port: () => new net.SocketAddress({ port: 70000 }),
}));
probe("net-refusals", () => coded({
  path: () => net.connect("/a"), nothing: () => net.connect({}), port: () => net.connect(70000), type: () => net.connect({ port: true }),
  fd: () => new net.Socket({ fd: 1 }), objects: () => new net.Socket({ objectMode: true }), timeout: () => new net.Socket().setTimeout(-1), called: () => net.Socket() instanceof net.Socket,
  unchecked: () => tls.connect({ port: 19949, rejectUnauthorized: false }), alpn: () => tls.connect({ port: 19949, ALPNProtocols: ["h2"] }), identity: () => tls.connect({ port: 19949, checkServerIdentity() {} }),
}));
probe("net-exchange", async (env, ctx, request) => {
  const socket = net.connect(portOf(request), "127.0.0.1");
  const events = record(socket, "connect ready");
  const before = [socket.connecting, socket.pending, socket.readyState];
  socket.write("POST /echo HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi");
  await once(socket, "ready");
  const during = [socket.readyState, socket.remoteAddress, socket.remoteFamily, socket.localAddress];
  let reply = "";
  socket.setEncoding("utf8").on("data", (part) => (reply += part));
  const [hadError] = await once(socket, "close");
  return { before, during, events, hadError, status: reply.split("\r")[0], read: socket.bytesRead === reply.length, written: socket.bytesWritten, after: socket.readyState };
});
probe("net-server", async (env, ctx) => {
  const socket = ctx.exports.default.connect("a:7");
  await socket.writable.getWriter().write(new TextEncoder().encode("hi"));
  const [taken] = await once(net.createServer().listen(7), "error");
  return [await new Response(socket.readable).text(), taken.code];
});
probe("net-timeout", async (env, ctx, request) => {
  const socket = net.connect({ port: portOf(request), host: "127.0.0.1", timeout: 20 });
  await once(socket, "timeout");
  const { destroyed } = socket;
  await once(socket.destroy(), "close");
  return [destroyed, socket.destroyed];
});
probe("server-identity", () => {
  const check = (host, cert) => tls.checkServerIdentity(host, cert)?.message ?? "ok";
  const cert = { subjectaltname: "DNS:*.a.com, DNS:b.com, IP Address:0:0:0:0:0:0:0:1" };
  return [...["x.a.com", "x.y.a.com", "B.com.", "::1", "1.1.1.1"].map((host) => check(host, cert)), check("a", { subject: { CN: "b" } }), check("a", {})];
});
probe("server-responses", () => attempts({
  whole: () => serve((req, res) => res.end("é")),
  empty: () => serve((req, res) => res.end()),
  head: () => serve((req, res) => res.writeHead(404, "Lost", { "X-A": ["1", "2"], "set-cookie": ["a=1", "b=2"] }).end("x")),
  status: () => serve((req, res) => ((res.statusCode = 201), res.end("x"))),
  pieces: () => serve(async (req, res) => (res.write("a"), await sleep(1), res.end("62", "hex"))),
  piped: () => serve((req, res) => Readable.from(["a", "b"]).pipe(res)),
  noContent: () => serve((req, res) => res.writeHead(204).end("x")),
  headRequest: () => serve((req, res) => res.end("x"), { method: "HEAD" }),
  cut: () => serve((req, res) => res.setHeader("content-length", 2).end("abc")),
  throws: () => serve(() => { throw new RangeError("no"); }),
  destroyed: () => serve((req, res) => setTimeout(() => res.destroy(new Error("no")), 1)),
  missing: () => cloudflareNode.handleAsNodeRequest(9, new Request("http://a/")),
}));
probe("server-request", async () => {
  let seen;
  await serve(async (req, res) => {
    const { method, url, headers, rawHeaders, httpVersion, socket } = req;
    seen = { method, url, headers, rawHeaders, httpVersion, peer: [socket.remoteAddress, socket.encrypted], body: await text(req), complete: req.complete, cloudflare: Object.keys(req.cloudflare) };
    res.end();
  }, { method: "PUT", body: "hi", headers: { "X-B": "1", "cf-connecting-ip": "1.2.3.4" } });
  return seen;
});
probe("repeated-request-headers", async () => {
  const headers = ["authorization", "accept"].flatMap((name) => [[name, "1"], [name, "2"]]);
  return (await serve((req, res) => res.end(JSON.stringify(req.headers)), { headers }))[3];
});
probe("response-headers", async () => {
  let seen;
  await serve((req, res) => {
    res.setHeader("X-A", 1).appendHeader("x-a", "2").setHeader("X-B", "b").removeHeader("x-b");
    seen = coded({
      all: () => [res.getHeaders(), res.getHeaderNames(), res.getRawHeaderNames(), res.hasHeader("X-A"), res.headersSent],
      name: () => res.setHeader("a b", "c"), value: () => res.setHeader("a", "b\r\nc: d"), missing: () => res.setHeader("a"), status: () => res.writeHead(99),
      ended: () => [res.end().headersSent, res.writableEnded, res.finished], late: () => res.setHeader("a", "b"), twice: () => res.writeHead(200),
    });
  });
  return seen;
});
probe("client", async (env, ctx, request) => {
  const req = http.request(`http://u:p@127.0.0.1:${portOf(request)}/echo?a`, { method: "post", headers: { "X-List": "1" } });
  req.write("a");
  req.end("b");
  const [res] = await once(req, "response");
  return [req.method, req.path, req.protocol, req.host, res.statusCode, res.headers["x-seen"], await text(res), res.complete];
});
probe("client-refusals", () => coded({
  protocol: () => http.request("https://127.0.0.1/"), secure: () => https.request("http://127.0.0.1/"), path: () => http.request({ path: "/a b" }), authority: () => http.request({ path: "//a/" }),
  method: () => http.request({ method: "a b" }), host: () => http.request({ host: 1 }), agent: () => http.request({ agent: {} }), socket: () => http.request({ socketPath: "/a" }),
  agents: () => [http.globalAgent, https.globalAgent, new https.Agent({ maxSockets: 2 })].map(({ protocol, defaultPort, keepAlive, maxSockets }) => [protocol, defaultPort, keepAlive, maxSockets]),
}));
probe("dns-without-a-query", async () => ({
  literal: await attempt(() => dns.promises.lookup("127.0.0.1")),
  all: await new Promise((resolve) => dns.lookup("::1", { all: true }, (...values) => resolve(values))),
  servers: await dns.getServers(), code: dns.NOTFOUND,
}));
