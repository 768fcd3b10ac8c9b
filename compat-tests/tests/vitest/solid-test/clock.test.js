import { runInDurableObject, SELF } from "cloudflare:test";
import { env } from "cloudflare:workers";
import timers from "node:timers/promises";
import { clock } from "solid:test";
import { describe, expect, it, vi } from "vitest";
import outside from "./outside.js";
import { DAY, happened, HOUR, MINUTE, SECOND, startMs, thing } from "./support.js";
import { alarms, note } from "./worker.js";

async function onAlarm(delayMs, handler, name = "thing") {
  alarms.set(name, handler);
  await thing(name).setAlarm(Date.now() + delayMs);
}

describe("the time", () => {
  it("is the same for Date, performance, Intl, an object's SQLite and D1", async () => {
    await clock.advanceTo(new Date("2100-02-03T04:05:06.789Z"));
    expect([new Date().toISOString(), performance.now()]).toEqual(["2100-02-03T04:05:06.789Z", Date.now()]);
    const year = new Intl.DateTimeFormat("en", { year: "numeric" });
    expect([year.format(), year.formatToParts()[0].value, year.format(0)]).toEqual(["2100", "2100", "1970"]);
    const query = "SELECT CURRENT_TIMESTAMP AS stamp, datetime('now', 'subsec') AS exact";
    const row = { stamp: "2100-02-03 04:05:06", exact: "2100-02-03 04:05:06.789" };
    expect(await runInDurableObject(thing(), (_, { storage }) => storage.sql.exec(query).one())).toEqual(row);
    expect(await env.DB.prepare(query).first()).toEqual(row);
  });

  it("runs on after resume(), from where it stood", async () => {
    await clock.advance("30 days");
    clock.resume();
    await scheduler.wait(5);
    expect(Date.now() - startMs).toBeGreaterThanOrEqual(30 * DAY + 5);
    expect(Date.now() - startMs).toBeLessThan(30 * DAY + MINUTE);
  });

  it("reaches a timer that was set while it ran, and then runs again", async () => {
    clock.resume();
    setTimeout(note, HOUR, "due");
    await clock.advance(HOUR);
    expect(happened()).toHaveLength(1);
    await scheduler.wait(1);
  });

  it("refuses to go back, to take nonsense, or to advance twice at once", async () => {
    await expect(clock.advanceTo(startMs - 1)).rejects.toThrow("cannot go back");
    for (const bad of [-1, NaN, "2 hourz", "2h", "500", undefined]) await expect(clock.advance(bad)).rejects.toThrow(TypeError);
    for (const bad of [new Date(NaN), "2200-01-01"]) await expect(clock.advanceTo(bad)).rejects.toThrow(TypeError);
    await expect(clock.advance(Infinity)).rejects.toThrow("year 9999");
    const first = clock.advance(1);
    await expect(clock.advance(1)).rejects.toThrow("already advancing");
    await first;
    expect(Date.now()).toBe(startMs + 1);
  });
});

describe("timers", () => {
  it("of every kind fire in order, each at its own time", async () => {
    await (await SELF.fetch("http://worker/")).text();
    setTimeout(note, 1000, "timeout");
    const interval = setInterval(note, 2200, "interval");
    scheduler.wait(2000).then(() => note("wait"));
    AbortSignal.timeout(3000).addEventListener("abort", () => note("signal"));
    timers.setTimeout(4000).then(() => note("node"));
    thing().wait(4500).then(() => note("object"));
    await clock.advance(999);
    expect(happened()).toEqual([]);
    await clock.advance(4001);
    clearInterval(interval);
    expect(happened()).toEqual([
      ["timeout", 1000],
      ["wait", 2000],
      ["interval", 2200],
      ["signal", 3000],
      ["node", 4000],
      ["interval", 4400],
      ["object", 4500],
      ["waitUntil", 5000],
    ]);
  });

  it("that never let time pass are refused", async () => {
    const interval = setInterval(() => {}, 0);
    await expect(clock.advance(1)).rejects.toThrow("20000 rounds of events have run with no time passing");
    clearInterval(interval);
    await clock.advance(1);
  });
});

