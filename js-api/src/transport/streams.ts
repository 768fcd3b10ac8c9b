// Chunks to and from a `ReadableStream`.
import { copyBytes } from "../web/bytes.ts";
import { BytesReader, expectedLength, NativeSource, type ReadableStream, streamOf } from "../web/streams/index.ts";
import type { Chunks } from "./chunks.ts";

/** `open` is called at the first read or cancel. */
export function toStream(open: () => Chunks, lengthBytes: number | undefined): ReadableStream {
  let chunks: Chunks | undefined;
  const source: NativeSource = new NativeSource(
    {
      async pull() {
        const part = await (chunks ??= open()).read();
        if (part === undefined) source.close();
        else source.push(part);
      },
      cancel: (reason) => (chunks ??= open()).cancel(reason),
    },
    lengthBytes,
  );
  return streamOf(source);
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
