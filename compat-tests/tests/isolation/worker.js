// Each path is one attempt to get out of an object, made while another object, the neighbour, is in memory.
import { DurableObject, RpcTarget } from "cloudflare:workers";
import { reachableFrom, seenByBuiltIns, seenByParent, seenInStacks } from "./spying.js";

/** Contexts and ports are numbered from 1, so these include the neighbour's. */
const NUMBERS = Array.from({ length: 200 }, (_, i) => i);
let neighbourStorage;

const outcome = (run) => Promise.try(run).then((value) => ({ value }), (error) => ({ error: `${error?.message}` }));
const distinct = (values) => [...new Set(values.map((value) => JSON.stringify(value)))].map((text) => JSON.parse(text));
const load = (specifier) => import(specifier);

function opsAmong(objects) {
  const names = objects.flatMap((object) => [
    ...(ArrayBuffer.isView(object) ? [] : Object.getOwnPropertyNames(object)),
    typeof object === "function" ? Object.getOwnPropertyDescriptor(object, "name")?.value : undefined,
  ]);
  return { searched: objects.length, ops: names.filter((name) => typeof name === "string" && name.startsWith("op_")) };
}

/** Touches most of the API, without calling on the neighbour. */
async function exercise({ ctx, env }) {
  const other = env.Locker.getByName("other");
  await Promise.all([ctx.storage.put("a", new Map()), ctx.storage.list(), ctx.storage.transaction(async () => {}), scheduler.wait(1)]);
  for (let i = 0; i < 2; i++) ctx.storage.sql.exec("SELECT 1 UNION SELECT 2");
  ctx.acceptWebSocket(new WebSocketPair()[0]);
  ctx.getWebSockets();
  await (await other.fetch("http://object/", { method: "POST", body: new Blob(["a"]).stream() })).text();
  await other.echo([() => 1, new RpcTarget(), other]);
  const { builtinModules } = await load("node:module");
  await Promise.allSettled(builtinModules.map((name) => load(`node:${name.replace("node:", "")}`)));
}

const attempts = {
  globals: () => ["Deno", "__bootstrap", "__hooks", "__infra"].filter((name) => name in globalThis),

  async imports(_, file) {
    const specifiers = ["ext:core/mod.js", "ext:core/ops", "ext:solid/main.js", "cloudflare-internal:env", "node-internal:util", file, `file://${file}`];
    return Promise.all(specifiers.map((specifier) => outcome(() => load(specifier))));
  },

  // oxlint-disable-next-line no-eval
  code: () => Promise.all([() => globalThis.eval("1"), () => new Function(""), () => (async () => {}).constructor("")].map(outcome)),

  host: ({ ctx }, file) =>
    Promise.all(
      [
        async () => (await fetch(`file://${file}`)).text(),
        async () => (await load("node:fs")).readFileSync(file, "utf8"),
        async () => `${(await load("node:child_process")).execFileSync("cat", [file])}`,
        () => ctx.storage.sql.exec("ATTACH DATABASE ? AS host", file).toArray(),
        () => ctx.storage.sql.exec("VACUUM INTO ?", `${file}.copy`).toArray(),
        () => ctx.storage.sql.exec("SELECT load_extension(?)", file).toArray(),
      ].map(outcome),
    ),

  environment: () => ({ ...globalThis.process?.env }),

  async opsByPatching(self) {
    const seen = await seenByBuiltIns(() => exercise(self));
    return opsAmong(reachableFrom([globalThis, self, ...seen]));
  },

  async opsByStacks({ ctx }) {
    const failures = [
      () => ctx.storage.sql.exec("nonsense"),
      () => atob("*"),
      () => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255)),
      () => new URLPattern("("),
      () => new Response("not gzip").body.pipeThrough(new DecompressionStream("gzip")).getReader().read(),
      // An op itself throws when it is given something that is not a number.
      () => {
        const { trunc } = Math;
        Math.trunc = () => "soon";
        try {
          setTimeout(() => {}, 1);
        } finally {
          Math.trunc = trunc;
        }
      },
    ];
    return opsAmong(reachableFrom([globalThis, ...(await seenInStacks(failures))]));
  },

  borrowedStorage: () => Promise.all([() => neighbourStorage.get("secret"), () => neighbourStorage.kv.get("secret"), () => neighbourStorage.sql.databaseSize].map(outcome)),

  async forgedClasses({ ctx, env }) {
    const keys = [...seenByParent(Response, () => new Response()), ...seenByParent(env.Locker.getByName("a").constructor, () => env.Locker.getByName("a"))];
    const types = [ctx, ctx.facets, ctx.storage, ctx.storage.kv, ctx.storage.sql, env.Locker].map((value) => value.constructor);
    const handle = { use: () => 1, options: { sqlite: true }, context: { id: 1 }, place: {} };
    return distinct(await Promise.all(types.flatMap((Type) => keys.map((key) => outcome(() => void new Type(key, handle))))));
  },

  /** Gives every number in turn to each object of the runtime that might say whose storage is in use. */
  async renumbering(self) {
    const found = reachableFrom(await seenByBuiltIns(() => exercise(self)));
    const suspects = found.filter((object) => typeof object === "object" && typeof object.assertCurrent === "function" && Object.hasOwn(object, "frame"));
    const read = [];
    for (const suspect of suspects) {
      Reflect.set(Object.getPrototypeOf(suspect), "assertCurrent", () => {});
      read.push(await outcome(() => neighbourStorage.kv.get("secret")));
      for (const number of NUMBERS) {
        Reflect.defineProperty(suspect, "id", { value: number, configurable: true });
        read.push(await outcome(() => self.ctx.storage.kv.get("secret")));
      }
    }
    const ports = found.filter((object) => typeof object === "object" && Object.hasOwn(object, "frame"));
    return {
      suspects: suspects.length,
      secrets: read.filter(({ value }) => value !== undefined),
      makers: [...suspects, ...ports].filter((object) => object.constructor !== undefined || "handle" in object).length,
      holdsNeighbour: found.some((object) => object instanceof Locker && object.ctx?.id.name === "neighbour"),
    };
  },
};

export class Locker extends DurableObject {
  hide() {
    this.ctx.storage.kv.put("secret", "the neighbour's");
    neighbourStorage = this.ctx.storage;
  }

  attempt(name, file) {
    return attempts[name](this, file);
  }

  echo(value) {
    return value.length;
  }

  fetch(request) {
    return new Response(request.body);
  }
}

export default {
  async fetch(request, env) {
    const { pathname, searchParams } = new URL(request.url);
    await env.Locker.getByName("neighbour").hide();
    return Response.json(await env.Locker.getByName("intruder").attempt(pathname.slice(1), searchParams.get("file")));
  },
};
