import { attempts, probe } from "../../lib/probe.js";

const list = (init) => () => [...new Headers(init)];

probe("headers-initializers", () => attempts({
  record: list({ B: 1, a: " x\t", c: undefined, d: null, e: "" }),
  pairs: list([["a", "1"], ["A", "2"], ["a-b", "3"], ["a_", "4"]]),
  map: list(new Map([["a", "1"]])),
  generator: list((function* () { yield new Set(["a", "b"]); })()),
  copy: list(new Headers({ a: "1" })),
  inherited: list(Object.create({ a: "1" })),
  symbolKey: list({ [Symbol("s")]: "1" }),
  symbolValue: list({ a: Symbol("s") }),
  null: list(null),
  string: list("ab"),
  emptyString: list(""),
  number: list(1),
  function: list(() => {}),
  shortPair: list([["a"]]),
  longPair: list([["a", "b", "c"]]),
  stringPair: list(["ab"]),
  numberPair: list([1]),
}));

probe("headers-names-and-values", () => attempts({
  emptyName: list([["", "1"]]),
  colon: list({ "a:b": "1" }),
  nul: list({ a: "1\0" }),
  trimmedNewline: list({ a: "\r\n1\n" }),
  control: list({ a: "\x01\x0b" }),
  noBreakSpace: list({ a: "\xa01\xa0" }),
  getBadName: () => new Headers().get("a b"),
  bothBad: () => new Headers().set("a b", "1\n2"),
  valueLikeHeader: () => new Headers({ a: "b:c" }).get("b"),
  prefix: () => new Headers({ ab: "1" }).has("a"),
}));

probe("headers-arguments", () => attempts({
  get: () => new Headers().get(),
  getUndefined: () => new Headers({ undefined: "1" }).get(undefined),
  has: () => new Headers().has(),
  delete: () => new Headers().delete(),
  set: () => new Headers().set("a"),
  setUndefined: () => { const h = new Headers(); h.set("a", undefined); return h.get("a"); },
  append: () => new Headers().append("a"),
  getAll: () => new Headers().getAll("a"),
  forEach: () => new Headers().forEach(1),
}));

probe("headers-editing", () => {
  const h = new Headers([["b", "1"], ["Set-Cookie", "x=1"], ["a", "1"], ["B", "2"], ["set-cookie", "y=2"], ["c", ""], ["c", ""]]);
  const seen = [[...h], h.get("b"), h.get("set-cookie"), h.getAll("Set-Cookie"), h.getSetCookie?.()];
  h.set("B", "3");
  h.delete("SET-COOKIE");
  const keys = h.keys();
  h.append("z", "late");
  h.forEach(function (value, key, self) { seen.push([value, key, self === h, String(this)]); }, "receiver");
  return [...seen, [...keys], [...h.values()], String(keys), String(h.entries()), String(h.values()), keys.next()];
});

probe("interfaces", () => Object.fromEntries([Headers, Body, Request, Response].map((type) => [type.name, {
  members: Object.keys(type.prototype).sort(),
  statics: Object.keys(type).sort(),
  length: type.length,
  tag: type.prototype[Symbol.toStringTag],
}])));

probe("structured-clone", () => attempts({
  headers: () => [...structuredClone(new Headers([["Accept", "a"], ["X-b", "é"], ["set-cookie", "1"], ["set-cookie", "2"]]))],
  immutable: () => structuredClone(Response.redirect("http://a/").headers).set("a", "1"),
  request: () => { const r = structuredClone(new Request("http://a/", { method: "PUT", headers: { a: "1" }, redirect: "manual", cf: { b: 2 } })); return [r.url, r.method, [...r.headers], r.redirect, r.cf]; },
  response: () => { const r = structuredClone(new Response(null, { status: 404, statusText: "No", headers: { a: "1" } })); return [r.status, r.statusText, [...r.headers]]; },
  error: () => structuredClone(Response.error()).type,
  body: () => structuredClone(new Response("x")),
  signal: () => structuredClone(new Request("http://a/", { signal: new AbortController().signal })).url,
}));

probe("instances", () => attempts({
  own: () => [new Headers(), new Request("http://a/"), new Response()].map((value) => JSON.stringify(value)),
  body: () => new Body(),
  inherits: () => [new Request("http://a/") instanceof Body, new Response() instanceof Body],
  subclass: () => new (class extends Response { constructor() { super("x", { status: 201 }); } })().status,
  fetch: () => [fetch.name, fetch.length],
}));
