// What Cloudflare's export API gives for an object: a zip of its SQLite database and that one's write-ahead file.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { serialize } from "node:v8";
import { crc32, deflateRawSync } from "node:zlib";

/** The files of an object with these stored `values`, each of which is a transaction of the write-ahead file. */
export function objectFiles(values, { alarmMs, sql = "", isCheckpointed = false, pageBytes = 4096 } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "solid-workerd-test-"));
  const path = join(folder, "main.sqlite");
  const database = new DatabaseSync(path);
  database.exec(`PRAGMA page_size = ${pageBytes}; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;
    CREATE TABLE _cf_KV (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID; PRAGMA wal_checkpoint(TRUNCATE); ${sql}`);
  if (alarmMs) {
    database.exec(`CREATE TABLE _cf_METADATA (key INTEGER PRIMARY KEY, value BLOB); INSERT INTO _cf_METADATA VALUES (1, ${alarmMs}000000)`);
  }
  for (const [key, value] of Object.entries(values)) database.prepare("INSERT INTO _cf_KV VALUES (?, ?)").run(key, stored(value));
  if (isCheckpointed) database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  const files = { "main.sqlite": readFileSync(path), "main.sqlite-wal": readFileSync(`${path}-wal`) };
  database.close();
  rmSync(folder, { recursive: true });
  return files;
}

/** In version 15 of V8's format, which workerd writes. Later ones differ only in values that these tests do not use. */
function stored(value) {
  return Buffer.concat([Buffer.from([0xff, 15]), serialize(value).subarray(2)]);
}

function fields(...pairs) {
  return pairs.map(([bytes, value]) => {
    const field = Buffer.alloc(bytes);
    field.writeUIntLE(value, 0, bytes);
    return field;
  });
}

/** As a stream is zipped: sizes and checksums follow the data. `declare` may change what is said of an entry. */
export function zip(entries, declare = (facts) => facts) {
  const [parts, directory] = [[], []];
  let offset = 0;
  for (const [text, content] of Object.entries(entries)) {
    const [name, packed] = [Buffer.from(text), deflateRawSync(content, { level: 1 })];
    const { crc, size } = declare({ name: text, crc: crc32(content), size: Buffer.byteLength(content) });
    const format = fields([2, 20], [2, 8], [2, 8], [2, 0], [2, 0x21]);
    const sizes = fields([4, crc], [4, packed.length], [4, size]);
    const nameLength = fields([2, name.length], [2, 0]);
    const entry = Buffer.concat([...fields([4, 0x04034b50]), ...format, Buffer.alloc(12), ...nameLength, name, packed, ...fields([4, 0x08074b50]), ...sizes]);
    directory.push(...fields([4, 0x02014b50], [2, 20]), ...format, ...sizes, ...nameLength, Buffer.alloc(10), ...fields([4, offset]), name);
    parts.push(entry);
    offset += entry.length;
  }
  const [listing, count] = [Buffer.concat(directory), parts.length];
  return Buffer.concat([...parts, listing, ...fields([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, listing.length], [4, offset], [2, 0])]);
}
