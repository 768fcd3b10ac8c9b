// HKDF, PBKDF2 and scrypt. Bad arguments throw even when there is a callback, so each is checked and then run.
import { Buffer } from "../buffer/buffer.ts";
import { MAX_LENGTH } from "../buffer/methods.ts";
import { invalidArgValue, outOfRange } from "../errors.ts";
import { validateFunction, validateInteger, validateString } from "../validators.ts";
import { bytesArgument, deliver, failingAs, type Options, validateInt32, validateUint32 } from "./conventions.ts";
import { findDigest } from "./digests.ts";
import { KeyObject } from "./key-object.ts";
import { ops } from "./ops.ts";

const MAX_OUTPUT_HASHES = 255;
const MAX_INFO_BYTES = 1024;
const MAX_SCRYPT_COST = 2 ** 20;
const DEFAULT_SCRYPT_MEMORY_BYTES = 32 * 2 ** 20;
const BINARY_TYPES = ["ArrayBuffer", "TypedArray", "DataView", "Buffer"];

function prepareHkdf([name, key, salt, info, length]: unknown[]): () => ArrayBuffer {
  validateString(name, "digest");
  const material = key instanceof KeyObject ? key.export() : key;
  const secret = bytesArgument(material, "ikm", "utf8", ["string", "SecretKeyObject", ...BINARY_TYPES]);
  const saltBytes = bytesArgument(salt, "salt", "utf8", ["string", ...BINARY_TYPES]);
  const infoBytes = bytesArgument(info, "info", "utf8", ["string", ...BINARY_TYPES]);
  validateInteger(length, "length", 0, MAX_LENGTH);
  if (infoBytes.length > MAX_INFO_BYTES) {
    throw outOfRange("info", `must not contain more than ${MAX_INFO_BYTES} bytes`, infoBytes.length);
  }
  return () => {
    const { id, outputBytes } = findDigest(name, `Invalid Hkdf digest: ${name}`, TypeError);
    if (length > MAX_OUTPUT_HASHES * outputBytes) throw new RangeError("Invalid Hkdf key length");
    return failingAs("Hkdf failed", () => ops.op_hkdf(id, secret, saltBytes, infoBytes, length));
  };
}

function preparePbkdf2([password, salt, iterations, length, name]: unknown[]): () => Buffer {
  validateString(name, "digest");
  const secret = bytesArgument(password, "password");
  const saltBytes = bytesArgument(salt, "salt");
  validateInt32(iterations, "iterations", 1);
  validateInt32(length, "keylen", 0);
  return () => {
    const { id, outputBytes } = findDigest(name, `Invalid Pbkdf2 digest: ${name}.`, TypeError);
    if (length > MAX_OUTPUT_HASHES * outputBytes) {
      throw new RangeError("Pbkdf2 failed: derived key length exceeds maximum for this hash");
    }
    return Buffer.from(failingAs("Pbkdf2 failed", () => ops.op_pbkdf2(id, secret, saltBytes, iterations, length)));
  };
}

/** An option with two names, of which one may be given. 0 stands for the default. */
function scryptFactor(options: Options, letter: string, word: string, fallback: number): number {
  if (options[letter] !== undefined && options[word] !== undefined) throw invalidArgValue(word, options[word]);
  const name = options[letter] === undefined ? word : letter;
  const { [name]: value = 0 } = options;
  validateUint32(value, name);
  return value || fallback;
}

function prepareScrypt([password, salt, length, given]: unknown[]): () => Buffer {
  const secret = bytesArgument(password, "password");
  const saltBytes = bytesArgument(salt, "salt");
  validateInteger(length, "keylen", 0, MAX_LENGTH);
  const options = (given || {}) as Options;
  const N = scryptFactor(options, "N", "cost", 16384);
  const r = scryptFactor(options, "r", "blockSize", 8);
  const p = scryptFactor(options, "p", "parallelization", 1);
  const { maxmem = 0 } = options;
  validateInteger(maxmem, "maxmem", 0);
  const memoryBytes = Math.min(maxmem || DEFAULT_SCRYPT_MEMORY_BYTES, 2 ** 32 - 1);
  return () => {
    if (N * r * p > MAX_SCRYPT_COST) throw new RangeError(`Scrypt failed: cost exceeds maximum (${MAX_SCRYPT_COST}).`);
    return Buffer.from(
      failingAs("Scrypt failed", () => ops.op_scrypt(secret, saltBytes, N, r, p, memoryBytes, length)),
    );
  };
}

export function hkdfSync(...values: unknown[]): ArrayBuffer {
  return prepareHkdf(values)();
}

export function hkdf(...values: unknown[]): void {
  const derive = prepareHkdf(values);
  deliver(values[5], () => [derive()]);
}

export function pbkdf2Sync(...values: unknown[]): Buffer {
  return preparePbkdf2(values)();
}

export function pbkdf2(...values: unknown[]): void {
  if (typeof values[4] === "function") validateString(undefined, "digest");
  validateFunction(values[5], "callback");
  const derive = preparePbkdf2(values);
  deliver(values[5], () => [derive()]);
}

export function scryptSync(...values: unknown[]): Buffer {
  return prepareScrypt(values)();
}

export function scrypt(...values: unknown[]): void {
  const callbackAt = values[4] === undefined ? 3 : 4;
  const derive = prepareScrypt(values.slice(0, callbackAt));
  deliver(values[callbackAt], () => [derive()]);
}
