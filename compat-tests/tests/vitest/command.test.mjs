// The command line around Vitest: flags, exit codes, watch mode and signals.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { config } from "../../lib/project.mjs";
import { until } from "../../lib/wait.mjs";
import { vitestConfig, vitestProject } from "./support.mjs";

const SLOW = { timeoutMs: 120_000 };
const FILES = {
  "wrangler.jsonc": config(),
  "src/index.ts": `export default { fetch: (_, env) => new Response("hello " + env.SECRET) };`,
  "vitest.config.ts": vitestConfig(),
  "a.test.ts": `import { exports } from "cloudflare:workers";
import { expect, it } from "vitest";
it("greets", async () => console.log("Got", await (await exports.default.fetch("http://a/")).text()));
it("differs", () => expect({ text: "a" }).toEqual({ text: "b" }));
it("rejects", () => (Promise.reject(new Error("nobody waits")), scheduler.wait(20)));
it("loops", () => { for (;;); });`,
};

async function run(project, args, options) {
  const process = project.spawn(["test", ...args], options);
  let raw = "";
  for (const stream of [process.child.stdout, process.child.stderr]) stream.on("data", (text) => (raw += text));
  return { ...(await process.exited(SLOW)), output: raw };
}

test("our flags mix with Vitest's, and a pipe gets plain text", async (t) => {
  const project = vitestProject(t, FILES);
  const { code, output } = await run(project, ["-t", "differs", "--junit", "out/a.xml", "a.test", "--cwd", ".."], { cwd: "src" });
  assert.equal(code, 1);
  assert.match(output, /- +"text": "b"[^]*1 failed \| 3 skipped/);
  assert.ok(!output.includes("\x1b"), output);
  assert.match(readFileSync(project.path("out/a.xml"), "utf8"), /name="differs"[^]*<failure/);
});

for (const [behaviour, args, pattern] of [
  ["no test's name matches", ["-t", "nothing"], /No test's name matches/],
  ["the configuration lacks the plugin", ["--config", "plain.config.ts"], /does not use Cloudflare's plugin/],
  ["a rejection is not handled", ["-t", "rejects"], /Unhandled Rejection[^]*nobody waits/],
  ["a test never yields", ["-t", "loops", "--testTimeout=500", "--hookTimeout=500"], /the test "loops" of a\.test\.ts/],
]) {
  test(`a run fails when ${behaviour}`, async (t) => {
    const { code, output } = await run(vitestProject(t, { ...FILES, "plain.config.ts": "export default {};" }), args);
    assert.equal(code, 1, output);
    assert.match(output, pattern);
  });
}

test("watch mode follows the Worker and its secrets, and even SIGKILL leaves nothing", async (t) => {
  const project = vitestProject(t, FILES);
  mkdirSync(project.path("node_modules/.tmp"));
  const left = () => readdirSync(project.path("node_modules/.tmp")).filter((name) => name !== "node-compile-cache" && !name.startsWith("solid-workerd"));
  const watching = project.spawn(["test", "--watch", "-t", "greets"], { env: { TMPDIR: project.path("node_modules/.tmp") } });
  await watching.waitFor(/Got hello undefined[^]*Waiting for file changes/, SLOW);
  writeFileSync(project.path(".dev.vars"), "SECRET=one");
  await watching.waitFor(/Got hello one[^]*Waiting for file changes/, SLOW);
  writeFileSync(project.path("src/index.ts"), FILES["src/index.ts"].replace("hello", "goodbye"));
  await watching.waitFor(/Got goodbye one/, SLOW);
  // It resolves once every process that shares the command's output has ended.
  assert.ok(!watching.output.includes("\u001b"), "a pipe gets plain text");
  await watching.stop("SIGKILL");
  await until(() => left().length === 0, { what: () => `the removal of ${left()}` });
});
