// Readable streams of bytes. As in workerd, every read fills a buffer: the reader's own, or one of `chunkBytes`.
import type { Context } from "../../core/context.ts";
import { currentFrame } from "../../core/frame.ts";
import type { Bytes } from "../bytes.ts";
import { cancellationError } from "../runtime-error.ts";
import { Queue } from "./queue.ts";
import { type ReadRequest, Source, type SourceAlgorithms } from "./source.ts";

export const DEFAULT_CHUNK_BYTES = 4096;

type ViewClass = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => ArrayBufferView;

const typedArrayName = Reflect.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), Symbol.toStringTag)
  ?.get as (this: unknown) => string | undefined;

export function elementBytesOf(view: ArrayBufferView | undefined): number {
  return (view as Partial<Uint8Array> | undefined)?.BYTES_PER_ELEMENT ?? 1;
}

/** A view of the same built-in class as `like`. */
export function viewLike(
  like: ArrayBufferView | undefined,
  buffer: ArrayBufferLike,
  offset: number,
  bytes: number,
): ArrayBufferView {
  if (like === undefined) return new Uint8Array(buffer, offset, bytes);
  const type = Reflect.get(globalThis, typedArrayName.call(like) ?? "DataView") as ViewClass;
  return new type(buffer, offset, bytes / elementBytesOf(like));
}

/** The oldest waiting read, once it has a buffer. */
export interface Filling {
  readonly request: ReadRequest;
  target: Bytes;
  readonly capacityBytes: number;
  filled: number;
  readonly minimumBytes: number;
}

export class ByteSource extends Source {
  readonly #chunks = new Queue<Bytes>();
  /** How much of the first chunk has been read. */
  #offset = 0;
  #filling: Filling | undefined;
  /** Called when the read that `fillingRead` gave has been answered or has taken queued bytes. */
  onFillingChanged: (() => void) | undefined;
  /** A stream that was closed under a waiting read still takes an empty response to it. */
  closedUnderRead = false;

  constructor(
    algorithms: SourceAlgorithms,
    highWaterMark: number,
    readonly chunkBytes = DEFAULT_CHUNK_BYTES,
  ) {
    super(algorithms, highWaterMark);
  }

  get queuedBytes(): number {
    return this.queuedSize;
  }

  /** Keeps `bytes` without copying them. They are never changed, nor shown to Workers code. */
  push(bytes: Bytes): void {
    if (!this.acceptsChunks || bytes.length === 0) return;
    this.#chunks.push(bytes);
    this.queuedSize += bytes.length;
    this.advance();
  }

