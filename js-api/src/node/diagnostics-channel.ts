// `node:diagnostics_channel`. unenv's has no stores, and publishes nothing from a trace.
import { defineInterface, parameterError } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { AsyncLocalStorage } from "./async-hooks.ts";
import { invalidArgType } from "./errors.ts";
import { type Callback, validateObject } from "./validators.ts";

type Name = string | symbol;

export class Channel {
  readonly #name: Name;
  readonly #subscribers = new Set<Callback>();
  readonly #stores = new Map<AsyncLocalStorage, Callback>();

  constructor(name: Name) {
    this.#name = name;
  }

  get hasSubscribers(): boolean {
    return this.#subscribers.size > 0;
  }

  publish(message: unknown): void {
    if (this.#subscribers.size === 0) return;
    for (const subscriber of Array.from(this.#subscribers)) subscriber(message, this.#name);
  }

  subscribe(subscriber: Callback): void {
    if (typeof subscriber !== "function") throw parameterError("Channel", "subscribe", 1, "function");
    this.#subscribers.add(subscriber);
  }

  unsubscribe(subscriber: Callback): void {
    this.#subscribers.delete(subscriber);
  }

  bindStore(store: AsyncLocalStorage, transform: Callback = (message) => message): void {
    if (!(store instanceof AsyncLocalStorage)) throw parameterError("Channel", "bindStore", 1, "AsyncLocalStorage");
    this.#stores.set(store, transform);
  }

  unbindStore(store: AsyncLocalStorage): void {
    this.#stores.delete(store);
  }

  runStores(message: unknown, callback: Callback, receiver: unknown = globalThis, ...values: unknown[]): unknown {
    const run = (): unknown => {
      this.publish(message);
      return Reflect.apply(callback, receiver, values);
    };
    const enter =
      (inner: () => unknown, [store, transform]: [AsyncLocalStorage, Callback]) =>
      () =>
        store.run(transform(message), inner);
    return [...this.#stores].reduceRight(enter, run)();
  }
}
defineInterface(Channel, "Channel");

const channels = new Map<Name, Channel>();
const isActive = Object.getOwnPropertyDescriptor(Channel.prototype, "hasSubscribers")!.get!;

export function channel(name: Name): Channel {
  const key = typeof name === "symbol" ? name : `${name}`;
  if (!channels.has(key)) channels.set(key, new Channel(key));
  return channels.get(key)!;
}

export const hasSubscribers = (name: Name): boolean => channels.has(name) && isActive.call(channel(name));
export const subscribe = (name: Name, subscriber: Callback): void => channel(name).subscribe(subscriber);
export const unsubscribe = (name: Name, subscriber: Callback): void => channels.get(name)?.unsubscribe(subscriber);

const STAGES = ["start", "end", "asyncStart", "asyncEnd", "error"] as const;
type Stages<Value> = Record<(typeof STAGES)[number], Value>;
type Trace = { result?: unknown; error?: unknown };

export class TracingChannel {
  declare readonly start: Channel;
  declare readonly end: Channel;
  declare readonly asyncStart: Channel;
  declare readonly asyncEnd: Channel;
  declare readonly error: Channel;

  constructor(source: string | Stages<unknown>) {
    if (typeof source !== "string") validateObject(source, "channels");
    for (const stage of STAGES) {
      const value = typeof source === "string" ? channel(`tracing:${source}:${stage}`) : source[stage];
      if (!(value instanceof Channel)) throw invalidArgType(`channels.${stage}`, "Channel", value);
      Object.defineProperty(this, stage, { value });
    }
  }

  get hasSubscribers(): boolean {
    return STAGES.some((stage) => isActive.call(this[stage]));
  }

  subscribe(subscribers: Partial<Stages<Callback>>): void {
    for (const stage of STAGES) if (subscribers[stage]) this[stage].subscribe(subscribers[stage]);
  }

  unsubscribe(subscribers: Partial<Stages<Callback>>): void {
    for (const stage of STAGES) if (subscribers[stage]) this[stage].unsubscribe(subscribers[stage]);
  }

  #fail(trace: Trace, error: unknown): unknown {
    trace.error = error;
    this.error.publish(trace);
    return error;
  }

  #run(trace: Trace, action: () => unknown): unknown {
    return this.start.runStores(trace, () => {
      let result: unknown;
      try {
        result = action();
      } catch (error) {
        throw this.#fail(trace, error);
      } finally {
        this.end.publish(trace);
      }
      return result;
    });
  }

  traceSync(action: Callback, trace: Trace = {}, receiver: unknown = globalThis, ...values: unknown[]): unknown {
    return this.#run(trace, () => (trace.result = action.apply(receiver, values)));
  }

  tracePromise(action: Callback, trace: Trace = {}, receiver: unknown = globalThis, ...values: unknown[]): unknown {
    const settled = (): void => {
      this.asyncStart.publish(trace);
      this.asyncEnd.publish(trace);
    };
    return this.#run(trace, () =>
      Promise.resolve(action.apply(receiver, values)).then(
        (result) => {
          trace.result = result;
          settled();
          return result;
        },
        (error: unknown) => {
          this.#fail(trace, error);
          settled();
          throw error;
        },
      ),
    );
  }

  traceCallback(
    action: Callback,
    position = -1,
    trace: Trace = {},
    receiver: unknown = globalThis,
    ...values: unknown[]
  ): unknown {
    const callback = values.at(position);
    if (typeof callback !== "function") throw invalidArgType("callback", "function", callback);
    const traced: Callback = (...results) => {
      if (results[0]) this.#fail(trace, results[0]);
      else trace.result = results[1];
      this.asyncStart.runStores(trace, () => {
        try {
          callback.apply(receiver, results);
        } finally {
          this.asyncEnd.publish(trace);
        }
      });
    };
    return this.#run(trace, () => action.apply(receiver, values.with(position, traced)));
  }
}

export const tracingChannel = (source: string | Stages<unknown>): TracingChannel => new TracingChannel(source);

if (!flags.diagnostics_channel_has_subscribers_getter) {
  for (const { prototype } of [Channel, TracingChannel]) {
    const { get } = Object.getOwnPropertyDescriptor(prototype, "hasSubscribers")!;
    Object.defineProperty(prototype, "hasSubscribers", { value: get, writable: true });
  }
}
