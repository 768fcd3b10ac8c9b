// How stubs look from JavaScript, who disposes of them and when, and unusual values in calls.
import { DurableObject, RpcStub, RpcTarget, WorkerEntrypoint } from "cloudflare:workers";
import { attempt, attempts, fresh, inside, probe, Runner, sleep, until, worker } from "../../lib/probe.js";

export default worker;
export class Host extends Runner {}

class Basket extends RpcTarget {
  constructor(log = []) {
    super();
    this.log = log;
  }
  size() { return 3; }
  self() { return this; }
  get contents() { return { pears: 3 }; }
  [Symbol.dispose]() { this.log.push("disposed"); }
}

const RESULTS = {
  basket: (log) => new Basket(log),
  twice: (log) => { const basket = new Basket(log); return [basket, basket]; },
  inMap: (log) => new Map([["basket", new Basket(log)]]),
  inError: (log) => Object.assign(new Error("spilt"), { basket: new Basket(log) }),
  withDisposer: (log) => ({ basket: new Basket(log), [Symbol.dispose]: () => log.push("whole") }),
  arrayWithDisposer: (log) => Object.assign([1], { [Symbol.dispose]: () => log.push("whole") }),
  functionWithDisposer: (log) => Object.assign(() => 1, { [Symbol.dispose]: () => log.push("function") }),
  unsendable: (log) => ({ basket: new Basket(log), mark: Symbol("mark") }),
  unsendableWithDisposer: (log) => ({ mark: Symbol("mark"), [Symbol.dispose]: () => log.push("whole") }),
  ownStub: (log) => new RpcStub(new Basket(log)),
  thrown: (log) => { throw Object.assign(new Error("spilt"), { basket: new Basket(log) }); },
};

