// `CompressionStream` and `DecompressionStream`. As in workerd, a write does not wait for the reader, unless so much
// is unread that a Worker on Cloudflare would have run out of memory.
import { currentContext } from "../../core/context.ts";
import { constructorParameterError, defineInterface, INTERNAL } from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";
import { declareOps } from "../../core/ops.ts";
import type { Bytes } from "../bytes.ts";
import { cancellationError } from "../runtime-error.ts";
import { NativeSource } from "./byte-source.ts";
import { NativeSink } from "./sink.ts";
import { type Ends, TransformStream } from "./transform.ts";

const Z_FINISH = 4;

const ops = declareOps<{
  op_codec_new(format: string, decodes: boolean): object;
  op_codec_step(codec: object, input: Bytes, output: Bytes, flush: number, counts: Uint32Array): number;
}>();

const Outcome = { Going: 0, Ended: 1, Failed: 2 } as const;
/** Programs recognize zlib data by its usual first bytes. The second only hints at the level, and ours differs. */
const DEFAULT_LEVEL_HEADER = 0x9c;
const STEP_BYTES = 64 * 1024;
const MAX_UNREAD_BYTES = 128 << 20;

let scratch: { output: Bytes; counts: Uint32Array } | undefined;

function codecEnds(format: string, decodes: boolean): Ends {
  if (!["deflate", "deflate-raw", "gzip", "brotli"].includes(format)) {
    throw new TypeError("The compression format must be either 'deflate', 'deflate-raw', 'gzip' or 'brotli'.");
  }
  currentContext();
  const codec = ops.op_codec_new(format, decodes);
  const { output, counts } = (scratch ??= { output: new Uint8Array(STEP_BYTES), counts: new Uint32Array(2) });
  let broken: { error: unknown } | undefined;
  let awaitsZlibHeader = format === "deflate" && !decodes;
  let resume: (() => void) | undefined;

  function stop(error: unknown): unknown {
    broken ??= { error };
    source.fail(error);
    resume?.();
    return error;
  }

  async function convert(input: Bytes, finish: boolean): Promise<void> {
    for (let more = true; more;) {
      while (!broken && source.queuedBytes > MAX_UNREAD_BYTES) await new Promise<void>((resolve) => (resume = resolve));
      if (broken) throw broken.error;
      const outcome = ops.op_codec_step(codec, input, output, finish ? Z_FINISH : 0, counts);
      if (outcome === Outcome.Failed)
        throw stop(new TypeError(decodes ? "Decompression failed." : "Compression failed."));
      const writtenBytes = counts[1];
      input = input.subarray(counts[0]);
      more = outcome === Outcome.Going && (input.length > 0 || writtenBytes === STEP_BYTES || (finish && !decodes));
      if (flags.strict_compression_checks && !more) {
        if (input.length > 0) throw stop(new TypeError("Trailing bytes after end of compressed data"));
        if (finish && outcome === Outcome.Going) {
          throw stop(new TypeError("Called close() on a decompression stream with incomplete data"));
        }
      }
      if (awaitsZlibHeader && writtenBytes > 0) {
        output[1] = DEFAULT_LEVEL_HEADER;
        awaitsZlibHeader = false;
      }
      source.push(output.slice(0, writtenBytes));
    }
    if (finish) source.close();
  }

  const source = new NativeSource({ consumed: () => resume?.(), cancel: (reason) => stop(cancellationError(reason)) });
  const sink = new NativeSink({
    write: (bytes) => convert(bytes, false),
    close: () => convert(new Uint8Array(0), true),
    interrupt: (reason) => stop(cancellationError(reason)),
  });
  return { source, sink };
}

export class CompressionStream extends TransformStream {
  constructor(format: string) {
    if (arguments.length === 0) throw constructorParameterError("CompressionStream", 1, "string");
    super(INTERNAL, codecEnds(`${format}`, false));
  }
}
defineInterface(CompressionStream, "CompressionStream");

export class DecompressionStream extends TransformStream {
  constructor(format: string) {
    if (arguments.length === 0) throw constructorParameterError("DecompressionStream", 1, "string");
    super(INTERNAL, codecEnds(`${format}`, true));
  }
}
defineInterface(DecompressionStream, "DecompressionStream");
