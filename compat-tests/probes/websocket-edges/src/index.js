// WebSockets beyond the usual path: misuse, failures, half-closed sockets, and clients that cross the network.
import { DurableObject } from "cloudflare:workers";
import { attempt, attempts, fresh, inside, probe, Runner, sleep, until, worker } from "../../lib/probe.js";
import { connect, listen, pair, UPGRADE, upgraded, watch } from "../../lib/sockets.js";

export class Host extends Runner {}

export default {
  async fetch(request, env, ctx) {
    const { pathname, origin } = new URL(request.url);
    if (pathname === "/serve/refuse") return new Response("no", { status: 403 });
    if (pathname === "/serve/redirect") return Response.redirect(`${origin}/serve/echo`);
    if (pathname === "/serve/proxy") return fetch(`${origin}/serve/echo`, request);
    if (pathname === "/serve/object") return fresh(env.Puppet).fetch(request);
    if (pathname !== "/serve/echo") return worker.fetch(request, env, ctx);
    const [client, server] = pair();
    server.binaryType = "arraybuffer";
    server.accept();
    server.addEventListener("message", ({ data }) => (data === "close" ? server.close(4002, "asked") : server.send(data)));
    const protocol = request.headers.get("sec-websocket-protocol")?.split(", ").at(-1);
    return upgraded(client, protocol && { "Sec-WebSocket-Protocol": protocol });
  },
};

