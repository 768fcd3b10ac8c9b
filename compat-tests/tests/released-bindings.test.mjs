// What a released version stored for the mailbox and every binding opens whole, and the work that it left goes on.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { clockAt } from "../lib/clock.mjs";
import { KINDS } from "../lib/database.mjs";
import { deadLetters, listLetters } from "../lib/dead-letters.mjs";
import { Project } from "../lib/project.mjs";
import { Fixture, OPENED_AT, settled } from "../lib/released.mjs";

const fixture = new Fixture("bindings-1");
const MIB = 1024 * 1024;

const storesOf = (name) => ({
  kvKeys: [{ name: `${name}/large` }, { name: `${name}/small`, expiration: Date.parse("2030-01-01") / 1000, metadata: { name } }],
  kv: ["välue", "kv. x 600000"],
  r2: ["small", "eb5c1399a871211c7e7ed732d15e3a8b", { contentType: "text/x-small" }, { name }, "2027-01-01T00"],
  r2Large: `r2. x ${name === "first" ? 9 * MIB : 200_000}`,
  r2Parts: [`part x ${5 * MIB + 4}`, { name }],
  cache: [404, name, "cached"],
  cacheLarge: "cache x 200000",
  d1: [[name === "first" ? 1 : 2, [0, 255]]],
});

const notesOf = (name) => [
  "keyed send", `dead send ${name},7, attempt 1`, `failed send ${name},7, attempt 2`, "send behind it", "delayed send", "new send",
  "effect, attempt 2", "reminder, attempt 1",
  "queued text", "queued bytes", `queued v8 ${name},7`, "queued json, attempt 1", "queued json, attempt 2",
];

async function check(project, flags) {
  const options = { env: clockAt(project, OPENED_AT) };
  const server = await project.serve([fixture.path("shop.bundle"), ...flags], options);
  const call = (path) => server.json(`/call/${path}`);
  const awaited = (path, isSettled) => settled(server, () => call(path), isSettled);
  const outputOf = async (path) => (await awaited(path, ({ status }) => ["complete", "errored"].includes(status))).output;

  assert.equal((await listLetters(project, flags, options)).length, 2);
  await deadLetters(project, ["retry", "--all", ...flags], options);
  for (const name of ["first", "second"]) {
    assert.deepEqual(await call(`stores/${name}`), storesOf(name));
    await call(`resume/${name}`);
    const notes = await awaited(`notes/${name}`, ({ length }) => length >= notesOf(name).length);
    assert.deepEqual(notes.sort(), notesOf(name).sort());
    assert.deepEqual(await awaited(`reminders/${name}`, ({ length }) => length < 2), [["far", "2030-01-01T00:00:00.000Z", [name, "far"]]]);
    for (const waitsFor of ["nothing", "time"]) assert.equal(await outputOf(`flow/${name}-${waitsFor}`), `${name},7 streamed`);
    assert.equal(await outputOf(`flow/${name}-event`), `${name},7 streamed late early`);
  }
  assert.equal(await outputOf("narrow/holder"), "second,7 streamed");
  assert.equal(await outputOf("narrow/queued"), "ran again,7 ran again");
  assert.deepEqual(await awaited("notes/cron", ({ length }) => length > 0), ["2027-01-01T00:20:00.000Z"]);
}

test("a bundle in format 2 runs with its assets and settings", async (t) => {
  const server = await new Project(t).serve([fixture.path("shop.bundle"), "--persist-to", "state"]);
  const [home, missing, moved] = await Promise.all(["/", "/missing", "/old"].map((path) => server.fetch(path, { redirect: "manual" })));
  assert.deepEqual([await home.text(), home.headers.get("x-shop")], ["<h1>Home</h1>\n", "open"]);
  assert.deepEqual([missing.status, await missing.text()], [404, "Not here\n"]);
  assert.deepEqual([moved.status, moved.headers.get("location")], [301, "/"]);
  const settings = await server.json("/call/settings");
  assert.match(settings.pop(), /^[0-9a-f-]{36}$/);
  assert.deepEqual(settings, [{ sizes: [1, 2] }, "hello", { success: true }, "<h1>Home</h1>\n"]);
});

describe("the mailbox and the built-in classes open", { concurrency: true, skip: process.platform !== "linux" }, () => {
  test("from a state folder", async (t) => {
    const project = new Project(t);
    fixture.unpackFolder(project, "state");
    await check(project, ["--persist-to", "state"]);
  });

  for (const kind of KINDS) {
    test(`from ${kind} in schema 1, with a dead node's journal`, async (t) => {
      await check(new Project(t), ["--store", await fixture.loadDatabase(kind), "--persist-to", "state"]);
    });
  }
});
