// `crypto.subtle`. Each operation is done during its call, as in workerd, so its promise is already settled.
import { core } from "ext:core/mod.js";
import {
  assertInternal,
  defineInterface,
  type INTERNAL,
  isObject,
  parameterError,
  toUsvString,
} from "../core/conversions.ts";
import type { Bytes } from "../web/bytes.ts";
import {
  bytesArgument,
  DERIVE_ALGORITHM,
  type Dictionary,
  ENCRYPT_ALGORITHM,
  GENERATE_ALGORITHM,
  HASH_ALGORITHM,
  IMPORT_ALGORITHM,
  isScalar,
  type JsonWebKey,
  keyArgument,
  type Params,
  SIGN_ALGORITHM,
  toBytes,
  toInt,
  toJsonWebKey,
  toParams,
  usagesArgument,
} from "./arguments.ts";
import type { CryptoKey, KeyRequest } from "./crypto-key.ts";
import { dataError } from "./errors.ts";
import { findHash } from "./hashes.ts";
import { algorithmFor, derivedKeyBits, exportKey, generateKey, importKey } from "./keys.ts";
import { ops } from "./ops.ts";
import { Usage } from "./usages.ts";

/** From the last three arguments of a method that makes a key. */
function keyRequest(
  method: string,
  lastPosition: number,
  dictionary: Dictionary<Params>,
  ...[algorithm, extractable, usages]: unknown[]
): KeyRequest {
  return {
    params: toParams(algorithm, dictionary),
    extractable: Boolean(extractable),
    usages: usagesArgument(usages, method, lastPosition),
  };
}

function crypt(method: "encrypt" | "decrypt", algorithm: unknown, cryptoKey: unknown, data: unknown): ArrayBuffer {
  const params = toParams(algorithm, ENCRYPT_ALGORITHM);
  const key = keyArgument(cryptoKey, method, 2);
  const input = bytesArgument(data, method, 3);
  const encrypts = method === "encrypt";
  return algorithmFor(key, params, encrypts ? Usage.Encrypt : Usage.Decrypt).crypt(key, encrypts, params, input);
}

function parseJsonWebKey(bytes: Bytes): JsonWebKey {
  const parsed: unknown = JSON.parse(core.decode(bytes));
  if (isObject(parsed)) return toJsonWebKey(parsed);
  throw dataError('Missing "kty" field or corrupt JSON unwrapping key?');
}

export class SubtleCrypto {
  constructor(permit: typeof INTERNAL) {
    assertInternal(permit);
  }

  async encrypt(algorithm: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return crypt("encrypt", algorithm, key, data);
  }

  async decrypt(algorithm: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return crypt("decrypt", algorithm, key, data);
  }

  async sign(algorithm: unknown, cryptoKey: unknown, data: unknown): Promise<ArrayBuffer> {
    const params = toParams(algorithm, SIGN_ALGORITHM);
    const key = keyArgument(cryptoKey, "sign", 2);
    const message = bytesArgument(data, "sign", 3);
    return algorithmFor(key, params, Usage.Sign).sign(key, params, message);
  }

  async verify(algorithm: unknown, cryptoKey: unknown, signature: unknown, data: unknown): Promise<boolean> {
    const params = toParams(algorithm, SIGN_ALGORITHM);
    const key = keyArgument(cryptoKey, "verify", 2);
    const claimed = bytesArgument(signature, "verify", 3);
    const message = bytesArgument(data, "verify", 4);
    return algorithmFor(key, params, Usage.Verify).verify(key, params, claimed, message);
  }

  async digest(algorithm: unknown, data: unknown): Promise<ArrayBuffer> {
    if (arguments.length === 0) throw parameterError("SubtleCrypto", "digest", 1, "string or HashAlgorithm");
    const { name } = toParams(algorithm, HASH_ALGORITHM);
    const message = bytesArgument(data, "digest", 2);
    return ops.op_hash(findHash(name).id, message);
  }

