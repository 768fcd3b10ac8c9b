// examples/transfer under load, and an audit: money is conserved, order is kept, and nothing is applied twice.
import assert from "node:assert/strict";
import { join } from "node:path";
import { Project, until } from "./project.mjs";

export const POST = { method: "POST" };
const ACCOUNTS = Array.from({ length: 8 }, (_, i) => `account-${i}`);
const OPENING_BALANCE = 1_000_000;
export const RICH = ["--var", `OPENING_BALANCE:${OPENING_BALANCE}`];
const PAYERS_PER_ACCOUNT = 3;

export const example = (t) => Project.copyOf(t, join(import.meta.dirname, "../../examples/transfer"));

export class Bank {
  acknowledged = [];

  /** Pays from every account until `count` more payments are acknowledged, and goes on while `disrupt` runs. */
  async load(servers, count, disrupt) {
    let isOver = false;
    const goal = this.acknowledged.length + count;
    const payers = Array.from({ length: ACCOUNTS.length * PAYERS_PER_ACCOUNT }, async (_, payer) => {
      for (let i = 0; !isOver; i++) {
        const [from, to] = [payer, payer * i + i].map((number) => ACCOUNTS[number % ACCOUNTS.length]);
        const amount = 1 + (i % 9);
        const paid = await servers[i % servers.length].json(`/accounts/${from}/pay?to=${to}&amount=${amount}`, POST).catch(() => {});
        if (paid) this.acknowledged.push({ from, entry: { other: to, transfer: paid.transfer, amount: -amount } });
      }
    });
    try {
      await until(() => this.acknowledged.length >= goal, { what: () => `payments:\n${servers[0].output}` });
      await disrupt();
    } finally {
      isOver = true;
      await Promise.all(payers);
    }
  }

  async audit(server) {
    let books;
    const total = async () => {
      const statements = await Promise.all(ACCOUNTS.map((name) => server.json(`/accounts/${name}`)));
      books = Object.fromEntries(ACCOUNTS.map((name, i) => [name, statements[i].entries]));
      return statements.reduce((sum, { balance }) => sum + balance, 0);
    };
    await until(async () => (await total().catch(() => 0)) >= ACCOUNTS.length * OPENING_BALANCE, { what: () => `the money:\n${server.output}` });
    assert.equal(await total(), ACCOUNTS.length * OPENING_BALANCE);
    const debits = (name) => books[name].filter(({ amount }) => amount < 0);
    for (const from of ACCOUNTS) {
      const paid = debits(from);
      for (const { entry } of this.acknowledged.filter((it) => it.from === from)) assert.deepEqual(paid[entry.transfer - 1], entry);
      for (const to of ACCOUNTS) {
        const sent = paid.filter(({ other }) => other === to).map(({ transfer, amount }) => ({ other: from, transfer, amount: -amount }));
        assert.deepEqual(books[to].filter(({ other, amount }) => other === from && amount > 0), sent);
      }
    }
    assert.doesNotMatch(server.output, /Dead letter/);
  }
}
