// `TransformStream` and its controller.
import {
  assertInternal,
  constructorParameterError,
  defineInterface,
  INTERNAL,
  raise,
  toDictionary,
} from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";
import { log, LogLevel } from "../../core/log.ts";
import { identityEnds } from "./identity-ends.ts";
import { attempt } from "./promises.ts";
import { type ReadableStream, streamOf } from "./readable.ts";
import { Sink } from "./sink.ts";
import type { Source } from "./source.ts";
import { methodOf, type QueuingStrategy, readStrategy, toOptionalCount } from "./strategies.ts";
import { ValueSource } from "./value-source.ts";
import { type WritableStream, writableOf } from "./writable.ts";

export interface Ends {
  readonly source: Source;
  readonly sink: Sink;
}

export interface Transformer {
  readableType?: undefined;
  writableType?: undefined;
  expectedLength?: number | bigint;
  start?(controller: TransformStreamDefaultController): unknown;
  transform?(chunk: unknown, controller: TransformStreamDefaultController): unknown;
  flush?(controller: TransformStreamDefaultController): unknown;
  cancel?(reason: unknown): unknown;
}

/** Joins a sink to a source: a write waits until the source wants a chunk, and an error on one side reaches both. */
export class Transformation implements Ends {
  readonly source: ValueSource;
  readonly sink: Sink;
  /** Present while writes have to wait. */
  #demand: PromiseWithResolvers<void> | undefined;
  /** The flush or cancel, of which only the first runs. */
  #finishing: Promise<void> | undefined;

  constructor(transformer: Transformer, writableStrategy?: QueuingStrategy, readableStrategy?: QueuingStrategy) {
    const [start, transform, flush, cancel] = ["start", "transform", "flush", "cancel"].map((name) =>
      methodOf(transformer, "Transformer", name),
    );
    const writable = readStrategy(writableStrategy, "TransformStream", 2);
    const readable = readStrategy(readableStrategy, "TransformStream", 3);
    for (const field of ["readableType", "writableType"] as const) {
      if (transformer[field] !== undefined) throw new TypeError(`transformer.${field} must be undefined.`);
    }
    const controller = new TransformStreamDefaultController(INTERNAL, this);
    const step = transform ? (chunk: unknown) => transform(chunk, controller) : (chunk: unknown) => this.enqueue(chunk);
    this.sink = new Sink(
      {
        write: (chunk) => this.#write(step, chunk),
        close: () => this.#finishReadable(flush, controller, () => this.source.close()),
        abort: (reason) => this.#finishReadable(cancel, reason, () => this.source.fail(reason)),
      },
      writable.highWaterMark ?? 1,
      writable.measure,
    );
    this.source = new ValueSource(
      { pull: () => this.#admitWrites(), cancel: (reason) => this.#finishWritable(cancel, reason) },
      readable.highWaterMark ?? 0,
      readable.measure,
    );
    this.source.expectedLength = toOptionalCount(transformer.expectedLength);
    this.#demand = Promise.withResolvers();
    const started = attempt(start, controller);
    this.sink.start(started);
    this.source.start(started);
  }

  enqueue(chunk: unknown): void {
    const { source } = this;
    if (!source.acceptsChunks) throw new TypeError("The readable side of this TransformStream is no longer readable.");
    source.enqueue(chunk);
    if (source.state === "errored") {
      this.failWritable(source.error);
      throw source.error;
    }
    // Before this flag, workerd held back only the first write.
    if (!source.wantsChunks && flags["fixup-transform-stream-backpressure"]) this.#demand ??= Promise.withResolvers();
  }

  fail(error: unknown): void {
    this.source.fail(error);
    this.failWritable(error);
  }

  failWritable(error: unknown): void {
    this.sink.fail(error);
    this.#admitWrites();
  }

  #admitWrites(): void {
    this.#demand?.resolve();
    this.#demand = undefined;
  }

  #write(step: (chunk: unknown) => unknown, chunk: unknown): Promise<unknown> {
    const run = (): Promise<unknown> => {
      // After a cancel, workerd lets the write go on, to fail when it enqueues.
      if (this.sink.state === "erroring" && this.source.state !== "closed") throw this.sink.error;
      return attempt(step, chunk).catch((error: unknown) => {
        this.fail(error);
        throw error;
      });
    };
    return this.#demand === undefined ? run() : this.#demand.promise.then(run);
  }

  #finish(
    last: ((value: unknown) => unknown) | undefined,
    value: unknown,
    next: () => void,
    onError: (error: unknown) => void,
  ): Promise<void> {
    if (this.#finishing !== undefined) return this.#finishing;
    // Set first, since Workers code in `last` can reach the other side.
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#finishing = promise;
    resolve(
      attempt(last, value).then(next, (error: unknown) => {
        onError(error);
        throw error;
      }),
    );
    return promise;
  }

  #finishReadable(last: ((value: unknown) => unknown) | undefined, value: unknown, end: () => void): Promise<void> {
    const { source } = this;
    const next = (): void => (source.state === "errored" ? raise(source.error) : end());
    return this.#finish(last, value, next, (error) => source.fail(error));
  }

  #finishWritable(cancel: ((reason: unknown) => unknown) | undefined, reason: unknown): Promise<void> {
    const { sink } = this;
    const next = (): void => (sink.state === "errored" ? raise(sink.error) : this.failWritable(reason));
    return this.#finish(cancel, reason, next, (error) => this.failWritable(error));
  }
}

function endsFrom(given?: Transformer, writableStrategy?: QueuingStrategy, readableStrategy?: QueuingStrategy): Ends {
  const transformer = toDictionary(given) ?? raise(constructorParameterError("TransformStream", 1, "Transformer"));
  if (flags.transformstream_enable_standard_constructor) {
    return new Transformation(transformer, writableStrategy, readableStrategy);
  }
  if (given !== undefined) {
    log(
      LogLevel.Warn,
      "To use the new TransformStream() constructor with a custom transformer, enable the " +
        "transformstream_enable_standard_constructor compatibility flag.",
    );
  }
  return identityEnds();
}

export class TransformStream {
  readonly #readable: ReadableStream;
  readonly #writable: WritableStream;

  constructor(transformer?: Transformer, writableStrategy?: QueuingStrategy, readableStrategy?: QueuingStrategy);
  constructor(key: typeof INTERNAL, ends: Ends);
  constructor(transformer?: Transformer | typeof INTERNAL, second?: QueuingStrategy | Ends, third?: QueuingStrategy) {
    const ends = transformer === INTERNAL ? (second as Ends) : endsFrom(transformer, second as QueuingStrategy, third);
    this.#readable = streamOf(ends.source);
    this.#writable = writableOf(ends.sink);
  }

  get readable(): ReadableStream {
    return this.#readable;
  }

  get writable(): WritableStream {
    return this.#writable;
  }
}
defineInterface(TransformStream, "TransformStream");

export class TransformStreamDefaultController {
  readonly #transformation: Transformation;

  constructor(key: unknown, transformation: Transformation) {
    assertInternal(key);
    this.#transformation = transformation;
  }

  get desiredSize(): number | null {
    return this.#transformation.source.desiredSize;
  }

  enqueue(chunk?: unknown): void {
    this.#transformation.enqueue(chunk);
  }

  error(reason?: unknown): void {
    this.#transformation.fail(reason);
  }

  terminate(): void {
    this.#transformation.source.close();
    this.#transformation.failWritable(new TypeError("The transform stream has been terminated"));
  }
}
defineInterface(TransformStreamDefaultController, "TransformStreamDefaultController");
