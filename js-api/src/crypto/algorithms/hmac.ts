// HMAC.
import { type Bytes, copyBytes } from "../../web/bytes.ts";
import type { JsonWebKey } from "../arguments.ts";
import { decodeMember, encodeMember } from "../base64url.ts";
import { leadingBits } from "../bits.ts";
import type { Algorithm, SecretKey } from "../crypto-key.ts";
import { dataError, missingField, notSupported, operationError } from "../errors.ts";
import { findHash, type Hash, shaNumber } from "../hashes.ts";
import { ops } from "../ops.ts";
import { fillRandom } from "../random.ts";
import { checkUsages, Usage } from "../usages.ts";

function toKey(secret: Bytes, bits: number, hash: Hash, extractable: boolean, usages: Usage): SecretKey {
  // workerd reports the length as a 16-bit number.
  const details = { hash: { name: hash.name }, length: bits & 0xffff };
  return { algorithm: HMAC, type: "secret", extractable, usages, material: leadingBits(secret, bits), hash, details };
}

function readJwk({ kty, k, alg }: JsonWebKey, hashName: string): Bytes {
  if (kty !== "oct") {
    throw dataError(
      'HMAC "jwk" key import requires a JSON Web Key with Key Type parameter ("kty") equal to "oct" ' +
        `(encountered "${kty}").`,
    );
  }
  const secret = decodeMember(k, 'HMAC "jwk" key import requires a base64Url encoding of the key');
  if (alg === undefined) return secret;
  const number = shaNumber(hashName);
  if (number === undefined) throw notSupported(`Unrecognized or unimplemented hash algorithm requested${alg}`);
  if (alg === `HS${number}`) return secret;
  throw dataError(
    'HMAC "jwk" key import specifies "alg" that is incompatible with the hash name ' +
      `(encountered "${alg}", expected "HS${number}").`,
  );
}

function mac({ hash, material }: SecretKey, data: Bytes): ArrayBuffer {
  return ops.op_hmac(hash!.id, material, data);
}

export const HMAC: Algorithm<Bytes> = {
  name: "HMAC",
  generate(request) {
    const hash = findHash(request.params.hash);
    const usages = checkUsages("generate", "HMAC", request.usages, Usage.Signing);
    const bits = request.params.length ?? hash.blockBits;
    if (bits <= 0)
      throw operationError(`HMAC key length must be a non-zero unsigned long integer (requested ${bits}).`);
    return [toKey(fillRandom(new Uint8Array(Math.ceil(bits / 8))), bits, hash, request.extractable, usages)];
  },
  import(data, request) {
    const usages = checkUsages("import secret", "HMAC", request.usages, Usage.Signing);
    const hashName = request.params.hash ?? missingField("hash");
    if (data.format !== "raw" && data.format !== "jwk")
      throw notSupported(`Unrecognized key import format "${data.format}".`);
    const secret = data.format === "jwk" ? readJwk(data.jwk, hashName) : data.bytes;
    const givenBits = secret.length * 8;
    const bits = request.params.length ?? givenBits;
    if (bits <= 0 || bits > givenBits || bits <= givenBits - 8) {
      throw dataError(
        `Imported HMAC key length (${bits}) must be a non-zero value up to 7 bits less than, and no greater than, ` +
          `the bit length of the raw key data (${givenBits}).`,
      );
    }
    return toKey(secret, bits, findHash(hashName), request.extractable, usages);
  },
  export({ hash, material }, format) {
    if (format === "raw") return copyBytes(material).buffer;
    if (format !== "jwk") throw notSupported(`Unimplemented key export format "${format}".`);
    const number = shaNumber(hash!.name);
    if (number === undefined)
      throw notSupported(`Unimplemented JWK key export format for key algorithm "${hash!.name}".`);
    return { kty: "oct", alg: `HS${number}`, k: encodeMember(material) };
  },
  sign: (key, _params, data) => mac(key, data),
  verify: (key, _params, signature, data) => ops.op_constant_time_equal(new Uint8Array(mac(key, data)), signature),
  derivedBits({ length, hash }) {
    if (length === undefined) return findHash(hash ?? missingField("hash", "derivedKeyParams")).blockBits;
    if (length > 0) return length;
    throw new TypeError("HMAC key length must be a non-zero unsigned long integer.");
  },
};
