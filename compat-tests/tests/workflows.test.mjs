import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../lib/cluster.mjs";
import { config, until } from "../lib/project.mjs";
import { BINDING, call, CODE, create, ended, setUp, statusOf } from "./workflows/harness.mjs";

const range = (count) => Array.from({ length: count }, (_, i) => i);
const stepsOf = (witness, id) => witness.of(id).filter((line) => line !== "run");

/** Each step ran, none after a later one began, and no more of them twice than there were faults. */
function assertOrderly(witness, id, count, faults) {
  const numbers = stepsOf(witness, id).map((line) => Number(line.split(" ")[1]));
  assert.deepEqual([...new Set(numbers)], range(count), id);
  assert.deepEqual(numbers, numbers.toSorted((a, b) => a - b), id);
  assert.ok(numbers.length <= count + faults, `${id} ran ${numbers}`);
}

describe("Workflows", { concurrency: 4 }, () => {
  test("after SIGKILL, the interrupted step runs again and no finished one does", async (t) => {
    const { project, witness } = await setUp(t);
    witness.holds = (line) => line === "a step 1";
    const first = await project.dev();
    await create(first, "a", "steps", { count: 3 });
    await witness.hears("a step 1");
    await first.kill();
    witness.release();
    const second = await project.dev();
    await witness.hears("a step 2");
    assert.deepEqual((await ended(second, "a")).output, [1, 2, 1]);
    assert.deepEqual(witness.of("a"), ["run", "step 0", "step 1", "run", "step 1", "step 2"]);
  });

  test("large values are the same in the first run, a replay and a restart, and never those of a late attempt", async (t) => {
    const { project, witness } = await setUp(t);
    const text = "0123456789".repeat(40_000);
    let server = await project.dev();
    await create(server, "a", "large", { text });
    await witness.hears("a got true");
    await server.kill();
    server = await project.dev();
    for (const isRestart of [false, true]) {
      if (isRestart) await call(server, "a", "restart", { from: { name: "stream" } });
      await call(server, "a", "sendEvent", { type: "go" });
      assert.deepEqual((await ended(server, "a")).output, [`true ${text}`, text]);
    }
  });

  test("instances survive SIGKILL and reloads at any moment", async (t) => {
    const { project, witness } = await setUp(t);
    const [ids, count] = [range(10).map((i) => `i${i}`), 30];
    let server = await project.serve();
    await call(server, undefined, "createBatch", ids.map((id) => ({ id, params: { flow: "steps", count } })));
    for (const heard of [20, 110, 200]) {
      await until(() => witness.heard.length >= heard);
      await server.kill();
      server = await project.serve();
      server.signal("SIGHUP");
    }
    for (const id of ids) {
      assert.equal((await ended(server, id)).status, "complete");
      assertOrderly(witness, id, count, 3);
    }
  });

  test("a replay has the same winners as the first run", async (t) => {
    const { project, witness } = await setUp(t);
    let server = await project.dev();
    await create(server, "a", "races");
    await witness.hears("a raced");
    await call(server, "a", "sendEvent", { type: "late" });
    await server.kill();
    server = await project.dev();
    await call(server, "a", "sendEvent", { type: "go" });
    assert.deepEqual((await ended(server, "a")).output, ["quick", "chain"]);
  });

  test("an instance of 1,200 steps is replayed", async (t) => {
    const { project, witness } = await setUp(t);
    const server = await project.dev();
    await create(server, "a", "long", { count: 1200 });
    await witness.hears("a counted");
    for (const method of ["pause", "resume"]) await call(server, "a", method);
    await call(server, "a", "sendEvent", { type: "go" });
    assert.equal((await ended(server, "a")).output, 1200);
  });

  test("a long wait ends the run, and an event or the time starts another", async (t) => {
    // A run that holds a place in a queue leaves memory soonest.
    const { project, witness } = await setUp(t, { concurrency: { limit: 10 } });
    const server = await project.dev();
    await Promise.all([create(server, "waits", "long", { count: 1 }), create(server, "sleeps", "sleeps", { ms: 15_000 }), create(server, "busy", "worksOutsideSteps")]);
    assert.equal((await ended(server, "busy")).output, "done");
    assert.equal((await ended(server, "sleeps")).status, "complete");
    await call(server, "waits", "sendEvent", { type: "go" });
    assert.equal((await ended(server, "waits")).output, 1);
    assert.deepEqual(["busy", "waits"].map((id) => witness.of(id)), [["run"], ["run", "counted", "run", "counted"]]);
    assert.deepEqual(stepsOf(witness, "sleeps"), ["before", "after"]);
  });

  test("a stop lets the step under way finish, and waits for nothing else", async (t) => {
    const { project, witness } = await setUp(t);
    witness.holds = (line) => line === "a step 0";
    const first = await project.serve(["--shutdown-timeout", "600"]);
    await Promise.all([create(first, "a", "steps", { count: 2 }), create(first, "b", "sleeps", { ms: "1 day" })]);
    await Promise.all([witness.hears("a step 0"), witness.hears("b before")]);
    const stopped = first.stop();
    await until(() => first.fetch().then(() => false, () => true));
    await sleep(300);
    witness.release();
    await stopped;
    const second = await project.serve();
    assert.deepEqual((await ended(second, "a")).output, [1, 1]);
    assert.equal(await statusOf(second, "b"), "running");
  });

  test("after a reload, the step under way finishes on the old code and the next runs on the new", async (t) => {
    const { project, witness } = await setUp(t);
    witness.holds = (line) => line === "a step 0";
    const server = await project.dev();
    await create(server, "a", "steps", { count: 2 });
    await witness.hears("a step 0");
    project.write({ "index.js": CODE.replace("`step ${i}`", "`new ${i}`").replace("refused:", "declined:") });
    await until(async () => (await call(server, "nobody", "status")).declined);
    witness.release();
    assert.deepEqual((await ended(server, "a")).output, [1, 1]);
    assert.deepEqual(witness.of("a"), ["run", "step 0", "run", "new 1"]);
  });

  test("rollbacks go on after SIGKILL", async (t) => {
    const { project, witness } = await setUp(t);
    witness.holds = (line) => line === "x undo a";
    const first = await project.dev();
    await create(first, "x", "undoes");
    await witness.hears("x undo a");
    assert.equal(await statusOf(first, "x"), "rollingBack");
    await first.kill();
    witness.release();
    assert.deepEqual((await ended(await project.dev(), "x")).error, { name: "Error", message: "no" });
    assert.deepEqual(stepsOf(witness, "x"), ["undo b", "undo a", "undo a"]);
  });

  test("each step has the whole CPU limit, and passing it is that attempt's error", async (t) => {
    const { project, witness } = await setUp(t, {}, { limits: { cpu_ms: 300 } });
    const server = await project.dev();
    await create(server, "within", "spins", { ms: 100, count: 10 });
    assert.equal((await ended(server, "within")).status, "complete");
    assert.equal(witness.of("within").length, 11);
    await create(server, "over", "spins", { ms: 1e9, count: 1 });
    assert.equal((await ended(server, "over")).error.message, "Worker exceeded CPU time limit.");
    assert.deepEqual(stepsOf(witness, "over"), ["spin", "spin"]);
    await create(server, "outside", "spinsOutsideSteps");
    assert.equal((await ended(server, "outside")).error.message, "Worker exceeded CPU time limit.");
  });

  test("an instance waits while its Workflow is missing", async (t) => {
    const { project, witness, configuration } = await setUp(t);
    witness.holds = (line) => line === "a step 0";
    const first = await project.dev();
    await create(first, "a", "steps", { count: 1 });
    await witness.hears("a step 0");
    await first.kill();
    witness.release();
    project.write({ "wrangler.json": { ...configuration, workflows: [] } });
    const second = await project.dev();
    await second.waitFor(/The instance "a" waits for a Worker that has the Workflow "flow"/);
    project.write({ "wrangler.json": configuration });
    await until(() => stepsOf(witness, "a").length === 2);
    assert.equal((await ended(second, "a")).status, "complete");
  });

  test("an instance is deleted after its retention", async (t) => {
    const { project } = await setUp(t, { default_retention: { success_retention: "0.2 seconds" } });
    const server = await project.dev();
    await create(server, "kept", "steps", { count: 0 }, { retention: { successRetention: "1 day" } });
    await create(server, "failed", "undoes");
    await Promise.all([ended(server, "kept"), ended(server, "failed")]);
    await create(server, "brief", "steps", { count: 0 });
    await until(async () => (await call(server, "brief", "status")).refused === "instance.not_found");
    assert.deepEqual([await statusOf(server, "kept"), await statusOf(server, "failed")], ["complete", "errored"]);
    assert.equal((await create(server, "brief", "steps", { count: 0 })).id, "brief");
  });

  test("concurrency.limit queues instances, through a restart too, and a sleeping one takes no place", async (t) => {
    const { project, witness } = await setUp(t, { concurrency: { limit: 2 } });
    witness.holds = (line) => line.endsWith("step 0");
    let server = await project.dev();
    await create(server, "sleeper", "sleeps", { ms: "1 day" });
    await witness.hears("sleeper before");
    const ids = ["a", "b", "c", "d"];
    for (const id of ids) await create(server, id, "steps", { count: 1 });
    await Promise.all([witness.hears("a step 0"), witness.hears("b step 0")]);
    await server.kill();
    server = await project.dev();
    assert.deepEqual(await Promise.all(ids.map((id) => statusOf(server, id))), ["running", "running", "queued", "queued"]);
    await call(server, "a", "delete");
    await witness.hears("c step 0");
    assert.deepEqual(witness.of("d"), []);
    witness.release();
    for (const id of ids.slice(1)) assert.equal((await ended(server, id)).status, "complete");
  });

  test("a schedule creates an instance for its occurrence", async (t) => {
    const scheduledTime = Date.now() - (Date.now() % 60_000) - 600_000;
    const cron = `${new Date(scheduledTime).getUTCMinutes()} * * * *`;
    const { project, witness } = await setUp(t, { schedules: cron });
    // The clock is turned back on a stopped server, so as not to wait for a minute to begin.
    await until(async () => {
      await (await project.serve()).stop();
      const file = readdirSync(project.folder, { recursive: true }).find((name) => /CronTriggers\/\w{64}\.sqlite$/.test(name));
      if (file === undefined) return false;
      using database = new DatabaseSync(project.path(file));
      return database.prepare("UPDATE clock SET checked_ms = ? WHERE crons != '[]'").run(scheduledTime - 60_000).changes > 0;
    });
    const [server, id] = [await project.serve(), `${cron}-${scheduledTime}`];
    assert.equal((await ended(server, id)).status, "complete");
    assert.deepEqual(witness.heard, [`${id} ${JSON.stringify({ cron, scheduledTime })}`]);
  });

  test("script_name runs the class of another Worker", async (t) => {
    const { project, configuration } = await setUp(t);
    const front = config([], { name: "front", main: "front.js", workflows: [{ ...BINDING, script_name: "test" }] });
    project.write({ "front.json": front, "front.js": CODE.replace("export class", "class"), "wrangler.json": { ...configuration, workflows: [] } });
    const alone = await project.dev(["-c", "front.json"]);
    assert.match((await create(alone, "a", "steps", { count: 1 })).refused, /no Worker named "test", which defines the Workflow "flow"/);
    await alone.kill();
    const both = await project.dev(["-c", "front.json", "-c", "wrangler.json"]);
    await create(both, "a", "steps", { count: 1 });
    assert.deepEqual((await ended(both, "a")).output, [1]);
  });

  test("a wrong configuration names its fault", async (t) => {
    const { project, configuration } = await setUp(t);
    const exports = { Flow: { type: "workflow", name: "flow" } };
    const cases = [
      [{ name: "my flow" }, /"workflows\[0\].name" must be up to 64 letters/],
      [{ class_name: undefined }, /needs "class_name"/],
      [{ limits: { steps: 0 } }, /"workflows\[0\].limits.steps" must be at least 1/],
      [{ schedules: "daily" }, /is not a cron expression/],
      [{ schedules: [] }, /must not be empty/],
      [{ default_retention: { error_retention: "soon" } }, /has "soon", which is no duration/],
      [{ class_name: "Absent" }, /"Absent" of the Workflow "flow", which is not exported/],
      [{ class_name: "Other" }, /already declared as the class Flow/, { exports }],
      [{ limits: { steps: 5 } }, /belongs in "exports.Flow"/, { exports }],
      [{}, /More than one binding is for the Workflow "flow"/, { workflows: [BINDING, { ...BINDING, binding: "SAME" }] }],
    ];
    for (const [settings, message, others] of cases) {
      project.write({ "wrangler.json": { ...configuration, migrations: undefined, workflows: [{ ...BINDING, ...settings }], ...others } });
      const { code, output } = await project.run(["serve", "--port", "0"]);
      assert.notEqual(code, 0);
      assert.match(output, message);
    }
  });

  test("instances go on when a node dies or leaves", async (t) => {
    const { project, witness } = await setUp(t);
    const cluster = await Cluster.create(t, project, "postgres", { args: ["--lease-ms", "3000"] });
    const [a, b] = await cluster.startAll("a", "b");
    const [ids, count] = [range(16).map((i) => `i${i}`), 12];
    witness.holds = (line) => line.endsWith("step 8");
    await call(a, undefined, "createBatch", ids.map((id) => ({ id, params: { flow: "steps", count } })));
    await until(() => witness.heard.length >= 60);
    await a.kill();
    for (const id of ids) await witness.hears(`${id} step 8`);
    const c = await cluster.start("c");
    witness.release();
    await b.stop();
    for (const id of ids) {
      assert.equal((await ended(c, id)).status, "complete");
      assertOrderly(witness, id, count, 3);
    }
  });
});
