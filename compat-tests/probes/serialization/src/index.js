// Structured serialization, as `structuredClone`, storage and RPC each do it.
import { DurableObject } from "cloudflare:workers";
import { attempt, attempts, fresh, probe, times, worker } from "../../lib/probe.js";
import { describe, SAMPLES, seededValue } from "./values.js";

export default worker;

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const nested = (depth, wrap) => times(depth, () => {}).reduce(wrap, 1);
const depthOf = (value) => {
  let depth = 0;
  for (; typeof value === "object"; depth++) [value] = value instanceof Set ? value : Object.values(value);
  return depth;
};
const detached = (view) => (view.buffer.transfer(), view);

const AWKWARD = {
  symbol: () => Symbol("s"),
  boxedSymbol: () => Object(Symbol("s")),
  weakRef: () => new WeakRef({}),
  generator: () => (function* () {})(),
  mapIterator: () => new Map().keys(),
  intl: () => new Intl.NumberFormat(),
  arguments: () =>
    (function () {
      return arguments;
    })(1),
  url: () => new URL("http://a/"),
  urlSubclass: () => new (class Link extends URL {})("http://a/"),
  file: () => new File([], "a"),
  encoder: () => new TextEncoder(),
  crypto: () => crypto,
  noPrototype: () => Object.assign(Object.create(null), { a: 1 }),
  inherited: () => Object.create({ a: 1 }),
  tagged: () =>
    new (class Tagged {
      a = 1;
      get [Symbol.toStringTag]() {
        return "T";
      }
    })(),
  arraySubclass: () => class List extends Array {}.of(1),
  mapSubclass: () =>
    new (class Table extends Map {
      forEach() {}
      *[Symbol.iterator]() {}
    })([[1, 2]]),
  viewSubclass: () => class Octets extends Uint8Array {}.of(1, 2),
  errorSubclass: () =>
    new (class Failure extends TypeError {
      field = 1;
    })("m"),
  errorWithoutMessage: () => new Error(),
  invalidDate: () => new Date(NaN),
  hidden: () => Object.defineProperty({ [Symbol()]: 1, a: 1 }, "b", { value: 2 }),
  detachedBuffer: () => detached(new Uint8Array(1)).buffer,
  detachedView: () => detached(new Uint8Array(1)),
  detachedDataView: () => detached(new DataView(new ArrayBuffer(1))),
  outOfBounds() {
    const view = new Uint8Array(new ArrayBuffer(4, { maxByteLength: 4 }), 2, 2);
    return (view.buffer.resize(1), view);
  },
  throwingGetter: () => ({
    get a() {
      throw new RangeError("from the getter");
    },
  }),
  deletingGetter: () => ({
    get a() {
      return delete this.b;
    },
    b: 1,
    c: 2,
  }),
  cloningGetter: () => ({
    a: "before",
    get b() {
      return structuredClone({ c: "inside" });
    },
    d: "after",
  }),
};

/** RPC makes stubs of these. */
const CALLABLE = {
  function: () => ({ a: Math.max }),
  proxy: () => new Proxy({}, {}),

  stream: () => new ReadableStream(),
};

function questions(copy) {
  const described = (makers) => attempts(mapValues(makers, (make) => async () => describe(await copy(make()))));
  return {
    samples: () => described(SAMPLES),
    awkward: () => described(AWKWARD),
    callable: () => described(CALLABLE),
    async "seeded-values-survive"() {
      const changed = [];
      for (let seed = 0; seed < 200; seed++) {
        if (describe(await copy(seededValue(seed))) !== describe(seededValue(seed))) changed.push(seed);
      }
      return changed;
    },
    async "getters-run-once-in-order"() {
      const seen = [];
      const shared = {
        get inner() {
          return seen.push("inner");
        },
      };
      await copy({
        get a() {
          return (seen.push("a"), shared);
        },
        get b() {
          return (seen.push("b"), [shared]);
        },
      });
      return seen;
    },
    nesting: () =>
      attempts({
        objects: async () => depthOf(await copy(nested(1500, (inner) => ({ inner })))),
        arrays: async () => depthOf(await copy(nested(1500, (inner) => [inner]))),
        sets: async () => depthOf(await copy(nested(1500, (inner) => new Set([inner])))),
        tooDeep: async () => depthOf(await copy(nested(100_000, (inner) => [inner]))),
      }),
    async large() {
      const value = { text: "é".repeat(300_000), wide: "€".repeat(100_000), rows: times(20_000, (id) => ({ id })) };
      return JSON.stringify(await copy(value)) === JSON.stringify(value);
    },
    async "error-properties"() {
      const error = await copy(SAMPLES.error());
      return mapValues(Object.getOwnPropertyDescriptors(error), ({ enumerable }) => enumerable);
    },
  };
}

