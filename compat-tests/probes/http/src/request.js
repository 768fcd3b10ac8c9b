import { attempts, probe } from "../../lib/probe.js";

const make = (init, url = "http://a/") => new Request(url, init);
const post = (body = "x") => make({ method: "POST", body });
const fields = (r) => [r.method, r.url, r.redirect, r.cache, r.integrity, r.keepalive, r.cf, r.fetcher === null, r.body === null, [...r.headers]];

probe("request-defaults", () => [fields(make()), fields(post()), fields(post().clone()), make().signal.aborted]);

probe("request-urls", () => attempts(Object.fromEntries(
  ["HTTP://A:80/b/../c d?e f#g", "http://a", "/relative", "", "mailto:a", "http://u:p@a/", "http://a/%2e%2E/b", "https://a:443/é", "http://a/b?"]
    .map((url) => [url, () => new Request(url).url]),
)));

probe("request-arguments", () => attempts({
  none: () => new Request().url,
  undefined: () => new Request(undefined).url,
  url: () => new Request(new URL("http://a/b")).url,
  nullInit: () => make(null).method,
  numberInit: () => make(1).method,
  stringInit: () => make("a").method,
  nullMethod: () => make({ method: null }).method,
  nullHeaders: () => [...make({ headers: null }).headers],
  badHeaders: () => [...make({ headers: 1 }).headers],
  badSignal: () => make({ signal: {} }).method,
  badFetcher: () => make({ fetcher: {} }).method,
  badCf: () => make({ cf: 1 }).cf,
  nullCf: () => make({ cf: null }).cf,
  integrity: () => make({ integrity: "sha256-x" }).method,
  encodeResponseBody: () => make({ encodeResponseBody: "x" }).method,
  cacheControlAndTtl: () => make({ cf: { cacheControl: "a", cacheTtl: 1 } }).method,
  cacheControlAndCache: () => make({ cf: { cacheControl: "a" }, cache: "no-store" }).method,
}));

const each = (values, read) => attempts(Object.fromEntries(values.map((value) => [value, () => read(value)])));
probe("request-methods", () => each(["get", "Post", "patch", "PATCH", "PURGE", "QUERY", "BAN", "TRACE", "CONNECT", "M-SEARCH", "MSEARCH", "PROPFIND", "ACL", "LINK", "FOO", ""], (method) => make({ method }).method));
probe("request-redirect-modes", () => each(["follow", "MANUAL", "error"], (redirect) => make({ redirect }).redirect));
probe("request-cache-modes", () => each(["no-store", "no-cache", "reload", "default"], (cache) => make({ cache }).cache));

probe("request-copies", () => attempts({
  getWithBody: () => make({ body: "x" }),
  becomesGet: () => new Request(post(), { method: "GET" }),
  nullBody: () => new Request(post(), { body: null }).body,
  takesBody: async () => { const a = post(), b = new Request(a); return [a.bodyUsed, a.body.locked, await b.text()]; },
  newBody: async () => { const a = post(), b = new Request(a, { body: "y" }); return [a.bodyUsed, await b.text()]; },
  sharesAsInit: async () => { const a = post(), b = make(a); return [a.bodyUsed, a.body === b.body, await b.text(), a.bodyUsed]; },
  usedInput: async () => { const a = post(); await a.text(); return new Request(a); },
  usedInit: async () => { const a = post(); await a.text(); return make(a); },
  lockedInput: () => { const a = post(); a.body.getReader(); return new Request(a).method; },
  replacesHeaders: () => [...new Request(post(), { headers: { a: "1" } }).headers],
  signal: () => { const { signal } = new AbortController(), a = make({ signal }); return [a.signal === signal, new Request(a).signal === signal, new Request(a, { signal: null }).signal === signal]; },
  cf: () => { const cf = { a: { b: 1 }, d: new Date(0) }, a = make({ cf }); cf.a.b = 2; a.cf.c = 3; return [new Request(a).cf, a.clone().cf === a.cf]; },
}));

probe("incoming-request", (env, ctx, request) => ({
  cf: { ...request.cf },
  frozen: [Object.isFrozen(request.cf), Object.isFrozen(request.cf.botManagement), Object.isFrozen(new Request(request).cf)],
  headers: [...request.headers].filter(([name]) => /^(cf-|mf-|x-|accept-encoding|connection)/.test(name)),
  rest: [request.redirect, request.body, String(request.fetcher), request.signal.aborted],
}));
