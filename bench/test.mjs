// Times `solid-workerd test` beside Vitest with Cloudflare's plugin, from launch to exit, on the same tests.
//
//     node bench/test.mjs [--rounds 5] [pattern...]
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { BINARY } from "../compat-tests/lib/project.mjs";
import { vitestProject } from "../compat-tests/tests/vitest/support.mjs";
import { percentile } from "./load.mjs";

const { values: options, positionals: patterns } = parseArgs({ allowPositionals: true, options: { rounds: { type: "string", default: "5" } } });
const EXAMPLES = join(import.meta.dirname, "../examples");
const FLAGS = ["--exclude", "test/solid/**"];
const RUNNERS = [
  [BINARY, "test", ...FLAGS],
  ["node", "node_modules/vitest/vitest.mjs", "run", ...FLAGS],
];

/** Each test makes an object, and calls it through the Worker. */
function generated(files, tests) {
  const source = `import { SELF } from "cloudflare:test";
import { expect, it } from "vitest";
it.each(Array.from({ length: ${tests} }, (_, n) => n))("counts %i", async (n) => {
  const response = await SELF.fetch("http://counter/name-" + n, { method: "POST" });
  expect(await response.json()).toEqual({ name: "name-" + n, value: 1 });
});`;
  return Object.fromEntries(Array.from({ length: files }, (_, n) => [`test/more-${n}.test.ts`, source]));
}

const examples = readdirSync(EXAMPLES, { withFileTypes: true }).filter((entry) => entry.isDirectory());
const CASES = [
  ...examples.map(({ name }) => [name, name, {}]),
  ["counter, with 30 more files of 10 tests", "counter", generated(30, 10)],
  ["counter, with one more file of 2,000 tests", "counter", generated(1, 2000)],
];

function run(project, [program, ...args]) {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: project.folder, encoding: "utf8", env: { ...process.env, NO_COLOR: "1" } });
  const ms = performance.now() - start;
  assert.equal(status, 0, stdout + stderr);
  return { ms, passed: Number(/Tests +(\d+) passed/.exec(stdout)[1]) };
}

/** The medians of both runners, which take turns. */
function compare(project, before) {
  const rounds = Array.from({ length: Number(options.rounds) }, () => RUNNERS.map((runner) => (before(), run(project, runner))));
  for (const [ours, theirs] of rounds) assert.equal(ours.passed, theirs.passed);
  const [ours, theirs] = RUNNERS.map((_, place) => percentile(rounds.map((round) => round[place].ms), 0.5));
  return { passed: rounds[0][0].passed, cells: `${(ours / 1000).toFixed(2)} | ${(theirs / 1000).toFixed(2)} | ${(theirs / ours).toFixed(1)}x` };
}

console.log("| Suite | Tests | Ours, s | Plugin, s | Ratio | Ours, no cache | Plugin, no cache | Ratio |\n|---|---|---|---|---|---|---|---|");
for (const [label, example, files] of CASES.filter(([label]) => patterns.length === 0 || patterns.some((it) => label.includes(it)))) {
  let cleanUp;
  const project = vitestProject({ after: (work) => (cleanUp = work) }, join(EXAMPLES, example));
  const caches = () => readdirSync(project.path("node_modules")).filter((name) => name.startsWith("."));
  try {
    project.write(files);
    const cold = compare(project, () => caches().forEach((name) => rmSync(project.path("node_modules", name), { recursive: true })));
    RUNNERS.forEach((runner) => run(project, runner));
    const warm = compare(project, () => {});
    console.log(`| ${label} | ${warm.passed} | ${warm.cells} | ${cold.cells} |`);
  } finally {
    await cleanUp();
  }
}
