// Readable streams of arbitrary values, and their controller.
import { assertInternal, defineInterface } from "../../core/conversions.ts";
import { Queue } from "./queue.ts";
import { Source, type SourceAlgorithms } from "./source.ts";
import type { Measure } from "./strategies.ts";

export class ValueSource extends Source {
  readonly #chunks = new Queue<{ value: unknown; size: number }>();
  readonly #measure: Measure | undefined;

  constructor(algorithms: SourceAlgorithms, highWaterMark: number, measure?: Measure) {
    super(algorithms, highWaterMark);
    this.#measure = measure;
  }

  enqueue(value: unknown): void {
    let size = 1;
    try {
      if (this.#measure) size = this.#measure(value);
    } catch (error) {
      this.fail(error);
    }
    if (!this.acceptsChunks) return;
    if (this.reads.length > 0) {
      this.reads.shift().resolve({ value, done: false });
    } else {
      this.#chunks.push({ value, size });
      this.queuedSize += size;
    }
    this.advance();
  }

  protected override serveReads(): void {
    while (this.reads.length > 0 && this.#chunks.length > 0) {
      const { value, size } = this.#chunks.shift();
      this.queuedSize -= size;
      this.reads.shift().resolve({ value, done: false });
    }
  }

  protected override get isEmpty(): boolean {
    return this.#chunks.length === 0;
  }

  protected override dropQueue(): void {
    this.#chunks.takeAll();
    this.queuedSize = 0;
  }
}

export class ReadableStreamDefaultController {
  readonly #source: ValueSource;

  constructor(key: unknown, source: ValueSource) {
    assertInternal(key);
    this.#source = source;
  }

  get desiredSize(): number | null {
    return this.#source.desiredSize;
  }

  close(): void {
    if (!this.#source.acceptsChunks) throw new TypeError("This ReadableStream is closed.");
    this.#source.close();
  }

  enqueue(chunk?: unknown): void {
    if (!this.#source.acceptsChunks) throw new TypeError("Unable to enqueue");
    this.#source.enqueue(chunk);
  }

  error(reason?: unknown): void {
    this.#source.fail(reason);
  }
}
defineInterface(ReadableStreamDefaultController, "ReadableStreamDefaultController");
