// A value that several components show.
import { useLayoutEffect, useState } from "preact/hooks";

export class Shared<Value> {
  #value: Value;
  readonly #watchers = new Set<(value: Value) => void>();

  constructor(value: Value) {
    this.#value = value;
  }

  get value(): Value {
    return this.#value;
  }

  set value(value: Value) {
    if (value === this.#value) return;
    this.#value = value;
    for (const watcher of this.#watchers) watcher(value);
  }

  watch(watcher: (value: Value) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }
}

export function useShared<Value>(shared: Shared<Value>): Value {
  const [, show] = useState(shared.value);
  useLayoutEffect(() => {
    show(shared.value);
    return shared.watch(show);
  }, [shared]);
  return shared.value;
}
