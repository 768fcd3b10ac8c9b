import assert from "node:assert";
import util from "node:util";
import { attempts, probe } from "../../lib/probe.js";

probe("util-inspect", () => {
  const cycle = { list: [1, , 3] };
  cycle.self = cycle;
  const values = [
    cycle,
    "it's",
    { a: { b: { c: { d: 1 } } }, [Symbol("s")]: 1n, "a-b": -0 },
    new Map([["k", new Set([1])]]),
    Promise.resolve(4),
    Buffer.from("ab"),
    new Uint8Array(2),
    new (class Point {
      x = 1;
    })(),
    Object.create(null),
    [function named() {}, class Shape {}, /a/g, new Date(0)],
    { [util.inspect.custom]: (depth) => `custom ${depth}` },
    Array.from({ length: 120 }, (_, i) => i),
  ];
  return [
    ...values.map((value) => util.inspect(value)),
    util.inspect({ b: "x", a: 1 }, { colors: true, sorted: true }),
  ];
});

probe("util-format", () => [
  util.format("%s %d %i %f %j %O %% %c.", "a", "4.5", "4.5", "4.5", { a: 1 }, [1], "css", "rest", { b: 2 }),
  util.format("%s %s %s %s", { a: { b: 1 } }, 5n, Symbol("s"), { toString: () => "own" }),
  util.format("%s %x"),
  util.format("%s %s", 1),
  util.format(1, "a"),
]);

probe("util-functions", () =>
  attempts({
    promisify: () => util.promisify((n, done) => done(null, n + 1))(1),
    callbackify: () => new Promise((resolve) => util.callbackify(() => Promise.reject(null))(resolve)),
    types: () => [
      util.types.isPromise({ then() {} }),
      util.types.isUint8Array(Buffer.alloc(0)),
      util.types.isDate(new Date()),
    ],
    equal: () =>
      [
        [new Set([{ a: 1 }, 2]), new Set([2, { a: 1 }])],
        [new Map([[{}, 1]]), new Map([[{}, 2]])],
        [[0], [-0]],
        [{}, Object.create(null)],
        [new Error("a"), new Error("b")],
        [Buffer.from("a"), Uint8Array.of(97)],
        [
          [, 1],
          [undefined, 1],
        ],
        [new URL("https://a.example"), new URL("https://b.example")],
      ].map(([a, b]) => util.isDeepStrictEqual(a, b)),
    mime() {
      const type = new util.MIMEType('Text/HTML; Charset="utf-8"; a=b');
      type.params.set("note", "two words");
      return [type.essence, type.params.get("charset"), `${type}`];
    },
    badMime: () => new util.MIMEType("text"),
    env: () => util.parseEnv("A=1 # note\nexport B=\"x\\ny\"\n#C=3\nD='a\nb'"),
    styled: () => [util.styleText("red", "a"), util.styleText(["red", "bold"], "a", { validateStream: false })],
    stripped: () => util.stripVTControlCharacters("\u001b[31mred\u001b[39m"),
    args: () =>
      util.parseArgs({
        args: ["-v", "x"],
        options: { verbose: { type: "boolean", short: "v" } },
        allowPositionals: true,
      }),
    errorName: () => util.getSystemErrorName(-2),
    diff: () => util.diff(["a", "b"], ["a", "c"]),
    exitCode: () => util.convertProcessSignalToExitCode("SIGTERM"),
    callSites: () => Object.keys(util.getCallSites(1)[0]),
  }),
);

probe("assert", () =>
  attempts({
    ok: () => assert(0),
    message: () => assert.ok(false, "mine"),
    ownError: () => assert.ok(false, new RangeError("mine")),
    loose: () => assert.equal(1, "1"),
    looseDeep: () => assert.deepEqual({ a: 1 }, { a: "1" }),
    strict: () => assert.strictEqual(1, 2),
    strictText: () => assert.strictEqual("a longer text", "a longer test"),
    notStrict: () => assert.notStrictEqual(1, 1),
    deep: () => assert.deepStrictEqual({ a: 1, b: [2] }, { a: 1, b: [3] }),
    notDeep: () => assert.notDeepStrictEqual({ a: 1 }, { a: 1 }),
    partial: () => assert.partialDeepStrictEqual({ a: 1, b: [1, 2, 3] }, { b: [1, 3] }),
    match: () => assert.match("a", /b/),
    fail: () => assert.fail(),
    ifError: () => assert.ifError(new Error("bad")),
    missing: () => assert.throws(() => {}, TypeError),
    wrongClass: () => assert.throws(() => null.x, RangeError),
    wrongText: () => assert.throws(() => assert.fail(new Error("a")), /b/),
    unwanted: () => assert.doesNotThrow(() => assert.fail(new Error("a"))),
    rejects: () => assert.rejects(Promise.resolve()),
    fields() {
      try {
        assert.strictEqual(1, 2, "mine");
      } catch (error) {
        return [{ ...error }, error instanceof assert.AssertionError, `${error}`];
      }
    },
  }),
);
