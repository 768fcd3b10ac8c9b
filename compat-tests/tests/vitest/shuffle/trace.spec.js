// Records who came when. It imports the Worker late and a module midway, which take as long as they take.
import { env } from "cloudflare:workers";
import { expect, vi } from "vitest";
import { inManyOrders, upTo } from "./support.js";

inManyOrders("trace", async (name, task) => {
  const [log, since] = [() => env.LOG.getByName(name), Date.now()];
  const calls = upTo(4).flatMap((entry) => [
    log().appendWithTime(`call ${entry}`, since),
    env.LOG.get(env.LOG.newUniqueId()).reportByAlarm(`alarm ${entry}`, name, since + 10),
  ]);
  await import("./worker.js");
  await Promise.all(calls);
  await vi.waitFor(async () => expect(await log().entries()).toHaveLength(8), { interval: 5 });
  task.meta.trace = [...(await log().entries()), await env.KV.get("last"), Date.now() - since].join();
});
