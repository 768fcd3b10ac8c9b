// A range of a body, read one extent after another.
import { logUncaught } from "../../core/log.ts";
import { bytesOf, type Piece } from "../../core/parcel.ts";
import type { Chunks } from "../../transport/chunks.ts";
import type { Bytes } from "../../web/bytes.ts";

export type Pieces = Pick<Chunks, "lengthBytes" | "cancel"> & { read(): Promise<Piece | undefined> };

/** Gives the bytes from `offset` to the end of its extent, or `maxBytes` of them. */
type Open = (offset: number, maxBytes: number) => Pieces;

export class BodyReader implements Chunks {
  readonly #open: Open;
  readonly #end: number;
  #offset: number;
  #extent: Pieces | undefined;
  #extentEnd = 0;
  /** Until the reader has ended. */
  #onEnd: (() => void) | undefined;

  constructor(
    open: Open,
    offset: number,
    readonly lengthBytes: number,
    onEnd: () => void,
  ) {
    this.#open = open;
    this.#offset = offset;
    this.#end = offset + lengthBytes;
    this.#onEnd = onEnd;
  }

  async read(): Promise<Bytes | undefined> {
    const piece = await this.readToSend();
    return piece && bytesOf(piece);
  }

  async readToSend(): Promise<Piece | undefined> {
    if (this.#onEnd === undefined) return undefined;
    try {
      if (this.#extent === undefined || this.#offset === this.#extentEnd) {
        this.#extent?.cancel();
        this.#extent = this.#open(this.#offset, this.#end - this.#offset);
        this.#extentEnd = this.#offset + this.#extent.lengthBytes!;
      }
      const part = await this.#extent.read();
      if (part === undefined) throw new Error("A stored body is shorter than its record says.");
      if ((this.#offset += part.length) === this.#end) this.cancel();
      return part;
    } catch (error) {
      if (this.#onEnd === undefined) return undefined;
      // The far end of a stream only learns that it broke.
      logUncaught(error, "Cannot read a stored body:");
      this.cancel();
      throw error;
    }
  }

  cancel(): void {
    this.#extent?.cancel();
    this.#onEnd?.();
    this.#onEnd = undefined;
  }
}
