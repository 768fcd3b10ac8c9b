// Answers with the names that Workers code can see: for each owner, its members in one string.
import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";

const MODULES = ["workers", "sockets", "durable-objects", "email", "node", "pipelines", "workflows"];
const INHERITED_BY_ALL = new Set([Object.prototype, Function.prototype, Error, null]);
const OWNED_BY_ALL = new Set(["constructor", "prototype", "length", "name", "arguments", "caller"]);

/** Own and inherited alike, since it makes little difference to a caller where a member lives. */
function membersOf(value) {
  const names = new Set();
  for (let level = value; !INHERITED_BY_ALL.has(level); level = Object.getPrototypeOf(level)) {
    for (const key of Reflect.ownKeys(level)) {
      if (typeof key === "symbol") {
        if (key.description?.startsWith("Symbol.") && key !== Symbol.toStringTag) names.add(`[${key.description}]`);
      } else if (key !== "constructor" && !(typeof level === "function" && OWNED_BY_ALL.has(key))) {
        names.add(key);
      }
    }
  }
  return [...names];
}

/** Each value's members, with those of its instances if it is a class. */
function describe(values) {
  const owners = {};
  for (const [name, value] of Object.entries(values)) {
    if (Object(value) !== value) continue;
    const names = [...membersOf(value), ...(typeof value === "function" && value.prototype ? membersOf(value.prototype) : [])];
    if (names.length > 0) owners[name] = [...new Set(names)].sort().join(" ");
  }
  return owners;
}

export class Service extends WorkerEntrypoint {}

export class Sample extends DurableObject {
  async members() {
    const { ctx } = this;
    const { storage } = ctx;
    return describe({
      DurableObjectState: ctx,
      DurableObjectFacets: ctx.facets,
      DurableObjectStorage: storage,
      DurableObjectTransaction: await storage.transaction(async (transaction) => transaction),
      SqlStorage: storage.sql,
      SqlStorageCursor: storage.sql.exec("SELECT 1"),
      SyncKvStorage: storage.kv,
    });
  }
}

export default {
  async fetch(request, env, ctx) {
    const globals = Object.fromEntries(membersOf(globalThis).map((name) => [name, globalThis[name]]));
    // The Node.js globals are covered with their modules, and the others repeat `globalThis`.
    for (const name of ["process", "Buffer", "self", "global", "WorkerGlobalScope", "ServiceWorkerGlobalScope"]) delete globals[name];
    const modules = {};
    for (const name of MODULES) {
      const specifier = `cloudflare:${name}`;
      modules[specifier] = await import(specifier).catch(() => undefined);
    }
    // In workerd these three are proxies.
    const { env: _env, exports: _exports, cache: _cache, ...workers } = modules["cloudflare:workers"];
    const stub = env.Sample.getByName("sample");
    const instances = {
      ExecutionContext: ctx,
      DurableObjectNamespace: env.Sample,
      DurableObjectId: stub.id,
      DurableObjectStub: stub,
      Fetcher: ctx.exports.Service({}),
      "crypto.subtle": crypto.subtle,
    };
    const owners = { ...describe({ ...globals, ...workers, ...modules, ...instances }), ...(await stub.members()) };
    return new Response(`${JSON.stringify(Object.fromEntries(Object.entries(owners).sort()), null, 2)}\n`);
  },
};
