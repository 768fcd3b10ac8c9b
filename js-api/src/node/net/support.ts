// What the network modules share: refusals, and the timer behind `setTimeout` on a socket or a request.
import { clearTimeout, setTimeout } from "../../web/timers.ts";
import { nodeError, outOfRange } from "../errors.ts";
import { validateNumber } from "../validators.ts";

const MAX_DELAY_MS = 2 ** 31 - 1;

export function optionNotImplemented(name: string): Error {
  return nodeError("ERR_OPTION_NOT_IMPLEMENTED", `The ${name} option is not implemented`);
}

/** Throws for the first of `names` that is given. */
export function refuseOptions(options: object, names: readonly string[], prefix = "options."): void {
  const given = names.find((name) => (Reflect.get(options, name) ?? false) !== false);
  if (given !== undefined) throw optionNotImplemented(prefix + given);
}

export function toDelayMs(value: unknown, name: string): number {
  validateNumber(value, name);
  if (value < 0 || !Number.isFinite(value)) throw outOfRange(name, "a non-negative finite number", value);
  return Math.min(value, MAX_DELAY_MS);
}

/** Calls back after a time without activity. */
export class IdleTimer {
  #delayMs = 0;
  #timer: number | undefined;

  constructor(readonly onIdle: () => void) {}

  /** 0 turns it off. */
  set(delayMs: number): void {
    this.#delayMs = delayMs;
    this.touch();
  }

  touch(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#timer = this.#delayMs > 0 ? setTimeout(this.onIdle, this.#delayMs) : undefined;
  }
}
