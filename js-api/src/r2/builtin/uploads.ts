// A bucket's multipart uploads. One is forgotten, with its parts, a week after it began.
import type { Bodies, StoredBody, Written } from "../../bodies/builtin/bodies.ts";
import type { Sql } from "../../bodies/builtin/sql.ts";
import { now } from "../../web/clock.ts";
import type { CustomerKey, Description, Part } from "../wire.ts";
import { checkCustomerKey, type Encryption, md5Of, randomId } from "./encryption.ts";
import { refuse } from "./rules.ts";

const MIN_PART_BYTES = 5 * 1024 * 1024;
const LIFETIME_MS = 7 * 86_400_000;
const EXPIRIES_PER_ALARM = 100;

const SCHEMA = `
CREATE TABLE IF NOT EXISTS uploads (
  id TEXT PRIMARY KEY, key TEXT NOT NULL, is_open INTEGER NOT NULL, expires_ms INTEGER NOT NULL,
  storage_class TEXT NOT NULL, http_metadata TEXT NOT NULL, custom_metadata TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS uploads_by_expiry ON uploads (expires_ms);
CREATE TABLE IF NOT EXISTS parts (
  upload TEXT NOT NULL, number INTEGER NOT NULL, size INTEGER NOT NULL, etag TEXT NOT NULL, body TEXT NOT NULL,
  PRIMARY KEY (upload, number)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS encrypted_uploads (upload TEXT PRIMARY KEY, key_md5 TEXT NOT NULL) WITHOUT ROWID`;

interface PartRow {
  readonly number: number;
  readonly size: number;
  readonly etag: string;
  readonly body: string;
}

interface Completed {
  readonly body: StoredBody;
  readonly size: number;
  readonly etag: string;
  readonly description: Description;
  readonly encryption: Encryption | undefined;
}

export class Uploads {
  constructor(
    readonly sql: Sql,
    readonly bodies: Bodies,
  ) {
    sql.exec(SCHEMA);
  }

  create(key: string, description: Description, customerKey: CustomerKey): string {
    const id = randomId();
    this.sql.exec("INSERT INTO uploads VALUES (?, ?, 1, ?, ?, ?, ?)", id, key, now() + LIFETIME_MS, ...description);
    if (customerKey !== undefined) this.sql.exec("INSERT INTO encrypted_uploads VALUES (?, ?)", id, md5Of(customerKey));
    return id;
  }

  /** `row` has the table's columns. */
  restore(row: readonly unknown[], keyMd5: string | null): void {
    const isNew = this.sql.exec("INSERT OR IGNORE INTO uploads VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING 1", ...row).toArray().length > 0;
    if (isNew && keyMd5 !== null) this.sql.exec("INSERT INTO encrypted_uploads VALUES (?, ?)", row[0], keyMd5);
  }

  lacksPart(id: string, number: number): boolean {
    const select = "SELECT 1 FROM uploads WHERE id = ? AND is_open AND NOT EXISTS (SELECT 1 FROM parts WHERE upload = id AND number = ?)";
    return this.sql.exec(select, id, number).toArray().length > 0;
  }

  checkOpen(key: string, id: string, customerKey: CustomerKey): void {
    if (!this.#find(key, id)?.[0]) refuse("noUpload");
    const keyMd5 = this.#keyMd5(id);
    if (keyMd5 !== undefined) checkCustomerKey(customerKey, keyMd5);
    else if (customerKey !== undefined) refuse("needlessCustomerKey");
  }

  /** An encrypted part's tag is its nonce, and any other's is its MD5. */
  putPart(id: string, number: number, { body, sizeBytes }: Written, etag: string): string {
    this.#dropParts("upload = ? AND number = ?", id, number);
    this.sql.exec("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", id, number, sizeBytes, etag, body);
    return etag;
  }

  complete(key: string, id: string, chosen: readonly Part[]): Completed {
    const [isOpen, ...description] = this.#find(key, id) ?? refuse("internal");
    if (!isOpen) refuse("noUpload");
    if (new Set(chosen.map(([number]) => number)).size < chosen.length) refuse("internal");
    const uploaded = new Map(this.sql.exec<PartRow>("SELECT * FROM parts WHERE upload = ?", id).toArray().map((part) => [part.number, part]));
    const parts = chosen.map(([number, etag]) => (uploaded.get(number)?.etag === etag ? uploaded.get(number)! : refuse("noPart")));
    if (parts.slice(0, -1).some(({ size }) => size < MIN_PART_BYTES)) refuse("tooSmall");
    parts.sort((left, right) => left.number - right.number);
    const fits = ({ size }: PartRow, index: number): boolean =>
      index === parts.length - 1 ? size <= parts[0].size : size === parts[0].size && size >= MIN_PART_BYTES;
    if (!parts.every(fits)) refuse("unevenParts");
    for (const { number } of parts) this.sql.exec("DELETE FROM parts WHERE upload = ? AND number = ?", id, number);
    const keyMd5 = this.#keyMd5(id);
    const encryption = keyMd5 === undefined ? undefined : { keyMd5, segments: parts.map(({ size, etag }) => ({ size, nonce: etag })) };
    this.#close(id);
    const md5 = md5Of(parts.map(({ etag }) => etag).join(""));
    const size = parts.reduce((sum, part) => sum + part.size, 0);
    return { body: this.bodies.join(parts.map(({ body }) => body)), size, etag: `${md5}-${parts.length}`, description, encryption };
  }

  abort(key: string, id: string): void {
    if (this.#find(key, id) === undefined) refuse("internal");
    this.#close(id);
  }

  forgetExpired(): void {
    for (const { id } of this.sql.exec<{ id: string }>("SELECT id FROM uploads WHERE expires_ms <= ? LIMIT ?", now(), EXPIRIES_PER_ALARM).toArray()) {
      this.#close(id);
      this.sql.exec("DELETE FROM uploads WHERE id = ?", id);
    }
  }

  get nextExpiryMs(): number | null {
    return this.sql.exec<{ atMs: number | null }>("SELECT min(expires_ms) AS atMs FROM uploads").one().atMs;
  }

  #find(key: string, id: string): [isOpen: number, ...Description] | undefined {
    const select = "SELECT is_open, storage_class, http_metadata, custom_metadata FROM uploads WHERE id = ? AND key = ?";
    return Array.from(this.sql.exec(select, id, key).raw<[number, ...Description]>())[0];
  }

  #keyMd5(id: string): string | undefined {
    return this.sql.exec<{ md5: string }>("SELECT key_md5 AS md5 FROM encrypted_uploads WHERE upload = ?", id).toArray()[0]?.md5;
  }

  #close(id: string): void {
    this.sql.exec("DELETE FROM encrypted_uploads WHERE upload = ?", id);
    this.#dropParts("upload = ?", id);
    this.sql.exec("UPDATE uploads SET is_open = 0 WHERE id = ?", id);
  }

  #dropParts(condition: string, ...bindings: unknown[]): void {
    for (const { body } of this.sql.exec<PartRow>(`DELETE FROM parts WHERE ${condition} RETURNING body`, ...bindings).toArray()) this.bodies.release(body);
  }
}
