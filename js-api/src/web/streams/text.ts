// `TextEncoderStream` and `TextDecoderStream`.
import { defineInterface, INTERNAL } from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";
import { isBufferSource } from "../bytes.ts";
import { type DecoderOptions, encodeUtf8, TextDecoder } from "../encoding.ts";
import { Transformation, type Transformer, TransformStream } from "./transform.ts";

function textEnds(transformer: Transformer): Transformation {
  return new Transformation(transformer, undefined, {
    highWaterMark: flags.encoder_stream_spec_compliant_backpressure ? 0 : 1,
  });
}

export class TextEncoderStream extends TransformStream {
  constructor() {
    let leadSurrogate = "";
    const ends = textEnds({
      transform(chunk, controller) {
        const text = `${leadSurrogate}${chunk}`;
        const last = text.charCodeAt(text.length - 1);
        const whole = last >= 0xd800 && last <= 0xdbff ? text.length - 1 : text.length;
        leadSurrogate = text.slice(whole);
        if (whole > 0) controller.enqueue(encodeUtf8(text.slice(0, whole)));
      },
      flush(controller) {
        if (leadSurrogate !== "") controller.enqueue(encodeUtf8(leadSurrogate));
      },
    });
    super(INTERNAL, ends);
  }

  get encoding(): string {
    return "utf-8";
  }
}
defineInterface(TextEncoderStream, "TextEncoderStream");

export class TextDecoderStream extends TransformStream {
  readonly #decoder: TextDecoder;

  constructor(label?: string, options?: DecoderOptions) {
    const decoder = new TextDecoder(label, options);
    const ends = textEnds({
      transform(chunk, controller) {
        if (!isBufferSource(chunk)) {
          throw new TypeError(
            "This TransformStream is being used as a byte stream, but received a value that is not a BufferSource.",
          );
        }
        const text = decoder.decode(chunk, { stream: true });
        if (text !== "") controller.enqueue(text);
      },
      flush(controller) {
        const text = decoder.decode();
        if (text !== "") controller.enqueue(text);
      },
    });
    super(INTERNAL, ends);
    this.#decoder = decoder;
  }

  get encoding(): string {
    return this.#decoder.encoding;
  }

  get fatal(): boolean {
    return this.#decoder.fatal;
  }

  get ignoreBOM(): boolean {
    return this.#decoder.ignoreBOM;
  }
}
defineInterface(TextDecoderStream, "TextDecoderStream");
