// The Worker that `import worker` writes, and its wrapper around the original's classes.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { CloudflareApi } from "../lib/cloudflare-api.mjs";
import { until } from "../lib/project.mjs";
import { act, newApp, Original, SECRET, succeed } from "./imported-ids/support.mjs";

const LATER = Date.UTC(2090, 0);

/** A project, and a function that imports these objects of `Legacy` into it. */
async function legacyImport(t, original, names) {
  const [project, api] = [await newApp(t), await CloudflareApi.start(t)];
  api.scripts.set("test", []);
  const objects = api.addClass("test", "Legacy", false);
  for (const name of names) objects.set(await original.act("legacyId", name), { entries: {} });
  const pull = (env) => project.run(["import", "cloudflare", "--only", "Legacy", "--rate-limit", "1000000"], { env: { ...api.env, ...env } });
  return { project, pull };
}

test("the migration Worker", async (suite) => {
  const original = await Original.start(suite);

  await suite.test("exports every kind of value, several pages and an alarm, through cut replies", async (t) => {
    await original.act("legacy", "samples", "samples");
    await original.act("legacy", "large", "fill", 20);
    await original.act("legacy", "only alarm", "alarm", LATER);
    const names = ["samples", "large", "only alarm"];
    const [{ project, pull }, relay] = [await legacyImport(t, original, names), await original.relay(t)];
    let cuts = 2;
    relay.intercept = ({ after }, response) => after && cuts-- > 0 && response.end('{"entries":[],"alarm":null,"do');
    const { code, output } = await pull(relay.env);
    assert.equal(code, 0, output);
    assert.ok(cuts < 0);
    const server = await project.dev([], { env: original.env });
    for (const name of names) assert.deepEqual(await act(server, "legacy", name), await original.act("legacy", name));
  });

  await suite.test("an object that keeps changing is not imported", async (t) => {
    const [{ pull }, relay] = [await legacyImport(t, original, ["large"]), await original.relay(t)];
    relay.intercept = async ({ after }) => void (after && (await original.act("legacy", "large", "put", `${relay.questions.length}`)));
    const { code, output } = await pull(relay.env);
    assert.equal(code, 1);
    assert.match(output, /kept changing/);
  });

  await suite.test("only the secret opens it or the wrapper, and a class without the wrapper is not sent it", async () => {
    const question = { class: "Room", names: [{ name: "a" }] };
    for (const secret of ["", "wrong", SECRET.slice(1), `${SECRET}x`]) assert.equal((await original.post("/ids", question, secret)).status, 401);
    assert.equal((await original.post("/ids", { class: "Other" })).status, 404);
    assert.equal((await original.post("/ids", { class: "Room", ids: Array(1001).fill("") })).status, 400);
    assert.equal(await original.act("forward", "https://solid-workerd-migration.invalid/export"), 401);
    assert.equal((await original.post("/export", { class: "Bare", id: await original.act("bareId") })).status, 501);
    assert.doesNotMatch(original.server.output, /saw the secret/);
  });

  await suite.test("a wrapped class keeps its name and its hibernation handlers", async () => {
    const socket = new WebSocket(original.server.url.replace("http", "ws"));
    await once(socket, "open");
    socket.send("hello");
    assert.equal((await once(socket, "message"))[0].data, "RoomClass heard hello");
    socket.close();
  });

  await suite.test("a held class refuses calls, and puts off its alarms without losing them", async () => {
    assert.equal(await original.act("count", "held"), 1);
    const [id, due] = [await original.act("legacyId", "due"), Date.now() + 1500];
    await original.act("legacy", "due", "alarm", due);
    await original.deploy({ isHeld: true });
    await assert.rejects(original.act("count", "held"), /held for a migration/);
    assert.equal(await original.act("legacy", "due", "put", "lost"), 503);
    const exported = async () => (await original.post("/export", { class: "Legacy", id })).json();
    await until(async () => (await exported()).alarm > due);
    assert.deepEqual((await exported()).entries, []);

    await original.deploy({ secret: "" });
    assert.equal(await original.act("count", "held"), 2);
    assert.ok((await original.act("legacy", "due")).alarm > due);
    for (const secret of ["", "undefined"]) assert.equal((await original.post("/ids", { class: "Room" }, secret)).status, 503);
  });
});

test("`import worker` replaces a changed file only by force", async (t) => {
  const project = await newApp(t);
  await succeed(project, ["import", "worker"]);
  project.write({ "migration-worker/index.js": "mine" });
  assert.match((await project.run(["import", "worker"])).output, /index.js is there already/);
  await succeed(project, ["import", "worker", "--force"]);
});
