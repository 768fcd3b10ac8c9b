// The state behind a `WritableStream`: one write or close runs at a time, and an error waits for it to finish.
import type { Context } from "../../core/context.ts";
import { currentFrame } from "../../core/frame.ts";
import { type AbortSignal, abortSignal, createSignal } from "../abort.ts";
import { type Bytes, copyBytes, isBufferSource } from "../bytes.ts";
import { encodeUtf8 } from "../encoding.ts";
import { attempt, LazyPromise } from "./promises.ts";
import { Queue } from "./queue.ts";
import type { Measure } from "./strategies.ts";

export interface SinkAlgorithms<Chunk = unknown> {
  write?: ((chunk: Chunk) => unknown) | undefined;
  close?: (() => unknown) | undefined;
  abort?: ((reason: unknown) => unknown) | undefined;
}

type Deferred = PromiseWithResolvers<void>;

export const LOCKED_TO_WRITER = "This WritableStream is currently locked to a writer.";

export function writerReleased(): TypeError {
  return new TypeError("This WritableStream writer has been released.");
}

function alreadyClosed(): Promise<never> {
  return Promise.reject(new TypeError("This WritableStream has been closed."));
}

export class Sink {
  state: "writable" | "erroring" | "errored" | "closed" = "writable";
  error: unknown;
  lock: WriteLock | undefined;
  #algorithms: SinkAlgorithms;
  readonly #highWaterMark: number;
  readonly #measure: Measure | undefined;
  readonly #writes = new Queue<{ chunk: unknown; size: number; done: Deferred }>();
  #queuedSize = 0;
  /** A write or close is running, or the stream has yet to start. */
  #busy = true;
  #close: Deferred | undefined;
  #abort: { done: Deferred; reason: unknown; wasErroring: boolean } | undefined;
  #signal: AbortSignal | undefined;
  #abortedFor: { reason: unknown } | undefined;

  constructor(algorithms: SinkAlgorithms, highWaterMark: number, measure?: Measure) {
    this.#algorithms = algorithms;
    this.#highWaterMark = highWaterMark;
    this.#measure = measure;
  }

  get signal(): AbortSignal {
    if (this.#signal === undefined) {
      this.#signal = createSignal();
      if (this.#abortedFor) abortSignal(this.#signal, this.#abortedFor.reason);
    }
    return this.#signal;
  }

  get desiredSize(): number | null {
    if (this.state === "writable") return this.#highWaterMark - this.#queuedSize;
    return this.state === "closed" ? 0 : null;
  }

  get closing(): boolean {
    return this.#close !== undefined || this.state === "closed";
  }

  get isFull(): boolean {
    return this.state === "writable" && !this.closing && this.#queuedSize >= this.#highWaterMark;
  }

  /** Lets writing begin: at once, or when `started` is fulfilled. */
  start(started?: Promise<unknown>): this {
    if (started === undefined) this.#busy = false;
    else this.#whenSettled(started, undefined, undefined);
    return this;
  }

  write(chunk: unknown): Promise<void> {
    const { lock } = this;
    let size = 1;
    try {
      if (this.#measure && this.state === "writable") size = this.#measure(chunk);
    } catch (error) {
      this.fail(error);
    }
    if (this.lock !== lock) return Promise.reject(writerReleased());
    if (this.state === "errored") return Promise.reject(this.error);
    if (this.closing) return alreadyClosed();
    if (this.state === "erroring") return Promise.reject(this.error);
    const done = Promise.withResolvers<void>();
    this.#writes.push({ chunk, size, done });
    this.#queuedSize += size;
    this.#advance();
    return done.promise;
  }

  close(): Promise<void> {
    if (this.state === "errored") return Promise.reject(this.error);
    if (this.closing) return alreadyClosed();
    const done = (this.#close = Promise.withResolvers());
    this.#advance();
    return done.promise;
  }

  abort(reason: unknown): Promise<void> {
    if (!this.#ended) {
      this.#abortedFor ??= { reason };
      if (this.#signal) abortSignal(this.#signal, reason);
    }
    if (this.#ended) return this.#abort?.done.promise ?? Promise.resolve();
    const { done } = (this.#abort ??= {
      done: Promise.withResolvers(),
      reason,
      wasErroring: this.state === "erroring",
    });
    this.fail(reason);
    return done.promise;
  }

  fail(error: unknown): void {
    if (this.state !== "writable") return;
    this.state = "erroring";
    this.error = error;
    this.lock?.ready.reject(error);
    this.#advance();
  }

  dropWrites(error: unknown): void {
    for (const { size, done } of this.#writes.takeAll()) {
      this.#queuedSize -= size;
      done.reject(error);
    }
  }

  get #ended(): boolean {
    return this.state === "closed" || this.state === "errored";
  }

  #advance(): void {
    if (this.state === "writable") this.lock?.showBackpressure();
    if (this.#busy) return;
    if (this.state === "erroring") return this.#finishErroring();
    if (this.state !== "writable") return;
    if (this.#writes.length > 0) {
      const { chunk, size, done } = this.#writes.shift();
      this.#busy = true;
      this.#whenSettled(attempt(this.#algorithms.write, chunk), done, () => (this.#queuedSize -= size));
    } else if (this.#close !== undefined) {
      this.#runClose(this.#close);
    }
  }

  #whenSettled(step: Promise<unknown>, done: Deferred | undefined, onSuccess: (() => unknown) | undefined): void {
    step.then(
      () => {
        done?.resolve();
        this.#busy = false;
        onSuccess?.();
        this.#advance();
      },
      (error: unknown) => {
        done?.reject(error);
        this.#busy = false;
        if (this.state === "writable") this.fail(error);
        else this.#advance();
      },
    );
  }

  #runClose(done: Deferred): void {
    const { close } = this.#algorithms;
    this.#algorithms = {};
    this.#busy = true;
    const closed = attempt(close && (() => close()), undefined);
    closed.catch((error: unknown) => {
      this.#abort?.done.reject(error);
      this.#abort = undefined;
    });
    this.#whenSettled(closed, done, () => {
      // A close that succeeds wins over an abort or error that came while it ran.
      this.#abort?.done.resolve();
      this.state = "closed";
      this.lock?.settle();
    });
  }

  #finishErroring(): void {
    const request = this.#abort;
    const { abort } = this.#algorithms;
    this.state = "errored";
    this.#algorithms = {};
    this.dropWrites(this.error);
    const finish = (): void => {
      this.#close?.reject(this.error);
      this.lock?.settle();
    };
    if (request === undefined || request.wasErroring) {
      request?.done.reject(this.error);
      return finish();
    }
    void attempt(abort, request.reason)
      .then(() => request.done.resolve(), request.done.reject)
      .then(finish);
  }
}

