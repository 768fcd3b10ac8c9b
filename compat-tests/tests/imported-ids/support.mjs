// An original whose ids are not ours, with its migration Worker, and a project that its objects move to.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { objectFiles } from "../../lib/object-export.mjs";
import { config, Project } from "../../lib/project.mjs";

export const SECRET = "a secret of enough characters";

const GATE = `export default {
  fetch: (request, env) => (new URL(request.url).pathname === "/" ? env.APP : env.MIGRATION).fetch(request),
};`;

function appConfig(name, vars) {
  const migrations = [{ tag: "v1", new_sqlite_classes: ["Room"], new_classes: ["Legacy", "Bare"] }];
  return config(["Room", "Legacy", "Bare"], { name, main: "app.js", migrations, vars });
}

export async function newApp(t, name = "test") {
  const read = (path) => readFileSync(join(import.meta.dirname, path));
  const project = new Project(t, { "wrangler.jsonc": appConfig(name), "app.js": read("app.js"), "values.js": read("../../probes/serialization/src/values.js") });
  await succeed(project, ["import", "worker"]);
  return project;
}

export async function succeed(project, args, env) {
  const { code, output } = await project.run(args, { env });
  assert.equal(code, 0, output);
  assert.ok(!output.includes(SECRET));
  return output;
}

/** Runs one of the app's actions. */
export async function act(server, ...action) {
  const { value, error } = await server.json("/", { method: "POST", body: JSON.stringify(action) });
  if (error !== undefined) throw new Error(error);
  return value;
}

/** Imports an object for each id, with those stored values and without its name. */
export function importRooms(project, rooms, args = [], options = {}) {
  const files = Object.entries(rooms).map(([id, values]) => [`${id}.sqlite`, objectFiles(values, { isCheckpointed: true, ...options })["main.sqlite"]]);
  project.write(Object.fromEntries(files));
  return succeed(project, ["import", "cloudflare", "--class", "Room", ...files.map(([name]) => name), ...args]);
}

/** Under another Worker name, solid-workerd makes other ids, as Cloudflare does. */
export class Original {
  static async start(t, options) {
    const project = await newApp(t, "original");
    const services = [{ binding: "APP", service: "original" }, { binding: "MIGRATION", service: "original-migration" }];
    project.write({ "gate/wrangler.jsonc": config([], { name: "gate", main: "gate.js", services }), "gate/gate.js": GATE });
    return Object.assign(new Original(), { project }).deploy(options);
  }

  async deploy({ secret = SECRET, isHeld = false } = {}) {
    await this.server?.stop();
    const secrets = secret ? `SOLID_WORKERD_MIGRATION_SECRET="${secret}"\n` : "";
    this.project.write({ ".dev.vars": secrets + (isHeld ? "SOLID_WORKERD_HOLD=1" : ""), "migration-worker/.dev.vars": secrets });
    this.server = await this.project.dev(["gate", ".", "migration-worker"].flatMap((folder) => ["--config", `${folder}/wrangler.jsonc`]));
    return this;
  }

  act(...action) {
    return act(this.server, ...action);
  }

  get env() {
    return { SOLID_WORKERD_MIGRATION_URL: this.server.url, SOLID_WORKERD_MIGRATION_SECRET: SECRET };
  }

  post(path, question, secret = SECRET) {
    return this.server.fetch(path, { method: "POST", headers: { Authorization: `Bearer ${secret}` }, body: JSON.stringify(question) });
  }

  /** A way to the migration Worker that keeps the `questions`. Its `intercept(question, response)` may answer instead. */
  async relay(t, tls) {
    const relay = { questions: [], intercept: undefined };
    const server = (tls ? https : http).createServer(tls ?? {}, async (request, response) => {
      const question = JSON.parse(await buffer(request));
      relay.questions.push(question);
      if (await relay.intercept?.(question, response)) return;
      const reply = await this.post(request.url, question, request.headers.authorization.slice("Bearer ".length));
      response.writeHead(reply.status).end(await reply.text());
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    const url = `${tls ? "https://localhost" : "http://127.0.0.1"}:${server.address().port}`;
    const asked = () => relay.questions.flatMap(({ names = [] }) => names.map(({ name }) => name));
    return Object.assign(relay, { url, asked, env: { ...this.env, SOLID_WORKERD_MIGRATION_URL: url } });
  }
}
