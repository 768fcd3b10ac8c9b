// Argument conversions that the storage methods share, with workerd's errors.
import { core } from "ext:core/mod.js";
import { parameterError, raise, toDictionary } from "../core/conversions.ts";

const { getTime } = Date.prototype;
/** workerd counts nanoseconds in 64 bits. */
const MAX_TIME_MS = 2 ** 63 / 1e6;

/** One call's arguments. Positions count from 1. */
export class Arguments {
  constructor(
    readonly owner: string,
    readonly method: string,
    readonly values: readonly unknown[],
  ) {}

  /** Any value will do, `undefined` too, as long as it was passed. */
  required(position: number, type: string): unknown {
    return this.values.length >= position ? this.values[position - 1] : raise(this.#mismatch(position, type));
  }

  string(position: number, type = "string"): string {
    return `${this.required(position, type)}`;
  }

  options(position: number, type: string): Partial<Record<string, unknown>> {
    return toDictionary(this.values[position - 1] as object | undefined) ?? raise(this.#mismatch(position, type));
  }

  callback<Parameters extends unknown[]>(position: number): (...values: Parameters) => unknown {
    const value = this.values[position - 1];
    if (typeof value !== "function") throw this.#mismatch(position, "function");
    return value as (...values: Parameters) => unknown;
  }

  timeMs(position: number): number {
    const value = this.values[position - 1];
    const time: unknown = core.isDate(value) ? getTime.call(value) : value;
    if (typeof time !== "number") throw this.#mismatch(position, "date");
    if (!Number.isFinite(time)) throw new TypeError("The value cannot be converted because it is not a valid Date.");
    if (time >= MAX_TIME_MS) throw new TypeError("This API doesn't support dates after 2189.");
    if (time <= -MAX_TIME_MS) throw new TypeError("This API doesn't support dates before 1687.");
    return Math.trunc(time);
  }

  #mismatch(position: number, type: string): TypeError {
    return parameterError(this.owner, this.method, position, type);
  }
}

export function toInt32(value: unknown): number {
  const number = +(value as number);
  if (Number.isFinite(number) && (number < -(2 ** 31) || number >= 2 ** 31)) {
    throw new TypeError("Value out of range. Must be between -2147483648 and 2147483647 (inclusive).");
  }
  return number | 0;
}
