// What `import` wrote into a KV namespace or a bucket. A later import may replace or remove an entry only if its own
// origin wrote it and nothing has changed it since. Ordinary writes never touch this table, which the first import makes.
import { ops } from "../../crypto/ops.ts";
import { type Chunks, type Input, toChunks } from "../../transport/chunks.ts";
import { now } from "../../web/clock.ts";
import { BodyTooLarge, BrokenBody } from "./owner.ts";
import type { Sql } from "./sql.ts";

const SCHEMA = `CREATE TABLE IF NOT EXISTS imported (
  key TEXT PRIMARY KEY, origin TEXT NOT NULL, fingerprint TEXT NOT NULL, expiration INTEGER) WITHOUT ROWID`;
const KEYS_PER_PAGE = 1000;

export interface ImportCall {
  readonly origin: string;
  readonly isForced: boolean;
  readonly isDryRun: boolean;
}

export type ImportOutcome = { readonly Ok: "new" | "replaced" | "unchanged" | "removed" | "kept" } | { readonly Err: string };

interface Entries {
  /** Text that is equal only for equal entries, or undefined if there is none. */
  fingerprintOf(key: string): string | undefined | Promise<string | undefined>;
  remove(key: string): void;
}

/** A body is not what its entry says. */
export class Mismatch extends Error {}

export function withLength(chunks: Chunks, lengthBytes: number): Chunks {
  return { lengthBytes, read: () => chunks.read(), cancel: () => chunks.cancel() };
}

export async function sha256Of(input: Input): Promise<string> {
  const [chunks, hasher] = [toChunks(input), ops.op_hasher_new("sha256")];
  for (let bytes; (bytes = await chunks.read()); ) ops.op_hasher_update(hasher, bytes);
  return new Uint8Array(ops.op_hasher_finish(hasher)).toHex();
}

export class Imports {
  readonly #sql: Sql;
  readonly #entries: Entries;
  #hasTable = false;

  constructor(sql: Sql, entries: Entries) {
    this.#sql = sql;
    this.#entries = entries;
  }

  /** `write` stores the entry, and calls `remember` in the same transaction. */
  async put(call: ImportCall, key: string, fingerprint: string, expiration: number | null, write: (remember: () => void) => Promise<void>): Promise<ImportOutcome> {
    const current = await this.#entries.fingerprintOf(key);
    if (current === fingerprint) return { Ok: "unchanged" };
    // With no entry, this also keeps a key that was deleted here from coming back.
    if (current !== this.#lastWritten(call, key) && !call.isForced) return { Ok: "kept" };
    const remember = (): void => {
      this.#sql.exec(SCHEMA);
      this.#sql.exec("REPLACE INTO imported VALUES (?, ?, ?, ?)", key, call.origin, fingerprint, expiration);
    };
    try {
      if (!call.isDryRun) await write(remember);
    } catch (error) {
      if (error instanceof Mismatch) return { Err: error.message };
      if (error instanceof BodyTooLarge) return { Err: `${error.sizeBytes} bytes are too many` };
      if (error instanceof BrokenBody) return { Err: "it could not be read to its end" };
      throw error;
    }
    return { Ok: current === undefined ? "new" : "replaced" };
  }

  /** The next of those that this origin wrote. */
  keys({ origin }: ImportCall, after: string): string[] {
    const select = "SELECT key FROM imported WHERE origin = ? AND key > ? ORDER BY key LIMIT ?";
    return this.#select<{ key: string }>(select, origin, after, KEYS_PER_PAGE).map(({ key }) => key);
  }

  /** For a key that the origin no longer has. */
  async remove(call: ImportCall, key: string): Promise<ImportOutcome> {
    const current = await this.#entries.fingerprintOf(key);
    if (current !== undefined && current !== this.#lastWritten(call, key) && !call.isForced) return { Ok: "kept" };
    if (!call.isDryRun) {
      this.#entries.remove(key);
      this.#sql.exec("DELETE FROM imported WHERE key = ?", key);
    }
    return { Ok: current === undefined ? "unchanged" : "removed" };
  }

  #lastWritten({ origin }: ImportCall, key: string): string | undefined {
    const select = "SELECT fingerprint FROM imported WHERE key = ? AND origin = ? AND (expiration IS NULL OR expiration > ?)";
    return this.#select<{ fingerprint: string }>(select, key, origin, now() / 1000)[0]?.fingerprint;
  }

  #select<Row>(query: string, ...bindings: unknown[]): Row[] {
    this.#hasTable ||= this.#sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'imported'").toArray().length > 0;
    return this.#hasTable ? this.#sql.exec<Row>(query, ...bindings).toArray() : [];
  }
}
