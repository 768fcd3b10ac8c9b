// `ReadableStream`.
import {
  constructorParameterError,
  defineInterface,
  fieldError,
  INTERNAL,
  isObject,
  parameterError,
  raise,
  toDictionary,
} from "../../core/conversions.ts";
import { ReadableByteStreamController } from "./byte-controller.ts";
import { ByteSource } from "./byte-source.ts";
import { pipe, type PipeOptions } from "./pipe.ts";
import { attempt, ignore } from "./promises.ts";
import { ReadableStreamAsyncIterator, ReadableStreamBYOBReader, ReadableStreamDefaultReader } from "./readers.ts";
import { LOCKED_TO_WRITER } from "./sink.ts";
import { LOCKED_TO_READER, type Source } from "./source.ts";
import { assertConstructible, methodOf, type QueuingStrategy, readStrategy, toOptionalCount } from "./strategies.ts";
import { tee } from "./tee.ts";
import { ReadableStreamDefaultController, ValueSource } from "./value-source.ts";
import { isWritableStream, sinkOf, type WritableStream } from "./writable.ts";

export interface UnderlyingSource<Controller> {
  type?: string;
  autoAllocateChunkSize?: number;
  expectedLength?: number | bigint;
  start?(controller: Controller): unknown;
  pull?(controller: Controller): unknown;
  cancel?(reason: unknown): unknown;
}

function sourceFrom(given: UnderlyingSource<never> | undefined, strategy: QueuingStrategy | undefined): Source {
  const underlying = toDictionary(given) ?? raise(constructorParameterError("ReadableStream", 1, "UnderlyingSource"));
  const { type, autoAllocateChunkSize } = underlying;
  const start = methodOf(underlying, "UnderlyingSource", "start");
  const pull = methodOf(underlying, "UnderlyingSource", "pull");
  const cancel = methodOf(underlying, "UnderlyingSource", "cancel");
  const expectedLength = toOptionalCount(underlying.expectedLength);
  const { highWaterMark, measure } = readStrategy(strategy, "ReadableStream", 2);
  assertConstructible("ReadableStream");

  let source: Source;
  let controller: object;
  const algorithms = { pull: pull && (() => pull(controller)), cancel };
  const kind = type === undefined ? "" : `${type}`;
  if (kind === "bytes") {
    const chunkBytes = autoAllocateChunkSize === undefined ? undefined : Math.trunc(+autoAllocateChunkSize) || 0;
    if (chunkBytes !== undefined && chunkBytes <= 0)
      throw new TypeError("The autoAllocateChunkSize option cannot be zero.");
    const bytes = (source = new ByteSource(algorithms, highWaterMark ?? 0, chunkBytes));
    controller = new ReadableByteStreamController(INTERNAL, bytes);
  } else if (kind === "") {
    const values = (source = new ValueSource(algorithms, highWaterMark ?? 1, measure));
    controller = new ReadableStreamDefaultController(INTERNAL, values);
  } else {
    throw new TypeError(`"${kind}" is not a valid type of ReadableStream.`);
  }
  source.expectedLength = expectedLength;
  return source.start(start && attempt(start, controller));
}

function notAResult(): TypeError {
  return new TypeError("Callback returned incorrect type; expected 'Promise'");
}

function iteratorSource(iterable: unknown): Source {
  const boxed = Object(iterable ?? {}) as Partial<AsyncIterable<unknown> & Iterable<unknown>>;
  const openAsync = boxed[Symbol.asyncIterator];
  const open = openAsync ?? boxed[Symbol.iterator];
  if (typeof open !== "function") throw parameterError("ReadableStream", "from", 1, "AsyncGenerator");
  const iterator = Reflect.apply(open, iterable, []) as AsyncIterator<unknown> | Iterator<unknown>;
  const source: ValueSource = new ValueSource(
    {
      async pull() {
        const result = await iterator.next();
        if (!isObject(result)) throw notAResult();
        if (result.done) source.close();
        else source.enqueue(await result.value);
      },
      async cancel(reason) {
        if (iterator.return === undefined || iterator.return === null) return;
        const result: unknown = await iterator.return(reason);
        if (!isObject(result)) throw notAResult();
      },
    },
    0,
  );
  return source.start();
}

