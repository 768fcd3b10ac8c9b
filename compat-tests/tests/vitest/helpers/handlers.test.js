import * as helpers from "cloudflare:test";
import { env, waitUntil } from "cloudflare:workers";
import { describe, expect, it, vi } from "vitest";
import Worker, { ON_CLOUDFLARE, shared } from "./src/index.js";

const { applyD1Migrations, createExecutionContext, createMessageBatch, createPagesEventContext, createScheduledController } = helpers;
const { getQueueResult, SELF, waitOnExecutionContext } = helpers;

const textOf = async (response) => (await response).text();
const messagesOf = (...ids) => ids.map((id) => ({ id, timestamp: new Date(5), attempts: 1, body: new Map([[id, 1]]) }));

describe("SELF", () => {
  it("reaches the Worker and not its assets, with or without `this`", async () => {
    const { fetch } = SELF;
    expect(await textOf(fetch("http://a/asset.txt"))).toBe("worker /asset.txt");
    expect(await textOf(env.ASSETS.fetch("http://a/asset.txt"))).toBe("from the folder\n");
  });

  it.skipIf(ON_CLOUDFLARE)("takes RPC calls", async () => expect(await SELF.add(1, 2)).toBe(3));

  it("takes crons and messages", async () => {
    expect(await SELF.scheduled({ cron: "1 2 * * *" })).toMatchObject({ outcome: "ok" });
    expect(shared.seen).toContain("1 2 * * *");
    expect(await SELF.queue("q", messagesOf("a", "b"))).toMatchObject({ outcome: "ok", explicitAcks: ["a"] });
  });

  it("may wait for a promise that the test settles", async () => {
    shared.held = Promise.withResolvers();
    setTimeout(() => shared.held.resolve("released"), 700);
    expect(await textOf(SELF.fetch("http://a/held"))).toBe("released");
  });

  it("goes on with `waitUntil` work after the response", async () => {
    await textOf(SELF.fetch("http://a/later"));
    await expect.poll(() => env.KV.get("later"), { timeout: 30_000 }).toBe("written");
  });
});

describe("an execution context", () => {
  it("collects a handler's work, and work that that adds", async () => {
    await env.KV.delete("later");
    const [ctx, order] = [createExecutionContext(), []];
    new Worker(ctx, env).fetch(new Request("http://a/later"));
    ctx.waitUntil(scheduler.wait(1).then(() => ctx.waitUntil(scheduler.wait(20).then(() => order.push("added")))));
    await waitOnExecutionContext(ctx);
    expect([await env.KV.get("later"), order, await ctx.exports.default.add(1, 1)]).toEqual(["written", ["added"], 2]);
  });

  it("throws one failure as it is, and several together", async () => {
    const [ctx, errors] = [createExecutionContext(), [new Error("a"), new Error("b")]];
    ctx.waitUntil(Promise.reject(errors[0]));
    await expect(waitOnExecutionContext(ctx)).rejects.toBe(errors[0]);
    for (const error of errors) ctx.waitUntil(Promise.reject(error));
    await expect(waitOnExecutionContext(ctx)).rejects.toMatchObject({ name: "AggregateError", errors });
    await expect(waitOnExecutionContext({})).rejects.toThrow("You must call 'createExecutionContext()' or 'createPagesEventContext()' to get an");
  });

  it("of Pages passes a request on, although its body was read", async () => {
    const request = new Request("http://a/b/c", { method: "POST", body: "sent" });
    const ctx = createPagesEventContext({ request, params: { id: "1" }, next: async (next) => `${next.url} ${await next.text()}` });
    expect([await ctx.request.text(), await ctx.next(), await ctx.next("d")]).toEqual(["sent", "http://a/b/c sent", "http://a/b/d "]);
    expect([ctx.functionPath, ctx.params, ctx.data, ctx.env.KV]).toEqual(["", { id: "1" }, {}, env.KV]);
    ctx.waitUntil(Promise.reject(new Error("late")));
    await expect(waitOnExecutionContext(ctx)).rejects.toThrow("late");
    expect(() => createPagesEventContext({ request, data: null })).toThrow("Incorrect type for the 'data' field on 'EventContextInit'");
  });
});