export class Shop extends DurableObject {
  #log = [];
  #kept;
  make(name) { return RESULTS[name](this.#log); }
  log() { return this.#log; }
  echo(...values) { return values; }
  kinds(...values) { return values.map((value) => Object.prototype.toString.call(value)); }
  same(a, b) { return a === b; }
  keep(value) { this.#kept = value; }
  callKept() { return this.#kept(); }
  note(text) { this.#log.push(text); return new Basket(); }
  async slowly() { await sleep(50); return new Basket(); }
  list() { return [new Basket()]; }
  text() { return "plain"; }
  raise(value) { throw value; }
  thenable() { return { then: (resolve) => resolve("adopted") }; }
  relay(name) { return this.env.Shop.getByName(name).slowly(); }
  relayInside(name) { return { basket: this.env.Shop.getByName(name).slowly() }; }
  own(name) { return this[name]; }
  async drain(stream) { return (await new Response(stream).arrayBuffer()).byteLength; }
  stream(kind) {
    return new ReadableStream({ type: kind === "bytes" ? "bytes" : undefined, pull(controller) {
      if (kind === "failing") throw new RangeError("leak");
      controller.enqueue(kind === "text" ? "text" : kind === "objects" ? {} : Uint8Array.of(1));
      controller.close();
    } });
  }
  get failing() { throw new RangeError("shut"); }
  set only(_) {}
  static open() {}
}

export class Depot extends WorkerEntrypoint {
  props() { return this.ctx.props; }
  shape() { return [Object.keys(this), Object.keys(this.ctx).sort()]; }
  shop(name) { return this.env.Shop.getByName(name); }
  get answer() { return 42; }
}

for (const name of Object.keys(RESULTS)) {
  probe(`disposal-of-${name}`, async (env) => {
    const shop = fresh(env.Shop);
    let result;
    const outcome = await attempt(async () => typeof (result = await shop.make(name)));
    await sleep(60);
    const before = await shop.log();
    result?.[Symbol.dispose]?.();
    await sleep(60);
    return { outcome, before, after: await shop.log() };
  });
}

probe("disposal-of-arguments", async (env) => {
  const [shop, logs] = [fresh(env.Shop), { plain: [], echoed: [], unknownMethod: [], unsent: [] }];
  await shop.kinds(new Basket(logs.plain));
  await shop.echo(new Basket(logs.echoed));
  await attempt(() => shop.nothing(new Basket(logs.unknownMethod)));
  await attempt(() => shop.kinds(new Basket(logs.unsent), Symbol("mark")));
  await until(() => logs.plain.length > 0);
  await sleep(60);
  return logs;
});

probe("argument-kept-without-dup", async (env) => {
  const shop = fresh(env.Shop);
  await shop.keep(() => 1);
  return attempt(() => shop.callKept());
});

const LOOKS = {
  type: (value) => typeof value,
  tag: (value) => Object.prototype.toString.call(value),
  className: (value) => value.constructor.name,
  keys: (value) => Object.keys(value),
  has: (value) => ["size", "then", "toString", Symbol.dispose].map((key) => key in value),
  types: (value) => ["then", "length", "name", "call", "apply", "bind", "dup", "valueOf", Symbol.dispose, Symbol.asyncDispose, Symbol.iterator].map((key) => typeof value[key]),
  json: (value) => JSON.stringify({ value }),
  text: (value) => `${value}`,
  classes: (value) => [RpcStub, RpcTarget, Function, Promise, Object].map((type) => value instanceof type),
  stable: (value) => value.size === value.size,
  assigned: (value) => { value.label = "mine"; return typeof value.label; },
  defined: (value) => Object.defineProperty(value, "mark", { value: 1 }).mark === 1,
  ownKeys: (value) => [Object.keys(value), Object.hasOwn(value, "label"), delete value.label, typeof value.label],
  index: (value) => [typeof value[0], 0 in value, typeof value["1st"]],
};
const SUBJECTS = {
  "an-object-stub": (env) => [env.Shop.getByName("looks")],
  "a-service-stub": (env, ctx) => [ctx.exports.Depot({})],
  "an-rpc-stub": async (env) => [await fresh(env.Shop).slowly()],
  "an-rpc-promise": (env) => [fresh(env.Shop).slowly()],
  "an-rpc-property": (env) => [fresh(env.Shop).slowly],
};
for (const [name, make] of Object.entries(SUBJECTS)) {
  probe(`looks-of-${name}`, async (env, ctx) => {
    const [value] = await make(env, ctx);
    return attempts(Object.fromEntries(Object.entries(LOOKS).map(([look, see]) => [look, () => see(value)])));
  });
}

probe("pipelining-through-odd-results", (env) => {
  const shop = fresh(env.Shop);
  return attempts({
    index: () => shop.list()[0].size(),
    length: () => shop.list().length,
    map: () => shop.make("inMap").get("basket"),
    text: () => shop.text().length,
    getter: () => shop.slowly().contents.pears,
    absent: () => shop.slowly().contents.plums,
    chain: () => shop.slowly().self().self().size(),
    called: () => shop.slowly()(),
    failed: () => shop.raise(new RangeError("no")).size(),
    relayed: () => shop.relay(crypto.randomUUID()).size(),
    relayedInside: () => shop.relayInside(crypto.randomUUID()).basket.size(),
    viaService: () => env.Depot.shop(crypto.randomUUID()).text(),
  });
});

probe("members-that-are-not-methods", (env) => {
  const shop = fresh(env.Shop);
  return attempts({
    getter: () => shop.failing,
    setter: () => shop.only,
    static: () => shop.open(),
    absent: () => shop.nothing,
    detached: async () => { const { text } = shop; return text(); },
    byCall: () => shop.echo.call(shop, 1),
    byReflect: () => Reflect.apply(shop.echo, undefined, [1]),
    method: async () => (await shop.text)(),
    answer: () => env.Depot.answer,
    thenable: () => shop.thenable(),
  });
});

probe("runtime-objects-as-arguments", async (env, ctx) => {
  const shop = fresh(env.Shop);
  const values = {
    id: shop.id, namespace: env.Shop, stub: shop, service: env.Depot, loopback: ctx.exports.Depot, ctx,
    objectClass: ctx.exports.Shop({}), url: new URL("http://a/"), params: new URLSearchParams(), form: new FormData(),
    blob: new Blob([]), file: new File([], "a"), socket: new WebSocketPair()[0], port: new MessageChannel().port1,
    key: await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-256" }, true, ["sign"]),
    promise: shop.text(), property: shop.text, aClass: Basket, generator: (function* () {})(),
    transform: new TransformStream(), exception: new DOMException("a", "AbortError"),
  };
  return attempts(Object.fromEntries(Object.entries(values).map(([name, value]) => [name, () => shop.kinds(value)])));
});

probe("runtime-objects-as-results", (env) => attempts({ ctx: () => fresh(env.Shop).own("ctx"), env: () => fresh(env.Shop).own("env") }));

probe("one-target-passed-twice", (env) => {
  const basket = new Basket();
  return fresh(env.Shop).same(basket, basket);
});

probe("calls-keep-their-order", async (env) => {
  const shop = fresh(env.Shop);
  const calls = [shop.note("first"), shop.fetch("http://object/").catch(() => {}), shop.note("second").size(), shop.note("third")];
  await Promise.all(calls);
  return shop.log();
});

probe("streams-of-other-things", (env) => {
  const shop = fresh(env.Shop);
  const read = (kind) => async () => (await (await shop.stream(kind)).getReader().read()).value;
  const locked = new ReadableStream();
  locked.getReader();
  return attempts({
    bytes: read("bytes"), views: read("views"), text: read("text"), objects: read("objects"), failing: read("failing"),
    byob: async () => (await (await shop.stream("views")).getReader({ mode: "byob" }).read(new Uint8Array(4))).value,
    locked: () => shop.drain(locked),
    passedOn: async () => fresh(env.Shop).drain(await shop.stream("bytes")),
  });
});

probe("thrown-values", async (env) => {
  const values = [undefined, null, 7, "text", { code: 7 }, [1], new DOMException("gone", "NotFoundError"), new AggregateError([new Error("a")], "all")];
  const seen = [];
  for (const value of values) seen.push(await fresh(env.Shop).raise(value).catch((error) => [`${error}`, error?.constructor.name, error?.code, error?.remote, typeof error?.durableObjectId]));
  return seen;
});

probe("props", (env, ctx) => attempts({
  none: () => env.Depot.props(),
  shape: () => env.Depot.shape(),
  rich: () => ctx.exports.Depot({ props: { at: new Date(0), tags: new Set([1]) } }).props(),
  withFunction: () => ctx.exports.Depot({ props: { run() {} } }).props(),
  withTarget: () => ctx.exports.Depot({ props: { basket: new Basket() } }).props(),
  withObjectStub: async () => (await ctx.exports.Depot({ props: { shop: fresh(env.Shop) } }).props()).shop.text(),
  withClass: async () => `${(await ctx.exports.Depot({ props: { type: ctx.exports.Shop({}) } }).props()).type}`,
}));

inside("local-stubs", async () => {
  const log = [];
  const stub = new RpcStub(new Basket(log));
  const copy = stub.dup();
  const size = await stub.size();
  stub[Symbol.dispose]();
  stub[Symbol.dispose]();
  await sleep(20);
  const afterOne = [...log];
  const used = await attempts({ call: () => stub.size(), wrapped: () => new RpcStub(copy).size(), array: () => new RpcStub([]) });
  copy[Symbol.dispose]();
  const atOnce = [...log];
  await sleep(20);
  return { size, afterOne, used, atOnce, log };
});
