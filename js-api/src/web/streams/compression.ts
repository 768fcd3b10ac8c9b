// `CompressionStream` and `DecompressionStream`. As in workerd, a write never waits for the reader.
import { currentContext } from "../../core/context.ts";
import { constructorParameterError, defineInterface, INTERNAL } from "../../core/conversions.ts";
import { declareOps } from "../../core/ops.ts";
import type { Bytes } from "../bytes.ts";
import { NativeSource } from "./byte-source.ts";
import { cancellationError } from "../runtime-error.ts";
import { NativeSink } from "./sink.ts";
import { type Ends, TransformStream } from "./transform.ts";

const ops = declareOps<{
  op_compression_new(format: string, decompresses: boolean): object;
  op_compression_write(codec: object, input: Bytes): Bytes;
  op_compression_finish(codec: object, reportErrors: boolean): Bytes;
}>();

function codecEnds(format: string, decompresses: boolean): Ends {
  if (!["gzip", "deflate", "deflate-raw", "brotli"].includes(format)) {
    throw new TypeError("The compression format must be either 'deflate', 'deflate-raw' or 'gzip'.");
  }
  currentContext();
  const codec = ops.op_compression_new(format, decompresses);
  let cancelled: { error: unknown } | undefined;
  const source = new NativeSource({ cancel: (reason) => (cancelled = { error: cancellationError(reason) }) });
  const emit = (step: () => Bytes): void => {
    if (cancelled) throw cancelled.error;
    try {
      source.push(step());
    } catch {
      const error = new TypeError(decompresses ? "Decompression failed." : "Compression failed.");
      source.fail(error);
      throw error;
    }
  };
  const sink = new NativeSink({
    write: (bytes) => emit(() => ops.op_compression_write(codec, bytes)),
    close() {
      emit(() => ops.op_compression_finish(codec, true));
      source.close();
    },
    interrupt: (reason) => source.fail(cancellationError(reason)),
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
