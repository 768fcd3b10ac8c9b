// The hash functions that WebCrypto names.
import { missingField, notSupported } from "./errors.ts";

export interface Hash {
  readonly name: string;
  /** The name that ops take. */
  readonly id: string;
  readonly outputBytes: number;
  readonly blockBits: number;
}

const HASHES = new Map<string, Hash>(
  [
    { name: "MD5", id: "md5", outputBytes: 16, blockBits: 512 },
    { name: "SHA-1", id: "sha1", outputBytes: 20, blockBits: 512 },
    { name: "SHA-256", id: "sha256", outputBytes: 32, blockBits: 512 },
    { name: "SHA-384", id: "sha384", outputBytes: 48, blockBits: 1024 },
    { name: "SHA-512", id: "sha512", outputBytes: 64, blockBits: 1024 },
  ].map((hash) => [hash.name, hash]),
);

/** Names compare without regard to the case of ASCII letters. */
export function foldCase(name: string): string {
  return name.replace(/[a-z]+/g, (letters) => letters.toUpperCase());
}

export function findHash(name: string | undefined): Hash {
  const hash = HASHES.get(name ?? missingField("hash")) ?? HASHES.get(foldCase(name ?? ""));
  if (hash === undefined) throw notSupported("Unrecognized or unimplemented digest algorithm requested.");
  return hash;
}

/** What follows "SHA-", as JSON Web Keys name a hash; undefined for MD5. */
export function shaNumber(hashName: string): string | undefined {
  return hashName.startsWith("SHA-") ? hashName.slice(4) : undefined;
}
