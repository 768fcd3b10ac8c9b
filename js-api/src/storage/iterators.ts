// The iterators of cursors and listings. They have no `return`, so leaving a loop does not end what they read.
import { assertInternal, defineInterface } from "../core/conversions.ts";

export interface Step<Value> {
  readonly done: boolean;
  readonly value: Value | undefined;
}

export function step<Value>(value: Value | undefined): Step<Value> {
  return { done: value === undefined, value };
}

export interface StepIterator<Value> {
  next(): Step<Value>;
}

/** `pull` gives undefined at the end. */
export function defineIterator<Value>(name: string): new (key: unknown, pull: () => Value | undefined) => StepIterator<Value> {
  class StorageIterator {
    readonly #pull: () => Value | undefined;

    constructor(key: unknown, pull: () => Value | undefined) {
      assertInternal(key);
      this.#pull = pull;
    }

    next(): Step<Value> {
      return step(this.#pull());
    }
  }
  Object.setPrototypeOf(StorageIterator.prototype, Iterator.prototype);
  defineInterface(StorageIterator, name);
  return StorageIterator;
}
