// Appends the format's numbers and strings to a growing buffer.
import { core } from "ext:core/mod.js";
import { Tag } from "./format.ts";
import { ops } from "./intrinsics.ts";

const INITIAL_BYTES = 16 * 1024;
/** A buffer that has grown past this is given away rather than kept for the next value. */
const KEPT_BYTES = 256 * 1024;
/** Longer strings are copied faster by an op than by a loop. */
export const LOOP_CHARS = 24;
/** Generous, because pages that are never written cost nothing. */
const GROWTH = 4;
const MAX_VARINT_BYTES = 8;
const MAX_BYTES = 2 ** 31 - 1;

/** The characters read and the bytes written. */
const encoded = new Uint32Array(2);

export class ByteWriter {
  bytes = new Uint8Array(INITIAL_BYTES);
  length = 0;
  #view = new DataView(this.bytes.buffer);

  /** A view, which the next value overwrites. */
  written(): Uint8Array<ArrayBuffer> {
    return this.bytes.subarray(0, this.length);
  }

  /** Empties the writer, and returns what it held. */
  take(): Uint8Array<ArrayBuffer> {
    const { bytes, length } = this;
    this.clear();
    return bytes === this.bytes ? bytes.slice(0, length) : bytes.subarray(0, length);
  }

  clear(): void {
    this.length = 0;
    if (this.bytes.length > KEPT_BYTES) this.#adopt(new Uint8Array(INITIAL_BYTES));
  }

  byte(value: number): void {
    this.#reserve(1);
    this.bytes[this.length++] = value;
  }

  /** `value` is below 2^32. */
  varint(value: number): void {
    this.#reserve(MAX_VARINT_BYTES);
    this.length = this.#putVarint(this.length, value);
  }

  tagged(tag: Tag, value: number): void {
    this.#reserve(1 + MAX_VARINT_BYTES);
    this.bytes[this.length] = tag;
    this.length = this.#putVarint(this.length + 1, value);
  }

  double(tag: Tag, value: number): void {
    this.#reserve(9);
    this.bytes[this.length] = tag;
    this.#view.setFloat64(this.length + 1, value, true);
    this.length += 9;
  }

  number(value: number): void {
    // V8 writes as integers those that fit its 31-bit form.
    const small = (value << 1) >> 1 === value && (value !== 0 || 1 / value > 0);
    if (small) this.tagged(Tag.Int32, (value << 1) ^ (value >> 31));
    else this.double(Tag.Double, value);
  }

  bigInt(tag: Tag, value: bigint): void {
    const digits = value === 0n ? "" : (value < 0n ? -value : value).toString(16);
    const byteLength = Math.ceil(digits.length / 16) * 8;
    this.tagged(tag, byteLength * 2 + (value < 0n ? 1 : 0));
    this.raw(Uint8Array.fromHex(digits.padStart(byteLength * 2, "0")).reverse());
  }

  string(text: string): void {
    const count = text.length;
    this.#reserve(1 + MAX_VARINT_BYTES + count);
    const { bytes } = this;
    bytes[this.length] = Tag.Latin1String;
    const start = this.#putVarint(this.length + 1, count);
    let latin1: boolean;
    if (count > LOOP_CHARS) {
      latin1 = ops.op_latin1_write(text, bytes, start);
    } else {
      let bits = 0;
      for (let i = 0; i < count; i++) bits |= bytes[start + i] = text.charCodeAt(i);
      latin1 = bits < 0x100;
    }
    if (latin1) this.length = start + count;
    else this.#utf16(text);
  }

  raw(source: Uint8Array): void {
    this.#reserve(source.length);
    this.bytes.set(source, this.length);
    this.length += source.length;
  }

  /** With no tag or length. */
  utf8(text: string): void {
    // Room for ASCII at first, then for the worst that the rest could be.
    for (let room = text.length; text.length > 0; room = text.length * 3) {
      this.#reserve(room);
      ops.op_encoding_encode_into(text, this.bytes.subarray(this.length), encoded);
      this.length += encoded[1];
      text = text.slice(encoded[0]);
    }
  }

  /** A length and bytes, as host objects use. */
  sized(source: Uint8Array): void {
    this.varint(source.length);
    this.raw(source);
  }

  sizedText(text: string): void {
    this.sized(core.encode(text));
  }

  #utf16(text: string): void {
    const byteLength = text.length * 2;
    this.#reserve(2 + MAX_VARINT_BYTES + byteLength);
    // The characters start at an even offset.
    if (this.#putVarint(this.length + 1, byteLength) & 1) this.byte(Tag.Padding);
    this.tagged(Tag.Utf16String, byteLength);
    const start = this.length;
    if (text.length > LOOP_CHARS) ops.op_utf16_write(text, this.bytes, start);
    else for (let i = 0; i < text.length; i++) this.#view.setUint16(start + i * 2, text.charCodeAt(i), true);
    this.length += byteLength;
  }

  #putVarint(offset: number, value: number): number {
    const { bytes } = this;
    for (; value > 0x7f; value >>>= 7) bytes[offset++] = value | 0x80;
    bytes[offset] = value;
    return offset + 1;
  }

  #reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.#grow(this.length + count);
  }

  #grow(needed: number): void {
    if (needed > MAX_BYTES) throw new RangeError("The value is too large to serialize: the limit is 2 GiB.");
    // The slack saves copying one large string or buffer again for the few bytes that follow it.
    const grown = new Uint8Array(Math.min(Math.max(needed + INITIAL_BYTES, this.bytes.length * GROWTH), MAX_BYTES));
    grown.set(this.bytes.subarray(0, this.length));
    this.#adopt(grown);
  }

  #adopt(bytes: Uint8Array<ArrayBuffer>): void {
    this.bytes = bytes;
    this.#view = new DataView(bytes.buffer);
  }
}

/** Taken while in use, because a getter or `toJSON` may write something else. */
let idleWriter: ByteWriter | undefined;

/** `use` must be done with the writer's bytes when it returns. */
export function withWriter<Result>(use: (writer: ByteWriter) => Result): Result {
  const writer = idleWriter ?? new ByteWriter();
  idleWriter = undefined;
  let result: Result;
  try {
    result = use(writer);
  } finally {
    writer.clear();
    idleWriter = writer;
  }
  return result;
}
