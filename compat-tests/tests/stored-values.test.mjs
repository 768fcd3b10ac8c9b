// Stored values have workerd's bytes. workerd.json is the `_cf_KV` table that Wrangler wrote for worker.js's /put.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { config, Project } from "../lib/project.mjs";

const FOLDER = join(import.meta.dirname, "stored-values");
const WORKERD = JSON.parse(readFileSync(join(FOLDER, "workerd.json"), "utf8"));

/** A stopped project whose object has stored every value, and a way into its file. */
async function storeValues(t) {
  const project = new Project(t, { "wrangler.json": config(["Store"], { main: join(FOLDER, "worker.js") }) });
  const server = await project.dev();
  await server.json("/put");
  await server.json("/makeRoom");
  await server.stop();
  const [file] = globSync(project.path(".solid-workerd/**/do/*/*.sqlite"));
  const withDatabase = (use) => {
    const database = new DatabaseSync(file);
    try {
      return use(database);
    } finally {
      database.close();
    }
  };
  const replace = (rows) =>
    withDatabase((database) => {
      const insert = database.prepare("INSERT OR REPLACE INTO _cf_KV VALUES (?, unhex(?))");
      database.exec("BEGIN");
      for (const [key, hex] of rows) insert.run(key, hex);
      database.exec("COMMIT");
    });
  return { project, withDatabase, replace };
}

test("samples are stored as the bytes that workerd stores", async (t) => {
  const { withDatabase } = await storeValues(t);
  const rows = withDatabase((database) => database.prepare("SELECT key, lower(hex(value)) AS hex FROM _cf_KV").all());
  assert.equal(rows.length, Object.keys(WORKERD).length);
  // V8 picks between equivalent encodings by an array's or string's history, which seeded values vary.
  for (const { key, hex } of rows) if (!key.startsWith("seed")) assert.equal(hex, WORKERD[key], key);
});

test("what workerd stored is read back as the same values", async (t) => {
  const { project, replace } = await storeValues(t);
  replace(Object.entries(WORKERD));
  const { stored, fresh } = await (await project.dev()).json("/read");
  assert.deepEqual(stored, fresh);
});

test("a stored value that is cut short is refused", async (t) => {
  const { project, replace } = await storeValues(t);
  const samples = Object.entries(WORKERD).filter(([key]) => !key.startsWith("seed"));
  const cuts = samples.flatMap(([key, hex]) =>
    Array.from({ length: hex.length / 2 }, (_, length) => [`${key} ${length}`, hex.slice(0, length * 2)]),
  );
  replace(cuts);
  const body = JSON.stringify(cuts.map(([key]) => key));
  const counts = await (await project.dev()).json("/survey", { method: "POST", body });
  assert.deepEqual(counts, { readable: 0, refused: cuts.length });
});
