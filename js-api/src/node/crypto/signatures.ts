// Signing and verifying, in one call or of data that comes in pieces.
import { Buffer } from "../buffer/buffer.ts";
import { type NativeHasher, type NativeKey, NOT_PSS } from "../../crypto/ops.ts";
import { invalidArgValue, nodeError } from "../errors.ts";
import { validateString } from "../validators.ts";
import { constants } from "./constants.ts";
import { bytesArgument, deliver, failingAs, type Options, type Output, output, viewArgument } from "./conventions.ts";
import { keyArgument } from "./create-keys.ts";
import { type Digest, findDigest } from "./digests.ts";
import { feed } from "./hash.ts";
import { keyType } from "./key-kinds.ts";
import { type Done, LazyWritable } from "./lazy-stream.ts";
import { ops } from "./ops.ts";

interface Signer {
  readonly key: NativeKey;
  readonly padding?: number;
  readonly saltLength?: number;
  readonly der: boolean;
}

function integerOption(options: Options, name: string): number | undefined {
  const value = options[name];
  if (value === undefined || (typeof value === "number" && value === (value | 0))) return value;
  throw invalidArgValue(`options.${name}`, value);
}

function toSigner(source: unknown, half: "public" | "private"): Signer {
  if (!source) throw nodeError("ERR_CRYPTO_SIGN_KEY_REQUIRED", "No key provided to sign");
  const key = keyArgument(source, half, true);
  const options = source as Options;
  const padding = integerOption(options, "padding");
  const saltLength = integerOption(options, "saltLength");
  const { dsaEncoding = "der" } = options;
  if (dsaEncoding !== "der" && dsaEncoding !== "ieee-p1363") throw invalidArgValue("options.dsaEncoding", dsaEncoding);
  return { key, padding, saltLength, der: dsaEncoding === "der" };
}

function pssSaltBytes({ key, padding = constants.RSA_PKCS1_PADDING, saltLength }: Signer, digest: Digest): number {
  if (keyType(key) !== "rsa" || padding === constants.RSA_PKCS1_PADDING) return NOT_PSS;
  if (padding !== constants.RSA_PKCS1_PSS_PADDING) throw new Error("Failed to set RSA parameters for signature");
  return saltLength === undefined || saltLength === constants.RSA_PSS_SALTLEN_DIGEST ? digest.outputBytes : saltLength;
}

function digestArgument(algorithm: unknown): Digest {
  validateString(algorithm, "algorithm");
  return findDigest(algorithm, `Unknown digest: ${algorithm}`);
}

/** Ends the message. */
let finish: (stream: Message) => [Digest, ArrayBuffer];

class Message extends LazyWritable {
  readonly #digest: Digest;
  readonly #purpose: string;
  #hasher: NativeHasher | undefined;

  static {
    finish = (stream) => {
      const hash = ops.op_hasher_finish(stream.#unfinished());
      stream.#hasher = undefined;
      return [stream.#digest, hash];
    };
  }

  constructor(purpose: string, algorithm: unknown, options: unknown) {
    super(options);
    this.#purpose = purpose;
    this.#digest = digestArgument(algorithm);
    this.#hasher = ops.op_hasher_new(this.#digest.id);
  }

  #unfinished(): NativeHasher {
    if (this.#hasher === undefined) throw new Error(`${this.#purpose} context has already been finalized`);
    return this.#hasher;
  }

  update(data: unknown, encoding?: unknown): this {
    feed(this.#unfinished(), data, encoding);
    return this;
  }

  _write(chunk: unknown, encoding: unknown, done: Done): void {
    this.update(chunk, encoding);
    done();
  }
}

export class Sign extends Message {
  constructor(algorithm: unknown, options?: unknown) {
    super("Signing", algorithm, options);
  }

  sign(key: unknown, encoding?: unknown): Output {
    const signer = toSigner(key, "private");
    const [digest, hash] = finish(this);
    if (!signsHashes(signer.key)) throw new Error("Failed to set signature digest");
    return output(signHash(signer, digest, pssSaltBytes(signer, digest), hash), encoding);
  }
}

export class Verify extends Message {
  constructor(algorithm: unknown, options?: unknown) {
    super("Verification", algorithm, options);
  }

  verify(key: unknown, signature: unknown, encoding?: unknown): boolean {
    const signer = toSigner(key, "public");
    const bytes = bytesArgument(signature, "signature", encoding);
    if (!signsHashes(signer.key)) throw new Error("Unsupported operation for this key");
    const [digest, hash] = finish(this);
    return ops.op_key_verify_hash(signer.key, digest.id, pssSaltBytes(signer, digest), signer.der, bytes, hash);
  }
}

function signsHashes(key: NativeKey): boolean {
  return ["rsa", "ec"].includes(keyType(key));
}

function signHash({ key, der }: Signer, { id }: Digest, saltBytes: number, hash: ArrayBuffer): ArrayBuffer {
  return failingAs("Failed to generate signature", () => ops.op_key_sign_hash(key, id, saltBytes, der, hash));
}

/** The hash that `key` signs; undefined for Ed25519, which takes none. */
function digestFor(key: NativeKey, algorithm: unknown, purpose: string): Digest | undefined {
  const digest = algorithm === null ? undefined : digestArgument(algorithm);
  if (digest === undefined ? keyType(key) === "ed25519" : signsHashes(key)) return digest;
  throw new Error(`Failed to initialize ${purpose} context`);
}

// workerd checks `padding` in these two and then ignores it, and what it has signed must still verify.
export function sign(algorithm: unknown = null, data: unknown, key: unknown, callback?: unknown): Buffer | undefined {
  if (algorithm !== null) validateString(algorithm, "algorithm");
  const message = viewArgument(data, "data");
  const signer = toSigner(key, "private");
  const run = (): Buffer => {
    const digest = digestFor(signer.key, algorithm, "signing");
    if (digest === undefined) return Buffer.from(ops.op_key_sign_message(signer.key, message));
    return Buffer.from(signHash(signer, digest, NOT_PSS, ops.op_hash(digest.id, message)));
  };
  return callback === undefined ? run() : deliver(callback, () => [run()]);
}

export function verify(
  algorithm: unknown = null,
  data: unknown,
  key: unknown,
  signature: unknown,
  callback?: unknown,
): boolean | undefined {
  if (algorithm !== null) validateString(algorithm, "algorithm");
  const message = viewArgument(data, "data");
  const bytes = viewArgument(signature, "signature");
  const signer = toSigner(key, "public");
  const run = (): boolean => {
    const digest = digestFor(signer.key, algorithm, "verification");
    if (digest === undefined) return ops.op_key_verify_message(signer.key, bytes, message);
    return ops.op_key_verify_hash(signer.key, digest.id, NOT_PSS, signer.der, bytes, ops.op_hash(digest.id, message));
  };
  return callback === undefined ? run() : deliver(callback, () => [run()]);
}
