// Queuing strategies, and the checks on what the stream constructors are given.
import {
  constructorParameterError,
  defineInterface,
  fieldError,
  isObject,
  raise,
  toDictionary,
} from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";

export type Measure = (chunk: unknown) => number;

export interface QueuingStrategy {
  highWaterMark?: number | bigint;
  size?: Measure;
}

/** workerd's conversion to an unsigned 64-bit integer. */
export function toCount(value: unknown): number {
  const count = typeof value === "bigint" ? Number(value) : +(value as number);
  if (!Number.isFinite(count)) throw new TypeError("The value cannot be converted because it is not an integer.");
  if (count >= 0) return Math.trunc(count);
  throw new TypeError("The value cannot be converted because it is negative and this API expects a positive bigint.");
}

export function toOptionalCount(value: unknown): number | undefined {
  return value === undefined ? undefined : toCount(value);
}

/** A method of the dictionary that workerd calls `owner`, bound to it. */
export function methodOf(
  dictionary: object,
  owner: string,
  name: string,
): ((...values: unknown[]) => unknown) | undefined {
  const method: unknown = Reflect.get(dictionary, name);
  if (method === undefined) return undefined;
  if (typeof method !== "function") throw fieldError(owner, name, "function");
  return (...values) => Reflect.apply(method, dictionary, values);
}

export function readStrategy(
  given: QueuingStrategy | undefined,
  owner: string,
  position: number,
): { highWaterMark: number | undefined; measure: Measure | undefined } {
  const strategy = toDictionary(given) ?? raise(constructorParameterError(owner, position, "StreamQueuingStrategy"));
  const highWaterMark = toOptionalCount(strategy.highWaterMark);
  const size = methodOf(strategy, "StreamQueuingStrategy", "size");
  return { highWaterMark, measure: size && ((chunk) => toCount(size(chunk))) };
}

export function assertConstructible(name: string): void {
  if (flags.streams_enable_constructors) return;
  throw new Error(
    `To use the new ${name}() constructor, enable the streams_enable_constructors compatibility flag. Refer to the ` +
      "docs for more information: https://developers.cloudflare.com/workers/platform/compatibility-dates/#compatibility-flags",
  );
}

function strategyClass(
  name: string,
  size: (chunk: unknown) => unknown,
): new (init: { highWaterMark: number }) => object {
  class Strategy {
    readonly #highWaterMark: number;

    constructor(init: { highWaterMark: number }) {
      if (!isObject(init)) throw constructorParameterError(name, 1, "QueuingStrategyInit");
      this.#highWaterMark = +init.highWaterMark;
    }

    get highWaterMark(): number {
      return this.#highWaterMark;
    }

    get size(): unknown {
      return size;
    }
  }
  defineInterface(Strategy, name);
  return Strategy;
}

export const CountQueuingStrategy = strategyClass("CountQueuingStrategy", () => 1);
export const ByteLengthQueuingStrategy = strategyClass("ByteLengthQueuingStrategy", (chunk) =>
  isObject(chunk) ? Reflect.get(chunk, "byteLength") : undefined,
);
