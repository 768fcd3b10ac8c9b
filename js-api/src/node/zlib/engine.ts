// One compression or decompression, with Node's options and errors, on the codecs of `CompressionStream`.
import { core } from "ext:core/mod.js";
import { declareOps } from "../../core/ops.ts";
import { type Bytes, copyBytes, isBufferSource, viewBytes } from "../../web/bytes.ts";
import { encodeUtf8 } from "../../web/encoding.ts";
import { invalidArgType, nodeError, outOfRange } from "../errors.ts";
import { validateInteger, validateNumber } from "../validators.ts";

const ops = declareOps<{
  op_codec_tuned(format: string, decodes: boolean, tuning: object, dictionary: Uint8Array): object;
  op_codec_step(codec: object, input: Uint8Array, output: Uint8Array, flush: number, counts: Uint32Array): number;
  op_codec_set_level(codec: object, level: number): boolean;
  op_codec_failure(codec: object): [number, string];
  op_crc32(bytes: Uint8Array, start: number): number;
}>();

/** "any" is gzip or deflate, whichever the input turns out to be. */
export type Format = "gzip" | "deflate" | "deflate-raw" | "any" | "brotli";
export type Options = Readonly<Record<string, unknown>>;

export const Flush = { None: 0, Sync: 2, Full: 3, Finish: 4 } as const;
const Outcome = { Going: 0, Ended: 1, Failed: 2 } as const;
/** zlib's flush for each of brotli's operations. */
const BROTLI_FLUSHES = [Flush.None, Flush.Sync, Flush.Finish, Flush.Sync];
const GZIP_FIRST_BYTE = 0x1f;
const MAX_BROTLI_PARAMETER = 8;

export const NO_BYTES = new Uint8Array(0);
const counts = new Uint32Array(2);

export function checkedOption(value: unknown, name: string, min: number, max: number, fallback: number): number {
  if (value === undefined || Number.isNaN(value)) return fallback;
  validateNumber(value, name);
  if (!Number.isFinite(value)) throw outOfRange(name, "a finite number", value);
  if (value < min || value > max)
    throw outOfRange(name, max === Infinity ? `>= ${min}` : `>= ${min} and <= ${max}`, value);
  return Math.trunc(value);
}

export function inputBytes(input: unknown, name = "buffer"): Bytes {
  if (typeof input === "string") return encodeUtf8(input);
  if (ArrayBuffer.isView(input) || core.isAnyArrayBuffer(input)) return viewBytes(input);
  throw invalidArgType(name, ["string", "Buffer", "TypedArray", "DataView", "ArrayBuffer"], input);
}

export function crc32(input: unknown, start: unknown = 0): number {
  validateInteger(start, "value", 0, 2 ** 32 - 1);
  return ops.op_crc32(inputBytes(input, "data"), start) >>> 0;
}

function brotliTuning({ params }: Options): object {
  const seen = new Set<number>();
  const brotli = Object.entries(params ?? {}).map(([name, value]) => {
    const key = +name;
    if (!Number.isInteger(key) || key < 0 || key > MAX_BROTLI_PARAMETER || seen.has(key)) {
      throw nodeError("ERR_BROTLI_INVALID_PARAM", `${name} is not a valid Brotli parameter`, RangeError);
    }
    if (typeof value !== "number" && typeof value !== "boolean")
      throw invalidArgType("options.params[key]", "number", value);
    seen.add(key);
    return [key, +value >>> 0];
  });
  return { brotli };
}

function zlibTuning(options: Options, format: Format, decodes: boolean): object {
  const option = (name: string, min: number, max: number, fallback: number): number =>
    checkedOption(options[name], `options.${name}`, min, max, fallback);
  const takesAnyWindow = decodes && format !== "deflate-raw" && !options.windowBits;
  return {
    windowBits: takesAnyWindow ? 15 : option("windowBits", format === "gzip" && !decodes ? 9 : 8, 15, 15),
    level: option("level", -1, 9, -1),
    memLevel: option("memLevel", 1, 9, 8),
    strategy: option("strategy", 0, 4, 0),
  };
}

function zlibError(errno: number, code: string, message: string): Error {
  return Object.assign(new Error(message), { errno, code });
}

