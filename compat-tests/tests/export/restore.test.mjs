// `import wrangler` on an export.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startBucket } from "../../lib/bucket.mjs";
import { until } from "../../lib/project.mjs";
import { BINDINGS, configWith, contentsOf, newProject, refusal, reportOf, run, step } from "./fixture.mjs";

const SWEEP_MS = 1000;
const RESTORED = ["--persist-to", "restored"];
const RESTORE = ["import", "wrangler", "out", ...RESTORED];

test("every binding survives, and an export of the restored state is the same", async (t) => {
  const project = newProject(t, { triggers: { crons: ["0 0 1 1 *"] } });
  let server = await project.serve();
  await step(server, "fill");
  const [before, upload, unnamed] = [await step(server, "read"), await step(server, "begin"), await step(server, "setUnnamed", 7)];
  const first = await until(() => step(server, "call", "KV", "get", "first"));
  assert.match(await run(project, ["export", "out"]), /unseen by Wrangler: encrypted R2 objects \(1\)/);
  await server.kill();

  await run(project, [...RESTORE, "--dry-run"]);
  await run(project, RESTORE);
  const { sections } = await reportOf(project, RESTORE);
  assert.deepEqual(sections.filter((section) => section.new + section.replaced + section.removed > 0), []);
  await run(project, ["export", "again", ...RESTORED]);
  assert.deepEqual(contentsOf(project.path("again")), contentsOf(project.path("out")));

  project.write({ "wrangler.json": configWith({ queues: { ...BINDINGS.queues, consumers: [{ queue: "jobs", max_batch_size: 1 }] } }) });
  server = await project.serve(RESTORED);
  assert.deepEqual(await step(server, "read"), before);
  assert.equal(await step(server, "getById", unnamed), 7);
  assert.deepEqual(await step(server, "resume", upload), { secret: true, half: true, cached: true, cold: "InfrequentAccess" });
  assert.deepEqual(await until(() => step(server, "flowOutput")), [first, "went"]);
  assert.equal(await until(() => step(server, "call", "KV", "get", "consumed")), "waiting");
});

test("a retired class and the stores that the project no longer binds come back, and no migration runs twice", async (t) => {
  const project = newProject(t);
  let server = await project.serve();
  await step(server, "fill");
  await server.stop();
  const migrations = [...configWith().migrations, { tag: "v2", deleted_classes: ["Note"] }, { tag: "v3", new_sqlite_classes: ["Note"] }];
  project.write({ "wrangler.json": configWith({ migrations, kv_namespaces: [], d1_databases: [], r2_buckets: [] }) });
  server = await project.serve();
  await step(server, "set", "plain", "second life");
  assert.match(await run(project, ["export", "out"]), /unseen by Wrangler: objects of test\/Note \(4\)/);
  await run(project, RESTORE);
  await run(project, ["export", "again", ...RESTORED]);
  assert.deepEqual(contentsOf(project.path("again")), contentsOf(project.path("out")));
  assert.equal(await step(await project.serve(RESTORED), "get", "plain"), "second life");
});

test("a restore refuses a missing file, a newer format, and a state whose classes are others", async (t) => {
  const project = newProject(t);
  const server = await project.serve();
  await step(server, "set", "a", 1);
  await run(project, ["export", "out"]);
  const stranger = await project.serve(["--persist-to", "other", "--name", "stranger"]);
  await step(stranger, "set", "a", 2);
  await stranger.stop();
  assert.match(await refusal(project, ["import", "wrangler", "out", "--persist-to", "other"]), /Restore into an empty/);

  const [file] = readdirSync(project.path("out/v3/do/test-Note"));
  rmSync(project.path("out/v3/do/test-Note", file));
  assert.match(await refusal(project, RESTORE), new RegExp(file));
  const manifest = "out/solid-workerd/manifest.json";
  project.write({ [manifest]: { ...JSON.parse(readFileSync(project.path(manifest))), format: 99, classes: null } });
  assert.match(await refusal(project, RESTORE), /format 99/);
});

test("no body leaves the bucket while an export holds it, and a restore needs no bucket", async (t) => {
  const { env, namesUnder } = await startBucket();
  const [project, bodies] = [newProject(t), ["--bodies", "s3://bodies/shop"]];
  const server = await project.serve(bodies, { env });
  await step(server, "putFile", "file", 1 << 20, 1);
  const first = await step(server, "getFile", "file");
  assert.match(await refusal(project, ["export", "out"]), /--bodies s3:\/\/bodies\/shop/);

  const isHeld = async () => (await namesUnder("shop")).includes("export-in-progress");
  await until(async () => {
    const exporting = project.spawn(["export", `killed-${Date.now()}`, ...bodies], { env });
    await until(async () => exporting.status || (await isHeld()));
    await exporting.kill();
    return isHeld();
  });
  await step(server, "putFile", "other", 1 << 20, 2);
  await step(server, "call", "FILES", "delete", "other");
  await sleep(SWEEP_MS * 1.5);
  const extents = async () => (await namesUnder("shop")).filter((name) => !/^(store|export)-/.test(name)).length;
  assert.equal(await extents(), 2);
  await run(project, ["export", "out", ...bodies], { env });
  await until(async () => (await extents()) === 1);

  await run(project, RESTORE);
  assert.equal(await step(await project.serve(RESTORED), "getFile", "file"), first);
});
