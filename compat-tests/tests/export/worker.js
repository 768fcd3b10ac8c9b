// Runs unchanged under Wrangler. The path names a step, and the body is its arguments.
import { DurableObject, WorkflowEntrypoint } from "cloudflare:workers";

const MIB = 1 << 20;
const FAR_MS = 4_000_000_000_000;
const NAMES = ["plain", "../../x/y", "é😀", "only facets"];
const ssecKey = "ab".repeat(32);

const bytesOf = (length, seed) => new Uint8Array(length).fill(seed).fill(seed + 1, length / 3);
const digest = async (body) => [...new Uint8Array(await crypto.subtle.digest("SHA-256", await body.arrayBuffer()))].join();
const each = (items, work) => Promise.all(items.map(work));

export class Part extends DurableObject {
  #at([name, ...rest], work) {
    return work(this.ctx.facets.get(name, () => ({ class: this.ctx.exports.Part })), rest);
  }

  set(path, value) {
    return path.length === 0 ? this.ctx.storage.kv.put("value", value) : this.#at(path, (facet, rest) => facet.set(rest, value));
  }

  get(path) {
    return path.length === 0 ? (this.ctx.storage.kv.get("value") ?? null) : this.#at(path, (facet, rest) => facet.get(rest));
  }

  ringAt(timeMs) {
    return this.ctx.storage.setAlarm(timeMs);
  }

  alarm() {
    this.set([], `rang as ${this.ctx.id.name}`);
  }

  async describe() {
    return [await each([[], ["a"], ["a", "b/c"], ["d"]], (path) => this.get(path)), await this.ctx.storage.getAlarm()];
  }
}

export class Note extends Part {}
export class Memo extends Part {}

export class Flow extends WorkflowEntrypoint {
  async run(event, step) {
    const first = await step.do("first", async () => crypto.randomUUID());
    await this.env.KV.put("first", first);
    return [first, (await step.waitForEvent("go", { type: "go" })).payload];
  }
}

const steps = {
  set: ({ NOTES }, name, value) => NOTES.getByName(name).set([], value),
  get: ({ NOTES }, name) => NOTES.getByName(name).get([]),
  idOf: ({ NOTES }, name) => NOTES.idFromName(name).toString(),
  getById: ({ NOTES }, id) => NOTES.get(NOTES.idFromString(id)).get([]),
  ringIn: ({ NOTES }, name, delayMs) => NOTES.getByName(name).ringAt(Date.now() + delayMs),
  putFile: ({ FILES }, key, length, seed) => FILES.put(key, bytesOf(length, seed)),
  getFile: async ({ FILES }, key) => (await FILES.head(key)) && digest(await FILES.get(key)),
  call: (env, binding, method, ...args) => env[binding][method](...args),

  async setUnnamed({ NOTES }, value) {
    const id = NOTES.newUniqueId();
    await NOTES.get(id).set([], value);
    return id.toString();
  },

  /** What Wrangler has a place for. */
  async fill({ NOTES, KV, ODD, DB, FILES }) {
    await each(NAMES.slice(0, -1), (name) => NOTES.getByName(name).set([], name));
    await each([["a", "b/c"], ["d"]], (path) => each([NAMES[0], NAMES.at(-1)], (name) => NOTES.getByName(name).set(path, path.join())));
    await NOTES.getByName(NAMES[0]).ringAt(FAR_MS);
    await KV.put("../small", "é", { metadata: { a: [1] }, expiration: 2_100_000_000 });
    await KV.put("empty", "");
    await KV.put("large", bytesOf(MIB + 1, 1));
    await ODD.put("key", "odd");
    await DB.exec("CREATE TABLE t (a PRIMARY KEY, b); CREATE VIRTUAL TABLE words USING fts5(text)");
    await DB.exec("INSERT INTO t VALUES (1, x'00ff'), ('two', 2.5); INSERT INTO words VALUES ('red fox')");
    const [httpMetadata, sha256] = [{ contentType: "text/plain", cacheExpiry: new Date(FAR_MS) }, await crypto.subtle.digest("SHA-256", bytesOf(9, 2))];
    await FILES.put("../small", bytesOf(9, 2), { httpMetadata, customMetadata: { é: "1" }, sha256 });
    await FILES.put("empty", "");
    const upload = await FILES.createMultipartUpload("joined");
    await upload.complete([await upload.uploadPart(1, bytesOf(5 * MIB, 3)), await upload.uploadPart(2, bytesOf(7, 4))]);
  },

  async read({ NOTES, KV, ODD, DB, FILES }) {
    const entry = async (key) => [(await KV.list({ prefix: key })).keys, await digest(new Response(await KV.get(key, "arrayBuffer")))];
    const file = async (name) => {
      const object = await FILES.get(name);
      const { key, version, size, etag, uploaded, checksums, httpMetadata, customMetadata } = object;
      return [key, version, size, etag, uploaded, checksums, httpMetadata, customMetadata, await digest(object)];
    };
    return {
      notes: await each(NAMES, (name) => NOTES.getByName(name).describe()),
      entries: [await each(["../small", "empty", "large"], entry), await ODD.get("key")],
      rows: await each(["SELECT * FROM t", "SELECT * FROM words('fox')"], (sql) => DB.prepare(sql).raw()),
      files: await each(["../small", "empty", "joined"], file),
    };
  },

  /** What it has none for. */
  async begin({ FILES, JOBS, FLOW }) {
    await FILES.put("secret", bytesOf(MIB, 5), { ssecKey });
    await FILES.put("cold", "ice", { storageClass: "InfrequentAccess" });
    const upload = await FILES.createMultipartUpload("half", { ssecKey });
    const part = await upload.uploadPart(1, bytesOf(5 * MIB, 6), { ssecKey });
    await JOBS.send("waiting");
    await FLOW.create({ id: "one" });
    await caches.default.put("http://example.com/", new Response(bytesOf(MIB, 7), { headers: { "cache-control": "max-age=9999" } }));
    return { id: upload.uploadId, part };
  },

  async resume({ FILES, FLOW }, { id, part }) {
    const upload = FILES.resumeMultipartUpload("half", id);
    await upload.complete([part, await upload.uploadPart(2, bytesOf(3, 8), { ssecKey })]);
    await (await FLOW.get("one")).sendEvent({ type: "go", payload: "went" });
    const is = async (body, ...parts) => body != null && (await digest(body)) === (await digest(new Blob(parts)));
    return {
      secret: await is(await FILES.get("secret", { ssecKey }), bytesOf(MIB, 5)),
      half: await is(await FILES.get("half", { ssecKey }), bytesOf(5 * MIB, 6), bytesOf(3, 8)),
      cached: await is(await caches.default.match("http://example.com/"), bytesOf(MIB, 7)),
      cold: (await FILES.head("cold")).storageClass,
    };
  },

  flowOutput: async ({ FLOW }) => (await (await FLOW.get("one")).status()).output,
};

export default {
  async fetch(request, env) {
    return Response.json((await steps[new URL(request.url).pathname.slice(1)](env, ...(await request.json()))) ?? null);
  },
  async queue({ messages }, { KV }) {
    await KV.put("consumed", messages[0].body);
  },
};
