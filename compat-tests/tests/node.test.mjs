import assert from "node:assert/strict";
import { test } from "node:test";
import { config, Project } from "../lib/project.mjs";

const serve = (t, source, overrides, options) =>
  new Project(t, { "wrangler.json": config([], overrides), "src/index.ts": source }).dev([], options);

const REPORT = `
  const has = (name) => import("node:" + name.trim()).then(() => true, () => false);
  export default {
    fetch: async () => Response.json([typeof globalThis.Buffer, await has("async_hooks"), await has("util"), await has("fs")]),
  };`;

for (const [flags, expected] of [
  [[], ["undefined", false, false, false]],
  [["nodejs_als"], ["undefined", true, false, false]],
  [["nodejs_compat"], ["undefined", true, true, false]],
  [["nodejs_compat_v2"], ["function", true, true, true]],
]) {
  test(`an old date with the flags [${flags}] has only the Node APIs that they give`, async (t) => {
    const server = await serve(t, REPORT, { compatibility_date: "2024-01-01", compatibility_flags: flags });
    assert.deepEqual(await server.json("/"), expected);
  });
}

test("process shows nothing of the host, prints to the log, and exits only the request", async (t) => {
  const source = `
    import fs from "node:fs";
    export default {
      fetch(request) {
        if (request.url.endsWith("/exit")) process.exit(3);
        process.stdout.write("one ");
        process.stdout.write("line\\n");
        return Response.json([process.env, fs.existsSync(${JSON.stringify(import.meta.filename)})]);
      },
    };`;
  const settings = { compatibility_date: "2026-10-01", vars: { OWN: "yes" } };
  const server = await serve(t, source, settings, { env: { HOST_ONLY: "hidden" } });
  assert.equal((await server.fetch("/exit")).status, 500);
  assert.deepEqual(await server.json("/"), [{ OWN: "yes" }, false]);
  await server.waitFor(/stdout: one line/);
});
