// What passes between a binding and its bucket's object.
import type { InTransit } from "../bodies/transit.ts";

/** An object as its row has it. `checksums` holds the one that was given and `ssecKeyMd5`. The last three are JSON. */
export type Entry = [
  key: string,
  version: string,
  size: number,
  etag: string,
  uploadedMs: number,
  storageClass: string,
  checksums: string,
  httpMetadata: string,
  customMetadata: string,
];

/** An `ssecKey`, in hexadecimal. */
export type CustomerKey = string | undefined;

export function customerKeyMd5(checksums: Entry[6]): string | undefined {
  return checksums === "{}" ? undefined : (JSON.parse(checksums) as { ssecKeyMd5?: string }).ssecKeyMd5;
}

export type Span = [offset: number, length: number];

export interface Range {
  readonly offset: number | undefined;
  readonly length: number | undefined;
  readonly suffix: number | undefined;
}

/** Each tag is as a header has it: `*`, `"tag"` or `W/"tag"`. */
export interface Condition {
  readonly matches: readonly string[] | undefined;
  readonly doesNotMatch: readonly string[] | undefined;
  readonly beforeMs: number | undefined;
  readonly afterMs: number | undefined;
  readonly inSeconds: boolean;
}

export const HASHES = {
  md5: { name: "MD5", bytes: 16 },
  sha1: { name: "SHA-1", bytes: 20 },
  sha256: { name: "SHA-256", bytes: 32 },
  sha384: { name: "SHA-384", bytes: 48 },
  sha512: { name: "SHA-512", bytes: 64 },
} as const;
export type Hash = keyof typeof HASHES;
export type Checksum = [hash: Hash, hex: string];

export type Description = [storageClass: string, httpMetadata: string, customMetadata: string];

export type Part = [number: number, etag: string];

export interface Listing {
  readonly limit: number | undefined;
  readonly prefix: string | undefined;
  readonly cursor: string | undefined;
  readonly delimiter: string | undefined;
  readonly startAfter: string | undefined;
  readonly withHttp: boolean;
  readonly withCustom: boolean;
}

/** Sent as JSON, which is quicker for a thousand entries. */
export type Page = [entries: Entry[], prefixes: string[], cursor: string | null];

/** Without a body, the condition did not hold. */
export type Found = [entry: Entry, span: Span, body?: InTransit];

/** In place of a result. With no text, the stream that was to be stored broke. */
export interface Refused {
  readonly refused: string;
}
