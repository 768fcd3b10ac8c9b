// The two readers of a `ReadableStream`, and its async iterator.
import { constructorParameterError, defineInterface, isObject, parameterError } from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";
import { takeOver } from "./byte-controller.ts";
import { ByteSource, elementBytesOf, NativeSource, viewLike } from "./byte-source.ts";
import { isReadableStream, type ReadableStream, sourceOf } from "./readable.ts";
import { readerReleased, ReadLock, type ReadResult, type Source } from "./source.ts";

function sourceArgument(stream: unknown, reader: string): Source {
  if (!isReadableStream(stream)) throw constructorParameterError(reader, 1, "ReadableStream");
  return sourceOf(stream);
}

function release(lock: ReadLock): void {
  if (lock.held && lock.source instanceof NativeSource && lock.source.hasWaitingReads) {
    throw new TypeError("Cannot call releaseLock() on a reader with outstanding read promises.");
  }
  lock.release();
}

export class ReadableStreamDefaultReader {
  readonly #lock: ReadLock;

  constructor(stream: ReadableStream) {
    this.#lock = new ReadLock(sourceArgument(stream, "ReadableStreamDefaultReader"));
  }

  get closed(): Promise<void> {
    return this.#lock.closed.promise;
  }

  cancel(reason?: unknown): Promise<void> {
    return this.#lock.cancel(reason);
  }

  read(): Promise<ReadResult> {
    return this.#lock.read();
  }

  releaseLock(): void {
    release(this.#lock);
  }
}
defineInterface(ReadableStreamDefaultReader, "ReadableStreamDefaultReader");

export class ReadableStreamBYOBReader {
  readonly #lock: ReadLock;

  constructor(stream: ReadableStream) {
    const source = sourceArgument(stream, "ReadableStreamBYOBReader");
    if (source.lock === undefined && source.state === "readable" && !(source instanceof ByteSource)) {
      throw new TypeError("This ReadableStream does not support BYOB reads.");
    }
    this.#lock = new ReadLock(source);
  }

  get closed(): Promise<void> {
    return this.#lock.closed.promise;
  }

  cancel(reason?: unknown): Promise<void> {
    return this.#lock.cancel(reason);
  }

  read(view: ArrayBufferView, options?: { min?: number }): Promise<ReadResult> {
    return this.#read("read", 1, view, isObject(options) ? options.min : undefined);
  }

  releaseLock(): void {
    release(this.#lock);
  }

  readAtLeast(elements: number, view: ArrayBufferView): Promise<ReadResult> {
    return this.#read("readAtLeast", 2, view, elements);
  }

  #read(method: string, position: number, view: ArrayBufferView, minimum = 1): Promise<ReadResult> {
    const lock = this.#lock;
    try {
      if (!ArrayBuffer.isView(view))
        throw parameterError("ReadableStreamBYOBReader", method, position, "ArrayBufferView");
      if (!lock.held) throw readerReleased();
      const { byteLength } = view;
      const atLeast = Math.trunc(+minimum) || 0;
      const minimumBytes = atLeast * elementBytesOf(view);
      if (byteLength === 0) {
        throw new TypeError('You must call read() on a "byob" reader with a positive-sized TypedArray object.');
      }
      if (atLeast <= 0) throw new TypeError(`Requested invalid minimum number of bytes to read (${atLeast}).`);
      if (minimumBytes > byteLength) {
        throw new TypeError(`Minimum bytes to read (${minimumBytes}) exceeds size of buffer (${byteLength}).`);
      }
      const isNative = lock.source instanceof NativeSource;
      if (isNative && !flags.streams_byob_reader_detaches_buffer) return lock.read(view, atLeast).then(dropFinalView);
      // The misspelling is workerd's.
      const refusal = isNative
        ? "Unable to use non-detachable ArrayBuffer"
        : "Unabled to use non-detachable ArrayBuffer.";
      const { buffer, byteOffset } = takeOver(view, refusal);
      const result = lock.read(viewLike(view, buffer, byteOffset, byteLength), atLeast);
      return isNative && !flags.internal_stream_byob_return_view ? result.then(dropFinalView) : result;
    } catch (error) {
      return Promise.reject(error);
    }
  }
}
defineInterface(ReadableStreamBYOBReader, "ReadableStreamBYOBReader");

function dropFinalView(result: ReadResult): ReadResult {
  return result.done && !flags.internal_stream_byob_return_view ? ({ done: true } as ReadResult) : result;
}

export class ReadableStreamAsyncIterator {
  readonly #lock: ReadLock;
  readonly #cancels: boolean;
  /** The latest call, until it settles. Calls take their turns. */
  #ongoing: Promise<unknown> | undefined;

  constructor(source: Source, cancels: boolean) {
    this.#lock = new ReadLock(source);
    this.#cancels = cancels;
  }

  next(): Promise<ReadResult> {
    return this.#inTurn(async () => {
      const lock = this.#lock;
      if (!lock.held) return { done: true, value: undefined };
      let result: ReadResult | undefined;
      try {
        result = await lock.read();
        return { done: result.done, value: result.done ? undefined : result.value };
      } finally {
        if (result?.done !== false) lock.release();
      }
    });
  }

  return(value?: unknown): Promise<ReadResult> {
    return this.#inTurn(async () => {
      const lock = this.#lock;
      const cancelled = lock.held && this.#cancels ? lock.cancel(value) : undefined;
      lock.release();
      await cancelled;
      return { done: true, value };
    });
  }

  #inTurn(step: () => Promise<ReadResult>): Promise<ReadResult> {
    const result = this.#ongoing === undefined ? step() : this.#ongoing.then(step, step);
    const forget = (): void => {
      if (this.#ongoing === result) this.#ongoing = undefined;
    };
    this.#ongoing = result;
    result.then(forget, forget);
    return result;
  }
}
defineInterface(ReadableStreamAsyncIterator, "ReadableStreamAsyncIterator");
Object.setPrototypeOf(
  ReadableStreamAsyncIterator.prototype,
  Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}.prototype)),
);
