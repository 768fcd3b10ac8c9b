// A project with objects to look into, and the `objects` command on it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { config } from "./project.mjs";

export const ROOMS = {
  "wrangler.json": config(["Room"], { main: "worker.js" }),
  "worker.js": readFileSync(join(import.meta.dirname, "../tests/objects/worker.js")),
};

export const callRoom = (server, ...call) => server.json("/", { method: "POST", body: JSON.stringify(call) });

/** `flags` say which server. */
export function objectsCommand(project, flags = []) {
  async function run(args, expectedCode) {
    const { code, output } = await project.run(["objects", ...args, ...flags]);
    assert.equal(code, expectedCode, output);
    return output;
  }
  const json = async (...args) => JSON.parse(await run([...args, "--json"], 0));
  return {
    json,
    text: (...args) => run(args, 0),
    fails: async (pattern, ...args) => assert.match(await run(args, 1), pattern),
    rows: async (name, sql, ...args) => (await json("sql", "Room", name, sql, ...args)).rows,
    names: async (...args) => (await json("list", "Room", ...args)).objects.map(({ name }) => name).sort(),
    reasons: async (name) => (await json("show", "Room", name)).awake?.map(({ reason }) => reason),
  };
}
