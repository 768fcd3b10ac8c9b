// `ctx.storage`: SQL, keys and values, transactions and the alarm, all in the object's one SQLite database.
import type { Context } from "../core/context.ts";
import { INTERNAL } from "../core/conversions.ts";
import { StorageHandle, type StorageOptions } from "./handle.ts";
import { DurableObjectStorage } from "./storage.ts";

export { DurableObjectStorage };

export function createStorage(context: Context, options: StorageOptions): DurableObjectStorage {
  return new DurableObjectStorage(INTERNAL, new StorageHandle(context, options));
}
