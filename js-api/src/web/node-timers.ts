// The timer globals under Node compatibility, which return objects.
import { type Context, currentContext } from "../core/context.ts";
import { assertInternal, defineInterface, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { inspect } from "./inspect.ts";
import { GLOBAL_SCOPE, startTimer, stopTimer, type TimerCallback } from "./timers.ts";

function describeReceived(value: unknown): string {
  if (value === undefined || value === null) return `${value}`;
  if (isObject(value)) return `an instance of ${value.constructor?.name ?? "Object"}`;
  return `type ${typeof value} (${inspect(value)})`;
}

export class Timeout {
  readonly #start: () => number;
  #id: number;
  #referenced = true;

  constructor(callback: TimerCallback, delayMs = 1, values: unknown[] = [], repeats = false) {
    if (typeof callback !== "function") {
      const message = `The "callback" argument must be of type function. Received ${describeReceived(callback)}`;
      throw Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_TYPE" });
    }
    this.#start = () => startTimer(+delayMs, repeats, () => Reflect.apply(callback, globalThis, values));
    this.#id = this.#start();
  }

  refresh(): this {
    stopTimer(this.#id);
    this.#id = this.#start();
    return this;
  }

  /** As in workerd, this changes only what `hasRef` says. */
  unref(): this {
    this.#referenced = false;
    return this;
  }

  ref(): this {
    this.#referenced = true;
    return this;
  }

  hasRef(): boolean {
    return this.#referenced;
  }

  close(): this {
    stopTimer(this.#id);
    return this;
  }

  [Symbol.dispose](): void {
    stopTimer(this.#id);
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }
}

export const timeoutGlobals = {
  setTimeout(callback: TimerCallback, delayMs?: number, ...values: unknown[]): Timeout {
    return new Timeout(callback, delayMs, values, false);
  },
  setInterval(callback: TimerCallback, delayMs?: number, ...values: unknown[]): Timeout {
    return new Timeout(callback, delayMs, values, true);
  },
  clearTimeout(timer: unknown): void {
    if (timer instanceof Timeout || typeof timer === "number") stopTimer(+timer);
  },
  clearInterval(timer: unknown): void {
    timeoutGlobals.clearTimeout(timer);
  },
};

export class Immediate {
  readonly #context: Context;
  readonly #id: number;

  constructor(key: unknown, run: () => void) {
    assertInternal(key);
    this.#context = currentContext();
    this.#id = startTimer(0, false, run);
  }

  // In workerd an immediate never keeps anything alive, whatever it is told.
  ref(): void {}

  unref(): void {}

  hasRef(): boolean {
    return false;
  }

  [Symbol.dispose](): void {
    stopTimer(this.#id, this.#context);
  }
}
defineInterface(Immediate, "Immediate");

export const immediateGlobals = {
  setImmediate(callback: TimerCallback, ...values: unknown[]): Immediate {
    if (typeof callback !== "function") throw parameterError(GLOBAL_SCOPE, "setImmediate", 1, "function");
    return new Immediate(INTERNAL, () => Reflect.apply(callback, globalThis, values));
  },
  clearImmediate(immediate: unknown): void {
    if (immediate instanceof Immediate) immediate[Symbol.dispose]();
    else if (immediate !== undefined && immediate !== null) {
      throw parameterError(GLOBAL_SCOPE, "clearImmediate", 1, "Immediate");
    }
  },
};
