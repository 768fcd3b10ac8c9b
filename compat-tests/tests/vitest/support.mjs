// Projects with Vitest tests, and `solid-workerd test` on them.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../../lib/project.mjs";

const ROOT_PACKAGES = join(import.meta.dirname, "../../../node_modules");
/** With this variable set, `runSuite` runs Cloudflare's plugin, to show that a suite expects what that does. */
export const ON_CLOUDFLARE = Boolean(process.env.ON_CLOUDFLARE);

export function vitestConfig(options = {}, test = {}) {
  const all = { wrangler: { configPath: "./wrangler.jsonc" }, ...options };
  return `import { cloudflareTest } from "@cloudflare/vitest-plugin";
export default { plugins: [cloudflareTest(${JSON.stringify(all)})], test: ${JSON.stringify(test)} };`;
}

/** `source` is a folder to copy, or files to write. Each package is linked by itself, so that caches are not shared. */
export function vitestProject(t, source, packages = ROOT_PACKAGES) {
  const project = typeof source === "string" ? Project.copyOf(t, source) : new Project(t, { "package.json": { type: "module" }, ...source });
  mkdirSync(project.path("node_modules"), { recursive: true });
  for (const name of readdirSync(packages).filter((name) => !name.startsWith("."))) {
    symlinkSync(join(packages, name), project.path("node_modules", name));
  }
  return project;
}

/** Gives the exit code, all output, and the tests of Vitest's JSON report. */
export async function runSuite(project, args = [], options = {}) {
  const flags = ["--reporter=default", "--reporter=json", "--outputFile.json=report.json", ...args];
  const vitest = ["sh", "-c", 'shift 2; exec node node_modules/vitest/vitest.mjs run "$@"', "sh"];
  const run = project.spawn(["test", ...flags], { ...options, through: ON_CLOUDFLARE ? vitest : [] });
  const { code } = await run.exited({ timeoutMs: 180_000 });
  let tests = [];
  try {
    tests = JSON.parse(readFileSync(project.path("report.json"), "utf8")).testResults.flatMap((file) => file.assertionResults);
  } catch (error) {
    if (error.code !== "ENOENT") throw error;
  }
  return { code, output: run.output, tests };
}

/** Runs a suite, and makes each of its tests a subtest of `t`. */
export async function expectSuiteToPass(t, project, args, options) {
  const { code, output, tests } = await runSuite(project, args, options);
  for (const { fullName, status, failureMessages } of tests) {
    await t.test(fullName, { skip: ["skipped", "pending"].includes(status) }, () => assert.equal(status, "passed", failureMessages.join("\n")));
  }
  assert.ok(code === 0 && tests.length > 0, output);
}
