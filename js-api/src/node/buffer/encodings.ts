// Node's encodings of bytes as text. The common ones run in V8 or in Rust.
import { core } from "ext:core/mod.js";
import { type Bytes } from "../../web/bytes.ts";
import { decodeUtf8, encodeUtf8, TextEncoder } from "../../web/encoding.ts";
import { unknownEncoding } from "../errors.ts";

export interface Encoding {
  readonly name: "utf8" | "utf16le" | "latin1" | "ascii" | "base64" | "base64url" | "hex";
  toBytes(text: string): Bytes;
  toText(bytes: Uint8Array): string;
  /** For base64 and hex, as if the text were well formed. */
  byteLength(text: string): number;
}

const { toBase64, toHex } = Uint8Array.prototype;
const encoder = new TextEncoder();
const UNITS_PER_CALL = 8192;

function latin1Bytes(text: string): Bytes {
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function latin1Text(bytes: Uint8Array): string {
  return bytes.length === 0 ? "" : core.encodeBinaryString(bytes);
}

function utf16Bytes(text: string): Bytes {
  const units = new Uint16Array(text.length);
  for (let i = 0; i < text.length; i++) units[i] = text.charCodeAt(i);
  return new Uint8Array(units.buffer);
}

/** Unlike a `TextDecoder`, it keeps lone surrogates. */
function utf16Text(bytes: Uint8Array): string {
  const units = new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >>> 1);
  let text = "";
  for (let i = 0; i < units.length; i += UNITS_PER_CALL) {
    text += Reflect.apply(String.fromCharCode, undefined, units.subarray(i, i + UNITS_PER_CALL));
  }
  return text;
}

/** Node takes either alphabet, skips what is in neither, and stops at padding. */
function base64Bytes(text: string): Bytes {
  try {
    return Uint8Array.fromBase64(text, /[-_]/.test(text) ? { alphabet: "base64url" } : undefined);
  } catch {
    const digits = text
      .split("=", 1)[0]
      .replaceAll("-", "+")
      .replaceAll("_", "/")
      .replace(/[^A-Za-z0-9+/]/g, "");
    return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
}

function base64Length(text: string): number {
  return ((text.length - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0)) * 3) >>> 2;
}

/** Node stops at the first pair that is not hexadecimal. */
function hexBytes(text: string): Bytes {
  const end = text.search(/[^0-9a-fA-F]/);
  return Uint8Array.fromHex(text.slice(0, (end < 0 ? text.length : end) & ~1));
}

export const UTF8: Encoding = {
  name: "utf8",
  toBytes: encodeUtf8,
  toText: decodeUtf8,
  byteLength: (text) => core.byteLength(text),
};
const UTF16: Encoding = {
  name: "utf16le",
  toBytes: utf16Bytes,
  toText: utf16Text,
  byteLength: (text) => text.length * 2,
};
const LATIN1: Encoding = {
  name: "latin1",
  toBytes: latin1Bytes,
  toText: latin1Text,
  byteLength: (text) => text.length,
};
const ASCII: Encoding = {
  ...LATIN1,
  name: "ascii",
  toText: (bytes) => latin1Text(new Uint8Array(bytes).map((byte) => byte & 0x7f)),
};
const BASE64: Encoding = {
  name: "base64",
  toBytes: base64Bytes,
  toText: (bytes) => toBase64.call(bytes),
  byteLength: base64Length,
};
const BASE64URL: Encoding = {
  ...BASE64,
  name: "base64url",
  toText: (bytes) => toBase64.call(bytes, { alphabet: "base64url", omitPadding: true }),
};
const HEX: Encoding = {
  name: "hex",
  toBytes: hexBytes,
  toText: (bytes) => toHex.call(bytes),
  byteLength: (text) => text.length >>> 1,
};

const BY_NAME = new Map<unknown, Encoding>([
  ...[UTF8, UTF16, LATIN1, ASCII, BASE64, BASE64URL, HEX].map((encoding) => [encoding.name, encoding] as const),
  ...[undefined, null, "", "utf-8"].map((name) => [name, UTF8] as const),
  ...["utf-16le", "ucs2", "ucs-2"].map((name) => [name, UTF16] as const),
  ["binary", LATIN1],
]);

/** No name means UTF-8. */
export function findEncoding(name: unknown): Encoding | undefined {
  return BY_NAME.get(name) ?? BY_NAME.get(`${name}`.toLowerCase());
}

export function encodingNamed(name: unknown): Encoding {
  const encoding = findEncoding(name);
  if (encoding === undefined) throw unknownEncoding(name);
  return encoding;
}

/** Writes the whole characters that fit, and returns the count of bytes. */
export function writeText(text: string, encoding: Encoding, target: Uint8Array): number {
  if (encoding === UTF8) return encoder.encodeInto(text, target).written;
  const bytes = encoding.toBytes(text);
  const length = Math.min(bytes.length, encoding === UTF16 ? target.length & ~1 : target.length);
  target.set(bytes.subarray(0, length));
  return length;
}
