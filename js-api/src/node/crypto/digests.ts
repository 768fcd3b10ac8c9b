// The hash functions that workerd has, under the names that it takes. Case matters.
export interface Digest {
  /** The name that ops take. */
  readonly id: string;
  readonly outputBytes: number;
}

const DIGESTS = new Map<string, Digest>();
for (const [id, outputBytes, ...aliases] of [
  ["md4", 16],
  ["md5", 16, "RSA-MD5", "md5WithRSAEncryption"],
  [
    "sha1",
    20,
    "RSA-SHA1",
    "sha1WithRSAEncryption",
    "DSA-SHA",
    "dsaWithSHA",
    "DSA-SHA1",
    "dsaWithSHA1",
    "ecdsa-with-SHA1",
  ],
  ["sha224", 28, "RSA-SHA224", "sha224WithRSAEncryption"],
  ["sha256", 32, "RSA-SHA256", "sha256WithRSAEncryption"],
  ["sha384", 48, "RSA-SHA384", "sha384WithRSAEncryption"],
  ["sha512", 64, "RSA-SHA512", "sha512WithRSAEncryption"],
  ["sha512-256", 32],
  ["md5-sha1", 36],
] as const) {
  for (const name of [id, id.toUpperCase(), ...aliases]) DIGESTS.set(name, { id, outputBytes });
}

export function findDigest(name: string, complaint: string, type: (message: string) => Error = Error): Digest {
  const digest = DIGESTS.get(name);
  if (digest === undefined) throw type(complaint);
  return digest;
}

export function getHashes(): string[] {
  const plain = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];
  const withRsa = plain.map((name) => `RSA-${name.toUpperCase()}`);
  return ["md4", ...plain, "md5-sha1", ...withRsa, "DSA-SHA", "DSA-SHA1", "ecdsa-with-SHA1"];
}
