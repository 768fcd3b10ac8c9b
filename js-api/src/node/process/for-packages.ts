// What npm packages see as `process`. It is there without the global, and does not load the whole of it.
import { queueMicrotask } from "../../web/timers.ts";

/** As in workerd, a tick is a microtask. */
export function nextTick<Values extends unknown[]>(callback: (...values: Values) => unknown, ...values: Values): void {
  queueMicrotask(() => callback(...values));
}

export const platform = "linux";
export const env = {};

/** workerd resolves paths from the root, whatever `process.cwd()` says. */
export function cwd(): string {
  return "/";
}
