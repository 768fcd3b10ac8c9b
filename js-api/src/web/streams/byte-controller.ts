// What Workers code holds to supply a stream of type "bytes".
import { assertInternal, defineInterface, INTERNAL, parameterError } from "../../core/conversions.ts";
import { type BufferSource, type Bytes, copyBytes, isBufferSource } from "../bytes.ts";
import { type ByteSource, type Filling, partialReadError } from "./byte-source.ts";
import { toCount } from "./strategies.ts";

/** The same bytes in a new buffer, which leaves the old one detached. Throws `refusal` if it cannot be detached. */
export function takeOver(source: BufferSource, refusal: string): Bytes {
  const { byteLength } = source;
  const [buffer, offset] = ArrayBuffer.isView(source) ? [source.buffer, source.byteOffset] : [source, 0];
  try {
    return new Uint8Array((buffer as ArrayBuffer).transferToFixedLength(), offset, byteLength);
  } catch {
    throw new TypeError(refusal);
  }
}

const UNDETACHABLE = "Unable to use non-detachable ArrayBuffer.";

let invalidate: (request: ReadableStreamBYOBRequest) => void;

export class ReadableStreamBYOBRequest {
  readonly #source: ByteSource;
  /** Absent if the stream closed before the request was looked at. */
  readonly #filling: Filling | undefined;
  readonly #offset: number;
  readonly #bufferBytes: number;
  #view: Bytes | null;

  static {
    invalidate = (request) => (request.#view = null);
  }

  constructor(key: unknown, source: ByteSource, filling: Filling | undefined) {
    assertInternal(key);
    this.#source = source;
    this.#filling = filling;
    this.#view = filling?.target.subarray(filling.filled) ?? new Uint8Array(source.chunkBytes);
    this.#offset = this.#view.byteOffset;
    this.#bufferBytes = this.#view.buffer.byteLength;
  }

  get view(): Bytes | null {
    return this.#view;
  }

  respond(bytesWritten: number): void {
    const count = toCount(bytesWritten);
    const view = this.#validView();
    if (!this.#source.acceptsChunks) {
      if (count !== 0) throw new TypeError("The bytesWritten must be zero after the stream is closed.");
      return invalidate(this);
    }
    if (view.length === 0) throw new TypeError("Cannot respond with a zero-length or detached view");
    if (count === 0) throw new TypeError("The bytesWritten must be more than zero while the stream is open.");
    if (count > view.length) throw new RangeError(`Too many bytes [${count}] in response to a BYOB read request.`);
    this.#commit(view, count);
  }

  respondWithNewView(view: BufferSource): void {
    if (!isBufferSource(view))
      throw parameterError("ReadableStreamBYOBRequest", "respondWithNewView", 1, "BufferSource");
    this.#validView();
    const [buffer, offset] = ArrayBuffer.isView(view) ? [view.buffer, view.byteOffset] : [view, 0];
    const isOpen = this.#source.acceptsChunks;
    if (isOpen && view.byteLength === 0) {
      throw new TypeError("The view byte length must be more than zero while the stream is open.");
    }
    if (!isOpen && view.byteLength > 0)
      throw new TypeError("The view byte length must be zero after the stream is closed.");
    if (!(buffer instanceof ArrayBuffer)) throw new TypeError(UNDETACHABLE);
    if (buffer.detached) throw new TypeError("The underlying ArrayBuffer has been detached.");
    if (this.#filling !== undefined) {
      if (isOpen && offset !== this.#offset) throw new RangeError("The given view has an invalid byte offset.");
      if (buffer.byteLength !== this.#bufferBytes)
        throw new RangeError("The underlying ArrayBuffer is not the correct length.");
    }
    if (!isOpen) return invalidate(this);
    if (view.byteLength > this.#roomBytes()) throw new RangeError("The view is not the correct length.");
    this.#commit(view, view.byteLength);
  }

  get atLeast(): number | null {
    const filling = this.#filling;
    return this.#view === null ? null : filling === undefined ? 1 : filling.minimumBytes - filling.filled;
  }

  #validView(): Bytes {
    if (this.#view === null) throw new TypeError("This ReadableStreamBYOBRequest has been invalidated.");
    return this.#view;
  }

  #roomBytes(): number {
    const { capacityBytes, filled } = this.#filling as Filling;
    return capacityBytes - filled;
  }

  #commit(written: BufferSource, count: number): void {
    const filling = this.#filling as Filling;
    const { buffer } = takeOver(written, UNDETACHABLE);
    filling.target = new Uint8Array(buffer, this.#offset - filling.filled, filling.capacityBytes);
    invalidate(this);
    this.#source.commit(filling, count);
  }
}
defineInterface(ReadableStreamBYOBRequest, "ReadableStreamBYOBRequest");

export class ReadableByteStreamController {
  readonly #source: ByteSource;
  #request: ReadableStreamBYOBRequest | undefined;

  constructor(key: unknown, source: ByteSource) {
    assertInternal(key);
    this.#source = source;
    source.onFillingChanged = () => this.#request && invalidate(this.#request);
  }

  get byobRequest(): ReadableStreamBYOBRequest | null {
    const source = this.#source;
    if (!this.#request?.view) {
      const filling = source.fillingRead();
      const isDue = filling !== undefined || source.closedUnderRead;
      this.#request = isDue ? new ReadableStreamBYOBRequest(INTERNAL, source, filling) : undefined;
    }
    source.closedUnderRead = false;
    return this.#request ?? null;
  }

  get desiredSize(): number | null {
    return this.#source.desiredSize;
  }

  close(): void {
    const source = this.#source;
    if (!source.acceptsChunks) throw new TypeError("This ReadableStream is closed.");
    if (!source.splitsElement) return source.close();
    const error = partialReadError();
    source.fail(error);
    throw error;
  }

  enqueue(chunk: BufferSource): void {
    const source = this.#source;
    if (!isBufferSource(chunk)) throw parameterError("ReadableByteStreamController", "enqueue", 1, "BufferSource");
    if (chunk.byteLength === 0) throw new TypeError("Cannot enqueue a zero-length ArrayBuffer.");
    if (!source.acceptsChunks) throw new TypeError("This ReadableByteStreamController is closed.");
    const offered = this.#request?.view;
    if (offered?.length === 0) throw new TypeError("The byobRequest.view is zero-length or was detached");
    const sharesBuffer = ArrayBuffer.isView(chunk) && chunk.buffer === offered?.buffer;
    const refusal = "The provided ArrayBuffer must be detachable.";
    source.push(sharesBuffer ? copyBytes(chunk) : takeOver(chunk, refusal));
  }

  error(reason?: unknown): void {
    this.#source.fail(reason);
  }
}
defineInterface(ReadableByteStreamController, "ReadableByteStreamController");
