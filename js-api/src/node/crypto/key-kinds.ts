// The kinds of asymmetric key. Ops name one "RSA", or by its curve as JSON Web Keys do.
import type { NativeKey } from "../../crypto/ops.ts";
import { toBigInt } from "./conventions.ts";
import { ops } from "./ops.ts";

/** OpenSSL's name of each elliptic kind. */
export const CURVE_NAMES = new Map([
  ["P-224", "secp224r1"],
  ["P-256", "prime256v1"],
  ["P-384", "secp384r1"],
  ["P-521", "secp521r1"],
]);

export function getCurves(): string[] {
  return [...CURVE_NAMES.values()];
}

/** The kind, from either of a curve's names. */
export function findCurve(name: unknown): string | undefined {
  return [...CURVE_NAMES].find((names) => names.includes(name as string))?.[0];
}

/** "rsa", "ec", "ed25519" or "x25519". */
export function keyType(key: NativeKey): string {
  const kind = ops.op_key_kind(key);
  return CURVE_NAMES.has(kind) ? "ec" : kind.toLowerCase();
}

/** AWS-LC reads more kinds than can be used here. */
export function supportedKey(key: NativeKey): NativeKey {
  const kind = ops.op_key_kind(key);
  if (kind !== "EC" && kind !== "other") return key;
  throw new Error(`Unsupported key: only RSA, Ed25519, X25519 and ${getCurves().join(", ")} keys are supported`);
}

export function keyDetails(key: NativeKey): { modulusLength?: number; publicExponent?: bigint; namedCurve?: string } {
  const kind = ops.op_key_kind(key);
  if (CURVE_NAMES.has(kind)) return { namedCurve: CURVE_NAMES.get(kind) };
  if (kind !== "RSA") return {};
  const [modulus, exponent] = ops.op_key_parts(key, false);
  return { modulusLength: modulus.length * 8 - (Math.clz32(modulus[0]) - 24), publicExponent: toBigInt(exponent) };
}

/** SEC 1. */
export function publicPoint(key: NativeKey, compressed: boolean): Uint8Array {
  const [x, y] = ops.op_key_parts(key, false);
  return compressed ? Uint8Array.of(2 + (y[y.length - 1] & 1), ...x) : Uint8Array.of(4, ...x, ...y);
}
