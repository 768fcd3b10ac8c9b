// Timers. Each belongs to the context that set it, fires as a turn of its own, and can be cleared only from there.
import { type Context, currentContext } from "../core/context.ts";
import { assertInternal, defineInterface, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { logBackgroundFailure } from "../core/log.ts";
import { wakeAfter, type Wakeup } from "../core/wakeups.ts";
import { abortableOf } from "./abortable.ts";
import { DOMException } from "./dom-exception.ts";
import { reportError } from "./event-target.ts";
import { asThrownByRuntime } from "./runtime-error.ts";

export type TimerCallback = (...values: unknown[]) => unknown;

export const GLOBAL_SCOPE = "ServiceWorkerGlobalScope";
const MAX_ACTIVE_TIMERS = 10_000;
const MAX_DELAY_MS = 100 * 365 * 86_400_000;

interface ContextTimers {
  readonly active: Map<number, Wakeup>;
  started: number;
}

const timersByContext = new WeakMap<Context, ContextTimers>();
let lastId = 0;

/** Returns the timer's id. What `callback` throws is logged. */
export function startTimer(delayMs: number, repeats: boolean, callback: () => void, wake = wakeAfter): number {
  const context = currentContext();
  let timers = timersByContext.get(context);
  if (timers === undefined) timersByContext.set(context, (timers = { active: new Map(), started: 0 }));
  const { active } = timers;
  if (active.size >= MAX_ACTIVE_TIMERS) {
    throw new DOMException(
      `You have exceeded the number of active timeouts you may set. max active timeouts: ${MAX_ACTIVE_TIMERS}, ` +
        `current active timeouts: ${active.size}, finished timeouts: ${timers.started - active.size}`,
      "QuotaExceededError",
    );
  }
  timers.started++;
  const id = ++lastId;
  const wholeMs = delayMs > 0 ? Math.trunc(Math.min(delayMs, MAX_DELAY_MS)) : 0;
  const fire = (): void => {
    if (!repeats) active.delete(id);
    try {
      callback();
    } catch (error) {
      logBackgroundFailure(error);
    }
    if (repeats && active.has(id)) active.set(id, wake(wholeMs, fire));
  };
  active.set(id, wake(wholeMs, fire));
  return id;
}

export function stopTimer(id: number, context = currentContext()): void {
  const active = timersByContext.get(context)?.active;
  active?.get(id)?.cancel();
  active?.delete(id);
}

function schedule(method: string, callback: TimerCallback, delayMs: number, values: unknown[]): number {
  if (typeof callback !== "function") throw parameterError(GLOBAL_SCOPE, method, 1, "function");
  return startTimer(+delayMs, method === "setInterval", () => Reflect.apply(callback, globalThis, values));
}

export function setTimeout(callback: TimerCallback, delayMs = 0, ...values: unknown[]): number {
  return schedule("setTimeout", callback, delayMs, values);
}

export function setInterval(callback: TimerCallback, delayMs = 0, ...values: unknown[]): number {
  return schedule("setInterval", callback, delayMs, values);
}

export function clearTimeout(id?: number | null): void {
  if (id !== undefined && id !== null) stopTimer(+id);
}

export function clearInterval(id?: number | null): void {
  clearTimeout(id);
}

const settled = Promise.resolve();
const { then } = Promise.prototype;

/** Runs `step` as a microtask, in the current frame. */
export function defer(step: () => void): void {
  void then.call(settled, step);
}

export function queueMicrotask(callback: () => void): void {
  if (typeof callback !== "function") throw parameterError(GLOBAL_SCOPE, "queueMicrotask", 1, "function");
  defer(() => {
    try {
      callback();
    } catch (error) {
      reportError(error);
    }
  });
}

class Scheduler {
  constructor(key: unknown) {
    assertInternal(key);
  }

  wait(delayMs: number, options?: { signal?: object }): Promise<void> {
    const given = arguments.length;
    return new Promise((resolve, reject) => {
      if (given === 0) throw parameterError("Scheduler", "wait", 1, "number");
      const signal =
        isObject(options) && options.signal !== undefined ? abortableOf(options.signal, "WaitOptions") : undefined;
      if (signal?.aborted) throw asThrownByRuntime(signal.reason);
      const context = currentContext();
      const id = startTimer(+delayMs, false, () => {
        unsubscribe?.();
        resolve();
      });
      const unsubscribe = signal?.subscribe((reason) => {
        stopTimer(id, context);
        reject(asThrownByRuntime(reason));
      });
    });
  }
}
defineInterface(Scheduler, "Scheduler");

export const scheduler = new Scheduler(INTERNAL);
