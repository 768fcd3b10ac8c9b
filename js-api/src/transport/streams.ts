// Chunks to and from a `ReadableStream`.
import { copyBytes } from "../web/bytes.ts";
import { BytesReader, expectedLength, NativeSource, type ReadableStream, streamOf } from "../web/streams/index.ts";
import { sourceOf } from "../web/streams/readable.ts";
import type { Chunks } from "./chunks.ts";

/** Remembers where its bytes come from. A `WeakMap` for that would cost several times as much as the stream. */
class ChunkSource extends NativeSource {
  constructor(
    readonly origin: object,
    open: () => Chunks,
    lengthBytes: number | undefined,
  ) {
    let chunks: Chunks | undefined;
    const pull = async (): Promise<void> => {
      const part = await (chunks ??= open()).read();
      if (part === undefined) this.close();
      else this.push(part);
    };
    super({ pull, cancel: (reason) => (chunks ??= open()).cancel(reason) }, lengthBytes);
  }
}

/** `open` is called at the first read or cancel. */
export function toStream(origin: object, open: () => Chunks, lengthBytes: number | undefined): ReadableStream {
  return streamOf(new ChunkSource(origin, open, lengthBytes));
}

/** The `origin` of a stream that `toStream` made. */
export function originOf(stream: ReadableStream): object | undefined {
  const source = sourceOf(stream);
  return source instanceof ChunkSource ? source.origin : undefined;
}

/** Locks `stream` for good. */
export function fromStream(stream: ReadableStream, acceptsText: boolean): Chunks {
  const reader = new BytesReader(stream, acceptsText);
  return {
    lengthBytes: expectedLength(stream),
    async read() {
      for (let part; (part = await reader.read()); ) if (part.length > 0) return copyBytes(part);
      return undefined;
    },
    cancel: (reason) => reader.cancel(reason),
  };
}
