import { env, evictDurableObject, listDurableObjectIds, runInDurableObject, SELF } from "cloudflare:test";
import { expect, it } from "vitest";

const call = async (method, name) => (await SELF.fetch(`http://counter/${name}`, { method })).json();

it("counts each name by itself", async () => {
  expect(await call("POST", "a")).toEqual({ name: "a", value: 1 });
  expect(await call("POST", "a")).toEqual({ name: "a", value: 2 });
  expect(await call("GET", "b")).toEqual({ name: "b", value: 0 });
});

it("counts each of many racing increments once", async () => {
  const replies = await Promise.all(Array.from({ length: 20 }, () => call("POST", "race")));
  expect(new Set(replies.map((reply) => reply.value)).size).toBe(20);
  expect(await env.COUNTER.getByName("race").value()).toBe(20);
});

it("keeps the count in storage, not in memory", async () => {
  const counter = env.COUNTER.getByName("kept");
  await runInDurableObject(counter, (_, state) => state.storage.kv.put("value", 41));
  await evictDurableObject(counter);
  expect(await counter.increment()).toBe(42);
  expect((await listDurableObjectIds(env.COUNTER)).map(String)).toContain(String(counter.id));
});

it("refuses other methods", async () => {
  const response = await SELF.fetch("http://counter/a", { method: "PUT" });
  expect([response.status, response.headers.get("allow")]).toEqual([405, "GET, POST"]);
});
