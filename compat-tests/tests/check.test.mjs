// `check`: what it finds, where it says that is, and what it leaves alone.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, config, Project } from "../lib/project.mjs";

const FETCH = "export default { fetch() { return new Response(); } };";

function run(project, args = [], env = {}) {
  return spawnSync(BINARY, ["check", ...args], { cwd: project.folder, encoding: "utf8", env: { ...process.env, ...env } });
}

function check(project, args = [], env = {}) {
  const { status, stdout, stderr } = run(project, [...args, "--json"], env);
  assert.ok(stdout, stderr);
  const report = JSON.parse(stdout);
  assert.equal(status, report.ok ? 0 : 1);
  return report;
}

/** Each finding as its severity, its code, and the word that stands at each of its places. */
function seen(project, { findings }) {
  const wordAt = ({ file, line, column }) =>
    /[\w:*-]+/.exec(readFileSync(project.path(file), "utf8").split("\n")[line - 1].slice(column - 1))?.[0].replace(/:$/, "");
  return findings.map(({ severity, code, places }) => [severity, code, ...places.map(wordAt)].join(" ")).sort();
}

test("a clean project gets a short answer, and is left as it was", (t) => {
  const project = new Project(t, {
    "wrangler.json": config(["Room"], { vars: { GREETING: "not to be shown" }, cache: { enabled: false } }),
    "src/index.ts": `
      // request.cf.country, locationHint: "weur", env.IN_A_COMMENT
      const text = "request.cf.country" + \`ctx.passThroughOnException()\` + /env.IN_A_PATTERN/;
      console.log("said at the top level");
      export class Room {}
      export default { fetch: (request, env, { country }) => new Response(text + env.GREETING + request.cf.tlsVersion + country) };`,
  });
  const before = readdirSync(project.folder, { recursive: true });
  const { status, stdout, stderr } = run(project);
  assert.deepEqual([status, stderr], [0, ""]);
  assert.match(stdout, /^test loads\n[^]*No blockers, and no differences found.\n$/);
  assert.ok(stdout.split("\n").length < 14, stdout);
  assert.doesNotMatch(stdout, /said at|not to be shown/);

  const { data, ...report } = check(project);
  assert.deepEqual(data.map(({ kind, names }) => [kind, names]), [["sqlite-objects", ["Room"]]]);
  const bindings = [{ name: "GREETING", type: "var" }, { name: "Room", type: "durable_object" }];
  const classes = [{ name: "Room", sqlite: true }];
  const worker = { name: "test", loads: true, handlers: ["fetch"], classes, bindings, crons: [], queues: [], workflows: [], assets: false };
  assert.deepEqual(report, { version: 1, ok: true, workers: [worker], findings: [] });
  assert.deepEqual(readdirSync(project.folder, { recursive: true }), before);
});

test("one run finds every fault of configuration, exports and secrets, each at its place", (t) => {
  const project = new Project(t, {
    "wrangler.json": config(["Absent", "Gone"], {
      compatibility_flags: ["no_such_flag", "webgpu"],
      workflows: [{ binding: "FLOW", name: "flow", class_name: "Flow" }],
      triggers: { crons: ["0 * * * *"] },
      queues: { consumers: [{ queue: "jobs", max_retries: "many" }], producers: [{ binding: "OUT", queue: "nobody" }] },
      services: [{ binding: "AUTH", service: "auth" }, { binding: "SELF", service: "test", entrypoint: "Admin" }],
      ai: { binding: "AI" },
      browser: { binding: "BROWSER" },
      assets: { directory: "unbuilt" },
      cache: { enabled: true },
      tail_consumers: [{ service: "logs" }],
      secrets: { required: ["CHECK_TEST_TOKEN"] },
    }),
    "src/index.ts": `
      export class Flow {}
      export default {
        fetch: (request: Request, env: any) => env.AI.run(env.MODEL_NAME),
        async email(message: unknown) {},
      };`,
  });
  const report = check(project);
  assert.deepEqual(seen(project, report), [
    "blocker assets ",
    "blocker compatibility-flag no_such_flag",
    "blocker configuration many",
    "blocker missing-export Absent",
    "blocker missing-export Flow",
    "blocker missing-export Gone",
    "blocker missing-export SELF",
    "blocker missing-handler 0",
    "blocker missing-handler jobs",
    "blocker missing-secret CHECK_TEST_TOKEN",
    "blocker unsupported-binding AI AI",
    "differs compatibility-flag webgpu",
    "differs ignored-setting true",
    "missing absent-consumer OUT",
    "missing absent-worker AUTH",
    "missing uncalled-handler email",
    "missing unset-variable MODEL_NAME",
    "missing unsupported-binding BROWSER",
    "missing unsupported-setting ",
  ]);
  assert.ok(report.findings.every(({ remedy, worker }) => remedy.length > 0 && worker === "test"));
});

