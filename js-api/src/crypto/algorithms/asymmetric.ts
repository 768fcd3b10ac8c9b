// What RSA and the curves share: key pairs, DER, and the general members of a JSON Web Key.
import { flags } from "../../core/flags.ts";
import type { JsonWebKey, JwkNumber } from "../arguments.ts";
import { encodeMember } from "../base64url.ts";
import type { Algorithm, AsymmetricKey, KeyData, KeyRequest } from "../crypto-key.ts";
import { dataError, invalidAccess, notSupported, orThrow } from "../errors.ts";
import { type NativeKey, ops } from "../ops.ts";
import { checkUsages, Usage } from "../usages.ts";

export type Imported = Pick<AsymmetricKey, "type" | "extractable" | "usages" | "material">;

/** `describe` gives each key details of its own. */
export function keyPair(
  algorithm: Algorithm<NativeKey>,
  material: NativeKey,
  extractable: boolean,
  usages: Usage,
  describe: () => Pick<AsymmetricKey, "hash" | "details">,
): AsymmetricKey[] {
  return [
    { algorithm, material, type: "public", extractable: true, usages: usages & Usage.Public, ...describe() },
    { algorithm, material, type: "private", extractable, usages: usages & Usage.Private, ...describe() },
  ];
}

/** Before `strict_crypto_checks`, a public ECDH key could be given its private key's usages, except from SPKI. */
export function publicUsages(name: string, allowed: Usage, format: string): Usage {
  return name === "ECDH" && format !== "spki" && !flags.strict_crypto_checks ? allowed : allowed & Usage.Public;
}

export function importAsymmetric(
  name: string,
  allowed: Usage,
  data: KeyData,
  request: KeyRequest,
  readJwk: (jwk: JsonWebKey) => NativeKey,
): Imported {
  if (data.format === "raw") throw notSupported('Unrecognized key import format "raw".');
  const isPrivate = data.format === "jwk" ? data.jwk.d !== undefined : data.format === "pkcs8";
  const type = isPrivate ? "private" : "public";
  const permitted = isPrivate ? allowed & Usage.Private : publicUsages(name, allowed, data.format);
  const readUsages = (): Usage => checkUsages(`import ${type}`, name, request.usages, permitted);
  const { extractable } = request;
  if (data.format === "jwk") {
    const usages = readUsages();
    if (isPrivate && data.jwk.oth) throw notSupported("Multi-prime private keys not supported.");
    checkIntent(name, allowed, data.jwk, request.usages);
    return { type, extractable, usages, material: readJwk(data.jwk) };
  }
  const input = `${data.format.toUpperCase()} input.`;
  const material = orThrow(
    () => ops.op_key_from_der(data.bytes, isPrivate),
    (reason) => dataError(reason.endsWith("trailing bytes") ? `Invalid ${reason} after ${input}` : `Invalid ${input}`),
  );
  return { type, extractable, usages: readUsages(), material };
}

const CONSISTENCY =
  'A JSON Web Key should have either a Public Key Use parameter ("use") or a Key Operations parameter ("key_ops"); ' +
  "otherwise, the parameters must be consistent with each other.";

/** Checks `use` and `key_ops` against each other and the usages that were asked for. */
function checkIntent(name: string, allowed: Usage, { use, key_ops }: JsonWebKey, usages: readonly string[]): void {
  const expectedUse = allowed === Usage.Signing ? "sig" : "enc";
  const wrongUse = use !== undefined && use !== expectedUse;
  if (wrongUse && usages.length > 0) {
    throw dataError(
      'Asymmetric "jwk" key import with usages requires a JSON Web Key with Public Key Use parameter "use" ' +
        `("${use}") equal to "sig".`,
    );
  }
  if (key_ops === undefined) return;
  if (new Set(key_ops).size < key_ops.length) {
    throw dataError('A JSON Web Key\'s Key Operations parameter ("key_ops") must not contain duplicates.');
  }
  if (wrongUse) {
    throw dataError(
      `Asymmetric "jwk" import requires a JSON Web Key with Public Key Use "use" ("${use}") equal to "${expectedUse}".`,
    );
  }
  if (use !== undefined && key_ops.length > 0) {
    if (allowed === Usage.Deriving) {
      throw dataError(
        `${CONSISTENCY} For public ${name} keys, there are no valid usages,so keys with a non-empty "key_ops" ` +
          "parameter are not allowed.",
      );
    }
    const [first, second] = allowed === Usage.Signing ? ["sign", "verify"] : ["encrypt", "wrapKey"];
    const stray = key_ops.toSorted().find((operation) => operation !== first && operation !== second);
    if (stray !== undefined) {
      throw dataError(
        `${CONSISTENCY} A Public Key Use for ${name} would allow a Key Operations array with only "${first}" and/or ` +
          `"${second}" values (not "${stray}").`,
      );
    }
  }
  if (!usages.every((usage) => key_ops.includes(usage))) {
    throw dataError(
      'All specified key usages must be present in the JSON Web Key\'s Key Operations parameter ("key_ops").',
    );
  }
}

/** For any format but `jwk`, and `raw` where the algorithm has it. */
export function exportDer({ algorithm, type, material }: AsymmetricKey, format: string): ArrayBuffer {
  if (format !== "pkcs8" && format !== "spki")
    throw invalidAccess(`Cannot export "${algorithm.name}" in "${format}" format.`);
  const needed = format === "pkcs8" ? "private" : "public";
  if (type !== needed) throw invalidAccess(`Asymmetric ${format} export requires ${needed} key (not "${type}").`);
  return ops.op_key_to_der(material, type === "private");
}

/** The key's numbers, under the first so many of `names`. */
export function jwkNumbers({ material, type }: AsymmetricKey, names: readonly JwkNumber[]): Partial<JsonWebKey> {
  return Object.fromEntries(
    ops.op_key_parts(material, type === "private").map((part, at) => [names[at], encodeMember(part)]),
  );
}

export function signData(key: NativeKey, digest: string, pssSaltBytes: number, data: Uint8Array): ArrayBuffer {
  return ops.op_key_sign_hash(key, digest, pssSaltBytes, false, ops.op_hash(digest, data));
}

export function verifyData(
  key: NativeKey,
  digest: string,
  pssSaltBytes: number,
  signature: Uint8Array,
  data: Uint8Array,
): boolean {
  return ops.op_key_verify_hash(key, digest, pssSaltBytes, false, signature, ops.op_hash(digest, data));
}

export function unknownJwkAlgorithm(alg: string): Error {
  return notSupported(`Unrecognized or unimplemented algorithm "${alg}" listed in JSON Web Key Algorithm parameter.`);
}

export function checkKeyType({ kty }: JsonWebKey, expected: string, subject: string): void {
  if (kty === expected) return;
  throw dataError(
    `${subject} requires a JSON Web Key with Key Type parameter "kty" ("${kty}") equal to "${expected}".`,
  );
}
