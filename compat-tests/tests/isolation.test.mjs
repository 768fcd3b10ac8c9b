// Workers code stays inside its own object. The attempts are in isolation/worker.js.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Project } from "../lib/project.mjs";

function assertAllRefused(outcomes, pattern = /./) {
  assert.ok(outcomes.length > 0);
  for (const outcome of outcomes) assert.match(outcome.error ?? "", pattern, JSON.stringify(outcome));
}

function assertNoOps({ searched, ops }) {
  assert.ok(searched > 1000, `only ${searched} objects were searched`);
  assert.deepEqual(ops, []);
}

test("a Worker cannot reach", async (t) => {
  const file = new Project(t, { "private.js": "export default 'of the host';" }).path("private.js");
  const server = await Project.copyOf(t, join(import.meta.dirname, "isolation")).dev([], { env: { HOST_ONLY: "1" } });
  const attempt = (name) => server.json(`/${name}?${new URLSearchParams({ file })}`);

  await t.test("the runtime's globals", async () => assert.deepEqual(await attempt("globals"), []));
  await t.test("the runtime's modules, or files as modules", async () => assertAllRefused(await attempt("imports"), /No such module/));
  await t.test("a compiler", async () => assertAllRefused(await attempt("code"), /Code generation from strings disallowed/));
  await t.test("the host's environment", async () => assert.deepEqual(await attempt("environment"), {}));

  await t.test("the host's files or programs", async () => {
    assertAllRefused(await attempt("host"));
    assert.equal(existsSync(`${file}.copy`), false);
  });

  await t.test("the ops, by patching built-ins", async () => assertNoOps(await attempt("opsByPatching")));
  await t.test("the ops, through stack traces", async () => assertNoOps(await attempt("opsByStacks")));

  await t.test("another object's storage, through a shared variable", async () => {
    assertAllRefused(await attempt("borrowedStorage"), /on behalf of a different Durable Object/);
  });

  await t.test("another object's storage, by constructing the API's classes", async () => {
    assert.deepEqual(await attempt("forgedClasses"), [{ error: "Illegal constructor" }]);
  });

  await t.test("another object's storage or ports, by changing the runtime's objects", async () => {
    const { suspects, ...gains } = await attempt("renumbering");
    assert.ok(suspects > 0, "the attempt found nothing to change");
    assert.deepEqual(gains, { secrets: [], makers: 0, holdsNeighbour: false });
  });
});
