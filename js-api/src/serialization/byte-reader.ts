// Takes the format's numbers and strings from a buffer, never reading past its end.
import { core } from "ext:core/mod.js";
import { dataCloneError, ops } from "./intrinsics.ts";

const { fromCharCode } = String;

/** V8 joins strings shorter than this into flat ones. */
const JOINED_CHARS = 13;
/** Strings are cut from a decoded stretch of this many bytes, which is the most that a small one can keep alive. */
const WINDOW_BYTES = 1024;
const CACHED_KEY_CHARS = 32;
/** Property names seen lately, by hash. They are interned by their first use, which makes later stores fast. */
const recentKeys: string[] = Array.from({ length: 1024 }, () => "");

const doubleHalves = new Int32Array(2);
const doubleValue = new Float64Array(doubleHalves.buffer);

export function malformed(): Error {
  return dataCloneError("Unable to deserialize cloned data.");
}

export class ByteReader {
  offset = 0;
  /** The bytes from `#windowStart` on, as text. */
  #window: string;
  #windowStart = 0;

  constructor(
    readonly bytes: Uint8Array,
    readonly end: number,
    /** All the bytes as text, if the caller has that already. */
    text = "",
  ) {
    this.#window = text;
  }

  /** -1 at the end. */
  peek(): number {
    return this.offset < this.end ? this.bytes[this.offset] : -1;
  }

  byte(): number {
    if (this.offset >= this.end) throw malformed();
    return this.bytes[this.offset++];
  }

  varint(): number {
    let byte = this.byte();
    if (byte < 0x80) return byte;
    let value = byte & 0x7f;
    for (let shift = 7; shift < 35; shift += 7) {
      byte = this.byte();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value >>> 0;
    }
    throw malformed();
  }

  int32(): number {
    const zigzag = this.varint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  double(): number {
    const start = this.#skip(8);
    doubleHalves[0] = int32At(this.bytes, start);
    doubleHalves[1] = int32At(this.bytes, start + 4);
    return doubleValue[0];
  }

  bigInt(): bigint {
    const header = this.varint();
    const digits = this.raw(header >>> 1).toReversed();
    const magnitude = BigInt(`0x0${digits.toHex()}`);
    return header & 1 ? -magnitude : magnitude;
  }

  latin1(): string {
    const length = this.varint();
    const start = this.#skip(length);
    if (this.offset > this.#windowStart + this.#window.length) {
      const isShortAndLast = length < JOINED_CHARS && this.end - start < WINDOW_BYTES;
      if (isShortAndLast || length > WINDOW_BYTES / 2) return latin1At(this.bytes, start, length);
      this.#window = ops.op_latin1_read(this.bytes, start, Math.min(WINDOW_BYTES, this.end - start));
      this.#windowStart = start;
    }
    return this.#window.substring(start - this.#windowStart, this.offset - this.#windowStart);
  }

  /** `latin1`, for a string that is likely to have been read before. */
  latin1Key(): string {
    const length = this.varint();
    const start = this.#skip(length);
    const { bytes } = this;
    if (length > CACHED_KEY_CHARS) return latin1At(bytes, start, length);
    let hash = length;
    for (let i = 0; i < length; i++) hash = (hash * 31 + bytes[start + i]) & 0xffffff;
    const slot = hash & (recentKeys.length - 1);
    const recent = recentKeys[slot];
    if (recent.length === length) {
      let same = 0;
      while (same < length && recent.charCodeAt(same) === bytes[start + same]) same++;
      if (same === length) return recent;
    }
    return (recentKeys[slot] = latin1At(bytes, start, length));
  }

  utf16(): string {
    const byteLength = this.varint();
    if (byteLength & 1) throw malformed();
    return ops.op_utf16_read(this.bytes, this.#skip(byteLength), byteLength);
  }

  /** A view of the source, not a copy. */
  raw(length: number): Uint8Array {
    return this.bytes.subarray(this.#skip(length), this.offset);
  }

  sized(): Uint8Array {
    return this.raw(this.varint());
  }

  sizedText(): string {
    return core.decode(this.sized());
  }

  /** Returns where the skipped bytes start. */
  #skip(count: number): number {
    const start = this.offset;
    if (count > this.end - start) throw malformed();
    this.offset = start + count;
    return start;
  }
}

function int32At(bytes: Uint8Array, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
}

export function latin1At(bytes: Uint8Array, start: number, length: number): string {
  if (length >= JOINED_CHARS) return ops.op_latin1_read(bytes, start, length);
  const end = start + length;
  let text = "";
  let at = start;
  for (; at + 4 <= end; at += 4) text += fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]);
  if (at + 2 <= end) text += fromCharCode(bytes[at++], bytes[at++]);
  return at < end ? text + fromCharCode(bytes[at]) : text;
}
