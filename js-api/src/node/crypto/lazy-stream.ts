// Hashes, ciphers and signers are streams, but are seldom used as such, and a stream's state costs more than a hash.
import { Transform, Writable } from "../stream/classes.ts";

export type Done = (error?: unknown) => void;

interface Stream {
  push(chunk: unknown): boolean;
}

/** A subclass of `base` that runs its constructor when its state is first needed. */
function lazy(base: Function, states: readonly string[]): new (options: unknown) => Stream {
  class LazyStream {
    readonly #options: unknown;

    constructor(options: unknown) {
      this.#options = options;
    }

    static {
      for (const state of states) {
        Object.defineProperty(this.prototype, state, {
          get(this: LazyStream): unknown {
            if (!(#options in this)) return undefined;
            for (const name of states) Reflect.set(this, name, undefined);
            base.call(this, this.#options);
            return Reflect.get(this, state);
          },
          set(this: LazyStream, value: unknown): void {
            Object.defineProperty(this, state, { value, writable: true, enumerable: true, configurable: true });
          },
        });
      }
    }
  }
  Object.setPrototypeOf(LazyStream.prototype, base.prototype);
  return LazyStream as never;
}

export const LazyTransform = lazy(Transform, ["_readableState", "_writableState"]);
export const LazyWritable = lazy(Writable, ["_writableState"]);
