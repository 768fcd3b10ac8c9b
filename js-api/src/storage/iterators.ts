// The iterators of cursors and listings. They have no `return`, so leaving a loop does not end what they read.
import { assertInternal, defineInterface, illegalInvocation, isObject } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";

export interface Step<Value> {
  readonly done: boolean;
  readonly value?: Value | undefined;
}

export function step<Value>(value: Value | undefined): Step<Value> {
  return value === undefined && !flags.enable_fast_jsg_struct ? { done: true } : { done: value === undefined, value };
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
      if (!isObject(this) || !(#pull in this)) throw illegalInvocation();
      return step(this.#pull());
    }
  }
  Object.setPrototypeOf(StorageIterator.prototype, Iterator.prototype);
  defineInterface(StorageIterator, name);
  return StorageIterator;
}
