// Reading and writing keys and values, for the synchronous and the asynchronous methods alike.
import { declareOps } from "../core/ops.ts";
import { deserializeFromStorage, serializeForStorage } from "../serialization/index.ts";
import { toInt32 } from "./arguments.ts";

/** Where a value ends in the tray, or its own buffer if it did not fit. */
type Place = number | ArrayBuffer;

const ops = declareOps<{
  op_kv_get(storage: number, key: string, tray: Uint8Array): Place | undefined;
  op_kv_put(storage: number, key: string, value: Uint8Array): void;
  op_kv_put_all(storage: number, entries: (string | Uint8Array)[]): void;
  op_kv_delete(storage: number, key: string): boolean;
  op_kv_list(storage: number, bounds: string[], reverse: boolean, limit: number): number;
  op_kv_list_read(storage: number, listing: number, maxEntries: number, tray: Uint8Array): (string | Place | boolean)[];
}>();

const TRAY_BYTES = 64 * 1024;
const BATCH_ENTRIES = 1024;

let sharedTray: Uint8Array | undefined;

/** Ops copy values here, one after another. It is made on first use, to keep it out of the snapshot. */
function tray(): Uint8Array {
  return (sharedTray ??= new Uint8Array(TRAY_BYTES));
}

function valueAt(start: number, place: Place): unknown {
  if (typeof place === "number") return deserializeFromStorage(tray(), start, place);
  return deserializeFromStorage(new Uint8Array(place));
}

export function getValue(storage: number, key: string): unknown {
  const place = ops.op_kv_get(storage, key, tray());
  return place === undefined ? undefined : valueAt(0, place);
}

/** The order of UTF-8 bytes, which is that of code points. */
function compareKeys(left: string, right: string): number {
  let at = 0;
  while (at < left.length && left.charCodeAt(at) === right.charCodeAt(at)) at++;
  return (left.codePointAt(at) ?? -1) - (right.codePointAt(at) ?? -1);
}

/** Those that exist, in the order of their keys. Sorts `keys`. */
export function getValues(storage: number, keys: string[]): Map<string, unknown> {
  const found = new Map<string, unknown>();
  keys.sort(compareKeys);
  for (const key of keys) {
    const place = ops.op_kv_get(storage, key, tray());
    if (place !== undefined) found.set(key, valueAt(0, place));
  }
  return found;
}

export function putValue(storage: number, key: string, value: unknown): void {
  ops.op_kv_put(storage, key, serializeForStorage(value));
}

/** Stores all or none. Entries whose value is `undefined` are passed over. */
export function putValues(storage: number, entries: object): void {
  const parts: (string | Uint8Array)[] = [];
  for (const [key, value] of Object.entries(entries)) {
    if (value !== undefined) parts.push(key, serializeForStorage(value));
  }
  ops.op_kv_put_all(storage, parts);
}

export function deleteValue(storage: number, key: string): boolean {
  return ops.op_kv_delete(storage, key);
}

function optionalString(value: unknown): string | undefined {
  return value === undefined ? undefined : `${value}`;
}

/** A listing that is under way. Starting another ends it. */
export class Listing {
  /** 0 once there is nothing more. */
  #id: number;

  constructor(storage: number, options: Partial<Record<string, unknown>>) {
    const start = optionalString(options.start);
    const startAfter = optionalString(options.startAfter);
    const end = optionalString(options.end);
    const prefix = optionalString(options.prefix) ?? "";
    const { reverse, limit } = options;
    const maxEntries = limit === undefined ? undefined : toInt32(limit);
    if (start !== undefined && startAfter !== undefined) {
      throw new TypeError("list() cannot be called with both start and startAfter values.");
    }
    if (maxEntries !== undefined && maxEntries <= 0) throw new TypeError("List limit must be positive.");
    const bounds = [startAfter === undefined ? (start ?? "") : `${startAfter}\0`, prefix];
    if (end !== undefined) bounds.push(end);
    this.#id = ops.op_kv_list(storage, bounds, Boolean(reverse), maxEntries ?? 0);
  }

  next(storage: number): [string, unknown] | undefined {
    const parts = this.#read(storage, 1);
    return parts.length > 1 ? [parts[0] as string, valueAt(0, parts[1] as Place)] : undefined;
  }

  toMap(storage: number): Map<string, unknown> {
    const entries = new Map<string, unknown>();
    while (this.#id !== 0) {
      const parts = this.#read(storage, BATCH_ENTRIES);
      // Only the last value of a batch can be outside the tray.
      for (let i = 1, start = 0; i < parts.length; start = parts[i] as number, i += 2) {
        entries.set(parts[i - 1] as string, valueAt(start, parts[i] as Place));
      }
    }
    return entries;
  }

  #read(storage: number, maxEntries: number): (string | Place | boolean)[] {
    if (this.#id === 0) return [];
    const parts = ops.op_kv_list_read(storage, this.#id, maxEntries, tray());
    if (parts[parts.length - 1] === false) this.#id = 0;
    return parts;
  }
}
