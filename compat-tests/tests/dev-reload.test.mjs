import assert from "node:assert/strict";
import { existsSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { config, Project, until } from "../lib/project.mjs";

const answering = (expression, prelude = "") =>
  `${prelude}\nexport default { fetch: (request, env) => new Response(${expression}) };`;
const answers = (server, text) =>
  until(async () => (await server.text()) === text, { what: () => `"${text}". The server printed:\n${server.output}` });
const reloads = (server) => server.output.match(/Reloaded/g)?.length ?? 0;

const counter = (version) => `
  import { DurableObject } from "cloudflare:workers";
  export class Counter extends DurableObject {
    async fetch(request) {
      const { storage } = this.ctx;
      if (request.method === "POST") {
        storage.kv.put("count", (storage.kv.get("count") ?? 0) + 1);
        await storage.setAlarm(Date.now() + 100);
      }
      return new Response("${version} " + storage.kv.get("count"));
    }
    async alarm() {
      console.log("alarm in ${version}");
      await this.ctx.storage.setAlarm(Date.now() + 100);
    }
  }
  export default { fetch: (request, env) => env.Counter.getByName("a").fetch(request) };`;

test("a save reloads the code, keeping state and alarms", async (t) => {
  const project = new Project(t, { "wrangler.json": config(["Counter"]), "src/index.ts": counter("v1") });
  const server = await project.dev();
  assert.equal(await server.text("/", { method: "POST" }), "v1 1");
  project.write({ "src/index.ts": counter("v2") });
  await server.waitFor(/alarm in v2/);
  await server.waitFor(/Reloaded/);
  assert.equal(await server.text(), "v2 1");
  assert.equal(reloads(server), 1);
});

test("files saved by renaming are followed, time after time", async (t) => {
  const project = new Project(t, { "wrangler.json": config(), "src/index.ts": answering(`"0"`) });
  const server = await project.dev();
  for (const version of ["1", "2", "3"]) {
    project.write({ "src/.index.ts.swap": answering(`"${version}"`) });
    renameSync(project.path("src/index.ts"), project.path("src/index.ts~"));
    renameSync(project.path("src/.index.ts.swap"), project.path("src/index.ts"));
    await answers(server, version);
  }
});

test("imports are followed as they appear, and through a folder that is replaced", async (t) => {
  const project = new Project(t, { "wrangler.json": config(), "src/index.ts": answering(`"none"`) });
  const server = await project.dev();
  const word = (text) => project.write({ "lib/deep/word.ts": `export const word = "${text}";` });

  project.write({ "src/index.ts": answering("word", `import { word } from "../lib/deep/word";`) });
  await server.waitFor(/Could not resolve/);
  word("created");
  await answers(server, "created");
  rmSync(project.path("lib"), { recursive: true });
  word("replaced");
  await answers(server, "replaced");
  word("edited");
  await answers(server, "edited");
});

test("the configuration and .dev.vars are reloaded", async (t) => {
  const project = new Project(t, {
    "wrangler.json": config([], { vars: { WORD: "one" } }),
    "src/index.ts": answering("env.WORD"),
    "shared/vars": "WORD=linked",
  });
  const server = await project.dev();
  project.write({ "wrangler.json": config([], { vars: { WORD: "two" } }) });
  await answers(server, "two");
  project.write({ ".dev.vars": "WORD=three" });
  await answers(server, "three");
  rmSync(project.path(".dev.vars"));
  await answers(server, "two");
  symlinkSync("shared/vars", project.path(".dev.vars"));
  await answers(server, "linked");
  project.write({ "shared/vars": "WORD=edited" });
  await answers(server, "edited");
});

for (const [mistake, files, shown] of [
  ["a syntax error", { "src/index.ts": "\nconst = 1;" }, /index\.ts:2:7/],
  ["a throw at start-up", { "src/index.ts": answering(`""`, `throw new Error("too early");`) }, /too early[^]*index\.ts:1:/],
  ["a broken configuration", { "wrangler.json": `{\n"name": }` }, /wrangler\.json:2:/],
  ["a class that is not exported", { "wrangler.json": config(["Absent"]) }, /Absent/],
]) {
  test(`${mistake} is shown while the last good code keeps serving`, async (t) => {
    const project = new Project(t, { "wrangler.json": config(), "src/index.ts": answering(`"good"`) });
    const server = await project.dev();
    project.write(files);
    await server.waitFor(/last good code/);
    assert.match(server.output, shown);
    assert.equal(await server.text(), "good");

    project.write({ "wrangler.json": config(), "src/index.ts": answering(`"fixed"`) });
    await answers(server, "fixed");
  });
}

test("no request fails while the Worker reloads", async (t) => {
  const project = new Project(t, { "wrangler.json": config(), "src/index.ts": answering(`"0"`) });
  const server = await project.dev();
  for (const version of ["1", "2", "3"]) {
    project.write({ "src/index.ts": answering(`"${version}"`) });
    await Promise.all(Array.from({ length: 8 }, () => answers(server, version)));
  }
});

test("neither a build command's output nor the state folder starts a loop", async (t) => {
  const project = new Project(t, {
    "wrangler.json": config(["Counter"], { main: "out/index.js", build: { command: "node build.cjs", watch_dir: "." } }),
    "src/index.js": counter("v1"),
    "build.cjs": `
      const fs = require("node:fs");
      fs.rmSync("out", { recursive: true, force: true });
      fs.cpSync("src", "out", { recursive: true });
      fs.writeFileSync("out/" + Math.random() + ".stamp", "");
      fs.appendFileSync("builds.log", "x");`,
  });
  const server = await project.dev();
  await server.text("/", { method: "POST" });
  project.write({ "src/index.js": counter("v2") });
  await answers(server, "v2 1");

  // The alarm writes state all the while. Each build may be followed by one more, in case a save fell inside it.
  await sleep(2000);
  const builds = readFileSync(project.path("builds.log"), "utf8").length;
  assert.ok(builds <= 4, `${builds} builds`);
  assert.equal(reloads(server), 1);
});

test("a save during a slow build is not missed", async (t) => {
  const command = "cp src/index.js out.js && echo copied && while [ -e hold ]; do sleep 0.05; done";
  const project = new Project(t, {
    "wrangler.json": config([], { main: "out.js", build: { command } }),
    "src/index.js": answering(`"1"`),
  });
  const server = await project.dev();
  const from = server.output.length;
  project.write({ hold: "", "src/index.js": answering(`"2"`) });
  await until(() => readFileSync(project.path("out.js"), "utf8").includes(`"2"`));
  project.write({ "src/index.js": answering(`"3"`) });
  rmSync(project.path("hold"));
  await answers(server, "3");
  assert.match(server.output.slice(from), /copied/);
});

test("a save is not mistaken for output during the build that output caused", async (t) => {
  const command = `cp src/index.js out.js; echo x >> src/generated.txt; echo x >> builds
    while [ -e hold ] && [ $(wc -l < builds) -eq 2 ]; do touch held; sleep 0.05; done`;
  const project = new Project(t, {
    "wrangler.json": config([], { main: "out.js", build: { command } }),
    "src/index.js": answering(`"1"`),
    hold: "",
  });
  const server = await project.dev();
  await until(() => existsSync(project.path("held")));
  project.write({ "src/index.js": answering(`"2"`) });
  rmSync(project.path("hold"));
  await answers(server, "2");
});
