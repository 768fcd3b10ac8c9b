// The bytes of one body. They are used once, and become a `ReadableStream` only if someone asks for one.
import { type Context, currentContext } from "../core/context.ts";
import { BytesReader, isDisturbed, isLocked, ReadableStream } from "../web/streams/index.ts";
import { type Content, type Input, isContent, lengthOf, toChunks } from "./chunks.ts";
import { fromStream, originOf, toStream } from "./streams.ts";

const { tee } = ReadableStream.prototype;

export class BodySource {
  /** Absent when the bytes come from a stream of the Worker's own. */
  readonly #input: Input | undefined;
  readonly #context: Context | undefined;
  #stream: ReadableStream | undefined;
  #taken = false;
  #expiry: string | undefined;

  private constructor(input: Input | undefined, context: Context | undefined, stream: ReadableStream | undefined) {
    this.#input = input;
    this.#context = context;
    this.#stream = stream;
  }

  static of(input: Input, context = currentContext()): BodySource {
    return new BodySource(input, context, undefined);
  }

  /** A stream of ours leads back to its source, so that `new Response(other.body)` still need not pump the bytes. */
  static ofStream(stream: ReadableStream): BodySource {
    return (originOf(stream) as BodySource | undefined) ?? new BodySource(undefined, undefined, stream);
  }

  get used(): boolean {
    return this.#taken || (this.#stream !== undefined && isDisturbed(this.#stream));
  }

  get locked(): boolean {
    return this.#stream === undefined ? this.#taken : isLocked(this.#stream);
  }

  get stream(): ReadableStream {
    if (this.#stream !== undefined) return this.#stream;
    const stream = (this.#stream = toStream(this, () => toChunks(this.#open()), lengthOf(this.#input!)));
    if (this.#taken) void new BytesReader(stream);
    return stream;
  }

  /** Uses the bytes up, and locks their stream for good. `acceptsText` lets a Worker's stream give strings. */
  take(acceptsText = false): Input {
    if (this.locked) throw new TypeError("The ReadableStream has been locked to a reader.");
    const stream = this.#stream;
    const isDirect = this.#input !== undefined && !this.used;
    const input = isDirect ? this.#open() : fromStream(stream!, acceptsText);
    if (isDirect && stream) void new BytesReader(stream);
    this.#taken = true;
    return input;
  }

  /** Uses the bytes up, and gives two sources of them. */
  tee(): [BodySource, BodySource] {
    if (this.locked) throw new TypeError("This ReadableStream is currently locked to a reader,");
    if (this.#input !== undefined && isContent(this.#input) && !this.used) {
      const content = this.take() as Content;
      return [BodySource.of(content), BodySource.of(content)];
    }
    const [first, second] = tee.call(this.stream);
    return [BodySource.ofStream(first), BodySource.ofStream(second)];
  }

  /** Drops bytes that nobody has started on. Reading them then fails with `message`. */
  expire(message: string): void {
    if (this.used || this.locked) return;
    this.#expiry = message;
    if (this.#input !== undefined && !isContent(this.#input)) this.#input.cancel();
  }

  #open(): Input {
    this.#context!.assertCurrent("ReadableStreamSource");
    if (this.#expiry !== undefined) throw new TypeError(this.#expiry);
    return this.#input!;
  }
}
