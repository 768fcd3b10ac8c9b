// Ed25519 (also under its older name, NODE-ED25519) and X25519.
import { flags } from "../../core/flags.ts";
import type { Bytes } from "../../web/bytes.ts";
import type { JsonWebKey, Params } from "../arguments.ts";
import { decodeMember } from "../base64url.ts";
import type { Algorithm, AsymmetricKey } from "../crypto-key.ts";
import { dataError, invalidAccess, missingField, notSupported, operationError } from "../errors.ts";
import { type NativeKey, ops } from "../ops.ts";
import { checkUsages, Usage } from "../usages.ts";
import { agree } from "./agreement.ts";
import { checkKeyType, exportDer, importAsymmetric, jwkNumbers, keyPair } from "./asymmetric.ts";

const KEY_BYTES = 32;
const SIGNATURE_BYTES = 64;
const NODE_NAME = "NODE-ED25519";

function readPart(text: string | undefined, half: string, complaint: string): Bytes {
  const part = decodeMember(text, complaint);
  if (part.length !== KEY_BYTES) throw dataError(`Invalid length ${part.length} for ${half} key`);
  return part;
}

function readJwk(jwk: JsonWebKey, curve: string): NativeKey {
  checkKeyType(jwk, "OKP", `${curve} "jwk" key imports`);
  const { crv, alg, x, d } = jwk;
  if (crv === undefined) throw dataError(`Missing field "crv" for ${curve} key.`);
  if (crv !== curve) throw dataError(`Only ${curve} is supported but "${crv}" was requested.`);
  if (curve === "Ed25519" && alg !== undefined && alg !== "EdDSA" && alg !== curve) {
    throw dataError(`JSON Web Key Algorithm parameter "alg" ("${alg}") does not match requested Ed25519 curve.`);
  }
  const invalid = `Invalid ${curve} key in JSON Web`;
  const parts = [readPart(x, "public", `${invalid}Key; missing or invalid public key component ("x").`)];
  if (d !== undefined)
    parts.push(readPart(d, "private", `${invalid} Key; missing or invalid private key component ("d").`));
  return ops.op_key_from_parts(curve, parts);
}

function describe(name: string, { namedCurve }: Params): Pick<AsymmetricKey, "details"> {
  if (name !== NODE_NAME) return {};
  if ((namedCurve ?? missingField("namedCurve")) === NODE_NAME) return { details: { namedCurve } };
  throw notSupported(`EDDSA curve "${namedCurve}" isn't supported.`);
}

function curve25519(
  name: string,
  curve: string,
  allowed: Usage,
  operations: Partial<Algorithm<NativeKey>>,
): Algorithm<NativeKey> {
  return {
    name,
    generate({ params, extractable, usages: requested }) {
      const usages = checkUsages("generate", name, requested, allowed);
      return keyPair(this, ops.op_key_generate(curve), extractable, usages, () => describe(name, params));
    },
    import(data, request) {
      const described = { algorithm: this, ...describe(name, request.params) };
      if (data.format !== "raw") {
        const imported = importAsymmetric(name, allowed, data, request, (jwk) => readJwk(jwk, curve));
        if (ops.op_key_kind(imported.material) !== curve) throw dataError(`Input was not an ${curve} key.`);
        return { ...described, ...imported };
      }
      const usages = checkUsages("import public", name, request.usages, allowed & Usage.Public);
      if (data.bytes.length !== KEY_BYTES) {
        throw dataError(`${curve} raw keys must be exactly 32-bytes (provided ${data.bytes.length}).`);
      }
      const material = ops.op_key_from_parts(curve, [data.bytes]);
      return { ...described, type: "public", extractable: request.extractable, usages, material };
    },
    export(key, format) {
      if (format === "jwk") {
        return {
          kty: "OKP",
          crv: curve,
          alg: name === "Ed25519" ? "EdDSA" : undefined,
          ...jwkNumbers(key, ["x", "d"]),
        };
      }
      if (format !== "raw") return exportDer(key, format);
      if (key.type !== "public") throw invalidAccess(`Raw export of ${name} keys is only allowed for public keys.`);
      return ops.op_key_parts(key.material, false)[0].buffer;
    },
    ...operations,
  };
}

/** The eight points whose order divides 8, in every encoding, less the sign bit. */
const SMALL_ORDER_POINTS = new Set([
  "00".repeat(32),
  `01${"00".repeat(31)}`,
  "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
  "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
  ...["ec", "ed", "ee"].map((first) => `${first}${"ff".repeat(30)}7f`),
]);

function hasSmallOrder(point: Bytes): boolean {
  return SMALL_ORDER_POINTS.has(point.with(KEY_BYTES - 1, point[KEY_BYTES - 1] & 0x7f).toHex());
}

const SIGNING: Partial<Algorithm<NativeKey>> = {
  sign: ({ material }, _params, data) => ops.op_key_sign_message(material, data),
  verify({ algorithm, material }, _params, signature, data) {
    if (flags.webcrypto_ed25519_spec_verify) {
      if (signature.length !== SIGNATURE_BYTES) return false;
      if ([signature.subarray(0, KEY_BYTES), ops.op_key_parts(material, false)[0]].some(hasSmallOrder)) return false;
    }
    if (signature.length === SIGNATURE_BYTES) return ops.op_key_verify_message(material, signature, data);
    throw operationError(`Invalid ${algorithm.name} signature length ${signature.length}`);
  },
};

export const CURVE25519_ALGORITHMS = [
  curve25519("Ed25519", "Ed25519", Usage.Signing, SIGNING),
  curve25519(NODE_NAME, "Ed25519", Usage.Signing, SIGNING),
  curve25519("X25519", "X25519", Usage.Deriving, { deriveBits: agree }),
];
