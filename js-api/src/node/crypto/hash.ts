// Hashes and HMAC.
import { type NativeHasher, NO_BYTES } from "../../crypto/ops.ts";
import { nodeError } from "../errors.ts";
import { validateString } from "../validators.ts";
import { failingAs, type Options, type Output, output, textOrViewArgument, validateUint32 } from "./conventions.ts";
import { type Digest, findDigest } from "./digests.ts";
import { secretArgument } from "./key-object.ts";
import { type Done, LazyTransform } from "./lazy-stream.ts";
import { ops } from "./ops.ts";

const UNKNOWN_DIGEST = "Digest method not supported";
const KEY_TYPES = ["ArrayBuffer", "Buffer", "ArrayBufferView", "string", "KeyObject", "CryptoKey"];

export function feed(hasher: NativeHasher, data: unknown, encoding: unknown): void {
  if (typeof data === "string" && (encoding ?? "utf8") === "utf8") ops.op_hasher_update_text(hasher, data);
  else ops.op_hasher_update(hasher, textOrViewArgument(data, "data", encoding));
}

/** A hash or HMAC under way. */
class Progress {
  readonly digest: Digest;
  readonly #hasher: NativeHasher;
  #result: ArrayBuffer | undefined;
  /** Whether `digest` has been called. It still may be after the stream has ended. */
  taken = false;

  constructor(digest: Digest, hasher: NativeHasher) {
    this.digest = digest;
    this.#hasher = hasher;
  }

  get hasher(): NativeHasher {
    if (this.#result === undefined) return this.#hasher;
    throw finalized();
  }

  result(): ArrayBuffer {
    return (this.#result ??= ops.op_hasher_finish(this.#hasher));
  }
}

function finalized(): Error {
  return nodeError("ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
}

let progressOf: (stream: Digesting) => Progress;

class Digesting extends LazyTransform {
  readonly #progress: Progress;

  static {
    progressOf = (stream) => stream.#progress;
  }

  constructor(progress: Progress, options: unknown) {
    super(options);
    this.#progress = progress;
  }

  update(data: unknown, encoding?: unknown): this {
    feed(this.#progress.hasher, data, encoding);
    return this;
  }

  digest(encoding?: unknown): Output {
    if (this.#progress.taken) throw finalized();
    this.#progress.taken = true;
    return output(this.#progress.result(), encoding);
  }

  _transform(chunk: unknown, encoding: unknown, done: Done): void {
    feed(this.#progress.hasher, chunk, encoding);
    done();
  }

  _flush(done: Done): void {
    this.push(output(this.#progress.result().slice(0)));
    done();
  }
}

export class Hash extends Digesting {
  constructor(algorithm: unknown, options?: Options) {
    const outputLength = options?.outputLength;
    if (outputLength !== undefined) validateUint32(outputLength, "options.outputLength");
    const progress = algorithm instanceof Progress ? algorithm : beginHash(algorithm);
    if (outputLength !== undefined && outputLength !== progress.digest.outputBytes) {
      throw new Error("invalid digest size");
    }
    super(progress, options);
  }

  copy(options?: Options): Hash {
    const { digest, hasher } = progressOf(this);
    return new Hash(new Progress(digest, ops.op_hasher_copy(hasher)), options);
  }
}

function beginHash(algorithm: unknown): Progress {
  validateString(algorithm, "algorithm");
  const digest = findDigest(algorithm, UNKNOWN_DIGEST);
  return new Progress(digest, ops.op_hasher_new(digest.id));
}

export class Hmac extends Digesting {
  constructor(algorithm: unknown, key: unknown, options?: Options) {
    validateString(algorithm, "hmac");
    const encoding = options?.encoding ?? "utf8";
    validateString(encoding, "options.encoding");
    const secret = secretArgument(key, encoding, KEY_TYPES);
    const digest = findDigest(algorithm, UNKNOWN_DIGEST);
    super(
      new Progress(
        digest,
        failingAs(UNKNOWN_DIGEST, () => ops.op_hasher_new_hmac(digest.id, secret)),
      ),
      options,
    );
  }

  override digest(encoding?: unknown): Output {
    return progressOf(this).taken ? output(NO_BYTES, encoding) : super.digest(encoding);
  }
}

export function hash(algorithm: unknown, data: unknown, encoding: unknown = "hex"): Output {
  validateString(algorithm, "algorithm");
  validateString(encoding, "outputEncoding");
  const bytes = textOrViewArgument(data, "data");
  return output(ops.op_hash(findDigest(algorithm, UNKNOWN_DIGEST).id, bytes), encoding);
}
