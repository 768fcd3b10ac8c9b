// Random bytes and numbers. They come from WebCrypto, so its 64 KiB limit and its ban at global scope apply.
import { Buffer } from "../buffer/buffer.ts";
import { MAX_LENGTH } from "../buffer/methods.ts";
import { crypto } from "../../crypto/index.ts";
import { invalidArgType, outOfRange } from "../errors.ts";
import { validateBoolean, validateInteger, validateObject } from "../validators.ts";
import { bytesOf, deliver, type Options } from "./conventions.ts";

const INTEGER_BYTES = 6;
const MAX_RANGE = 2 ** (8 * INTEGER_BYTES) - 1;

function targetBytes(target: unknown): Uint8Array {
  const bytes = typeof target === "string" ? undefined : bytesOf(target);
  if (bytes !== undefined) return bytes;
  throw invalidArgType("buffer", ["TypedArray", "DataView", "ArrayBuffer", "SharedArrayBuffer"], target);
}

export function randomBytes(size: unknown, callback?: unknown): Buffer | undefined {
  validateInteger(size, "size", 0, MAX_LENGTH);
  const fill = (): Buffer => crypto.getRandomValues(Buffer.alloc(size)) as Buffer;
  return callback === undefined ? fill() : deliver(callback, () => [fill()]);
}

/** As in workerd, a typed array's `offset` and `size` count elements, and the result is the part that was filled. */
export function randomFillSync(target: unknown, offset: unknown = 0, size?: unknown): ArrayBufferView {
  const bytes = targetBytes(target);
  validateInteger(offset, "offset", 0, MAX_LENGTH);
  if (size !== undefined) validateInteger(size, "size", 0, bytes.length - offset);
  const whole = !ArrayBuffer.isView(target) ? Buffer.from(bytes.buffer) : target instanceof DataView ? bytes : target;
  return crypto.getRandomValues((whole as Uint8Array).subarray(offset, size === undefined ? size : offset + size));
}

export function randomFill(target: unknown, ...rest: unknown[]): void {
  const { length } = targetBytes(target);
  const callbackAt = rest.slice(0, 3).findLastIndex((value) => typeof value === "function");
  const offset = callbackAt > 0 ? rest[0] : 0;
  validateInteger(offset, "offset", 0, length);
  const size = callbackAt > 1 ? rest[1] : length - offset;
  validateInteger(size, "size", 0, length - offset);
  deliver(rest[callbackAt < 0 ? 2 : callbackAt], () => {
    randomFillSync(target, offset, size);
    return [target];
  });
}

const integerBytes = new Uint8Array(INTEGER_BYTES);

function drawInteger(min: number, max: number): number {
  const range = max - min;
  if (range > MAX_RANGE) throw outOfRange(max ? "max" : "max - min", `<= ${MAX_RANGE}`, range);
  // Draws past the last whole multiple of the range would favour small numbers. Fewer than half are.
  const limit = MAX_RANGE - (MAX_RANGE % range);
  for (;;) {
    crypto.getRandomValues(integerBytes);
    const drawn = integerBytes.reduce((sum, byte) => sum * 256 + byte, 0);
    if (drawn < limit) return min + (drawn % range);
  }
}

export function randomInt(...values: unknown[]): number | undefined {
  const hasMin = typeof values[2] === "function" || (values.length === 2 && typeof values[1] !== "function");
  const [min, max, callback] = hasMin ? values : [0, ...values];
  validateInteger(min, "min");
  validateInteger(max, "max");
  if (min >= max) throw outOfRange("min", "min < max", min);
  return callback === undefined ? drawInteger(min, max) : deliver(callback, () => [drawInteger(min, max)]);
}

export function randomUUID(options: unknown = {}): string {
  validateObject(options, "options");
  const { disableEntropyCache = false } = options as Options;
  validateBoolean(disableEntropyCache, "options.disableEntropyCache");
  return crypto.randomUUID();
}
