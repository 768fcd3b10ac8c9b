// `node:stream/web`.
export { ReadableByteStreamController, ReadableStreamBYOBRequest } from "../../web/streams/byte-controller.ts";
export {
  CompressionStream,
  DecompressionStream,
  ReadableStream,
  TransformStream,
  WritableStream,
} from "../../web/streams/index.ts";
export { ReadableStreamBYOBReader, ReadableStreamDefaultReader } from "../../web/streams/readers.ts";
export { ByteLengthQueuingStrategy, CountQueuingStrategy } from "../../web/streams/strategies.ts";
export { TextDecoderStream, TextEncoderStream } from "../../web/streams/text.ts";
export { TransformStreamDefaultController } from "../../web/streams/transform.ts";
export { ReadableStreamDefaultController } from "../../web/streams/value-source.ts";
export { WritableStreamDefaultController, WritableStreamDefaultWriter } from "../../web/streams/writable.ts";