/** Does what its messages and its sockets' tags say, and keeps a log. */
export class Puppet extends DurableObject {
  log = [];
  fetch(request) {
    const tags = new URL(request.url).pathname.split("/").filter(Boolean);
    const [client, server] = pair();
    if (tags.includes("standard") || tags.includes("accepted-client")) {
      server.accept();
      server.addEventListener("message", ({ data }) => this.webSocketMessage(server, data));
    } else this.ctx.acceptWebSocket(server, tags);
    if (tags.includes("accepted-client")) client.accept();
    if (tags.includes("twice")) return (this.response ??= upgraded(client));
    this.server = server;
    return upgraded(tags.includes("server-end") ? server : client);
  }
  webSocketMessage(ws, message) {
    if (message === "throw") throw new Error("thrown by the handler");
    if (message === "reject") return Promise.reject(new Error("rejected by the handler"));
    if (message === "abort") this.ctx.abort("asked to");
    if (message === "block") return void this.ctx.blockConcurrencyWhile(() => sleep(200).then(() => ws.send("unblocked")));
    if (message === "write") this.ctx.storage.kv.put("key", 1);
    ws.send(message);
  }
  async webSocketClose(ws, code, reason, wasClean) {
    const look = () => ({ listed: this.ctx.getWebSockets().length, readyState: ws.readyState });
    const tags = this.ctx.getTags(ws);
    const entry = { code, reason, wasClean, atOnce: look() };
    await null;
    entry.afterMicrotask = look();
    await sleep(50);
    entry.later = look();
    if (tags.includes("answers")) entry.answer = await attempts({ send: () => ws.send("late"), close: () => ws.close(4001, "late"), look });
    if (tags.includes("echoes")) entry.echo = await attempt(() => ws.close(code, reason));
    this.log.push(entry);
  }
  take(n) { return until(() => this.log.length >= n).then(() => this.log); }
  autoRespond() { this.ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong")); }
  stamps() { return this.ctx.getWebSockets().map((ws) => this.ctx.getWebSocketAutoResponseTimestamp(ws)?.constructor.name ?? null); }
  hangUp() { this.server.close(4003, "enough"); }
  socket() { return pair()[0]; }
  socketResponse() { return upgraded(pair()[0]); }
}

const facts = (ws) => ({ readyState: ws.readyState, url: ws.url, protocol: ws.protocol, extensions: ws.extensions, binaryType: ws.binaryType });
const served = (request, name, scheme = "ws") => new URL(`/serve/${name}`, request.url).href.replace("http", scheme);

probe("shapes", () => {
  const sockets = new WebSocketPair();
  return {
    members: Object.keys(WebSocket.prototype).sort(),
    statics: Object.keys(WebSocket).sort(),
    own: Object.keys(sockets[0]),
    pairKeys: Object.keys(sockets),
    pairMembers: Object.keys(WebSocketPair.prototype),
    iterated: [...sockets].map((ws, i) => ws === sockets[i]),
    tags: [sockets, sockets[0]].map(String),
    facts: facts(sockets[0]),
    handler: [sockets[0].onmessage, "onmessage" in sockets[0]],
  };
});

probe("event-shapes", async () => {
  const [a, b] = pair();
  const next = (type) => new Promise((resolve) => (b[`on${type}`] = resolve));
  const show = (event) => ({ ...event, class: event.constructor.name, trusted: event.isTrusted, target: event.target === b });
  a.accept();
  b.accept();
  a.send("x");
  const message = show(await next("message"));
  a.close(1000);
  return { message, close: show(await next("close")) };
});

probe("what-send-takes", async () => {
  const [a, b] = pair().map((ws) => listen(ws));
  const bytes = new Uint8Array([1, 2, 3, 4]);
  const values = ["", "é😀", 7, null, undefined, {}, bytes.subarray(1, 3), new DataView(bytes.buffer, 2), bytes.buffer, new ArrayBuffer(0), new SharedArrayBuffer(1), bytes];
  for (const value of values) a.ws.send(value);
  bytes.fill(9);
  a.ws.send(bytes);
  return { refused: await attempts({ nothing: () => a.ws.send(), symbol: () => a.ws.send(Symbol("s")) }), got: await b.take(values.length + 1) };
});

probe("send-a-blob", async () => {
  const [a, b] = pair().map((ws) => listen(ws));
  return [await attempt(() => a.ws.send(new Blob(["hi"]))), await b.take(1, 500)];
});

probe("misuse", () => {
  const [ws] = pair();
  return attempts({
    sendFirst: () => ws.send("x"),
    closeFirst: () => ws.close(),
    badOptions: () => ws.accept(5),
    acceptTwice: () => (ws.accept(), ws.accept()),
    binaryType: () => ((ws.binaryType = "text"), ws.binaryType),
    nullCode: () => ws.close(null),
    textCode: () => ws.close("abc"),
    noAttachment: () => ws.deserializeAttachment(),
    attachNothing: () => ws.serializeAttachment(),
    attachUndefined: () => (ws.serializeAttachment(undefined), ws.deserializeAttachment()),
    attachValues: () => (ws.serializeAttachment(new Map([[1n, new Date(0)]])), ws.deserializeAttachment()),
    attachFunction: () => ws.serializeAttachment({ f() {} }),
    attachInstance: () => (ws.serializeAttachment(new (class Point { x = 1; })()), ws.deserializeAttachment()),
    clone: () => structuredClone(ws),
    cloneResponse: () => upgraded(ws).clone(),
    copyResponse: () => new Response(null, upgraded(ws)).webSocket === ws,
    responseBody: () => new Response("x", { status: 101, webSocket: ws }),
    notASocket: () => new Response(null, { status: 101, webSocket: {} }),
    halfAPair: () => new WebSocketRequestResponsePair("a"),
  });
});

inside("hibernation-misuse", (s, ctx) => {
  const accepted = (index) => { const sockets = pair(); sockets[index].accept(); return sockets[0]; };
  const held = (tags) => { const [ws] = pair(); ctx.acceptWebSocket(ws, tags); return ws; };
  return attempts({
    notASocket: () => ctx.acceptWebSocket({}),
    accepted: () => ctx.acceptWebSocket(accepted(0)),
    peerAccepted: () => ctx.acceptWebSocket(accepted(1)),
    twice: () => ctx.acceptWebSocket(held()),
    acceptAfter: () => held().accept(),
    textTags: () => held("a"),
    nullTags: () => ctx.getTags(held(null)),
    setTags: () => ctx.getTags(held(new Set(["a"]))),
    oddTags: () => ctx.getTags(held(["b", 1, "b", "", null])),
    wideTag: () => attempt(() => held(["é".repeat(129)])).then((outcome) => outcome.threw?.slice(131)),
    standardTags: () => ctx.getTags(accepted(0)),
    nullTag: () => ctx.getWebSockets(null).length,
    numberTag: () => ctx.getWebSockets(1).length,
    plainPair: () => ctx.setWebSocketAutoResponse({ request: "a", response: "b" }),
    nullPair: () => ctx.setWebSocketAutoResponse(null),
    longResponse: () => ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("a", "é".repeat(1025))),
    stampOfNothing: () => ctx.getWebSocketAutoResponseTimestamp(),
    stampOfStandard: () => ctx.getWebSocketAutoResponseTimestamp(accepted(0)),
    ...Object.fromEntries([-1, 1.5, NaN, "7", null, 2 ** 32].map((ms) => [`timeout ${ms}`, () => (ctx.setHibernatableWebSocketEventTimeout(ms), ctx.getHibernatableWebSocketEventTimeout())])),
  });
});

