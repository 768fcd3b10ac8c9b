// Asymmetric keys as JSON Web Keys.
import { exportedJwk, type JsonWebKey, type JwkNumber, toJsonWebKey } from "../../crypto/arguments.ts";
import { decodeMember, encodeMember } from "../../crypto/base64url.ts";
import { type NativeKey, NO_BYTES } from "../../crypto/ops.ts";
import { failingAs } from "./conventions.ts";
import { CURVE_NAMES, findCurve } from "./key-kinds.ts";
import { ops } from "./ops.ts";

/** By `kty`: the public numbers, and those that a private key adds. */
const NUMBERS = new Map<string, readonly [JwkNumber[], JwkNumber[]]>([
  [
    "RSA",
    [
      ["n", "e"],
      ["d", "p", "q", "dp", "dq", "qi"],
    ],
  ],
  ["EC", [["x", "y"], ["d"]]],
  ["OKP", [["x"], ["d"]]],
]);

export function writeJwk(key: NativeKey, isPrivate: boolean): JsonWebKey {
  const kind = ops.op_key_kind(key);
  const kty = kind === "RSA" ? kind : CURVE_NAMES.has(kind) ? "EC" : "OKP";
  const names = NUMBERS.get(kty)!.flat();
  return exportedJwk({
    kty,
    alg: kind === "Ed25519" ? "EdDSA" : undefined,
    crv: kind === "RSA" ? undefined : kind,
    ...Object.fromEntries(ops.op_key_parts(key, isPrivate).map((part, at) => [names[at], encodeMember(part)])),
  });
}

function kindOf({ kty, crv }: JsonWebKey): string {
  if (kty === "RSA") return kty;
  if (crv === undefined) throw new Error(`${kty} JWK missing crv parameter`);
  const kind = kty === "EC" ? findCurve(crv) : ["Ed25519", "X25519"].find((name) => name === crv);
  if (kind === undefined) throw new Error(`${kty} JWK unsupported crv parameter`);
  return kind;
}

export function readJwk(value: unknown, type: "public" | "private"): NativeKey {
  const jwk = toJsonWebKey(value);
  const { kty } = jwk;
  const names = NUMBERS.get(kty);
  if (names === undefined) throw new Error(`JWK ${type} key import is not implemented for this key type`);
  const kind = kindOf(jwk);
  const parts = (type === "private" ? names.flat() : names[0]).map((name) => {
    if (kty === "OKP" && type === "private" && name === "x") return NO_BYTES;
    if (jwk[name] === undefined) throw new Error(`${kty} JWK missing ${name} parameter`);
    return failingAs(`${kty} JWK invalid ${name} parameter`, () => decodeMember(jwk[name], name));
  });
  return failingAs(`${kty} JWK invalid ${type} key`, () => ops.op_key_from_parts(kind, parts));
}
