// The shapes of namespaces, stubs, contexts and entrypoints, and the corners of an object's life.
import * as workers from "cloudflare:workers";
import { DurableObject, RpcStub, RpcTarget, WorkerEntrypoint } from "cloudflare:workers";
import { attempt, attempts, dialer, fresh, inside, probe, Runner, sleep, times, until, worker } from "../../lib/probe.js";

export default worker;
export class Host extends Runner {}
const shape = (value) => ({ tag: Object.prototype.toString.call(value), class: value.constructor.name, keys: Object.keys(value).sort() });
const details = (error) => (error instanceof Error ? { class: error.constructor.name, text: String(error), own: Object.keys(error).sort() } : { value: error });

export class Thing extends DurableObject {
  events = [];
  note(event) { return this.events.push(event); }
  notes() { return this.events; }
  name() { return this.ctx.id.name; }
  nameLength() { return this.ctx.id.name?.length; }
  echo(value) { return value; }
  self() { return shape(this); }
  fetch() { throw new RangeError("no fetch"); }
  stop() { this.ctx.abort("stop"); }
}

probe("shapes-of-ids-and-stubs", ({ Thing }) => {
  const stub = Thing.getByName("a");
  return { namespace: shape(Thing), id: shape(stub.id), unique: shape(Thing.newUniqueId()), stub: shape(stub), json: JSON.stringify(stub), name: stub.name };
});
probe("shapes-of-contexts", async (env, ctx) => ({ ctx: shape(ctx), props: ctx.props, env: shape(env), object: await fresh(env.Thing).self(), service: shape(env.Service) }));
inside("shape-of-object-state", (s, ctx) => ({ ...shape(ctx), props: ctx.props, container: ctx.container }));
probe("shapes-of-rpc-values", (env) => {
  const stub = fresh(env.Thing);
  return [stub.echo, stub.echo(1), new RpcStub({}), new RpcTarget()].map(shape);
});
probe("base-class-names", () => [DurableObject, WorkerEntrypoint, RpcTarget, RpcStub, workers.RpcPromise, workers.RpcProperty, workers.ServiceStub, workers.WorkflowEntrypoint].map((type) => type.name));
probe("module-exports", () => Object.keys(workers));
probe("constructors-are-closed", (env, ctx) => attempts(Object.fromEntries(
  Object.entries({ namespace: env.Thing, id: env.Thing.newUniqueId(), stub: fresh(env.Thing), ctx, promise: fresh(env.Thing).echo(1) }).map(([name, value]) => [name, () => new value.constructor()]),
)));
probe("methods-need-their-this", (env, ctx) => attempts({
  idFromName: () => (0, env.Thing.idFromName)("a"),
  waitUntil: () => (0, ctx.waitUntil)(Promise.resolve()),
  toString: () => (0, env.Thing.newUniqueId().toString)(),
  rpc: () => (0, fresh(env.Thing).echo)(1),
}));
probe("ids-and-stubs-are-read-only", ({ Thing }) => {
  const stub = Thing.getByName("a");
  return attempts({ idName: () => ((stub.id.name = "b"), stub.id.name), stubId: () => Reflect.set(stub, "id", 1), expando: () => ((stub.extra = 1), stub.extra) });
});
probe("stub-in-operator", ({ Thing }) => ["fetch", "anything", "then", "id", "connect", "dup"].map((name) => [name in fresh(Thing), typeof fresh(Thing)[name]]));
probe("get-checks-the-namespace", ({ Thing, Host }) => attempt(() => Thing.get(Host.newUniqueId()).note(1)));
probe("get-options", ({ Thing }) => attempts({
  number: () => Thing.getByName("o", 5).name,
  null: () => Thing.getByName("o", null).name,
  routing: () => Thing.getByName("o", { routingMode: "nearest" }).name,
  unique: () => Thing.newUniqueId("eu").name,
  noJurisdiction: () => Thing.jurisdiction(undefined).idFromName("o").equals(Thing.idFromName("o")),
}));
probe("long-names-are-not-passed-on", ({ Thing }) => Promise.all([1024, 1025].map((length) => Thing.getByName("n".repeat(length)).nameLength())));
probe("name-comes-from-the-first-caller", async ({ Thing }) => {
  const id = Thing.idFromName(crypto.randomUUID());
  return [await Thing.get(Thing.idFromString(id.toString())).nameLength(), await Thing.get(id).nameLength()];
});

