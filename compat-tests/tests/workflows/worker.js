// Each flow tells the test's witness what it does. Requests are calls: POST { id, method, args }.
import { WorkflowEntrypoint } from "cloudflare:workers";

const spin = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); };

const flows = {
  async steps(step, tell, { count }) {
    const results = [];
    for (let i = 0; i < count; i++) results.push(await step.do("step", async ({ attempt }) => (await tell(`step ${i}`), attempt)));
    return results;
  },
  async large(step, tell, { text }) {
    const late = await step.do("late", { timeout: 500, retries: { limit: 5, delay: 0 } }, async ({ attempt }) => {
      await scheduler.wait(attempt === 1 ? 600 : 300);
      return `${attempt > 1} ${text}`;
    });
    const streamed = await new Response(await step.do("stream", () => new Response(text).body)).text();
    await tell(`got ${late.slice(0, 4)}`);
    await step.waitForEvent("go", { type: "go" });
    return [late, streamed];
  },
  async long(step, tell, { count }) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = await step.do("add", () => sum + 1);
    await tell("counted");
    await step.waitForEvent("go", { type: "go" });
    return sum;
  },
  async sleeps(step, tell, { ms }) {
    await step.do("before", () => tell("before"));
    await step.sleep("nap", ms);
    await step.do("after", () => tell("after"));
  },
  async races(step, tell) {
    const winners = [await Promise.race([step.sleep("slow", 300).then(() => "slow"), step.do("quick", () => "quick")])];
    const chain = async () => (await step.do("first", () => step.do("inner", () => 1)), step.do("second", () => "chain"));
    winners.push(await Promise.race([step.waitForEvent("late", { type: "late" }).then(() => "late"), chain()]));
    await step.sleepUntil("soon", await step.do("time", () => Date.now() + 1000));
    await step.do("raced", () => tell("raced"));
    await step.waitForEvent("go", { type: "go" });
    return winners;
  },
  async worksOutsideSteps(step) {
    const unused = step.waitForEvent("never", { type: "never" });
    await scheduler.wait(3500);
    return Promise.race([unused, step.do("late", () => "done")]);
  },
  async undoes(step, tell) {
    for (const name of ["a", "b"]) await step.do(name, () => name, { rollback: ({ output }) => tell(`undo ${output}`) });
    throw new Error("no");
  },
  async spins(step, tell, { ms, count }) {
    for (let i = 0; i < count; i++) await step.do("spin", { retries: { limit: 1, delay: 0 } }, async () => (await tell("spin"), spin(ms)));
  },
  spinsOutsideSteps: () => spin(Infinity),
};

export class Flow extends WorkflowEntrypoint {
  async run({ payload, instanceId, schedule }, step) {
    const tell = async (what) => void (await (await fetch(this.env.WITNESS, { method: "POST", body: `${instanceId} ${what}` })).text());
    if (schedule) return tell(JSON.stringify(schedule));
    await tell("run");
    return flows[payload.flow](step, tell, payload);
  }
}

export default {
  async fetch(request, env) {
    const { id, method, args } = await request.json();
    const call = async () => (id === undefined ? env.FLOW : await env.FLOW.get(id))[method](...args);
    return Response.json(await call().then((result) => result ?? null, (error) => ({ refused: error.message })));
  },
};
