// `Buffer`: making one. The npm package lacks base64url and Node's errors, and converts text a byte at a time.
import { core } from "ext:core/mod.js";
import { invalidArgType, invalidArgValue, outOfRange } from "../errors.ts";
import { validateInteger, validateNumber, validateString } from "../validators.ts";
import { encodingNamed, findEncoding, UTF8 } from "./encodings.ts";
import { bufferMethods, checkBytes, compareBytes, MAX_LENGTH } from "./methods.ts";
import { numberMethods, outOfBounds } from "./numbers.ts";

/** The members that js-api itself uses. */
export interface Buffer extends Uint8Array<ArrayBuffer> {
  toString(encoding?: string, start?: number, end?: number): string;
  subarray(start?: number, end?: number): Buffer;
  equals(other: Uint8Array): boolean;
  write(text: string, offset?: number, length?: number, encoding?: string): number;
}

/** What `new Uint8Array` takes, giving a `Buffer` without a change of prototype. */
const Plain = class extends Uint8Array {} as unknown as {
  new (source: number | ArrayLike<number> | ArrayBufferLike, offset?: number, length?: number): Buffer;
  prototype: Buffer;
};

/** The same memory, not a copy. */
export function asBuffer(bytes: ArrayBufferView): Buffer {
  return new Plain(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

function fromArrayBuffer(memory: ArrayBufferLike, start: unknown, length: unknown): Buffer {
  const offset = Number(start) || 0;
  if (offset > memory.byteLength) throw outOfBounds("offset");
  if (length === undefined) return new Plain(memory, offset);
  const size = Math.max(Number(length) || 0, 0);
  if (size > memory.byteLength - offset) throw outOfBounds("length");
  return new Plain(memory, offset, size);
}

function fromObject(value: object, encodingOrOffset: unknown, length: unknown): Buffer | undefined {
  if (value instanceof Uint8Array) return new Plain(value);
  if (core.isAnyArrayBuffer(value)) return fromArrayBuffer(value, encodingOrOffset, length);
  const inner: unknown = value.valueOf?.();
  if (inner !== value && inner !== null && (typeof inner === "string" || typeof inner === "object")) {
    return from(inner, encodingOrOffset, length);
  }
  const fields = value as Record<string | symbol, unknown>;
  if (fields.length !== undefined || core.isAnyArrayBuffer(fields.buffer)) {
    return new Plain(typeof fields.length === "number" && fields.length > 0 ? (value as ArrayLike<number>) : 0);
  }
  if (fields.type === "Buffer" && Array.isArray(fields.data)) return new Plain(fields.data);
  const convert = fields[Symbol.toPrimitive];
  const text: unknown = typeof convert === "function" ? convert.call(value, "string") : undefined;
  return typeof text === "string" ? from(text, encodingOrOffset) : undefined;
}

function from(value: unknown, encodingOrOffset?: unknown, length?: unknown): Buffer {
  if (typeof value === "string") {
    return asBuffer((typeof encodingOrOffset === "string" ? encodingNamed(encodingOrOffset) : UTF8).toBytes(value));
  }
  const buffer = typeof value === "object" && value !== null && fromObject(value, encodingOrOffset, length);
  if (buffer) return buffer;
  const expected = ["string", "Buffer", "TypedArray", "ArrayBuffer", "SharedArrayBuffer", "Array", "Array-like Object"];
  throw invalidArgType("first argument", expected, value);
}

function alloc(size: number, fill?: unknown, encoding?: string): Buffer {
  validateNumber(size, "size");
  if (Number.isNaN(size)) throw invalidArgValue("size", size, undefined, RangeError);
  if (size >= MAX_LENGTH) throw outOfRange("size", `0 to ${MAX_LENGTH}`, size);
  const buffer = new Plain(size);
  if (fill === undefined) return buffer;
  if (encoding !== undefined) validateString(encoding, "encoding");
  bufferMethods.fill.call(buffer, fill, 0, buffer.length, encoding);
  return buffer;
}

function allocUnsafe(size: number): Buffer {
  return alloc(size);
}

const statics = {
  poolSize: 0,
  from,
  of: (...bytes: number[]): Buffer => new Plain(bytes),
  alloc,
  allocUnsafe,
  allocUnsafeSlow: allocUnsafe,
  isBuffer: (value: unknown): value is Buffer => value instanceof Plain,
  isEncoding: (name: unknown): boolean => typeof name === "string" && name !== "" && findEncoding(name) !== undefined,

  compare(a: Uint8Array, b: Uint8Array): number {
    return compareBytes(checkBytes(a, "a", typeof a), checkBytes(b, "b", typeof b));
  },

  concat(list: readonly Uint8Array[], length?: number): Buffer {
    if (!Array.isArray(list)) throw invalidArgType("list", "(Buffer|Uint8Array)[]", list);
    if (list.length === 0) return new Plain(0);
    let total = 0;
    for (const part of list) {
      if (!(part instanceof Uint8Array)) throw invalidArgType("list", "(Buffer|Uint8Array)[]", part);
      total += part.length;
    }
    if (length === undefined) length = total;
    validateInteger(length, "length", 0, MAX_LENGTH);
    const whole = new Plain(length);
    let offset = 0;
    for (const part of list) {
      if (offset >= length) break;
      if (part.length > 0) whole.set(part.length > length - offset ? part.subarray(0, length - offset) : part, offset);
      offset += part.length;
    }
    return whole;
  },

  byteLength(value: unknown, encoding?: string): number {
    if (typeof value === "string") return (findEncoding(encoding) ?? UTF8).byteLength(value);
    if (ArrayBuffer.isView(value) || core.isAnyArrayBuffer(value)) return value.byteLength;
    throw invalidArgType("string", ["string", "Buffer", "ArrayBuffer"], value);
  },
};

// Not a class, since old libraries call it without `new`.
export const Buffer = Object.assign(function Buffer(value: unknown, encodingOrOffset?: unknown, length?: unknown) {
  if (typeof value !== "number") return from(value, encodingOrOffset, length);
  if (typeof encodingOrOffset === "string") throw invalidArgType("string", "string", value);
  return alloc(value);
}, statics);

Buffer.prototype = Object.assign(Plain.prototype, bufferMethods, numberMethods, { constructor: Buffer });
Object.setPrototypeOf(Buffer, Uint8Array);
Object.defineProperty(Buffer, "name", { value: "Buffer" });
// `subarray` and `map` then skip the checks of `Buffer` itself.
Object.defineProperty(Buffer, Symbol.species, { value: Plain, configurable: true });
for (const [alias, name] of [
  ["parent", "buffer"],
  ["offset", "byteOffset"],
] as const) {
  Object.defineProperty(Buffer.prototype, alias, {
    enumerable: true,
    get(this: unknown) {
      return this instanceof Plain ? this[name] : undefined;
    },
  });
}
