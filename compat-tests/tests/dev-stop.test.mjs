import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { config, Project, until } from "../lib/project.mjs";

const FILES = {
  "wrangler.json": config(),
  "src/index.ts": `export default {
    async fetch(request) {
      const path = new URL(request.url).pathname;
      console.log("began " + path);
      if (path === "/spin") for (;;);
      await new Promise((resolve) => setTimeout(resolve, path === "/hang" ? 3_600_000 : 300));
      return new Response("finished");
    },
  };`,
};

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  test(`${signal} lets a request under way finish, then exits with 0`, async (t) => {
    const server = await new Project(t, FILES).dev();
    const reply = server.text("/slow");
    await server.waitFor(/began/);
    assert.deepEqual(await server.stop(signal), { code: 0, signal: null });
    assert.equal(await reply, "finished");
  });
}

/** A server with a request under way that will never be answered. */
async function busyServer(t, path) {
  const server = await new Project(t, FILES).dev();
  const cutOff = assert.rejects(server.text(path));
  await server.waitFor(/began/);
  return { server, cutOff };
}

test("a request that never ends does not hold up a stop", async (t) => {
  const { server, cutOff } = await busyServer(t, "/hang");
  assert.deepEqual(await server.stop("SIGINT"), { code: 0, signal: null });
  await cutOff;
});

test("a second Ctrl-C stops it at once, even in an endless loop", async (t) => {
  const { server, cutOff } = await busyServer(t, "/spin");
  server.signal("SIGINT");
  await server.waitFor(/Stopping/);
  await sleep(100); // Any sooner, and it is taken for an echo of the first.
  assert.deepEqual(await server.stop("SIGINT"), { code: 130, signal: null });
  await cutOff;
});

test("one SIGTERM is enough in the end, even in an endless loop", async (t) => {
  const { server, cutOff } = await busyServer(t, "/spin");
  assert.deepEqual(await server.stop(), { code: 0, signal: null });
  await cutOff;
});

test("Ctrl-C during the first build stops it", async (t) => {
  const command = "touch began && exec sleep 600";
  const project = new Project(t, { ...FILES, "wrangler.json": config([], { build: { command } }) });
  const server = project.spawn(["dev", "--port", "0"]);
  await until(() => existsSync(project.path("began")));
  server.signalGroup("SIGINT");
  await server.exited();
  assert.doesNotMatch(server.output, /Ready on|panicked/);
});
