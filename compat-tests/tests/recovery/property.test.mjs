// Seeded histories of writes, deletions, restarts and restores. A plain object is the model. SOLID_TEST_SEEDS=5..50 runs others.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../../lib/cluster.mjs";
import { until } from "../../lib/project.mjs";
import { objectOn, recoveryProject } from "./support.mjs";

const FACETS = ["a", "a/inner", "b"];
const [FIRST_SEED, END_SEED] = (process.env.SOLID_TEST_SEEDS ?? "1..4").split("..").map(Number);

const empty = () => ({ rows: {}, keys: {}, alarm: null, facets: Object.fromEntries(FACETS.map((path) => [path, {}])) });

/** `interruptions` each end the object's session, and leave `box.server` ready. */
async function runHistory(box, seed, stepCount, interruptions) {
  seed = seed * 7919 + 1;
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  const pick = (choices) => choices[below(choices.length)];
  const [moments, trace] = [[], []];
  let [state, pending, restores, latestBookmark] = [empty(), undefined, 0, ""];

  const remember = (bookmark) => moments.push({ bookmark, state: structuredClone(state) });
  async function endSession(end) {
    await end();
    if (pending) {
      remember(pending.undo);
      [state, pending] = [structuredClone(pending.state), undefined];
      restores++;
    }
    assert.deepEqual(await box.call("state", FACETS), state, trace.join(" "));
  }
  const steps = {
    async write(step) {
      const [id, row] = [below(12), [`${step};`, pick([1, 30, 3_000, 40_000])]];
      await box.call("write", id, ...row);
      state.rows[id] = row;
    },
    async remove() {
      const id = below(12);
      await box.call("remove", id);
      delete state.rows[id];
    },
    async put(step) {
      const [path, key] = [pick([undefined, ...FACETS]), `k${below(4)}`];
      await (path ? box.call("inside", path.split("/"), "set", key, step) : box.call("set", key, step));
      (path ? state.facets[path] : state.keys)[key] = step;
    },
    async alarm(step) {
      state.alarm = pick([null, 4e12 + step]);
      await (state.alarm ? box.call("storage", "setAlarm", state.alarm) : box.call("storage", "deleteAlarm"));
    },
    async deleteFacet() {
      await box.call("deleteFacet", "a");
      Object.assign(state.facets, { a: {}, "a/inner": {} });
    },
    async deleteAll() {
      await box.call("storage", "deleteAll");
      state = empty();
    },
    async bookmark() {
      const bookmark = await box.bookmark();
      assert.ok(bookmark > latestBookmark, `${bookmark} sorts after ${latestBookmark}`);
      remember((latestBookmark = bookmark));
    },
    async time() {
      await sleep(2);
      const timeMs = Date.now();
      await sleep(2);
      moments.push({ timeMs, state: structuredClone(state) });
    },
    async request() {
      const moment = below(3) ? pick(moments) : moments.at(-1);
      pending = { state: moment.state, undo: await box.request(moment.bookmark ?? (await box.bookmarkAt(moment.timeMs))) };
    },
    abort: () => endSession(box.abort),
    interrupt: () => endSession(pick(interruptions)),
  };
  const weights = { write: 8, remove: 2, put: 6, alarm: 1, deleteFacet: 1, deleteAll: 1, bookmark: 3, time: 2, request: 4, abort: 3, interrupt: 2 };
  const choices = Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name));
  await steps.bookmark();
  for (let step = 0; step < stepCount; step++) {
    trace.push(pick(choices));
    await steps[trace.at(-1)](step);
  }
  await steps.abort();

  // Every moment is still there, whatever came after it.
  for (const moment of moments) {
    await box.restore(moment.bookmark ?? (await box.bookmarkAt(moment.timeMs)));
    assert.deepEqual(await box.call("state", FACETS), moment.state, trace.join(" "));
  }
  assert.equal(await box.call("check"), "ok");
  assert.ok(restores > 0, "the history had a restore");
}

for (let seed = FIRST_SEED; seed < END_SEED; seed++) {
  test(`a restore gives exactly the state of its moment, through checkpoints and crashes (seed ${seed})`, async (t) => {
    const project = recoveryProject(t);
    const box = objectOn(await project.serve(), "box");
    const restart = (end) => async () => {
      await box.server[end]();
      box.server = await project.serve();
    };
    await runHistory(box, seed, 120, [restart("stop"), restart("kill")]);
  });
}

test("the same holds on two nodes, as the object moves and fails over", async (t) => {
  const cluster = await Cluster.create(t, recoveryProject(t), "postgres", { args: ["--lease-ms", "1500"] });
  const box = objectOn((await cluster.startAll("a", "b"))[0], "box");
  const replaceOwner = (end) => async () => {
    const owner = await box.call("node");
    await cluster.nodes[owner][end]();
    box.server = cluster.nodes[owner === "a" ? "b" : "a"];
    await until(() => box.call("node").catch(() => false), { what: () => cluster.output });
    cluster.wipe(owner);
    await cluster.start(owner);
  };
  await box.call("set", "k", "first");
  const bookmark = await box.bookmark();
  await box.call("set", "k", "second");
  const undo = await box.request(bookmark);
  await box.call("set", "k", "third");
  await replaceOwner("kill")();
  assert.deepEqual(await box.keys(), { k: "first" });
  await box.restore(undo);
  assert.deepEqual(await box.keys(), { k: "third" });

  await box.call("storage", "deleteAll");
  await runHistory(box, FIRST_SEED, 50, [replaceOwner("stop"), replaceOwner("kill")]);
});