export let isReadableStream: (value: unknown) => value is ReadableStream;
export let sourceOf: (stream: ReadableStream) => Source;
export let replaceSource: (stream: ReadableStream, source: Source) => void;

export class ReadableStream {
  #source: Source;
  declare [Symbol.asyncIterator]: () => AsyncIterator<unknown>;

  static {
    isReadableStream = (value): value is ReadableStream => isObject(value) && #source in value;
    sourceOf = (stream) => stream.#source;
    replaceSource = (stream, source) => (stream.#source = source);
  }

  constructor(underlying?: UnderlyingSource<ReadableStreamDefaultController>, strategy?: QueuingStrategy);
  constructor(key: typeof INTERNAL, source: Source);
  constructor(underlying?: UnderlyingSource<never> | typeof INTERNAL, strategy?: QueuingStrategy | Source) {
    this.#source = underlying === INTERNAL ? (strategy as Source) : sourceFrom(underlying, strategy as QueuingStrategy);
  }

  static from(iterable: unknown): ReadableStream {
    return streamOf(iteratorSource(iterable));
  }

  get locked(): boolean {
    return this.#source.lock !== undefined;
  }

  cancel(reason?: unknown): Promise<void> {
    return this.#source.lock ? Promise.reject(new TypeError(LOCKED_TO_READER)) : this.#source.cancel(reason);
  }

  getReader(): ReadableStreamDefaultReader;
  getReader(options: { mode: "byob" }): ReadableStreamBYOBReader;
  getReader(options?: { mode?: string }): object {
    const { mode } =
      toDictionary(options) ?? raise(parameterError("ReadableStream", "getReader", 1, "GetReaderOptions"));
    if (mode === undefined) return new ReadableStreamDefaultReader(this);
    if (`${mode}` === "byob") return new ReadableStreamBYOBReader(this);
    throw new TypeError("mode must be undefined or 'byob' in call to getReader().");
  }

  pipeThrough(pair: { readable: ReadableStream; writable: WritableStream }, options?: PipeOptions): ReadableStream {
    if (!isObject(pair)) throw parameterError("ReadableStream", "pipeThrough", 1, "Transform");
    const { readable, writable } = pair;
    if (!isReadableStream(readable)) throw fieldError("Transform", "readable", "ReadableStream");
    if (!isWritableStream(writable)) throw fieldError("Transform", "writable", "WritableStream");
    pipe(this.#source, sinkOf(writable), options, "pipeThrough").catch(ignore);
    return readable;
  }

  pipeTo(destination: WritableStream, options?: PipeOptions): Promise<void> {
    try {
      if (!isWritableStream(destination)) throw parameterError("ReadableStream", "pipeTo", 1, "WritableStream");
      // Here alone workerd leaves out the full stop.
      if (!this.#source.lock && sinkOf(destination).lock) throw new TypeError(LOCKED_TO_WRITER.slice(0, -1));
      return pipe(this.#source, sinkOf(destination), options, "pipeTo");
    } catch (error) {
      return Promise.reject(error);
    }
  }

  tee(): [ReadableStream, ReadableStream] {
    // The comma is workerd's.
    if (this.#source.lock) throw new TypeError("This ReadableStream is currently locked to a reader,");
    const [first, second] = tee(this.#source);
    return [streamOf(first), streamOf(second)];
  }

  values(options?: { preventCancel?: boolean }): AsyncIterableIterator<unknown> {
    const iterator = new ReadableStreamAsyncIterator(this.#source, !options?.preventCancel);
    return iterator as unknown as AsyncIterableIterator<unknown>;
  }
}
defineInterface(ReadableStream, "ReadableStream");
Object.defineProperty(ReadableStream.prototype, Symbol.asyncIterator, {
  value: ReadableStream.prototype.values,
  writable: true,
  configurable: true,
});

export function streamOf(source: Source): ReadableStream {
  return new ReadableStream(INTERNAL, source);
}
