// HTMLRewriter: its tokens, what it writes, and how it fails.
import { attempt, attempts, probe, sleep, worker } from "../../lib/probe.js";

export default worker;

const bytes = (text) => new TextEncoder().encode(text);
const streamOf = (...parts) => ReadableStream.from(parts.map((part) => (typeof part === "string" ? bytes(part) : part)));
const on = (selector, handlers, html, init) => new HTMLRewriter().on(selector, handlers).transform(new Response(html, init));
const onDocument = (handlers, html) => new HTMLRewriter().onDocument(handlers).transform(new Response(html));
const members = (value) => Object.getOwnPropertyNames(Object.getPrototypeOf(value)).sort();
const shape = (value) => ({ tag: String(value), class: value.constructor.name, keys: Object.keys(value), members: members(value), json: JSON.stringify(value) });
const PAGE = `<!DOCTYPE html PUBLIC "pub" "sys"><p ID=a class="b &amp; c" hidden>one<!-- two --></p>`;

/** What `look` makes of the first token of each kind. */
async function eachToken(look) {
  const seen = {};
  const note = (kind) => async (token) => void (seen[kind] ??= await look(token, kind));
  const element = (token) => (token.onEndTag(note("endTag")), note("element")(token));
  await new HTMLRewriter()
    .on("p", { element, text: note("text"), comments: note("comment") })
    .onDocument({ doctype: note("doctype"), end: note("end") })
    .transform(new Response(PAGE))
    .text();
  return seen;
}

/** Runs each case on an element of its own: what it returned, and the page afterwards. */
async function onElements(cases, html = "<p a=1 B=2>x</p>") {
  const seen = {};
  for (const [label, run] of Object.entries(cases)) {
    let result;
    const element = async (token) => void (result = await attempt(() => ((value) => (value === token ? "this" : value))(run(token))));
    const page = await attempt(() => on("*", { element }, html).text());
    seen[label] = [result, page];
  }
  return seen;
}

