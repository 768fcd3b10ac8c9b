import assert from "node:assert/strict";
import { test } from "node:test";
import { freePort } from "../lib/ports.mjs";
import { config, Project, until } from "../lib/project.mjs";

const FILES = {
  "wrangler.json": config(["Room"], { vars: { COLOUR: "teal" }, kv_namespaces: [], compatibilty_flags: [] }),
  ".dev.vars": "TOKEN=from-a-file",
  "src/room.ts": `import { DurableObject } from "cloudflare:workers";
type Unused = { lines: "that the bundle drops" };
export class Room extends DurableObject {
  enter(): void {
    throw new RangeError("the room is full");
  }
}`,
  "src/index.ts": `export { Room } from "./room";
export default {
  async fetch(request: Request, env): Promise<Response> {
    const path: string = new URL(request.url).pathname;
    if (path === "/throw") throw new TypeError("out of cheese");
    if (path === "/room") await env.Room.getByName("a").enter();
    for (const level of ["debug", "log", "warn", "error"]) console[level]("said at", level, { n: 1 });
    return new Response("made", { status: 201 });
  },
};`,
};

test("start-up shows warnings and bindings, and hides secrets", async (t) => {
  const server = await new Project(t, FILES).dev(["--var", "KEY:from-a-flag"]);
  await server.waitFor(/compatibilty_flags[^]*compatibility_flags/);
  assert.match(server.output, /env\.Room +Durable Object +Room\n/);
  assert.match(server.output, /env\.COLOUR +Variable +"teal"\n/);
  assert.match(server.output, /env\.TOKEN +Variable +\(hidden\)\n/);
  assert.doesNotMatch(server.output, /from-a-file|from-a-flag/);
});

test("each request gets a line, without its query, and console output is shown", async (t) => {
  const server = await new Project(t, FILES).dev();
  await server.text("/things?key=private", { method: "PUT" });
  await server.waitFor(/^PUT \/things 201 Created \(\d+ms\)$/m);
  for (const level of ["log", "warn", "error"]) await server.waitFor(new RegExp(`said at ${level} \\{ n: 1 \\}`));
  assert.doesNotMatch(server.output, /private/);
});

test("stack traces point at the TypeScript source", async (t) => {
  const server = await new Project(t, FILES).dev();
  const response = await server.fetch("/throw");
  assert.equal(response.status, 500);
  assert.match(await response.text(), /out of cheese[^]*src\/index\.ts:5:34/);
  await server.waitFor(/TypeError: out of cheese\n.*src\/index\.ts:5:34/);

  assert.equal((await server.fetch("/room")).status, 500);
  await server.waitFor(/RangeError: the room is full\n.*src\/room\.ts:5:11/);
});

test("a closed standard output does not stop the server", async (t) => {
  const server = await new Project(t, FILES).dev();
  server.child.stdout.destroy();
  server.child.stderr.destroy();
  for (let i = 0; i < 3; i++) assert.equal(await server.text(), "made");
  assert.equal((await server.fetch("/throw")).status, 500);
  assert.deepEqual(await server.stop(), { code: 0, signal: null });
});

test("--log-level warn leaves only warnings and errors", async (t) => {
  const port = await freePort();
  const server = new Project(t, FILES).spawn(["dev", "--port", String(port), "--log-level", "warn"]);
  await until(() => fetch(`http://127.0.0.1:${port}`).catch(() => server.status));
  await server.stop();
  assert.match(server.output, /said at warn[^]*said at error/);
  assert.doesNotMatch(server.output, /said at (log|debug)|Ready on|GET \/|env\.Room/);
});
