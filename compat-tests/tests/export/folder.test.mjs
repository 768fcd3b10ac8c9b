// What `export` does with its folder, and with a state that is damaged or absent.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { until } from "../../lib/project.mjs";
import { contentsOf, newProject, pathsIn, refusal, reportOf, run, step } from "./fixture.mjs";

test("an export is private, stays in its folder, needs no project and overwrites nothing", async (t) => {
  const project = newProject(t);
  assert.match(await refusal(project, ["export", "out"]), /There is no state in/);
  assert.ok(!existsSync(project.path("out")));
  const server = await project.serve(["--persist-to", "state"]);
  await step(server, "fill");
  rmSync(project.path("wrangler.json"));
  const exportTo = (folder) => ["export", folder, "--persist-to", "state"];
  const { contents } = await reportOf(project, exportTo("backups/one"));
  assert.deepEqual(contents.map(({ name, count, alarms }) => `${name} ${count} ${alarms}`).toSorted(), [
    "../../odd 1 0",
    "db-1 7 0",
    "files 3 0",
    "settings 3 0",
    "test/Note 4 1",
  ]);
  assert.deepEqual(readdirSync(project.path("backups")), ["one"]);
  assert.deepEqual(readdirSync(project.path("backups/one")), ["solid-workerd", "v3"]);
  assert.deepEqual(readdirSync(project.path("backups/one/v3")), ["d1", "do", "kv", "r2"]);
  for (const [path] of pathsIn(project.path("backups"))) assert.equal(statSync(path).mode & 0o077, 0, path);

  await server.stop();
  await run(project, exportTo("backups/two"));
  const first = contentsOf(project.path("backups/one"));
  assert.deepEqual(contentsOf(project.path("backups/two")), first);
  assert.match(await refusal(project, exportTo("backups/one")), /is not empty/);
  assert.deepEqual(contentsOf(project.path("backups/one")), first);
});

test("an export that is killed, or cannot write, is not taken for a whole one, and the server goes on", async (t) => {
  const project = newProject(t);
  const server = await project.serve();
  for (let i = 0; i < 4; i++) await step(server, "putFile", `file-${i}`, 8 << 20, i);
  let folder;
  await until(async () => {
    const exporting = project.spawn(["export", (folder = `out-${Date.now()}`)]);
    await until(() => exporting.status || existsSync(project.path(folder, "unfinished-export/snapshot/records")));
    await exporting.kill();
    return existsSync(project.path(folder, "unfinished-export"));
  });
  assert.match(await refusal(project, ["import", "wrangler", folder, "--persist-to", "restored"]), /export that has not finished/);
  assert.match(await refusal(project, ["export", folder]), /export that has not finished/);

  const withSmallFiles = ["sh", "-c", 'trap "" XFSZ; ulimit -f 2048; exec "$@"', "sh"];
  assert.match(await refusal(project, ["export", "full"], { through: withSmallFiles }), /File too large/);
  assert.ok(!existsSync(project.path("full")));

  await step(server, "set", "after", 1);
  assert.equal((await server.stop()).code, 0);
  assert.deepEqual(readdirSync(project.path(".solid-workerd/journal")), []);
});

test("a damaged object is named: one that is cut short fails the export, and a garbled one is exported as it is", async (t) => {
  const project = newProject(t);
  const server = await project.serve();
  await step(server, "set", "a", "value");
  const id = await step(server, "idOf", "a");
  await server.stop();
  const file = project.path(`.solid-workerd/do/test-Note/${id}.sqlite`);
  const garbled = readFileSync(file).fill(0xff, 4096, 4200);
  writeFileSync(file, garbled);
  assert.match(await refusal(project, ["export", "garbled"]), new RegExp(`exported as they are:\\s+test/Note ${id}`));
  assert.deepEqual(readFileSync(project.path(`garbled/v3/do/test-Note/${id}.sqlite`)), garbled);
  truncateSync(file, 4096);
  assert.match(await refusal(project, ["export", "short"]), new RegExp(`${id}.sqlite is shorter`));
  assert.ok(!existsSync(project.path("short")));
});