probe("shapes", async () => ({ rewriter: shape(new HTMLRewriter()), ...(await eachToken(shape)) }));
probe("shape-of-attributes", () => onElements({
  shape: (e) => shape(e.attributes),
  fresh: (e) => e.attributes === e.attributes,
  steps: (e) => ((it) => [it.next(), it.next(), it.next()])(e.attributes),
  helpers: (e) => e.attributes.map(([name]) => name).toArray(),
  setDuring: (e) => { for (const [name] of e.attributes) e.setAttribute(name, "z"); },
  removeDuring: (e) => { for (const [name] of e.attributes) e.removeAttribute(name); },
  copied: (e) => { for (const [name] of [...e.attributes]) e.removeAttribute(name); },
}));
probe("tokens-expire", async () => {
  let iterator;
  const t = await eachToken((token, kind) => ((iterator ??= kind === "element" ? token.attributes : undefined), token));
  return attempts({
    tagName: () => t.element.tagName, set: () => t.element.setAttribute("a", "b"), before: () => t.element.before("a"), next: () => iterator.next(),
    text: () => t.text.text, comment: () => t.comment.remove(), doctype: () => t.doctype.name, endTag: () => t.endTag.name, end: () => t.end.append("a"),
  });
});
probe("element-methods", () => onElements({
  get: (e) => [e.getAttribute("A"), e.getAttribute("b"), e.getAttribute("c"), e.getAttribute(""), e.hasAttribute("B"), e.hasAttribute("c")],
  set: (e) => e.setAttribute("C", `"<&é`), setNumber: (e) => e.setAttribute("a", 5), setNull: (e) => e.setAttribute("a", null),
  setUndefined: (e) => e.setAttribute("a", undefined), setNothing: (e) => e.setAttribute("a"), getNothing: (e) => e.getAttribute(),
  badName: (e) => e.setAttribute("a b", ""), emptyName: (e) => e.setAttribute("", ""), surrogate: (e) => e.setAttribute("a", "\ud800"),
  removeAttribute: (e) => e.removeAttribute("b"), rename: (e) => ((e.tagName = "DIV"), e.tagName), badTag: (e) => (e.tagName = "1a"), emptyTag: (e) => (e.tagName = ""),
  remove: (e) => [e.removed, e.remove().removed], unwrap: (e) => e.removeAndKeepContent(), readOnly: (e) => (e.removed = true),
  all: (e) => e.before("<1>").before("<2>", { html: true }).after("3").after("4").prepend("5").prepend("6").append("7").append("8"),
  replace: (e) => e.replace("<b>", { html: 1 }), inner: (e) => e.setInnerContent("&"), detached: (e) => e.remove.call({}),
}));
probe("content-arguments", () => onElements({
  number: (e) => e.append(5), null: (e) => e.append(null), undefined: (e) => e.append(undefined), nothing: (e) => e.append(), object: (e) => e.append({}),
  bytes: (e) => e.append(bytes("a")), symbol: (e) => e.append(Symbol()), nullOptions: (e) => e.append("<", null), badOptions: (e) => e.append("<", true),
  stream: (e) => e.append(streamOf("<a", "b>")), htmlStream: (e) => e.replace(streamOf("<a", "b>"), { html: true }),
  response: (e) => e.before(new Response("<é>")), noBody: (e) => e.replace(new Response(null)),
  splitCharacter: (e) => e.append(streamOf(Uint8Array.of(0xc3), Uint8Array.of(0xa9))), badUtf8: (e) => e.append(streamOf(Uint8Array.of(0xff, 0x41))),
  failing: (e) => e.append(new ReadableStream({ pull: (c) => c.error(new RangeError("no")) })),
  locked: (e) => ((s) => (s.getReader(), e.append(s)))(streamOf("a")), strings: (e) => e.append(ReadableStream.from(["a"])),
  nested: (e) => e.append(on("b", { element: (b) => void b.append("!") }, "<b>x</b>"), { html: true }),
}));
probe("end-tags", async () => ({
  ...(await onElements({
    edit: (e) => e.onEndTag((t) => void (t.before("<").after("<i>", { html: true }).name = "q")),
    remove: (e) => e.onEndTag((t) => void t.remove()), stream: (e) => e.onEndTag((t) => void t.after(streamOf("s"))),
    lastWins: (e) => (e.onEndTag((t) => void t.before("1")), e.onEndTag(async (t) => (await sleep(1), void t.before("2")))),
    notFunction: (e) => e.onEndTag(1),
  })),
  void: await onElements({ br: (e) => e.onEndTag(() => {}) }, "<br>"),
  implied: await on("li", { element: (e) => e.onEndTag((t) => void t.before(`[${t.name}]`)) }, "<ul><li>a<li>b</ul>").text(),
}));
probe("comments-and-text", () => attempts({
  edit: () => onDocument({ comments: (c) => void (c.before("<").after(">").text += "!") }, "<!--a-->").text(),
  badComment: () => onDocument({ comments: (c) => void (c.text = "-->") }, "<!--a-->").text(),
  commentStream: () => onDocument({ comments: (c) => void c.replace(streamOf("a")) }, "<!--a-->").text(),
  endStream: () => onDocument({ end: (e) => void e.append(new Response("a")) }, "").text(),
  end: () => onDocument({ end: (e) => void e.append("<").append("<", { html: true }) }, "").text(),
  chunks: () => onDocument({ text: (t) => void t.replace(`[${t.text}|${t.lastInTextNode}]`) }, "a&amp;<b>é</b>").text(),
  textStream: () => onDocument({ text: (t) => void t.before(streamOf("<")) }, "a").text(),
  doctype: async () => { let seen; await onDocument({ doctype: (d) => void (seen = { ...d }) }, "<!doctype>").text(); return seen; },
}));
probe("selectors", async () => {
  const html = `<div id=a><p class="x y" lang=en-US>1</p><p data-k=Value>2</p><svg><a/></svg></div>`;
  const selectors = ["*", "div > p", "div p:first-child", "p:nth-child(2)", "p:nth-of-type(2n+1)", ".x.y", "#a", "[lang|=en]", "[data-k=value i]", "[data-k^=V]", "[data-k$=e]", "[data-k*=lu]", "[class~=y]", "p:not(.x)", "svg a, div",
    "", "p +p", "p ~ p", "p:last-child", "p::before", "a|b", "p >", "[", "1a", ":not()", ":not(div p)", ":is(p)", "p:has(a)", ".", "[a=]"];
  const matches = (selector) => async () => {
    const seen = [];
    await on(selector, { element: (e) => void seen.push(`${e.tagName} ${e.namespaceURI}`) }, html).text();
    return seen;
  };
  return attempts(Object.fromEntries(selectors.map((selector) => [selector, matches(selector)])));
});
probe("arguments", () => {
  const r = new HTMLRewriter();
  return attempts({
    chains: () => r.on("a", {}) === r && r.onDocument({}) === r, noSelector: () => r.on(), noHandlers: () => r.on("a") === r, nullHandlers: () => r.on("a", null) === r,
    numberHandlers: () => r.on("a", 1), badHandler: () => r.on("a", { element: 1 }), nullHandler: () => r.on("a", { text: null }) === r, badEnd: () => r.onDocument({ end: {} }),
    noDocument: () => r.onDocument() === r, numberDocument: () => r.onDocument(1), string: () => r.transform("<p>"), nothing: () => r.transform(), error: () => r.transform(Response.error()),
    noBody: () => ((response) => r.transform(response) === response)(new Response(null)),
    used: async () => { const response = new Response("a"); await response.text(); return r.transform(response).text(); },
    locked: () => { const response = new Response("a"); response.body.getReader(); return r.transform(response).text(); },
    strings: () => r.transform(new Response(ReadableStream.from(["a"]))).text(),
  });
});
probe("response", async () => {
  const input = new Response("<p>", { status: 404, statusText: "Gone", headers: { "content-length": "3", etag: "x" } });
  const output = new HTMLRewriter().transform(input);
  output.headers.set("a", "b");
  return [input.bodyUsed, input.body.locked, output.status, output.statusText, [...output.headers], input.headers.has("a"), await output.text()];
});
probe("charsets", () => {
  const rewrite = (charset) => async () => {
    let seen = "";
    const handlers = { element: (e) => void e.append("é€✓"), text: (t) => void (seen += t.text) };
    const response = on("p", handlers, Uint8Array.of(...bytes("<p>"), 0xe9, ...bytes("</p>")), { headers: { "content-type": `text/html; charset=${charset}` } });
    return [(await response.bytes()).join(" "), seen];
  };
  return attempts(Object.fromEntries(["latin1", '"Windows-1251"', "utf-8", "utf-16", "nonsense", "iso-2022-kr"].map((name) => [name, rewrite(name)])));
});
probe("handlers", async () => {
  class Counter { count = 0; element(e) { e.setAttribute("n", ++this.count); } }
  const order = [];
  const slow = (name, ms) => async (e) => { await sleep(ms); order.push(name + e.tagName); e.append(name); };
  const shared = new HTMLRewriter().on("*", { element: slow("1", 5) }).on("*", { element: slow("2", 0) });
  const started = shared.transform(new Response("<a></a><b></b>"));
  shared.on("a", { element: (e) => void e.remove() });
  const storage = new (await import("node:async_hooks")).AsyncLocalStorage();
  return {
    receiver: await on("a", new Counter(), "<a><a>").text(),
    notYet: order.length, slow: await started.text(), order,
    returnsValue: await attempt(() => on("a", { element: (e) => e.remove() }, "<a>").text()),
    thenable: await on("a", { element: (e) => ({ then: (go) => setTimeout(() => go(e.append("t")), 1) }) }, "<a></a>").text().catch(String),
    store: await storage.run("kept", () => on("a", { element: (e) => void e.append(storage.getStore()) }, "<a></a>")).text(),
  };
});
probe("failures", async () => {
  class Custom extends RangeError { extra = 1; }
  const details = (promise) => promise.catch((e) => [e?.constructor?.name, String(e), e?.extra]);
  const throwing = (value) => details(on("b", { element() { throw value; } }, "<a></a><b>").text());
  return {
    custom: await throwing(new Custom("no")), string: await throwing("no"), dom: await throwing(new DOMException("no", "AbortError")),
    rejected: await details(on("b", { element: () => Promise.reject(new TypeError("no")) }, "<b>").text()),
    ambiguous: await details(on("b", { element() {} }, "<select><xmp><script>").text()),
    hugeTag: await details(on("a", { element() {} }, streamOf("<a b='", ...Array(64).fill("x".repeat(65536)))).text()),
  };
});
probe("streams-as-it-goes", async () => {
  const { readable, writable } = new IdentityTransformStream();
  const reader = on("a", { element: (e) => void e.setAttribute("b", "c") }, readable).body.getReader();
  const writer = writable.getWriter();
  const seen = [];
  for (const part of ["one<a", ">", "two"]) {
    writer.write(bytes(part));
    seen.push(new TextDecoder().decode((await reader.read()).value));
  }
  return seen;
});
probe("output-before-a-slow-handler-or-a-failure", async () => {
  const first = async (element) => new TextDecoder().decode((await on("b", { element }, "<a>x</a><b>").body.getReader().read()).value);
  return [await first(() => sleep(20)), await first(() => { throw new Error("no"); })];
});
probe("unread", async () => {
  let calls = 0;
  on("a", { element: () => void calls++ }, "x<a></a><a></a><a></a>");
  const atOnce = calls;
  await sleep(50);
  return [atOnce, calls];
});
probe("cancel-reaches-the-input", async () => {
  let cancelled = false;
  const input = new ReadableStream({ pull: async (c) => (await sleep(1), c.enqueue(bytes("<a>x</a>"))), cancel: () => void (cancelled = true) });
  const reader = on("a", { element() {} }, input).body.getReader();
  await reader.read();
  await reader.cancel();
  await sleep(100);
  return cancelled;
});