probe("fetch-error-details", (env) => fresh(env.Thing).fetch("http://object/").catch(details));
probe("missing-method-details", (env) => fresh(env.Thing).nope().catch(details));
probe("abort-details", (env) => fresh(env.Thing).stop().catch(details));
export class Empty extends DurableObject {}
probe("no-fetch-handler", (env) => fresh(env.Empty).fetch("http://object/").catch(details));
probe("plain-class-has-no-rpc", (env) => attempt(() => fresh(env.Host).hello()));
probe("reserved-names", (env) => attempts(Object.fromEntries(["alarm", "webSocketMessage", "dup", "toString", "hasOwnProperty"].map((name) => [name, () => fresh(env.Thing)[name]()]))));

export class Faulty extends DurableObject {
  block(value) { return this.ctx.blockConcurrencyWhile(() => Promise.reject(value)); }
  nest(depth) { return depth === 0 ? "bottom" : this.ctx.blockConcurrencyWhile(() => this.nest(depth - 1)); }
  async tryNest(depth) {
    const dive = (left) => (left === 0 ? "bottom" : attempt(() => this.ctx.blockConcurrencyWhile(() => dive(left - 1))));
    return dive(depth);
  }
  abortWith(...values) { this.ctx.abort(...values); }
  abortLater() { setTimeout(() => this.ctx.abort("later"), 10); }
  async abortInFinally() {
    try { this.ctx.abort("first"); } finally { this.ctx.storage.kv.put("finally", 1); }
  }
  stored() { return this.ctx.storage.list(); }
}
probe("block-rejection-details", (env) => Promise.all([Object.assign(new TypeError("typed"), { code: 1 }), "text", { code: 1 }].map((value) => fresh(env.Faulty).block(value).catch(details))));
probe("block-nesting-limit", (env) => attempts({ 60: () => fresh(env.Faulty).tryNest(60), 64: () => fresh(env.Faulty).tryNest(64), 65: () => fresh(env.Faulty).tryNest(65), 70: () => fresh(env.Faulty).tryNest(70) }));
inside("block-arguments", (s, ctx) => attempts({ none: () => ctx.blockConcurrencyWhile(), text: () => ctx.blockConcurrencyWhile("x"), sync: () => ctx.blockConcurrencyWhile(() => 5) }));
inside("block-adopts-work-that-it-triggers", (s, ctx) => {
  const { promise, resolve } = Promise.withResolvers();
  const outside = promise.then(() => sleep(5)).then(() => "timer ran");
  return ctx.blockConcurrencyWhile(() => (resolve(), outside));
});
probe("abort-reasons", (env) => Promise.all([[5], [null], [new Error("e")], [""]].map((values) => attempt(() => fresh(env.Faulty).abortWith(...values)))));
probe("abort-between-calls-breaks-the-stub", async (env) => {
  const stub = fresh(env.Faulty);
  await stub.abortLater();
  await sleep(100);
  return attempt(() => stub.stored());
});
probe("abort-skips-finally", async (env) => {
  const dial = dialer(env.Faulty);
  return [await attempt(() => dial().abortInFinally()), await dial().stored()];
});
inside("wait-until-arguments", (s, ctx) => attempts({ none: () => ctx.waitUntil(), value: () => ctx.waitUntil(5), rejected: () => ctx.waitUntil(Promise.reject(new Error("ignored"))) }));

