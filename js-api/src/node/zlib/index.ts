// `node:zlib`: each format as a stream, a function with a callback, and a function that returns.
import unenv from "unenv/node/zlib";
import { concatBytes } from "../../web/bytes.ts";
import { markUnsupported, unsupported } from "../../worker/unsupported.ts";
import { asBuffer, type Buffer } from "../buffer/buffer.ts";
import { nodeError } from "../errors.ts";
import { nextTick } from "../process/for-packages.ts";
import { validateFunction } from "../validators.ts";
import { crc32, Engine, type Format, inputBytes, type Options } from "./engine.ts";
import { streamClass } from "./stream.ts";

const KINDS: readonly (readonly [name: string, format: Format, decodes: boolean])[] = [
  ["BrotliCompress", "brotli", false],
  ["BrotliDecompress", "brotli", true],
  ["Deflate", "deflate", false],
  ["DeflateRaw", "deflate-raw", false],
  ["Gunzip", "gzip", true],
  ["Gzip", "gzip", false],
  ["Inflate", "deflate", true],
  ["InflateRaw", "deflate-raw", true],
  ["Unzip", "any", true],
];

function convertWhole(engine: Engine, input: Uint8Array): Buffer {
  const parts: Uint8Array[] = [];
  let room = engine.maxOutputLength;
  for (const part of engine.run(input, engine.finishFlush)) {
    if ((room -= part.length) < 0) {
      throw nodeError(
        "ERR_BUFFER_TOO_LARGE",
        `Cannot create a Buffer larger than ${engine.maxOutputLength} bytes`,
        RangeError,
      );
    }
    parts.push(part);
  }
  return asBuffer(parts.length === 1 ? parts[0] : concatBytes(parts));
}

const constants = Object.freeze({ ...unenv.constants });
const zlib: Record<string, unknown> = { ...constants, codes: Object.freeze({ ...unenv.codes }), constants, crc32 };

for (const [name, format, decodes] of KINDS) {
  const Stream = streamClass(name, format, decodes);
  /** Checks the arguments, and returns the work. */
  const prepare = (input: unknown, options: Options): (() => unknown) => {
    const bytes = inputBytes(input);
    const stream = options.info ? new Stream(options) : undefined;
    const engine = stream?._engine ?? new Engine(format, decodes, options);
    return () => (stream ? { buffer: convertWhole(engine, bytes), engine: stream } : convertWhole(engine, bytes));
  };
  const verb = name[0].toLowerCase() + name.slice(1);
  zlib[name] = Stream;
  zlib[`create${name}`] = (options?: Options) => new Stream(options);
  zlib[`${verb}Sync`] = (input: unknown, options?: Options) => prepare(input, options ?? {})();
  zlib[verb] = (input: unknown, options: unknown, done?: unknown): void => {
    if (typeof options === "function") [options, done] = [{}, options];
    validateFunction(done, "callback");
    const convert = prepare(input, (options as Options | undefined) ?? {});
    try {
      nextTick(done, null, convert());
    } catch (error) {
      nextTick(done, error);
    }
  };
}

for (const way of ["Compress", "Decompress"]) {
  for (const name of [`Zstd${way}`, `createZstd${way}`, `zstd${way}`, `zstd${way}Sync`]) {
    zlib[name] = markUnsupported(function (): never {
      unsupported(`zlib.${name}`);
    });
  }
}

export default zlib;
