// `storage.kv`.
import { defineInterface, illegalInvocation, INTERNAL, isObject } from "../core/conversions.ts";
import { assertGranted } from "../core/guard.ts";
import { Arguments } from "./arguments.ts";
import { deleteValue, getValue, Listing, putValue } from "./entries.ts";
import type { StorageHandle } from "./handle.ts";
import { defineIterator, type StepIterator } from "./iterators.ts";

const NAME = "SyncKvStorage";
const NEEDS_SQLITE =
  "The storage.kv (synchronous KV) API is only available for SQLite-backed Durable Objects, but this object's " +
  "namespace is not declared to use SQLite. You can use the older, asyncronous interface via methods of `storage` " +
  "itself (e.g. `storage.get()`). Alternatively, to enable SQLite, change `new_classes` to `new_sqlite_classes` " +
  "within the 'migrations' field in your wrangler.jsonc or wrangler.toml file. If using workerd directly, set " +
  "`enableSql = true` in your workerd config for the class. Note that this change cannot be made after the class is " +
  "already deployed to production.";

const ListIterator = defineIterator<[string, unknown]>("ListIterator");

export class SyncKvStorage {
  readonly #handle: StorageHandle;

  constructor(key: unknown, handle: StorageHandle) {
    assertGranted(key);
    this.#handle = handle;
  }

  static #use(self: unknown): number {
    if (!isObject(self) || !(#handle in self)) throw illegalInvocation();
    if (!self.#handle.options.sqlite) throw new Error(NEEDS_SQLITE);
    return self.#handle.use();
  }

  get(...values: unknown[]): unknown {
    return getValue(SyncKvStorage.#use(this), new Arguments(NAME, "get", values).string(1));
  }

  list(...values: unknown[]): StepIterator<[string, unknown]> {
    const listing = new Listing(SyncKvStorage.#use(this), new Arguments(NAME, "list", values).options(1, "ListOptions"));
    return new ListIterator(INTERNAL, () => listing.next(this.#handle.use()));
  }

  put(...values: unknown[]): void {
    const given = new Arguments(NAME, "put", values);
    putValue(SyncKvStorage.#use(this), given.string(1), given.required(2, "Value"));
  }

  delete(...values: unknown[]): boolean {
    return deleteValue(SyncKvStorage.#use(this), new Arguments(NAME, "delete", values).string(1));
  }
}

defineInterface(SyncKvStorage, NAME);
