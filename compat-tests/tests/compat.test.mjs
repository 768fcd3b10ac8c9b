// The `compat` command itself, on small folders of probes.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { DatabaseServer, KINDS } from "../lib/database.mjs";
import { isFree } from "../lib/ports.mjs";
import { BINARY, config, Project, until } from "../lib/project.mjs";

/** `probes` is the source of an object of functions. */
const area = (probes, files = {}) => ({
  "probes/mine/wrangler.json": config([], { vars: { WHO: "here" } }),
  "probes/mine/src/index.ts": `const probes = ${probes};
    export default { async fetch(request, env) {
      const name = new URL(request.url).pathname.slice(1);
      return Response.json(name ? await probes[name](env, request) : Object.keys(probes));
    } };`,
  ...Object.fromEntries(Object.entries(files).map(([name, content]) => [`probes/mine/${name}`, content])),
});
const HANGS = area(`{ hangs(env, request) { console.log("asked at " + request.url); return scheduler.wait(60_000); } }`);
const OTHER = `other() { "${BINARY}" "$@" --var WHO:there; }; other`;

function start(project, args, env) {
  mkdirSync(project.path("tmp"), { recursive: true });
  return project.spawn(["compat", ...args], { env: { TMPDIR: project.path("tmp"), ...env } });
}

async function compat(project, args, env) {
  const command = start(project, args, env);
  const { code } = await command.exited();
  assert.deepEqual(readdirSync(project.path("tmp")), []);
  return { code, output: command.output };
}

/** The port of the server in which the probe of HANGS is waiting. */
function hangingPort(project) {
  return until(() => {
    const logs = readdirSync(project.path("tmp"), { recursive: true }).filter((path) => path.endsWith("/log"));
    return Number(/asked at http:\/\/127.0.0.1:(\d+)/.exec(logs.map((path) => readFileSync(project.path("tmp", path))))?.[1]);
  });
}

test("the built-in probes run anywhere, and never on the store that the environment names", async (t) => {
  const { code, output } = await compat(new Project(t), ["ids", "--json"], { SOLID_WORKERD_STORE: "not a URL" });
  const { ok, score, areas } = JSON.parse(output);
  assert.deepEqual([code, ok, areas.map(({ name }) => name), score.failed], [0, true, ["ids"], 0]);
  assert.ok(score.passed > 0);
});

test("a known difference lowers the score, and fails only with --strict or once it passes", async (t) => {
  const project = new Project(t, area(`{ same: () => 1, odd: () => ({ a: [2] }) }`, {
    "expected.json": `\ufeff{ "same": 1.0, /* as saved by hand */ "odd": { "a": [3] }, }\r\n`,
    "known-differences.json": { odd: "It is \x1b[31modd." },
  }));
  const run = (...args) => compat(project, ["--probes", "probes", ...args]);
  assert.deepEqual(await run(), {
    code: 0,
    output: "mine: 1/2 ok, 1 known to differ\n  known mine/odd: It is \\u{1b}[31modd.\n\nScore: 1 of 2 (50.0%)\n1 passed, 0 failed, 1 skipped\n",
  });
  const strict = await run("--strict");
  assert.equal(strict.code, 1);
  assert.match(strict.output, /\$\.a\.0: expected 3, got 2\n/);

  project.write({ "probes/mine/known-differences.serve.json": { same: "Once.", gone: "Once." } });
  const stale = await run("--serve");
  assert.equal(stale.code, 1);
  assert.match(stale.output, /passes now[^]*is no probe[^]*\n0 passed, 2 failed, 1 skipped\n$/);
});

test("--against shows both answers, and --record saves the other's but for internal errors", async (t) => {
  const project = new Project(t, area(`{ who: (env) => env.WHO, half: () => "\\ud800", bad: () => "internal error" }`));
  const run = (...args) => compat(project, ["--probes", "probes/mine", ...args]);
  const beside = await run("--against", OTHER);
  assert.equal(beside.code, 1);
  assert.match(beside.output, /\nmine\/who +\$ +"here" +"there"\n/);

  const recording = await run("--against", OTHER, "--record");
  assert.equal(recording.code, 1);
  assert.match(recording.output, /FAIL mine\/bad\n +will not record an internal error/);
  assert.deepEqual(JSON.parse(readFileSync(project.path("probes/mine/expected.json"))), { who: "there", half: "\ud800" });

  const absent = await run("--against", "echo no such runtime; false");
  assert.equal(absent.code, 1);
  assert.match(absent.output, /the other runtime: the server did not start[^]*no such runtime/);
});

test("its servers end even if it is killed", async (t) => {
  const project = new Project(t, HANGS);
  const command = start(project, ["--probes", "probes"]);
  const port = await hangingPort(project);
  await command.stop("SIGKILL");
  await until(() => isFree(port));
});

describe("on a database", { concurrency: true }, () => {
  const scratchStores = (database) =>
    database.query("SELECT schema_name FROM information_schema.schemata WHERE schema_name LIKE 'solid_compat%'");

  for (const kind of KINDS) {
    test(`${kind} is left as it was, after the self-check and after Ctrl-C, and a missing privilege is named`, async (t) => {
      const database = await (await DatabaseServer.shared(kind)).newDatabase();
      const project = new Project(t, HANGS);
      const checked = await compat(project, ["self-check", "--store", database.url]);
      assert.match(checked.output, /ordering: ok.*\n.*fencing: ok.*\n.*crash-recovery: ok.*\n\n3 passed, 0 failed\n$/);
      assert.equal(checked.code, 0);

      const command = start(project, ["--probes", "probes", "--store", database.url]);
      const port = await hangingPort(project);
      assert.equal((await scratchStores(database)).length, 1);
      assert.equal((await command.stop("SIGINT")).code, 130);
      assert.deepEqual([await scratchStores(database), readdirSync(project.path("tmp")), await isFree(port)], [[], [], true]);
      await assert.rejects(database.query("SELECT 1 FROM solid_documents"), /not exist|n't exist/);

      const url = Object.assign(new URL(database.url), { username: "guest", password: "hush-hush" });
      await database.load(kind === "postgres"
        ? ["CREATE USER guest PASSWORD 'hush-hush'"]
        : ["CREATE USER guest IDENTIFIED BY 'hush-hush'", `GRANT SELECT ON ${url.pathname.slice(1)}.* TO guest`]);
      const refused = await compat(project, ["--store"], { SOLID_WORKERD_STORE: url.href });
      assert.equal(refused.code, 1);
      assert.match(refused.output, /needs: GRANT/);
      assert.doesNotMatch(refused.output, /hush/);
    });
  }

  test("each check fails on objects that reorder their calls and keep their data in memory", async (t) => {
    const read = (name) => readFileSync(join(import.meta.dirname, "../probes/self-check", name), "utf8");
    const faulty = read("index.js")
      .replace("if (delayMs)", `if (entry === "0") await scheduler.wait(300);\n$&`)
      .replaceAll("this.ctx.storage.kv", "(this.memory ??= new Map())")
      .replace(".put(", ".set(");
    const project = new Project(t, { "self-check/wrangler.jsonc": read("wrangler.jsonc"), "self-check/index.js": faulty });
    const { url } = await (await DatabaseServer.shared("postgres")).newDatabase();
    const { code, output } = await compat(project, ["--probes", "self-check", "--store", url]);
    assert.equal(code, 1);
    assert.match(output, /ordering: calls were made in order, but.*\n.*fencing: .* was acknowledged.*\n.*recovery: .* were acknowledged, but/);
  });
});