it("a scheduled controller has what it was given", () => {
  const controller = createScheduledController({ cron: "* * * * *", scheduledTime: new Date(1000) });
  expect([controller.cron, controller.scheduledTime, controller.noRetry(), createScheduledController().cron]).toEqual(["* * * * *", 1000, undefined, ""]);
});

describe("a message batch", () => {
  it("has copies of its messages", () => {
    const given = messagesOf("a");
    const { queue, messages, metadata } = createMessageBatch("q", given);
    expect([queue, messages[0], metadata.metrics.backlogCount]).toMatchObject(["q", given[0], 0]);
    expect(messages[0].body).not.toBe(given[0].body);
    expect(() => createMessageBatch("q", [{ id: "a", timestamp: 0 }])).toThrow("Incorrect type for the 'attempts' field");
  });

  it("keeps the first verdict on each message, and warns of a later one", async () => {
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    const [batch, ctx] = [createMessageBatch("q", messagesOf("a", "b", "c")), createExecutionContext()];
    const [a, b, c] = batch.messages;
    a.ack();
    a.retry();
    b.retry({ delaySeconds: 5 });
    ctx.waitUntil(scheduler.wait(1).then(() => [batch.retryAll(), batch.ackAll(), c.retry(), c.ack()]));
    const result = { outcome: "ok", ackAll: false, retryBatch: { retry: true }, explicitAcks: ["a"], retryMessages: [{ msgId: "b" }] };
    expect(await getQueueResult(batch, ctx)).toStrictEqual(result);
    const calls = ["retry() on message a after ack()", "ackAll() after retryAll()", "ack() on message c after retryAll()"];
    expect(warn.mock.calls).toEqual(calls.map((text) => [expect.stringContaining(text)]));
    warn.mockRestore();
  });
});

it("applyD1Migrations applies each migration once, and whole or not at all", async () => {
  const first = { name: "1.sql", queries: ["CREATE TABLE notes (text)", "INSERT INTO notes VALUES ('a')"] };
  const broken = { name: "2.sql", queries: ["INSERT INTO notes VALUES ('b')", "NOT SQL"] };
  await applyD1Migrations(env.DB, [first], 'my "table"');
  await expect(applyD1Migrations(env.DB, [first, broken], 'my "table"')).rejects.toThrow("syntax error");
  expect(await env.DB.prepare(`SELECT text, name FROM notes, "my ""table"""`).raw()).toEqual([["a", "1.sql"]]);
  await expect(applyD1Migrations(env.DB, [{ name: "3.sql" }])).rejects.toThrow("parameter 2 is not of type 'D1Migration[]'.");
});

it("adminSecretsStore refuses what is no such binding", () => {
  expect(() => helpers.adminSecretsStore({})).toThrow("parameter 1 is not a secrets store binding.");
});

it("a test can use `waitUntil` and both ends of a socket", async () => {
  const [near, far] = Object.values(new WebSocketPair());
  near.accept();
  far.accept();
  waitUntil(scheduler.wait(1).then(() => near.send("hello")));
  expect((await new Promise((resolve) => far.addEventListener("message", resolve))).data).toBe("hello");
  near.close();
});

it.skipIf(ON_CLOUDFLARE)("a BroadcastChannel reaches the others of its name", async () => {
  const [sender, ...others] = ["a", "a", "b"].map((name) => new BroadcastChannel(name));
  const heard = [];
  for (const channel of [sender, ...others]) channel.onmessage = ({ data }) => heard.push([channel.name, data]);
  sender.postMessage({ n: 1 });
  await vi.waitFor(() => expect(heard).toEqual([["a", { n: 1 }]]));
});
