import { attempt, attempts, fresh, probe, sleep, until } from "../../lib/probe.js";
import { streamOf, utf8 } from "./peer.js";

const fields = async (r) => [r.status, r.statusText, r.url.replace(/\?.*/, ""), r.redirected, r.cf, [...r.headers], r.body && await r.text()];
const replyUrl = (init, body) => `http://peer/reply?${new URLSearchParams({ init: JSON.stringify(init), ...(body !== undefined && { body }) })}`;
const post = (body, more) => ({ method: "POST", body, ...more });
const logOf = (stub, length = 1) => until(async () => { const log = await (await stub.fetch("http://peer/log")).json(); return log.length >= length && log; }, 1500);

/** Runs each case with a way to fetch from one object. */
function fetches(name, makeCases) {
  probe(name, (env, ctx, request) => {
    const stub = fresh(env.Peer);
    const sent = (...args) => async () => (await stub.fetch(...args)).json();
    const got = (...args) => async () => fields(await stub.fetch(...args));
    return attempts(makeCases({ stub, sent, got, request }));
  });
}

fetches("what-the-callee-sees", ({ sent }) => ({
  get: sent("http://peer/a"),
  emptyPost: sent("http://peer/a", post()),
  emptyText: sent("http://peer/a", post("")),
  text: sent("http://peer/a", post("é")),
  stream: sent("http://peer/a", post(streamOf(utf8("a"), utf8("b")))),
  bodyOfResponse: sent("http://peer/a", post(new Response("abc").body)),
  wrongLength: sent("http://peer/a", post("abc", { headers: { "content-length": "1" } })),
  lengthWithoutBody: sent("http://peer/a", { headers: { "content-length": "0" } }),
  headers: sent("http://peer/a", { headers: [["Host", "h"], ["a", "1"], ["a", "é"], ["connection", "close"]] }),
  cf: sent("http://peer/a", { cf: { a: 1, cacheTtl: 5 } }),
  noStore: sent("http://peer/a", { cache: "no-store" }),
  noCache: sent("http://peer/a", { cache: "no-cache" }),
  ownCacheControl: sent("http://peer/a", { cache: "no-store", headers: { "cache-control": "max-age=1" } }),
  ownPragma: sent("http://peer/a", { cache: "no-cache", headers: { pragma: "own" } }),
  conflictingTtl: sent("http://peer/a", { cache: "no-store", cf: { cacheTtl: 5 } }),
}));

fetches("fetch-urls", ({ sent }) => Object.fromEntries(
  ["http://peer", "HTTP://PEER:80/a/../b c?d e#f", "http://u:p@peer/a", "http://peer/a?", "http://peer//a?b&&c=", "http://peer/é", "/a", "ws://peer/a", "ftp://peer/a", "about:blank"]
    .map((url) => [url, async () => (await sent(url)()).url]),
));

fetches("fetch-arguments", ({ stub, request }) => ({
  none: () => stub.fetch(),
  badInit: () => stub.fetch("http://peer/", 1),
  badMethod: () => stub.fetch("http://peer/", { method: "?" }),
  detached: () => (0, stub.fetch)("http://peer/"),
  wrongThis: () => ({ fetch }).fetch("data:,a"),
  usesBody: async () => { const r = new Request("http://peer/", post("x")); await stub.fetch(r); return [r.bodyUsed, await attempt(() => stub.fetch(r))]; },
  withoutBodyTwice: async () => { const r = new Request("http://peer/"); await stub.fetch(r); return (await stub.fetch(r)).status; },
  forwardsCf: async () => (await (await stub.fetch(request)).json()).cf.colo,
  fetcherOption: async () => (await (await fetch("http://peer/a", { fetcher: stub })).json()).url,
}));

fetches("what-the-caller-sees", ({ stub, got }) => ({
  text: got(replyUrl({}, "é")),
  noBody: got(replyUrl({ status: 404 })),
  statusText: got(replyUrl({ statusText: "Fine", cf: { a: 1 } }, "")),
  noContent: got(replyUrl({ status: 204 })),
  head: got(replyUrl({}, "abc"), { method: "HEAD" }),
  fragment: got("http://peer/echo#a"),
  immutable: async () => (await stub.fetch("http://peer/")).headers.set("a", "1"),
  clone: async () => fields((await stub.fetch("http://peer/echo", post(streamOf(utf8("a"))))).clone()),
}));

fetches("bad-replies", ({ stub }) => Object.fromEntries(
  ["nothing", "text", "lateNothing", "lateObject", "lateText", "errorResponse", "usedResponse", "lockedResponse", "textChunks", "broken"]
    .map((path) => [path, async () => { const r = await stub.fetch(`http://peer/${path}`); return [r.status, await attempt(() => r.text())]; }]),
));

fetches("redirects", ({ stub, sent, got }) => {
  const to = (status, target = "/a") => `http://peer/redirect?status=${status}&to=${encodeURIComponent(target)}`;
  const secret = { headers: { authorization: "a", cookie: "c" } };
  return {
    ...Object.fromEntries([301, 303, 307].map((status) => [status, sent(to(status), post("x"))])),
    put: sent(to(302), { method: "PUT", body: "x" }),
    followed: got(to(302, "/echo#a")),
    manual: got(to(302), { redirect: "manual" }),
    noLocation: got(replyUrl({ status: 302 })),
    stream: sent(to(307), post(streamOf(utf8("x")))),
    streamSeeOther: sent(to(303), post(streamOf(utf8("x")))),
    refused: got(to(302), { redirect: "error" }),
    refusedWithoutLocation: got(replyUrl({ status: 302 }), { redirect: "error" }),
    sameOrigin: sent(to(302), secret),
    otherOrigin: sent(to(302, "http://other/a"), secret),
    loop: () => stub.fetch("http://peer/loop"),
  };
});

