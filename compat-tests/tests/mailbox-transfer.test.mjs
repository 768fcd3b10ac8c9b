// examples/transfer, with crashes under load.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Bank, example, POST, RICH } from "../lib/bank.mjs";
import { Cluster, KINDS } from "../lib/cluster.mjs";
import { until } from "../lib/project.mjs";

test("the transfer example does what its README says, and refuses an overdraft", async (t) => {
  const server = await example(t).dev();
  assert.deepEqual(await server.json("/accounts/a/pay?to=b&amount=30", POST), { transfer: 1, balance: 70 });
  await until(async () => (await server.json("/accounts/b")).balance === 130);
  assert.deepEqual((await server.json("/accounts/b")).entries, [{ other: "a", transfer: 1, amount: 30 }]);
  assert.equal((await server.fetch("/accounts/a/pay?to=b&amount=71", POST)).status, 409);
  assert.equal((await server.fetch("/accounts/a/pay?to=b&amount=-1", POST)).status, 400);
});

for (const command of ["dev", "serve"]) {
  test(`${command}: transfers survive SIGKILL under load`, async (t) => {
    const [project, bank] = [example(t), new Bank()];
    for (const payments of [30, 400, 100, 250, 60]) {
      const server = await project[command](RICH);
      await bank.load([server], payments, () => server.kill());
    }
    await bank.audit(await project[command](RICH));
  });
}

for (const kind of KINDS) {
  test(`${kind}: transfers between two nodes survive a crash and a stop, and the loss of the disks`, async (t) => {
    const bank = new Bank();
    const cluster = await Cluster.create(t, example(t), kind, { args: RICH });
    await cluster.startAll("one", "two");
    for (const [lost, survivor, end] of [["one", "two", "kill"], ["two", "one", "stop"], ["one", "two", "kill"]]) {
      await bank.load(Object.values(cluster.nodes), 300, () => cluster.nodes[lost][end]());
      cluster.wipe(lost);
      await bank.audit(cluster.nodes[survivor]);
      await cluster.start(lost);
    }
  });
}
