// The built-in class of R2: one object for each bucket, with a row for each key. docs/r2.md has the stored form.
import { type ImportCall, type ImportOutcome, Imports, Mismatch, withLength } from "../../bodies/builtin/imports.ts";
import { BodyOwner, BodyTooLarge, BrokenBody, type StoredBody, type Written } from "../../bodies/builtin/owner.ts";
import type { ObjectState } from "../../bodies/builtin/sql.ts";
import { fromTransit, type InTransit, toTransit } from "../../bodies/transit.ts";
import { type Chunks, isContent } from "../../transport/chunks.ts";
import { now } from "../../web/clock.ts";
import { type Checksum, type Condition, type CustomerKey, customerKeyMd5, type Description, type Entry, type Found, type Listing, type Part, type Range, type Refused } from "../wire.ts";
import { checkCustomerKey, Encrypter, type Encryption, md5Of, randomId, Segments } from "./encryption.ts";
import { listPage } from "./listing.ts";
import { checkChecksum, checkCustomMetadata, checkKey, holds, MAX_BODY_BYTES, Refusal, refuse, spanOf } from "./rules.ts";
import { Uploads } from "./uploads.ts";

const SCHEMA = `CREATE TABLE IF NOT EXISTS objects (
  key TEXT PRIMARY KEY, version TEXT NOT NULL, size INTEGER NOT NULL, etag TEXT NOT NULL, uploaded_ms INTEGER NOT NULL,
  storage_class TEXT NOT NULL, checksums TEXT NOT NULL, http_metadata TEXT NOT NULL, custom_metadata TEXT NOT NULL,
  body NOT NULL)`;
const ENTRY = "key, version, size, etag, uploaded_ms, storage_class, checksums, http_metadata, custom_metadata";

type Answer<Result> = Result | Refused;

function refused(error: unknown): Refused {
  if (error instanceof Refusal) return { refused: error.text };
  throw error;
}

function answer<Result>(work: () => Result): Answer<Result> {
  try {
    return work();
  } catch (error) {
    return refused(error);
  }
}