describe("alarms", () => {
  it("repeat as often as they would have", async () => {
    await onAlarm(HOUR, (object) => (note("tick"), object.setAlarm(Date.now() + HOUR)));
    await clock.advance("1 day");
    expect(happened()).toEqual(Array.from({ length: 24 }, (_, index) => ["tick", (index + 1) * HOUR]));
  });

  it("are retried six times, with their back-off", async () => {
    await onAlarm(SECOND, (_, { retryCount }) => (note(retryCount), Promise.reject(new Error("always"))));
    await clock.advance("1 hour");
    const runs = happened();
    expect(runs.map(([retryCount]) => retryCount)).toEqual([0, 1, 2, 3, 4, 5, 6]);
    for (let retry = 1; retry < runs.length; retry++) {
      const share = (runs[retry][1] - runs[retry - 1][1]) / (SECOND << retry);
      expect(share >= 1 && share <= 1.25).toBe(true);
    }
  });

  it("settle, with their commits, calls and imports, before time goes on", async () => {
    await onAlarm(10, async (object) => {
      for (let call = 0; call < 5; call++) await thing(`helper ${call}`).add();
      object.add();
      await thing("helper").note((await import("./late.js")).default);
    });
    await onAlarm(11, () => note("next"), "other");
    await clock.advance(11);
    expect(happened()).toEqual([["imported", 10], ["next", 11]]);
  });

  it("may await a later timer, even in a critical section", async () => {
    await onAlarm(SECOND, ({ ctx }) => ctx.blockConcurrencyWhile(() => scheduler.wait(20 * SECOND).then(() => note("done"))));
    await clock.advance(2 * SECOND);
    expect(happened()).toEqual([]);
    await clock.advance(MINUTE);
    expect(happened()).toEqual([["done", 21 * SECOND]]);
  });

  it("get the network's answer with no time passing, and time out on one that never comes", async () => {
    await onAlarm(SECOND, async () => {
      note(await (await fetch(`${outside}/slow`)).text());
      await fetch(`${outside}/never`, { signal: AbortSignal.timeout(MINUTE) }).catch((error) => note(error.name));
    });
    await clock.advance(HOUR);
    expect(happened()).toEqual([["slow answer", SECOND], ["TimeoutError", SECOND + MINUTE]]);
  });
});

it("an idle object leaves memory after 10 seconds", async () => {
  await thing().remember();
  await clock.advance(10 * SECOND - 1);
  expect(await thing().remember()).toBe(2);
  await clock.advance(10 * SECOND);
  expect(await thing().remember()).toBe(1);
});

it("reminders, delayed sends and effects' retries come due", async () => {
  await runInDurableObject(thing(), ({ mailbox }) => {
    mailbox.setReminder("later", Date.now() + 7 * DAY, "note", ["reminder"]);
    mailbox.send(thing("other"), "note", ["send"], { delayMs: DAY });
    mailbox.effect("failTwice", [], { retry: { delayMs: MINUTE } });
  });
  await clock.advance("30 days");
  expect(happened().map(([what]) => what)).toEqual(["attempt 1", "attempt 2", "attempt 3", "send", "reminder"]);
  expect(Object.fromEntries(happened())).toMatchObject({ "attempt 1": 0, send: DAY, reminder: 7 * DAY });
  expect(happened()[1][1]).toBeGreaterThanOrEqual(MINUTE / 2);
});

describe("bindings", () => {
  it("a queue keeps its batch timeout, delays and retry delays", async () => {
    await env.JOBS.send("retried");
    await env.JOBS.send("delayed", { delaySeconds: 3600 });
    await env.UNREAD.send("has no consumer");
    await clock.advance("30 days");
    expect(happened()).toEqual([["retried 1", 5 * SECOND], ["retried 2", 610 * SECOND], ["delayed 1", HOUR + 5 * SECOND]]);
  });

  it("KV and the cache expire", async () => {
    await env.KV.put("key", "value", { expirationTtl: 120 });
    await caches.default.put("http://cached/", new Response("value", { headers: { "cache-control": "max-age=120" } }));
    const read = async () => [await env.KV.get("key"), await (await caches.default.match("http://cached/"))?.text()];
    await clock.advance(118 * SECOND);
    expect(await read()).toEqual(["value", "value"]);
    await clock.advance(3 * SECOND);
    expect(await read()).toEqual([null, undefined]);
  });

  it("a rate limit's window ends", async () => {
    const isAllowed = async () => (await env.LIMIT.limit({ key: "key" })).success;
    expect([await isAllowed(), await isAllowed()]).toEqual([true, false]);
    await clock.advance("1 minute");
    expect(await isAllowed()).toBe(true);
  });

  it("a Workflow sleeps, and its wait times out", async () => {
    const instance = await env.SLEEPER.create();
    await clock.advance("1 week");
    expect(happened()).toEqual([["woke", 3 * DAY], ["gave up", 3 * DAY + 2 * HOUR]]);
    expect((await instance.status()).status).toBe("complete");
  });
});

describe("Vitest", () => {
  let advancing;

  it("does not time out when the clock passes its timeout", async ({ task }) => {
    advancing = task;
    await clock.advance("1 year");
  });

  it("reports real durations", () => expect(advancing.result.duration).toBeLessThan(MINUTE));

  it.fails("times out while the clock is frozen", () => scheduler.wait(1), 20);

  it("polls while the clock is frozen", async () => {
    let polls = 0;
    await vi.waitFor(() => expect(++polls).toBe(3), { interval: 1, timeout: MINUTE });
  });

  it("has fake timers of its own, which leave the clock alone", async () => {
    await onAlarm(SECOND, () => note("alarm"));
    vi.useFakeTimers();
    setTimeout(note, HOUR, "fake");
    await vi.advanceTimersByTimeAsync(HOUR);
    vi.useRealTimers();
    expect(Date.now()).toBe(startMs);
    await clock.advance(SECOND);
    expect(happened()).toEqual([["fake", HOUR], ["alarm", SECOND]]);
  });
});
