import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { expectSuiteToPass, ON_CLOUDFLARE, runSuite, vitestProject } from "./support.mjs";

test("the plugin's options", async (t) => {
  const project = vitestProject(t, join(import.meta.dirname, "options"));
  await expectSuiteToPass(t, project);
  for (const folder of ["kept", ".solid-workerd", ".wrangler/state"]) assert.ok(!existsSync(project.path("merged", folder)), folder);
});

test("an option that is wrong or unsupported fails the run, and is named", { skip: ON_CLOUDFLARE }, async (t) => {
  const cases = [
    [{ miniflare: { kvNamespaces: { KV: 1 } } }, /`miniflare.kvNamespaces.KV` must be a string, not 1/],
    [{ miniflare: { sitePath: "public" } }, /`miniflare.sitePath` is not supported/],
    [{ miniflare: { workers: [{ name: "a", script: "" }] } }, /`miniflare.workers\[0\].script` .* service-worker format/],
    [{ miniflare: { queueConsumers: { a: { maxBatchSize: 101 } } } }, /max_batch_size.* to 100, not 101/],
    [{ miniflare: { outboundService: "gone" } }, /`outboundService` names "gone"/],
    [{ config: true }, /does not read cloudflare.config.ts/],
    [{ wrangler: { configPath: "absent.toml" } }, /Cannot read absent.toml/],
  ];
  const projects = cases.map(([options], index) => `{ plugins: [cloudflareTest(${JSON.stringify(options)})], test: { name: "p${index}" } }`);
  const project = vitestProject(t, {
    "vitest.config.mjs": `import { cloudflareTest } from "@cloudflare/vitest-plugin";
export default { test: { projects: [${projects}] } };`,
    "a.test.js": `import { it } from "vitest"; it("never runs", () => {});`,
  });
  const { code, output, tests } = await runSuite(project);
  assert.deepEqual([code, tests], [1, []]);
  for (const [, message] of cases) assert.match(output, message);
});
