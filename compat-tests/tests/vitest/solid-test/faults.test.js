import { evictDurableObject } from "cloudflare:test";
import { clock, crash, crashAfterNextCommit, failNextCommit } from "solid:test";
import { describe, expect, it } from "vitest";
import { happened, HOUR, MINUTE, SECOND, startMs, thing } from "./support.js";
import { alarms, note } from "./worker.js";

const CRASHED = { message: "Durable Object reset because a test crashed it.", durableObjectReset: true, retryable: true };
const NOT_STORED = { message: expect.stringContaining("a write was not stored"), durableObjectReset: true, retryable: true };

async function failureOf(call) {
  try {
    return { succeededWith: await call };
  } catch ({ message, durableObjectReset, retryable }) {
    return { message, durableObjectReset, retryable };
  }
}

describe("crash", () => {
  it("loses memory, fails calls under way, breaks the stub and keeps what was acknowledged", async () => {
    const stub = thing();
    await Promise.all([stub.add(), stub.remember()]);
    const waiting = failureOf(stub.wait(HOUR));
    await crash(stub);
    expect(await waiting).toEqual(CRASHED);
    expect(await failureOf(stub.count())).toEqual(CRASHED);
    expect([await thing().count(), await thing().remember()]).toEqual([1, 1]);
  });

  it("loses a write that is not yet durable, and no other object's", async () => {
    await Promise.all([thing().add(), thing("other").add()]);
    const [lost, kept] = [failureOf(thing().addAndSetAlarm(startMs + SECOND)), thing("other").add()];
    await crash(thing());
    expect([await lost, await kept]).toEqual([CRASHED, 2]);
    alarms.set("thing", () => note("alarm"));
    await clock.advance(MINUTE);
    expect([await thing().count(), await thing("other").count(), happened()]).toEqual([1, 2, []]);
  });

  it("keeps the alarm, and runs one that it cut short again", async () => {
    alarms.set("thing", (_, { retryCount }) => (note(retryCount), scheduler.wait(MINUTE)));
    await thing().setAlarm(startMs + HOUR);
    await crash(thing());
    await clock.advance(HOUR);
    await crash(thing());
    await clock.advance(HOUR);
    expect(happened()).toEqual([[0, HOUR], [0, HOUR + 2 * SECOND]]);
  });

  it.each(["in memory", "hibernating"])("closes the sockets of an object that is %s", async (state) => {
    const { webSocket } = await thing().fetch("http://thing/", { headers: { upgrade: "websocket" } });
    webSocket.accept();
    const closed = new Promise((resolve) => webSocket.addEventListener("close", resolve));
    if (state === "hibernating") await evictDurableObject(thing());
    await crash(thing());
    expect((await closed).code).toBe(1006);
  });

  it("takes the object's facets with it", async () => {
    await thing().inFacet("add");
    await thing().inFacet("remember");
    await crash(thing());
    expect([await thing().inFacet("count"), await thing().inFacet("remember")]).toEqual([1, 1]);
  });

  it("takes only an object's stub", () => expect(crash({})).rejects.toThrow("DurableObjectStub"));
});

describe.each([
  ["failNextCommit", failNextCommit, NOT_STORED, 0],
  ["crashAfterNextCommit", crashAfterNextCommit, CRASHED, 1],
])("%s", (_, plan, error, kept) => {
  it("holds back all that follows the write, resets the object, and strikes once", async () => {
    await plan(thing());
    expect(await thing().remember()).toBe(1);
    expect(await failureOf(thing().addBetweenNotes("witness"))).toEqual(error);
    await clock.advance(MINUTE);
    expect(happened()).toEqual([["before", 0]]);
    expect([await thing().remember(), await thing().count(), await thing().add()]).toEqual([1, kept, kept + 1]);
  });

  it("takes the object's next writes with it, and spares the others in its batch", async () => {
    const names = ["left", "thing", "right", "thing"];
    const stubs = names.map((name) => thing(name));
    await Promise.all(stubs.map((stub) => stub.count()));
    await plan(thing());
    const results = await Promise.all(stubs.map((stub) => failureOf(stub.add())));
    expect(results).toEqual([{ succeededWith: 1 }, error, { succeededWith: 1 }, error]);
    expect(await Promise.all(names.map((name) => thing(name).count()))).toEqual([1, kept, 1, kept]);
  });

  it("runs an alarm again only if the commit that ended it was lost", async () => {
    alarms.set("thing", (object) => (note("alarm"), object.add()));
    await thing().setAlarm(startMs + HOUR);
    await plan(thing());
    await clock.advance(2 * HOUR);
    expect([happened().length, await thing().count()]).toEqual([2 - kept, 1]);
  });

  it("leaves the alarm as the write left it", async () => {
    alarms.set("thing", () => note("alarm"));
    await thing().setAlarm(startMs + HOUR);
    await plan(thing());
    expect(await failureOf(thing().addAndSetAlarm(startMs + MINUTE))).toEqual(error);
    await clock.advance(2 * HOUR);
    expect(happened()).toEqual([["alarm", kept ? MINUTE : HOUR]]);
  });
});
