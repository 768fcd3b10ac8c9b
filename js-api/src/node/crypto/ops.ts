// The ops of runtime/crypto that WebCrypto has no use for, beside those that it has.
import { type NativeHasher, type NativeKey, ops as webOps } from "../../crypto/ops.ts";

declare const native: unique symbol;
export type NativeCipher = { readonly [native]: "cipher" };
export type NativeCertificate = { readonly [native]: "certificate" };

type Bytes = Uint8Array;

interface NodeOps {
  op_hasher_new_hmac(digest: string, key: Bytes): NativeHasher;
  op_hasher_copy(hasher: NativeHasher): NativeHasher;
  op_hasher_update_text(hasher: NativeHasher, text: string): void;
  op_scrypt(
    password: Bytes,
    salt: Bytes,
    N: number,
    r: number,
    p: number,
    maxMemoryBytes: number,
    outputBytes: number,
  ): ArrayBuffer;
  op_cipher_new(name: string, encrypt: boolean, key: Bytes, iv: Bytes): NativeCipher;
  op_cipher_set_padding(cipher: NativeCipher, pads: boolean): void;
  op_cipher_authenticate(cipher: NativeCipher, data: Bytes): void;
  op_cipher_expect_tag(cipher: NativeCipher, tag: Bytes): void;
  op_cipher_update(cipher: NativeCipher, input: Bytes): ArrayBuffer;
  /** The last block, then the tag. */
  op_cipher_finish(cipher: NativeCipher, tagBytes: number): ArrayBuffer;
  op_key_decode(source: Bytes, isPrivate: boolean, pem: boolean, structure: string, passphrase?: Bytes): NativeKey;
  /** With an empty `cipher`, the key is not encrypted. */
  op_key_encode(
    key: NativeKey,
    isPrivate: boolean,
    pem: boolean,
    structure: string,
    cipher: string,
    passphrase: Bytes,
  ): ArrayBuffer;
  /** A `modulus` of 0 allows any prime. */
  op_prime_generate(bits: number, safe: boolean, modulus: number, remainder: number): ArrayBuffer;
  op_prime_check(candidate: Bytes, rounds: number): boolean;
  op_dh_group_prime(name: string): ArrayBuffer;
  op_dh_generate_prime(bits: number, generator: number): ArrayBuffer;
  op_dh_flaws(prime: Bytes, generator: Bytes): number;
  op_dh_generate_keys(prime: Bytes, generator: Bytes, privateKey?: Bytes): [publicKey: Bytes, privateKey: Bytes];
  op_dh_agree(prime: Bytes, generator: Bytes, privateKey: Bytes, peerKey: Bytes): ArrayBuffer;
  op_certificate_decode(source: Bytes): NativeCertificate;
  op_certificate_key(certificate: NativeCertificate): NativeKey;
  op_certificate_field(certificate: NativeCertificate, name: string): ArrayBuffer;
  op_certificate_extension(certificate: NativeCertificate, name: string): Bytes[];
  op_certificate_is_authority(certificate: NativeCertificate): boolean;
  op_certificate_names_as_issuer(certificate: NativeCertificate, issuer: NativeCertificate): boolean;
  op_certificate_is_signed_by(certificate: NativeCertificate, key: NativeKey): boolean;
  op_certificate_match(certificate: NativeCertificate, kind: string, name: string, flags: number): string | null;
}

export const ops = webOps as typeof webOps & NodeOps;
