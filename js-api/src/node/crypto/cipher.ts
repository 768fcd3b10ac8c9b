// Symmetric ciphers.
import { Buffer } from "../buffer/buffer.ts";
import { operationError, orThrow } from "../../crypto/errors.ts";
import { NO_BYTES } from "../../crypto/ops.ts";
import { invalidArgValue } from "../errors.ts";
import { validateObject, validateString } from "../validators.ts";
import { CHACHA, type CipherKind, findCipher, isAuthenticated, takesIv } from "./cipher-names.ts";
import {
  bytesArgument,
  failingAs,
  type Options,
  type Output,
  output,
  TEXT_OR_VIEW_TYPES,
  validateUint32,
} from "./conventions.ts";
import { secretArgument } from "./key-object.ts";
import { type Done, LazyTransform } from "./lazy-stream.ts";
import { type NativeCipher, ops } from "./ops.ts";

const FULL_TAG_BYTES = 16;
const GCM_TAG_BYTES = [4, 8, 12, 13, 14, 15, 16];
const CHACHA_FAILURE = "Decryption failed: Incorrect key/IV or corrupted ciphertext/authentication tag provided.";
const BAD_TAG_LENGTH = "Invalid authentication tag length";

/** One message on its way through a cipher. */
class Message {
  readonly #kind: CipherKind;
  readonly #encrypts: boolean;
  readonly #tagBytes: number | undefined;
  #cipher: NativeCipher | undefined;
  #tag: Uint8Array | undefined;
  #endedByUpdate = false;

  // workerd reads `authLengthTag`, and ignores Node's `authTagLength`.
  constructor(encrypts: boolean, name: unknown, key: unknown, iv: unknown, { authLengthTag }: Options = {}) {
    validateString(name, "algorithm");
    const secret = secretArgument(key, "utf8", [...TEXT_OR_VIEW_TYPES, "KeyObject", "CryptoKey"]);
    const ivBytes = iv === null ? NO_BYTES : bytesArgument(iv, "iv", "utf8", [...TEXT_OR_VIEW_TYPES, "null"]);
    if (authLengthTag !== undefined) validateUint32(authLengthTag, "options.authLengthTag");
    const kind = findCipher(name);
    if (kind === undefined) throw new Error(`Unknown or unsupported cipher: ${name}`);
    if (!takesIv(kind, ivBytes.length)) throw new Error("Invalid initialization vector");
    this.#kind = kind;
    this.#encrypts = encrypts;
    this.#tagBytes = authLengthTag;
    if (isAuthenticated(kind) && !GCM_TAG_BYTES.includes(authLengthTag ?? FULL_TAG_BYTES))
      throw new Error(BAD_TAG_LENGTH);
    this.#cipher = failingAs("Invalid key length", () => ops.op_cipher_new(kind.id, encrypts, secret, ivBytes));
  }

  get cipher(): NativeCipher {
    if (this.#cipher === undefined) throw new Error("Cipher/decipher context has already been finalized");
    return this.#cipher;
  }

  #authenticatedCipher(): NativeCipher {
    const { cipher } = this;
    if (!isAuthenticated(this.#kind)) throw new Error("Cipher does not support authenticated mode");
    return cipher;
  }

  authenticate(data: Uint8Array): void {
    const cipher = this.#authenticatedCipher();
    failingAs("Failed to set AAD", () => ops.op_cipher_authenticate(cipher, data));
  }

  expectTag(tag: Uint8Array): void {
    const cipher = this.#authenticatedCipher();
    if (this.#tag !== undefined) throw new Error("Auth tag is already set");
    const anyLength = this.#tagBytes === undefined && this.#kind.info.mode === "gcm";
    if (!(anyLength ? GCM_TAG_BYTES : [this.#tagBytes ?? FULL_TAG_BYTES]).includes(tag.length)) {
      throw new Error(BAD_TAG_LENGTH);
    }
    ops.op_cipher_expect_tag(cipher, tag);
    this.#tag = tag;
  }

  update(input: Uint8Array): ArrayBuffer {
    if (this.#endedByUpdate) throw new Error("update() can only be invoked once on an AEAD");
    const { cipher } = this;
    const run = (): ArrayBuffer => failingAs("Failed to process data", () => ops.op_cipher_update(cipher, input));
    if (this.#kind.id !== CHACHA) return run();
    // workerd takes this cipher's message whole and checks it at once, so Workers may trust what `update` returns.
    this.#requireTag();
    const whole = run();
    orThrow(
      () => this.finish(),
      () => operationError(CHACHA_FAILURE),
    );
    this.#endedByUpdate = true;
    return whole;
  }

  #requireTag(): void {
    if (this.#encrypts || this.#tag !== undefined || !isAuthenticated(this.#kind)) return;
    throw new Error("No auth tag provided");
  }

  finish(): ArrayBuffer {
    if (this.#endedByUpdate) return new ArrayBuffer(0);
    const { cipher } = this;
    this.#requireTag();
    this.#cipher = undefined;
    const tagBytes = this.#encrypts && isAuthenticated(this.#kind) ? (this.#tagBytes ?? FULL_TAG_BYTES) : 0;
    const end = failingAs("Authentication failed", () => ops.op_cipher_finish(cipher, tagBytes));
    this.#tag = new Uint8Array(end, end.byteLength - tagBytes);
    return end.slice(0, end.byteLength - tagBytes);
  }

  tag(): Uint8Array {
    if (this.#cipher === undefined) return this.#tag ?? NO_BYTES;
    throw new Error("Auth tag is only available once cipher context has been finalized");
  }
}

let messageOf: (stream: Ciphering) => Message;

class Ciphering extends LazyTransform {
  readonly #message: Message;

  static {
    messageOf = (stream) => stream.#message;
  }

  constructor(message: Message, options: unknown) {
    super(options);
    this.#message = message;
  }

  update(data: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Output {
    if (typeof data === "string" && inputEncoding === undefined) {
      const reason = "If inputEncoding is not provided then the data must be a Buffer";
      throw invalidArgValue("inputEncoding", inputEncoding, reason);
    }
    return output(this.#message.update(bytesArgument(data, "data", inputEncoding, TEXT_OR_VIEW_TYPES)), outputEncoding);
  }

  final(outputEncoding?: unknown): Output {
    return output(this.#message.finish(), outputEncoding);
  }

  setAAD(data: unknown, options: unknown = {}): this {
    validateObject(options, "options");
    const { encoding = "utf8" } = options as Options;
    validateString(encoding, "options.encoding");
    this.#message.authenticate(bytesArgument(data, "buffer", encoding));
    return this;
  }

  setAutoPadding(pads?: unknown): this {
    ops.op_cipher_set_padding(this.#message.cipher, Boolean(pads));
    return this;
  }

  _transform(chunk: unknown, encoding: unknown, done: Done): void {
    this.push(this.update(chunk, encoding));
    done();
  }

  _flush(done: Done): void {
    try {
      this.push(this.final());
    } catch (error) {
      return done(error);
    }
    done();
  }
}

export class Cipheriv extends Ciphering {
  constructor(name: unknown, key: unknown, iv: unknown, options?: Options) {
    super(new Message(true, name, key, iv, options), options);
  }

  getAuthTag(): Buffer {
    return Buffer.from(messageOf(this).tag());
  }
}

export class Decipheriv extends Ciphering {
  constructor(name: unknown, key: unknown, iv: unknown, options?: Options) {
    super(new Message(false, name, key, iv, options), options);
  }

  setAuthTag(tag: unknown, encoding?: unknown): this {
    messageOf(this).expectTag(bytesArgument(tag, "buffer", encoding));
    return this;
  }
}
