import { env, exports } from "cloudflare:workers";
import { expect, it, vi } from "vitest";

const URL = "http://127.0.0.1:21299/";

it("sends what leaves to an auxiliary Worker under the root path", async () => expect(await (await fetch(URL)).text()).toBe(`outside ${URL}`));
it("has an unbound class in exports", async () => expect(await exports.Unbound.getByName("a").size()).toBeGreaterThan(0));
it("reads nested migrations", () => expect(env.MIGRATIONS).toEqual([{ name: "0001_a/migration.sql", queries: ["CREATE TABLE a (b)", "SELECT 1"] }]));

it("runs a Workflow", async () => {
  const instance = await env.FLOW.create({ params: 2 });
  await vi.waitFor(async () => expect((await instance.status()).output).toBe(4), 20_000);
}, 30_000);

it("streams a function's response that never ends", async () => {
  const reader = (await env.ENDLESS.fetch(URL)).body.getReader();
  expect((await reader.read()).value[0]).toBe(7);
  await reader.cancel();
});

it.skipIf(env.ON_CLOUDFLARE)("throws at the use of a binding that the runtime lacks", () => expect(() => env.INDEX.query()).toThrow(/Vectorize/));
