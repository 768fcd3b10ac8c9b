// Generating keys and key pairs.
import type { NativeKey } from "../../crypto/ops.ts";
import { methodNotImplemented } from "../errors.ts";
import { validateInteger, validateObject, validateOneOf, validateString } from "../validators.ts";
import { deliver, failingAs, type Options, toBigEndian, validateUint32 } from "./conventions.ts";
import { createSecretKey } from "./create-keys.ts";
import { findCurve } from "./key-kinds.ts";
import { type KeyObject, toEncoding, toKeyObject } from "./key-object.ts";
import { ops } from "./ops.ts";
import { randomBytes } from "./random.ts";

const MIN_RSA_BITS = 256;
const MAX_RSA_BITS = 16384;

export function generateKeySync(type: unknown, options: unknown): KeyObject {
  validateOneOf(type, "type", ["hmac", "aes"]);
  validateObject(options, "options");
  const { length } = options as Options;
  if (type === "hmac") validateInteger(length, "options.length", 8, 65536);
  else validateOneOf(length, "options.length", [128, 192, 256]);
  return createSecretKey(randomBytes((length as number) >> 3));
}

export function generateKey(type: unknown, options: unknown, callback: unknown): void {
  deliver(callback, () => [generateKeySync(type, options)]);
}

function generateRsa({ modulusLength, publicExponent = 0x10001 }: Options): NativeKey {
  validateUint32(modulusLength, "options.modulusLength");
  validateUint32(publicExponent, "options.publicExponent");
  if (modulusLength > MAX_RSA_BITS) throw new RangeError(`RSA modulusLength exceeds maximum (${MAX_RSA_BITS})`);
  if (modulusLength < MIN_RSA_BITS) throw new Error("Failed to set modulus length");
  // No key has such an exponent, and the library would search long before it gave up.
  if (publicExponent < 3 || publicExponent % 2 === 0) throw new Error("Failed to generate key");
  return failingAs("Failed to generate key", () => ops.op_key_generate_rsa(modulusLength, toBigEndian(publicExponent)));
}

function generateElliptic({ namedCurve, paramEncoding = "named" }: Options): NativeKey {
  validateString(namedCurve, "options.namedCurve");
  validateOneOf(paramEncoding, "options.paramEncoding", ["named", "explicit"]);
  const curve = findCurve(namedCurve);
  if (curve === undefined) throw new Error("Invalid or unsupported curve");
  return ops.op_key_generate(curve);
}

const GENERATORS: Record<string, (options: Options) => NativeKey> = {
  rsa: generateRsa,
  ec: generateElliptic,
  ed25519: () => ops.op_key_generate("Ed25519"),
  x25519: () => ops.op_key_generate("X25519"),
  dh() {
    throw methodNotImplemented('generateKeyPair("dh")');
  },
};

export function generateKeyPairSync(type: unknown, options: unknown = {}): { publicKey: unknown; privateKey: unknown } {
  validateOneOf(type, "type", Object.keys(GENERATORS));
  validateObject(options, "options");
  const halves = (["public", "private"] as const).map((half) => {
    const encoding = (options as Options)[`${half}KeyEncoding`];
    if (encoding !== undefined) toEncoding(encoding, half, `options.${half}KeyEncoding`);
    return { half, encoding };
  });
  const material = GENERATORS[type as string](options as Options);
  const [publicKey, privateKey] = halves.map(({ half, encoding }) => {
    const key = toKeyObject({ type: half, material });
    return encoding === undefined ? key : key.export(encoding);
  });
  return { publicKey, privateKey };
}

export function generateKeyPair(type: unknown, options: unknown, callback: unknown): void {
  deliver(callback, () => Object.values(generateKeyPairSync(type, options)));
}

Object.defineProperty(generateKeyPair, Symbol.for("nodejs.util.promisify.custom.args"), {
  value: ["publicKey", "privateKey"],
});
