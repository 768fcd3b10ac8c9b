// Stores something of every kind (/fill), changes some of it (/change), and describes all that it reads back (/read).
import { DurableObject } from "cloudflare:workers";
import { describe, SAMPLES, seededValue } from "../../probes/serialization/src/values.js";

const FAR_MS = Date.UTC(2035, 0, 1);
const ODD_NAME = "naïve/名前 \u0000'";
const PART_BYTES = 5 << 20;

const pattern = (length, seed) => Uint8Array.from({ length }, (_, at) => (at * seed + (at >> 10)) % 251);
const sha256 = async (bytes) => [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))].join();

export class Plain extends DurableObject {
  async fill() {
    for (const [name, make] of Object.entries(SAMPLES)) await this.ctx.storage.put(name, { value: make() });
    for (let seed = 0; seed < 24; seed++) await this.ctx.storage.put(`seed ${seed}`, { value: seededValue(seed) });
    await this.ctx.storage.setAlarm(FAR_MS);
  }

  put(key, value) {
    return this.ctx.storage.put(key, { value });
  }

  arm(timeMs) {
    return this.ctx.storage.setAlarm(timeMs);
  }

  alarm() {
    return this.env.KV.put(`woke ${this.ctx.id.name}`, "");
  }

  async read() {
    const values = Array.from(await this.ctx.storage.list(), ([key, { value }]) => [key, describe(value)]);
    return { values, alarm: await this.ctx.storage.getAlarm() };
  }
}

export class Room extends Plain {
  #facet(name) {
    return this.ctx.facets.get(name, () => ({ class: this.ctx.exports.Room }));
  }

  /** Calls a method of the facet that `path` leads to. */
  inside([name, ...path], method, ...parameters) {
    return name === undefined ? this[method](...parameters) : this.#facet(name).inside(path, method, ...parameters);
  }

  drop(name) {
    this.ctx.facets.delete(name);
  }

  wipe() {
    return this.ctx.storage.deleteAll();
  }

  exec(query) {
    return this.ctx.storage.sql.exec(query).toArray();
  }
}

const SCHEMA = [
  "CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT, bytes BLOB, weight REAL)",
  "INSERT INTO notes VALUES (7, 'the running fox', x'00ff', 1.5), (9, 'a sleeping dog', NULL, 9007199254740993)",
  "CREATE VIRTUAL TABLE search USING fts5(body, tokenize = porter)",
  "INSERT INTO search SELECT body FROM notes",
  "CREATE TRIGGER indexed AFTER INSERT ON notes BEGIN INSERT INTO search VALUES (new.body); END",
];
const QUERIES = [
  "SELECT id, body, hex(bytes), weight FROM notes",
  "SELECT highlight(search, 0, '[', ']'), rank FROM search('run')",
  "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE '%miniflare%' ORDER BY name",
];
const FACETS = [["a"], ["a", "inner"], ["b"], ["dropped"]];

const routes = {
  async fill({ Room, Plain, KV, DB, BUCKET }) {
    const [room, unique] = [Room.getByName("main"), Room.newUniqueId()];
    await Promise.all([room.fill(), Plain.getByName("old").fill(), Room.getByName(ODD_NAME).put("k", 1), Room.get(unique).put("k", 2n)]);
    for (const sql of SCHEMA) await Promise.all([room.exec(sql), DB.prepare(sql).run()]);
    for (const path of FACETS) await room.inside(path, "put", "path", path);
    await room.drop("dropped");
    await Room.getByName("wiped").put("k", 3);
    await Room.getByName("wiped").wipe();

    await KV.put("unique", unique.toString());
    await KV.put(ODD_NAME, "text", { metadata: { nested: [1, "é"] }, expiration: 2_000_000_000 });
    await KV.put("empty", "");
    await KV.put("large", pattern(700_000, 3));
    await KV.put("doomed", "soon gone");

    const httpMetadata = { contentType: "text/plain", cacheControl: "no-cache", cacheExpiry: new Date(FAR_MS) };
    const bytes = pattern(300_000, 5);
    await BUCKET.put(ODD_NAME, bytes, { httpMetadata, customMetadata: { é: "ü" }, sha256: await crypto.subtle.digest("SHA-256", bytes) });
    await BUCKET.put("empty", "");
    await BUCKET.put("doomed", "soon gone");
    const upload = await BUCKET.createMultipartUpload("parts", { customMetadata: { in: "parts" } });
    const last = await upload.uploadPart(5, pattern(10, 9));
    await upload.complete([await upload.uploadPart(2, pattern(PART_BYTES, 7)), last]);
    await (await BUCKET.createMultipartUpload("unfinished")).uploadPart(1, "x");
    await caches.default.put("http://example.test/", new Response("x", { headers: { "cache-control": "max-age=3600" } }));
  },

  async change({ Room, KV, DB, BUCKET }) {
    await Room.getByName("main").inside(["a", "inner"], "put", "more", 1);
    await Room.getByName("main").drop("b");
    await Promise.all([KV.put("empty", "no longer"), KV.put("added", "1"), KV.delete("doomed")]);
    await Promise.all([BUCKET.put("empty", "no longer"), BUCKET.delete("doomed")]);
    await DB.prepare("INSERT INTO notes (body) VALUES ('more runs')").run();
  },

  async read({ Room, Plain, KV, DB, BUCKET }) {
    const room = Room.getByName("main");
    const objects = [room, Plain.getByName("old"), Room.getByName(ODD_NAME), Room.getByName("wiped"), Room.get(Room.idFromString(await KV.get("unique")))];
    const keys = (await KV.list()).keys.filter(({ name }) => !name.startsWith("woke"));
    const readObject = async ({ key }) => {
      const found = await BUCKET.get(key);
      const { version, size, etag, uploaded, checksums, httpMetadata, customMetadata } = found;
      return { key, version, size, etag, uploaded, checksums, httpMetadata, customMetadata, bytes: await sha256(await found.arrayBuffer()) };
    };
    return {
      objects: await Promise.all(objects.map((object) => object.read())),
      facets: await Promise.all(FACETS.map(async (path) => (await room.inside(path, "read")).values)),
      sql: await Promise.all(QUERIES.map((sql) => room.exec(sql))),
      d1: await Promise.all([...QUERIES, "SELECT * FROM d1_migrations"].map((sql) => DB.prepare(sql).raw())),
      kv: await Promise.all(keys.map(async (key) => [key, await sha256(await KV.get(key.name, "arrayBuffer"))])),
      r2: await Promise.all((await BUCKET.list()).objects.map(readObject)),
    };
  },

  arm: ({ Room, Plain }, timeMs) => Promise.all([Room.getByName("sleeper").arm(timeMs), Plain.getByName("old sleeper").arm(timeMs)]),
  woke: async ({ KV }) => (await KV.list({ prefix: "woke" })).keys.map(({ name }) => name),
  id: ({ Room }, name) => Room.idFromName(name).toString(),
  call: ({ Room }, [name, method, ...parameters]) => Room.getByName(name)[method](...parameters),
  each: ({ Room }, [count, ...call]) => Promise.all(Array.from({ length: count }, (_, n) => Room.getByName(`n${n}`).inside(...call))),
};

export default {
  async fetch(request, env) {
    const argument = request.method === "POST" ? await request.json() : undefined;
    return Response.json((await routes[new URL(request.url).pathname.slice(1)](env, argument)) ?? null);
  },
};
