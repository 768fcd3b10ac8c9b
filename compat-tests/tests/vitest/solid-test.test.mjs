import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { Project } from "../../lib/project.mjs";
import { expectSuiteToPass, ON_CLOUDFLARE, vitestProject } from "./support.mjs";

/** `/slow` sends its head and its body a little late, and `/never` nothing. */
async function outsideServer(t) {
  const server = createServer((request, response) => {
    if (request.url !== "/slow") return;
    setTimeout(() => response.write("slow "), 20);
    setTimeout(() => response.end("answer"), 60);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("the clock and the faults of solid:test", { skip: ON_CLOUDFLARE }, async (t) => {
  const project = vitestProject(t, join(import.meta.dirname, "solid-test"));
  project.write({ "outside.js": `export default "${await outsideServer(t)}";` });
  await expectSuiteToPass(t, project);
});

test("Vitest 3 stays on real time too", { skip: ON_CLOUDFLARE }, (t) => {
  const files = {
    "wrangler.jsonc": { name: "old", compatibility_date: "2025-08-01" },
    "vitest.config.js": `import { defineWorkersConfig } from "@cloudflare/vitest-pool-workers/config";
export default defineWorkersConfig({ test: { testTimeout: 60_000, poolOptions: { workers: { wrangler: { configPath: "./wrangler.jsonc" } } } } });`,
    "clock.test.js": `import { clock } from "solid:test";
import { expect, it } from "vitest";
let advancing;
it("outlasts its timeout", async ({ task }) => {
  advancing = task;
  clock.freeze();
  const startMs = Date.now();
  await clock.advance("1 day");
  expect([Date.now() - startMs, performance.now() - startMs]).toEqual([86_400_000, 86_400_000]);
});
it("reports real durations", () => expect(advancing.result.duration).toBeLessThan(60_000));
it.fails("times out while the clock is frozen", () => scheduler.wait(1), 20);`,
  };
  return expectSuiteToPass(t, vitestProject(t, files, join(import.meta.dirname, "../../vitest3/node_modules")));
});

test("a Worker that imports solid:test outside a test run is told so", async (t) => {
  const project = new Project(t, {
    "wrangler.jsonc": { name: "misplaced", main: "index.js", compatibility_date: "2026-08-01" },
    "index.js": `import { clock } from "solid:test"; export default { fetch: () => new Response(typeof clock) };`,
  });
  const run = project.spawn(["check"]);
  assert.notEqual((await run.exited()).code, 0);
  assert.match(run.output, /"solid:test" can only be imported by the tests/);
});
