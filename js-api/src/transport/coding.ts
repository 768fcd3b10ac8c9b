// The content codings that the runtime applies and undoes by itself.
import { declareOps } from "../core/ops.ts";
import type { Bytes } from "../web/bytes.ts";
import { type Chunks, type Input, toChunks } from "./chunks.ts";

const ops = declareOps<{
  op_compression_new(coding: Coding, decodes: boolean): object;
  op_compression_write(converter: object, input: Bytes): Bytes;
  op_compression_finish(converter: object, reportErrors: boolean): Bytes;
}>();

export type Coding = "gzip" | "brotli";

/** Input is converted this much at a time, which bounds what a very compressible body can grow to in one step. */
const STEP_BYTES = 16 * 1024;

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
    while (!this.#ended) {
      const input = this.#rest ?? (await this.#chunks.read());
      if (this.#ended) break;
      this.#rest = input && input.length > STEP_BYTES ? input.subarray(STEP_BYTES) : undefined;
      this.#ended = input === undefined;
      const output = this.#convert(input?.subarray(0, STEP_BYTES));
      if (output !== undefined && output.length > 0) return output;
    }
    return undefined;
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