export class Host extends DurableObject {
  echo(value) {
    return value;
  }
  raise(name) {
    throw { ...SAMPLES, ...AWKWARD, errorWithFunction: () => Object.assign(new TypeError("m"), { run() {} }) }[name]();
  }
  async ask(question) {
    const { kv } = this.ctx.storage;
    return questions((value) => (kv.put("key", [value]), kv.get("key")[0]))[question]();
  }
}

for (const question of Object.keys(questions())) {
  probe(`clone-${question}`, () => questions(structuredClone)[question]());
  probe(`storage-${question}`, (env) => fresh(env.Host).ask(question));
  if (question === "callable") continue;
  probe(`rpc-${question}`, (env) => {
    const stub = fresh(env.Host);
    return questions((value) => stub.echo(value))[question]();
  });
}

probe("thrown-values", (env) => {
  const names = [
    "error",
    "namedError",
    "aggregateError",
    "domException",
    "errorSubclass",
    "instance",
    "date",
    "errorWithFunction",
    "latin1",
  ];
  const received = (error) => (delete error.durableObjectId, describe(error));
  return attempts(Object.fromEntries(names.map((name) => [name, () => fresh(env.Host).raise(name).catch(received)])));
});

probe("wording-for-unusual-objects", (env) =>
  attempts({
    proxiedArray: () => structuredClone(new Proxy([], {})),
    thrownUrl: () => fresh(env.Host).raise("url"),
  }),
);

probe("clone-arguments", () =>
  attempts({
    none: () => structuredClone(),
    length: () => [structuredClone.length, structuredClone.name],
    nullOptions: () => structuredClone(1, null),
    numberOptions: () => structuredClone(1, 5),
    setOfTransfers: () => structuredClone(1, { transfer: new Set() }),
    nullTransfers: () => structuredClone(1, { transfer: null }),
    object: () => structuredClone(1, { transfer: [{}] }),
    number: () => structuredClone(1, { transfer: [1] }),
    shared: () => structuredClone(1, { transfer: [new SharedArrayBuffer(1)] }),
    sharedView: () => structuredClone(1, { transfer: [new Uint8Array(new SharedArrayBuffer(1))] }),
    wasmMemory: () => structuredClone(1, { transfer: [new WebAssembly.Memory({ initial: 1 }).buffer] }),
    detached: () => structuredClone(1, { transfer: [detached(new Uint8Array(1)).buffer] }),
  }),
);

probe("transfer-moves-the-buffer", async () => {
  const view = Uint8Array.of(1, 2, 3).subarray(1);
  const { buffer } = view;
  const unused = new ArrayBuffer(1);
  const copy = structuredClone({ view, buffer }, { transfer: [view, unused] });
  const kept = new ArrayBuffer(1);
  await attempt(() => structuredClone([kept, Symbol()], { transfer: [kept] }));
  return [describe(copy), buffer.detached, unused.detached, kept.detached];
});

probe("shared-memory-stays-shared", () => {
  const view = new Uint8Array(new SharedArrayBuffer(2));
  const copy = structuredClone(view);
  view[0] = 7;
  return copy[0];
});

probe("length-tracking-survives", () => {
  const [tracking, fixed] = structuredClone(SAMPLES.resizable());
  tracking.buffer.resize(8);
  return [tracking.length, fixed.length];
});
