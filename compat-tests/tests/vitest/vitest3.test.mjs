// Projects on Vitest 3 and `@cloudflare/vitest-pool-workers`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { config } from "../../lib/project.mjs";
import { expectSuiteToPass, runSuite, vitestProject } from "./support.mjs";

/** The variable names other versions, or a full installation for `ON_CLOUDFLARE`. */
const PACKAGES = process.env.VITEST3_PACKAGES ?? join(import.meta.dirname, "../../vitest3/node_modules");
const WORKER = {
  "wrangler.jsonc": config([], { compatibility_flags: ["nodejs_compat"], kv_namespaces: [{ binding: "KV", id: "kv" }] }),
  "src/index.ts": `export default { fetch: () => new Response("hello") };`,
};
const workers = (options) => ({ workers: { wrangler: { configPath: "./wrangler.jsonc" }, ...options } });
const poolConfig = (options) => `import { defineWorkersProject } from "@cloudflare/vitest-pool-workers/config";
export default defineWorkersProject({ test: ${JSON.stringify({ poolOptions: workers(options) })} });`;

test("storage is isolated, and modules and fetch can be mocked", async (t) => {
  const origin = createServer((request, response) => request.pipe(response)).listen(0, "127.0.0.1");
  t.after(() => origin.close());
  await once(origin, "listening");
  const project = vitestProject(t, join(import.meta.dirname, "vitest3"), PACKAGES);
  await expectSuiteToPass(t, project, ["--update"], { env: { ORIGIN: `http://127.0.0.1:${origin.address().port}` } });
  assert.match(readFileSync(project.path("__snapshots__/modules.test.js.snap"), "utf8"), /"kept": true/);
});

test("singleWorker and isolatedStorage decide what files and tests share", async (t) => {
  const file = `import { env, fetchMock } from "cloudflare:test";
import { it } from "vitest";
import { module } from "./state.js";
it("writes", () => env.KV.put(crypto.randomUUID(), ""));
it("counts", async ({ task }) => {
  task.meta.counts = [++module.uses, (globalThis.uses = (globalThis.uses ?? 0) + 1), (await env.KV.list()).keys.length, fetchMock.pendingInterceptors().length].join();
  fetchMock.get("https://a.test").intercept({ path: "/" }).reply(200);
});`;
  const modes = {
    apart: [{}, ["1,1,0,0", "1,1,0,0"]],
    single: [{ singleWorker: true }, ["1,1,0,0", "1,2,0,0"]],
    shared: [{ singleWorker: true, isolatedStorage: false }, ["1,1,1,0", "1,2,2,0"]],
  };
  const files = { "vitest.workspace.json": Object.keys(modes) };
  for (const [name, [options]] of Object.entries(modes)) {
    const own = { ...WORKER, "vitest.config.ts": poolConfig(options), "state.js": "export const module = { uses: 0 };", "a.test.js": file, "b.test.js": file };
    for (const [path, text] of Object.entries(own)) files[`${name}/${path}`] = text;
  }
  const project = vitestProject(t, files, PACKAGES);
  const { code, output } = await runSuite(project);
  assert.equal(code, 0, output);
  const { testResults } = JSON.parse(readFileSync(project.path("report.json"), "utf8"));
  for (const [name, [, expected]] of Object.entries(modes)) {
    const counts = testResults.filter((file) => file.name.includes(`/${name}/`)).map((file) => file.assertionResults[1].meta.counts);
    assert.deepEqual(counts.toSorted(), expected, name);
  }
});

test("a pool that is named by hand runs, shows a failure at its line, and bails", async (t) => {
  const project = vitestProject(t, {
    ...WORKER,
    "vitest.config.ts": `export default { test: ${JSON.stringify({ pool: "@cloudflare/vitest-pool-workers", poolOptions: workers() })} };`,
    "a.test.ts": `import { SELF } from "cloudflare:test";
import { expect, it } from "vitest";
interface Unused {
  text: string;
}
it("differs", async () => {
  expect(await (await SELF.fetch("http://a/")).text()).toBe("goodbye");
});
it("is never reached", () => {});`,
  }, PACKAGES);
  const { code, output, tests } = await runSuite(project, ["--bail=1"]);
  assert.equal(code, 1);
  assert.deepEqual(tests.map(({ status }) => status === "failed" || status === "passed"), [true, false], output);
  assert.match(output, /expected 'hello' to be 'goodbye'[^]*a\.test\.ts:7:/);
});

test("watch mode runs a file again when the Worker changes", async (t) => {
  const project = vitestProject(t, {
    ...WORKER,
    "vitest.config.ts": poolConfig(),
    "a.test.ts": `import { SELF } from "cloudflare:test";
import { it } from "vitest";
it("asks", async () => console.log("The Worker said", await (await SELF.fetch("http://a/")).text()));`,
  }, PACKAGES);
  const run = project.spawn(["test", "--watch"]);
  await run.waitFor(/The Worker said hello[^]*Waiting for file changes/);
  project.write({ "src/index.ts": WORKER["src/index.ts"].replace("hello", "goodbye") });
  await run.waitFor(/The Worker said goodbye/);
});
