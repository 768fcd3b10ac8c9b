// A buffer's methods for text, comparing, searching and copying.
import { INSPECT } from "../../core/summary.ts";
import { viewBytes } from "../../web/bytes.ts";
import { invalidArgType, invalidArgValue, nodeError, outOfRange, unknownEncoding } from "../errors.ts";
import { validateInteger, validateNumber } from "../validators.ts";
import { type Encoding, encodingNamed, UTF8, writeText } from "./encodings.ts";

export const MAX_LENGTH = 2 ** 31 - 1;
export const INSPECT_MAX_BYTES = 50;

const { fill, indexOf, lastIndexOf } = Uint8Array.prototype;

function range(bytes: Uint8Array, start: number, end: number): Uint8Array {
  return start === 0 && end === bytes.length ? bytes : bytes.subarray(start, end);
}

export function checkBytes(value: unknown, name: string, shown = value): Uint8Array {
  if (value instanceof Uint8Array) return value;
  throw invalidArgType(name, ["Buffer", "Uint8Array"], shown);
}

export function compareBytes(a: Uint8Array, b: Uint8Array): number {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) if (a[i] !== b[i]) return a[i] < b[i] ? -1 : 1;
  return Math.sign(a.length - b.length);
}

function checkedIndex(value: number | undefined, name: string, fallback: number, max: number): number {
  if (value === undefined) return fallback;
  validateInteger(value, name, 0, max);
  return value;
}

function copyIndex(value: unknown, name: string): number {
  const index = Math.floor(Number(value)) || 0;
  if (index < 0) throw outOfRange(name, ">= 0", index);
  if (index >= 2 ** 32 && name !== "targetStart") throw outOfRange(name, `< ${2 ** 32}`, index);
  return index;
}

function search(bytes: Uint8Array, value: unknown, from: unknown, name: unknown, forwards: boolean): number {
  if (typeof from === "string") [name, from] = [from, undefined];
  let start = Math.min(Math.max(Math.trunc(Number(from)), -MAX_LENGTH), MAX_LENGTH);
  if (Number.isNaN(start)) start = forwards ? 0 : bytes.length;
  const find = forwards ? indexOf : lastIndexOf;
  if (typeof value === "number") return find.call(bytes, value & 0xff, start);
  if (typeof value !== "string" && !(value instanceof Uint8Array)) {
    throw invalidArgType("value", ["number", "string", "Buffer", "Uint8Array"], value);
  }
  const encoding = encodingNamed(name);
  const needle = typeof value === "string" ? encoding.toBytes(value) : value;
  if (start < 0) start += bytes.length;
  if (needle.length === 0) return Math.min(Math.max(start, 0), bytes.length);
  const unit = encoding.name === "utf16le" ? 2 : 1;
  const length = needle.length - (needle.length % unit);
  const last = bytes.length - length;
  if (length === 0) return -1;
  let at = forwards ? Math.max(start - (start % unit), 0) : Math.min(start, last);
  for (; at >= 0 && at <= last; at += forwards ? 1 : -1) {
    if (bytes[at] !== needle[0]) at = find.call(bytes, needle[0], at);
    if (at < 0 || at > last) break;
    let matched = 1;
    while (matched < length && bytes[at + matched] === needle[matched]) matched++;
    if (matched === length && at % unit === 0) return at;
  }
  return -1;
}

