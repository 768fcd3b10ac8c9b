// Each example's own suite. `scripts/bench test` runs them under Cloudflare's plugin too.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { expectSuiteToPass, vitestProject } from "./support.mjs";

const EXAMPLES = join(import.meta.dirname, "../../../examples");

for (const { name } of readdirSync(EXAMPLES, { withFileTypes: true }).filter((entry) => entry.isDirectory())) {
  test(`the tests of ${name} pass`, (t) => expectSuiteToPass(t, vitestProject(t, join(EXAMPLES, name))));
}
