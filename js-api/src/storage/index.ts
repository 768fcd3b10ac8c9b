// `ctx.storage`: SQL, keys and values, transactions and the alarm, all in the object's one SQLite database.
import type { Context } from "../core/context.ts";
import { GRANT } from "../core/guard.ts";
import { StorageHandle, type StorageOptions } from "./handle.ts";
import { DurableObjectStorage } from "./storage.ts";

export { DurableObjectStorage };

export function createStorage(context: Context, options: StorageOptions): DurableObjectStorage {
  return new DurableObjectStorage(GRANT, new StorageHandle(context, options));
}
