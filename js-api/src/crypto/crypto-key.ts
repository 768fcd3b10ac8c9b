// `CryptoKey`, and what an algorithm has to provide for its keys.
import { assertInternal, defineInterface, defineReadonly, INTERNAL, isObject } from "../core/conversions.ts";
import type { Bytes } from "../web/bytes.ts";
import type { JsonWebKey, Params } from "./arguments.ts";
import type { Hash } from "./hashes.ts";
import type { NativeKey } from "./ops.ts";
import { type Usage, usageNames } from "./usages.ts";

/** Kept apart from the `CryptoKey`, whose properties Workers code can change. */
export interface Key<Material = Bytes | NativeKey> {
  readonly algorithm: Algorithm<Material>;
  readonly type: "secret" | "public" | "private";
  readonly extractable: boolean;
  readonly usages: Usage;
  readonly material: Material;
  readonly hash?: Hash;
  /** The members of `CryptoKey.algorithm` that follow its name. */
  readonly details?: Readonly<Record<string, unknown>>;
}

export type SecretKey = Key<Bytes>;
export type AsymmetricKey = Key<NativeKey>;

export interface KeyRequest {
  readonly params: Params;
  readonly extractable: boolean;
  readonly usages: readonly string[];
}

export type KeyData =
  | { readonly format: "raw" | "pkcs8" | "spki"; readonly bytes: Bytes }
  | { readonly format: "jwk"; readonly jwk: JsonWebKey };

/** An operation is only reached with a key that has its usage, so an algorithm has those that its usages name. */
export interface Algorithm<Material = Bytes | NativeKey> {
  readonly name: string;
  /** A secret key, or a public and a private one. */
  generate?(request: KeyRequest): Key<Material>[];
  import(data: KeyData, request: KeyRequest): Key<Material>;
  export?(key: Key<Material>, format: string): ArrayBuffer | JsonWebKey;
  crypt?(key: Key<Material>, encrypt: boolean, params: Params, input: Bytes): ArrayBuffer;
  sign?(key: Key<Material>, params: Params, data: Bytes): ArrayBuffer;
  verify?(key: Key<Material>, params: Params, signature: Bytes, data: Bytes): boolean;
  deriveBits?(key: Key<Material>, params: Params, bits: number | undefined): ArrayBuffer;
  /** The length of a key of this algorithm that `deriveKey` is to make. */
  derivedBits?(params: Params): number | undefined;
}

export let keyOf: (value: unknown) => Key | undefined;

export class CryptoKey {
  readonly #key: Key;

  static {
    keyOf = (value) => (isObject(value) && #key in value ? value.#key : undefined);
  }

  constructor(permit: typeof INTERNAL, key: Key) {
    assertInternal(permit);
    this.#key = key;
    const { type, extractable, algorithm, details, usages } = key;
    defineReadonly(this, {
      usages: usageNames(usages),
      algorithm: { name: algorithm.name, ...details },
      extractable,
      type,
    });
  }
}
defineInterface(CryptoKey, "CryptoKey");
