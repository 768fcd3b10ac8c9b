// The way into runtime/crypto. Algorithms go by OpenSSL's names.
import { declareOps } from "../core/ops.ts";

declare const native: unique symbol;
export type NativeHasher = { readonly [native]: "hasher" };
/** A public key, or a private key with its public half. */
export type NativeKey = { readonly [native]: "key" };

export type RsaOperation = "publicEncrypt" | "privateDecrypt" | "privateEncrypt" | "publicDecrypt";

export const NO_BYTES = new Uint8Array(0);
/** For `pssSaltBytes`. */
export const NOT_PSS = -1;

type Bytes = Uint8Array;

export const ops = declareOps<{
  op_random_fill(target: Bytes): void;
  op_constant_time_equal(left: Bytes, right: Bytes): boolean;
  op_hash(digest: string, data: Bytes): ArrayBuffer;
  op_hasher_new(name: string): NativeHasher;
  op_hasher_update(hasher: NativeHasher, data: Bytes): void;
  op_hasher_finish(hasher: NativeHasher): ArrayBuffer;
  op_hmac(digest: string, key: Bytes, data: Bytes): ArrayBuffer;
  op_hkdf(digest: string, secret: Bytes, salt: Bytes, info: Bytes, outputBytes: number): ArrayBuffer;
  op_pbkdf2(digest: string, password: Bytes, salt: Bytes, iterations: number, outputBytes: number): ArrayBuffer;
  op_cipher(
    name: string,
    encrypt: boolean,
    key: Bytes,
    iv: Bytes,
    extra: Bytes,
    tagBytes: number,
    input: Bytes,
  ): ArrayBuffer;
  op_wrap_key(encrypt: boolean, key: Bytes, input: Bytes): ArrayBuffer;
  /** A `kind` is "RSA" or a curve's name. */
  op_key_generate(kind: string): NativeKey;
  op_key_generate_rsa(modulusBits: number, publicExponent: Bytes): NativeKey;
  /** Parts are in the order of a JSON Web Key's members. */
  op_key_from_parts(kind: string, parts: readonly Bytes[]): NativeKey;
  op_key_parts(key: NativeKey, withPrivate: boolean): Uint8Array<ArrayBuffer>[];
  op_key_from_der(der: Bytes, isPrivate: boolean): NativeKey;
  op_key_to_der(key: NativeKey, isPrivate: boolean): ArrayBuffer;
  op_key_kind(key: NativeKey): string;
  /** `der` is for ECDSA, whose signatures are otherwise `r` and `s` side by side. */
  op_key_sign_hash(key: NativeKey, digest: string, pssSaltBytes: number, der: boolean, hash: ArrayBuffer): ArrayBuffer;
  op_key_verify_hash(
    key: NativeKey,
    digest: string,
    pssSaltBytes: number,
    der: boolean,
    signature: Bytes,
    hash: ArrayBuffer,
  ): boolean;
  /** Ed25519. */
  op_key_sign_message(key: NativeKey, message: Bytes): ArrayBuffer;
  op_key_verify_message(key: NativeKey, signature: Bytes, message: Bytes): boolean;
  /** `padding` is "none", "pkcs1", or a digest for OAEP. */
  op_key_crypt(key: NativeKey, operation: RsaOperation, padding: string, label: Bytes, input: Bytes): ArrayBuffer;
  op_key_agree(key: NativeKey, peer: NativeKey): ArrayBuffer;
}>();