export class R2Bucket extends BodyOwner {
  readonly #storage = (this.ctx as ObjectState).storage;
  readonly #sql = this.#storage.sql;
  readonly #uploads = new Uploads(this.#sql, this.bodies);
  readonly #segments = new Segments(this.#sql);
  readonly #imports = new Imports(this.#sql, {
    fingerprintOf: (key) => {
      const entry = this.#row<Entry>(`SELECT ${ENTRY} FROM objects WHERE key = ?`, key);
      return entry && JSON.stringify(entry);
    },
    remove: (key) => this.#remove(key),
  });

  constructor(ctx: unknown, env: unknown) {
    super(ctx, env);
    this.#sql.exec(SCHEMA);
  }

  head(key: string): Answer<Entry | null> {
    return answer(() => this.#row<Entry>(`SELECT ${ENTRY} FROM objects WHERE key = ?`, key) ?? null);
  }

  get(key: string, condition: Condition | undefined, range: Range | string | undefined, customerKey: CustomerKey): Answer<Found | null> {
    return answer(() => {
      const row = this.#row<[...Entry, StoredBody]>(`SELECT ${ENTRY}, body FROM objects WHERE key = ?`, key);
      if (row === undefined) return null;
      const [body, entry] = [row.pop() as StoredBody, row as unknown[] as Entry];
      const [, , size, etag, uploadedMs, , checksums] = entry;
      const keyMd5 = customerKeyMd5(checksums);
      if (keyMd5 !== undefined) checkCustomerKey(customerKey, keyMd5);
      if (!holds(condition, { etag, uploadedMs })) return [entry, [0, size]];
      const span = spanOf(range, size);
      const stored = this.bodies.read(body, ...span);
      return [entry, span, toTransit(keyMd5 === undefined ? stored : this.#segments.decrypt(key, customerKey!, span, stored))];
    });
  }

  put(
    value: InTransit,
    key: string,
    description: Description,
    condition: Condition | undefined,
    checksum: Checksum | undefined,
    customerKey: CustomerKey,
  ): Promise<Answer<Entry | null>> {
    const check = (): void => {
      checkKey(key);
      checkCustomMetadata(description[2]);
    };
    const digests = checksum === undefined || checksum[0] === "md5" ? ["md5"] : ["md5", checksum[0]];
    return this.#receive(value, check, { digests, customerKey }, ({ body, sizeBytes, digests: hashes }, nonce) => {
      if (checksum !== undefined) checkChecksum(checksum, hashes.at(-1)!);
      const select = "SELECT etag, uploaded_ms AS uploadedMs FROM objects WHERE key = ?";
      if (condition === undefined || holds(condition, this.#sql.exec<{ etag: string; uploadedMs: number }>(select, key).toArray()[0])) {
        const encryption = nonce === undefined ? undefined : { keyMd5: md5Of(customerKey!), segments: [{ size: sizeBytes, nonce }] };
        return this.#store(key, body, sizeBytes, hashes[0], description, checksum, encryption);
      }
      this.bodies.release(body);
      return null;
    });
  }

  delete(keys: readonly string[]): Answer<void> {
    return this.#atomically(() => {
      for (const key of keys) checkKey(key);
      for (const key of keys) this.#remove(key);
    });
  }

  list(listing: Listing): Answer<string> {
    return answer(() => listPage(this.#sql, listing));
  }

  createMultipartUpload(key: string, description: Description, customerKey: CustomerKey): Answer<string> {
    return answer(() => {
      checkKey(key);
      checkCustomMetadata(description[2]);
      const id = this.#uploads.create(key, description, customerKey);
      this.#planExpiry();
      return id;
    });
  }

  uploadPart(value: InTransit, key: string, id: string, number: number, customerKey: CustomerKey): Promise<Answer<string>> {
    const check = (): void => {
      checkKey(key);
      this.#uploads.checkOpen(key, id, customerKey);
    };
    return this.#receive(value, check, { digests: customerKey === undefined ? ["md5"] : [], customerKey, neverInline: true }, (written, nonce) => {
      check();
      return this.#uploads.putPart(id, number, written, nonce ?? written.digests[0]);
    });
  }

  completeMultipartUpload(key: string, id: string, parts: readonly Part[]): Answer<Entry> {
    return this.#atomically(() => {
      checkKey(key);
      const { body, size, etag, description, encryption } = this.#uploads.complete(key, id, parts);
      return this.#store(key, body, size, etag, description, undefined, encryption);
    });
  }

  abortMultipartUpload(key: string, id: string): Answer<void> {
    return this.#atomically(() => {
      checkKey(key);
      this.#uploads.abort(key, id);
    });
  }

  importEntry(call: ImportCall, cells: [...Entry, segmentsJson: string | null], value: Chunks): Promise<ImportOutcome> {
    const [segmentsJson, entry] = [cells.pop() as string | null, cells as unknown[] as Entry];
    const [key, , size, etag] = entry;
    // The tag of a multipart or encrypted object is no digest of these bytes.
    const digests = etag.includes("-") || segmentsJson !== null ? [] : ["md5"];
    return this.#imports.put(call, key, JSON.stringify(entry), null, (remember) =>
      this.bodies.write(withLength(value, size), { digests, maxBytes: MAX_BODY_BYTES }, (written) => {
        if (written.digests.some((md5) => md5 !== etag)) throw new Mismatch("its bytes do not match its etag");
        this.#insert(entry, written.body);
        if (segmentsJson !== null) this.#segments.add(key, { segments: JSON.parse(segmentsJson) as Encryption["segments"] });
        remember();
      }),
    );
  }

  /** From an export. One that is here already stays as it is, and so do its parts. */
  restoreUpload(row: readonly unknown[], keyMd5: string | null): void {
    this.#uploads.restore(row, keyMd5);
    this.#planExpiry();
  }

  async restorePart(id: string, number: number, size: number, etag: string, value: Chunks): Promise<void> {
    if (!this.#uploads.lacksPart(id, number)) return;
    await this.bodies.write(withLength(value, size), { neverInline: true }, (written) => this.#uploads.putPart(id, number, written, etag));
  }

  importedKeys(call: ImportCall, after: string): string[] {
    return this.#imports.keys(call, after);
  }

  removeImported(call: ImportCall, key: string): Promise<ImportOutcome> {
    return this.#imports.remove(call, key);
  }

  alarm(): void {
    this.#uploads.forgetExpired();
    this.#planExpiry();
  }

  #planExpiry(): void {
    const atMs = this.#uploads.nextExpiryMs;
    if (atMs !== null) void this.#storage.setAlarm(atMs);
  }

  #atomically<Result>(work: () => Result): Answer<Result> {
    return answer(() => this.#storage.transactionSync(work));
  }

  #row<Row>(select: string, key: string): Row | undefined {
    checkKey(key);
    return Array.from(this.#sql.exec(select, key).raw<Row>())[0];
  }

  async #receive<Result>(
    value: InTransit,
    check: () => void,
    { digests, customerKey, neverInline }: { digests: readonly string[]; customerKey: CustomerKey; neverInline?: boolean },
    commit: (written: Written, nonce?: string) => Result,
  ): Promise<Answer<Result>> {
    const input = fromTransit(value);
    try {
      check();
      if (customerKey === undefined) return await this.bodies.write(input, { digests, neverInline, maxBytes: MAX_BODY_BYTES }, commit);
      const encrypter = new Encrypter(input, customerKey, digests);
      return await this.bodies.write(encrypter.output, { neverInline, maxBytes: MAX_BODY_BYTES }, (written) =>
        commit({ ...written, digests: encrypter.digests() }, encrypter.nonce),
      );
    } catch (error) {
      if (!isContent(input)) input.cancel();
      if (error instanceof BodyTooLarge) return answer(() => refuse("tooLarge"));
      return error instanceof BrokenBody ? answer(() => refuse("brokenStream")) : refused(error);
    }
  }

  #store(
    key: string,
    body: StoredBody,
    size: number,
    etag: string,
    [storageClass, http, custom]: Description,
    checksum: Checksum | undefined,
    encryption: Encryption | undefined,
  ): Entry {
    const checksums = JSON.stringify({ ...(checksum && Object.fromEntries([checksum])), ssecKeyMd5: encryption?.keyMd5 });
    const entry: Entry = [key, randomId(), size, etag, now(), storageClass, checksums, http, custom];
    this.#insert(entry, body);
    if (encryption !== undefined) this.#segments.add(key, encryption);
    return entry;
  }

  #insert(entry: Entry, body: StoredBody): void {
    this.#remove(entry[0]);
    this.#sql.exec("INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ...entry, body);
  }

  #remove(key: string): void {
    // `RETURNING` would copy an inline body only to drop it.
    const select = "SELECT iif(typeof(body) = 'text', body, NULL) AS id, checksums FROM objects WHERE key = ?";
    const [old] = this.#sql.exec<{ id: string | null; checksums: string }>(select, key).toArray();
    if (old === undefined) return;
    this.#sql.exec("DELETE FROM objects WHERE key = ?", key);
    if (customerKeyMd5(old.checksums) !== undefined) this.#segments.remove(key);
    this.bodies.release(old.id);
  }
}
