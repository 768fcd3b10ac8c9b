// The built-in class that holds one KV namespace, in the object that has the namespace's id for a name.
// A key is gone for readers from its expiration on. The alarm, set only while some key has one, then deletes it.
import { type ImportCall, type ImportOutcome, Imports, Mismatch, sha256Of, withLength } from "../../bodies/builtin/imports.ts";
import { BodyOwner, BodyTooLarge, BrokenBody, type StoredBody, type Written } from "../../bodies/builtin/owner.ts";
import type { ObjectState } from "../../bodies/builtin/sql.ts";
import { fromTransit, type InTransit, toTransit } from "../../bodies/transit.ts";
import type { Chunks } from "../../transport/chunks.ts";
import { now } from "../../web/clock.ts";
import { MAX_VALUE_BYTES } from "../rules.ts";

// Part of the state folder's format. `expiration` is in seconds, and `metadata` is JSON.
const SCHEMA = `CREATE TABLE IF NOT EXISTS entries (
    key TEXT PRIMARY KEY NOT NULL, expiration INTEGER, metadata TEXT, size INTEGER NOT NULL, body NOT NULL);
  CREATE INDEX IF NOT EXISTS entries_by_expiration ON entries (expiration) WHERE expiration IS NOT NULL`;

const IS_LIVE = "(expiration IS NULL OR expiration > ?)";
/** Leaves inline bytes unread. */
const BODY_ID = "iif(typeof(body) = 'text', body, NULL) AS id";
const GET = `SELECT expiration, metadata, size, body FROM entries WHERE key = ? AND ${IS_LIVE}`;
const GET_ID = `SELECT ${BODY_ID} FROM entries WHERE key = ?`;
const DELETE = `DELETE FROM entries WHERE key = ? RETURNING ${BODY_ID}`;
const EXPIRE = `DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expiration <= ? LIMIT 1000) RETURNING ${BODY_ID}`;
// No UTF-8 has the byte FF, and the least key after another is that one and a zero.
const LIST = `SELECT key, expiration, metadata FROM entries
  WHERE key >= max(?1, ?2 || char(0)) AND key < ?1 || x'ff' AND ${IS_LIVE} ORDER BY key LIMIT ? + 0`;

interface Row {
  readonly expiration: number | null;
  readonly metadata: string | null;
  readonly size: number;
  readonly body: StoredBody;
}

interface ListedRow {
  readonly key: string;
  readonly expiration: number | null;
  readonly metadata: string | null;
}

/** Why a value was not stored: its size, or its stream. Returned, since a thrown error would be logged as our fault. */
export type Refusal = number | "broken";
export type Entry = [value: InTransit, metadataJson: string | null];
type ImportedEntry = [key: string, sizeBytes: number, sha256: string, expiration: number | null, metadataJson: string | null];

export class KvStore extends BodyOwner {
  readonly #storage = (this.ctx as ObjectState & { storage: { setAlarm(timeMs: number): Promise<void> } }).storage;
  readonly #sql = this.#storage.sql;
  /** The expiration that this instance has set the alarm for. */
  #alarmSeconds = Infinity;
  readonly #imports = new Imports(this.#sql, {
    fingerprintOf: async (key) => {
      const row = this.#find(key);
      return row && JSON.stringify([await sha256Of(this.bodies.read(row.body, 0, row.size)), row.expiration, row.metadata]);
    },
    remove: (key) => this.delete(key),
  });

  constructor(ctx: unknown, env: unknown) {
    super(ctx, env);
    this.#sql.exec(SCHEMA);
  }

  get(key: string): Entry | undefined {
    return this.#entryOf(this.#find(key));
  }

  /** Undefined if the values together are larger than one may be. */
  getMany(keys: readonly string[]): (Entry | undefined)[] | undefined {
    const rows = keys.map((key) => this.#find(key));
    const totalBytes = rows.reduce((sum, row) => sum + (row?.size ?? 0), 0);
    return totalBytes > MAX_VALUE_BYTES ? undefined : rows.map((row) => this.#entryOf(row));
  }

  async put(key: string, value: InTransit, expiration: number | null, metadataJson: string | null): Promise<Refusal | undefined> {
    try {
      await this.bodies.write(fromTransit(value), { maxBytes: MAX_VALUE_BYTES }, (written) => this.#store(key, expiration, metadataJson, written));
      return undefined;
    } catch (error) {
      if (error instanceof BodyTooLarge) return error.sizeBytes;
      if (error instanceof BrokenBody) return "broken";
      throw error;
    }
  }

  delete(key: string): void {
    this.#release(DELETE, key);
  }

  /** The keys as JSON, which crosses faster than objects do, and the last of them if more follow. */
  list(prefix: string, after: string, limit: number): [keysJson: string, lastKey: string | undefined] {
    const rows = this.#sql.exec<ListedRow>(LIST, prefix, after, now() / 1000, limit + 1).toArray();
    const keys = rows.slice(0, limit).map(({ key, expiration, metadata }) => {
      const expiring = expiration === null ? "" : `,"expiration":${expiration}`;
      return `{"name":${JSON.stringify(key)}${expiring}${metadata === null ? "" : `,"metadata":${metadata}`}}`;
    });
    return [`[${keys.join()}]`, rows.length > limit ? rows[limit - 1].key : undefined];
  }

  importEntry(call: ImportCall, [key, sizeBytes, sha256, expiration, metadataJson]: ImportedEntry, value: Chunks): Promise<ImportOutcome> {
    return this.#imports.put(call, key, JSON.stringify([sha256, expiration, metadataJson]), expiration, (remember) =>
      this.bodies.write(withLength(value, sizeBytes), { maxBytes: MAX_VALUE_BYTES, digests: ["sha256"] }, (written) => {
        if (written.digests[0] !== sha256) throw new Mismatch("it changed while it was read");
        this.#store(key, expiration, metadataJson, written);
        remember();
      }),
    );
  }

  importedKeys(call: ImportCall, after: string): string[] {
    return this.#imports.keys(call, after);
  }

  removeImported(call: ImportCall, key: string): Promise<ImportOutcome> {
    return this.#imports.remove(call, key);
  }

  alarm(): void {
    this.#release(EXPIRE, now() / 1000);
    this.#setAlarm();
  }

  #store(key: string, expiration: number | null, metadataJson: string | null, { body, sizeBytes }: Written): void {
    this.#release(GET_ID, key);
    const update = "SET expiration = ?2, metadata = ?3, size = ?4, body = ?5";
    this.#sql.exec(`INSERT INTO entries VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE ${update}`, key, expiration, metadataJson, sizeBytes, body);
    if (expiration !== null && expiration < this.#alarmSeconds) this.#setAlarm();
  }

  #find(key: string): Row | undefined {
    return this.#sql.exec<Row>(GET, key, now() / 1000).toArray()[0];
  }

  #entryOf(row: Row | undefined): Entry | undefined {
    return row && [toTransit(this.bodies.read(row.body, 0, row.size)), row.metadata];
  }

  #release(query: string, binding: string | number): void {
    for (const { id } of this.#sql.exec<{ id: string | null }>(query, binding).toArray()) this.bodies.release(id);
  }

  #setAlarm(): void {
    const { next } = this.#sql.exec<{ next: number | null }>("SELECT min(expiration) AS next FROM entries WHERE expiration IS NOT NULL").one();
    if (next !== null) void this.#storage.setAlarm(Math.max(next * 1000, now()));
    this.#alarmSeconds = next ?? Infinity;
  }
}
