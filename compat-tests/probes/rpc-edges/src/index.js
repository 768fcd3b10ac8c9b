// RPC when the other side goes away, objects used from the wrong request, and methods called on the wrong object.
import * as workers from "cloudflare:workers";
import { DurableObject, RpcStub, RpcTarget, WorkerEntrypoint } from "cloudflare:workers";
import { attempt, attempts, fresh, inside, probe, Runner, sleep, worker } from "../../lib/probe.js";

export default worker;
export class Host extends Runner {}

class Clerk extends RpcTarget {
  constructor(ctx) {
    super();
    this.ctx = ctx;
  }
  greet() { return "hello"; }
  wait() { return sleep(2000); }
  quit() { this.ctx.abort("closing time"); }
  jam() { return this.ctx.blockConcurrencyWhile(() => { throw new RangeError("jammed"); }); }
}
export class Desk extends DurableObject {
  #kept;
  clerk() { return new Clerk(this.ctx); }
  fail() { throw new Error("no stamps"); }
  quit() { this.ctx.abort("closing time"); }
  jam() { return new Clerk(this.ctx).jam(); }
  echo(value) { return value; }
  keep(callback) { this.#kept = callback.dup(); }
  callKept() { return attempt(() => this.#kept()); }
}

// A service runs in its caller's isolate.
const shared = new Map();
export class Office extends WorkerEntrypoint {
  clerk() { return new Clerk(this.ctx); }
  staff() { return { clerk: new Clerk(this.ctx) }; }
  lend(desk) { return this.env.Desk.get(this.env.Desk.idFromString(desk)).keep(() => "still here"); }
  async useShared(name, how) {
    // workerd ends the message with the name of whichever C++ class noticed first.
    return JSON.stringify(await attempt(() => USES[how](...shared.get(name))))?.replace(/ \(I\/O type: .*\)/, "");
  }
}

const withFlags = (promise) => promise.then((value) => value, (error) => ({ error, remote: error.remote, reset: error.durableObjectReset, retryable: error.retryable }));

for (const method of ["quit", "jam"]) {
  probe(`target-calls-around-${method}`, async (env) => {
    const desk = fresh(env.Desk);
    const clerk = await desk.clerk();
    const waiting = withFlags(clerk.wait());
    await clerk.greet();
    const [cause, queued] = [withFlags(clerk[method]()), withFlags(clerk.greet())];
    const during = { cause: await cause, queued: await queued, waiting: await waiting };
    await sleep(50);
    return { during, later: await withFlags(clerk.greet()), desk: await withFlags(desk.echo(1)) };
  });
}

probe("target-of-an-object-that-was-reset-meanwhile", async (env) => {
  const desk = fresh(env.Desk);
  const clerk = await desk.clerk();
  await attempt(() => desk.quit());
  await sleep(50);
  return [await withFlags(clerk.greet()), await withFlags(clerk.greet())];
});

probe("callback-of-a-finished-request", async (env, ctx) => {
  const id = env.Desk.newUniqueId();
  await Promise.race([ctx.exports.Office.lend(id.toString()), sleep(500)]);
  await sleep(50);
  return env.Desk.get(id).callKept();
});

probe("error-stack-names-the-awaiting-functions", async (env) => {
  async function postLetter() { await fresh(env.Desk).fail(); }
  async function runErrands() { await postLetter(); }
  const { stack } = await runErrands().catch((error) => error);
  return [stack.split("\n")[0], /async postLetter/.test(stack), /async runErrands/.test(stack)];
});

probe("deepest-property-path", () => {
  let path = new RpcStub({});
  for (let depth = 0; ; depth++) {
    try {
      path = path.next;
    } catch (error) {
      return { depth, error };
    }
  }
});

const USES = {
  greet: (value) => value.greet(),
  greetClerk: (value) => value.clerk.greet(),
  readClerk: async (value) => typeof (await value.clerk),
  dup: (value) => typeof value.dup(),
  echo: (value) => value.echo(1),
  fetch: async (value) => (await value.fetch("http://object/")).status,
  text: (value) => value.text(),
  read: (value) => value.getReader().read(),
  waitUntil: (value) => value.waitUntil(Promise.resolve()),
  abort: (value) => value.abort(),
  aborted: (value) => value.aborted,
};
function fromAnotherRequest(name, how, make) {
  probe(`another-request-${name}`, async (env, ctx) => {
    shared.set(name, await make(env, ctx));
    return ctx.exports.Office.useShared(name, how);
  });
}
async function settled(promise) {
  await promise;
  return [promise];
}
fromAnotherRequest("calls-a-stub", "greet", async (env, ctx) => [await ctx.exports.Office.clerk()]);
fromAnotherRequest("duplicates-a-stub", "dup", async (env, ctx) => [await ctx.exports.Office.clerk()]);
fromAnotherRequest("calls-a-settled-promise", "greet", (env, ctx) => settled(ctx.exports.Office.clerk()));
fromAnotherRequest("calls-into-a-settled-promise", "greetClerk", (env, ctx) => settled(ctx.exports.Office.staff()));
fromAnotherRequest("reads-from-a-settled-promise", "readClerk", (env, ctx) => settled(ctx.exports.Office.staff()));
fromAnotherRequest("calls-a-waiting-promise", "greet", (env) => [fresh(env.Desk).clerk().wait()]);
fromAnotherRequest("calls-an-object", "echo", (env) => [fresh(env.Desk)]);
fromAnotherRequest("fetches-from-an-object", "fetch", (env) => [fresh(env.Desk)]);
fromAnotherRequest("reads-a-response", "text", () => [new Response("mine")]);
fromAnotherRequest("reads-a-body-stream", "read", () => [new Response("mine").body]);
fromAnotherRequest("uses-ctx", "waitUntil", (env, ctx) => [ctx]);
fromAnotherRequest("aborts-a-controller", "abort", () => [new AbortController()]);
fromAnotherRequest("reads-a-signal", "aborted", () => [new AbortController().signal]);

/** How each method and getter fails on a plain object, grouped by outcome. */
async function onWrongObject(samples) {
  const groups = {};
  for (const [owner, [sample, names]] of Object.entries(samples)) {
    for (const name of names.split(" ")) {
      let level = sample;
      while (!Object.hasOwn(level, name)) level = Object.getPrototypeOf(level);
      const { get, value } = Object.getOwnPropertyDescriptor(level, name);
      const outcome = await attempt(() => (get ?? value).call({}));
      (groups[JSON.stringify(outcome)?.slice(0, 44)] ??= []).push(`${owner}.${name}`);
    }
  }
  return groups;
}

inside("object-methods-on-the-wrong-object", async (storage, ctx, env) => {
  const cursor = storage.sql.exec("SELECT 1");
  const transaction = await storage.transaction(async (given) => given);
  return onWrongObject({
    ctx: [ctx, "waitUntil blockConcurrencyWhile abort"],
    id: [ctx.id, "toString equals"],
    namespace: [env.Desk, "newUniqueId idFromName idFromString get getByName jurisdiction"],
    storage: [storage, "get put list delete deleteAll transaction transactionSync sync getAlarm setAlarm getCurrentBookmark getBookmarkForTime onNextSessionRestoreBookmark"],
    transaction: [transaction, "get deleteAll rollback"],
    kv: [storage.kv, "get put list delete"],
    sql: [storage.sql, "exec databaseSize"],
    cursor: [cursor, "next toArray one raw columnNames rowsRead rowsWritten"],
    rows: [cursor.raw(), "next"],
  });
});

probe("worker-methods-on-the-wrong-object", (env, ctx) =>
  onWrongObject({
    ctx: [ctx, "waitUntil passThroughOnException abort"],
    stub: [fresh(env.Desk), "fetch"],
    rpc: [RpcStub.prototype, "dup"],
    crypto: [crypto, "randomUUID getRandomValues"],
    subtle: [crypto.subtle, "digest timingSafeEqual"],
  }));

probe("env-and-exports-replaced-by-non-objects", () => {
  const seen = {};
  for (const value of [null, undefined, 7, "text", { GREETING: "other" }]) {
    seen[JSON.stringify(value)] = [workers.withEnv(value, () => workers.env.GREETING), workers.withExports(value, () => typeof workers.exports.Office)];
  }
  return seen;
});

probe("result-is-disposed-of-before-it-arrives", async (env) => {
  const call = fresh(env.Desk).clerk();
  call[Symbol.dispose]();
  return attempts({ awaited: async () => (await call).greet(), pipelined: () => call.greet() });
});

for (const method of ["quit", "jam"]) {
  probe(`object-calls-around-${method}`, async (env) => {
    const desk = fresh(env.Desk);
    await desk.echo(1);
    const [cause, queued] = [withFlags(desk[method]()), withFlags(desk.echo(2))];
    return { cause: await cause, queued: await queued };
  });
}
