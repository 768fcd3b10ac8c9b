// The right to use one instance's storage. Workers code never holds it, only the objects that keep it private.
import type { Context } from "../core/context.ts";
import { wakeWhenDurable } from "../core/wakeups.ts";

export interface StorageOptions {
  /** False for a class declared with `new_classes`, which has only the asynchronous methods. */
  readonly sqlite: boolean;
  readonly hasAlarmHandler: () => boolean;
  /** `deleteAll` takes the object's facets with it. */
  readonly deleteFacets: () => void;
  readonly beforeDeleteAll: () => void;
}

export class StorageHandle {
  /** How many transactions are open, one inside another. */
  depth = 0;
  /** Set while a handler of the durable mailbox runs, which has to know whose writes a turn holds. */
  onUse: (() => void) | undefined;

  constructor(
    readonly context: Context,
    readonly options: StorageOptions,
  ) {}

  /** The number that ops know the storage by. Throws if another object or a request is running. */
  use(): number {
    this.context.assertCurrent("ActorCacheInterface");
    this.onUse?.();
    return this.context.id;
  }
}

/** Resolves in a later turn, once the writes so far are durable. */
export function durable(handle: StorageHandle): Promise<void> {
  return new Promise((resolve) => {
    handle.use();
    wakeWhenDurable(resolve);
  });
}
