// `KeyObject`, which holds a key of its own or a `CryptoKey`'s.
import { Buffer } from "../buffer/buffer.ts";
import { asStruct, exportedJwk, IMPORT_ALGORITHM, toParams, usagesArgument } from "../../crypto/arguments.ts";
import { encodeMember } from "../../crypto/base64url.ts";
import { type CryptoKey, type Key, keyOf } from "../../crypto/crypto-key.ts";
import { invalidAccess } from "../../crypto/errors.ts";
import { exportKey, importKey } from "../../crypto/keys.ts";
import { type NativeKey, NO_BYTES } from "../../crypto/ops.ts";
import type { Bytes } from "../../web/bytes.ts";
import { invalidArgType, nodeError } from "../errors.ts";
import { inspect } from "../util/inspect.ts";
import { validateObject, validateString } from "../validators.ts";
import { findCipher } from "./cipher-names.ts";
import { bytesArgument, failingAs, type Options, type Output, output } from "./conventions.ts";
import { writeJwk } from "./jwk.ts";
import { keyDetails, keyType } from "./key-kinds.ts";
import { ops } from "./ops.ts";

/** WebCrypto's `Key` is one of these. */
export type HeldKey = Pick<Key, "type" | "material"> & Partial<Key>;

const PERMIT = Symbol("KeyObject");
const INSPECT = Symbol.for("nodejs.util.inspect.custom");
const DETAILS = ["modulusLength", "publicExponent", "divisorLength", "namedCurve"];
const STRUCTURES = ["pkcs1", "pkcs8", "sec1", "spki"];

/** The key in a `KeyObject` or a `CryptoKey`. */
export let heldBy: (value: unknown) => HeldKey | undefined;

export abstract class KeyObject {
  readonly #key: HeldKey;

