// What the inspector does to a queue.
import assert from "node:assert/strict";
import { test } from "node:test";
import { cart, inspectorOf, post, SHOP } from "../../lib/inspector.mjs";
import { Project, until } from "../../lib/project.mjs";

test("looking at a dead letter queue takes nothing, and a crash while its messages go back loses none", async (t) => {
  const project = new Project(t, SHOP);
  let server = await project.dev();
  let { call } = await inspectorOf(server);
  const queue = "emails-failed";
  const addresses = Array.from({ length: 120 }, (_, i) => `guest-${i}`);
  for (const part of [addresses.slice(0, 60), addresses.slice(60)]) await post(server, "/email", part.map((to) => ({ to })));
  await until(async () => (await call("queue", { queue })).ready === 120);
  const preview = await call("queue-messages", { queue });
  assert.equal(preview.length, 50);
  assert.deepEqual(await call("queue-messages", { queue }), preview);
  await assert.rejects(call("retry-queue", { queue, to: queue, limit: 1 }), /is not the dead letter queue of/);

  await cart(server, "office", "put", "mended", true);
  assert.equal(await call("retry-queue", { queue, to: "emails", limit: 120 }), 100);
  await server.kill();
  server = await project.dev();
  ({ call } = await inspectorOf(server));
  assert.equal(await call("retry-queue", { queue, to: "emails", limit: 120 }), 20);
  await until(async () => new Set(await cart(server, "office", "titles").catch(() => [])).size === 120);
  assert.equal((await call("queue", { queue })).ready, 0);
});
