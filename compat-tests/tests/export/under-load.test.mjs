// An export of a busy server is of one moment, and has every write that was acknowledged before it began.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Bank, example, RICH } from "../../lib/bank.mjs";
import { Cluster, KINDS } from "../../lib/cluster.mjs";
import { run } from "./fixture.mjs";

/** Returns the bank as it was known when the export began. */
async function exportUnderLoad(project, servers, args) {
  const [bank, before] = [new Bank(), new Bank()];
  await bank.load(servers, 300, async () => {
    before.acknowledged = [...bank.acknowledged];
    await run(project, ["export", "out", ...args]);
  });
  assert.ok(bank.acknowledged.length > before.acknowledged.length);
  await bank.audit(servers[0]);
  await Promise.all(servers.map((server) => server.kill()));
  return before;
}

test("a state folder's payments are each in both accounts of its export, or on their way", async (t) => {
  const project = example(t);
  const bank = await exportUnderLoad(project, [await project.serve(RICH)], []);
  await run(project, ["import", "wrangler", "out", "--persist-to", "restored"]);
  await bank.audit(await project.serve([...RICH, "--persist-to", "restored"]));
});

for (const kind of KINDS) {
  test(`${kind}: so are those of two nodes, running or killed`, async (t) => {
    const project = example(t);
    const [cluster, restored] = [await Cluster.create(t, project, kind, { args: RICH }), await Cluster.create(t, project, kind, { args: RICH })];
    const bank = await exportUnderLoad(project, await cluster.startAll("one", "two"), ["--store", cluster.database.url]);
    await run(project, ["import", "wrangler", "out", "--store", restored.database.url]);
    await bank.audit(await restored.start("three"));

    await run(project, ["export", "dead", "--store", cluster.database.url]);
    await run(project, ["import", "wrangler", "dead"]);
    await bank.audit(await project.serve(RICH));
  });
}
