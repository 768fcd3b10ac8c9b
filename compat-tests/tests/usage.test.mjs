// Counts, series and the live feed.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Cluster } from "../lib/cluster.mjs";
import { inspectorOf } from "../lib/inspector.mjs";
import { objectsCommand } from "../lib/objects.mjs";
import { until } from "../lib/project.mjs";
import { runawayProject } from "../lib/runaways.mjs";

const countsOf = (usage, name) => usage.busiest.find((object) => object.name === name).counts;
const lines = ({ events }) => events.map(({ kind, text }) => `${kind} ${text.split("\n")[0]}`.trim());

test("counts outlive eviction, and add up to those of the class and the series", async (t) => {
  const project = runawayProject(t);
  const [server, objects] = [await project.serve(), objectsCommand(project)];
  await server.json("/Thing/a/rows/10");
  await objects.json("evict", "Thing", "a");
  await server.json("/Thing/a/complain");
  await server.json("/Thing/a/abort");
  await server.json("/Thing/b/loop/3");
  await server.waitFor(/loop over/);
  await server.json("/Other/busy/burn/30000000");
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/Other/chat/fetch`);
  await once(socket, "open");
  socket.send("hello");
  await once(socket, "message");
  socket.close();

  const usage = await objects.json("usage");
  const { calls, commits, errors, resets, rowsRead, rowsWritten } = countsOf(usage, "a");
  assert.deepEqual({ calls, commits, errors, resets }, { calls: 3, commits: 1, errors: 2, resets: 1 });
  assert.ok(rowsRead >= 10 && rowsRead < 20 && rowsWritten >= 10 && rowsWritten < 20, `${rowsRead} and ${rowsWritten} rows`);
  assert.equal(countsOf(usage, "b").alarms, 3);
  assert.equal(countsOf(usage, "chat").socketMessages, 1);
  assert.ok(countsOf(usage, "busy").cpuUs > 5_000);
  assert.equal(usage.classes.find((it) => it.class === "Thing").counts.calls, 4);
  assert.deepEqual([usage.total.calls, usage.series.points.reduce((sum, point) => sum + point.calls, 0)], [6, 6]);
  assert.match(await objects.text("usage"), /^Thing +b +1 +3 /m);
});

test("the feed tells one object's story once, without query strings", async (t) => {
  const server = await runawayProject(t).dev();
  const { call } = await inspectorOf(server);
  const target = { class: "Thing", name: "a" };
  await until(async () => {
    await server.json("/Thing/a/note/early");
    return lines(await call("feed")).includes("log noted early");
  });
  const { cursor } = await call("object-feed", target);
  await server.json("/Thing/b/note/other");
  await server.text("/Thing/a/fetch?token=secret");
  await server.json("/Thing/a/complain");
  await server.json("/Thing/a/loop/1");
  await server.waitFor(/loop over/);
  await call("pause", target);

  const feed = await call("object-feed", { ...target, cursor });
  const story = ["call GET /Thing/a/fetch", "call complain()", "log about to fail", "error Uncaught Error: it failed", "call loop()"];
  const told = lines(feed).filter((line) => !/^(commit|start|evict|reset)/.test(line));
  assert.deepEqual(told, [...story, "alarm", "log loop over", "pause an operator asked for it"]);
  assert.match(feed.events.find(({ kind }) => kind === "error").text, /src\/index\.ts:\d+/);
  assert.equal(feed.missed, false);
  assert.deepEqual((await call("object-feed", { ...target, cursor: feed.cursor })).events, []);
  assert.equal((await call("object-usage", target)).paused.byBudget, false);
});

test("a cluster's counts and feed are those of all its nodes", async (t) => {
  const token = "0123456789abcdef-0123456789abcdef";
  const cluster = await Cluster.create(t, runawayProject(t));
  const [first] = await Promise.all([cluster.start("a", ["--ui-port", "0"], { env: { SOLID_WORKERD_UI_TOKEN: token } }), cluster.start("b")]);
  const { call } = await inspectorOf(first, token);
  const owners = new Set();
  await until(async () => owners.add(await first.json(`/Other/${crypto.randomUUID()}/node`)).has("a") && owners.has("b"));
  const { cursor } = await until(async () => {
    const feed = await call("feed");
    return feed.cursor.split(",").length === 2 && feed;
  });

  const names = Array.from({ length: 30 }, (_, number) => `n${number}`);
  for (const name of names) assert.equal(await first.json(`/Thing/${name}/note/hi`), null);
  const { events } = await call("feed", { cursor });
  assert.deepEqual(events.filter(({ kind }) => kind === "log").map(({ name }) => name).sort(), names.sort());
  assert.equal((await call("usage")).classes.find((it) => it.class === "Thing").counts.calls, 30);
});
