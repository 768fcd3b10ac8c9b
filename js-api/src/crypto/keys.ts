// Making, importing and exporting keys of any algorithm, and checking what a key is used for.
import { INTERNAL } from "../core/conversions.ts";
import type { Bytes } from "../web/bytes.ts";
import { AES_ALGORITHMS } from "./algorithms/aes.ts";
import { CURVE25519_ALGORITHMS } from "./algorithms/curve25519.ts";
import { HKDF, PBKDF2 } from "./algorithms/derivation.ts";
import { ECDH, ECDSA } from "./algorithms/elliptic.ts";
import { HMAC } from "./algorithms/hmac.ts";
import { RSA_ALGORITHMS } from "./algorithms/rsa.ts";
import { exportedJwk, type JsonWebKey, type Params } from "./arguments.ts";
import { type Algorithm, CryptoKey, type Key, type KeyData, type KeyRequest } from "./crypto-key.ts";
import { dataError, invalidAccess, notSupported, syntaxError } from "./errors.ts";
import { foldCase } from "./hashes.ts";
import { Usage, usageNames } from "./usages.ts";

const MODERN_FORMATS = ["raw-public", "raw-private", "raw-seed", "raw-secret"];

const ALGORITHMS = new Map<string, Algorithm>();
for (const algorithm of [
  ...AES_ALGORITHMS,
  HMAC,
  HKDF,
  PBKDF2,
  ...RSA_ALGORITHMS,
  ECDSA,
  ECDH,
  ...CURVE25519_ALGORITHMS,
]) {
  ALGORITHMS.set(algorithm.name, algorithm).set(foldCase(algorithm.name), algorithm);
}

function findAlgorithm(name: string): Algorithm | undefined {
  return ALGORITHMS.get(name) ?? ALGORITHMS.get(foldCase(name));
}

/** The key's algorithm, once `params` is known to name it and the key to allow `usage`. */
export function algorithmFor({ algorithm, usages }: Key, { name }: Params, usage: Usage): Required<Algorithm> {
  const named = name === algorithm.name ? algorithm : findAlgorithm(name);
  if (named === undefined) throw notSupported(`Unrecognized or unimplemented algorithm "${name}" requested.`);
  if (named !== algorithm) {
    throw invalidAccess(`Requested algorithm "${name}" does not match this CryptoKey's algorithm "${algorithm.name}".`);
  }
  if (usages & usage) return algorithm as Required<Algorithm>;
  throw invalidAccess(`Requested key usage "${usageNames(usage)}" does not match any usage listed in this CryptoKey.`);
}

function expose(key: Key): CryptoKey {
  if (key.type !== "public" && key.usages === Usage.None) {
    throw syntaxError("Secret/private CryptoKeys must have at least one usage.");
  }
  return new CryptoKey(INTERNAL, key);
}

export function generateKey(request: KeyRequest): CryptoKey | { publicKey: CryptoKey; privateKey: CryptoKey } {
  const { name } = request.params;
  const keys = findAlgorithm(name)?.generate?.(request);
  if (keys === undefined) throw notSupported(`Unrecognized key generation algorithm "${name}" requested.`);
  if (keys.length === 1) return expose(keys[0]);
  if (keys[1].usages === Usage.None)
    throw syntaxError("Attempt to generate asymmetric keys with no valid private key usages.");
  return { publicKey: expose(keys[0]), privateKey: expose(keys[1]) };
}

function refuseModernFormat(format: string): void {
  if (MODERN_FORMATS.includes(format))
    throw notSupported(`Key format "${format}" requires the webcrypto_modern_algorithms flag.`);
}

function toKeyData(format: string, source: Bytes | JsonWebKey, { params, extractable }: KeyRequest): KeyData {
  refuseModernFormat(format);
  if (format === "raw" || format === "pkcs8" || format === "spki") {
    if (ArrayBuffer.isView(source)) return { format, bytes: source };
    throw new TypeError("Import data provided for buffer-based import formats must be a buffer source.");
  }
  if (format !== "jwk") throw notSupported(`Unrecognized key import format "${format}".`);
  if (ArrayBuffer.isView(source))
    throw new TypeError('Import data provided for "jwk" import format must be a JsonWebKey.');
  if (source.ext === false && extractable) {
    throw dataError(`JWK ext field for "${params.name}" is set to false but extractable is true`);
  }
  return { format, jwk: source };
}

export function importKey(format: string, source: Bytes | JsonWebKey, request: KeyRequest): CryptoKey {
  const data = toKeyData(format, source, request);
  const algorithm = findAlgorithm(request.params.name);
  if (algorithm === undefined)
    throw notSupported(`Unrecognized key import algorithm "${request.params.name}" requested.`);
  return expose(algorithm.import(data, request));
}

export function exportKey(format: string, key: Key): ArrayBuffer | JsonWebKey {
  const { algorithm, extractable, usages } = key;
  if (!extractable || !algorithm.export)
    throw invalidAccess(`Attempt to export non-extractable ${algorithm.name} key.`);
  refuseModernFormat(format);
  const exported = algorithm.export(key, format);
  return format === "jwk"
    ? exportedJwk({ ...(exported as JsonWebKey), key_ops: usageNames(usages), ext: true })
    : exported;
}

/** How many bits `deriveKey` needs for a key of this algorithm; undefined for as many as there are. */
export function derivedKeyBits(params: Params): number | undefined {
  const algorithm = findAlgorithm(params.name);
  if (algorithm?.derivedBits) return algorithm.derivedBits(params);
  throw notSupported(`Unrecognized derived key type "${params.name}" requested.`);
}
