// What an `AbortSignal` means to the runtime, apart from its events.
import { fieldError } from "../core/conversions.ts";

export class Abortable {
  aborted = false;
  reason: unknown;
  /** `fetch` ignores the signal, so that passing a request on does not tie the subrequest to the client. */
  ignoredByFetch = false;
  #subscribers: Set<(reason: unknown) => void> | undefined;

  /** `react` runs before the signal's listeners. Returns the function that unsubscribes. */
  subscribe(react: (reason: unknown) => void): () => void {
    (this.#subscribers ??= new Set()).add(react);
    return () => void this.#subscribers?.delete(react);
  }

  notifySubscribers(): void {
    for (const react of this.#subscribers ?? []) react(this.reason);
    this.#subscribers = undefined;
  }
}

let find: (value: unknown) => Abortable | undefined;

/** `AbortSignal` is built on `EventTarget`, which takes signals, so it introduces itself here. */
export function recognizeSignals(finder: typeof find): void {
  find = finder;
}

/** The state of the `signal` field of the dictionary that workerd calls `owner`. */
export function abortableOf(signal: unknown, owner: string): Abortable {
  const abortable = find(signal);
  if (abortable === undefined) throw fieldError(owner, "signal", "AbortSignal");
  return abortable;
}
