// `AbortController` and `AbortSignal`.
import { assertInternal, defineInterface, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { Abortable, recognizeSignals } from "./abortable.ts";
import { DOMException } from "./dom-exception.ts";
import { defineHandlers, EventTarget, fireEvent } from "./event-target.ts";
import { Event } from "./event.ts";
import { startTimer } from "./timers.ts";

class SignalState extends Abortable {
  /** The signals from `AbortSignal.any` that follow this one. */
  dependents: Set<AbortSignal> | undefined;
  /** For such a signal, those that it follows. None of them follows another. */
  sources: Set<AbortSignal> | undefined;
}

export let isAbortSignal: (value: unknown) => value is AbortSignal;
let stateOf: (signal: AbortSignal) => SignalState;

export class AbortSignal extends EventTarget {
  readonly #state = new SignalState();

  static {
    isAbortSignal = (value): value is AbortSignal => isObject(value) && #state in value;
    stateOf = (signal) => signal.#state;
    recognizeSignals((value) => (isAbortSignal(value) ? value.#state : undefined));
  }

  constructor(key: unknown) {
    assertInternal(key);
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = createSignal();
    abortSignal(signal, reason);
    return signal;
  }

  static timeout(delayMs: number): AbortSignal {
    if (arguments.length === 0) throw parameterError("AbortSignal", "timeout", 1, "number");
    const signal = createSignal();
    startTimer(+delayMs, false, () =>
      abortSignal(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")),
    );
    return signal;
  }

  static any(signals: readonly AbortSignal[]): AbortSignal {
    if (!Array.isArray(signals)) throw parameterError("AbortSignal", "any", 1, "Array");
    const states = Array.from(signals, (signal: unknown, index) => {
      if (isAbortSignal(signal)) return signal.#state;
      throw new TypeError(
        `Incorrect type for array element ${index}: the provided value is not of type 'AbortSignal'.`,
      );
    });
    const aborted = states.find((state) => state.aborted);
    if (aborted) return AbortSignal.abort(aborted.reason);
    const dependent = createSignal();
    const sources = new Set(states.flatMap((state, index) => [...(state.sources ?? [signals[index]])]));
    for (const source of sources) (source.#state.dependents ??= new Set()).add(dependent);
    dependent.#state.sources = sources;
    return dependent;
  }

  get aborted(): boolean {
    return this.#state.aborted;
  }

  get reason(): unknown {
    return this.#state.reason;
  }

  throwIfAborted(): void {
    if (this.#state.aborted) throw this.#state.reason;
  }
}
defineHandlers(AbortSignal, ["abort"]);
defineInterface(AbortSignal, "AbortSignal");

export function createSignal(): AbortSignal {
  return new AbortSignal(INTERNAL);
}

/** `react` runs before the signal's listeners, and never if it is aborted already. Returns what unsubscribes. */
export function onAbort(signal: AbortSignal, react: (reason: unknown) => void): () => void {
  return stateOf(signal).subscribe(react);
}

export function abortSignal(signal: AbortSignal, reason?: unknown): void {
  if (stateOf(signal).aborted) return;
  if (reason === undefined) reason = new DOMException("The operation was aborted", "AbortError");
  const affected = [signal, ...(stateOf(signal).dependents ?? [])];
  for (const each of affected) {
    const state = stateOf(each);
    state.aborted = true;
    state.reason = reason;
    for (const source of state.sources ?? []) stateOf(source).dependents?.delete(each);
    state.sources = state.dependents = undefined;
  }
  for (const each of affected) {
    stateOf(each).notifySubscribers();
    fireEvent(each, new Event("abort"));
  }
}

export class AbortController {
  readonly #signal = createSignal();

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abortSignal(this.#signal, reason);
  }
}
defineInterface(AbortController, "AbortController");
