// Making a `KeyObject` from bytes, PEM, DER or a JSON Web Key.
import type { NativeKey } from "../../crypto/ops.ts";
import { invalidArgType } from "../errors.ts";
import { validateOneOf } from "../validators.ts";
import { bytesArgument, bytesOf, failingAs, type Options, VIEW_TYPES } from "./conventions.ts";
import { readJwk } from "./jwk.ts";
import { supportedKey } from "./key-kinds.ts";
import { heldBy, type KeyObject, toKeyObject, wrongKeyType } from "./key-object.ts";
import { ops } from "./ops.ts";

type Half = "public" | "private";

const SOURCE_TYPES = ["ArrayBuffer", ...VIEW_TYPES, "string", "object"];
const STRUCTURES = { public: ["pkcs1", "spki"], private: ["pkcs1", "pkcs8", "sec1"] };

export function createSecretKey(key: unknown, encoding?: unknown): KeyObject {
  const bytes = bytesArgument(key, "key", encoding, ["string", "ArrayBuffer", "TypedArray", "DataView"]);
  return toKeyObject({ type: "secret", material: new Uint8Array(bytes) });
}

function readKey(source: unknown, half: Half): NativeKey {
  if (source === undefined || source === null) throw invalidArgType("key", SOURCE_TYPES, source);
  const options: Options = bytesOf(source) ? { key: source } : (source as Options);
  const { key, encoding, format = "pem", type, passphrase } = options;
  if (key === undefined || key === null || heldBy(key)) throw invalidArgType("options.key", SOURCE_TYPES, key);
  const bytes = bytesOf(key, encoding);
  if (bytes === undefined) {
    if (typeof key !== "object") throw invalidArgType("key", SOURCE_TYPES, source);
    return readJwk(key, half);
  }
  validateOneOf(format, "format", ["pem", "der"]);
  if (type !== undefined) validateOneOf(type, "type", STRUCTURES[half]);
  const secret =
    passphrase === undefined || passphrase === null ? undefined : bytesArgument(passphrase, "passphrase", encoding);
  const decode = (isPrivate: boolean): NativeKey =>
    ops.op_key_decode(bytes, isPrivate, format === "pem", (type as string) ?? "pkcs1", secret);
  const decoded = failingAs(`Failed to parse ${half} key`, () => {
    if (half === "private") return decode(true);
    try {
      return decode(false);
    } catch {
      // A private key holds its public half.
      return decode(true);
    }
  });
  return supportedKey(decoded);
}

export function createPrivateKey(source: unknown): KeyObject {
  return toKeyObject({ type: "private", material: readKey(source, "private") });
}

export function createPublicKey(source: unknown): KeyObject {
  const held = heldBy(source);
  if (held !== undefined && held.type !== "private") throw invalidArgType("key", "PrivateKeyObject", source);
  return toKeyObject({ type: "public", material: held?.material ?? readKey(source, "public") });
}

/** The key for an operation that needs `half`, in any form that one is given. */
export function keyArgument(source: unknown, half: Half, privateWillDo = false): NativeKey {
  const held = heldBy(source);
  if (held === undefined) return readKey(source, half);
  if (held.type === half || (privateWillDo && held.type === "private")) return held.material as NativeKey;
  throw wrongKeyType(held.type, half);
}
