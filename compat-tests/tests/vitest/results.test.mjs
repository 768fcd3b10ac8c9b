import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { config } from "../../lib/project.mjs";
import { runSuite, vitestConfig, vitestProject } from "./support.mjs";

const WORKER = { "wrangler.jsonc": config(), "src/index.ts": `export default { fetch: () => new Response("hello") };` };

test("a failure shows its diff at the TypeScript line, and snapshots are written", async (t) => {
  const project = vitestProject(t, {
    ...WORKER,
    "vitest.config.ts": vitestConfig(),
    "a.test.ts": `import { SELF } from "cloudflare:test";
import { expect, it } from "vitest";
interface Reply {
  text: string;
}
it("is recorded", async () => expect(await (await SELF.fetch("http://a/")).text()).toMatchSnapshot());
it("differs", () => {
  expect({ text: "a" } as Reply).toEqual({ text: "b" });
});`,
  });
  const { code, output, tests } = await runSuite(project, ["--update"]);
  assert.equal(code, 1);
  assert.deepEqual(tests.map(({ status }) => status), ["passed", "failed"], output);
  assert.match(output, /- +"text": "b",[^]*\+ +"text": "a",[^]*a\.test\.ts:8:/);
  assert.match(readFileSync(project.path("__snapshots__/a.test.ts.snap"), "utf8"), /is recorded 1.*"hello"/);
});

test("a run sees what has changed since the last one, and during its own start", async (t) => {
  const greeting = (text) => config([], { vars: { GREETING: text } });
  const project = vitestProject(t, {
    ...WORKER,
    "wrangler.jsonc": greeting("first"),
    "vitest.config.ts": vitestConfig({}, { globalSetup: "./setup.js" }),
    "setup.js": `import { writeFileSync } from "node:fs";
export default () => void (process.env.SECRET && writeFileSync(".dev.vars", "GREETING=" + process.env.SECRET));`,
    "a.test.ts": `import { env } from "cloudflare:test";
import { it } from "vitest";
it(env.GREETING, () => {});`,
  });
  const seen = async (env) => (await runSuite(project, [], { env })).tests.map(({ title }) => title);
  assert.deepEqual(await seen(), ["first"]);
  project.write({ "wrangler.jsonc": greeting("second") });
  assert.deepEqual(await seen(), ["second"]);
  assert.deepEqual(await seen({ SECRET: "third" }), ["third"]);
});
