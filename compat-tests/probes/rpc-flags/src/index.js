// Compatibility flags that change calls to objects.
import { DurableObject, env as importedEnv, withEnv } from "cloudflare:workers";
import { attempt, fresh, inside, probe, Runner, sleep, worker } from "../../lib/probe.js";

export default worker;
export class Host extends Runner {}
export class Oven extends DurableObject {
  async bake(given) {
    const signal = given.signal ?? given;
    const early = signal.aborted;
    if (!early) await Promise.race([new Promise((resolve) => signal.addEventListener("abort", resolve)), sleep(1500)]);
    return { early, aborted: signal.aborted, reason: signal.reason };
  }
}

function abortedSoon(reason) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(reason), 100);
  return controller.signal;
}

probe("signal-aborted-before-the-call", (env) => fresh(env.Oven).bake(AbortSignal.abort({ burnt: true })));
probe("signal-aborted-during-the-call", (env) => fresh(env.Oven).bake(abortedSoon(new RangeError("too hot"))));
probe("signal-aborted-without-a-reason", (env) => fresh(env.Oven).bake(abortedSoon()));
probe("signal-of-a-request", (env) => fresh(env.Oven).bake(new Request("http://a/", { signal: abortedSoon("done") })));
probe("signal-outside-rpc", () => attempt(() => structuredClone(AbortSignal.abort())));

inside("cursor-ends-without-a-value", (storage) => {
  const cursor = storage.sql.exec("SELECT 1 WHERE 0");
  return [cursor.next(), cursor.raw().next(), storage.kv.list().next()];
});

probe("env-replaced-by-nothing", () => [null, undefined, 7].map((value) => withEnv(value, () => Object.keys(importedEnv))));
