// Views and copies of binary data.
import { core } from "ext:core/mod.js";

export type Bytes = Uint8Array<ArrayBuffer>;
export type BufferSource = ArrayBufferLike | ArrayBufferView;

export function isBufferSource(value: unknown): value is BufferSource {
  return ArrayBuffer.isView(value) || core.isAnyArrayBuffer(value);
}

/** The same memory, not a copy. A detached buffer reads as empty. */
export function viewBytes(source: BufferSource): Bytes {
  if (source.byteLength === 0) return new Uint8Array(0);
  if (source instanceof Uint8Array) return source as Bytes;
  if (!ArrayBuffer.isView(source)) return new Uint8Array(source as ArrayBuffer);
  return new Uint8Array(source.buffer as ArrayBuffer, source.byteOffset, source.byteLength);
}

export function copyBytes(source: BufferSource): Bytes {
  return new Uint8Array(viewBytes(source));
}

/** Always a new buffer. */
export function concatBytes(parts: readonly Uint8Array[]): Bytes {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    if (part.length > 0) whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}
