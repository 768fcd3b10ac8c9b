// The key-value, transaction and alarm methods of `ctx.storage`, given unusual arguments or used in unusual orders.
import { attempt, attempts, inside, Runner, sleep, times, worker } from "../../lib/probe.js";
import { forEach, rows, surface } from "../../lib/sql.js";

export default worker;
export class Host extends Runner {
  alarm() {}
}
const fill = (s, keys) => s.put(Object.fromEntries(keys.map((key, i) => [key, i])));
const fail = () => {
  throw new Error("undo");
};
const ODD = { undefined, null: null, number: 1.5, true: true, bigint: 1n, symbol: Symbol("s"), object: {}, array: [1, null], set: new Set(["a"]), text: "text", boxed: new String("a"), fn: Object.assign(() => {}, { toString: () => "f" }) };
const withOdd = (run) => forEach(Object.keys(ODD), (name) => run(ODD[name]));

inside("surface", async (s) => [surface(s), surface(s.kv), surface(s.kv.list()), await s.transaction(async (txn) => surface(txn)), s.sql === s.sql, s.get.length, s.put.name]);

inside("missing-arguments", async (s) => ({
  storage: await forEach(["get", "put", "delete", "list", "transaction", "transactionSync", "setAlarm", "getBookmarkForTime", "onNextSessionRestoreBookmark"], (name) => s[name]()),
  kv: await forEach(["get", "put", "delete"], (name) => s.kv[name]()),
  noValue: await attempts({ storage: () => s.put("k"), undefined: () => s.put("k", undefined), kv: () => s.kv.put("k") }),
  detached: await attempts({ storage: () => (0, s.get)("k"), kv: () => (0, s.kv.get)("k") }),
  txn: await s.transaction((txn) => forEach(["get", "put", "delete", "setAlarm"], (name) => txn[name]())),
}));

inside("odd-keys", async (s) => ({
  put: await withOdd((key) => s.put(key, 1)),
  stored: await s.list(),
  syncPut: await withOdd((key) => s.kv.put(key, 2)),
  get: await withOdd((key) => s.get(key)),
  getInArray: await withOdd((key) => s.get([key])),
  syncGet: await withOdd((key) => s.kv.get(key)),
  delete: await withOdd((key) => s.delete(key)),
}));

inside("odd-entries", async (s) => ({ put: await withOdd((entries) => s.put(entries)), stored: await s.list() }));

inside("odd-options", async (s) => ({
  get: await withOdd((options) => s.get("k", options)),
  put: await withOdd((options) => s.put("k", 1, options)),
  putMany: await withOdd((options) => s.put({}, options)),
  list: await withOdd((options) => s.list(options)),
  syncList: await withOdd((options) => [...s.kv.list(options)]),
  others: await attempts({
    delete: () => s.delete("k", 1), deleteAll: () => s.deleteAll(1), getAlarm: () => s.getAlarm(1), deleteAlarm: () => s.deleteAlarm(1),
    setAlarm: () => s.setAlarm(1, 1), transaction: () => s.transaction(async () => {}, 1), flag: () => s.get("k", { noCache: "yes" }),
  }),
}));

inside("odd-list-fields", async (s) => {
  await fill(s, ["1.5", "a", "null", "z"]);
  const keys = (options) => s.list(options).then((map) => [...map.keys()].join());
  const field = (name) => withOdd((value) => keys({ [name]: value }));
  return {
    prefix: await field("prefix"), end: await field("end"), limit: await field("limit"), reverse: await field("reverse"),
    limits: await forEach([0, -1, 0.5, "2", NaN, Infinity, 2 ** 31 - 1, 2 ** 31, -(2 ** 40)], (limit) => keys({ limit })),
    both: await attempts({ async: () => keys({ start: "a", startAfter: "a" }), sync: () => s.kv.list({ start: "", startAfter: "" }), emptyEnd: () => keys({ end: "" }) }),
  };
});

inside("put-many", async (s) => {
  await s.put(Object.create({ inherited: 1 }, { hidden: { value: 1 }, own: { value: 1, enumerable: true }, gone: { value: undefined, enumerable: true }, [Symbol("s")]: { value: 1, enumerable: true } }));
  return [await attempt(() => s.put({ small: 1, large: new Uint8Array(9e6) })), await attempt(() => s.kv.put("k", new Uint8Array(9e6))), await s.list()];
});

inside("key-order", async (s) => {
  const keys = ["🙂", "\uffff", "é", "a\0b", "a", "a\0", "", "10", "9", "\x7f"];
  await fill(s, keys);
  return [await s.list(), await s.get([...keys, "a"]), await s.list({ startAfter: "a", limit: 1 }), await s.list({ prefix: "\x7f" }), await s.list({ prefix: "\uffff" })];
});

