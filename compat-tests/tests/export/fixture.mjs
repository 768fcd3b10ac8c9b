// A project with every kind of storage, whose Worker runs the steps of worker.js, and what the tests ask of an export.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { config, Project } from "../../lib/project.mjs";

export const BINDINGS = {
  durable_objects: { bindings: [{ name: "NOTES", class_name: "Note" }] },
  kv_namespaces: [{ binding: "KV", id: "settings" }, { binding: "ODD", id: "../../odd" }],
  d1_databases: [{ binding: "DB", database_name: "db", database_id: "db-1" }],
  r2_buckets: [{ binding: "FILES", bucket_name: "files" }],
  queues: { producers: [{ binding: "JOBS", queue: "jobs" }] },
  workflows: [{ binding: "FLOW", name: "flow", class_name: "Flow" }],
};

export const configWith = (changes) => config(["Note"], { main: "worker.js", ...BINDINGS, ...changes });

export function newProject(t, changes = {}) {
  return new Project(t, { "wrangler.json": configWith(changes), "worker.js": readFileSync(join(import.meta.dirname, "worker.js")) });
}

export const step = (server, name, ...args) => server.json(`/${name}`, { method: "POST", body: JSON.stringify(args) });

/** Runs a command that must succeed. */
export async function run(project, args, options) {
  const { code, output } = await project.run(args, options);
  assert.equal(code, 0, output);
  return output;
}

/** Lines of progress may come before it. */
export async function reportOf(project, args) {
  const output = await run(project, [...args, "--json"]);
  return JSON.parse(output.slice(output.indexOf("{"), output.lastIndexOf("}") + 1));
}

export async function refusal(project, args, options) {
  const { code, output } = await project.run(args, options);
  assert.equal(code, 1, output);
  return output;
}

export function pathsIn(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => [join(entry.parentPath, entry.name), entry]);
}

/** Each file's hash by its path. For a database that is the hash of its rows. */
export function contentsOf(folder) {
  const files = pathsIn(folder).filter(([, entry]) => entry.isFile());
  const hashOf = (path) => createHash("sha256").update(path.endsWith(".sqlite") ? rowsOf(path) : readFileSync(path)).digest("hex");
  return Object.fromEntries(files.map(([path]) => [relative(folder, path), hashOf(path)]));
}

function rowsOf(path) {
  const database = new DatabaseSync(path, { readOnly: true, readBigInts: true });
  const tables = database.prepare("SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY name").all();
  const text = (row) => JSON.stringify(row, (_, cell) => (typeof cell === "bigint" ? String(cell) : cell));
  const rows = tables.map(({ name, sql }) => [sql, ...database.prepare(`SELECT * FROM "${name}"`).all().map(text).toSorted()]);
  database.close();
  return rows.flat().join("\n");
}
