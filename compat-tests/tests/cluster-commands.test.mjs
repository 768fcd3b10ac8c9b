// `nodes` and `dead-letters` on a cluster.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync } from "node:fs";
import { describe, test } from "node:test";
import { Cluster, KINDS } from "../lib/cluster.mjs";
import { callJob, deadLetters, FAILING_JOBS, listLetters, untilLetters } from "../lib/dead-letters.mjs";
import { inspectorOf } from "../lib/inspector.mjs";
import { Project, until } from "../lib/project.mjs";

async function newCluster(t, kind) {
  const project = new Project(t, FAILING_JOBS);
  const cluster = await Cluster.create(t, project, kind);
  return { project, cluster, flags: ["--store", cluster.database.url] };
}

test("nodes says what to give when it has no store", async (t) => {
  const { code, output } = await new Project(t, FAILING_JOBS).run(["nodes"]);
  assert.match(output, /--store.*SOLID_WORKERD_STORE/);
  assert.equal(code, 1);
});

for (const kind of KINDS) {
  describe(`on ${kind}`, () => {
    test("nodes lists each with its state and share, and does not join; the inspector of any node sees the same", async (t) => {
      const { cluster } = await newCluster(t, kind);
      const env = { SOLID_WORKERD_UI_TOKEN: "0123456789abcdef".repeat(2) };
      const [a, b] = [await cluster.start("a"), await cluster.start("b", ["--no-objects", "--ui-port", "0"], { env })];
      await callJob(b, "a", "mend");
      await until(async () => (await cluster.members())[0].share === 1);
      const members = await cluster.members();
      const expected = [["live", 1, ["Job"]], ["live", 0, []]];
      assert.deepEqual(members.map(({ state, share, classes }) => [state, share, classes]), expected);
      assert.ok(a.output.includes(`node ${members[0].id}, which its peers reach at ${members[0].address}`), a.output);
      const table = /^NODE +ADDRESS +STATE +AGE +SHARE +CLASSES\n\d+ +[\d.:]+ +live +\d+ \w+ +100% +Job\n\d+ .* 0% +-\n$/;
      assert.match((await cluster.run("nodes")).output, table);

      const inspector = await inspectorOf(b, env.SOLID_WORKERD_UI_TOKEN);
      assert.deepEqual((await inspector.call("nodes")).map(({ id }) => id), members.map(({ id }) => id));
      assert.deepEqual((await inspector.call("list", { class: "Job" })).objects.map(({ name, node }) => [name, node]), [["a", members[0].id]]);
      assert.equal((await inspector.call("dead-letters", { limit: 1 })).total, 0);

      await a.stop();
      await b.stop();
      assert.equal((await cluster.run("nodes")).output, "No node is running.\n");
    });

    test("dead-letters works with live nodes, with one that has just died, and with none", async (t) => {
      const { project, cluster, flags } = await newCluster(t, kind);
      const [a, b] = await cluster.startAll("a", "b");
      await callJob(a, "a", "begin", "out of order", 4);
      const [first, second, ...rest] = await untilLetters(project, 4, flags);
      await callJob(a, "a", "mend");
      await deadLetters(project, ["retry", first.id, ...flags]);
      await until(async () => (await callJob(b, "a", "done")) === 1);
      assert.equal((await cluster.members()).length, 2);

      await a.stop();
      await b.kill();
      cluster.wipe("b");
      assert.equal(await deadLetters(project, ["drop", second.id, ...flags]), "Dropped 1 dead letter.\n");

      const elsewhere = new Project(t);
      mkdirSync(elsewhere.path("tmp"));
      const env = { SOLID_WORKERD_STORE: cluster.database.url, TMPDIR: elsewhere.path("tmp") };
      assert.deepEqual(await listLetters(elsewhere, [], { env }), rest);
      assert.equal(await deadLetters(elsewhere, ["retry", "--all"], { env }), "Queued 2 dead letters.\n");
      assert.deepEqual(readdirSync(elsewhere.folder, { recursive: true }), ["tmp"]);
      assert.deepEqual(await cluster.members(), []);

      const c = await cluster.start("c");
      await until(async () => (await callJob(c, "a", "done")) === 3);
    });

    test("a command makes no tables in a database that no server has used", async (t) => {
      const { cluster } = await newCluster(t, kind);
      for (const command of [["nodes"], ["dead-letters", "list"]]) {
        const { code, output } = await cluster.run(...command);
        assert.match(output, /no server has ever run on/);
        assert.equal(code, 1);
      }
      await assert.rejects(cluster.database.query("SELECT * FROM solid_documents"), /exist/);
    });
  });
}
