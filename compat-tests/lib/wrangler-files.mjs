// Objects' files in Wrangler's layout, written directly: for more of them than Wrangler would make in good time.
import { createHash, createHmac } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

export function idFromName(uniqueKey, name) {
  const mac = (data) => createHmac("sha256", createHash("sha256").update(uniqueKey).digest()).update(data).digest().subarray(0, 16);
  return Buffer.concat([mac(name), mac(mac(name))]).toString("hex");
}

/** Runs `sql` in the database of the object `name`, or of its facet with that `number`, and returns the file's path. */
export function writeObject(stateFolder, uniqueKey, name, sql, number) {
  const folder = join(stateFolder, "v3/do", uniqueKey);
  mkdirSync(folder, { recursive: true });
  const path = join(folder, `${idFromName(uniqueKey, name)}${number ? `.${number}` : ""}.sqlite`);
  const database = new DatabaseSync(path);
  database.exec(`PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; ${sql}; PRAGMA journal_mode = WAL`);
  database.close();
  return path;
}
