// `node:timers` and `node:timers/promises`.
import { immediateGlobals, Timeout, timeoutGlobals } from "../web/node-timers.ts";
import { AbortError } from "./errors.ts";
import { validateAbortSignal, validateBoolean, validateNumber, validateObject } from "./validators.ts";

interface Options {
  signal?: unknown;
  ref?: unknown;
}

function checkedSignal(options: Options, delayMs?: number) {
  if (delayMs !== undefined) validateNumber(delayMs, "delay");
  validateObject(options, "options");
  const { signal, ref } = options;
  validateAbortSignal(signal, "options.signal");
  if (ref !== undefined) validateBoolean(ref, "options.ref");
  if (signal?.aborted) throw new AbortError(undefined, { cause: signal.reason });
  return signal;
}

async function wait<Value>(
  delayMs: number | undefined,
  value?: Value,
  options: Options = {},
): Promise<Value | undefined> {
  const signal = checkedSignal(options, delayMs);
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      timer.close();
      reject(new AbortError(undefined, { cause: signal!.reason }));
    };
    const timer = new Timeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    }, delayMs);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

async function* repeat<Value>(
  delayMs?: number,
  value?: Value,
  options: Options = {},
): AsyncGenerator<Value | undefined> {
  const signal = checkedSignal(options, delayMs);
  let due = 0;
  let wake = (): void => {};
  const onAbort = (): void => {
    timer.close();
    wake();
  };
  const timer = new Timeout(() => ++due && wake(), delayMs, [], true);
  signal?.addEventListener("abort", onAbort, { once: true });
  try {
    while (!signal?.aborted) {
      if (due === 0) await new Promise<void>((resolve) => (wake = resolve));
      for (; due > 0; due--) yield value;
    }
    throw new AbortError(undefined, { cause: signal.reason });
  } finally {
    timer.close();
    signal?.removeEventListener("abort", onAbort);
  }
}

export const promises = {
  setTimeout: wait,
  setImmediate: (value?: unknown, options?: Options) => wait(0, value, options),
  setInterval: repeat,
  scheduler: { wait: (delayMs: number, options?: Options) => wait(delayMs, undefined, options), yield: () => wait(0) },
};

export { Timeout };

export default {
  ...timeoutGlobals,
  ...immediateGlobals,
  promises,
  active: (timer: unknown): void => void (timer instanceof Timeout && timer.refresh()),
  unenroll: timeoutGlobals.clearTimeout,
  enroll(): never {
    throw new Error("Not implemented. Please use setTimeout() instead.");
  },
};
