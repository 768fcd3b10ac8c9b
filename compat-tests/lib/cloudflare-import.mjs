// A project that is deployed on a mock of Cloudflare, and the ways to import it and to read what came.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { CloudflareApi } from "./cloudflare-api.mjs";
import { objectFiles } from "./object-export.mjs";
import { config, Project } from "./project.mjs";

const SOURCE = `
  import { DurableObject } from "cloudflare:workers";
  export class Room extends DurableObject {
    async read() {
      return { values: Object.fromEntries(await this.ctx.storage.list()), alarm: await this.ctx.storage.getAlarm() };
    }
    write(value) {
      return this.ctx.storage.put("here", value);
    }
  }
  const bytes = async (body) => new Uint8Array(await new Response(body).arrayBuffer()).toHex();
  const actions = {
    byId: (env, id) => env.Room.get(env.Room.idFromString(id)).read(),
    byName: async (env, name) => ({ id: env.Room.idFromName(name).toString(), ...(await env.Room.getByName(name).read()) }),
    write: (env, id) => env.Room.get(env.Room.idFromString(id)).write(1),
    sql: (env, sql) => env.DB.prepare(sql).raw(),
    kv: async (env) => Promise.all((await env.KV.list()).keys.map(async (key) => ({ ...key, hex: await bytes(await env.KV.get(key.name, "stream")) }))),
    r2: async (env) => Promise.all((await env.FILES.list()).objects.map(async ({ key }) => {
      const { etag, uploaded, httpMetadata, customMetadata, body } = await env.FILES.get(key);
      return { key, etag, uploaded, httpMetadata, customMetadata, hex: await bytes(body) };
    })),
  };
  export default {
    async fetch(request, env) {
      const [action, argument] = await request.json();
      return Response.json((await actions[action](env, argument)) ?? null);
    },
  };`;

export const KV_ID = "0f2ac74b498b48028cb68387c421e279";
export const D1_ID = "11111111-2222-3333-4444-555555555555";

/** An id as Cloudflare makes one: by a key that is not known here. */
export const idOf = (name) => createHash("sha256").update(`secret ${name}`).digest("hex");

export class Deployed {
  /** The configuration gives only the bucket an id, as when Wrangler has provisioned the others. */
  static async start(t, { stores = false, overrides = {}, usesSqlite = true } = {}) {
    const bound = { kv_namespaces: [{ binding: "KV" }], d1_databases: [{ binding: "DB" }], r2_buckets: [{ binding: "FILES", bucket_name: "files" }] };
    const project = new Project(t, { "wrangler.jsonc": config(["Room"], { ...(stores && bound), ...overrides }), "src/index.ts": SOURCE });
    const api = await CloudflareApi.start(t);
    for (const other of ["a", "b", "c", "d"]) api.addClass(other, "Room");
    const deployed = Object.assign(new Deployed(), { project, api, rooms: api.addClass("test", "Room", usesSqlite), kv: new Map(), files: new Map() });
    api.kv.set(KV_ID, deployed.kv);
    api.d1.set(D1_ID, { sql: "PRAGMA defer_foreign_keys=TRUE;\n" });
    api.r2.set("files", { jurisdiction: "eu", objects: deployed.files });
    const bindings = [
      { type: "kv_namespace", name: "KV", namespace_id: KV_ID },
      { type: "d1", name: "DB", database_id: D1_ID },
      { type: "r2_bucket", name: "FILES", bucket_name: "files", jurisdiction: "eu" },
    ];
    api.scripts.set("test", [{ type: "secret_text", name: "KEY" }, ...(stores ? bindings : [])]);
    return deployed;
  }

  /** Returns its id. */
  setRoom(name, values = { name }, options = {}) {
    this.rooms.set(idOf(name), { entries: objectFiles(values, options) });
    return idOf(name);
  }

  spawn(args = [], env = {}) {
    const paced = args.includes("--rate-limit") ? [] : ["--rate-limit", "10000000"];
    return this.project.spawn(["import", "cloudflare", ...paced, ...args], { env: { ...this.api.env, ...env } });
  }

  /** Runs an import to its end, which must have the exit code `code`, and returns what it printed. */
  async run(args, { code = 0, env } = {}) {
    const command = this.spawn(args, env);
    assert.equal((await command.exited()).code, code, command.output);
    assert.ok(!command.output.includes(this.api.token) && !command.output.includes("X-Amz-Signature"), command.output);
    return command.output;
  }

  /** The report of such a run. Its `counts` has, for each kind, the outcomes that occurred. */
  async report(args = [], options) {
    const report = JSON.parse(/^\{$[^]*^\}$/m.exec(await this.run(["--json", ...args], options))[0]);
    const occurred = (section) => ["new", "replaced", "unchanged", "removed", "kept", "failed"].filter((it) => section[it]).map((it) => [it, section[it]]);
    return { ...report, counts: Object.fromEntries(report.sections.map((section) => [section.kind, Object.fromEntries(occurred(section))])) };
  }

  /** Gives `use` a function that runs one of the Worker's actions. */
  async serve(use, args = [], options) {
    const server = await this.project.dev(args, options);
    await use((...body) => server.json("/", { method: "POST", body: JSON.stringify(body) }));
    await server.stop();
  }
}
