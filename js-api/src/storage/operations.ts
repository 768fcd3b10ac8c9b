// The asynchronous methods that `ctx.storage` and a transaction share. Each does its work during the call and returns
// a settled promise, so that awaiting it does not end the turn. Options about caching and gates change nothing.
import { isObject, toDictionary } from "../core/conversions.ts";
import { declareOps } from "../core/ops.ts";
import { now } from "../web/clock.ts";
import { Arguments } from "./arguments.ts";
import { deleteValue, getValue, getValues, Listing, putValue, putValues } from "./entries.ts";
import type { StorageHandle } from "./handle.ts";

const ops = declareOps<{
  op_storage_get_alarm(storage: number): number;
  op_storage_set_alarm(storage: number, timeMs: number): void;
}>();

const NO_ALARM = 0;

function toKeys(given: Arguments): string | string[] {
  const keys = given.required(1, "string or Array");
  return Array.isArray(keys) ? Array.from(keys, (key) => `${key}`) : `${keys}`;
}

export class Operations {
  constructor(
    readonly owner: string,
    readonly handle: StorageHandle,
  ) {}

  /** The storage's number, if `method` may be called now. */
  use(_method: string): number {
    return this.handle.use();
  }

  async get(values: unknown[]): Promise<unknown> {
    const given = new Arguments(this.owner, "get", values);
    const keys = toKeys(given);
    given.options(2, "GetOptions");
    return typeof keys === "string" ? getValue(this.use("get"), keys) : getValues(this.use("get"), keys);
  }

  async list(values: unknown[]): Promise<Map<string, unknown>> {
    const options = new Arguments(this.owner, "list", values).options(1, "ListOptions");
    const storage = this.use("list");
    return new Listing(storage, options).toMap(storage);
  }

  async put(values: unknown[]): Promise<void> {
    const given = new Arguments(this.owner, "put", values);
    const first = given.required(1, "string or object");
    const keyOrEntries = isObject(first) && !Array.isArray(first) ? first : `${first}`;
    const second = values[1];
    given.options(3, "PutOptions");
    if (typeof keyOrEntries === "string") {
      if (second === undefined) throw new TypeError("put() called with undefined value.");
      putValue(this.use("put"), keyOrEntries, second);
    } else if (toDictionary(second as object | undefined) !== undefined) {
      putValues(this.use("put"), keyOrEntries);
    } else {
      throw new TypeError(
        "put() may only be called with a single key-value pair and optional options as put(key, value, options) or " +
          "with multiple key-value pairs and optional options as put(entries, options)",
      );
    }
  }

  /** In workerd this one throws where the others reject. */
  delete(values: unknown[]): Promise<boolean | number> {
    const given = new Arguments(this.owner, "delete", values);
    const keys = toKeys(given);
    given.options(2, "PutOptions");
    const storage = this.use("delete");
    if (typeof keys === "string") return Promise.resolve(deleteValue(storage, keys));
    return Promise.resolve(keys.filter((key) => deleteValue(storage, key)).length);
  }

  async getAlarm(values: unknown[]): Promise<number | null> {
    new Arguments(this.owner, "getAlarm", values).options(1, "GetAlarmOptions");
    const timeMs = ops.op_storage_get_alarm(this.use("getAlarm"));
    return timeMs === NO_ALARM ? null : timeMs;
  }

  async setAlarm(values: unknown[]): Promise<void> {
    const given = new Arguments(this.owner, "setAlarm", values);
    const timeMs = given.timeMs(1);
    given.options(2, "SetAlarmOptions");
    if (timeMs <= 0) throw new TypeError("setAlarm() cannot be called with an alarm time <= 0");
    if (!this.handle.options.hasAlarmHandler()) {
      throw new TypeError("Your Durable Object class must have an alarm() handler in order to call setAlarm()");
    }
    ops.op_storage_set_alarm(this.use("setAlarm"), Math.max(timeMs, now()));
  }

  async deleteAlarm(values: unknown[]): Promise<void> {
    new Arguments(this.owner, "deleteAlarm", values).options(1, "SetAlarmOptions");
    ops.op_storage_set_alarm(this.use("deleteAlarm"), NO_ALARM);
  }
}
