// Explicit transactions. Both kinds are savepoints, and cover every storage call made while they are open.
import { assertInternal, defineInterface, illegalInvocation, INTERNAL, isObject } from "../core/conversions.ts";
import { declareOps } from "../core/ops.ts";
import { enterSection } from "../core/wakeups.ts";
import { blockConcurrencyWhile } from "../objects/block.ts";
import type { StorageHandle } from "./handle.ts";
import { Operations } from "./operations.ts";

const ops = declareOps<{
  op_storage_begin(storage: number, spansTurns: boolean): void;
  op_storage_end(storage: number, keep: boolean): void;
}>();

const NAME = "DurableObjectTransaction";

function begin(handle: StorageHandle, spansTurns: boolean): number {
  ops.op_storage_begin(handle.use(), spansTurns);
  return ++handle.depth;
}

function end(handle: StorageHandle, keep: boolean): void {
  handle.depth--;
  ops.op_storage_end(handle.context.id, keep);
}

export function runSyncTransaction(handle: StorageHandle, callback: () => unknown): unknown {
  begin(handle, false);
  let succeeded = false;
  let result: unknown;
  try {
    result = callback();
    succeeded = true;
  } finally {
    end(handle, succeeded);
  }
  return result;
}

class Transaction extends Operations {
  #state: "open" | "committed" | "rolled back" = "open";
  readonly #depth: number;

  constructor(handle: StorageHandle) {
    super(NAME, handle);
    this.#depth = begin(handle, true);
  }

  override use(method: string): number {
    if (this.#state === "open") return super.use(method);
    throw new Error(
      this.#state === "rolled back"
        ? `Cannot ${method}() on rolled back transaction`
        : `Cannot call ${method}() on transaction that has already committed: did you move \`txn\` outside of the closure?`,
    );
  }

  /** Does nothing after a rollback. */
  finish(keep: boolean): void {
    if (this.#state === "rolled back") return;
    this.use("rollback");
    if (this.handle.depth !== this.#depth) {
      const action = keep ? "commit" : "roll back";
      throw new Error(`Cannot ${action} an outer transaction while a nested transaction is still running.`);
    }
    this.#state = keep ? "committed" : "rolled back";
    end(this.handle, keep);
  }
}

/** Lets the turn end, and so commit, without letting any other event in. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    enterSection((leave) => {
      leave();
      resolve();
    });
  });
}

/** A critical section, in which a callback that throws only rolls back. */
export async function runTransaction(
  handle: StorageHandle,
  callback: (transaction: DurableObjectTransaction) => unknown,
): Promise<unknown> {
  handle.use();
  const { succeeded, outcome } = await blockConcurrencyWhile(async () => {
    const transaction = new Transaction(handle);
    let result: unknown;
    try {
      result = await callback(new DurableObjectTransaction(INTERNAL, transaction));
    } catch (error) {
      transaction.finish(false);
      return { succeeded: false, outcome: error };
    }
    transaction.finish(true);
    await nextTurn();
    return { succeeded: true, outcome: result };
  });
  if (succeeded) return outcome;
  throw outcome;
}

export class DurableObjectTransaction {
  readonly #transaction: Transaction;

  constructor(key: unknown, transaction: Transaction) {
    assertInternal(key);
    this.#transaction = transaction;
  }

  static #of(self: unknown): Transaction {
    if (!isObject(self) || !(#transaction in self)) throw illegalInvocation();
    return self.#transaction;
  }

  get(...values: unknown[]): Promise<unknown> {
    return DurableObjectTransaction.#of(this).get(values);
  }

  list(...values: unknown[]): Promise<Map<string, unknown>> {
    return DurableObjectTransaction.#of(this).list(values);
  }

  put(...values: unknown[]): Promise<void> {
    return DurableObjectTransaction.#of(this).put(values);
  }

  delete(...values: unknown[]): Promise<boolean | number> {
    return DurableObjectTransaction.#of(this).delete(values);
  }

  deleteAll(): never {
    DurableObjectTransaction.#of(this);
    throw new Error("Cannot call deleteAll() within a transaction");
  }

  rollback(): void {
    DurableObjectTransaction.#of(this).finish(false);
  }

  getAlarm(...values: unknown[]): Promise<number | null> {
    return DurableObjectTransaction.#of(this).getAlarm(values);
  }

  setAlarm(...values: unknown[]): Promise<void> {
    return DurableObjectTransaction.#of(this).setAlarm(values);
  }

  deleteAlarm(...values: unknown[]): Promise<void> {
    return DurableObjectTransaction.#of(this).deleteAlarm(values);
  }
}

defineInterface(DurableObjectTransaction, NAME);
