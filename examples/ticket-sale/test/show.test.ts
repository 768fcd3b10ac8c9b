import { env, runDurableObjectAlarm, runInDurableObject, SELF } from "cloudflare:test";
import { expect, it } from "vitest";

const post = (path) => SELF.fetch(`http://tickets/shows/${path}`, { method: "POST" });

it("holds no seat twice", async () => {
  const replies = await Promise.all(Array.from({ length: 12 }, () => post("race/holds?seats=2")));
  const holds = await Promise.all(replies.filter((reply) => reply.ok).map((reply) => reply.json()));
  expect(replies.filter((reply) => reply.status === 409)).toHaveLength(2);
  expect(new Set(holds.flatMap((hold) => hold.seats)).size).toBe(20);
});

it("gives the same seats to a buyer who retries", async () => {
  const { id, seats } = await (await post("retry/holds?seats=3")).json();
  for (const _ of [1, 2]) expect(await (await post(`retry/holds/${id}/buy`)).json()).toEqual({ seats });
  expect(await env.SHOW.getByName("retry").availability()).toEqual({ free: 17, held: 0, sold: 3 });
});

it("frees an expired hold when its alarm runs", async () => {
  const show = env.SHOW.getByName("expiry");
  const { id, expiresAt } = await show.hold(4);
  expect(await runInDurableObject(show, (_, state) => state.storage.getAlarm())).toBe(expiresAt);
  await runInDurableObject(show, (_, state) => void state.storage.sql.exec("UPDATE seats SET expires_at = 1 WHERE hold = ?", id));
  expect(await runDurableObjectAlarm(show)).toBe(true);
  expect(await show.availability()).toEqual({ free: 20, held: 0, sold: 0 });
  expect((await post(`expiry/holds/${id}/buy`)).status).toBe(410);
});

it.each(["0", "1.5", "many"])("refuses to hold %s seats", async (seats) => {
  expect((await post(`odd/holds?seats=${seats}`)).status).toBe(400);
});
