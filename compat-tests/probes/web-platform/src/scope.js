import { attempt, attempts, probe, sleep } from "../../lib/probe.js";

const EMPTY_WASM = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]);
const wasmAtStartup = new WebAssembly.Module(EMPTY_WASM);
const clocksAtStartup = [Date.now(), new Date().getTime(), performance.now()];
const madeAtStartup = Promise.all([AbortController, TransformStream, IdentityTransformStream, MessageChannel].map((type) => attempt(() => typeof new type())));

probe("clocks-stand-at-zero-while-loading", () => [clocksAtStartup, Date.now() > 0, Math.abs(performance.now() - Date.now()) < 5000]);
probe("what-can-be-made-while-loading", () => madeAtStartup);

probe("date-is-an-ordinary-class", () => {
  class Later extends Date {}
  return [new Later(5) instanceof Later, new Date(2020, 1).toISOString(), new Date(undefined).getTime(), typeof Date(), new Date().constructor === Date, Date.name, Date.length, Date.UTC(1970, 0, 2)];
});

probe("global-object", () => [`${globalThis}`, self === globalThis, typeof addEventListener, origin, typeof Deno, typeof window, typeof __bootstrap]);
probe("navigator-fields", () => ({ ...navigator }));
// Wrangler turns two flags about tail workers on for its own use.
probe("compatibility-flags", () => Object.entries(Cloudflare.compatibilityFlags).filter(([name, on]) => on && !name.includes("tail_worker")).map(([name]) => name).sort());

probe("wasm-comes-only-from-modules", () => attempts({
  module: () => new WebAssembly.Module(EMPTY_WASM),
  compile: () => WebAssembly.compile(EMPTY_WASM),
  bytes: () => WebAssembly.instantiate(EMPTY_WASM),
  validate: () => WebAssembly.validate(EMPTY_WASM),
  instantiate: async () => (await WebAssembly.instantiate(wasmAtStartup)) instanceof WebAssembly.Instance,
  streaming: () => typeof WebAssembly.instantiateStreaming,
}));

probe("timer-objects", async () => {
  const calls = [];
  const timeout = setTimeout(() => calls.push("timeout"), 1).unref();
  clearTimeout(+setTimeout(() => calls.push("cleared by number"), 1));
  clearImmediate(setImmediate(() => calls.push("cleared immediate")));
  await sleep(20);
  timeout.refresh();
  await sleep(20);
  await new Promise((resolve) => setImmediate((value) => resolve(calls.push(value)), "immediate"));
  return [calls, timeout.hasRef(), timeout.constructor.name];
});

probe("an-interval-outlives-its-errors", () => new Promise((resolve) => {
  let runs = 0;
  const interval = setInterval(() => {
    if (++runs < 3) throw new Error("interval");
    clearInterval(interval);
    setTimeout(() => resolve(runs), 20);
  }, 1);
}));

probe("timer-arguments", () => attempts({
  string: () => setTimeout("code"),
  immediate: () => setImmediate(1),
  microtask: () => queueMicrotask(1),
  wait: () => scheduler.wait(),
  oddDelays: () => Promise.all([NaN, -1, "1", null].map((delay) => new Promise((resolve) => setTimeout(resolve, delay, "ran")))),
}));

probe("timers-are-limited", () => {
  const timers = [];
  try {
    for (;;) timers.push(setTimeout(() => {}, 60_000));
  } catch (error) {
    for (const timer of timers) clearTimeout(timer);
    return [timers.length, error];
  }
});

probe("performance-timeline", () => {
  performance.mark("a", { startTime: 2, detail: { n: 1 } });
  performance.mark("b", { startTime: 5 });
  performance.measure("m", "a", "b");
  const entries = performance.getEntries().map((entry) => entry.toJSON());
  performance.clearMarks();
  performance.clearMeasures();
  return [entries, performance.getEntries().length, performance.timeOrigin];
});
