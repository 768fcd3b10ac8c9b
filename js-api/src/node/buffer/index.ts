// `node:buffer`.
import { core } from "ext:core/mod.js";
import { viewBytes } from "../../web/bytes.ts";
import { TextDecoder } from "../../web/encoding.ts";
import { invalidArgType } from "../errors.ts";
import { Buffer } from "./buffer.ts";
import { findEncoding } from "./encodings.ts";
import { MAX_LENGTH } from "./methods.ts";

export { Blob, File } from "../../web/blob.ts";
export { atob, btoa } from "../../web/encoding.ts";
export { INSPECT_MAX_BYTES } from "./methods.ts";
export { Buffer };

export const kMaxLength = MAX_LENGTH;
export const kStringMaxLength = 536_870_888;
export const constants = { MAX_LENGTH, MAX_STRING_LENGTH: kStringMaxLength };

export function SlowBuffer(size: number): Buffer {
  return Buffer.alloc(+size);
}
Object.setPrototypeOf(SlowBuffer.prototype, Uint8Array.prototype);
Object.setPrototypeOf(SlowBuffer, Uint8Array);

function bytesOf(input: unknown): Uint8Array {
  if (!ArrayBuffer.isView(input) && !core.isAnyArrayBuffer(input)) {
    throw invalidArgType("input", ["ArrayBuffer", "Buffer", "TypedArray"], input);
  }
  const memory = ArrayBuffer.isView(input) ? input.buffer : input;
  if ((memory as ArrayBuffer).detached) throw new Error("Unable to determine if buffer is valid when it is detached");
  return viewBytes(input);
}

export function isAscii(input: unknown): boolean {
  return bytesOf(input).every((byte) => byte < 0x80);
}

export function isUtf8(input: unknown): boolean {
  const bytes = bytesOf(input);
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}

/** Characters that the target cannot hold become question marks. */
export function transcode(source: Uint8Array, fromName: string, toName: string): Buffer {
  if (!ArrayBuffer.isView(source)) throw invalidArgType("source", "ArrayBufferView", typeof source);
  const [from, to] = [fromName, toName].map(findEncoding);
  if (from === undefined || to === undefined || /^(base64|hex)/.test(from.name) || /^(base64|hex)/.test(to.name)) {
    throw new Error("Unable to transcode buffer due to unsupported encoding");
  }
  if (from === to) return Buffer.from(viewBytes(source));
  if (
    from.name === "utf16le"
      ? source.byteLength % 2 === 1
      : from.name === "utf8" && to.name === "utf16le" && !isUtf8(source)
  ) {
    throw new Error("Unable to transcode buffer");
  }
  const text = (from.name === "ascii" ? findEncoding("latin1")! : from).toText(viewBytes(source));
  const foreign =
    to.name === "ascii" ? /[\u0080-\u{10ffff}]/gu : to.name === "latin1" ? /[\u0100-\u{10ffff}]/gu : undefined;
  return Buffer.from(foreign ? text.replace(foreign, "?") : text, to.name);
}

export function resolveObjectURL(): never {
  throw new Error("resolveObjectURL is not implemented");
}
