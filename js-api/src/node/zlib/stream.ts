// zlib's streams. A slow reader holds up the codec, so a small input cannot fill memory.
import { concatBytes } from "../../web/bytes.ts";
import { asBuffer, type Buffer } from "../buffer/buffer.ts";
import { nextTick } from "../process/for-packages.ts";
import { type Done, finished, Transform } from "../stream/classes.ts";
import { checkedOption, Engine, Flush, type Format, NO_BYTES, type Options } from "./engine.ts";

/** The empty chunks that stand for flushes in the queue of writes. */
const flushes = new WeakMap<Uint8Array, number>();

class ZlibStream extends Transform {
  /** Goes on with a write that waits for the reader. */
  #resume: (() => void) | undefined;
  readonly _engine: Engine;

  constructor(format: Format, decodes: boolean, options: Options) {
    const engine = new Engine(format, decodes, options);
    // zlib's `flush` is a number, and a Transform's is a function.
    super({ ...options, flush: undefined, encoding: undefined, objectMode: false, writableObjectMode: false });
    this._engine = engine;
  }

  get bytesWritten(): number {
    return this._engine.readBytes;
  }

  get bytesRead(): number {
    return this._engine.readBytes;
  }

  get _closed(): boolean {
    return this.destroyed;
  }

  #convert(input: Uint8Array, flush: number, done: Done): void {
    const parts = this._engine.run(input, flush);
    const pump = (): void => {
      for (;;) {
        let next: IteratorResult<Uint8Array>;
        try {
          next = parts.next();
        } catch (error) {
          return done(error as Error);
        }
        if (next.done || this.destroyed) break;
        if (!this.push(asBuffer(next.value))) return void (this.#resume = pump);
      }
      if (this._engine.hasTrailingInput) this.push(null);
      done();
    };
    nextTick(pump);
  }

  override _read(size: number): void {
    const resume = this.#resume;
    this.#resume = undefined;
    if (resume) nextTick(resume);
    super._read(size);
  }

  _transform(chunk: Uint8Array, _encoding: string, done: Done): void {
    this.#convert(chunk, flushes.get(chunk) ?? this._engine.defaultFlush, done);
  }

  _flush(done: Done): void {
    // A decoder that was given nothing has nothing to finish.
    if (this._engine.decodes && this._engine.readBytes === 0) done();
    else this.#convert(NO_BYTES, this._engine.finishFlush, done);
  }

  /** For libraries that drive the codec themselves. */
  _processChunk(chunk: Uint8Array, kind: number): Buffer {
    const parts = [...this._engine.run(chunk, this._engine.flushNamed(kind, "flushFlag", Flush.Finish))];
    return asBuffer(concatBytes(parts));
  }

  #flush(kind: number, done?: Done): void {
    if (this.writableFinished) return done && nextTick(done);
    if (this.writableEnded) return done && void this.once("end", done);
    const marker = asBuffer(NO_BYTES);
    flushes.set(marker, kind);
    this.write(marker, done);
  }

  flush(kind?: number | Done, done?: Done): void {
    if (typeof kind === "function") this.#flush(Flush.Full, kind);
    else this.#flush(this._engine.flushNamed(kind, "kind", Flush.Full), done);
  }

  /** The strategy stays as it began, which can change the size of the output but not what it decodes to. */
  params(level: unknown, strategy: unknown, done?: Done): void {
    const checked = checkedOption(level, "level", -1, 9, -1);
    checkedOption(strategy, "strategy", 0, 4, 0);
    this.#flush(Flush.Sync, () => {
      if (!this.destroyed) this._engine.setLevel(checked);
      done?.();
    });
  }

  reset(): void {
    this._engine.reset();
  }

  close(done?: Done): void {
    if (done) finished(this, {}, done);
    this.destroy();
  }
}

export function streamClass(name: string, format: Format, decodes: boolean): new (options?: Options) => ZlibStream {
  const type = class extends ZlibStream {
    constructor(options?: Options) {
      super(format, decodes, options ?? {});
    }
  };
  return Object.defineProperty(type, "name", { value: name });
}
