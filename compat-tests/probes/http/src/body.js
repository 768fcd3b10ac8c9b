import { attempt, attempts, probe } from "../../lib/probe.js";

const utf8 = (text) => new TextEncoder().encode(text);
const streamOf = (...chunks) => new ReadableStream({ start(c) { chunks.forEach((chunk) => c.enqueue(chunk)); c.close(); } });
const read = (body) => async () => { const r = new Response(body); return [r.headers.get("content-type"), await r.text()]; };

const atStartup = attempts({
  text: () => new Response("x").status,
  empty: () => new Response().status,
  request: () => new Request("http://a/", { method: "POST", body: "x" }).method,
  read: () => new Response("x").text(),
  redirect: () => Response.redirect("http://a/").status,
  fetch: () => fetch("data:,x").then(() => "fetched"),
});
probe("global-scope", () => atStartup);

probe("body-initializers", () => attempts({
  number: read(1),
  object: read({}),
  boxedString: read(new String("ab")),
  symbol: read(Symbol("s")),
  view: read(new DataView(utf8("abcd").buffer, 1, 2)),
  buffer: read(utf8("ab").buffer),
  copied: () => { const bytes = utf8("a"), r = new Response(bytes); bytes[0] = 98; return r.text(); },
  params: read(new URLSearchParams({ a: "b c" })),
  blob: read(new Blob(["a"], { type: "A/b" })),
  array: read([utf8("a"), utf8("b")]),
  arrayOfText: read(["a", "b"]),
  arrayOfNumbers: read([1, 2]),
  generator: read((async function* () { yield utf8("a"); })()),
  generatorOfText: read((async function* () { yield "a"; })()),
  iterableWithToString: read({ *[Symbol.iterator]() { yield utf8("a"); }, toString: () => "text" }),
  mixedChunks: read(streamOf(utf8("a").buffer, new DataView(utf8("b").buffer), new Uint8Array(0))),
}));

probe("body-text", () => attempts({
  mark: async () => escape(await new Response("\ufeff\ufeffa").text()),
  markInBytes: async () => escape(await new Response(utf8("\ufeffa")).text()),
  markInStream: async () => escape(await new Response(streamOf(utf8("\ufeffa"))).text()),
  markKeptInBytes: () => new Response("\ufeff").arrayBuffer(),
  invalid: async () => escape(await new Response(new Uint8Array([97, 255])).text()),
  split: () => new Response(streamOf(new Uint8Array([195]), new Uint8Array([169]))).text(),
  badJson: () => new Response("{").json(),
  emptyJson: () => new Response().json(),
}));

probe("body-states", () => attempts({
  none: async () => { const r = new Response(); return [await r.text(), await r.arrayBuffer(), r.bodyUsed]; },
  afterText: async () => { const r = new Response("x"); await r.text(); return [r.body.locked, r.bodyUsed]; },
  streamAfterText: async () => { const s = streamOf(utf8("x")); await new Response(s).text(); return s.locked; },
  locked: async () => { const r = new Response("x"); r.body.getReader(); return [r.bodyUsed, await attempt(() => r.text())]; },
  lockedOwn: async () => { const r = new Response(streamOf()); r.body.getReader(); return r.text(); },
  released: () => { const r = new Response("x"); r.body.getReader().releaseLock(); return r.text(); },
  lockedInit: () => { const s = streamOf(); s.getReader(); return new Response(s).status; },
  disturbedInit: async () => { const s = streamOf(); await s.getReader().read(); return new Response(s).status; },
  cancelled: async () => { const r = new Response("x"); await r.body.cancel(); return r.bodyUsed; },
  shared: async () => { const a = new Response("x"), b = new Response(a.body); return [a.body === b.body, await b.text(), a.bodyUsed]; },
  cloneUsed: async () => { const r = new Response("x"); await r.text(); return r.clone().status; },
  cloneLocked: () => { const r = new Response("x"); r.body.getReader(); return r.clone().status; },
  cloneReplacesStream: () => { const r = new Response("x"), s = r.body; r.clone(); return [s === r.body, s.locked, r.bodyUsed]; },
  cloneStream: () => { const r = new Response(streamOf(utf8("x"))); return Promise.all([r.clone().text(), r.text()]); },
  clonesOwnBytes: async () => { const r = new Response(utf8("a")), c = r.clone(); (await r.bytes())[0] = 98; return c.text(); },
  errored: () => new Response(new ReadableStream({ pull(c) { c.error(new RangeError("no")); } })).text(),
  ownBuffer: async () => (await new Response("abc").body.getReader({ mode: "byob" }).read(new Uint8Array(2))).value,
  emptyChunks: async () => (await new Response("").body.getReader().read()).done,
}));

const typed = (type, body = "a=1") => new Response(utf8(body), { headers: type ? { "content-type": type } : {} });
probe("body-blob-and-form", () => attempts({
  blobTypes: () => Promise.all([undefined, "Text/Plain; Charset=UTF-8", "junk", "a/b, c/d"].map(async (type) => (await typed(type).blob()).type)),
  form: async () => [...await typed("application/x-www-form-urlencoded").formData()],
  noType: () => typed().formData(),
  wrongType: () => typed("text/plain").formData(),
  boundary: () => new Response(new FormData()).headers.get("content-type").replace(/[0-9a-f]{32}$/, "*"),
}));