inside("lone-surrogate-keys", async (s) => (await fill(s, ["a\ud800", "a\udc00", "a\ufffd"]), [await s.list(), await s.get("a\ud800")]));

inside("long-lists", async (s) => {
  for (let i = 0; i < 3000; i++) s.kv.put(`k${10000 + i}`, "x".repeat(i));
  const all = await s.list();
  return [all.size, [...all.values()].every((value, i) => value.length === i), (await s.list({ limit: 2500, reverse: true })).size, [...s.kv.list({ limit: 1200 })].length];
});

inside("sync-list-is-live", async (s) => {
  await fill(s, ["a", "b", "c"]);
  const entries = s.kv.list();
  const first = entries.next();
  s.kv.put("b", "changed");
  s.kv.delete("c");
  s.kv.put("d", "new");
  await sleep(1);
  return [first, [...entries], entries.next()];
});

inside("sync-list-invalidation", async (s) => {
  await fill(s, ["a", "b"]);
  const after = async (steps, interrupt) => {
    const entries = s.kv.list();
    times(steps, () => entries.next());
    await interrupt();
    return attempt(() => entries.next());
  };
  return {
    asyncList: await after(1, () => s.list()), emptyRange: await after(1, () => s.kv.list({ start: "b", end: "a" })),
    lastTaken: await after(2, () => s.kv.list()), finished: await after(3, () => s.kv.list()),
  };
});

inside("transaction-rollback", async (s) => {
  let handle;
  const inside = await s.transaction(async (txn) => {
    await txn.put("undone", 1);
    txn.rollback();
    txn.rollback();
    await s.put("direct", 1);
    return forEach(["get", "list", "delete", "getAlarm", "deleteAlarm"], (name) => txn[name](name === "get" || name === "delete" ? "k" : undefined));
  });
  await attempt(() => s.transaction((txn) => ((handle = txn), fail())));
  return [inside, await s.list(), await attempts({ put: () => handle.put("k", 1), rollback: () => handle.rollback() })];
});

inside("transaction-outer-rollback-while-nested", (s) => s.transaction((outer) => s.transaction(() => attempt(() => outer.rollback()))));

inside("transaction-order", async (s) => {
  const log = [];
  const run = (name) => s.transaction(async () => {
    log.push(`${name} starts`);
    await sleep(2);
    log.push(`${name} ends`);
  }).then(() => log.push(`${name} resolved`));
  const both = Promise.all([run("a"), run("b")]);
  log.push("called");
  await both;
  return [log, await s.transaction(() => "not a promise")];
});

inside("transaction-mixed-nesting", async (s) => {
  await s.transaction(async () => {
    s.transactionSync(() => s.kv.put("kept", 1));
    await attempt(() => s.transactionSync(() => (s.kv.put("undone", 1), fail())));
    await s.sync();
  });
  await s.transactionSync(() => s.transaction(async () => s.kv.put("later", 1)));
  return [await s.list(), s.transactionSync((...parameters) => parameters)];
});

inside("transaction-sync-undoes-first-tables", async (s) => {
  await attempt(() => s.transactionSync(() => (s.kv.put("k", 1), s.setAlarm(4e12), fail())));
  const undone = [s.kv.get("k"), await s.list(), await s.getAlarm()];
  await s.put("k", 2);
  await s.setAlarm(4e12);
  return [undone, await s.get("k"), await s.getAlarm(), rows(s.sql, "SELECT sql FROM sqlite_master WHERE name = '_cf_METADATA'")];
});

inside("alarm-times", (s) => {
  const set = (time) => s.setAlarm(time).then(() => s.getAlarm()).then((at) => (Math.abs(at - Date.now()) < 60000 ? "now" : at));
  const times = { ...ODD, date: new Date(4e12), fraction: 4e12 + 0.9, digits: "4000000000000", zero: 0, tiny: 0.5, negative: -1, nan: NaN, infinity: Infinity, invalid: new Date(NaN), far: 9e12, farther: 1e13, farBack: -1e13, boxedNumber: new Number(4e12) };
  return forEach(Object.keys(times), (name) => set(times[name]));
});

inside("bookmarks", async (s) => [await s.getCurrentBookmark(), await s.getCurrentBookmark()]);

inside("what-yields", async (s) => {
  const yields = async (call) => {
    let settled = false;
    const done = call().then(() => (settled = true));
    for (let i = 0; i < 50; i++) await null;
    return [!settled, await done][0];
  };
  const calls = { get: () => s.get("k"), put: () => s.put("k", 1), deleteAll: () => s.deleteAll(), setAlarm: () => s.setAlarm(4e12), sync: () => s.sync(), bookmark: () => s.getCurrentBookmark() };
  return forEach(Object.keys(calls), (name) => yields(calls[name]));
});
