// What happens to objects that loop or crash, with no setting.
import assert from "node:assert/strict";
import { test } from "node:test";
import { objectsCommand } from "../lib/objects.mjs";
import { until } from "../lib/project.mjs";
import { runawayProject, SOURCE } from "../lib/runaways.mjs";

test("an alarm loop is reported once for its class, runs on, and is remembered after a restart", async (t) => {
  const project = runawayProject(t);
  const server = await project.serve();
  await Promise.all(["a", "b"].map((name) => server.json(`/Thing/${name}/loop/1000000`)));
  await server.json("/Other/brief/loop/20");
  await server.waitFor(/Possible alarm loop: Thing "[ab]" has woken itself \d+ times .* objects pause Thing [0-9a-f]{64}/);
  await server.stop();
  assert.equal(server.output.match(/Possible alarm loop/g).length, 1);

  const stoppedMs = Date.now();
  await project.serve();
  await until(async () => (await objectsCommand(project).json("usage")).reports[0]?.sinceMs < stoppedMs);
});

test("a constructor that keeps throwing is started less often, with the same error, and loses no send", async (t) => {
  const project = runawayProject(t);
  const server = await project.dev();
  const failure = { error: "no start today" };
  await server.json("/Thing/bad/break");
  for (let call = 0; call < 9; call++) assert.deepEqual(await server.json("/Thing/bad/notes"), failure);
  assert.equal(await server.json("/Thing/bad/starts"), 9);

  let calls = 9;
  await until(async () => {
    assert.deepEqual(await server.json("/Thing/bad/notes"), failure);
    return ++calls > (await server.json("/Thing/bad/starts"));
  });
  await server.waitFor(/Crash loop: Thing "bad" has been reset \d+ times .* Error: no start today/);
  assert.equal((await objectsCommand(project).json("show", "Thing", "bad")).crashLoop, true);
  await server.json("/Thing/bad/mend");
  await server.json("/Thing/good/tell/bad");
  await until(async () => (await server.json("/Thing/bad/notes"))[0] === "send");
});

test("an object that keeps passing the CPU limit stops resetting others, until new code comes", async (t) => {
  const project = runawayProject(t);
  const server = await project.dev(["--cpu-ms", "100"]);
  const backOff = async () => (await objectsCommand(project).json("usage")).reports.find(({ kind }) => kind === "crash-loop");
  let calls = 0;
  await until(async () => {
    assert.match((await server.json("/Thing/hot/spin")).error, /exceeded its CPU time limit/);
    const { error } = await server.json("/Thing/hot/notes");
    assert.ok(++calls >= 10 || !error, `refused after ${calls} failures`);
    return error;
  });
  assert.equal((await backOff()).examples[0].name, "hot");
  assert.deepEqual(await server.json("/Thing/cool/notes"), []);

  project.write({ "src/index.ts": SOURCE.replace("for (;;);", 'return "calm";') });
  await until(async () => (await server.json("/Thing/hot/spin")) === "calm");
  assert.equal(await backOff(), undefined);
});

test("aborts that callers ask for are never held against an object", async (t) => {
  const server = await runawayProject(t).dev();
  for (let call = 0; call < 30; call++) assert.deepEqual(await server.json("/Thing/a/abort"), { error: "on purpose" });
  assert.deepEqual(await server.json("/Thing/a/notes"), []);
  assert.equal(await server.json("/Thing/a/starts"), 31);
});
