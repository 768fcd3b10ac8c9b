// `solid-workerd test` on modules whose exports have a test() method, as `workerd test` runs them.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { config, Project } from "../lib/project.mjs";

const WORKER = {
  "wrangler.jsonc": config(["Counter"], { compatibility_flags: ["nodejs_compat"] }),
  ".dev.vars": "SECRET=one",
  "src/index.ts": `import { DurableObject } from "cloudflare:workers";
export class Counter extends DurableObject {
  add() { const count = (this.ctx.storage.kv.get("count") ?? 0) + 1; this.ctx.storage.kv.put("count", count); return count; }
}
export default { fetch: () => new Response("hello") };`,
};
const COUNTS = `import assert from "node:assert";
import { runInDurableObject, SELF } from "cloudflare:test";
import * as solid from "solid:test";
import { Counter } from "../src/index.ts";
export default {
  async test(_, env) {
    const stub = env.Counter.getByName("a");
    assert.equal(await stub.add(), 1);
    assert.ok(await runInDurableObject(stub, (instance) => instance instanceof Counter));
    assert.equal(await (await SELF.fetch("http://a/")).text(), "hello");
    assert.ok(Object.keys(solid).length > 0);
    assert.equal(env.SECRET, "one");
  },
};`;
const PASSES = "export const passes = { test() {} };";

const verdicts = (output) => [...output.matchAll(/^ {2}(PASS|FAIL) (.*) \(\d+ms\)$/gm)].map(([, verdict, name]) => `${verdict} ${name}`);

test("each file has the Worker's classes and bindings, and an empty state", async (t) => {
  const project = new Project(t, { ...WORKER, "test/a.test.ts": COUNTS, "test/b-test.js": COUNTS });
  const { code, output } = await project.run(["test"]);
  assert.deepEqual([code, verdicts(output)], [0, ["PASS default", "PASS default"]], output);
  assert.ok(!existsSync(project.path(".solid-workerd")));
});

test("tests run in workerd's order, and fail for its reasons", async (t) => {
  const project = new Project(t, {
    "a.test.ts": `import assert from "node:assert";
import { WorkerEntrypoint } from "cloudflare:workers";
type Unused = string;
export const differs = { test: () => assert.deepStrictEqual({ text: "a" }, { text: "b" }, "own words") };
export class Entry extends WorkerEntrypoint { test(controller) { assert.equal(\`\${controller}\`, "[object TestController]"); } }
export default { test: () => false };
export const late = { test: (_, env, ctx) => ctx.waitUntil(scheduler.wait(5).then(() => { throw new Error("too late"); })) };
export const timer = { test: () => (setTimeout(() => { throw new Error("in a timer"); }), scheduler.wait(20)) };
export const hangs = { test: () => new Promise(() => {}) };
export const unhandled = { test: () => (Promise.reject(new Error("ignored")), scheduler.wait(5)) };
const odd = { test() { throw new Error("]]> & <b>\\0"); } };
export { odd as 'x<"&' };
export class Plain { test() {} }`,
  });
  const { code, output } = await project.run(["test", "--junit", "out/report.xml"]);
  const expected = ["PASS default", "FAIL differs", "FAIL hangs", "FAIL late", "FAIL timer", "PASS unhandled", 'FAIL x<"&', "PASS Entry"];
  assert.deepEqual([code, verdicts(output)], [1, expected], output);
  assert.match(output, /own words[^]*a\.test\.ts:4:/);
  assert.match(output, /\+ { text: 'a' }\n *- { text: 'b' }[^]* 4 \| export const differs/);
  const report = readFileSync(project.path("out/report.xml"), "utf8");
  assert.match(report, /<testsuites tests="8" failures="5"/);
  assert.match(report, /name="x&#60;&#34;&#38;".*message="Error: \]\]&#62; &#38; &#60;b&#62;\uFFFD"/);
});

test("a test that never yields times out, and the next still runs", async (t) => {
  const project = new Project(t, { "a.test.js": `export const loops = { test() { for (;;); } };\n${PASSES}` });
  const { code, output } = await project.run(["test", "--testTimeout", "1500"]);
  assert.deepEqual([code, verdicts(output)], [1, ["FAIL loops", "PASS passes"]], output);
  assert.match(output, /timed out after 1500 ms/);
});

test("filters choose files and tests, and finding none is an error", async (t) => {
  const project = new Project(t, {
    "wrangler.jsonc": config(),
    "src/index.ts": "export const inMain = { test() {} };",
    "a.test.js": `${PASSES} export const other = { test() {} };`,
    "empty.test.js": "export const value = 1;",
    "broken.test.js": "export const value = ;",
  });
  for (const [args, expectedCode, pattern] of [
    [["src"], 0, /PASS inMain[^]*1 passed, 0 failed/],
    [["-t", "^pass", "a.test.js"], 0, /1 passed, 0 failed, 1 skipped/],
    [["a.test", "-t", "nothing"], 1, /No test's name matches/],
    [["nowhere"], 1, /No tests found for "nowhere"/],
    [["empty", "broken"], 1, /2 not loaded/],
  ]) {
    const { code, output } = await project.run(["test", ...args]);
    assert.equal(code, expectedCode, output);
    assert.match(output, pattern);
  }
});

test("a project with both kinds of test has to choose", async (t) => {
  const project = new Project(t, { "a.test.js": PASSES, "b.test.js": 'import { it } from "vitest";' });
  assert.match((await project.run(["test"])).output, /--vitest or --modules/);
  const { code, output } = await project.run(["test", "--modules", "--shuffle=7", "--shuffle-runs", "2"]);
  assert.equal(code, 0, output);
  assert.match(output, /--shuffle=7\b[^]*--shuffle=8\b[^]*All 2 shuffled runs passed/);
});

test("watch mode follows secrets and new files, and a signal leaves nothing", async (t) => {
  const project = new Project(t, { ...WORKER, "test/a.test.ts": COUNTS });
  mkdirSync(project.path(".tmp"));
  const run = project.spawn(["test", "--watch"], { env: { TMPDIR: project.path(".tmp") } });
  await run.waitFor(/1 passed, 0 failed[^]*Waiting/);
  const from = run.output.length;
  writeFileSync(project.path("b.test.js"), PASSES);
  await run.waitFor(/2 passed, 0 failed[^]*Waiting/, { from });
  assert.deepEqual(verdicts(run.output.slice(from)), ["PASS passes"]);
  writeFileSync(project.path(".dev.vars"), "SECRET=two");
  await run.waitFor(/1 passed, 1 failed/, { from });
  assert.equal((await run.stop()).code, 130);
  assert.deepEqual(readdirSync(project.path(".tmp")).filter((name) => name.startsWith("solid-test-")), []);
});