function swap(bytes: Uint8Array, size: number): Uint8Array {
  if (bytes.length % size !== 0) {
    throw nodeError("ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${size * 8}-bits`, RangeError);
  }
  for (let start = 0; start < bytes.length; start += size) {
    for (let low = start, high = start + size - 1; low < high; low++, high--) {
      const byte = bytes[low];
      bytes[low] = bytes[high];
      bytes[high] = byte;
    }
  }
  return bytes;
}

function repeatInto(target: Uint8Array, pattern: Uint8Array): void {
  target.set(pattern.subarray(0, target.length));
  for (let done = pattern.length; done < target.length; done *= 2) target.copyWithin(done, 0, done);
}

function toString(this: Uint8Array, name?: unknown, start = 0, end = this.length): string {
  start = Math.max(Math.trunc(start) || 0, 0);
  end = Math.min(Math.trunc(end) || 0, this.length);
  if (end <= start) return "";
  if (name === null || name === "") throw unknownEncoding(name);
  return encodingNamed(name).toText(range(this, start, end));
}

function inspect(
  this: Uint8Array,
  _depth?: number,
  options?: object,
  show?: (value: unknown, options: object) => string,
): string {
  const hidden = this.length - INSPECT_MAX_BYTES;
  const digits = toString.call(this, "hex", 0, INSPECT_MAX_BYTES).replace(/..(?!$)/g, "$& ");
  const parts = [hidden > 0 ? `${digits} ... ${hidden} more byte${hidden > 1 ? "s" : ""}` : digits];
  // Listing the keys of a large buffer would list every index.
  if (show !== undefined && this.length <= 4096) {
    for (const key of Object.keys(this).slice(this.length))
      parts.push(`${key}: ${show(Reflect.get(this, key), { ...options })}`);
  }
  return `<Buffer ${parts.filter(Boolean).join(", ")}>`;
}

function textMethods(prefix: string, encoding: Encoding): object {
  return {
    [`${prefix}Slice`](this: Uint8Array, start?: number, end?: number): string {
      const { length } = this;
      return encoding.toText(
        range(this, checkedIndex(start, "start", 0, length), checkedIndex(end, "end", length, length)),
      );
    },
    [`${prefix}Write`](this: Uint8Array, text: string, offset?: number, length?: number): number {
      const start = checkedIndex(offset ?? 0, "offset", 0, this.length);
      const room = this.length - start;
      return writeText(
        `${text}`,
        encoding,
        range(this, start, start + checkedIndex(length ?? room, "length", room, room)),
      );
    },
  };
}

export const bufferMethods = {
  toString,
  toLocaleString: toString,
  inspect,
  [INSPECT]: inspect,

  toJSON(this: Uint8Array): object {
    return { type: "Buffer", data: Array.from(this) };
  },

  write(this: Uint8Array, text: string, offset?: number | string, length?: number | string, name?: string): number {
    if (typeof offset === "string" && length === undefined) [name, offset] = [offset, undefined];
    else if (typeof length === "string") [name, length] = [length, undefined];
    const start = checkedIndex(offset as number, "offset", 0, this.length);
    const end = Math.min(start + checkedIndex(length as number, "length", this.length, this.length), this.length);
    return writeText(`${text}`, name ? encodingNamed(name) : UTF8, range(this, start, end));
  },

  equals(this: Uint8Array, other: Uint8Array): boolean {
    return checkBytes(other, "b", typeof other).length === this.length && compareBytes(this, other) === 0;
  },

  compare(
    this: Uint8Array,
    target: Uint8Array,
    start?: number,
    end?: number,
    ownStart?: number,
    ownEnd?: number,
  ): number {
    const { length } = checkBytes(target, "target");
    const theirs = range(
      target,
      checkedIndex(start, "targetStart", 0, MAX_LENGTH),
      checkedIndex(end, "targetEnd", length, length),
    );
    ownStart = checkedIndex(ownStart, "sourceStart", 0, MAX_LENGTH);
    return compareBytes(range(this, ownStart, checkedIndex(ownEnd, "sourceEnd", this.length, this.length)), theirs);
  },

  indexOf(this: Uint8Array, value: unknown, from?: unknown, name?: string): number {
    return search(this, value, from, name, true);
  },

  lastIndexOf(this: Uint8Array, value: unknown, from?: unknown, name?: string): number {
    return search(this, value, from, name, false);
  },

  includes(this: Uint8Array, value: unknown, from?: unknown, name?: string): boolean {
    return search(this, value, from, name, true) !== -1;
  },

  slice(this: Uint8Array, start?: number, end?: number): Uint8Array {
    return this.subarray(start, end);
  },

  copy(this: Uint8Array, target: Uint8Array, targetStart?: number, sourceStart?: number, sourceEnd?: number): number {
    checkBytes(target, "target");
    const to = copyIndex(targetStart, "targetStart");
    const start = copyIndex(sourceStart, "sourceStart");
    const end = Math.min(copyIndex(sourceEnd ?? this.length, "sourceEnd"), this.length, start + target.length - to);
    if (end <= start) return 0;
    target.set(range(this, start, end), to);
    return end - start;
  },

  fill(this: Uint8Array, value: unknown, start?: number | string, end?: number | string, name?: string): Uint8Array {
    if (typeof value === "string") {
      if (typeof start === "string") [name, start, end] = [start, undefined, undefined];
      else if (typeof end === "string") [name, end] = [end, undefined];
    }
    const pattern = typeof value === "string" ? encodingNamed(name).toBytes(value) : value;
    if (start === undefined) start = 0;
    if (end === undefined) end = this.length;
    validateNumber(start, "start");
    validateNumber(end, "end");
    if (end < 0 || end > this.length) throw outOfRange("end", `0 to ${this.length}`, end);
    if (start < 0 || start > this.length) throw outOfRange("start", "0 to end", start);
    if (end <= start) return this;
    if (!ArrayBuffer.isView(pattern) || value === "") return fill.call(this, Number(value) & 0xff, start, end);
    if (pattern.byteLength === 0) throw invalidArgValue("value", typeof value === "string" ? value : "zero-length");
    repeatInto(range(this, start, end), viewBytes(pattern));
    return this;
  },

  swap16(this: Uint8Array): Uint8Array {
    return swap(this, 2);
  },

  swap32(this: Uint8Array): Uint8Array {
    return swap(this, 4);
  },

  swap64(this: Uint8Array): Uint8Array {
    return swap(this, 8);
  },
};

for (const name of ["ascii", "base64", "base64url", "hex", "latin1", "ucs2", "utf8"]) {
  Object.assign(bufferMethods, textMethods(name, encodingNamed(name)));
}
