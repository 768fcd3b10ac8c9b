// Bodies under a customer's key, which is never stored. Each put and each part is a segment, encrypted with AES-256-CTR
// under a key of its own that comes from the customer's and a random nonce. So any range can be read by itself.
import type { Sql } from "../../bodies/builtin/sql.ts";
import { type NativeHasher, NO_BYTES, ops } from "../../crypto/ops.ts";
import { fillRandom } from "../../crypto/random.ts";
import { type Chunks, type Input, isContent } from "../../transport/chunks.ts";
import { type Bytes, concatBytes } from "../../web/bytes.ts";
import { encodeUtf8 } from "../../web/encoding.ts";
import type { CustomerKey, Span } from "../wire.ts";
import { refuse } from "./rules.ts";

const BLOCK_BYTES = 16;
const SCHEMA = `CREATE TABLE IF NOT EXISTS segments (
  key TEXT NOT NULL, start INTEGER NOT NULL, size INTEGER NOT NULL, nonce TEXT NOT NULL, PRIMARY KEY (key, start)) WITHOUT ROWID`;

interface Segment {
  readonly start: number;
  readonly size: number;
  readonly nonce: string;
}

export interface Encryption {
  readonly keyMd5: string;
  readonly segments: readonly Omit<Segment, "start">[];
}

const hexOf = (buffer: ArrayBuffer): string => new Uint8Array(buffer).toHex();

export const randomId = (): string => fillRandom(new Uint8Array(16)).toHex();
export const md5Of = (hex: string): string => hexOf(ops.op_hash("md5", Uint8Array.fromHex(hex)));

export function checkCustomerKey(customerKey: CustomerKey, wantedMd5: string): asserts customerKey is string {
  if (customerKey === undefined) refuse("noCustomerKey");
  if (md5Of(customerKey) !== wantedMd5) refuse("wrongCustomerKey");
}

/** Encrypts or decrypts `bytes`, which lie at `offset` in their segment. */
function crypt(customerKey: string, nonce: string, offset: number, bytes: Bytes): Bytes {
  const key = new Uint8Array(ops.op_hmac("sha256", Uint8Array.fromHex(customerKey), Uint8Array.fromHex(nonce)));
  const counter = new DataView(new ArrayBuffer(BLOCK_BYTES));
  counter.setBigUint64(8, BigInt(Math.floor(offset / BLOCK_BYTES)));
  const skipped = offset % BLOCK_BYTES;
  const aligned = skipped === 0 ? bytes : concatBytes([new Uint8Array(skipped), bytes]);
  return new Uint8Array(ops.op_cipher("aes-256-ctr", true, key, new Uint8Array(counter.buffer), NO_BYTES, 0, aligned), skipped);
}

function mapBytes(input: Input, change: (bytes: Bytes) => Bytes): Bytes | Chunks {
  if (isContent(input)) return change(typeof input === "string" ? encodeUtf8(input) : input);
  return {
    lengthBytes: input.lengthBytes,
    read: () => input.read().then((bytes) => bytes && change(bytes)),
    cancel: (reason) => input.cancel(reason),
  };
}

/** Encrypts one new segment, and digests it as it was before. */
export class Encrypter {
  readonly nonce = randomId();
  readonly output: Input;
  readonly #hashers: readonly NativeHasher[];

  constructor(input: Input, customerKey: string, digests: readonly string[]) {
    this.#hashers = digests.map((name) => ops.op_hasher_new(name));
    let offset = 0;
    this.output = mapBytes(input, (bytes) => {
      for (const hasher of this.#hashers) ops.op_hasher_update(hasher, bytes);
      offset += bytes.length;
      return crypt(customerKey, this.nonce, offset - bytes.length, bytes);
    });
  }

  digests(): string[] {
    return this.#hashers.map((hasher) => hexOf(ops.op_hasher_finish(hasher)));
  }
}

/** The segments of a bucket's encrypted objects. */
export class Segments {
  constructor(readonly sql: Sql) {
    sql.exec(SCHEMA);
  }

  add(key: string, { segments }: Pick<Encryption, "segments">): void {
    this.remove(key);
    let start = 0;
    for (const { size, nonce } of segments) {
      this.sql.exec("INSERT INTO segments VALUES (?, ?, ?, ?)", key, start, size, nonce);
      start += size;
    }
  }

  remove(key: string): void {
    this.sql.exec("DELETE FROM segments WHERE key = ?", key);
  }

  /** `input` is that span of the object's body. The result outlasts the object. */
  decrypt(key: string, customerKey: string, [offset, length]: Span, input: Input): Input {
    const select = "SELECT start, size, nonce FROM segments WHERE key = ? AND start + size > ? AND start < ? ORDER BY start DESC";
    const left = this.sql.exec<Segment>(select, key, offset, offset + length).toArray();
    return mapBytes(input, (bytes) => {
      const pieces: Bytes[] = [];
      for (let rest = bytes; rest.length > 0; ) {
        const { start, size, nonce } = left.at(-1)!;
        const piece = rest.subarray(0, start + size - offset);
        pieces.push(crypt(customerKey, nonce, offset - start, piece));
        [offset, rest] = [offset + piece.length, rest.subarray(piece.length)];
        if (offset === start + size) left.pop();
      }
      return concatBytes(pieces);
    });
  }
}
