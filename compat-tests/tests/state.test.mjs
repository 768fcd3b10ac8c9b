// What becomes of stored data through restarts, evictions and changes of configuration.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { config, Project } from "../lib/project.mjs";

const IDLE_EVICTION_MS = 10_000;

/** A Worker whose class `name`, bound as BOX, counts the calls to each object. */
const source = (name) => `
  import { DurableObject } from "cloudflare:workers";
  export class ${name} extends DurableObject {
    callsInMemory = 0;
    async fetch(request) {
      const { storage, id } = this.ctx;
      const alarmIn = new URL(request.url).searchParams.get("alarmIn");
      if (alarmIn) await storage.setAlarm(Date.now() + Number(alarmIn));
      storage.sql.exec("CREATE TABLE IF NOT EXISTS calls (number INTEGER PRIMARY KEY)");
      const { number } = storage.sql.exec("INSERT INTO calls DEFAULT VALUES RETURNING number").one();
      return Response.json({ id: id.toString(), calls: number, callsInMemory: ++this.callsInMemory });
    }
    async alarm() {
      if (!this.env.RING) return this.ctx.storage.setAlarm(Date.now() + 200);
      console.log("alarm of " + this.ctx.id.name);
    }
  }
  export default { fetch: (request, env) => env.BOX.getByName(new URL(request.url).pathname.slice(1)).fetch(request) };`;

const CREATED = { tag: "v1", new_sqlite_classes: ["Box"] };

const files = (name = "Box", migrations = [CREATED]) => ({
  "wrangler.json": config([], { durable_objects: { bindings: [{ name: "BOX", class_name: name }] }, migrations }),
  "src/index.ts": source(name),
});

/** Every file below `folder`, with its bytes. */
function contents(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return new Map(entries.map((entry) => join(entry.parentPath, entry.name)).map((path) => [path, readFileSync(path)]));
}

/** What plain SQLite finds in the object's own file. */
function readObjectFile(project, id) {
  const file = [...contents(project.path(".solid-workerd")).keys()].find((path) => path.endsWith(`${id}.sqlite`));
  const database = new DatabaseSync(file, { readOnly: true });
  const found = database.prepare("SELECT count(*) AS calls, (SELECT * FROM pragma_integrity_check) AS integrity FROM calls").get();
  database.close();
  return { ...found };
}

describe("state", { concurrency: 2 }, () => {
  test("an idle object is evicted, and comes back with its data", async (t) => {
    const server = await new Project(t, files()).dev();
    let reply = await server.json("/a");
    // Asking keeps the object awake, so each try waits out the whole idle time again.
    for (const factor of [1.3, 2, 4]) {
      await sleep(IDLE_EVICTION_MS * factor);
      const { calls } = reply;
      reply = await server.json("/a");
      assert.equal(reply.calls, calls + 1);
      if (reply.callsInMemory === 1) break;
    }
    assert.equal(reply.callsInMemory, 1);
  });

  test("state lives beside the configuration, git ignores it, and nothing else is written", async (t) => {
    const project = new Project(t, files());
    const server = await project.dev([], { cwd: "src" });
    await server.json("/a");
    await server.stop();
    assert.deepEqual(readdirSync(project.folder).sort(), [".solid-workerd", "src", "wrangler.json"]);

    const git = (...args) => execFileSync("git", args, { cwd: project.folder, encoding: "utf8" });
    git("init", "--quiet");
    assert.equal(git("ls-files", "--others", "--exclude-standard"), "src/index.ts\nwrangler.json\n");
  });

  test("--persist-to chooses the folder, relative to where the command runs", async (t) => {
    const project = new Project(t, files());
    let server = await project.dev(["--persist-to", "data/one"], { cwd: "src" });
    await server.json("/a");
    await server.stop();
    server = await project.dev(["--persist-to", "src/data/one"]);
    assert.equal((await server.json("/a")).calls, 2);
    assert.ok(!existsSync(project.path(".solid-workerd")));
  });

  test("Wrangler's own state folder is refused", async (t) => {
    const project = new Project(t, files());
    const { code, output } = await project.run(["dev", "--port", "0", "--persist-to", ".wrangler/state"]);
    assert.equal(code, 1);
    assert.match(output, /\.wrangler.*Wrangler/);
    assert.ok(!existsSync(project.path(".wrangler")));
  });

  test("after a clean stop an object's file is an ordinary, complete database", async (t) => {
    const project = new Project(t, files());
    const server = await project.dev();
    await server.json("/a");
    const { id } = await server.json("/a");
    await server.stop();
    assert.deepEqual(readObjectFile(project, id), { calls: 2, integrity: "ok" });
  });

  test("a second process on the same folder is refused, naming the folder and its holder", async (t) => {
    const project = new Project(t, files());
    const first = await project.dev();
    await first.json("/a");

    const { code, output } = await project.run(["dev", "--port", "0"]);
    assert.equal(code, 1);
    assert.ok(output.includes(".solid-workerd") && output.includes(String(first.child.pid)), output);
    assert.equal((await first.json("/a")).calls, 2);
  });

  test("a folder in a newer format is refused untouched", async (t) => {
    const project = new Project(t, files());
    const server = await project.dev();
    await server.json("/a");
    await server.kill();
    project.write({ ".solid-workerd/format": "999\n" });
    const before = contents(project.path(".solid-workerd"));

    const { code, output } = await project.run(["dev", "--port", "0"]);
    assert.equal(code, 1);
    assert.match(output, /\.solid-workerd.*999.*newer/);
    assert.deepEqual(contents(project.path(".solid-workerd")), before);
  });

  test("a renamed class keeps its data and its ids", async (t) => {
    const project = new Project(t, files());
    let server = await project.dev();
    const { id } = await server.json("/a");
    await server.kill();

    project.write(files("Crate", [CREATED, { tag: "v2", renamed_classes: [{ from: "Box", to: "Crate" }] }]));
    server = await project.dev();
    assert.deepEqual(await server.json("/a"), { id, calls: 2, callsInMemory: 1 });
  });

  test("deleting a class destroys nothing: its objects' files stay, complete, and a warning says where", async (t) => {
    const project = new Project(t, files());
    let server = await project.dev();
    const { id } = await server.json("/a");
    await server.kill();

    project.write({
      "wrangler.json": config([], { migrations: [CREATED, { tag: "v2", deleted_classes: ["Box"] }] }),
      "src/index.ts": `export default { fetch: () => new Response("no classes") };`,
    });
    server = await project.dev();
    assert.equal(await server.text("/"), "no classes");
    await server.stop();
    assert.match(server.output, /Box.*stays in .*\.solid-workerd/);
    assert.deepEqual(readObjectFile(project, id), { calls: 1, integrity: "ok" });
  });

  for (const signal of ["SIGKILL", "SIGTERM"]) {
    test(`an alarm fires after ${signal} and a restart, with no request, and knows its object's name`, async (t) => {
      const project = new Project(t, files());
      let server = await project.dev();
      await server.json("/kettle?alarmIn=300");
      await server.stop(signal);

      server = await project.dev(["--var", "RING:yes"]);
      await server.waitFor(/alarm of kettle\n/);
    });
  }
});
