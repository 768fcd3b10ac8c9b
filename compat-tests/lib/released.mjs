// A folder of what a released version stored: how it is saved, once, and how tests get it back.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { DatabaseServer } from "./database.mjs";
import { until } from "./wait.mjs";

/** The dates of the servers that write and that open. By the second, all that waited is due and nothing has expired. */
export const WRITTEN_AT = "2027-01-01T00:00:05Z";
export const OPENED_AT = "2027-01-01T00:50:05Z";

const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 };

export const newDatabase = async (kind) => (await DatabaseServer.shared(kind)).newDatabase();

/** What `ask()` gives once the work that was left waiting in `server` has made it so. */
export async function settled(server, ask, isSettled) {
  let last;
  await until(async () => isSettled((last = await ask())), { what: () => `a change to ${JSON.stringify(last)}\n${server.output}` });
  return last;
}

/** The statements that make the tables which `database` has, from the source of the release that is checked out. */
async function schemaOf(database) {
  const source = (name) => readFileSync(join(import.meta.dirname, "../../runtime/database/src", database.kind, name), "utf8");
  const statements = source("schema.sql").split(";\n").filter((statement) => statement.trim());
  const [{ version }] = await database.query("SELECT version FROM solid_documents WHERE name = 'schema'");
  return Number(version) === 1 ? statements : [...statements, ...source("sql.rs").match(/CREATE TABLE[^"]+solid_imports[^"]+/)];
}

export class Fixture {
  constructor(name) {
    this.folder = join(import.meta.dirname, "../tests/fixtures", name);
  }

  path(name) {
    return join(this.folder, name);
  }

  saveFolder(project, name) {
    this.#save(`${name}.tar`, execFileSync("tar", ["-c", "--numeric-owner", "--exclude=socket", name], { cwd: project.folder, maxBuffer: Infinity }));
  }

  unpackFolder(project, name) {
    execFileSync("tar", ["-x"], { cwd: project.folder, input: this.#read(`${name}.tar`) });
  }

  /** As a list of statements. */
  async saveDatabase(database) {
    // Leases go by the database's clock, and must be over on whatever date this is loaded.
    await database.query("UPDATE solid_nodes SET joined_us = 1000000, expires_us = 2000000");
    const statements = await schemaOf(database);
    const hex = (bytes) => (database.kind === "mysql" ? `x'${bytes.toString("hex")}'` : `'\\x${bytes.toString("hex")}'`);
    for (const [, table] of statements.join().matchAll(/CREATE TABLE (?:IF NOT EXISTS )?(\w+)/g)) {
      for (const { has_alarm: _generated, ...row } of await database.query(`SELECT * FROM ${table}`)) {
        const cells = Object.values(row).map((cell) => (Buffer.isBuffer(cell) ? hex(cell) : String(cell)));
        statements.push(`INSERT INTO ${table} (${Object.keys(row)}) VALUES (${cells})`);
      }
    }
    this.#save(`${database.kind}.json`, JSON.stringify(statements));
  }

  /** Returns the URL of a new database that holds it. */
  async loadDatabase(kind) {
    const database = await newDatabase(kind);
    await database.load(JSON.parse(this.#read(`${kind}.json`)));
    return database.url;
  }

  #save(name, bytes) {
    writeFileSync(this.path(`${name}.br`), brotliCompressSync(bytes, { params }));
  }

  #read(name) {
    return brotliDecompressSync(readFileSync(this.path(`${name}.br`)));
  }
}
