// `WritableStream`, its writer and its controller.
import {
  assertInternal,
  constructorParameterError,
  defineInterface,
  INTERNAL,
  isObject,
  raise,
  toDictionary,
} from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";
import type { AbortSignal } from "../abort.ts";
import { attempt } from "./promises.ts";
import { LOCKED_TO_WRITER, Sink, WriteLock, writerReleased } from "./sink.ts";
import { assertConstructible, methodOf, type QueuingStrategy, readStrategy } from "./strategies.ts";

export interface UnderlyingSink {
  type?: undefined;
  start?(controller: WritableStreamDefaultController): unknown;
  write?(chunk: unknown, controller: WritableStreamDefaultController): unknown;
  close?(): unknown;
  abort?(reason: unknown): unknown;
}

function sinkFrom(given: UnderlyingSink | undefined, strategy: QueuingStrategy | undefined): Sink {
  const underlying = toDictionary(given) ?? raise(constructorParameterError("WritableStream", 1, "UnderlyingSink"));
  const [start, write, abort, close] = ["start", "write", "abort", "close"].map((name) =>
    methodOf(underlying, "UnderlyingSink", name),
  );
  const { highWaterMark = 1, measure } = readStrategy(strategy, "WritableStream", 2);
  assertConstructible("WritableStream");
  if (flags.pedantic_wpt && underlying.type !== undefined) {
    throw new RangeError("Invalid underlying sink type. Only undefined is valid.");
  }
  const sink = new Sink(
    { write: write && ((chunk) => write(chunk, controller)), close, abort },
    highWaterMark,
    measure,
  );
  const controller = new WritableStreamDefaultController(INTERNAL, sink);
  return sink.start(start && attempt(start, controller));
}

export let isWritableStream: (value: unknown) => value is WritableStream;
export let sinkOf: (stream: WritableStream) => Sink;

export class WritableStream {
  readonly #sink: Sink;

  static {
    isWritableStream = (value): value is WritableStream => isObject(value) && #sink in value;
    sinkOf = (stream) => stream.#sink;
  }

  constructor(underlying?: UnderlyingSink, strategy?: QueuingStrategy);
  constructor(key: typeof INTERNAL, sink: Sink);
  constructor(underlying?: UnderlyingSink | typeof INTERNAL, strategy?: QueuingStrategy | Sink) {
    this.#sink = underlying === INTERNAL ? (strategy as Sink) : sinkFrom(underlying, strategy as QueuingStrategy);
  }

  get locked(): boolean {
    return this.#sink.lock !== undefined;
  }

  abort(reason?: unknown): Promise<void> {
    return this.#sink.lock ? Promise.reject(new TypeError(LOCKED_TO_WRITER)) : this.#sink.abort(reason);
  }

  close(): Promise<void> {
    return this.#sink.lock ? Promise.reject(new TypeError(LOCKED_TO_WRITER)) : this.#sink.close();
  }

  getWriter(): WritableStreamDefaultWriter {
    return new WritableStreamDefaultWriter(this);
  }
}
defineInterface(WritableStream, "WritableStream");

export function writableOf(sink: Sink): WritableStream {
  return new WritableStream(INTERNAL, sink);
}

export class WritableStreamDefaultWriter {
  readonly #lock: WriteLock;

  constructor(stream: WritableStream) {
    if (!isWritableStream(stream)) throw constructorParameterError("WritableStreamDefaultWriter", 1, "WritableStream");
    this.#lock = new WriteLock(sinkOf(stream));
  }

  get closed(): Promise<void> {
    return this.#lock.closed.promise;
  }

  get ready(): Promise<void> {
    return this.#lock.ready.promise;
  }

  get desiredSize(): number | null {
    if (!this.#lock.held) throw writerReleased();
    return this.#lock.sink.desiredSize;
  }

  abort(reason?: unknown): Promise<void> {
    return this.#lock.held ? this.#lock.sink.abort(reason) : Promise.reject(writerReleased());
  }

  close(): Promise<void> {
    return this.#lock.held ? this.#lock.sink.close() : Promise.reject(writerReleased());
  }

  write(chunk?: unknown): Promise<void> {
    return this.#lock.held ? this.#lock.sink.write(chunk) : Promise.reject(writerReleased());
  }

  releaseLock(): void {
    this.#lock.release();
  }
}
defineInterface(WritableStreamDefaultWriter, "WritableStreamDefaultWriter");

export class WritableStreamDefaultController {
  readonly #sink: Sink;

  constructor(key: unknown, sink: Sink) {
    assertInternal(key);
    this.#sink = sink;
  }

  get signal(): AbortSignal {
    return this.#sink.signal;
  }

  error(reason?: unknown): void {
    this.#sink.fail(reason);
  }
}
defineInterface(WritableStreamDefaultController, "WritableStreamDefaultController");
