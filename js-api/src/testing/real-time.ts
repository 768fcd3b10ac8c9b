// Keeps Vitest's timeouts and durations on real time, whatever a test does to the clock.
import { currentContext } from "../core/context.ts";
import { currentFrame } from "../core/frame.ts";
import { declareOps } from "../core/ops.ts";
import { Wakeup } from "../core/wakeups.ts";
import { Date, systemNow } from "../web/clock.ts";
import { performance } from "../web/performance.ts";
import { clearTimeout, queueMicrotask, startTimer, type TimerCallback } from "../web/timers.ts";
import { isShuffling } from "./shuffle.ts";

const ops = declareOps<{ op_test_wake_in_real_time(context: number, delayMs: number): number }>();

/** The description of the symbol under which Vitest keeps the timers for its own use, on the global object. */
const SAFE_TIMERS = "vitest:SAFE_TIMERS";

export function wakeInRealTime(delayMs: number, callback: () => void): Wakeup {
  const context = currentContext();
  return new Wakeup(context, ops.op_test_wake_in_real_time(context.id, delayMs), currentFrame(), callback);
}

function realTimers(): object {
  const starter =
    (repeats: boolean) =>
    (callback: TimerCallback, delayMs = 0, ...values: unknown[]): number =>
      startTimer(+delayMs, repeats, () => callback(...values), wakeInRealTime);
  const { setImmediate, clearImmediate, process } = globalThis as { [name: string]: unknown; process?: { nextTick: unknown } };
  const immediate = { setImmediate, clearImmediate, queueMicrotask, nextTick: process?.nextTick };
  return { ...immediate, setTimeout: starter(false), setInterval: starter(true), clearTimeout, clearInterval: clearTimeout };
}

/**
 * Vitest's modules take hold of the clock and the timers as they load, so that `vi.useFakeTimers()` cannot reach them.
 * Those that load before the returned function is called get the real ones.
 */
export function lendRealTime(): () => void {
  const [OwnSymbol, ownNow, timers] = [Symbol, Reflect.get(Date, "now"), realTimers()];
  globalThis.Symbol = new Proxy(OwnSymbol, {
    apply(_, __, [description]: [string?]) {
      const symbol = OwnSymbol(description);
      if (description === SAFE_TIMERS) Object.defineProperty(globalThis, symbol, { get: () => timers, set() {} });
      return symbol;
    },
  });
  // Vitest sets a timer by this clock, which must come at the same point whenever a shuffle is replayed.
  if (!isShuffling()) Reflect.set(Date, "now", systemNow);
  Object.defineProperty(performance, "now", { value: systemNow, configurable: true });
  return () => {
    globalThis.Symbol = OwnSymbol;
    Reflect.set(Date, "now", ownNow);
    Reflect.deleteProperty(performance, "now");
  };
}