export function isByteChunk(chunk: unknown): boolean {
  return typeof chunk === "string" || isBufferSource(chunk);
}

export interface NativeSinkAlgorithms extends SinkAlgorithms<Bytes> {
  /** Called as soon as the stream is aborted, so that a write that is waiting can give up. */
  interrupt?: (reason: unknown) => void;
}

/** Takes bytes and strings for the runtime, which gets its own copy of each. It belongs to the context that made it. */
export class NativeSink extends Sink {
  readonly #context: Context | undefined = currentFrame().context;
  readonly #interrupt: NativeSinkAlgorithms["interrupt"];
  #closed: Promise<void> | undefined;

  /** Without `highWaterMarkBytes` it never reports backpressure. */
  constructor(algorithms: NativeSinkAlgorithms, highWaterMarkBytes?: number) {
    const measure: Measure = highWaterMarkBytes === undefined ? () => 0 : (bytes) => (bytes as Bytes).length;
    super(algorithms as SinkAlgorithms, highWaterMarkBytes ?? 1, measure);
    this.#interrupt = algorithms.interrupt;
    this.start();
  }

  override write(chunk: unknown): Promise<void> {
    if (this.state !== "writable" || this.closing) return super.write(chunk);
    try {
      this.#context?.assertCurrent("Writable");
      if (chunk === undefined) return Promise.resolve();
      if (!isByteChunk(chunk)) {
        throw new TypeError(
          "This TransformStream is being used as a byte stream, but received an object of " +
            "non-ArrayBuffer/ArrayBufferView type on its writable side.",
        );
      }
    } catch (error) {
      return Promise.reject(error);
    }
    const bytes = isBufferSource(chunk) ? copyBytes(chunk) : encodeUtf8(chunk as string);
    return bytes.length === 0 ? Promise.resolve() : super.write(bytes);
  }

  override close(): Promise<void> {
    return (this.#closed ??= super.close());
  }

  override abort(reason: unknown): Promise<void> {
    if (this.state === "writable") this.#interrupt?.(reason);
    return super.abort(reason);
  }
}

/** The right to write to a stream, held by a writer or a pipe. */
export class WriteLock {
  readonly closed = new LazyPromise();
  readonly ready = new LazyPromise();
  /** Called when the stream has closed or failed. */
  onSettled: (() => void) | undefined;

  constructor(readonly sink: Sink) {
    if (sink.lock !== undefined) throw new TypeError(LOCKED_TO_WRITER);
    sink.lock = this;
    if (sink.state === "erroring" || sink.state === "errored") this.ready.reject(sink.error);
    else this.showBackpressure();
    this.settle();
  }

  get held(): boolean {
    return this.sink.lock === this;
  }

  release(): void {
    if (!this.held) return;
    const error = writerReleased();
    this.sink.lock = undefined;
    this.ready.reject(error);
    this.closed.reject(error);
    // workerd departs from the standard here: writes to Workers code that have not begun are lost.
    if (!(this.sink instanceof NativeSink)) this.sink.dropWrites(error);
  }

  showBackpressure(): void {
    if (this.sink.isFull) this.ready.reset();
    else this.ready.resolve();
  }

  settle(): void {
    const { state, error } = this.sink;
    if (state === "closed") this.closed.resolve();
    else if (state !== "errored") return;
    else if (this.closed.pending) this.closed.reject(error);
    this.onSettled?.();
  }
}