inside("order-of-sockets", (s, ctx) => {
  const sockets = [pair(), pair(), pair()];
  const order = (tag) => ctx.getWebSockets(tag).map((ws) => sockets.findIndex(([own]) => own === ws));
  return sockets.map(([ws]) => (ctx.acceptWebSocket(ws, ["t"]), { all: order(), tagged: order("t") }));
});

probe("sockets-that-cannot-be-returned", (env) => {
  const stub = fresh(env.Puppet);
  const status = (path) => async () => (await stub.fetch(`http://object/${path}`, UPGRADE)).status;
  return attempts({
    accepted: status("accepted-client"),
    hibernatable: status("server-end"),
    once: status("twice"),
    twice: status("twice"),
    rpc: async () => void (await stub.socket()),
    rpcResponse: async () => void (await stub.socketResponse()),
  });
});

probe("upgrade-response", async (env) => {
  const response = await fresh(env.Puppet).fetch("http://object/", { headers: { Upgrade: "WebSocket" } });
  return { statusText: response.statusText, body: response.body, headers: [...response.headers], facts: facts(response.webSocket) };
});

probe("half-open", async () => {
  const [first, second] = pair();
  const [a, b] = [listen(first), listen(second, { allowHalfOpen: true })];
  a.ws.close(4000, "first");
  await b.take(1);
  b.ws.send("still here");
  b.ws.close(4001, "second");
  return { a: await a.take(2), b: b.events, states: [first.readyState, second.readyState] };
});

probe("send-in-the-close-listener", async () => {
  const [a, b] = pair().map((ws) => listen(ws));
  const outcome = new Promise((resolve) => b.ws.addEventListener("close", () => resolve(attempts({ send: () => b.ws.send("x"), close: () => b.ws.close(4000) }))));
  a.ws.close(1000);
  return [await outcome, await a.take(1)];
});

for (const api of ["standard", "hibernatable"]) {
  probe(`${api}-handler-throws`, async (env) => {
    const client = await connect(fresh(env.Puppet), api);
    for (const message of ["reject", "one", "throw"]) client.ws.send(message);
    await client.take(2, api === "standard" ? 5000 : 300);
    client.ws.send("two");
    return client.take(2);
  });

  probe(`${api}-socket-after-reset`, async (env) => {
    const stub = fresh(env.Puppet);
    const [bystander, client] = [await connect(stub, api), await connect(stub, api)];
    client.ws.send("abort");
    return { client: await client.take(1), bystander: await bystander.take(1), after: await attempts({ state: () => client.ws.readyState, send: () => client.ws.send("x"), close: () => client.ws.close() }) };
  });

  probe(`${api}-messages-pass-the-input-gate`, async (env) => {
    const client = await connect(fresh(env.Puppet), api);
    for (const message of ["block", "write", "after"]) client.ws.send(message);
    return client.take(3);
  });
}

for (const path of ["silent", "answers", "echoes"]) {
  probe(`close-handler-that-${path === "silent" ? "is-silent" : path}`, async (env) => {
    const stub = fresh(env.Puppet);
    const client = await connect(stub, path);
    client.ws.close(...(path === "echoes" ? [] : [4000, "bye"]));
    return { object: await stub.take(1), client: await client.take(2, 500) };
  });
}

probe("socket-closed-by-the-object-stays-listed", async (env) => {
  const stub = fresh(env.Puppet);
  await stub.autoRespond();
  const client = await connect(stub, "", { allowHalfOpen: true });
  await stub.hangUp();
  await client.take(1);
  client.ws.send("ping");
  await until(async () => (await stub.stamps())[0]);
  const stamps = await stub.stamps();
  const events = [...client.events];
  client.ws.close(1000);
  return { stamps, client: events, object: await stub.take(1) };
});

probe("auto-response", async (env) => {
  const stub = fresh(env.Puppet);
  await stub.autoRespond();
  const [client, standard] = [await connect(stub), await connect(stub, "standard")];
  const before = await stub.stamps();
  for (const message of ["write", "ping", "Ping", new TextEncoder().encode("ping"), "ping"]) client.ws.send(message);
  standard.ws.send("ping");
  return { before, client: await client.take(5), standard: await standard.take(1), after: await stub.stamps() };
});

