// What probes cannot show of rate limits, version metadata and Analytics Engine.
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../lib/cluster.mjs";
import { config, Project, until } from "../lib/project.mjs";

const FILES = {
  "wrangler.json": config([], {
    ratelimits: [{ name: "LIMIT", namespace_id: "1", simple: { limit: 25, period: 60 } }],
    version_metadata: { binding: "VERSION" },
    analytics_engine_datasets: [{ binding: "EVENTS", dataset: "clicks" }],
  }),
  "src/index.ts": `export default {
    async fetch(request, env) {
      if (request.method === "GET") return Response.json(env.VERSION.id);
      if (request.method === "POST") return Response.json((await env.LIMIT.limit(await request.json())).success);
      env.EVENTS.writeDataPoint({ indexes: ["a\\nb"], blobs: ["é", null, new Uint8Array([1, 2])], doubles: [1.5] });
      return new Response();
    },
  };`,
};

const limit = (server, options) => server.json("/", { method: "POST", body: JSON.stringify(options) });

/** Runs `observe` with new keys until it does so within one window. */
async function inOneMinute(observe) {
  for (;;) {
    const minute = Math.floor(Date.now() / 60_000);
    const seen = await observe(`${minute}`);
    if (Math.floor(Date.now() / 60_000) === minute) return seen;
  }
}

test("nodes share a rate limit exactly, and a version's id", async (t) => {
  const cluster = await Cluster.create(t, new Project(t, FILES));
  const nodes = await cluster.startAll("a", "b");
  await until(async () => (await cluster.members()).every(({ share }) => share > 0 && share < 1));
  const answers = await inOneMinute((key) => Promise.all(Array.from({ length: 100 }, (_, i) => limit(nodes[i % 2], { key }))));
  assert.equal(answers.filter(Boolean).length, 25);
  assert.equal(await nodes[0].json(), await nodes[1].json());
});

test("counts outlast an idle object's eviction, and end with their window", async (t) => {
  const server = await new Project(t, FILES).dev();
  const seen = await inOneMinute(async (key) => {
    const both = () => Promise.all([60, 10].map((period) => limit(server, { key, limit: 1, period })));
    const first = await both();
    await sleep(12_000);
    return [first, await both()];
  });
  assert.deepEqual(seen, [[true, true], [false, true]]);
});

async function idUnder(starting) {
  const server = await starting;
  const id = await server.json();
  await server.stop();
  return id;
}

test("under serve a version's id follows the code, wherever it is built, and not the secrets", async (t) => {
  const [project, copy] = [new Project(t, FILES), new Project(t, FILES)];
  const id = await idUnder(project.serve());
  await copy.run(["build", "--outfile", "app.bundle"]);
  assert.equal(await idUnder(copy.serve(["app.bundle", "--persist-to", "state", "--secret", "TOKEN"], { env: { TOKEN: "x" } })), id);
  project.write({ "src/index.ts": `${FILES["src/index.ts"]} globalThis.changed = true;` });
  assert.notEqual(await idUnder(project.serve()), id);
});

test("it follows the assets and their rules too", async (t) => {
  const settings = { ...FILES["wrangler.json"], assets: { directory: "public" } };
  const files = { ...FILES, "wrangler.json": settings, "public/a.txt": "one" };
  const [project, copy] = [new Project(t, files), new Project(t, files)];
  const ids = [await idUnder(project.serve())];
  await copy.run(["build", "--outfile", "app.bundle"]);
  assert.equal(await idUnder(copy.serve(["app.bundle", "--persist-to", "state"])), ids[0]);
  for (const change of [{ "public/a.txt": "two" }, { "public/b.txt": "" }, { "public/_redirects": "/c /a.txt" }]) {
    project.write(change);
    ids.push(await idUnder(project.serve()));
  }
  assert.equal(new Set(ids).size, 4);
});

test("it counts the files that are served and no others, as a bundle does", async (t) => {
  const many = Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`public/${i % 7}/${i}.txt`, `${i}`]));
  const settings = { ...FILES["wrangler.json"], assets: { directory: "public" } };
  const project = new Project(t, { ...FILES, ...many, "wrangler.json": settings, "public/.assetsignore": "/0/*.map" });
  const links = { "to-file": "0/0.txt", "to-folder": "0", "leads-out": "../wrangler.json" };
  for (const [link, target] of Object.entries(links)) symlinkSync(target, project.path("public", link));
  await project.run(["build", "--outfile", "app.bundle"]);
  project.write({ "public/0/a.map": "ignored, also through the link", "public/.env": "A=secret" });
  const id = await idUnder(project.serve(["--persist-to", "public/state"]));
  assert.equal(await idUnder(project.serve(["app.bundle", "--persist-to", "state"])), id);
});

test("a data point is one line of the log", async (t) => {
  const server = await new Project(t, FILES).dev();
  await server.text("/", { method: "PUT" });
  const [, line] = await server.waitFor(/Analytics Engine (\{.*)\n/);
  assert.deepEqual(JSON.parse(line), { dataset: "clicks", indexes: ["a\nb"], blobs: ["é", null, { base64: "AQI=" }], doubles: [1.5] });
});
