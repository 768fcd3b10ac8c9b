import { env } from "cloudflare:test";
import { clock, failNextCommit } from "solid:test";
import { expect, it } from "vitest";

it("frees each hold 30 seconds after it was made", async () => {
  clock.freeze();
  const show = env.SHOW.getByName("opening");
  await show.hold(2);
  await clock.advance("10 seconds");
  await show.hold(3);
  await clock.advance(19_999);
  expect((await show.availability()).held).toBe(5);
  await clock.advance(1);
  expect((await show.availability()).held).toBe(3);
  await clock.advance("10 seconds");
  expect((await show.availability()).held).toBe(0);
});

it("tells no buyer of a sale that was not stored", async () => {
  const show = () => env.SHOW.getByName("full disk");
  const { id, seats } = await show().hold(1);
  await failNextCommit(show());
  await expect(async () => show().buy(id)).rejects.toThrow();
  expect((await show().availability()).sold).toBe(0);
  expect(await show().buy(id)).toEqual(seats);
});
