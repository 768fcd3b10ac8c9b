// Values to serialize, and a description that tells apart whatever serialization must keep.
const errorWith = (error, properties) => Object.assign(error, { stack: "trace" }, properties);

export const SAMPLES = {
  undefined: () => undefined,
  oddballs: () => [null, true, false, undefined],
  integers: () => [0, 1, -1, 63, 64, -65, 2 ** 30 - 1, -(2 ** 30)],
  numbers: () => ({ zero: -0, half: 0.5, past31Bits: 2 ** 30, past32Bits: 2 ** 32, infinite: -Infinity }),
  bigInts: () => [0n, 1n, -255n, 2n ** 64n, -(3n ** 100n)],
  latin1: () => ["", "hi", "caf\xe9\0", "x".repeat(200)],
  utf16: () => ["€", "a€", "\ud800", "😀".repeat(70)],
  keys: () => ({ b: 1, 2: 2, "-1": 3, "01": 4, "€": 5, 4294967294: 6, 4294967295: 7 }),
  protoKey: () => JSON.parse('{"__proto__":{"a":1},"toString":2}'),
  sparseArray: () => Object.assign([], { 1: "a", 1e6: "b", name: "c" }),
  arrayWithProperties: () => Object.assign([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], { name: "a" }),
  date: () => new Date(1.7e12),
  regExps: () => [/a\/b/dgimsy, /\p{L}/u, /[\p{L}--a]/v],
  boxed: () => [Object(1), Object("a"), Object(true), Object(false), Object(5n)],
  collections: () =>
    new Map([
      ["set", new Set([1, "a"])],
      [{ key: 1 }, null],
    ]),
  views() {
    const { buffer } = Uint8Array.from({ length: 16 }, (_, i) => i);
    return [
      new Uint16Array(buffer, 2, 3),
      buffer,
      new DataView(buffer, 1, 2),
      new Float16Array(buffer),
      new BigInt64Array(1),
    ];
  },
  resizable() {
    const buffer = new ArrayBuffer(4, { maxByteLength: 8 });
    return [new Uint8Array(buffer), new Uint8Array(buffer, 1, 2)];
  },
  cycle() {
    const node = { list: [], map: new Map() };
    node.list.push(node, node.map);
    node.map.set(node, node.list);
    return node;
  },
  instance: () =>
    new (class Point {
      x = 1;
      get y() {
        return 2;
      }
    })(),
  error: () => errorWith(new RangeError("far", { cause: [1] }), { code: 7 }),
  namedError: () => errorWith(new Error("odd"), { name: "Odd" }),
  aggregateError: () => errorWith(new AggregateError([errorWith(new TypeError("inner"))], "many")),
  afterError() {
    const shared = {};
    return [errorWith(new Error("e"), { shared }), shared, [], shared];
  },
  domException: () => errorWith(new DOMException("gone", "NotFoundError")),
  blob: () => new Blob(["abc"], { type: "text/plain" }),
  headers: () => new Headers({ "x-a": "1" }),
};

/** The same seed gives the same value: a graph with shared parts and cycles. */
export function seededValue(seed) {
  let state = seed * 2654435761 + 1;
  const below = (limit) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * limit);
  const pick = (options) => options[below(options.length)];
  const some = (make) => Array.from({ length: below(pick([3, 6, 12])) }, make);
  const text = () => {
    const limit = pick([0x80, 0x100, 0x10000]);
    return Array.from({ length: below(pick([4, 16, 40, 150])) }, () => String.fromCharCode(below(limit))).join("");
  };
  const made = [];
  const keep = (object) => made[made.push(object) - 1];
  const leaves = [
    text,
    text,
    () => pick([undefined, null, true, false, NaN, -0]),
    () => pick([1, -1]) * 2 ** below(34) - below(2),
    () => below(1e6) / 7,
    () => BigInt(below(200) - 100) ** BigInt(below(30)),
    () => keep(new Date(below(2e12))),
    () => keep(new (pick([Uint8Array, Int16Array, Float64Array]))(some(() => below(256)))),
    () => pick(made),
  ];
  const fill = (target, depth) => {
    const key = () => pick([text, () => below(50), () => pick(["id", "name", "constructor"])])();
    some(() => (target[key()] = value(depth)));
    return target;
  };
  const branches = [
    (depth) => fill(keep({}), depth),
    (depth) => fill(keep({}), depth),
    (depth) => fill(keep([]), depth),
    (depth) => some(() => {}).reduce((list) => (list.push(value(depth)), list), keep([])),
    (depth) => some(() => {}).reduce((map) => map.set(value(depth), value(depth)), keep(new Map())),
    (depth) => some(() => {}).reduce((set) => set.add(value(depth)), keep(new Set())),
  ];
  const value = (depth) => (below(4) < depth ? pick(branches)(depth - 1) : pick(leaves)());
  return value(3);
}

/** Text that is equal for two values when they have the same types, contents, order and sharing. */
export function describe(root) {
  const ids = new Map();
  const all = (values) => Array.from(values, visit).join(",");
  function content(value) {
    if (value instanceof Map || value instanceof Set) return all(value);
    if (value instanceof ArrayBuffer) return `${new Uint8Array(value).toHex()}/${value.maxByteLength}`;
    if (ArrayBuffer.isView(value)) return `${visit(value.buffer)}+${value.byteOffset}:${value.byteLength}`;
    if (value instanceof Error)
      return all([value.name, value.message, value.cause, value.errors, value.stack === "trace"]);
    if (value instanceof Blob) return `${value.type}:${value.size}`;
    if (value instanceof Headers) return all(value);
    if (value instanceof RegExp) return `${value}`;
    if (Array.isArray(value)) return value.length;
    return [Date, Number, String, Boolean, BigInt].some((type) => value instanceof type) ? visit(value.valueOf()) : "";
  }
  function visit(value) {
    if (typeof value === "string") return JSON.stringify(value);
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
    if (ids.has(value)) return `#${ids.get(value)}`;
    ids.set(value, ids.size);
    const keys = ArrayBuffer.isView(value) ? [] : Object.keys(value).filter((key) => key !== "stack");
    const type = Object.getPrototypeOf(value)?.constructor.name;
    return `${type}(${content(value)}){${keys.map((key) => `${JSON.stringify(key)}:${visit(value[key])}`)}}`;
  }
  return visit(root);
}
