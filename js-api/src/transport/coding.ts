// The content codings that the runtime applies and undoes by itself.
import { declareOps } from "../core/ops.ts";
import { type Bytes, concatBytes } from "../web/bytes.ts";
import { type Chunks, type Input, toChunks } from "./chunks.ts";

const ops = declareOps<{
  op_compression_new(coding: Coding, decodes: boolean): object;
  op_compression_write(converter: object, input: Bytes): Bytes;
  op_compression_finish(converter: object, reportErrors: boolean): Bytes;
}>();

export type Coding = "gzip" | "brotli";

/** Input is converted this much at a time, which bounds what a very compressible body can grow to in one step. */
const STEP_BYTES = 16 * 1024;
/** A dozen bytes of brotli can stand for 16 MiB. */
const BROTLI_STEP_BYTES = 64;
const CHUNK_BYTES = 64 * 1024;

/** Starts work at the first read, so a body that is only passed on can go as it came. */
export class Converted implements Chunks {
  readonly lengthBytes = undefined;
  #chunks: Chunks | undefined;
  #converter: object | undefined;
  #rest: Bytes | undefined;
  #ended = false;

  constructor(
    readonly input: Input,
    readonly coding: Coding,
    readonly decodes: boolean,
  ) {}

  async read(): Promise<Bytes | undefined> {
    this.#chunks ??= toChunks(this.input);
    const stepBytes = this.decodes && this.coding === "brotli" ? BROTLI_STEP_BYTES : STEP_BYTES;
    const parts: Bytes[] = [];
    // Gathers what is at hand, but never waits for more input while it has output to give.
    for (let size = 0; !this.#ended && (size === 0 || (size < CHUNK_BYTES && this.#rest)); ) {
      const input = this.#rest ?? (await this.#chunks.read());
      if (this.#ended) break;
      this.#rest = input && input.length > stepBytes ? input.subarray(stepBytes) : undefined;
      this.#ended = input === undefined;
      const output = this.#convert(input?.subarray(0, stepBytes));
      if (output === undefined || output.length === 0) continue;
      parts.push(output);
      size += output.length;
    }
    return parts.length > 1 ? concatBytes(parts) : parts.at(0);
  }

  cancel(reason?: unknown): void {
    this.#ended = true;
    (this.#chunks ??= toChunks(this.input)).cancel(reason);
  }

  #convert(input: Bytes | undefined): Bytes | undefined {
    if (input === undefined && this.decodes && this.#converter === undefined) return undefined;
    const converter = (this.#converter ??= ops.op_compression_new(this.coding, this.decodes));
    try {
      return input ? ops.op_compression_write(converter, input) : ops.op_compression_finish(converter, true);
    } catch {
      this.cancel();
      const name = this.coding === "gzip" ? "Gzip" : "Brotli";
      throw new TypeError(input ? `${name} decompression failed.` : `${name} compressed stream ended prematurely.`);
    }
  }
}
