// The web platform at an old compatibility date, with two later behaviours turned off by flag.
import { attempt, attempts, probe, worker } from "../../lib/probe.js";

export default worker;

probe("later-globals-are-absent", () => ["navigator", "MessageChannel", "WeakRef", "setImmediate", "Performance", "performance"].map((name) => typeof globalThis[name]));
probe("performance-has-only-a-clock", () => Object.keys(Object.getPrototypeOf(performance)));
probe("compatibility-flags", () => Object.entries(Cloudflare.compatibilityFlags).filter(([name, on]) => on && !name.includes("tail_worker")).map(([name]) => name).sort());

probe("timers-are-numbers", () => attempts({
  type() {
    const id = setTimeout(() => {}, 1);
    clearTimeout(id);
    return typeof id;
  },
  notAFunction: () => setTimeout("code"),
}));

const wasmAtStartup = attempt(() => typeof new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0])));
probe("wasm-is-refused-even-while-loading", () => wasmAtStartup);

probe("listeners-throw-to-the-dispatcher", () => {
  const target = new EventTarget();
  target.addEventListener("a", function () { throw new Error(`this is global: ${this === globalThis}`); });
  return attempt(() => target.dispatchEvent(new Event("a")));
});

probe("search-params-ignore-the-value-argument", () => {
  const params = new URLSearchParams("a=1&a=2");
  return [params.has("a", "3"), params.delete("a", "1"), params.size];
});

probe("transform-stream-is-an-identity-stream", async () => {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  void writer.write("a");
  void writer.close();
  const reader = readable.getReader({ mode: "byob" });
  return [await reader.read(new Uint8Array(2)), await reader.read(new Uint8Array(2))];
});

probe("truncated-compressed-data-passes", () => {
  const body = ReadableStream.from([new Uint8Array([0x78, 0x9c, 0x4b, 0x4c, 0x4a, 0x06, 0x00])]).pipeThrough(new DecompressionStream("deflate"));
  return attempt(() => new Response(body).text());
});
