// One owner's bodies: see owner.ts. A body is a run of extents, each of which is recorded here before any of its bytes
// leave, and forgotten only after they are gone. So whatever a crash interrupts can be found and removed.
import { ops } from "../../crypto/ops.ts";
import { randomUuid } from "../../crypto/random.ts";
import { DEFAULT_RETRY, newTask, UNTIL_DELIVERED } from "../../mailbox/task.ts";
import { currentMailbox } from "../../objects/instance.ts";
import { type Input, isContent, lengthOf } from "../../transport/chunks.ts";
import type { Bytes } from "../../web/bytes.ts";
import { now } from "../../web/clock.ts";
import { encodeUtf8 } from "../../web/encoding.ts";
import { Cutter } from "./cutter.ts";
import { type Extent, Extents } from "./extents.ts";
import { BodyReader, type Pieces } from "./reader.ts";
import type { ObjectState, Sql } from "./sql.ts";

const MAX_INLINE_BYTES = 128 * 1024;
/** Past this size an owner keeps only tiny bodies inline, which leaves the rest of its limit to rows. */
const ROOMY_OWNER_BYTES = 1_000_000_000;
const TINY_BYTES = 128;
const SWEEP = "sweepBodies";
const SWEEP_DELAY_MS = 1000;
const EXPORT_PAUSE_MS = 5000;
const EXTENTS_PER_SWEEP = 256;

/** The bytes, which SQL returns as a buffer, or an id. */
export type StoredBody = Bytes | ArrayBuffer | string;

export interface WriteOptions {
  /** By OpenSSL's names, such as "md5" and "sha256". */
  readonly digests?: readonly string[];
  /** Past it, `write` gives up the stream and throws `BodyTooLarge`. */
  readonly maxBytes?: number;
  /** For a body that is to be joined with others. */
  readonly neverInline?: boolean;
}

export interface Written {
  readonly body: StoredBody;
  readonly sizeBytes: number;
  /** In hexadecimal, in the order in which they were asked for. */
  readonly digests: readonly string[];
}

export class BodyTooLarge extends Error {
  /** `sizeBytes` is what had arrived, if the length was not known. */
  constructor(readonly sizeBytes: number) {
    super(`A body of ${sizeBytes} bytes is too large.`);
  }
}

export class Bodies {
  readonly #storage: ObjectState["storage"];
  readonly #sql: Sql;
  readonly #extents: Extents;
  /** How many writers and readers each body has in this instance. A sweep passes over those. */
  readonly #users = new Map<string, number>();

  constructor({ id, storage }: ObjectState) {
    this.#storage = storage;
    this.#sql = storage.sql;
    this.#extents = new Extents(storage.sql, id.toString());
    this.#sql.exec("CREATE TABLE IF NOT EXISTS loose_bodies (body TEXT PRIMARY KEY, due_ms INTEGER NOT NULL) WITHOUT ROWID");
  }