  async generateKey(
    algorithm: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<ReturnType<typeof generateKey>> {
    return generateKey(keyRequest("generateKey", 3, GENERATE_ALGORITHM, algorithm, extractable, usages));
  }

  async deriveKey(
    algorithm: unknown,
    baseKey: unknown,
    derived: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey> {
    const params = toParams(algorithm, DERIVE_ALGORITHM);
    const key = keyArgument(baseKey, "deriveKey", 2);
    const request = keyRequest("deriveKey", 5, IMPORT_ALGORITHM, derived, extractable, usages);
    const secret = algorithmFor(key, params, Usage.DeriveKey).deriveBits(key, params, derivedKeyBits(request.params));
    return importKey("raw", new Uint8Array(secret), request);
  }

  async deriveBits(algorithm: unknown, baseKey: unknown, length: unknown = null): Promise<ArrayBuffer> {
    const params = toParams(algorithm, DERIVE_ALGORITHM);
    const key = keyArgument(baseKey, "deriveBits", 2);
    const bits = length === null ? undefined : toInt(length);
    if (bits !== undefined && bits < 0)
      throw new TypeError(
        "The value cannot be converted because it is negative and this API expects a positive number.",
      );
    return algorithmFor(key, params, Usage.DeriveBits).deriveBits(key, params, bits);
  }

  async importKey(
    format: unknown,
    keyData: unknown,
    algorithm: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey> {
    const formatName = toUsvString(format);
    if (isScalar(keyData)) throw parameterError("SubtleCrypto", "importKey", 2, "BufferSource or JsonWebKey");
    const source = toBytes(keyData) ?? toJsonWebKey(keyData);
    return importKey(formatName, source, keyRequest("importKey", 5, IMPORT_ALGORITHM, algorithm, extractable, usages));
  }

  async exportKey(format: unknown, key: unknown): Promise<ArrayBuffer | JsonWebKey> {
    return exportKey(toUsvString(format), keyArgument(key, "exportKey", 2));
  }

  async wrapKey(format: unknown, cryptoKey: unknown, wrappingKey: unknown, algorithm: unknown): Promise<ArrayBuffer> {
    const formatName = toUsvString(format);
    const key = keyArgument(cryptoKey, "wrapKey", 2);
    const wrapper = keyArgument(wrappingKey, "wrapKey", 3);
    const params = toParams(algorithm, ENCRYPT_ALGORITHM);
    const wrapping = algorithmFor(wrapper, params, Usage.WrapKey);
    const exported = exportKey(formatName, key);
    const plain = toBytes(exported) ?? core.encode(JSON.stringify(exported));
    return wrapping.crypt(wrapper, true, params, plain);
  }

  async unwrapKey(
    format: unknown,
    wrappedKey: unknown,
    unwrappingKey: unknown,
    algorithm: unknown,
    keyAlgorithm: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey> {
    const formatName = toUsvString(format);
    const wrapped = bytesArgument(wrappedKey, "unwrapKey", 2);
    const wrapper = keyArgument(unwrappingKey, "unwrapKey", 3);
    const params = toParams(algorithm, ENCRYPT_ALGORITHM);
    const request = keyRequest("unwrapKey", 7, IMPORT_ALGORITHM, keyAlgorithm, extractable, usages);
    const plain = new Uint8Array(algorithmFor(wrapper, params, Usage.UnwrapKey).crypt(wrapper, false, params, wrapped));
    return importKey(formatName, formatName === "jwk" ? parseJsonWebKey(plain) : plain, request);
  }

  timingSafeEqual(a: unknown, b: unknown): boolean {
    const left = bytesArgument(a, "timingSafeEqual", 1);
    const right = bytesArgument(b, "timingSafeEqual", 2);
    if (left.length !== right.length) throw new TypeError("Input buffers must have the same byte length.");
    return ops.op_constant_time_equal(left, right);
  }
}
defineInterface(SubtleCrypto, "SubtleCrypto");
