// Each of these passes in a plain run, and has a bug that some legal order shows.
import { env, SELF } from "cloudflare:test";
import { expect, vi } from "vitest";
import { inManyOrders } from "./support.js";
import { sleep } from "./worker.js";

/** Gives `first` a head start, in which it finishes in a plain run. */
async function stagger(first, second) {
  await Promise.race([first, sleep(200)]);
  await Promise.all([first, second()]);
}

inManyOrders("lost update across a timer", async (name) => {
  const add = () => env.COUNTER.getByName(name).addAcrossTimer(5);
  await stagger(add(), add);
  expect(await env.COUNTER.getByName(name).get()).toBe(2);
});

inManyOrders("lost update behind the Worker", async (name) => {
  const url = new URL(encodeURIComponent(name), "http://example.com");
  await stagger(SELF.fetch(url), () => SELF.fetch(url));
  expect(await env.COUNTER.getByName(url.pathname).get()).toBe(2);
});

inManyOrders("lost update across KV", async (name) => {
  await env.KV.get("rate");
  const add = () => env.COUNTER.getByName(name).addAcrossKv();
  await stagger(add(), add);
  expect(await env.COUNTER.getByName(name).get()).toBe(2);
});

inManyOrders("lost update in an alarm", async (name) => {
  const counter = env.COUNTER.getByName(name);
  await Promise.all([counter.addByAlarm(100), counter.addAcrossTimer(1)]);
  await vi.waitUntil(async () => await counter.hasRung(), { interval: 5 });
  expect(await counter.get()).toBe(2);
});

inManyOrders("state kept only in memory", async (name) => {
  const counter = env.COUNTER.getByName(name);
  await counter.addInMemory();
  expect(await counter.addInMemory()).toBe(2);
});

inManyOrders("order of two stubs", async (name) => {
  await Promise.all([env.LOG.getByName(name).append("first"), env.LOG.getByName(name).append("second")]);
  expect(await env.LOG.getByName(name).entries()).toEqual(["first", "second"]);
});
