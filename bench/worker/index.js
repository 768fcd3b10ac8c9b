// Every workload, written as users write Workers. The path picks one; `objects` says how many objects share its load.
import { DurableObject } from "cloudflare:workers";
import { Hono } from "hono";

export class Plain extends DurableObject {
  calls = 0;

  fetch(request) {
    return request.method === "POST" ? new Response(request.body) : new Response(`call ${++this.calls}`);
  }

  add(a, b) {
    return a + b;
  }

  echo(value) {
    return value;
  }
}

export class Table extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    this.sql = ctx.storage.sql;
    this.sql.exec("CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY, name TEXT, price REAL, stock INTEGER)");
    this.sql.exec("CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, at INTEGER, text TEXT)");
    if (this.sql.exec("SELECT count(*) AS n FROM items").one().n > 0) return;
    for (let id = 0; id < 500; id++) {
      this.sql.exec("INSERT INTO items VALUES (?, ?, ?, ?)", id, `item number ${id}`, id * 1.25, id % 17);
      if (id < 100) ctx.storage.kv.put(`user:${id}`, { id, name: `user ${id}`, tags: ["a", "b"] });
    }
  }

  row(id) {
    return this.sql.exec("SELECT * FROM items WHERE id = ?", id).one();
  }

  rows() {
    return this.sql.exec("SELECT * FROM items").toArray().length;
  }

  insert(text) {
    this.sql.exec("INSERT INTO events (at, text) VALUES (?, ?)", Date.now(), text);
  }

  async increment() {
    const count = ((await this.ctx.storage.get("count")) ?? 0) + 1;
    await this.ctx.storage.put("count", count);
    return count;
  }

  async list() {
    return (await this.ctx.storage.list({ prefix: "user:" })).size;
  }

  async store(bytes) {
    await this.ctx.storage.put("value", `${Math.random()}`.repeat(bytes / 16).slice(0, bytes));
  }

  async load(bytes) {
    const value = await this.ctx.storage.get(`value:${bytes}`);
    if (value === undefined) await this.ctx.storage.put(`value:${bytes}`, "x".repeat(bytes));
    return value?.length ?? 0;
  }
}

export class Fresh extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)");
  }

  write(text) {
    this.ctx.storage.sql.exec("INSERT INTO notes (text) VALUES (?)", text);
  }
}

export class Room extends DurableObject {
  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(_sender, message) {
    for (const socket of this.ctx.getWebSockets()) socket.send(message);
  }
}

export class Clock extends DurableObject {
  #ringing = [];

  /** Resolves when the alarm has run. */
  async ring() {
    const { promise, resolve } = Promise.withResolvers();
    this.#ringing.push(resolve);
    await this.ctx.storage.setAlarm(Date.now() + 1);
    await promise;
  }

  alarm() {
    for (const resolve of this.#ringing.splice(0)) resolve();
  }
}

let turn = 0;
const pick = (namespace, url) => namespace.getByName(`object ${turn++ % Number(url.searchParams.get("objects") ?? 100)}`);
const bytesOf = (url) => Number(url.searchParams.get("bytes"));
const made = new Map();
const once = (name, make) => made.get(name) ?? made.set(name, make()).get(name);
const records = (bytes) => Array.from({ length: bytes / 50 }, (_, id) => ({ id, name: `record ${id}`, score: id / 3, done: id % 2 === 0 }));
const text = (value) => new Response(String(value));
const encoder = new TextEncoder();

const app = new Hono().basePath("/hono");
app.use(async (c, next) => {
  await next();
  c.header("x-served-by", "bench");
});
app.get("/items/:id", async (c) => c.json(await pick(c.env.Table, new URL(c.req.url)).row(Number(c.req.param("id")))));

const routes = {
  fetch: (request, env, url) => pick(env.Plain, url).fetch(request),
  rpc: async (_, env, url) => text(await pick(env.Plain, url).add(turn, 2)),
  row: async (_, env, url) => Response.json(await pick(env.Table, url).row(turn % 500)),
  rows: async (_, env, url) => text(await pick(env.Table, url).rows()),
  insert: async (_, env, url) => text(await pick(env.Table, url).insert("something happened")),
  increment: async (_, env, url) => text(await pick(env.Table, url).increment()),
  new: async (_, env) => text(await env.Fresh.getByName(crypto.randomUUID()).write("the first note")),
  room: (request, env, url) => env.Room.getByName(url.searchParams.get("name")).fetch(request),
  alarm: async (_, env, url) => text(await pick(env.Clock, url).ring()),
  list: async (_, env, url) => text(await pick(env.Table, url).list()),
  store: async (_, env, url) => text(await pick(env.Table, url).store(bytesOf(url))),
  load: async (_, env, url) => text(await pick(env.Table, url).load(bytesOf(url))),
  read: async (request) => text((await request.arrayBuffer()).byteLength),
  send: (_, env, url) => new Response(once(url.search, () => new Uint8Array(bytesOf(url)))),
  "rpc-bytes": async (_, env, url) => text((await pick(env.Plain, url).echo(once(url.search, () => new Uint8Array(bytesOf(url))))).length),
  "rpc-records": async (_, env, url) => text((await pick(env.Plain, url).echo(once(`records${url.search}`, () => records(bytesOf(url))))).length),
  outbound: async (_, env, url) => text(await (await fetch(`http://127.0.0.1:${url.searchParams.get("port")}/`)).text()),
  async crypto(request) {
    const key = await crypto.subtle.importKey("raw", encoder.encode("a secret"), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
    const digest = await crypto.subtle.digest("SHA-256", encoder.encode(request.url.repeat(30)));
    return text((await crypto.subtle.sign("HMAC", key, digest)).byteLength);
  },
  hono: (request, env) => app.fetch(request, env),
};

export default {
  fetch(request, env) {
    const url = new URL(request.url);
    if (url.pathname === "/") return new Response("hello");
    return routes[url.pathname.split("/")[1]](request, env, url);
  },
};
