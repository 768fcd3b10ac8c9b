// The ordered list of names and values behind `URLSearchParams` and `FormData`.
import { defineInterface } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";

export type Pair<Value> = readonly [name: string, value: Value];

export function firstValue<Value>(pairs: readonly Pair<Value>[], name: string): Value | null {
  for (let i = 0; i < pairs.length; i++) if (pairs[i][0] === name) return pairs[i][1];
  return null;
}

export function allValues<Value>(pairs: readonly Pair<Value>[], name: string): Value[] {
  return pairs.filter((pair) => pair[0] === name).map((pair) => pair[1]);
}

/** Puts `pair` in the place of the first of its name, and drops the others. */
export function withPairSet<Value>(pairs: Pair<Value>[], pair: Pair<Value>): Pair<Value>[] {
  const first = pairs.findIndex(([name]) => name === pair[0]);
  if (first < 0) {
    pairs.push(pair);
    return pairs;
  }
  pairs[first] = pair;
  return pairs.filter(([name], index) => index <= first || name !== pair[0]);
}

/** Asked anew at each step, so that an iterator sees changes made while it runs. */
type PairSource<Value> = () => readonly Pair<Value>[];

function iteratorOf(name: string, pick: (pair: Pair<unknown>) => unknown) {
  class PairIterator {
    readonly #source: PairSource<unknown>;
    #index = 0;

    constructor(source: PairSource<unknown>) {
      this.#source = source;
    }

    next(): { done: boolean; value?: unknown } {
      const pairs = this.#source();
      if (this.#index >= pairs.length) return flags.enable_fast_jsg_struct ? { done: true, value: undefined } : { done: true };
      return { done: false, value: pick(pairs[this.#index++]) };
    }
  }
  defineInterface(PairIterator, name);
  Object.setPrototypeOf(PairIterator.prototype, Iterator.prototype);
  return (source: PairSource<unknown>): unknown => new PairIterator(source);
}

type Iterate<Item> = (source: PairSource<unknown>) => IterableIterator<Item>;

export const iterateEntries = iteratorOf("EntryIterator", ([name, value]) => [name, value]) as <Value>(
  source: PairSource<Value>,
) => IterableIterator<[string, Value]>;
export const iterateKeys = iteratorOf("KeyIterator", ([name]) => name) as Iterate<string>;
export const iterateValues = iteratorOf("ValueIterator", ([, value]) => value) as <Value>(
  source: PairSource<Value>,
) => IterableIterator<Value>;

/** Makes `entries` the class's default iterator. */
export function iterateByEntries({ prototype }: { readonly prototype: { entries: unknown } }): void {
  Object.defineProperty(prototype, Symbol.iterator, { value: prototype.entries, writable: true, configurable: true });
}