probe("calls-and-fetches-keep-their-order", async (env) => {
  const stub = fresh(env.Ordered);
  await Promise.all(times(12, (i) => (i % 3 ? stub.note(i) : stub.fetch(`http://object/${i}`))));
  return (await stub.notes()).filter((event) => typeof event === "number");
});
export class Ordered extends Thing {
  fetch(request) { return Response.json(this.note(request.url)); }
}

export class Alarmed extends DurableObject {
  async arm(mode) {
    this.ctx.storage.kv.put("mode", mode);
    await this.ctx.storage.setAlarm(Date.now() + 10);
  }
  async alarm(info) {
    const { kv } = this.ctx.storage;
    const runs = [...(kv.get("runs") ?? []), { retryCount: info.retryCount, seen: await this.ctx.storage.getAlarm() }];
    kv.put("runs", runs);
    kv.put("shape", shape(info));
    await this.ctx.storage.sync();
    const mode = kv.get("mode");
    if (mode === "give up") this.ctx.abort("no more", { retryAlarm: false });
    if (mode === "rearm then throw" && runs.length === 1) {
      await this.ctx.storage.setAlarm(Date.now() + 50);
      throw new Error("after rearming");
    }
    if (mode === "slow" && runs.length === 1) {
      await this.ctx.storage.setAlarm(Date.now() + 5);
      await sleep(200);
      kv.put("overlapped", kv.get("runs").length > 1);
    }
  }
  async report() { return { ...Object.fromEntries(this.ctx.storage.kv.list()), set: (await this.ctx.storage.getAlarm()) !== null }; }
}
const alarmReport = (mode, ms) => async (env) => {
  const dial = dialer(env.Alarmed);
  await dial().arm(mode);
  await sleep(ms);
  return dial().report();
};
probe("alarm-abort-without-retry", alarmReport("give up", 3500));
probe("alarm-set-before-a-throw-replaces-the-retry", alarmReport("rearm then throw", 3500));
probe("alarms-of-one-object-do-not-overlap", alarmReport("slow", 1200));

