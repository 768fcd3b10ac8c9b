import { env, introspectWorkflow, introspectWorkflowInstance, reset } from "cloudflare:test";
import { NonRetryableError } from "cloudflare:workflows";
import { expect, it, onTestFinished } from "vitest";
import { ON_CLOUDFLARE, shared } from "./src/index.js";

const SLOW_RETRIES = { retries: { limit: 3, delay: "1 hour" } };
const messageOf = (promise) => promise.catch(({ message }) => message);

function create(script, id = crypto.randomUUID()) {
  shared.scripts.set(id, script);
  return env.SCRIPTED.create({ id, params: id });
}

async function start(script, modify = () => {}, id = crypto.randomUUID()) {
  const introspector = await introspectWorkflowInstance(env.SCRIPTED, id);
  onTestFinished(introspector.dispose);
  await introspector.modify(modify);
  return { id, introspector, instance: await create(script, id) };
}

async function outputOf({ introspector }) {
  await introspector.waitForStatus("complete");
  return introspector.getOutput();
}

it("mocked results replace the steps that they name", async () => {
  const script = async (step) => [
    await step.do("a", async () => "real"),
    await step.do("a", async () => "real"),
    await new Response(await step.do("stream", async () => "real")).text(),
  ];
  const run = await start(script, async (m) => {
    await m.mockStepResult({ name: "a", index: 2 }, { mocked: true });
    await m.mockStepResult({ name: "stream" }, new Blob(["streamed"]).stream());
    expect(await messageOf(m.mockStepResult({ name: "a", index: 2 }, 1))).toBe("[WorkflowIntrospector] Trying to mock step 'a' multiple times!");
    expect(await messageOf(m.forceStepTimeout({ name: "stream" }))).toContain("Trying to force timeout on step 'stream' after mocking its result!");
  });
  expect(await run.introspector.waitForStepResult({ name: "a" })).toBe("real");
  expect(await outputOf(run)).toEqual(["real", { mocked: true }, "streamed"]);
  expect(await run.introspector.waitForStepResult({ name: "a", index: 2 })).toEqual({ mocked: true });
  expect(await new Response(await run.introspector.waitForStepResult({ name: "stream" })).text()).toBe("streamed");
});

it.skipIf(ON_CLOUDFLARE)("a falsy result is mocked too", async () => {
  expect(await outputOf(await start((step) => step.do("a", async () => "real"), (m) => m.mockStepResult({ name: "a" }, 0)))).toBe(0);
});

it("errors and timeouts take the first attempts in turn, without the delays", async () => {
  const script = (step) => step.do("a", SLOW_RETRIES, async ({ attempt, config }) => [attempt, config.retries.delay]);
  const run = await start(script, async (m) => {
    await m.disableRetryDelays([{ name: "a" }]);
    await m.mockStepError({ name: "a" }, new Error("flaky"), 2);
    await m.forceStepTimeout({ name: "a" }, 1);
  });
  expect(await outputOf(run)).toEqual([4, "1 hour"]);
});

it("a lasting error fails the instance, and other ends are then refused", async () => {
  const { id, introspector } = await start((step) => step.do("a", SLOW_RETRIES, async () => 1), async (m) => {
    await m.disableRetryDelays();
    await m.mockStepError({ name: "a" }, new RangeError("always"));
  });
  expect(await messageOf(introspector.waitForStatus("complete"))).toContain(`${id} has reached status 'errored'. This is a finite status`);
  expect(await introspector.getError()).toEqual({ name: "RangeError", message: "always" });
  expect(await messageOf(introspector.getOutput())).toBe(
    'Cannot retrieve output: Workflow instance is in status "errored" but must be "complete" to have an output available',
  );
  await expect(introspector.waitForStepResult({ name: "a" })).rejects.toBeDefined();
});

it("a NonRetryableError ends a step at once, and a forced timeout says so", async () => {
  const script = async (step) => [
    await step.do("a", SLOW_RETRIES, async () => 1).catch(() => "gave up"),
    await messageOf(step.do("b", { retries: { limit: 0, delay: 0 } }, async () => 1)),
  ];
  const run = await start(script, async (m) => {
    await m.mockStepError({ name: "a" }, new NonRetryableError("no"));
    await m.forceStepTimeout({ name: "b" });
  });
  expect(await outputOf(run)).toEqual(["gave up", expect.stringContaining("Execution timed out after 0ms")]);
});

it("only the named sleeps are disabled", async () => {
  const script = async (step) => {
    await step.sleep("nap", "1 day");
    await step.sleepUntil("night", Date.now() + 86_400_000);
    return Promise.race([step.sleep("nap", "1 day"), step.sleep("short", 20).then(() => "short")]);
  };
  expect(await outputOf(await start(script, (m) => m.disableSleeps([{ name: "nap" }, { name: "night" }])))).toBe("short");
});

it("events are mocked or timed out, also after a restart", async () => {
  const script = async (step) => [
    (await step.waitForEvent("first", { type: "go" })).payload,
    await messageOf(step.waitForEvent("second", { type: "other", timeout: "1 hour" })),
  ];
  const run = await start(script, async (m) => {
    await m.mockEvent({ type: "go", payload: { n: 1 } });
    await m.forceEventTimeout({ name: "second" });
  });
  const output = [{ n: 1 }, expect.stringContaining("Execution timed out after 3600000ms")];
  expect(await outputOf(run)).toEqual(output);
  await run.instance.restart();
  expect(await outputOf(run)).toEqual(output);
});

it("a test can wait for a pause and a termination, and disposing frees the id and drops the mocks", async () => {
  const { id, introspector, instance } = await start((step) => step.sleep("a", "1 day"), (m) => m.mockStepResult({ name: "b" }, "mocked"));
  await introspector.waitForStatus("running");
  await instance.pause();
  await introspector.waitForStatus("paused");
  await instance.terminate();
  await introspector.waitForStatus("terminated");
  await introspector[Symbol.asyncDispose]();
  expect(await outputOf(await start((step) => step.do("b", async () => "real"), undefined, id))).toBe("real");
});

it("introspectWorkflow modifies and lists the instances that are created while it lasts", async () => {
  const script = async (step) => (await step.sleep("a", "1 day")) ?? step.do("b", async () => "real");
  const all = await introspectWorkflow(env.SCRIPTED);
  expect(await messageOf(introspectWorkflow(env.SCRIPTED))).toBe('Workflow "scripted" already has an active introspection session.');
  await all.modifyAll((m) => m.disableSleeps());
  await create(script);
  await all.modifyAll((m) => m.mockStepResult({ name: "b" }, "mocked"));
  await create(script);
  expect(await Promise.all((await all.get()).map((introspector) => outputOf({ introspector })))).toEqual(["real", "mocked"]);
  await all.dispose();
  await expect(all.get()).rejects.toThrow("does not have an active introspection session");
  expect(await outputOf(await start((step) => step.do("b", async () => "real")))).toBe("real");
});

it.skipIf(ON_CLOUDFLARE)("reset deletes instances, running or not", async () => {
  const { id, introspector } = await start(async (step) => (await step.do("a", async () => {})) ?? step.sleep("b", "1 day"));
  await introspector.waitForStepResult({ name: "a" });
  await reset();
  await expect(env.SCRIPTED.get(id)).rejects.toThrow("instance.not_found");
});
