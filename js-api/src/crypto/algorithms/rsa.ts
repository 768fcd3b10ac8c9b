// RSASSA-PKCS1-v1_5, RSA-PSS, RSA-OAEP, and workerd's RSA-RAW for blind signatures.
import { flags } from "../../core/flags.ts";
import { type Bytes, copyBytes } from "../../web/bytes.ts";
import type { JsonWebKey, JwkNumber, Params } from "../arguments.ts";
import { decodeMember } from "../base64url.ts";
import type { Algorithm, AsymmetricKey } from "../crypto-key.ts";
import { dataError, failsAs, missingField, notSupported, operationError, orThrow } from "../errors.ts";
import { findHash, type Hash, shaNumber } from "../hashes.ts";
import { type NativeKey, NO_BYTES, NOT_PSS, ops } from "../ops.ts";
import { checkUsages, Usage } from "../usages.ts";
import {
  checkKeyType,
  exportDer,
  importAsymmetric,
  jwkNumbers,
  keyPair,
  signData,
  unknownJwkAlgorithm,
  verifyData,
} from "./asymmetric.ts";

/** Each of a key's numbers, in order, with workerd's complaint about it. */
const NUMBERS: readonly (readonly [JwkNumber, string])[] = [
  ["n", "missing or invalid Modulus"],
  ["e", "missing or invalid Exponent"],
  ["d", "missing or invalid Private Exponent"],
  ["p", "invalid First Prime Factor"],
  ["q", "invalid Second Prime Factor"],
  ["dp", "invalid First Factor CRT Exponent"],
  ["dq", "invalid Second Factor CRT Exponent"],
  ["qi", "invalid First CRT Coefficient"],
];
const NUMBER_NAMES = NUMBERS.map(([name]) => name);
const FACTOR_NAMES = NUMBER_NAMES.slice(3);

const JWK_ALGORITHM = /^(?:[RP]S(1|256|384|512)|RSA-OAEP(?:-(256|384|512))?)$/;

function readJwk(jwk: JsonWebKey, name: string, hash: Hash | undefined): NativeKey {
  checkKeyType(jwk, "RSA", `${hash ? "RSASSA-PKCS1-v1_5" : name} "jwk" key import`);
  const { alg } = jwk;
  if (alg !== undefined) {
    const match = JWK_ALGORITHM.exec(alg);
    if (match === null || (!hash && !alg.startsWith("RS"))) throw unknownJwkAlgorithm(alg);
    if (hash && (match[1] ?? match[2] ?? "1") !== shaNumber(hash.name)) {
      throw dataError(
        `JSON Web Key Algorithm parameter "alg" ("${alg}") does not match requested hash algorithm "${alg}".`,
      );
    }
  }
  const factors = FACTOR_NAMES.filter((factor) => jwk[factor] !== undefined).length;
  const count = jwk.d === undefined ? 2 : factors === FACTOR_NAMES.length ? NUMBERS.length : 3;
  const parts = NUMBERS.slice(0, count).map(([member, complaint]) =>
    decodeMember(jwk[member], `Invalid RSA key in JSON Web Key; ${complaint} parameter ("${member}").`),
  );
  if (count === 3 && factors > 0) {
    throw dataError(
      "Invalid RSA private key in JSON Web Key; if one Prime Factor or CRT Exponent/Coefficient parameter is " +
        'present, then they must all be present ("p", "q", "dp", "dq", "qi").',
    );
  }
  const leadingZeros = parts[0].findIndex((byte) => byte !== 0);
  checkSizes(leadingZeros < 0 ? 0 : (parts[0].length - leadingZeros) * 8, parts[1], true);
  return orThrow(
    () => ops.op_key_from_parts("RSA", parts),
    (reason) => dataError(`Invalid RSA key in JSON Web Key: ${reason}.`),
  );
}

function toBigInt(bigEndian: Bytes): bigint {
  return BigInt(`0x0${bigEndian.toHex()}`);
}

function checkSizes(modulusBits: number, exponentBytes: Bytes, imported: boolean): void {
  const strict = !imported || flags.strict_crypto_checks;
  if (strict && (modulusBits % 8 !== 0 || modulusBits < 256 || modulusBits > 16384)) {
    throw operationError(
      `The modulus length must be a multiple of 8 and between 256 and 16k, but ${modulusBits} was requested.`,
    );
  }
  const exponent = exponentBytes.reduce((sum, byte) => sum * 256 + byte, 0);
  const advice = 'The "publicExponent" must be either 3 or 65537, but got';
  if (exponent >= 2 ** 32) throw operationError(`${advice} a number larger than 2^32.`);
  if (!strict || (imported ? [3, 17, 37, 65537] : [3, 65537]).includes(exponent)) return;
  throw operationError(
    imported ? `Imported RSA key has invalid publicExponent ${exponent}.` : `${advice} ${exponent}.`,
  );
}

function describe(
  modulusLength: number,
  exponent: Bytes,
  hash: Hash | undefined,
): Pick<AsymmetricKey, "hash" | "details"> {
  const copy = copyBytes(exponent);
  const publicExponent = flags.crypto_preserve_public_exponent ? copy : copy.buffer;
  return { hash, details: { modulusLength, publicExponent, ...(hash && { hash: { name: hash.name } }) } };
}

function modulusBytes({ details }: AsymmetricKey): number {
  return (details!.modulusLength as number) / 8;
}

