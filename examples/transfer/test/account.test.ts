// One account by itself. The mailbox is mocked, so that Cloudflare's plugin can run these too.
import { env, SELF } from "cloudflare:test";
import { expect, it, vi } from "vitest";

const sent = vi.hoisted(() => []);
vi.mock("solid:objects", () => ({
  mailboxOf: () => ({ send: (to, method, [entry]) => sent.push({ to: to.name, method, ...entry }) }),
}));

const pay = (from, query) => SELF.fetch(`http://bank/accounts/${from}/pay?${query}`, { method: "POST" });
const sentBy = (name) => sent.filter((message) => message.other === name);

it("debits the payer, and sends the credit", async () => {
  expect(await (await pay("a", "to=b&amount=30")).json()).toEqual({ transfer: 1, balance: 70 });
  expect(sentBy("a")).toEqual([{ to: "b", method: "credit", other: "a", transfer: 1, amount: 30 }]);
});

it("is never overdrawn, however payments race", async () => {
  const replies = await Promise.all(Array.from({ length: 8 }, () => pay("c", "to=b&amount=30")));
  expect(replies.filter((reply) => reply.ok)).toHaveLength(3);
  expect(sentBy("c")).toHaveLength(3);
  expect((await env.ACCOUNT.getByName("c").statement()).balance).toBe(10);
});

it("books a credit", async () => {
  const [account, entry] = [env.ACCOUNT.getByName("d"), { other: "a", transfer: 7, amount: 5 }];
  await account.credit(entry);
  expect(await account.statement()).toEqual({ balance: 105, entries: [entry] });
});

it.each(["to=b&amount=0", "to=b&amount=1.5", "to=&amount=1"])("refuses %s", async (query) => {
  expect((await pay("e", query)).status).toBe(400);
});
