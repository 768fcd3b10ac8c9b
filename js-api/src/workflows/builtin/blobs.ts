// Users' serialized values, by key.
//
// SQLite reads the whole of a key-value row to compare its key, so a large one slows every write near it. Such a value
// goes in a table of its own, and its key holds `true`.
import type { Bytes } from "../../web/bytes.ts";
import type { Storage } from "./storage.ts";

const MAX_INLINE_BYTES = 16 * 1024;

export class Blobs {
  readonly #storage: Storage;

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  get(key: string): Bytes | undefined {
    const value = this.#storage.kv.get<Bytes | true>(key);
    return value === true ? new Uint8Array(this.#storage.sql.exec<{ value: ArrayBuffer }>("SELECT value FROM blobs WHERE key = ?", key).one().value) : value;
  }

  put(key: string, value: Bytes): void {
    const { kv, sql } = this.#storage;
    if (value.length <= MAX_INLINE_BYTES) return kv.put(key, value);
    sql.exec("CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, value BLOB)");
    sql.exec("REPLACE INTO blobs VALUES (?, ?)", key, value);
    kv.put(key, true);
  }

  delete(key: string): boolean {
    const { kv, sql } = this.#storage;
    if (kv.get(key) === true) sql.exec("DELETE FROM blobs WHERE key = ?", key);
    return kv.delete(key);
  }
}
