// `node:events`: the functions that work on both an `EventEmitter` and an `EventTarget`.
import type { AbortSignal } from "../../web/abort.ts";
import { EventTarget } from "../../web/event-target.ts";
import { queueMicrotask } from "../../web/timers.ts";
import { AsyncResource } from "../async-hooks.ts";
import { AbortError, invalidArgType } from "../errors.ts";
import { type Callback, validateAbortSignal, validateFunction, validateObject } from "../validators.ts";
import { captureRejectionSymbol, checkedLimit, errorMonitor, EventEmitter, type EventName } from "./emitter.ts";

type Source = Partial<EventEmitter> & Partial<Record<"addEventListener" | "removeEventListener", Callback>>;

/** Listeners that come and go together. */
class Subscriptions {
  readonly #undo: (() => unknown)[] = [];

  add(source: Source, type: EventName, listener: Callback): void {
    if (typeof source.on === "function") {
      source.on(type, listener);
      this.#undo.push(() => source.removeListener!(type, listener));
    } else if (typeof source.addEventListener === "function") {
      source.addEventListener(type, listener);
      this.#undo.push(() => source.removeEventListener!(type, listener));
    } else throw invalidArgType("emitter", "EventEmitter", source);
  }

  /** Calls `fail` on an "error" event, unless that is the awaited `type`, and on an abort. */
  addFailures(source: Source, type: EventName, signal: AbortSignal | undefined, fail: (error: unknown) => void): void {
    if (type !== "error" && typeof source.on === "function") this.add(source, "error", fail);
    if (signal) this.add(signal as Source, "abort", () => fail(new AbortError(undefined, { cause: signal.reason })));
  }

  end(): void {
    for (const undo of this.#undo.splice(0)) undo();
  }
}

function liveSignal(signal: unknown): AbortSignal | undefined {
  validateAbortSignal(signal, "options.signal");
  if (signal?.aborted) throw new AbortError(undefined, { cause: signal.reason });
  return signal;
}

async function once(source: Source, type: EventName, options: { signal?: unknown } = {}): Promise<unknown[]> {
  validateObject(options, "options");
  const signal = liveSignal(options.signal);
  const subscriptions = new Subscriptions();
  return new Promise((resolve, reject) => {
    subscriptions.add(source, type, (...values) => {
      subscriptions.end();
      resolve(values);
    });
    subscriptions.addFailures(source, type, signal, (error) => {
      subscriptions.end();
      reject(error);
    });
  });
}

function on(
  source: Source,
  type: EventName,
  options?: { signal?: unknown; close?: EventName[] },
): AsyncIterable<unknown[]> {
  type Result = IteratorResult<unknown[], undefined>;
  const signal = liveSignal(options?.signal);
  const subscriptions = new Subscriptions();
  const unread: unknown[][] = [];
  const readers: PromiseWithResolvers<Result>[] = [];
  let finished = false;
  let failure: { error: unknown } | undefined;

  const finish = async (): Promise<Result> => {
    finished = true;
    subscriptions.end();
    for (const reader of readers.splice(0)) reader.resolve({ value: undefined, done: true });
    return { value: undefined, done: true };
  };
  const fail = (error: unknown): void => {
    if (readers.length > 0) readers.shift()!.reject(error);
    else failure = { error };
    void finish();
  };
  subscriptions.add(source, type, (...value) =>
    readers.length > 0 ? readers.shift()!.resolve({ value, done: false }) : void unread.push(value),
  );
  subscriptions.addFailures(source, type, signal, fail);
  for (const closing of options?.close ?? []) subscriptions.add(source, closing, finish);

  const iterator = {
    next(): Promise<Result> {
      if (unread.length > 0) return Promise.resolve({ value: unread.shift()!, done: false });
      const failed = failure;
      failure = undefined;
      if (failed) return Promise.reject(failed.error);
      if (finished) return finish();
      const reader = Promise.withResolvers<Result>();
      readers.push(reader);
      return reader.promise;
    },
    return: finish,
    throw(error: unknown): void {
      if (!(error instanceof Error)) throw invalidArgType("EventEmitter.AsyncIterator", "Error", error);
      fail(error);
    },
  };
  return Object.setPrototypeOf(iterator, Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}.prototype)));
}

function addAbortListener(signal: unknown, listener: unknown): Disposable {
  if (signal === undefined) throw invalidArgType("signal", "AbortSignal", signal);
  validateAbortSignal(signal, "signal");
  validateFunction(listener, "listener");
  if (signal!.aborted) queueMicrotask(listener);
  else signal!.addEventListener("abort", listener, { once: true });
  return { [Symbol.dispose]: () => signal!.removeEventListener("abort", listener) };
}

function getEventListeners(source: Source, type: EventName): unknown[] {
  if (typeof source.listeners === "function") return source.listeners(type);
  // workerd does not show an `EventTarget`'s listeners.
  if (source instanceof EventTarget) return [];
  throw invalidArgType("emitter", ["EventEmitter", "EventTarget"], source);
}

function setMaxListeners(limit = EventEmitter.defaultMaxListeners, ...sources: Source[]): void {
  checkedLimit(limit, "n");
  if (sources.length === 0) EventEmitter.defaultMaxListeners = limit;
  for (const source of sources) {
    if (typeof source.setMaxListeners === "function") source.setMaxListeners(limit);
    else if (!(source instanceof EventTarget))
      throw invalidArgType("eventTargets", ["EventEmitter", "EventTarget"], source);
  }
}

class EventEmitterAsyncResource extends EventEmitter {
  readonly #resource = Object.assign(new AsyncResource(), { eventEmitter: this });

  get asyncResource(): AsyncResource {
    return this.#resource;
  }

  override emit(type: EventName, ...values: unknown[]): boolean {
    return this.#resource.runInAsyncScope(() => super.emit(type, ...values)) as boolean;
  }
}

export default Object.assign(EventEmitter, {
  addAbortListener,
  captureRejectionSymbol,
  errorMonitor,
  EventEmitter,
  EventEmitterAsyncResource,
  getEventListeners,
  getMaxListeners: (emitter: EventEmitter): number => EventEmitter.prototype.getMaxListeners.call(emitter),
  listenerCount: (emitter: EventEmitter, type: EventName): number =>
    (emitter.listenerCount ?? EventEmitter.prototype.listenerCount).call(emitter, type),
  on,
  once,
  setMaxListeners,
  usingDomains: false,
});
