// Budgets, and what a pause holds back.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Cluster } from "../lib/cluster.mjs";
import { objectsCommand } from "../lib/objects.mjs";
import { until } from "../lib/project.mjs";
import { runawayProject } from "../lib/runaways.mjs";

const PAUSED = /^Durable Object is paused because .*\. To resume it, run `solid-workerd (objects resume \w+ [0-9a-f]{64})`\.$/;

async function succeed(running) {
  const { code, output } = await running;
  assert.equal(code, 0, output);
  return output;
}

test("a budget stops an alarm loop, through a restart, and the loop goes on when it is resumed", async (t) => {
  const project = runawayProject(t, [{ per: "1h", alarms: 20 }]);
  const first = await project.serve();
  await first.json("/Thing/a/loop/30");
  await first.waitFor(/Paused Thing "a" because it had 21 alarms, over its budget of 20 per 1h/);
  await first.stop();

  const server = await project.serve();
  const [, resume] = PAUSED.exec((await server.json("/Thing/a/left")).error);
  assert.doesNotMatch(server.output, /loop over/);
  await succeed(project.run(resume.split(" ")));
  await server.waitFor(/loop over/);
  assert.equal(await server.json("/Thing/a/left"), 0);
});

test("each measure pauses only the object that passes it, and a class's own limit replaces the general one", async (t) => {
  const general = { per: "1d", calls: 3, rows_written: 100, rows_read: 150 };
  const server = await runawayProject(t, [general, { class: "Other", per: "1d", calls: 1e6, cpu_ms: 300 }]).dev();
  const reason = async (object) => /because (.*?)\. To/.exec((await server.json(`${object}/node`))?.error)?.[1];

  for (let call = 0; call < 4; call++) assert.deepEqual(await server.json("/Thing/called/notes"), []);
  assert.equal(await reason("/Thing/called"), "it had 4 calls, over its budget of 3 per 1d");
  assert.equal(await server.json("/Thing/writer/rows/110"), 110);
  assert.match(await reason("/Thing/writer"), /^it had 11\d rows written/);
  await server.json("/Thing/reader/rows/80");
  await server.json("/Thing/reader/rows/0");
  assert.match(await reason("/Thing/reader"), /^it had 16\d rows read/);

  const burnt = await until(async () => {
    assert.equal(await reason("/Other/light"), undefined);
    await server.json("/Other/heavy/burn/10000000");
    return reason("/Other/heavy");
  });
  assert.match(burnt, /^it had \d+ ms of CPU time, over its budget of 300 per 1d$/);
});

test("a pause closes sockets, keeps sends waiting, and outlasts a deletion", async (t) => {
  const project = runawayProject(t);
  const server = await project.dev();
  const objects = (verb, name, ...rest) => succeed(project.run(["objects", verb, "Thing", name, ...rest]));
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/Thing/a/fetch`);
  await once(socket, "open");
  const closed = once(socket, "close");
  await server.json("/Thing/a/note/first");
  await objects("pause", "a");
  await closed;
  await objects("delete", "a", "--yes");
  assert.match((await server.json("/Thing/a/notes")).error, PAUSED);
  await server.json("/Thing/b/tell/a");
  await objects("pause", "b");
  await objects("resume", "a");
  assert.deepEqual(await server.json("/Thing/a/notes"), []);
  await objects("resume", "b");
  await until(async () => (await server.json("/Thing/a/notes")).join() === "send");
  assert.doesNotMatch(server.output, /Dead letter/);
});

test("a pause survives a failover, and its reminder runs after the resume", async (t) => {
  const cluster = await Cluster.create(t, runawayProject(t, [{ class: "Thing", per: "1h", rows_written: 1 }]));
  const nodes = await cluster.startAll("a", "b");
  await nodes[0].json("/Thing/a/remind/0");
  const owner = await until(() => nodes.find(({ output }) => output.includes('Paused Thing "a"')));
  const { error } = await nodes[0].json("/Thing/a/notes");
  assert.match(error, PAUSED);
  // It returns once the pause is stored.
  await succeed(cluster.run("objects", "pause", "Thing", "a"));
  await owner.kill();

  const survivor = nodes.find((node) => node !== owner);
  await until(async () => (await survivor.json("/Thing/a/notes")).error === error);
  assert.doesNotMatch(cluster.output, /noted reminder/);
  await succeed(cluster.run("objects", "resume", "Thing", "--all"));
  await survivor.waitFor(/noted reminder/);
});

test("a pause is seen and ended while no node runs", async (t) => {
  const cluster = await Cluster.create(t, runawayProject(t));
  const objects = objectsCommand(cluster.project, ["--store", cluster.database.url]);
  const node = await cluster.start("a");
  await node.json("/Thing/a/note/first");
  await objects.text("pause", "Thing", "a");
  await node.stop();
  assert.match(await objects.text("list", "Thing"), /paused \(an operator/);
  assert.equal((await objects.json("usage")).pausedCount, 1);
  assert.equal(await objects.text("resume", "Thing", "--all"), "Resumed 1.\n");
  assert.deepEqual(await (await cluster.start("a")).json("/Thing/a/notes"), ["first"]);
});

test("mistakes in a budget are errors that say what to write", async (t) => {
  const budgets = [{ per: "1h", alarm: 5 }, { class: "Thng", per: "1h", calls: 5 }, { per: "soon", calls: 0 }, { per: "1h" }, { calls: 1 }];
  const { code, output } = await runawayProject(t, budgets).run(["dev", "--port", "0"]);
  assert.equal(code, 1);
  const expected = [
    'Did you mean "alarms"?',
    'Did you mean "Thing"?',
    '"budgets[2].per" must be a time',
    '"budgets[2].calls" must be a whole number of at least 1',
    '"budgets[3]" needs at least one of',
    '"budgets[4]" needs "per"',
  ];
  for (const text of expected) assert.ok(output.includes(text), `${text} in ${output}`);
});

test("a bundle carries its budgets", async (t) => {
  const project = runawayProject(t, [{ per: "1m", calls: 1 }]);
  await succeed(project.run(["build", "--outfile", "app.bundle"]));
  project.write({ "solid-workerd.jsonc": {} });
  const server = await project.serve(["app.bundle", "--persist-to", "state"]);
  for (let call = 0; call < 2; call++) await server.json("/Thing/a/notes");
  assert.match((await server.json("/Thing/a/notes")).error, PAUSED);
});