export class Service extends WorkerEntrypoint {
  props() { return this.ctx.props; }
  self() { return shape(this); }
  hang() { return new Promise(() => {}); }
  fetch(request) { return request.url.endsWith("/hang") ? new Promise(() => {}) : new Response("service"); }
  async later(name, how) {
    const work = sleep(30).then(() => this.env.Thing.getByName(name).note(how));
    if (how === "waitUntil") this.ctx.waitUntil(work);
    if (how === "imported") workers.waitUntil(work);
    if (how === "nested") this.ctx.waitUntil(sleep(10).then(() => this.ctx.waitUntil(work)));
  }
  viaStub(stub) { return stub.note("passed"); }
  viaService(service) { return service.props(); }
  object(name) { return this.env.Thing.getByName(name); }
  abort() { this.ctx.abort(new RangeError("gave up")); }
  useParked() { return parked.note(1); }
  clearParked() { clearTimeout(parked); }
}
let parked;
export const plain = {
  one: (value, env, ctx) => [value, typeof env.Thing, typeof ctx.waitUntil],
  many: (a, b, env, ctx) => [a, b, env, ctx],
};
probe("service-props", (env, ctx) => attempts({
  binding: () => env.Service.props(),
  loopback: () => ctx.exports.Service.props(),
  given: () => ctx.exports.Service({ props: { at: new Date(0), list: [1n] } }).props(),
  empty: () => ctx.exports.Service({}).props(),
  missing: () => ctx.exports.Service().props(),
  primitive: () => ctx.exports.Service({ props: 1 }).props(),
  self: () => env.Service.self(),
  fetch: () => ctx.exports.Service.fetch("http://service/").then((r) => r.text()),
}));
probe("exports-shapes", (env, ctx) => ({ keys: Object.keys(ctx.exports).filter((name) => !name.includes("WRANGLER")).sort(), same: ctx.exports === ctx.exports, kinds: ["Service", "Thing", "Classless", "default"].map((name) => [typeof ctx.exports[name], shape(ctx.exports[name])]), imported: typeof workers.exports.Service }));
export class Classless extends DurableObject {}
probe("plain-handler-rpc", (env, ctx) => attempts({ one: () => ctx.exports.plain.one(1), none: () => ctx.exports.plain.one(), many: () => ctx.exports.plain.many(1), missing: () => ctx.exports.plain.nope(1) }));
probe("work-after-the-reply", async (env) => {
  const name = crypto.randomUUID();
  for (const how of ["floating", "waitUntil", "imported", "nested"]) await env.Service.later(name, how);
  await until(async () => (await env.Thing.getByName(name).notes()).length >= 3);
  await sleep(100);
  return (await env.Thing.getByName(name).notes()).sort();
});
probe("hung-handlers-are-cancelled", (env) => attempts({ fetch: () => env.Service.fetch("http://service/hang"), rpc: () => env.Service.hang() }));
probe("execution-context-abort", (env) => env.Service.abort().catch(details));
probe("stubs-as-values", (env, ctx) => attempts({
  objectStub: () => env.Service.viaStub(fresh(env.Thing)),
  returnedObjectStub: async () => shape(await env.Service.object("returned")),
  pipelinedObjectStub: () => env.Service.object(crypto.randomUUID()).note(1),
  binding: () => env.Service.viaService(env.Service),
  withProps: () => env.Service.viaService(ctx.exports.Service({ props: { a: 1 } })),
  loopback: () => env.Service.viaService(ctx.exports.Service),
  namespace: () => fresh(env.Thing).echo(env.Thing),
  promise: () => fresh(env.Thing).echo(fresh(env.Thing).echo(1)),
  property: () => fresh(env.Thing).echo(fresh(env.Thing).echo),
  signal: () => fresh(env.Thing).echo(AbortSignal.abort()),
  clone: () => structuredClone(env.Service),
  cloneStub: () => structuredClone(new RpcStub({})),
  cloneTarget: () => structuredClone(new RpcTarget()),
}));
probe("stub-belongs-to-its-request", (env) => {
  parked = fresh(env.Thing);
  return attempt(() => env.Service.useParked());
});
probe("imported-env", (env) => ({
  same: workers.env.Thing === env.Thing,
  keys: Object.keys(workers.env).sort(),
  overridden: workers.withEnv({ A: 1 }, () => [workers.env.A, typeof workers.env.Thing]),
  cleared: workers.withEnv(undefined, () => typeof workers.env.Thing),
}));
const stubAtStartup = attempts({ id: () => workers.env.Thing.idFromName("a").name, unique: () => typeof workers.env.Thing.newUniqueId(), stub: () => typeof workers.env.Thing.getByName("a"), call: () => workers.env.Service.props() });
probe("objects-at-global-scope", () => stubAtStartup);
/* oxlint-disable no-eval */
const evalAtStartup = attempt(() => new Function("return 1")());
probe("no-eval", () => attempts({ startup: () => evalAtStartup, eval: () => (0, eval)("1"), function: () => new Function("return 1")() }));
probe("empty-function-is-allowed", () => attempt(() => typeof new Function()));
probe("dynamic-import", () => attempts({ builtin: async () => typeof (await import(["cloudflare", "workers"].join(":"))).DurableObject, missing: () => import(["no", "such"].join("-")), internal: () => import(["ext", "core/mod.js"].join(":")), meta: () => Object.keys(import.meta) }));
probe("cloudflare-modules", () => attempts(Object.fromEntries(["email", "sockets", "workflows", "node", "pipelines", "ai", "br", "vectorize", "test", "unsafe"].map((name) => [name, async () => Object.keys(await import(`cloudflare:${name}`))]))));
