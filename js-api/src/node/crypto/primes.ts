// Generating and checking primes.
import { invalidArgType, outOfRange } from "../errors.ts";
import { validateBoolean, validateFunction, validateObject } from "../validators.ts";
import { bytesOf, deliver, failingAs, type Options, toBigEndian, toBigInt, validateInt32 } from "./conventions.ts";
import { ops } from "./ops.ts";

const MAX_PRIME_BITS = 8192;
const MAX_CHECKS = 64;
/** The values of `add` that workerd allows, each with a `rem` of one less. */
const MODULI = [12n, 24n, 60n];

function numberArgument(value: unknown, name: string): Uint8Array {
  if (typeof value === "bigint") {
    if (value < 0n) throw outOfRange(name, ">= 0", value);
    return toBigEndian(value);
  }
  const bytes = typeof value === "string" ? undefined : bytesOf(value);
  if (bytes !== undefined) return bytes;
  throw invalidArgType(name, ["ArrayBuffer", "TypedArray", "Buffer", "DataView", "bigint"], value);
}

function prepareSearch(bits: number, options: unknown = {}): () => bigint | ArrayBuffer {
  validateObject(options, "options");
  const { safe = false, bigint = false, add, rem } = options as Options;
  validateBoolean(safe, "options.safe");
  validateBoolean(bigint, "options.bigint");
  const modulus = add === undefined ? undefined : toBigInt(numberArgument(add, "options.add"));
  const remainder = rem === undefined ? undefined : toBigInt(numberArgument(rem, "options.rem"));
  return () => {
    if (bits > MAX_PRIME_BITS) throw new RangeError(`generatePrime size exceeds maximum (${MAX_PRIME_BITS} bits)`);
    if (modulus !== undefined) {
      if (!MODULI.includes(modulus) || remainder !== modulus - 1n)
        throw new RangeError("Invalid values for add and rem");
      if (modulus.toString(2).length > bits) {
        throw new RangeError("options.add must not be bigger than size of the requested prime");
      }
    }
    const prime = failingAs("Error while generating prime", () =>
      ops.op_prime_generate(bits, safe, Number(modulus ?? 0), Number(remainder ?? 0)),
    );
    return bigint ? toBigInt(prime) : prime;
  };
}

export function generatePrimeSync(bits: unknown, options?: unknown): bigint | ArrayBuffer {
  validateInt32(bits, "size", 1);
  return prepareSearch(bits, options)();
}

export function generatePrime(bits: unknown, options: unknown, callback?: unknown): void {
  validateInt32(bits, "size", 1);
  if (typeof options === "function") return generatePrime(bits, {}, options);
  validateFunction(callback, "callback");
  const search = prepareSearch(bits, options);
  deliver(callback, () => [search()]);
}

function prepareCheck(candidate: unknown, options: unknown = {}): () => boolean {
  const bytes = numberArgument(candidate, "candidate");
  validateObject(options, "options");
  const { checks = 0 } = options as Options;
  validateInt32(checks, "options.checks", 0);
  return () => {
    if (checks > MAX_CHECKS) throw new RangeError("Invalid number of checks");
    if (bytes.length * 8 > MAX_PRIME_BITS) throw new RangeError("checkPrime candidate exceeds maximum size");
    return failingAs("Error while checking prime", () => ops.op_prime_check(bytes, checks));
  };
}

export function checkPrimeSync(candidate: unknown, options?: unknown): boolean {
  return prepareCheck(candidate, options)();
}

export function checkPrime(candidate: unknown, options: unknown, callback?: unknown): void {
  if (typeof options === "function") return checkPrime(candidate, {}, options);
  const check = prepareCheck(candidate, options);
  deliver(callback, () => [check()]);
}
