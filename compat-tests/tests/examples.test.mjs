// The examples are ordinary projects: these tests pass with SOLID_WORKERD naming Wrangler too.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Project, until } from "../lib/project.mjs";

const POST = { method: "POST" };
const example = (t, name) => Project.copyOf(t, join(import.meta.dirname, "../../examples", name));
const race = (count, run) => Promise.all(Array.from({ length: count }, run));
const ascending = (numbers) => numbers.toSorted((a, b) => a - b);
const oneTo = (last) => Array.from({ length: last }, (_, i) => i + 1);

test("the counter counts each racing increment once, per name, and across a crash", async (t) => {
  const project = example(t, "counter");
  let server = await project.dev();
  const replies = await race(30, () => server.json("/visits", POST));
  assert.deepEqual(ascending(replies.map((reply) => reply.value)), oneTo(30));
  assert.deepEqual(await server.json("/other"), { name: "other", value: 0 });
  assert.equal((await server.fetch("/visits", { method: "PUT" })).status, 405);

  await server.kill();
  server = await project.dev();
  assert.deepEqual(await server.json("/visits"), { name: "visits", value: 30 });
});

test("the rate limiter admits exactly a burst per key, remembers it across a crash, and refills", async (t) => {
  const project = example(t, "rate-limiter");
  const onePerHundredMinutes = ["--var", "REQUESTS_PER_MINUTE:0.01"];
  let server = await project.dev(onePerHundredMinutes);
  const call = (key) => server.fetch("/", { headers: { "x-api-key": key } });
  assert.equal((await server.fetch("/")).status, 401);

  const admitted = (await race(12, () => call("a"))).filter((reply) => reply.ok);
  assert.deepEqual(ascending(admitted.map((reply) => +reply.headers.get("ratelimit-remaining"))), [0, 1, 2, 3, 4]);
  assert.equal((await call("b")).status, 200);

  await server.kill();
  server = await project.dev(["--var", "REQUESTS_PER_MINUTE:120", "BURST:1"]);
  const refused = await call("a");
  assert.equal(refused.status, 429);
  assert.ok(Number(refused.headers.get("retry-after")) > 3600);

  await until(async () => (await call("c")).status === 429);
  await until(async () => (await call("c")).status === 200);
});

test("the ticket sale sells no seat twice", async (t) => {
  const server = await example(t, "ticket-sale").dev(["--var", "HOLD_SECONDS:3600"]);
  const replies = await race(15, () => server.fetch("/shows/opening/holds?seats=2", POST));
  assert.equal(replies.filter((reply) => reply.status === 409).length, 5);
  const holds = await Promise.all(replies.filter((reply) => reply.ok).map((reply) => reply.json()));
  assert.deepEqual(ascending(holds.flatMap((hold) => hold.seats)), oneTo(20));

  const buy = () => server.json(`/shows/opening/holds/${holds[0].id}/buy`, POST);
  assert.deepEqual([await buy(), await buy()], [{ seats: holds[0].seats }, { seats: holds[0].seats }]);
  assert.deepEqual(await server.json("/shows/opening"), { free: 0, held: 18, sold: 2 });
  assert.equal((await server.fetch("/shows/opening/holds?seats=0", POST)).status, 400);
});

test("the ticket sale frees a hold that expired while the server was down", async (t) => {
  const project = example(t, "ticket-sale");
  let server = await project.dev(["--var", "HOLD_SECONDS:1"]);
  const hold = await server.json("/shows/opening/holds?seats=3", POST);
  await server.kill();
  await sleep(Math.max(hold.expiresAt - Date.now(), 0));

  server = await project.dev();
  assert.equal((await server.fetch(`/shows/opening/holds/${hold.id}/buy`, POST)).status, 410);
  await until(async () => (await server.json("/shows/opening")).free === 20);
});
