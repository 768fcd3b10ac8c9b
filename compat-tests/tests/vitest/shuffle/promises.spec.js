// What holds in every legal order.
import { env } from "cloudflare:test";
import { expect, vi } from "vitest";
import { inManyOrders, upTo } from "./support.js";

inManyOrders("each stub's calls keep their order", async (name) => {
  const stubs = upTo(3).map(() => env.LOG.getByName(name));
  const send = (stub, entry) => (entry % 2 ? stub.append(entry) : stub.fetch("http://log", { headers: { entry } }));
  await Promise.all(upTo(15).map((entry) => send(stubs[entry % 3], entry)));
  const entries = await stubs[0].entries();
  for (const stub of upTo(3)) expect(entries.filter((entry) => entry % 3 === stub)).toEqual(upTo(5).map((turn) => turn * 3 + stub));
});

inManyOrders("an RPC stub's calls keep their order", async (name) => {
  const log = env.LOG.getByName(name);
  const appender = log.appender();
  await Promise.all(upTo(6).map((entry) => appender.append(entry)));
  expect(await log.entries()).toEqual(upTo(6));
});

inManyOrders("a stream keeps its order", async (name) => {
  expect([...(await new Response(await env.LOG.getByName(name).count(7)).bytes())]).toEqual(upTo(8));
});

inManyOrders("a WebSocket keeps its order, and outlives evictions", async (name) => {
  const { webSocket } = await env.LOG.getByName(name).fetch("http://log", { headers: { Upgrade: "websocket" } });
  const [sent, echoes] = [upTo(6).map(String), []];
  webSocket.accept();
  await new Promise((resolve) => {
    webSocket.addEventListener("message", ({ data }) => echoes.push(data) === sent.length && resolve());
    for (const message of sent) webSocket.send(message);
  });
  webSocket.close();
  expect([echoes, await env.LOG.getByName(name).entries()]).toEqual([sent, sent]);
});

inManyOrders("the input gate holds", async (name) => {
  const stub = () => env.COUNTER.getByName(name);
  await Promise.all(upTo(6).map((call) => (call % 2 ? stub().addInSection() : stub().addAtOnce())));
  expect(await stub().get()).toBe(6);
});

inManyOrders("timers fire in order and never early", async (name) => {
  const log = env.LOG.getByName(name);
  const [fired] = await Promise.all([log.runTimers([6, 0, 3, 1, 3]), log.runTimers([2, 4])]);
  expect(fired.map(([delayMs]) => delayMs)).toEqual([0, 1, 3, 3, 6]);
  expect(fired.filter(([delayMs, tookMs]) => tookMs < delayMs)).toEqual([]);
});

inManyOrders("an object with a timer is not evicted", async (name) => {
  const log = env.LOG.getByName(name);
  await log.appendLater("done", 10);
  await vi.waitFor(async () => expect(await log.entries()).toEqual(["done"]), { interval: 2 });
});

inManyOrders("an alarm runs once and never early", async (name) => {
  await env.LOG.get(env.LOG.newUniqueId()).reportByAlarm("rang", name, Date.now() + 5);
  await vi.waitFor(async () => expect(await env.LOG.getByName(name).entries()).toEqual(["rang"]), { interval: 5 });
});

inManyOrders("stores keep the order of a caller's writes", async (name) => {
  await env.DB.exec("CREATE TABLE IF NOT EXISTS rows (name, entry)");
  const insert = (entry) => env.DB.prepare("INSERT INTO rows VALUES (?, ?)").bind(name, entry).run();
  await Promise.all(upTo(4).flatMap((entry) => [insert(entry), env.KV.put(name, `${entry}`)]));
  expect((await env.DB.prepare("SELECT entry FROM rows WHERE name = ?").bind(name).raw()).flat()).toEqual(upTo(4));
  expect(await env.KV.get(name)).toBe("3");
});
