// Real Wrangler runs on an export and changes it, and a restore brings back both.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { freePort } from "../../lib/ports.mjs";
import { Server, until } from "../../lib/project.mjs";
import { configWith, newProject, run, step } from "./fixture.mjs";

const WRANGLER = join(import.meta.dirname, "../../../bench/node_modules/.bin/wrangler");
const RENAMED = {
  durable_objects: { bindings: [{ name: "NOTES", class_name: "Memo" }] },
  migrations: [...configWith().migrations, { tag: "v2", renamed_classes: [{ from: "Note", to: "Memo" }] }],
};

test("Wrangler reaches a renamed class's objects by name, and all stores, and a restore gives the old ids back", async (t) => {
  const project = newProject(t);
  let server = await project.serve();
  await step(server, "fill");
  const [before, upload, unnamed] = [await step(server, "read"), await step(server, "begin"), await step(server, "setUnnamed", 7)];
  await server.stop();
  project.write({ "wrangler.json": configWith(RENAMED) });
  server = await project.serve();
  const id = await step(server, "idOf", "plain");
  await step(server, "ringIn", "bell", 1000);
  await server.kill();
  assert.match(await run(project, ["export", "out"]), /unseen by Wrangler: objects of test\/Memo \(1\)/);

  const flags = ["--ip", "127.0.0.1", "--port", String(await freePort()), "--inspector-port", "0", "--persist-to", "out"];
  const wrangler = new Server(WRANGLER, ["dev", ...flags], { cwd: project.folder });
  t.after(() => wrangler.kill());
  await wrangler.ready();
  assert.deepEqual(await step(wrangler, "read"), before);
  assert.equal(await until(() => step(wrangler, "get", "bell")), "rang as bell");
  assert.notEqual(await step(wrangler, "idOf", "plain"), id);
  await step(wrangler, "set", "plain", "changed");
  await step(wrangler, "set", "new", "made there");
  const unnamedThere = await step(wrangler, "setUnnamed", 8);
  await step(wrangler, "putFile", "../small", 200_000, 9);
  await step(wrangler, "call", "KV", "delete", "large");
  const after = await step(wrangler, "read");
  await wrangler.stop();

  await run(project, ["import", "wrangler", "out", "--persist-to", "restored"]);
  await run(project, ["export", "again", "--persist-to", "restored"]);
  await run(project, ["import", "wrangler", "again", "--persist-to", "twice"]);
  server = await project.serve(["--persist-to", "twice"]);
  assert.deepEqual(await step(server, "read"), after);
  assert.equal(await step(server, "idOf", "plain"), id);
  assert.deepEqual([await step(server, "getById", unnamed), await step(server, "getById", unnamedThere)], [7, 8]);
  assert.deepEqual([await step(server, "get", "new"), await step(server, "get", "never used")], ["made there", null]);
  assert.deepEqual(await step(server, "resume", upload), { secret: true, half: true, cached: true, cold: "InfrequentAccess" });
});
