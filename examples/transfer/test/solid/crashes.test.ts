// Two accounts and the real mailbox.
import { env } from "cloudflare:test";
import { clock, crashAfterNextCommit, failNextCommit } from "solid:test";
import { expect, it } from "vitest";

const account = (name) => env.ACCOUNT.getByName(name);
const balances = (...names) => Promise.all(names.map(async (name) => (await account(name).statement()).balance));

it("credits once if the receiver crashes before it can say so", async () => {
  await balances("a", "b");
  await crashAfterNextCommit(account("b"));
  await account("a").pay("b", 30);
  await clock.advance("1 minute");
  expect(await balances("a", "b")).toEqual([70, 130]);
});

it("moves nothing if the debit cannot be stored", async () => {
  await balances("c", "d");
  await failNextCommit(account("c"));
  await expect(async () => account("c").pay("d", 30)).rejects.toThrow();
  await clock.advance("1 minute");
  expect(await balances("c", "d")).toEqual([100, 100]);
});
