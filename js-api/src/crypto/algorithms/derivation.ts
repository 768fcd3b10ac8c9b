// HKDF and PBKDF2.
import { type Bytes, copyBytes } from "../../web/bytes.ts";
import type { Algorithm } from "../crypto-key.ts";
import { missingField, notSupported, operationError, syntaxError } from "../errors.ts";
import { findHash } from "../hashes.ts";
import { ops } from "../ops.ts";
import { checkUsages, Usage } from "../usages.ts";

/** HKDF's own limit, which workerd puts on PBKDF2 too. */
const MAX_OUTPUT_HASHES = 255;

function derivation(name: string, fullStop: string, deriveBits: Algorithm<Bytes>["deriveBits"]): Algorithm<Bytes> {
  return {
    name,
    deriveBits,
    derivedBits: () => undefined,
    import(data, request) {
      const usages = checkUsages("import secret", name, request.usages, Usage.Deriving);
      if (request.extractable) throw syntaxError(`${name} key cannot be extractable.`);
      if (data.format !== "raw") {
        throw notSupported(`${name} key must be imported in "raw" format (requested "${data.format}")${fullStop}`);
      }
      return { algorithm: this, type: "secret", extractable: false, usages, material: copyBytes(data.bytes) };
    },
  };
}

function toByteCount(name: string, bits: number | undefined): number {
  if (bits === undefined) throw operationError(`${name} cannot derive a key with null length.`);
  if (bits % 8 === 0) return bits / 8;
  throw operationError(`${name} requires a derived key length that is a multiple of eight (requested ${bits}).`);
}

export const HKDF = derivation("HKDF", "", ({ material }, params, bits) => {
  const hash = findHash(params.hash);
  const { salt = missingField("salt"), info = missingField("info") } = params;
  const outputBytes = toByteCount("HKDF", bits);
  if (outputBytes > MAX_OUTPUT_HASHES * hash.outputBytes) throw operationError("HKDF deriveBits failed.");
  return ops.op_hkdf(hash.id, material, salt, info, outputBytes);
});

export const PBKDF2 = derivation("PBKDF2", ".", ({ material }, params, bits) => {
  const hash = findHash(params.hash);
  const { salt = missingField("salt"), iterations = missingField("iterations") } = params;
  const outputBytes = toByteCount("PBKDF2", bits);
  if (iterations <= 0) throw operationError(`PBKDF2 requires a positive iteration count (requested ${iterations}).`);
  if (outputBytes > MAX_OUTPUT_HASHES * hash.outputBytes) {
    throw operationError("Pbkdf2 failed: derived key length exceeds maximum for this hash");
  }
  return ops.op_pbkdf2(hash.id, material, salt, iterations, outputBytes);
});
