// What a rewriter reads: the document, or a stream that was inserted into it.
import { type Chunks, toChunks } from "../transport/chunks.ts";
import type { BodySource } from "../transport/body-source.ts";
import type { Bytes } from "../web/bytes.ts";
import { ignore } from "../web/streams/promises.ts";
import { Queue } from "../web/streams/queue.ts";

/** So that a small document can be written in full before anyone reads the result. */
const READ_AHEAD_BYTES = 64 * 1024;
/** A longer piece is parsed a step at a time, so that its output does not pile up. */
const STEP_BYTES = 256 * 1024;

export class Input {
  readonly #chunks: Chunks;
  /** Only the last can be unsettled. */
  readonly #reads = new Queue<Promise<Bytes | undefined>>();
  #aheadBytes = 0;
  /** A read is under way, or the last one was the end. */
  #isBusy = false;
  #rest: Bytes | undefined;

  constructor(source: BodySource) {
    this.#chunks = toChunks(source.take(true));
  }

  /** Undefined at the end. One call at a time. */
  async read(): Promise<Bytes | undefined> {
    this.#readAhead();
    const bytes = this.#rest ?? (await this.#reads.shift());
    if (bytes === undefined) return undefined;
    this.#rest = bytes.length > STEP_BYTES ? bytes.subarray(STEP_BYTES) : undefined;
    this.#aheadBytes -= Math.min(bytes.length, STEP_BYTES);
    return bytes.subarray(0, STEP_BYTES);
  }

  cancel(reason: unknown): void {
    this.#chunks.cancel(reason);
  }

  #readAhead(): void {
    if (this.#isBusy || this.#aheadBytes >= READ_AHEAD_BYTES) return;
    this.#isBusy = true;
    const read = this.#chunks.read();
    this.#reads.push(read);
    read.then((bytes) => {
      if (bytes === undefined) return;
      this.#aheadBytes += bytes.length;
      this.#isBusy = false;
      this.#readAhead();
    }, ignore);
  }
}