const USES = {
  "wrangler.json": config([], { minify: true }),
  "node_modules/@some/router/index.js": "export const route = (rooms, env) => rooms.get(env.ITS_OWN, { locationHint: 'weur' });",
  "src/geo.ts": `export function where(request: Request): string {
      const edge = request.cf;
      const { city } = request.cf ?? {};
      return edge?.colo + city + request.cf?.["country"] + request.headers.get("CF-IPCountry");
    }
    export const elsewhere = (edge: any) => edge.region;`,
  "src/index.ts": `
    import { route } from "@some/router";
    import { abortIsolate } from "cloudflare:workers";
    import * as zlib from "node:zlib";
    import { elsewhere, where } from "./geo";
    export default {
      async fetch(request: Request, env: any, ctx: any) {
        ctx.passThroughOnException();
        await env.room.jurisdiction("eu").storage.getBookmarkForTime(0);
        await fetch(request, { cf: { cacheTtl: 5 } });
        return [route(env.room, env), where(request), elsewhere(env), abortIsolate(), zlib.zstdCompressSync("")];
      },
    };`,
};
const USES_SEEN = [
  "differs edge-header CF-IPCountry",
  "differs fetch-cf-options cacheTtl",
  "differs jurisdiction jurisdiction",
  "differs pass-through passThroughOnException",
  "differs request-cf city colo country",
  "missing unsupported-import abortIsolate zstdCompressSync",
  "note location-hint locationHint",
];

test("uses are found in the user's TypeScript, apart from those of packages, also in a bundle file", async (t) => {
  const project = new Project(t, USES);
  const report = check(project);
  assert.deepEqual(seen(project, report), USES_SEEN);
  assert.ok(report.ok);
  assert.deepEqual(report.findings.at(-1).places.map((it) => [it.origin, it.package]), [["dependency", "@some/router"]]);

  assert.equal((await project.run(["build"])).code, 0);
  assert.deepEqual(check(project, ["worker.bundle"]).findings, report.findings);
});

test("a failed start is placed in the source, and hides neither uses nor other Workers", (t) => {
  const project = new Project(t, {
    "a/wrangler.json": config([], { name: "a" }),
    "a/src/index.ts": `import "cloudflare:nothing";\nimport { nothing } from "node:os";\nnothing();\n${FETCH}`,
    "b/wrangler.json": config([], { name: "b" }),
    "b/src/index.ts": `type Unused = 1;\nsetTimeout(() => {}, 1);\nexport default { fetch: (request) => request.cf.asn };`,
    "c/wrangler.json": config([], { name: "c" }),
    "c/src/index.ts": `import "./nowhere";\n${FETCH}`,
    "d/wrangler.json": "{ oops",
  });
  const report = check(project, ["a", "b", "c", "d"].flatMap((name) => ["-c", `${name}/wrangler.json`]));
  assert.deepEqual(seen(project, report), [
    "blocker build nowhere",
    "blocker configuration oops",
    "blocker missing-module cloudflare:nothing nothing",
    "blocker start-up setTimeout",
    "differs request-cf asn",
  ]);
  assert.deepEqual(report.workers.map(({ loads }) => loads), [false, false, false]);
});

test("bindings between Workers are checked against the other's real exports, in the chosen environment", (t) => {
  const services = ["Present", "Absent"].map((entrypoint) => ({ binding: entrypoint.toUpperCase(), service: "b-live", entrypoint }));
  const project = new Project(t, {
    "a.json": config([], { name: "a", main: "a.js", env: { live: { services } }, durable_objects: undefined }),
    "a.js": FETCH,
    "b.json": config([], { name: "b", main: "b.js", env: { live: {} }, triggers: { crons: ["* * * * *"] } }),
    "b.js": `import { WorkerEntrypoint } from "cloudflare:workers";
      export class Present extends WorkerEntrypoint {}
      export default class extends WorkerEntrypoint { scheduled = () => {}; }`,
  });
  assert.deepEqual(seen(project, check(project, ["-c", "a.json", "-c", "b.json", "--env", "live"])), ["blocker missing-export ABSENT"]);
});

test("local secrets let the code load, and are named but never shown", (t) => {
  const project = new Project(t, {
    "wrangler.json": config([], { secrets: { required: ["CHECK_TEST_TOKEN"] } }),
    ".dev.vars": "CHECK_TEST_TOKEN=hunter2",
    "empty.env": "",
    "src/index.ts": `import { env } from "cloudflare:workers";\nif (!env.CHECK_TEST_TOKEN) throw new Error("no token");\n${FETCH}`,
  });
  const report = check(project);
  assert.deepEqual(seen(project, report), ["note local-secrets"]);
  assert.doesNotMatch(JSON.stringify(report), /hunter2/);
  assert.deepEqual(check(project, [], { CHECK_TEST_TOKEN: "given" }).findings, []);
  assert.deepEqual(check(project, ["--env-file", "empty.env"]).findings.map(({ code }) => code), ["missing-secret", "start-up"]);
});