  /** The oldest waiting read, given a buffer of `ownBytes` if it brought none. */
  fillingRead(ownBytes = this.chunkBytes): Filling | undefined {
    const request = this.reads.first;
    if (request === undefined || this.#filling !== undefined) return this.#filling;
    const { view, atLeast = 1 } = request;
    const target = view
      ? new Uint8Array(view.buffer as ArrayBuffer, view.byteOffset, view.byteLength)
      : new Uint8Array(ownBytes);
    const minimumBytes = atLeast * elementBytesOf(view);
    return (this.#filling = { request, target, capacityBytes: target.length, filled: 0, minimumBytes });
  }

  /** Takes note of bytes that the stream's own source wrote into a read's buffer. */
  commit(filling: Filling, count: number): void {
    const { target, filled } = filling;
    if (filling !== this.#filling) return this.push(target.slice(filled, filled + count));
    // The part of an element that is left over waits in the queue for the next read.
    const total = filled + count;
    const leftOver = total < filling.minimumBytes ? 0 : total % elementBytesOf(filling.request.view);
    const rest = target.slice(total - leftOver, total);
    filling.filled = total - leftOver;
    if (total >= filling.minimumBytes) this.#answer(filling);
    if (leftOver > 0) this.push(rest);
    else this.advance();
  }

  /** True if closing now would leave a read with a part of an element. */
  get splitsElement(): boolean {
    return this.#filling !== undefined && this.#filling.filled % elementBytesOf(this.#filling.request.view) !== 0;
  }

  override rejectReads(error: unknown): void {
    const filling = this.#filling;
    this.#filling = undefined;
    super.rejectReads(error);
    if (filling !== undefined) this.push(filling.target.slice(0, filling.filled));
  }

  protected override serveReads(): void {
    while (this.reads.length > 0 && this.queuedSize > 0) {
      if (this.reads.first?.borrows && !this.#filling?.filled) {
        this.#filling = undefined;
        this.onFillingChanged?.();
        const value = this.#take(Infinity);
        this.reads.shift().resolve({ value, done: false });
      } else {
        this.#fill(this.fillingRead(Math.min(this.queuedSize, this.chunkBytes)) as Filling);
      }
    }
    if (!this.closing || !this.#filling?.filled) return;
    if (this.splitsElement) this.fail(partialReadError());
    else this.#answer(this.#filling);
  }

  protected override get isEmpty(): boolean {
    return this.queuedSize === 0;
  }

  protected override dropQueue(): void {
    this.#chunks.takeAll();
    this.queuedSize = this.#offset = 0;
    this.#filling = undefined;
    this.onFillingChanged?.();
  }

  protected override endRead(request: ReadRequest, waited: boolean): void {
    const { view } = request;
    const target = this.#filling?.request === request ? this.#filling.target : view;
    this.closedUnderRead ||= waited && this.closing;
    this.#filling = undefined;
    const usable = target !== undefined && target.buffer.byteLength > 0;
    const empty = usable ? viewLike(view, target.buffer, target.byteOffset, 0) : this.emptyResult(waited);
    request.resolve({ value: empty, done: true });
  }

  /** The value with which a read that has no buffer learns of the end. */
  protected emptyResult(waited: boolean): Bytes | undefined {
    return waited ? new Uint8Array(0) : undefined;
  }

  #take(limit: number): Bytes {
    const chunk = this.#chunks.first as Bytes;
    const start = this.#offset;
    const end = Math.min(chunk.length, start + limit);
    this.queuedSize -= end - start;
    this.#offset = end === chunk.length ? 0 : end;
    if (end === chunk.length) this.#chunks.shift();
    return end - start === chunk.length ? chunk : chunk.subarray(start, end);
  }

  #fill(filling: Filling): void {
    const { target, minimumBytes } = filling;
    if (target.length === 0) return this.fail(new TypeError("The byobRequest.view is zero-length or was detached"));
    let total = Math.min(target.length, filling.filled + this.queuedSize);
    if (total >= minimumBytes) total -= total % elementBytesOf(filling.request.view);
    while (filling.filled < total) {
      const piece = this.#take(total - filling.filled);
      target.set(piece, filling.filled);
      filling.filled += piece.length;
    }
    this.onFillingChanged?.();
    if (total >= minimumBytes) this.#answer(filling);
  }

  #answer({ request, target, filled }: Filling): void {
    this.#filling = undefined;
    this.reads.shift();
    const isWhole = request.view === undefined && filled === target.length;
    request.resolve({
      value: isWhole ? target : viewLike(request.view, target.buffer, target.byteOffset, filled),
      done: false,
    });
  }
}

export function partialReadError(): TypeError {
  return new TypeError("This ReadableStream was closed with a partial read pending.");
}

export interface NativeAlgorithms extends SourceAlgorithms {
  /** Called when readers have taken bytes from the queue: the time to ask for more. */
  consumed?: (bytes: number) => void;
}

/**
 * Bytes that the runtime supplies with `push`, `close` and `fail`. `pull` is called when a read finds the queue empty.
 * It belongs to the context that made it, and serves one read at a time.
 */
export class NativeSource extends ByteSource {
  readonly #context: Context | undefined = currentFrame().context;
  readonly #consumed: NativeAlgorithms["consumed"];
  #unreportedBytes = 0;

  constructor(algorithms: NativeAlgorithms = {}, expectedLength?: number) {
    super(algorithms, 0);
    this.#consumed = algorithms.consumed;
    this.expectedLength = expectedLength;
    this.start();
  }

  override assertUsable(): void {
    if (this.state === "readable") this.#context?.assertCurrent("ReadableStreamSource");
  }

  override read(request: ReadRequest): void {
    this.assertUsable();
    if (!this.hasWaitingReads) return super.read(request);
    request.reject(new TypeError("This ReadableStream only supports a single pending read request at a time."));
  }

  override cancel(reason: unknown): Promise<void> {
    if (this.hasWaitingReads && !this.reads.first?.borrows) this.rejectReads(cancellationError(reason));
    return super.cancel(reason);
  }

  override push(bytes: Bytes): void {
    if (this.acceptsChunks) this.#unreportedBytes += bytes.length;
    super.push(bytes);
  }

  protected override serveReads(): void {
    super.serveReads();
    const taken = this.#unreportedBytes - this.queuedSize;
    if (taken === 0 || this.state !== "readable") return;
    this.#unreportedBytes -= taken;
    if (this.expectedLength !== undefined) this.expectedLength = Math.max(this.expectedLength - taken, 0);
    this.#consumed?.(taken);
  }

  protected override emptyResult(): undefined {
    return undefined;
  }
}
