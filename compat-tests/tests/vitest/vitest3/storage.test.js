import { env, listDurableObjectIds, runInDurableObject, SELF } from "cloudflare:test";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { received } from "./worker.js";

const counter = (name = "a") => env.COUNTER.get(env.COUNTER.idFromName(name));
const inCounter = (name, use) => runInDurableObject(counter(name), (_, { storage }) => use(storage));
const CACHED = "https://shop.test/page";
const large = (text) => text.padEnd(200_000);

async function write(text) {
  await env.KV.put("key", text);
  await env.BUCKET.put("key", large(text));
  await env.DB.exec("CREATE TABLE IF NOT EXISTS notes (text)");
  await env.DB.prepare("INSERT INTO notes VALUES (?)").bind(text).run();
  await caches.default.put(CACHED, new Response(text, { headers: { "Cache-Control": "max-age=600" } }));
  await inCounter("notes", (storage) => storage.put("key", text));
}

async function expectEverywhere(text) {
  expect({
    kv: await env.KV.get("key"),
    r2: (await (await env.BUCKET.get("key"))?.text())?.trim() ?? null,
    d1: await env.DB.prepare("SELECT text FROM notes ORDER BY rowid DESC").first("text").catch(() => null),
    cache: (await (await caches.default.match(CACHED))?.text()) ?? null,
    object: (await inCounter("notes", (storage) => storage.get("key"))) ?? null,
  }).toEqual({ kv: text, r2: text, d1: text, cache: text, object: text });
}

describe("every store", () => {
  describe("in a suite", () => {
    beforeAll(() => write("suite"));
    it("takes a test's writes", () => write("test").then(() => expectEverywhere("test")));
    it("is back at what beforeAll wrote", () => expectEverywhere("suite"));

    describe("in an inner suite", () => {
      beforeAll(() => write("inner"));
      it.fails("takes the writes of a test that fails", () => write("failing").then(() => expect.unreachable()));
      it("is back at what the inner beforeAll wrote", () => expectEverywhere("inner"));
    });

    it("is back at the outer suite's", () => expectEverywhere("suite"));
  });

  it("is empty after the suite", () => expectEverywhere(null));
});

describe("an object", () => {
  it.each([1, 2])("starts anew, in memory too (%i)", async () => {
    expect(await listDurableObjectIds(env.COUNTER)).toEqual([]);
    expect(await counter().add()).toEqual({ count: 1, calls: 1 });
    expect(await listDurableObjectIds(env.COUNTER)).toHaveLength(1);
  });

  // The workerd of Cloudflare's pool has no facets.
  describe.skipIf(import.meta.env.ON_CLOUDFLARE)("with a facet", () => {
    beforeAll(async () => void (await counter().addInFacet()));
    it.each([1, 2])("has it as beforeAll left it (%i)", async () => expect(await counter().addInFacet()).toEqual({ count: 2, calls: 1 }));
  });

  let attempts = 0;
  it("starts anew for each retry", { retry: 2 }, async () => {
    expect((await counter().add()).count).toBe(1);
    expect(++attempts).toBe(3);
  });

  describe("with an alarm from beforeAll", () => {
    const time = Date.now() + 3_600_000;
    beforeAll(() => inCounter("alarm", (storage) => storage.setAlarm(time)));
    it("may delete it", () => inCounter("alarm", (storage) => storage.deleteAlarm()));
    it("has it again", async () => {
      expect(await inCounter("alarm", (storage) => storage.getAlarm())).toBe(time);
    });
  });

  it("is woken by an alarm that the test sets", async () => {
    await inCounter("soon", (storage) => storage.setAlarm(Date.now() + 1));
    await vi.waitUntil(() => inCounter("soon", (storage) => storage.get("rang")), 4000);
  });
});

describe("waitUntil", () => {
  beforeAll(async () => void (await (await SELF.fetch("https://shop.test/later")).text()));
  it("has finished before the next step", async () => expect(await env.KV.get("later")).toBe("done"));
});

describe("a queue", () => {
  beforeAll(async () => void (await env.JOBS.send("from the suite", { delaySeconds: 1 })));
  it("is outside the stack", () => env.JOBS.send("from a test"));
  it("so it delivers each message once", async () => {
    await vi.waitUntil(() => received.length > 1, 4000);
    expect(received.toSorted()).toEqual(["from a test", "from the suite"]);
  });
});
