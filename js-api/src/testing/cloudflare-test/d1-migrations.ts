// `applyD1Migrations`. It keeps the same table as `solid-workerd d1 migrations apply`, but reads no files.
import { isObject } from "../../core/conversions.ts";
import { mistypedParameter } from "./errors.ts";

interface Statement {
  bind(name: string): Statement;
  run(): Promise<{ readonly results: readonly { readonly name: string }[] }>;
}

interface Database {
  prepare(sql: string): Statement;
  batch(statements: readonly Statement[]): Promise<unknown>;
}

interface Migration {
  readonly name: string;
  readonly queries: readonly string[];
}

const COLUMNS = "id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL";

function isDatabase(value: unknown): value is Database {
  return isObject(value) && ["prepare", "batch", "exec"].every((method) => method in value);
}

function isMigration(value: Partial<Migration> | null | undefined): boolean {
  return typeof value?.name === "string" && Array.isArray(value.queries) && value.queries.every((query) => typeof query === "string");
}

export async function applyD1Migrations(database: unknown, migrations: unknown, tableName: unknown = "d1_migrations"): Promise<void> {
  if (!isDatabase(database)) throw mistypedParameter("applyD1Migrations", 1, "D1Database");
  if (!Array.isArray(migrations) || !migrations.every(isMigration)) throw mistypedParameter("applyD1Migrations", 2, "D1Migration[]");
  if (typeof tableName !== "string") throw mistypedParameter("applyD1Migrations", 3, "string");
  const table = `"${tableName.replaceAll('"', '""')}"`;
  await database.prepare(`CREATE TABLE IF NOT EXISTS ${table} (${COLUMNS})`).run();
  const { results } = await database.prepare(`SELECT name FROM ${table}`).run();
  const applied = new Set(results.map(({ name }) => name));
  for (const { name, queries } of migrations as Migration[]) {
    if (applied.has(name)) continue;
    const record = database.prepare(`INSERT INTO ${table} (name) VALUES (?)`).bind(name);
    await database.batch([...queries.map((query) => database.prepare(query)), record]);
  }
}
