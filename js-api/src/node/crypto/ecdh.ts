// Key agreement on curves: `ECDH`, and `diffieHellman` of two `KeyObject`s.
import { Buffer } from "../buffer/buffer.ts";
import { type NativeKey, NO_BYTES } from "../../crypto/ops.ts";
import { invalidArgType, invalidArgValue } from "../errors.ts";
import { validateObject, validateOneOf, validateString } from "../validators.ts";
import {
  failingAs,
  type Options,
  type Output,
  output,
  textOrViewArgument,
  toBigEndian,
  toBigInt,
} from "./conventions.ts";
import { findCurve, publicPoint } from "./key-kinds.ts";
import { KeyObject, nativeKeyOf, type PublicKeyObject } from "./key-object.ts";
import { ops } from "./ops.ts";

function curveArgument(name: unknown, argument: string): string {
  validateString(name, argument);
  const curve = findCurve(name);
  if (curve === undefined) throw new Error("Invalid curve");
  return curve;
}

function readPoint(curve: string, point: Uint8Array): NativeKey {
  return failingAs("Failed to set point", () => ops.op_key_from_parts(curve, [point]));
}

function writePoint(key: NativeKey, encoding: unknown, format: unknown = "uncompressed"): Output {
  validateOneOf(format, "format", ["compressed", "uncompressed", "hybrid"]);
  if (format === "hybrid") throw new Error("Failed to get public key length");
  return output(publicPoint(key, format === "compressed"), encoding);
}

export class ECDH {
  readonly #curve: string;
  #key: NativeKey | undefined;

  constructor(curve: unknown) {
    this.#curve = curveArgument(curve, "curveName");
  }

  static convertKey(key: unknown, curve: unknown, from?: unknown, to?: unknown, format?: unknown): Output {
    const point = textOrViewArgument(key, "key", from);
    const kind = curveArgument(curve, "curve");
    return point.length === 0 ? output(point, to) : writePoint(readPoint(kind, point), to, format);
  }

  #ownKey(complaint: string): NativeKey {
    if (this.#key === undefined) throw new Error(complaint);
    return this.#key;
  }

  computeSecret(peerKey: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Output {
    const point = textOrViewArgument(peerKey, "otherPublicKey", inputEncoding);
    return output(ops.op_key_agree(this.#ownKey("Invalid keypair"), readPoint(this.#curve, point)), outputEncoding);
  }

  generateKeys(encoding?: unknown, format?: unknown): Output {
    this.#key = ops.op_key_generate(this.#curve);
    return this.getPublicKey(encoding, format);
  }

  /** With no leading zeros. */
  getPrivateKey(encoding?: unknown): Output {
    const scalar = ops.op_key_parts(this.#ownKey("Failed to get ECDH private key"), true)[2];
    return output(toBigEndian(toBigInt(scalar)), encoding);
  }

  getPublicKey(encoding?: unknown, format?: unknown): Output {
    return writePoint(this.#ownKey("Failed to get ECDH public key"), encoding, format);
  }

  setPrivateKey(key: unknown, encoding?: unknown): void {
    const parts = [NO_BYTES, NO_BYTES, textOrViewArgument(key, "key", encoding)];
    this.#key = failingAs("Private key is not valid for specified curve.", () =>
      ops.op_key_from_parts(this.#curve, parts),
    );
  }
}

function halfOf(options: Options, half: string): PublicKeyObject {
  const key = options[`${half}Key`];
  if (!(key instanceof KeyObject)) throw invalidArgType(`options.${half}Key`, "KeyObject", key);
  if (key.type !== half) throw invalidArgType(`options.${half}Key`, `${half} key`, key);
  return key as PublicKeyObject;
}

export function diffieHellman(options: unknown): Buffer {
  validateObject(options, "options");
  const [peer, own] = ["public", "private"].map((half) => halfOf(options as Options, half));
  if (peer.asymmetricKeyType !== own.asymmetricKeyType) {
    const reason = "must equal privateKey.asymmetricKeyType";
    throw invalidArgValue("options.publicKey.asymmetricKeyType", peer.asymmetricKeyType, reason);
  }
  const agree = (): ArrayBuffer => ops.op_key_agree(nativeKeyOf(own), nativeKeyOf(peer));
  return Buffer.from(failingAs("Failed to derive shared diffie-hellman secret", agree));
}
