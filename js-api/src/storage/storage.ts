// The object that `ctx.storage` is.
import { defineInterface, defineReadonly, illegalInvocation, isObject } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { assertGranted, GRANT } from "../core/guard.ts";
import { declareOps } from "../core/ops.ts";
import { Arguments } from "./arguments.ts";
import { markExperimental } from "./experimental.ts";
import { durable, type StorageHandle } from "./handle.ts";
import { Operations } from "./operations.ts";
import { bookmarkForTime, currentBookmark, refuseSnapshot, restoreBookmark, restoreTarget } from "./recovery.ts";
import { SqlStorage } from "./sql.ts";
import { SyncKvStorage } from "./sync-kv.ts";
import { runSyncTransaction, runTransaction } from "./transaction.ts";

const ops = declareOps<{
  op_storage_delete_all(storage: number, keepAlarm: boolean): void;
}>();

const NAME = "DurableObjectStorage";

async function deleteAll(handle: StorageHandle, values: unknown[]): Promise<void> {
  new Arguments(NAME, "deleteAll", values).options(1, "PutOptions");
  if (handle.depth === 0) handle.options.beforeDeleteAll();
  ops.op_storage_delete_all(handle.use(), !flags.delete_all_deletes_alarm);
  handle.options.deleteFacets();
}

export class DurableObjectStorage {
  readonly #operations: Operations;
  declare readonly kv: SyncKvStorage;
  declare readonly sql: SqlStorage;

  constructor(key: unknown, handle: StorageHandle) {
    assertGranted(key);
    this.#operations = new Operations(NAME, handle);
    // Only a read replica has a primary.
    if (flags.experimental) defineReadonly(this, { primary: undefined });
    this.kv = new SyncKvStorage(GRANT, handle);
    this.sql = new SqlStorage(GRANT, handle);
  }

  static #of(self: unknown): Operations {
    if (!isObject(self) || !(#operations in self)) throw illegalInvocation();
    return self.#operations;
  }

  get(...values: unknown[]): Promise<unknown> {
    return DurableObjectStorage.#of(this).get(values);
  }

  list(...values: unknown[]): Promise<Map<string, unknown>> {
    return DurableObjectStorage.#of(this).list(values);
  }

  put(...values: unknown[]): Promise<void> {
    return DurableObjectStorage.#of(this).put(values);
  }

  delete(...values: unknown[]): Promise<boolean | number> {
    return DurableObjectStorage.#of(this).delete(values);
  }

  deleteAll(...values: unknown[]): Promise<void> {
    return deleteAll(DurableObjectStorage.#of(this).handle, values);
  }

  transaction(...values: unknown[]): Promise<unknown> {
    const { handle } = DurableObjectStorage.#of(this);
    try {
      const given = new Arguments(NAME, "transaction", values);
      const callback = given.callback(1);
      given.options(2, "TransactionOptions");
      return runTransaction(handle, callback);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  getAlarm(...values: unknown[]): Promise<number | null> {
    return DurableObjectStorage.#of(this).getAlarm(values);
  }

  setAlarm(...values: unknown[]): Promise<void> {
    return DurableObjectStorage.#of(this).setAlarm(values);
  }

  deleteAlarm(...values: unknown[]): Promise<void> {
    return DurableObjectStorage.#of(this).deleteAlarm(values);
  }

  sync(): Promise<void> {
    return durable(DurableObjectStorage.#of(this).handle);
  }

  transactionSync(...values: unknown[]): unknown {
    const { handle } = DurableObjectStorage.#of(this);
    return runSyncTransaction(handle, new Arguments(NAME, "transactionSync", values).callback(1));
  }

  getCurrentBookmark(): Promise<string> {
    return currentBookmark(DurableObjectStorage.#of(this).handle);
  }

  getBookmarkForTime(...values: unknown[]): Promise<string> {
    return bookmarkForTime(DurableObjectStorage.#of(this).handle, values);
  }

  onNextSessionRestoreBookmark(...values: unknown[]): Promise<string> {
    return restoreBookmark(DurableObjectStorage.#of(this).handle, values);
  }

  /** Without replicas, an object has seen every write that a bookmark can stand for. */
  async waitForBookmark(...values: unknown[]): Promise<void> {
    new Arguments(NAME, "waitForBookmark", values).string(1);
    await durable(DurableObjectStorage.#of(this).handle);
  }

  snapshot(): Promise<never> {
    return refuseSnapshot();
  }

  onNextSessionRestore(...values: unknown[]): Promise<string> {
    return restoreTarget(DurableObjectStorage.#of(this).handle, values);
  }
}

defineInterface(DurableObjectStorage, NAME);
markExperimental(DurableObjectStorage.prototype, ["waitForBookmark", "snapshot", "onNextSessionRestore"]);
