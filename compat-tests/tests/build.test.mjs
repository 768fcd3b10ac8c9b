// `build`, its bundles, and the secrets that `serve` adds to them.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { test } from "node:test";
import { config, Project } from "../lib/project.mjs";

const FILES = {
  "wrangler.json": config(["Counter"], { vars: { GREETING: "hello" }, secrets: { required: ["TOKEN"] } }),
  ".dev.vars": "TOKEN=from-dev-vars",
  ".env": "GREETING=from-dotenv",
  "node_modules/greet/index.js": "exports.greet = () => 'from a package';",
  "src/bytes.bin": Uint8Array.of(0, 255, 128),
  "src/index.ts": `
    import { greet } from "greet";
    import bytes from "./bytes.bin";
    export class Counter {
      constructor(private ctx) {}
      fetch() { this.ctx.storage.kv.put("n", (this.ctx.storage.kv.get("n") ?? 0) + 1); return Response.json(this.ctx.storage.kv.get("n")); }
    }
    export default {
      fetch(request, { Counter, ...env }) {
        if (request.url.endsWith("/throws")) throw new Error("on purpose");
        if (request.url.endsWith("/count")) return Counter.getByName("a").fetch(request);
        return Response.json({ env, mode: process.env.NODE_ENV, greeting: greet(), bytes: [...new Uint8Array(bytes)] });
      },
    };`,
};
const SERVE_BUNDLE = ["worker.bundle", "--persist-to", "state"];

async function build(project, args = []) {
  const { code, output } = await project.run(["build", ...args], { env: { TOKEN: "from-the-builder", NODE_ENV: "test" } });
  assert.equal(code, 0, output);
  return readFileSync(project.path("worker.bundle"), "utf8");
}

async function refusal(project, args, env) {
  const { code, output } = await project.run(args, { env });
  assert.equal(code, 1, output);
  return output;
}

test("a bundle", async (t) => {
  const project = new Project(t, FILES);
  const bundle = await build(project);
  const host = new Project(t, { "worker.bundle": bundle });
  const env = { TOKEN: "t" };

  await t.test("holds no secret and no path, so it is the same wherever it is built", async (t) => {
    assert.doesNotMatch(bundle, new RegExp(`from-dev-vars|from-dotenv|from-the-builder|${basename(project.folder)}`));
    assert.equal(await build(new Project(t, FILES)), bundle);
  });

  await t.test("runs as its project does, with nothing beside it, and SIGHUP takes the next one", async () => {
    const expected = { env: { GREETING: "hello", TOKEN: "t" }, mode: "production", greeting: "from a package", bytes: [0, 255, 128] };
    assert.deepEqual(await (await project.serve([], { env })).json(), expected);
    const server = await host.serve(SERVE_BUNDLE, { env: { ...env, XDG_CACHE_HOME: host.path("cache") } });
    assert.deepEqual(await server.json(), expected);
    assert.deepEqual(readdirSync(host.folder).sort(), ["state", "worker.bundle"]);
    assert.equal(await server.json("/count"), 1);
    await server.fetch("/throws");
    await server.waitFor(/on purpose.*src\/index\.ts:10/);

    host.write({ "worker.bundle": await build(project, ["--define", "process.env.NODE_ENV:'next'"]) });
    server.signal("SIGHUP");
    await server.waitFor(/Reloaded/);
    assert.deepEqual([(await server.json()).mode, await server.json("/count")], ["next", 2]);
    await server.stop();
  });

  await t.test("is refused with the reason", async () => {
    host.write({ "half.bundle": bundle.slice(0, 500), "future.bundle": { solid_workerd_bundle: 999 } });
    const serve = (...args) => refusal(host, ["serve", ...args], env);
    assert.match(await serve("worker.bundle"), /needs --persist-to/);
    assert.match(await serve(...SERVE_BUNDLE, "--minify"), /--minify cannot change a bundle/);
    assert.match(await serve("half.bundle", "--persist-to", "state"), /half\.bundle: it is damaged/);
    assert.match(await serve("future.bundle", "--persist-to", "state"), /it has format 999/);
  });

  await t.test("is left as it was by a build that fails", async () => {
    const before = await build(project);
    project.write({ "src/index.ts": "export default {" });
    await refusal(project, ["build"]);
    assert.equal(readFileSync(project.path("worker.bundle"), "utf8"), before);
  });
});

test("another tool's source map loses its paths and its text", async (t) => {
  const project = new Project(t, { "wrangler.json": config([], { main: "out.js", no_bundle: true }) });
  const sources = [project.path("src/a.ts"), "file:///home/builder/b.ts"];
  project.write({
    "out.js": "export default {};\n//# sourceMappingURL=out.js.map",
    "out.js.map": { version: 3, sources, sourcesContent: ["private", "private"], names: [], mappings: "AAAA" },
  });
  const map = JSON.parse(await build(project)).modules[0].source_map;
  assert.deepEqual(JSON.parse(map).sources, ["src/a.ts", "b.ts"]);
  assert.doesNotMatch(map, /private/);
});

test("secrets", async (t) => {
  const project = new Project(t, {
    ...FILES,
    "production.env": "\ufeffTOKEN=from-file\r\nGREETING='a $b'\r\nHOME_AGAIN=${HOME}\r\n".replace("$b", "\\$b"),
    "secrets/KEY": "two\nline$\n",
    "secrets/.hidden": "no",
  });

  await t.test("come only from the sources that are named, and SIGHUP reads them again", async () => {
    const env = { EXTRA: "e", UNNAMED: "u", CLOUDFLARE_INCLUDE_PROCESS_ENV: "true" };
    const server = await project.serve(["--env-file", "production.env", "--secrets-dir", "secrets", "--secret", "EXTRA"], { env });
    assert.deepEqual((await server.json()).env, { GREETING: "a $b", TOKEN: "from-file", HOME_AGAIN: "", KEY: "two\nline$", EXTRA: "e" });
    project.write({ "secrets/TOKEN": "rotated" });
    server.signal("SIGHUP");
    await server.waitFor(/Reloaded/);
    assert.equal((await server.json()).env.TOKEN, "rotated");
    assert.doesNotMatch(server.output, /from-file|rotated/);
  });

  await t.test("that are missing stop the start", async () => {
    assert.match(await refusal(project, ["serve"]), /The secret TOKEN is not set/);
    assert.match(await refusal(project, ["serve", "--env-file", "absent.env"], { TOKEN: "t" }), /Cannot read absent\.env/);
    assert.match(await refusal(project, ["serve", "--secret", "Counter"], { TOKEN: "t", Counter: "c" }), /name of a binding/);
  });
});
