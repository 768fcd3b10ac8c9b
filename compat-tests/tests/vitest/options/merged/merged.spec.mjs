import { env, exports } from "cloudflare:workers";
import { expect, it, vi } from "vitest";
import text from "./public/a.txt";
import raw from "./migrations/10_second.sql?raw";

const URL = "http://127.0.0.1:21299/";
const textOf = async (service, url = URL) => (await service.fetch(url)).text();

it("lists exports before the main module is loaded", () => expect(Object.keys(exports)).toEqual(expect.arrayContaining(["default", "Counter"])));

it("puts Miniflare's variables over Wrangler's", () => {
  expect(env).toMatchObject({ KEPT: "wrangler", REPLACED: { by: "miniflare" }, INJECTED: "provided", SECRET: "hidden", TEXT: "asset" });
  expect(globalThis.BUILD).toBe(7);
});

it("keeps the host's variables out of process.env", () => {
  expect(process.env.KEPT).toBe("wrangler");
  expect(process.env.PATH).toBeUndefined();
});

it("binds bytes", () => expect([...new Uint8Array(env.DATA)]).toEqual([1, 2]));
it.skipIf(env.ON_CLOUDFLARE)("binds WebAssembly", () => expect(env.WASM).toBeInstanceOf(WebAssembly.Module));

it("imports files by Wrangler's rules and Vite's queries", () => expect([text, raw]).toEqual(["asset", "DROP TABLE t;\nSELECT 1;\n"]));

it("reads migrations in order, as statements", () => {
  expect(env.MIGRATIONS).toEqual([
    { name: "2_first.sql", queries: ["CREATE TABLE t (a)", "INSERT INTO t VALUES (';')"] },
    { name: "10_second.sql", queries: ["DROP TABLE t", "SELECT 1"] },
  ]);
});

it("adds stores, limits and assets", async () => {
  expect((await env.BUCKET.put("a", "bc")).size).toBe(2);
  expect(await env.DB.prepare("SELECT 2 AS n").first("n")).toBe(2);
  expect(await env.LIMIT.limit({ key: "a" })).toEqual({ success: true });
  expect(env.VERSION.id).toHaveLength(36);
  expect(await textOf(env.ASSETS, `${URL}a.txt`)).toBe("asset");
});

it("delivers a queue's messages", async () => {
  await env.QUEUE.send("done");
  await vi.waitFor(async () => expect(await env.KV.get("job")).toBe("done"), 20_000);
}, 30_000);

it("reaches objects of this Worker and of another", async () => {
  expect(await env.COUNTER.getByName("a").query()).toEqual([1, "json"]);
  expect(await textOf(env.FAR.getByName("a"))).toBe("far");
});

it("derives ids as Cloudflare's plugin does", () => expect(env.COUNTER.idFromName("a").toString()).toMatch(/^a96473bd0c623719/));

it("reaches itself by its top-level name, and by the symbol", async () => {
  expect(await textOf(env.ITSELF)).toBe("main");
  expect(await env.NAMED.givenProps()).toEqual({ a: 1 });
});

it("calls functions in Node.js", async () => {
  const response = await env.ECHO.fetch(URL, { method: "POST", body: "é" });
  expect([response.status, await response.text()]).toEqual([201, `POST ${URL} é`]);
  expect(await textOf(globalThis)).toBe(`GET ${URL} `);
  expect((await env.THROWS.fetch(URL)).status).toBe(500);
});

it("gives an auxiliary Worker its own modules, bindings and outbound service", async () => {
  await env.KV.put("key", "shared");
  expect(JSON.parse(await textOf(env.OTHER))).toEqual(["inline", "shared", "outside"]);
});