test("a build tool's output is told apart by its region comments, and its data is listed", (t) => {
  const project = new Project(t, {
    "wrangler.json": config(),
    ".wrangler/state/v3/kv/x": "",
    ".wrangler/deploy/config.json": { configPath: "../../dist/wrangler.json" },
    "dist/wrangler.json": config([], {
      main: "index.js",
      no_bundle: true,
      migrations: [{ tag: "v1", new_classes: ["Old"] }],
      kv_namespaces: [{ binding: "CACHE" }],
    }),
    "dist/index.js": [
      "//#region node_modules/.pnpm/geo@1/node_modules/geo/index.js",
      "const a = (request) => request.cf.city;",
      "//#endregion",
      "//#region src/index.ts",
      "const b = (request) => request.cf.colo;",
      "//#endregion",
      "export class Old { fetch(request) { return request.cf.asn; } }",
      FETCH,
    ].join("\r\n"),
  });
  const { findings, data } = check(project);
  assert.deepEqual(findings.flatMap((it) => it.places).map(({ file, line, origin, found, source }) => [file, line, origin, found, source]), [
    ["dist/index.js", 5, "own", "cf.colo", "src/index.ts"],
    ["dist/index.js", 7, "built", "cf.asn", null],
    ["dist/index.js", 2, "dependency", "cf.city", "node_modules/.pnpm/geo@1/node_modules/geo/index.js"],
  ]);
  assert.deepEqual(data.map(({ kind, names }) => `${kind} ${names}`), ["key-value-objects Old", "kv CACHE", "wrangler-state .wrangler/state"]);
});

test("a built project's findings are placed in the configuration and the sources that it was built from", (t) => {
  const own = { ai: { binding: "AI" }, tail_consumers: [{ service: "logs" }], routes: ["example.com/*"] };
  const generated = { main: "index.js", no_bundle: true, userConfigPath: "../wrangler.toml", targetEnvironment: "live" };
  const project = new Project(t, {
    "wrangler.toml": `name = "test"
      ai = { binding = "AI" }
      [env.live]
      ai = { binding = "AI" }
      tail_consumers = [{ service = "logs" }]
      routes = ["example.com/*"]`,
    ".wrangler/deploy/config.json": { configPath: "../../dist/wrangler.json" },
    "dist/wrangler.json": config([], { ...own, ...generated }),
    "dist/index.js": "export default { fetch: (request) => request.cf.asn };\n//# sourceMappingURL=index.js.map",
    "dist/index.js.map": JSON.stringify({ version: 3, sources: ["../src/geo.ts"], names: [], mappings: "AAMA" }),
  });
  const places = check(project).findings.map(({ code, places: [{ file, line }] }) => `${code} ${file}:${line}`);
  assert.deepEqual(places.sort(), [
    "ignored-setting wrangler.toml:6",
    "request-cf src/geo.ts:7",
    "unsupported-binding wrangler.toml:4",
    "unsupported-setting wrangler.toml:5",
  ]);
});

test("a router that answers to every name, and names that the code sets itself, raise no alarm", (t) => {
  const project = new Project(t, {
    "wrangler.json": config(),
    "src/index.ts": `
      const fetch = (request, env) => { env.PROVIDER = {}; return new Response(env.PROVIDER + env.SOLID_WORKERD_HOLD); };
      export default { __proto__: new Proxy({}, { get: () => () => {} }), fetch };`,
  });
  const { findings, workers } = check(project);
  assert.deepEqual([findings, workers[0].handlers], [[], ["fetch"]]);
});

test("a Vite project that does not build without Vite is told so", (t) => {
  const project = new Project(t, { "wrangler.json": config(), "vite.config.ts": "", "src/index.ts": `import "virtual:app";\n${FETCH}` });
  assert.match(check(project).findings[0].remedy, /vite build/);
});

test("a project's text cannot drive the terminal", (t) => {
  const project = new Project(t, {
    "wrangler.json": config([], { ai: { binding: "A\u001b[2J\u202eI" }, vars: { "V\u001b]0;x\u0007": "" } }),
    "src/index.ts": `throw new Error("one\\rtwo\\u009b2J\\nNo blockers");\n${FETCH}`,
  });
  for (const args of [[], ["--json"]]) {
    const { status, stdout } = run(project, args, { CLICOLOR_FORCE: "1" });
    assert.equal(status, 1);
    const withoutColours = stdout.split("\u001b").map((part, index) => (index ? part.replace(/^\[[\d;]*m|^/, (it) => (it ? "" : "\u001b")) : part));
    assert.doesNotMatch(withoutColours.join("").replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
    assert.doesNotMatch(stdout, /^No blockers/m);
  }
});

test("every code that the scan can give is in the manual", () => {
  const read = (path) => readFileSync(join(import.meta.dirname, "../..", path), "utf8");
  const codes = [...read("js-api/src/check/rules.ts").matchAll(/^ {2}"?([a-z-]+)"?: \{$/gm)].map(([, code]) => code);
  assert.ok(codes.length > 10);
  assert.deepEqual(codes.filter((code) => !read("docs/check.md").includes(`\`${code}\``)), []);
});