  static {
    heldBy = (value) => (typeof value === "object" && value !== null && #key in value ? value.#key : keyOf(value));
  }

  constructor(permit: typeof PERMIT, key: HeldKey) {
    if (permit !== PERMIT) throw new Error("Illegal constructor");
    this.#key = key;
  }

  static from(key: unknown): KeyObject {
    const held = keyOf(key);
    if (held === undefined) throw invalidArgType("key", "CryptoKey", key);
    return toKeyObject(held);
  }

  get type(): string {
    return this.#key.type;
  }

  get [Symbol.toStringTag](): string {
    return "KeyObject";
  }

  export(options: unknown = {}): Output | object {
    const key = this.#key;
    const encoding = toEncoding(options, key.type, "options");
    if (key.extractable === false) throw new TypeError("Unable to export non-extractable key");
    if (encoding.format === "jwk") return toJwk(key);
    if (key.type !== "secret") return encode(key, encoding);
    if (encoding.format !== "buffer") throw new TypeError(`Invalid format for secret key export: ${encoding.format}`);
    return Buffer.from(key.material as Bytes);
  }

  equals(other: unknown): boolean {
    if (!(other instanceof KeyObject)) throw invalidArgType("otherKeyObject", "KeyObject", other);
    if (this.#key === other.#key) return true;
    // Comparing would reveal a key that may not be extracted.
    if (this.#key.extractable === false || other.#key.extractable === false) return false;
    if (this.#key.type !== other.#key.type) return false;
    const [ours, theirs] = [this.#key, other.#key].map(({ type, material }) =>
      type === "secret" ? (material as Bytes) : new Uint8Array(ops.op_key_to_der(material as NativeKey, false)),
    );
    return ops.op_constant_time_equal(ours, theirs);
  }

  toCryptoKey(algorithm: unknown, extractable: unknown, usages: unknown): CryptoKey {
    const { type, material } = this.#key;
    const request = {
      params: toParams(algorithm, IMPORT_ALGORITHM),
      extractable: Boolean(extractable),
      usages: usagesArgument(usages, "importKey", 5),
    };
    if (this.#key.extractable === false && request.extractable) {
      throw invalidAccess("Cannot create an extractable CryptoKey from a non-extractable key.");
    }
    if (type === "secret") return importKey("raw", material as Bytes, request);
    const der = new Uint8Array(ops.op_key_to_der(material as NativeKey, type === "private"));
    return importKey(type === "private" ? "pkcs8" : "spki", der, request);
  }
}

function describe(key: KeyObject, summary: object, depth: number, options: { depth?: number | null }): unknown {
  if (depth < 0) return key;
  return `${key.constructor.name} ${inspect(summary, { ...options, depth: options.depth && options.depth - 1 })}`;
}

export class SecretKeyObject extends KeyObject {
  get symmetricKeySize(): number {
    return (heldBy(this)!.material as Bytes).length;
  }

  [INSPECT](depth: number, options: object): unknown {
    return describe(this, { size: this.symmetricKeySize }, depth, options);
  }
}

class AsymmetricKeyObject extends KeyObject {
  get asymmetricKeyDetails(): object {
    return asStruct(DETAILS, keyDetails(nativeKeyOf(this)));
  }

  get asymmetricKeyType(): string {
    return heldBy(this)!.algorithm?.name === "ECDH" ? "ecdh" : keyType(nativeKeyOf(this));
  }

  [INSPECT](depth: number, options: object): unknown {
    return describe(this, { type: this.asymmetricKeyType, details: this.asymmetricKeyDetails }, depth, options);
  }
}

export class PublicKeyObject extends AsymmetricKeyObject {}
export class PrivateKeyObject extends AsymmetricKeyObject {}

const CLASSES = { secret: SecretKeyObject, public: PublicKeyObject, private: PrivateKeyObject };

export function toKeyObject(key: HeldKey): KeyObject {
  return new CLASSES[key.type](PERMIT, key);
}

export function nativeKeyOf(key: AsymmetricKeyObject): NativeKey {
  return heldBy(key)!.material as NativeKey;
}

export function wrongKeyType(actual: string, expected: string): Error {
  const message = `Invalid key object type ${actual}, expected ${expected}.`;
  return nodeError("ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE", message);
}

/** The bytes of a secret key, in any form that one is given. */
export function secretArgument(key: unknown, encoding: string, expected: string[]): Uint8Array {
  const held = heldBy(key);
  if (held === undefined) return bytesArgument(key, "key", encoding, expected);
  if (held.type !== "secret") throw wrongKeyType(held.type, "secret");
  return held.material as Bytes;
}

interface Encoding {
  readonly format: string;
  readonly structure?: string;
  readonly cipher?: string;
  readonly passphrase: Uint8Array;
}

/** Checks the options of `export`. */
export function toEncoding(options: unknown, keyClass: string, name: string): Encoding {
  validateObject(options, name);
  const { format = "buffer", type: structure, cipher, passphrase, encoding } = options as Options;
  validateString(format, `${name}.format`);
  if (structure !== undefined) validateString(structure, `${name}.type`);
  if (keyClass !== "private" || cipher === undefined) return { format, structure, passphrase: NO_BYTES };
  validateString(cipher, `${name}.cipher`);
  const bytes = bytesArgument(passphrase, `${name}.passphrase`, encoding, ["string", "Uint8Array"]);
  return { format, structure, cipher, passphrase: bytes };
}

function toJwk(key: HeldKey): object {
  if (key.algorithm !== undefined) return exportKey("jwk", key as Key);
  if (key.type !== "secret") return writeJwk(key.material as NativeKey, key.type === "private");
  return exportedJwk({ kty: "oct", ext: true, k: encodeMember(key.material as Bytes) });
}

function encode(key: HeldKey, { format, structure, cipher, passphrase }: Encoding): Output {
  const material = key.material as NativeKey;
  if (structure === undefined) throw new TypeError("Missing type option");
  if (format !== "pem" && format !== "der") throw new Error("Invalid key format");
  if (!STRUCTURES.includes(structure)) throw new Error("Invalid key encoding");
  const needed = structure === "pkcs1" ? "RSA" : structure === "sec1" && "EC";
  if (needed && keyType(material) !== needed.toLowerCase()) {
    const limit = `can only be used for ${needed} keys`;
    if (key.type === "public") throw new Error(`${structure.toUpperCase()} ${limit}`);
    throw nodeError("ERR_CRYPTO_INCOMPATIBLE_KEY_OPTIONS", `The selected key encoding ${structure} ${limit}.`);
  }
  const cipherId = cipher === undefined ? "" : findCipher(cipher)?.id;
  if (cipherId === undefined) throw new Error(`Unknown cipher: ${cipher}`);
  const isPrivate = key.type === "private";
  const written = isPrivate || structure === "pkcs1" ? structure : "spki";
  const bytes = failingAs("Failed to export key", () =>
    ops.op_key_encode(material, isPrivate, format === "pem", written, cipherId, passphrase),
  );
  return output(bytes, format === "pem" && "latin1");
}
