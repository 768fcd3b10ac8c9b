// The state behind a `ReadableStream`, whatever it carries: its lock, its waiting reads, and when it pulls.
import { attempt, ignore, LazyPromise } from "./promises.ts";
import { Queue } from "./queue.ts";

export interface ReadResult<Chunk = unknown> {
  value: Chunk | undefined;
  done: boolean;
}

/** Either callback may be called before `read` returns. */
export interface ReadRequest {
  resolve(result: ReadResult): void;
  reject(error: unknown): void;
  /** For a BYOB read: where the bytes go, and how many elements to wait for. */
  readonly view?: ArrayBufferView;
  readonly atLeast?: number;
  /** Takes bytes as they were queued, uncopied. The reader must not change them or show them to Workers code. */
  readonly borrows?: boolean;
}

export interface SourceAlgorithms {
  pull?: (() => unknown) | undefined;
  cancel?: ((reason: unknown) => unknown) | undefined;
}

export const LOCKED_TO_READER = "This ReadableStream is currently locked to a reader.";

export function readerReleased(): TypeError {
  return new TypeError("This ReadableStream reader has been released.");
}

export abstract class Source {
  state: "readable" | "closed" | "errored" = "readable";
  error: unknown;
  disturbed = false;
  lock: ReadLock | undefined;
  /** No more chunks will come, though some may still be queued. */
  closing = false;
  expectedLength: number | undefined;
  protected readonly reads = new Queue<ReadRequest>();
  protected queuedSize = 0;
  #algorithms: SourceAlgorithms;
  /** Also true until the stream has started. */
  #pulling = true;
  #pullAgain = false;

  constructor(
    algorithms: SourceAlgorithms,
    readonly highWaterMark: number,
  ) {
    this.#algorithms = algorithms;
  }

  /** Answers as many waiting reads as the queue allows. */
  protected abstract serveReads(): void;
  protected abstract get isEmpty(): boolean;
  protected abstract dropQueue(): void;

  get desiredSize(): number | null {
    if (this.state === "readable") return this.highWaterMark - this.queuedSize;
    return this.state === "closed" ? 0 : null;
  }

  get acceptsChunks(): boolean {
    return this.state === "readable" && !this.closing;
  }

  get wantsChunks(): boolean {
    return this.acceptsChunks && (this.reads.length > 0 || this.queuedSize < this.highWaterMark);
  }

  /** Lets pulling begin: at once, or when `started` is fulfilled. */
  start(started?: Promise<unknown>): this {
    this.#pulling = started !== undefined;
    if (started === undefined) this.#pullIfWanted();
    else this.#pullAfter(started, true);
    return this;
  }

  read(request: ReadRequest): void {
    this.disturbed = true;
    if (this.state === "errored") return request.reject(this.error);
    if (this.state === "closed") return this.endRead(request, false);
    this.reads.push(request);
    // Unlike the standard, workerd does not top the queue up after a read that the queue could answer.
    this.advance(false);
  }

  close(): void {
    if (!this.acceptsChunks) return;
    this.closing = true;
    this.advance();
  }

  fail(error: unknown): void {
    if (this.state !== "readable") return;
    this.state = "errored";
    this.error = error;
    this.#algorithms = {};
    this.dropQueue();
    this.lock?.settle();
    this.rejectReads(error);
  }

  cancel(reason: unknown): Promise<void> {
    this.disturbed = true;
    if (this.state === "closed") return Promise.resolve();
    if (this.state === "errored") return Promise.reject(this.error);
    const { cancel } = this.#algorithms;
    this.dropQueue();
    this.#finish();
    return attempt(cancel, reason).then(ignore);
  }

  /** Throws if the running code may not use this stream. */
  assertUsable(): void {}

  rejectReads(error: unknown): void {
    for (const request of this.reads.takeAll()) request.reject(error);
  }

  get hasWaitingReads(): boolean {
    return this.reads.length > 0;
  }

  protected endRead(request: ReadRequest, _waited: boolean): void {
    request.resolve({ value: undefined, done: true });
  }

  /** To be called after each change to the queue or to the waiting reads. */
  protected advance(mayReadAhead = true): void {
    this.serveReads();
    if (this.closing && this.isEmpty && this.state === "readable") this.#finish();
    else if (mayReadAhead || this.hasWaitingReads) this.#pullIfWanted();
  }

  #finish(): void {
    this.state = "closed";
    this.#algorithms = {};
    this.lock?.settle();
    for (const request of this.reads.takeAll()) this.endRead(request, true);
  }

  #pullIfWanted(): void {
    const { pull } = this.#algorithms;
    if (pull === undefined || !this.wantsChunks) return;
    this.#pullAgain = this.#pulling;
    if (this.#pulling) return;
    this.#pulling = true;
    this.#pullAfter(attempt(pull, undefined), false);
  }

  #pullAfter(step: Promise<unknown>, always: boolean): void {
    step.then(
      () => {
        this.#pulling = false;
        if (always || this.#pullAgain) this.#pullIfWanted();
      },
      (error: unknown) => this.fail(error),
    );
  }
}

/** The right to read a stream. Readers, pipes and the runtime each hold one while they read. */
export class ReadLock {
  readonly closed = new LazyPromise();
  /** Called when the stream closes or fails. */
  onSettled: (() => void) | undefined;

  constructor(readonly source: Source) {
    if (source.lock !== undefined) throw new TypeError(LOCKED_TO_READER);
    source.lock = this;
    this.settle();
  }

  get held(): boolean {
    return this.source.lock === this;
  }

  read(view?: ArrayBufferView, atLeast?: number, borrows = false): Promise<ReadResult> {
    return new Promise((resolve, reject) => {
      if (!this.held) throw readerReleased();
      this.source.read({ resolve, reject, view, atLeast, borrows });
    });
  }

  cancel(reason?: unknown): Promise<void> {
    return this.held ? this.source.cancel(reason) : Promise.reject(readerReleased());
  }

  release(): void {
    if (!this.held) return;
    const error = readerReleased();
    this.source.lock = undefined;
    this.closed.reject(error);
    this.source.rejectReads(error);
  }

  settle(): void {
    const { state, error } = this.source;
    if (state === "readable") return;
    if (state === "closed") this.closed.resolve();
    else this.closed.reject(error);
    this.onSettled?.();
  }
}
