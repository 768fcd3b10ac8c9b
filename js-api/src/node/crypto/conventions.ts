// What all of node:crypto shares: bytes in and out, callbacks, and how failures read.
import { Buffer } from "../buffer/buffer.ts";
import { orThrow } from "../../crypto/errors.ts";
import { toBytes } from "../../crypto/arguments.ts";
import { queueMicrotask } from "../../web/timers.ts";
import { invalidArgType, outOfRange } from "../errors.ts";
import { validateFunction, validateInteger } from "../validators.ts";

export type Options = Readonly<Record<string, unknown>>;
export type Output = Buffer | string;

export const VIEW_TYPES = ["Buffer", "TypedArray", "DataView"];
export const TEXT_OR_VIEW_TYPES = ["string", ...VIEW_TYPES];
const SOURCE_TYPES = ["string", "ArrayBuffer", ...VIEW_TYPES];

/** The bytes of a string, buffer or view, without copying; undefined for anything else. */
export function bytesOf(value: unknown, encoding?: unknown): Uint8Array | undefined {
  if (typeof value === "string") return Buffer.from(value, encoding === "buffer" ? "utf8" : (encoding as string));
  return value instanceof SharedArrayBuffer ? new Uint8Array(value) : toBytes(value);
}

export function bytesArgument(value: unknown, name: string, encoding?: unknown, expected = SOURCE_TYPES): Uint8Array {
  const bytes = bytesOf(value, encoding);
  if (bytes === undefined) throw invalidArgType(name, expected, value);
  return bytes;
}

/** Refuses an `ArrayBuffer`. */
export function textOrViewArgument(value: unknown, name: string, encoding?: unknown): Uint8Array {
  if (typeof value === "string" || ArrayBuffer.isView(value)) return bytesArgument(value, name, encoding);
  throw invalidArgType(name, TEXT_OR_VIEW_TYPES, value);
}

export function viewArgument(value: unknown, name: string): Uint8Array {
  if (ArrayBuffer.isView(value)) return bytesArgument(value, name);
  throw invalidArgType(name, VIEW_TYPES, value);
}

/** Takes over an `ArrayBuffer`, and copies a view. */
export function output(bytes: ArrayBuffer | Uint8Array, encoding?: unknown): Output {
  const buffer = Buffer.from(bytes);
  return encoding && encoding !== "buffer" ? buffer.toString(encoding as string) : buffer;
}

export function toBigInt(bigEndian: ArrayBuffer | Uint8Array): bigint {
  return BigInt(`0x0${output(bigEndian, "hex")}`);
}

export function toBigEndian(value: bigint | number): Uint8Array {
  const digits = value.toString(16);
  return Uint8Array.fromHex(digits.length % 2 === 0 ? digits : `0${digits}`);
}

/** Runs an op. Its failure becomes `message`, which is all that workerd says, unless one of our limits is the cause. */
export function failingAs<Result>(message: string, run: () => Result): Result {
  return orThrow(run, (reason) =>
    reason.startsWith("the limit") ? new RangeError(`${message}: ${reason}`) : new Error(message),
  );
}

/** Does the work now, and tells `callback` of its results or its error once the caller has returned. */
export function deliver(callback: unknown, work: () => unknown[]): undefined {
  validateFunction(callback, "callback");
  let outcome: unknown[];
  try {
    outcome = [null, ...work()];
  } catch (error) {
    outcome = [error];
  }
  queueMicrotask(() => Reflect.apply(callback, undefined, outcome));
}

export function validateInt32(value: unknown, name: string, min = -(2 ** 31)): asserts value is number {
  validateInteger(value, name, min, 2 ** 31 - 1);
}

export function validateUint32(value: unknown, name: string): asserts value is number {
  validateInteger(value, name, -Infinity, Infinity);
  if (value < 0 || value >= 2 ** 32) throw outOfRange(name, `>= 0 && < ${2 ** 32}`, value);
}

/** Node's older classes can be called without `new`. */
export function callable<Class extends new (...values: never[]) => object>(type: Class): Class {
  const proxy = new Proxy(type, { apply: (_type, _receiver, values) => Reflect.construct(type, values) });
  type.prototype.constructor = proxy;
  return proxy;
}