probe("buffered-amount", async () => {
  const [a, b] = pair();
  a.accept();
  const seen = [a.bufferedAmount];
  for (const step of [() => a.send("é1"), () => a.send(new Uint8Array(10)), () => sleep(20), () => listen(b).take(2)]) {
    await step();
    seen.push(a.bufferedAmount);
  }
  return seen;
});

inside("buffered-amount-behind-the-output-gate", async (storage) => {
  const [a, b] = pair().map((ws) => listen(ws));
  storage.kv.put("key", 1);
  a.ws.send("abc");
  return [a.ws.bufferedAmount, await b.take(1), a.ws.bufferedAmount];
});

probe("a-listener-that-throws-ends-the-socket", async () => {
  const [first, second] = pair();
  second.addEventListener("message", () => { throw new TypeError("boom"); });
  const [a, b] = [listen(first), listen(second)];
  first.send("x");
  return { a: await a.take(1), b: await b.take(2), send: await attempt(() => second.send("y")) };
});

probe("aborting-the-fetch-ends-its-socket", async (env) => {
  const [stub, controller] = [fresh(env.Puppet), new AbortController()];
  const client = listen((await stub.fetch("http://object/", { ...UPGRADE, signal: controller.signal })).webSocket);
  controller.abort(new Error("stop"));
  return { client: await client.take(1, 1500), object: await stub.take(1) };
});

probe("constructor-refusals", (env, ctx, request) => {
  const url = served(request, "echo");
  const make = (...values) => () => new WebSocket(...values).readyState;
  return attempts({
    nothing: make(), relative: make("/path"), http: make(served(request, "echo", "http")), ftp: make(served(request, "echo", "ftp")), fragment: make(`${url}#a`),
    emptyProtocol: make(url, ""), spaced: make(url, "a b"), badInList: make(url, ["a", "b/c"]), repeated: make(url, ["a", "a"]), none: make(url, []), options: make(url, {}),
  });
});

// workerd adds a spurious error event after it has answered a close frame, which is left out here.
probe("constructor-connects", async (env, ctx, request) => {
  const url = served(request, "echo");
  const client = watch(new WebSocket(url, ["one", "two"]));
  const look = () => ({ ...facts(client.ws), url: client.ws.url === url, extensions: typeof client.ws.extensions === "string" || client.ws.extensions === null });
  const early = { ...look(), ...(await attempts({ send: () => client.ws.send("x"), accept: () => client.ws.accept() })) };
  await client.take(1);
  const open = look();
  const origin = new Promise((resolve) => client.ws.addEventListener("message", (event) => resolve(event.origin?.replace(/\d+$/, "port"))));
  for (const message of ["é", new Uint8Array([1, 2]), "close"]) client.ws.send(message);
  return { early, open, origin: await origin, events: (await client.take(4)).slice(0, 4) };
});

probe("constructor-without-protocol", async (env, ctx, request) => {
  const client = watch(new WebSocket(served(request, "object")));
  await client.take(1);
  client.ws.send("hi");
  return [client.ws.protocol, await client.take(2)];
});

for (const name of ["refuse", "redirect"]) {
  probe(`constructor-meets-${name}`, (env, ctx, request) => watch(new WebSocket(served(request, name))).take(2));
}

probe("close-while-connecting", async (env, ctx, request) => {
  const client = watch(new WebSocket(served(request, "echo")));
  client.ws.close(1000);
  return [client.ws.readyState, await client.take(2)];
});

for (const name of ["echo", "redirect", "proxy", "object"]) {
  probe(`fetch-upgrade-${name}`, async (env, ctx, request) => {
    const response = await fetch(served(request, name, "http"), UPGRADE);
    const client = listen(response.webSocket);
    client.ws.send("x".repeat(100_000));
    return { status: response.status, statusText: response.statusText, upgrade: response.headers.get("upgrade"), facts: facts(client.ws), length: (await client.take(1))[0].length };
  });
}

probe("fetch-upgrade-refused", async (env, ctx, request) => {
  const response = await fetch(served(request, "refuse", "http"), UPGRADE);
  return [response.status, response.webSocket, await response.text()];
});

probe("fetch-with-ws-scheme", (env, ctx, request) => attempt(async () => (await fetch(served(request, "echo"), UPGRADE)).status).then((r) => r.rejected?.replace(/:\d+/, "") ?? r));
