// Bytes that are read once, a piece at a time: what lies beneath a body or a stream that crosses a port.
import { core } from "ext:core/mod.js";
import type { Piece } from "../core/parcel.ts";
import { type AbortSignal, onAbort } from "../web/abort.ts";
import { type Bytes, concatBytes, copyBytes } from "../web/bytes.ts";
import { encodeUtf8 } from "../web/encoding.ts";

/** The most that is gathered into one string or buffer. V8 aborts on an array with much more than an element for each. */
const MAX_BUFFERED_BYTES = 128_000_000;

export interface Chunks {
  readonly lengthBytes: number | undefined;
  /** The next piece, which is not empty and is the caller's to keep, or undefined at the end. One call at a time. */
  read(): Promise<Bytes | undefined>;
  /** In place of `read`, for a caller that only sends the piece on. */
  readToSend?(): Promise<Piece | undefined>;
  /** Gives up the rest, and ends a `read` that is waiting. */
  cancel(reason?: unknown): void;
}

/** All of a body, in memory. Its bytes may be shared, so they are never changed or handed out. */
export type Content = string | Bytes;

/** Content needs no reader, which keeps the usual body free of promises and copies. */
export type Input = Content | Chunks;

export function isContent(input: Input): input is Content {
  return typeof input === "string" || ArrayBuffer.isView(input);
}

export function lengthOf(input: Input): number | undefined {
  if (typeof input === "string") return core.byteLength(input);
  return isContent(input) ? input.length : input.lengthBytes;
}

export function ownBytes(content: Content): Bytes {
  return typeof content === "string" ? encodeUtf8(content) : copyBytes(content);
}

export function toChunks(input: Input): Chunks {
  if (!isContent(input)) return input;
  let bytes = input.length === 0 ? undefined : ownBytes(input);
  return {
    lengthBytes: bytes?.length ?? 0,
    read() {
      const all = bytes;
      bytes = undefined;
      return Promise.resolve(all);
    },
    cancel: () => (bytes = undefined),
  };
}

export async function readToEnd(chunks: Chunks): Promise<Bytes> {
  const parts: Bytes[] = [];
  let totalBytes = 0;
  for (let part; (part = await chunks.read()); parts.push(part)) {
    totalBytes += part.length;
    if (totalBytes <= MAX_BUFFERED_BYTES) continue;
    const error = new TypeError("Memory limit exceeded before EOF.");
    chunks.cancel(error);
    throw error;
  }
  return parts.length === 1 ? parts[0] : concatBytes(parts);
}

/** Fails with the signal's reason once it is aborted. */
export function untilAborted(input: Input, signal: AbortSignal): Chunks {
  const chunks = toChunks(input);
  const unsubscribe = isContent(input) ? undefined : onAbort(signal, (reason) => chunks.cancel(reason));
  return {
    lengthBytes: chunks.lengthBytes,
    async read() {
      let part: Bytes | undefined;
      try {
        part = await chunks.read();
      } finally {
        if (part === undefined) unsubscribe?.();
      }
      if (signal.aborted) throw signal.reason;
      return part;
    },
    cancel(reason) {
      unsubscribe?.();
      chunks.cancel(reason);
    },
  };
}