  async write<Result>(input: Input, options: WriteOptions, commit: (written: Written) => Result): Promise<Result> {
    const { digests = [], maxBytes = Infinity, neverInline = false } = options;
    const source = typeof input === "string" ? encodeUtf8(input) : input;
    const lengthBytes = lengthOf(source);
    if (isContent(source) && source.length <= maxBytes && !neverInline && this.#fitsInline(source.length)) {
      const hashes = digests.map((name) => new Uint8Array(ops.op_hash(name, source)).toHex());
      return this.#storage.transactionSync(() => commit({ body: source, sizeBytes: source.length, digests: hashes }));
    }
    const cutter = new Cutter(source, digests, (sizeBytes) => {
      if (sizeBytes > maxBytes) throw new BodyTooLarge(sizeBytes);
    });
    const id = randomUuid();
    const leave = this.#use(id);
    try {
      if (lengthBytes !== undefined && lengthBytes > maxBytes) throw new BodyTooLarge(lengthBytes);
      const whole = neverInline ? undefined : await cutter.wholeIfAtMost(MAX_INLINE_BYTES);
      const body = whole !== undefined && this.#fitsInline(whole.length) ? whole : id;
      if (body === id) await this.#extents.write(id, cutter, lengthBytes, () => this.#loosen(id, now() + this.#extents.settleMs));
      return this.#storage.transactionSync(() => {
        if (body === id) this.#sql.exec("DELETE FROM loose_bodies WHERE body = ?", id);
        return commit({ body, sizeBytes: cutter.sizeBytes, digests: cutter.digests() });
      });
    } catch (error) {
      cutter.cancel();
      this.#sql.exec("UPDATE loose_bodies SET due_ms = ? WHERE body = ?", now() + this.#extents.settleMs, id);
      throw error;
    } finally {
      leave();
    }
  }

  /** The range must lie within the body. */
  read(body: StoredBody, offset = 0, lengthBytes?: number): Input {
    if (typeof body !== "string") {
      const bytes = body instanceof ArrayBuffer ? new Uint8Array(body) : body;
      return bytes.subarray(offset, lengthBytes === undefined ? undefined : offset + lengthBytes);
    }
    lengthBytes ??= this.#extents.sizeOf(body) - offset;
    if (lengthBytes === 0) return new Uint8Array(0);
    const open = (at: number, maxBytes: number): Pieces => this.#extents.open(body, at, maxBytes);
    return new BodyReader(open, offset, lengthBytes, this.#use(body));
  }

  release(body: StoredBody | null | undefined): void {
    if (typeof body === "string") this.#loosen(body, 0);
  }

  /** Makes one body of several that were written with `neverInline` and have not been read. It copies no bytes. */
  join(parts: readonly StoredBody[]): StoredBody {
    const id = randomUuid();
    this.#extents.join(id, parts as string[]);
    return id;
  }

  /** Removes some of what nobody keeps or uses, and comes back for the rest. */
  async sweep(): Promise<void> {
    const select = "SELECT body FROM loose_bodies WHERE due_ms <= ? LIMIT ? + 0";
    const due = this.#sql.exec<{ body: string }>(select, now(), this.#users.size + EXTENTS_PER_SWEEP).toArray();
    const [extents, finished]: [Extent[], string[]] = [[], []];
    for (const { body } of due) {
      if (this.#users.has(body)) continue;
      extents.push(...this.#extents.firstOf(body, EXTENTS_PER_SWEEP - extents.length));
      if (extents.length === EXTENTS_PER_SWEEP) break;
      finished.push(body);
    }
    if (!(await this.#extents.remove(extents))) return this.#sweepAt(now() + EXPORT_PAUSE_MS);
    for (const body of finished) this.#sql.exec("DELETE FROM loose_bodies WHERE body = ?", body);
    const { dueMs } = this.#sql.exec<{ dueMs: number | null }>("SELECT min(due_ms) AS dueMs FROM loose_bodies").one();
    const hasMore = Math.max(extents.length, finished.length) >= EXTENTS_PER_SWEEP;
    if (dueMs !== null) this.#sweepAt(hasMore ? now() : Math.max(dueMs, now() + SWEEP_DELAY_MS));
  }

  #fitsInline(sizeBytes: number): boolean {
    return sizeBytes <= TINY_BYTES || (sizeBytes <= MAX_INLINE_BYTES && this.#sql.databaseSize < ROOMY_OWNER_BYTES);
  }

  #loosen(body: string, dueMs: number): void {
    this.#sql.exec("INSERT OR REPLACE INTO loose_bodies VALUES (?, ?)", body, dueMs);
    const atMs = Math.max(dueMs, now() + SWEEP_DELAY_MS);
    if ((currentMailbox().jobs.reminder(SWEEP)?.[1] ?? Infinity) > atMs) this.#sweepAt(atMs);
  }

  #sweepAt(atMs: number): void {
    const task = newTask(SWEEP, [], { ...DEFAULT_RETRY, attempts: UNTIL_DELIVERED });
    currentMailbox().schedule({ kind: "reminder", key: SWEEP, target: null, task }, atMs);
  }

  #use(body: string): () => void {
    const users = this.#users;
    users.set(body, (users.get(body) ?? 0) + 1);
    return () => void (users.get(body) === 1 ? users.delete(body) : users.set(body, users.get(body)! - 1));
  }
}
