// ECDSA and ECDH, on the NIST curves.
import { concatBytes } from "../../web/bytes.ts";
import type { JsonWebKey, Params } from "../arguments.ts";
import { decodeMember } from "../base64url.ts";
import type { Algorithm, KeyData, KeyRequest } from "../crypto-key.ts";
import { dataError, explained, invalidAccess, missingField, notSupported, orThrow } from "../errors.ts";
import { findHash, foldCase } from "../hashes.ts";
import { type NativeKey, NOT_PSS, ops } from "../ops.ts";
import { checkUsages, Usage } from "../usages.ts";
import { agree } from "./agreement.ts";
import * as asymmetric from "./asymmetric.ts";

const CURVES_BY_JWK_ALGORITHM = new Map([
  ["ES256", "P-256"],
  ["ES384", "P-384"],
  ["ES512", "P-521"],
]);
const CURVES = [...CURVES_BY_JWK_ALGORITHM.values()];
const UNCOMPRESSED_POINT = Uint8Array.of(4);

function curveOf({ namedCurve = missingField("namedCurve") }: Params): string {
  const curve = foldCase(namedCurve);
  if (CURVES.includes(curve)) return curve;
  throw notSupported(`Unrecognized or unimplemented EC curve "${namedCurve}" requested.`);
}

function jwkFailure(reason: string): Error {
  if (reason === "invalid scalar") return dataError('Invalid EC key; private key component "d" is invalid.');
  return reason === "POINT_IS_NOT_ON_CURVE" || reason === "COORDINATES_OUT_OF_RANGE"
    ? dataError(explained('Invalid EC key; public key coordinates "x" and "y" are invalid', reason))
    : dataError(explained("Invalid EC key in JSON Web Key", reason));
}

function readJwk(jwk: JsonWebKey, name: string, curve: string): NativeKey {
  asymmetric.checkKeyType(jwk, "EC", 'Elliptic curve "jwk" key import');
  const { alg, x, y, d } = jwk;
  if (name === "ECDSA" && alg !== undefined && CURVES_BY_JWK_ALGORITHM.get(alg) !== curve) {
    if (!CURVES_BY_JWK_ALGORITHM.has(alg)) throw asymmetric.unknownJwkAlgorithm(alg);
    throw dataError(`JSON Web Key Algorithm parameter "alg" ("${alg}") does not match requested curve.`);
  }
  const invalid = "Invalid EC key in JSON Web Key; missing";
  const parts = [decodeMember(x, `${invalid} "x".`), decodeMember(y, `${invalid} "y".`)];
  if (d !== undefined) parts.push(decodeMember(d, `${invalid} or invalid private key component ("d").`));
  return orThrow(() => ops.op_key_from_parts(curve, parts), jwkFailure);
}

function read(name: string, allowed: Usage, curve: string, data: KeyData, request: KeyRequest): asymmetric.Imported {
  if (data.format !== "raw") {
    return asymmetric.importAsymmetric(name, allowed, data, request, (jwk) => readJwk(jwk, name, curve));
  }
  const usages = checkUsages("import public", name, request.usages, asymmetric.publicUsages(name, allowed, "raw"));
  const material = orThrow(
    () => ops.op_key_from_parts(curve, [data.bytes]),
    (reason) =>
      dataError(
        explained("Failed to import raw EC key data", reason === "POINT_AT_INFINITY" ? "INVALID_ENCODING" : reason),
      ),
  );
  return { type: "public", extractable: request.extractable, usages, material };
}

function elliptic(name: string, allowed: Usage, operations: Partial<Algorithm<NativeKey>>): Algorithm<NativeKey> {
  const signs = allowed === Usage.Signing;
  return {
    name,
    generate({ params, extractable, usages: requested }) {
      const usages = checkUsages("generate", name, requested, allowed);
      const namedCurve = curveOf(params);
      return asymmetric.keyPair(this, ops.op_key_generate(namedCurve), extractable, usages, () => ({
        details: { namedCurve },
      }));
    },
    import(data, request) {
      const namedCurve = curveOf(request.params);
      const imported = read(name, allowed, namedCurve, data, request);
      const kind = ops.op_key_kind(imported.material);
      if (kind === namedCurve) return { algorithm: this, ...imported, details: { namedCurve } };
      if (kind !== "EC" && !kind.startsWith("P-")) {
        throw dataError(signs ? "Input was not an EC key." : "Input was not an EC public key nor a DH key.");
      }
      throw dataError(
        `"algorithm.namedCurve" "${request.params.namedCurve}"${signs ? "" : ","} does not match the curve specified ` +
          "by the input key data.",
      );
    },
    export(key, format) {
      if (format === "jwk")
        return { kty: "EC", crv: `${key.details!.namedCurve}`, ...asymmetric.jwkNumbers(key, ["x", "y", "d"]) };
      if (format !== "raw") return asymmetric.exportDer(key, format);
      if (key.type !== "public")
        throw invalidAccess("Raw export of elliptic curve keys is only allowed for public keys.");
      return concatBytes([UNCOMPRESSED_POINT, ...ops.op_key_parts(key.material, false)]).buffer;
    },
    ...operations,
  };
}

function digestOf({ hash }: Params): string {
  if (hash !== undefined) return findHash(hash).id;
  throw new TypeError(
    'Missing "hash" in AlgorithmIdentifier. (ECDSA requires that the hash algorithm be specified at call time rather ' +
      "than on the key. This differs from other WebCrypto algorithms for historical reasons.)",
  );
}

export const ECDSA = elliptic("ECDSA", Usage.Signing, {
  sign: ({ material }, params, data) => asymmetric.signData(material, digestOf(params), NOT_PSS, data),
  verify: ({ material }, params, signature, data) =>
    asymmetric.verifyData(material, digestOf(params), NOT_PSS, signature, data),
});

export const ECDH = elliptic("ECDH", Usage.Deriving, { deriveBits: agree });