function rsa(
  name: string,
  allowed: Usage,
  jwkAlgorithm: (shaNumber: string) => string,
  operations: Partial<Algorithm<NativeKey>>,
): Algorithm<NativeKey> {
  const hashed = name !== "RSA-RAW";
  return {
    name,
    generate({ params, extractable, usages: requested }) {
      const { publicExponent = missingField("publicExponent"), hash: hashName = missingField("hash") } = params;
      const bits = params.modulusLength ?? missingField("modulusLength");
      if (bits <= 0) throw operationError(`modulusLength must be greater than zero (requested ${bits}).`);
      const hash = findHash(hashName);
      const usages = checkUsages("generate", name, requested, allowed);
      checkSizes(bits, publicExponent, false);
      if (flags.strict_crypto_checks && bits % 128 !== 0) {
        throw operationError("Can't generate key: RSA key size is required to be a multiple of 128");
      }
      const material = orThrow(
        () => ops.op_key_generate_rsa(bits, publicExponent),
        failsAs("RSA key generation failed"),
      );
      return keyPair(this, material, extractable, usages, () => describe(bits, publicExponent, hash));
    },
    import(data, request) {
      const hash = hashed ? findHash(request.params.hash) : undefined;
      const imported = importAsymmetric(name, allowed, data, request, (jwk) => readJwk(jwk, name, hash));
      if (!hashed && imported.type !== "private")
        throw dataError('RSA-RAW only supports private keys but requested "public".');
      if (ops.op_key_kind(imported.material) !== "RSA") throw dataError("Input was not an RSA key.");
      const [modulus, exponent] = ops.op_key_parts(imported.material, false);
      checkSizes(modulus.length * 8, exponent, true);
      return { algorithm: this, ...imported, ...describe(modulus.length * 8, exponent, hash) };
    },
    export(key, format) {
      if (format !== "jwk") return exportDer(key, format);
      const number = key.hash && shaNumber(key.hash.name);
      if (number === undefined) throw notSupported(`JWK export not supported for hash algorithm "${key.hash?.name}".`);
      return { kty: "RSA", alg: jwkAlgorithm(number), ...jwkNumbers(key, NUMBER_NAMES) };
    },
    ...operations,
  };
}

function sign({ material, hash }: AsymmetricKey, saltBytes: number, data: Bytes): ArrayBuffer {
  return orThrow(() => signData(material, hash!.id, saltBytes, data), failsAs("RSA operation failed"));
}

function saltBytesOf({ saltLength }: Params, missing: (message: string) => Error): number {
  if (saltLength === undefined) throw missing("Failed to provide salt for RSA-PSS key operation which requires a salt");
  if (saltLength < 0) throw dataError(`SaltLength for RSA-PSS must be non-negative (provided ${saltLength}).`);
  return saltLength;
}

const PKCS1 = rsa("RSASSA-PKCS1-v1_5", Usage.Signing, (number) => `RS${number}`, {
  sign(key, _params, data) {
    const neededBytes = key.hash!.outputBytes + 32;
    if (neededBytes <= modulusBytes(key)) return sign(key, NOT_PSS, data);
    throw operationError(`key too small for signing with given digest, need at least ${neededBytes * 8}bits.`);
  },
  verify: ({ material, hash }, _params, signature, data) => verifyData(material, hash!.id, NOT_PSS, signature, data),
});

const PSS = rsa("RSA-PSS", Usage.Signing, (number) => `PS${number}`, {
  sign(key, params, data) {
    const saltBytes = saltBytesOf(params, dataError);
    const room = modulusBytes(key) - key.hash!.outputBytes - 2;
    if (saltBytes <= room) return sign(key, saltBytes, data);
    throw operationError(`key too small for signing with given digest${room < 0 ? "" : " and salt length"}`);
  },
  verify: ({ material, hash }, params, signature, data) =>
    verifyData(material, hash!.id, saltBytesOf(params, TypeError), signature, data),
});

const OAEP = rsa("RSA-OAEP", Usage.Ciphering, (number) => (number === "1" ? "RSA-OAEP" : `RSA-OAEP-${number}`), {
  crypt: ({ material, hash }, encrypt, { label = NO_BYTES }, input) =>
    orThrow(
      () => ops.op_key_crypt(material, encrypt ? "publicEncrypt" : "privateDecrypt", hash!.id, label, input),
      failsAs("RSA-OAEP failed encrypt/decrypt"),
    ),
});

const RAW = rsa("RSA-RAW", Usage.Signing, (number) => `RS${number}`, {
  generate: undefined,
  sign(key, _params, data) {
    const keyBytes = modulusBytes(key);
    if (data.length > keyBytes) {
      throw dataError(
        `Blind Signing requires presigned data (${data.length} bytes) to be smaller than the key (${keyBytes} bytes).`,
      );
    }
    if (data.length < keyBytes) throw operationError("Invalid RSA signature.");
    if (toBigInt(data) >= toBigInt(ops.op_key_parts(key.material, false)[0])) {
      throw dataError(
        "Blind Signing requires presigned data value to be strictly smaller than RSA keymodulus, consider using a " +
          "larger key size.",
      );
    }
    return orThrow(
      () => ops.op_key_crypt(key.material, "privateDecrypt", "none", NO_BYTES, data),
      failsAs("RSA operation failed"),
    );
  },
});

export const RSA_ALGORITHMS = [PKCS1, PSS, OAEP, RAW];
