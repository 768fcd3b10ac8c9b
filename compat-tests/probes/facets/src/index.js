// ctx.facets: objects inside an object.
import { DurableObject } from "cloudflare:workers";
import { attempt, attempts, dialer, inside, probe, Runner, sleep, worker } from "../../lib/probe.js";

export default worker;
export class Host extends Runner {}
const open = (ctx, name, options) => ctx.facets.get(name, () => ({ class: ctx.exports.Part, ...options }));

export class Part extends DurableObject {
  calls = 0;
  bump() { return ++this.calls; }
  put(value) { this.ctx.storage.kv.put("k", value); }
  read() { return this.ctx.storage.kv.get("k"); }
  identity() { return { type: typeof this.ctx.id, id: String(this.ctx.id), name: this.ctx.id.name, props: this.ctx.props }; }
  fetch(request) { return new Response(`facet saw ${request.url}`); }
  stop() { this.ctx.abort("facet stopped"); }
  slow() { return sleep(300).then(() => "finished"); }
  arm() { return this.ctx.storage.setAlarm(Date.now() + 1000); }
  alarm() {}
  inner(path, method, ...values) {
    const [first, ...rest] = path;
    return rest.length ? open(this.ctx, first).inner(rest, method, ...values) : open(this.ctx, first)[method](...values);
  }
  wipe() { return this.ctx.storage.deleteAll(); }
  echo(value) { return value; }
}
export class Drawer extends Part {}
export class Broken extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    throw new RangeError("cannot start");
  }
}

inside("one-instance-per-name", async (s, ctx) => {
  let starts = 0;
  const get = (name) => ctx.facets.get(name, async () => (starts++, await sleep(10), { class: ctx.exports.Part }));
  const unused = [get("a"), starts];
  return { lazy: unused[1], counts: await Promise.all([get("a").bump(), get("a").bump(), get("b").bump()]), starts };
});

inside("storage-is-separate", async (s, ctx) => {
  s.kv.put("k", "parent");
  await open(ctx, "a").put("a");
  return [s.kv.get("k"), await open(ctx, "a").read(), await open(ctx, "b").read()];
});

inside("fetch", async (s, ctx) => (await open(ctx, "a").fetch("http://facet/path")).text());

inside("id-and-props", async (s, ctx, env) => {
  const [inherited, other] = [await open(ctx, "a").identity(), await open(ctx, "c", { id: env.Drawer.idFromName("other") }).identity()];
  return {
    inherited: [inherited.id === String(ctx.id), inherited.name === ctx.id.name, inherited.props],
    text: await open(ctx, "b", { id: "my id", class: ctx.exports.Part({ props: { n: 1 } }) }).identity(),
    other: other.name,
    namespaceAsClass: await open(ctx, "d", { class: ctx.exports.Drawer }).bump(),
  };
});

inside("abort-keeps-storage-and-breaks-stubs", async (s, ctx) => {
  const stub = open(ctx, "a");
  await stub.put("kept");
  await stub.bump();
  const slow = attempt(() => stub.slow());
  await sleep(30);
  ctx.facets.abort("a", new TypeError("replaced"));
  ctx.facets.abort("never started", "whatever");
  return attempts({ slow: () => slow, old: () => stub.bump(), memory: () => open(ctx, "a").bump(), stored: () => open(ctx, "a").read() });
});

inside("facet-resets-alone", async (s, ctx) => {
  const stub = open(ctx, "a");
  await stub.bump();
  return attempts({ stop: () => stub.stop(), old: () => stub.bump(), again: () => open(ctx, "a").bump() });
});

inside("delete-takes-inner-facets", async (s, ctx) => {
  const stub = open(ctx, "a");
  await stub.put("outer");
  await stub.inner(["b"], "put", "inner");
  await open(ctx, "sibling").put("kept");
  ctx.facets.delete("a");
  ctx.facets.delete("never started");
  return attempts({ old: () => stub.read(), outer: () => open(ctx, "a").read(), inner: () => open(ctx, "a").inner(["b"], "read"), sibling: () => open(ctx, "sibling").read() });
});

inside("clone", async (s, ctx) => {
  await open(ctx, "from").put("outer");
  await open(ctx, "from").inner(["x"], "put", "inner");
  const old = open(ctx, "to");
  await old.inner(["y"], "put", "overwritten");
  ctx.facets.clone("from", "to");
  await open(ctx, "from").put("changed later");
  ctx.facets.clone("nothing", "empty");
  const to = open(ctx, "to");
  return attempts({ old: () => old.read(), outer: () => to.read(), inner: () => to.inner(["x"], "read"), gone: () => to.inner(["y"], "read"), from: () => open(ctx, "from").read(), empty: () => open(ctx, "empty").read() });
});

probe("parent-reset-restarts-facets", async (env) => {
  const dial = dialer(env.Drawer);
  await dial().inner(["a"], "put", "kept");
  await dial().inner(["a"], "bump");
  await attempt(() => dial().stop());
  return [await dial().inner(["a"], "bump"), await dial().inner(["a"], "read")];
});

probe("delete-all-takes-facets", async (env) => {
  const dial = dialer(env.Drawer);
  await dial().inner(["a"], "put", "doomed");
  await attempt(() => dial().stop());
  await dial().wipe();
  return dial().inner(["a"], "read");
});

probe("depth-limit", (env) => attempts({ 3: () => dialer(env.Drawer)().inner(["a", "b", "c"], "bump"), 4: () => dialer(env.Drawer)().inner(["a", "b", "c", "d"], "bump") }));

inside("no-alarms", (s, ctx) => attempt(() => open(ctx, "a").arm()));

inside("bad-start", (s, ctx) => attempts({
  throws: () => ctx.facets.get("a", () => { throw new RangeError("no options"); }).bump(),
  nothing: () => ctx.facets.get("b", () => {}).bump(),
  rawClass: () => open(ctx, "c", { class: Part }).bump(),
  constructor: () => open(ctx, "d", { class: ctx.exports.Broken }).bump(),
  retried: () => open(ctx, "d").bump(),
  longName: () => open(ctx, "n".repeat(257)),
  noCallback: () => ctx.facets.get("e"),
}));

inside("stub-stays-with-its-parent", (s, ctx) => attempt(() => open(ctx, "a").echo(open(ctx, "b"))));