fetches("content-encoding", ({ stub, got }) => {
  const start = async (url) => (await (await stub.fetch(url, { encodeResponseBody: "manual" })).arrayBuffer()).slice(0, 2);
  const marked = (coding, encodeBody, text = "plain") => replyUrl({ headers: { "content-encoding": coding }, encodeBody }, text);
  return {
    automatic: got(marked("gzip")),
    brotli: got(marked("br")),
    unknown: got(marked("deflate")),
    manualSender: got("http://peer/gzipped"),
    manualReceiver: () => start(marked("gzip")),
    bothManual: () => start("http://peer/gzipped"),
    notReallyEncoded: got(marked("gzip", "manual", "longer than a gzip header")),
  };
});

fetches("large-streams", ({ stub }) => ({
  async echo() {
    const chunks = Array.from({ length: 48 }, (_, i) => new Uint8Array(50_000).fill(i));
    const bytes = new Uint8Array(await (await stub.fetch("http://peer/echo", post(streamOf(...chunks)))).arrayBuffer());
    return [bytes.length, bytes.every((byte, i) => byte === Math.floor(i / 50_000))];
  },
  async duplex() {
    const { readable, writable } = new IdentityTransformStream();
    const [writer, reader] = [writable.getWriter(), (await stub.fetch("http://peer/echo", post(readable))).body.getReader()];
    writer.write(utf8("a"));
    const first = await reader.read();
    writer.close();
    return [first.value, (await reader.read()).done];
  },
  async fixedLength() {
    const { readable, writable } = new FixedLengthStream(2);
    streamOf(utf8("ab")).pipeTo(writable);
    return (await stub.fetch("http://peer/a", post(readable))).json();
  },
}));

fetches("abort-before-the-reply", ({ stub }) => ({
  already: () => stub.fetch("http://peer/", { signal: AbortSignal.abort() }),
  reason: () => stub.fetch("http://peer/", { signal: AbortSignal.abort("why") }),
  async waiting() {
    await stub.fetch("http://peer/");
    const controller = new AbortController();
    sleep(50).then(() => controller.abort(new RangeError("stop")));
    return stub.fetch("http://peer/slow", { signal: controller.signal });
  },
  async callee() {
    await sleep(900);
    return until(async () => { const log = await logOf(stub); return log.includes("finished") && log; }, 1500);
  },
}));

fetches("abort-during-the-body", ({ stub }) => ({
  async text() {
    const controller = new AbortController();
    const response = await stub.fetch("http://peer/endless", { signal: controller.signal });
    sleep(20).then(() => controller.abort());
    return response.text();
  },
  async beforeReading() {
    const controller = new AbortController();
    const response = await stub.fetch("http://peer/", { signal: controller.signal });
    controller.abort();
    return response.text();
  },
}));

fetches("cancelling-a-body", ({ stub }) => ({
  async callee() {
    const reader = (await stub.fetch("http://peer/endless")).body.getReader();
    await reader.read();
    await reader.cancel("enough");
    return logOf(stub);
  },
}));

fetches("request-body-ends-with-the-response", ({ stub }) => ({
  async callee() {
    await (await stub.fetch("http://peer/readsLate", post("x"))).text();
    return logOf(stub);
  },
}));

fetches("shorthands", ({ stub }) => ({
  get: () => stub.get(replyUrl({}, "[1]"), "json"),
  missing: () => stub.get(replyUrl({ status: 404 })),
  put: () => stub.put("http://peer/a", "x"),
  refused: () => stub.delete(replyUrl({ status: 403 })),
}));

probe("rpc-values", (env) => {
  const stub = fresh(env.Relay);
  return attempts({
    headers: async () => [...await stub.echo(new Headers({ a: "1" }))],
    async request() {
      const r = await stub.echo(new Request("http://a/", post("x", { cf: { a: 1 }, redirect: "manual" })));
      return [r.method, r.url, r.cf, r.redirect, [...r.headers], await r.text()];
    },
    response: async () => fields(await stub.echo(new Response(streamOf(utf8("x")), { status: 404, statusText: "No" }))),
    readable: async () => new Response(await stub.echo(streamOf(utf8("a"), utf8("b")))).text(),
    failedReadable: async () => new Response(await stub.echo(new ReadableStream({ pull(c) { c.error(new RangeError("no")); } }))).text(),
    lockedReadable() { const s = streamOf(); s.getReader(); return stub.echo(s); },
    async writable() {
      const { readable, writable } = new IdentityTransformStream();
      const [text] = await Promise.all([new Response(readable).text(), stub.fill(writable, 10)]);
      return text.length;
    },
    async abortedWritable() {
      const { readable, writable } = new IdentityTransformStream();
      const text = attempt(() => new Response(readable).text());
      await stub.abandon(writable);
      return text;
    },
  });
});

probe("data-urls", () => attempts(Object.fromEntries(
  ["data:,a%20b#c", "data:Text/HTML;base64,YW Jj", "data:;charset=utf-8,%C3%A9%", "data:a/b; BASE64,YQ", "data:nothing"]
    .map((url) => [url, async () => fields(await fetch(url))]),
)));