export class Engine {
  readonly chunkSize: number;
  readonly maxOutputLength: number;
  readonly defaultFlush: number;
  readonly finishFlush: number;
  /** The input that has been used. */
  readBytes = 0;
  /** Set when input is left over after the end of the compressed data. */
  hasTrailingInput = false;
  readonly #tuning: object;
  readonly #dictionary: Uint8Array;
  #codec: object | undefined;
  #isGzip = false;
  #ended = false;
  #output: Bytes | undefined;

  constructor(
    readonly format: Format,
    readonly decodes: boolean,
    options: Options,
  ) {
    const isBrotli = format === "brotli";
    this.#tuning = isBrotli ? brotliTuning(options) : zlibTuning(options, format, decodes);
    const { dictionary = NO_BYTES } = options;
    if (!isBufferSource(dictionary)) {
      throw invalidArgType("options.dictionary", ["Buffer", "TypedArray", "DataView", "ArrayBuffer"], dictionary);
    }
    this.#dictionary = copyBytes(dictionary);
    this.chunkSize = checkedOption(options.chunkSize ?? undefined, "options.chunkSize", 64, Infinity, 16_384);
    this.defaultFlush = this.flushNamed(options.flush, "options.flush", Flush.None);
    this.finishFlush = this.flushNamed(options.finishFlush, "options.finishFlush", Flush.Finish);
    this.maxOutputLength = checkedOption(
      options.maxOutputLength,
      "options.maxOutputLength",
      1,
      2 ** 31 - 1,
      2 ** 31 - 1,
    );
  }

  /** Takes the format's own number for a kind of flush, and gives zlib's. */
  flushNamed(kind: unknown, name: string, fallback: number): number {
    if (this.format !== "brotli") return checkedOption(kind, name, 0, 5, fallback);
    return BROTLI_FLUSHES[checkedOption(kind, name, 0, 3, -1)] ?? fallback;
  }

  reset(): void {
    this.#codec = undefined;
    this.#ended = false;
  }

  setLevel(level: number): void {
    Object.assign(this.#tuning, { level });
    if (this.#codec !== undefined && !ops.op_codec_set_level(this.#codec, level)) {
      throw zlibError(-2, "Z_STREAM_ERROR", "Failed to set parameters");
    }
  }

  #failure(): Error {
    const [errno, text] = ops.op_codec_failure(this.#codec!);
    if (this.format === "brotli") return zlibError(errno, text.replace("BROTLI_DECODER", "ERR_"), "Compression failed");
    return zlibError(errno, errno === 2 ? "Z_NEED_DICT" : errno === -3 ? "Z_DATA_ERROR" : "Z_STREAM_ERROR", text);
  }

  /** Yields at most `chunkSize` bytes at a time, and does no work ahead of its reader. */
  *run(input: Uint8Array, flush: number): Generator<Bytes, void> {
    for (;;) {
      // A gzip file may be several, one after another. Zeros after the last are padding.
      if (this.#ended && this.decodes && this.#isGzip && input[0] > 0) this.reset();
      if (this.#ended) return void (this.hasTrailingInput = input.length > 0);
      if (this.#codec === undefined) {
        if (this.decodes && input.length === 0) break;
        const format = this.format !== "any" ? this.format : input[0] === GZIP_FIRST_BYTE ? "gzip" : "deflate";
        this.#isGzip = format === "gzip";
        this.#codec = ops.op_codec_tuned(format, this.decodes, this.#tuning, this.#dictionary);
      }
      const output = (this.#output ??= new Uint8Array(this.chunkSize));
      const outcome = ops.op_codec_step(this.#codec, input, output, flush, counts);
      const [read, written] = [counts[0], counts[1]];
      if (outcome === Outcome.Failed) throw this.#failure();
      this.#ended = outcome === Outcome.Ended;
      this.readBytes += read;
      input = input.subarray(read);
      if (written > 0) yield output.slice(0, written);
      if (!this.#ended && written < output.length && (input.length === 0 || read + written === 0)) break;
    }
    if (flush !== Flush.Finish) return;
    throw zlibError(-5, "Z_BUF_ERROR", this.format === "brotli" ? "Unexpected end of file" : "unexpected end of file");
  }
}
