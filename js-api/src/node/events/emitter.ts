// `EventEmitter`. The npm package predates `captureRejections` and `errorMonitor`, and unenv's is a class, which
// libraries cannot inherit from with `EventEmitter.call(this)`. They also read `_events`, so it has Node's layout.
import { log, LogLevel } from "../../core/log.ts";
import { nodeError, outOfRange } from "../errors.ts";
import { requireNodeModule } from "../loader.ts";
import { nextTick } from "../process/for-packages.ts";
import { inspect } from "../util/inspect.ts";
import { validateBoolean, validateFunction } from "../validators.ts";

export type EventName = string | symbol;
export type Listener = ((...values: never[]) => unknown) & { listener?: Listener };
type Listeners = Listener | (Listener[] & { warned?: boolean });

export const captureRejectionSymbol = Symbol.for("nodejs.rejection");
export const errorMonitor = Symbol("events.errorMonitor");
const CAPTURES = Symbol("kCapture");

let defaultMaxListeners = 10;

export function checkedLimit(limit: unknown, name: string): number {
  if (typeof limit !== "number" || !(limit >= 0)) throw outOfRange(name, "a non-negative number", limit);
  return limit;
}

function listOf(listeners: Listeners | undefined): Listener[] {
  return listeners === undefined ? [] : typeof listeners === "function" ? [listeners] : listeners.slice();
}

function warnOfLeak(emitter: Emitter, type: EventName, count: number): void {
  const message = (target: string): string =>
    `Possible EventEmitter memory leak detected. ${count} ${String(type)} listeners added to ${target}. Use ` +
    "emitter.setMaxListeners() to increase limit";
  log(LogLevel.Info, message("an EventEmitter"));
  const warning = new Error(message(inspect(emitter, { depth: -1 })));
  Object.assign(warning, { name: "MaxListenersExceededWarning", emitter, type, count });
  requireNodeModule<{ emitWarning?(warning: Error): void }>("process")?.emitWarning?.(warning);
}

function add<Target extends Emitter>(emitter: Target, type: EventName, listener: Listener, first: boolean): Target {
  validateFunction(listener as unknown, "listener");
  if (emitter._events?.newListener !== undefined) emitter.emit("newListener", type, listener.listener ?? listener);
  if (emitter._events === undefined) clear(emitter);
  const events = emitter._events!;
  const existing = events[type];
  if (existing === undefined) {
    events[type] = listener;
    emitter._eventsCount++;
    return emitter;
  }
  const list: Listener[] & { warned?: boolean } = (events[type] =
    typeof existing === "function" ? [existing] : existing);
  if (first) list.unshift(listener);
  else list.push(listener);
  const limit = emitter._maxListeners ?? defaultMaxListeners;
  if (limit > 0 && list.length > limit && !list.warned) {
    list.warned = true;
    warnOfLeak(emitter, type, list.length);
  }
  return emitter;
}

function clear(emitter: Emitter): void {
  emitter._events = Object.create(null);
  emitter._eventsCount = 0;
}

function forget(emitter: Emitter, type: EventName): void {
  if (--emitter._eventsCount === 0) clear(emitter);
  else delete emitter._events![type];
}

function onlyOnce(emitter: Emitter, type: EventName, listener: Listener): Listener {
  validateFunction(listener as unknown, "listener");
  let fired = false;
  const wrapper = (...values: unknown[]): unknown => {
    if (fired) return undefined;
    fired = true;
    emitter.removeListener(type, wrapper);
    return Reflect.apply(listener, emitter, values);
  };
  wrapper.listener = listener;
  return wrapper;
}

function reportRejection(emitter: Emitter, error: unknown, type: EventName, values: unknown[]): void {
  const handler: unknown = Reflect.get(emitter, captureRejectionSymbol);
  if (typeof handler === "function") return handler.call(emitter, error, type, ...values);
  // A rejecting "error" listener must not start a loop.
  const captured = emitter[CAPTURES];
  emitter[CAPTURES] = false;
  try {
    emitter.emit("error", error);
  } finally {
    emitter[CAPTURES] = captured;
  }
}

function call(emitter: Emitter, listener: Listener, type: EventName, values: unknown[]): void {
  const result = Reflect.apply(listener, emitter, values) as PromiseLike<unknown> | undefined;
  if (result === undefined || result === null || !emitter[CAPTURES]) return;
  try {
    const { then } = result;
    if (typeof then === "function")
      then.call(result, undefined, (error) => nextTick(reportRejection, emitter, error, type, values));
  } catch (error) {
    emitter.emit("error", error);
  }
}

/** Gives `EventEmitter` its prototype and its type. */
class Emitter {
  declare _events: Record<EventName, Listeners | undefined> | undefined;
  declare _eventsCount: number;
  declare _maxListeners: number | undefined;
  declare [CAPTURES]: boolean;
  declare on: (type: EventName, listener: Listener) => this;
  declare off: (type: EventName, listener: Listener) => this;

  setMaxListeners(limit: number): this {
    this._maxListeners = checkedLimit(limit, "n");
    return this;
  }

  getMaxListeners(): number {
    return this._maxListeners ?? defaultMaxListeners;
  }

  emit(type: EventName, ...values: unknown[]): boolean {
    if (type === "error" && this._events?.[errorMonitor] !== undefined) this.emit(errorMonitor, ...values);
    const listeners = this._events?.[type];
    if (typeof listeners === "function") call(this, listeners, type, values);
    else if (listeners !== undefined) for (const listener of listeners.slice()) call(this, listener, type, values);
    else if (type === "error") {
      const [context] = values;
      if (context instanceof Error) throw context;
      throw Object.assign(nodeError("ERR_UNHANDLED_ERROR", `Unhandled error. (${inspect(context)})`), { context });
    }
    return listeners !== undefined;
  }

  addListener(type: EventName, listener: Listener): this {
    return add(this, type, listener, false);
  }

  prependListener(type: EventName, listener: Listener): this {
    return add(this, type, listener, true);
  }

  once(type: EventName, listener: Listener): this {
    this.on(type, onlyOnce(this, type, listener));
    return this;
  }

  prependOnceListener(type: EventName, listener: Listener): this {
    this.prependListener(type, onlyOnce(this, type, listener));
    return this;
  }

  removeListener(type: EventName, listener: Listener): this {
    validateFunction(listener as unknown, "listener");
    const events = this._events;
    const listeners = events?.[type];
    if (events === undefined || listeners === undefined) return this;
    const list = typeof listeners === "function" ? [listeners] : listeners;
    const index = list.findLastIndex((candidate) => candidate === listener || candidate.listener === listener);
    if (index < 0) return this;
    const [removed] = list.splice(index, 1);
    if (list.length === 0) forget(this, type);
    else if (list.length === 1) events[type] = list[0];
    if (this._events?.removeListener !== undefined) this.emit("removeListener", type, removed.listener ?? listener);
    return this;
  }

  removeAllListeners(type?: EventName): this {
    const events = this._events;
    if (events === undefined) return this;
    if (arguments.length === 0) {
      if (events.removeListener !== undefined) {
        for (const name of Reflect.ownKeys(events)) if (name !== "removeListener") this.removeAllListeners(name);
        this.removeAllListeners("removeListener");
      }
      clear(this);
    } else if (events.removeListener !== undefined) {
      for (const listener of listOf(events[type!]).reverse()) this.removeListener(type!, listener);
    } else if (events[type!] !== undefined) forget(this, type!);
    return this;
  }

  listeners(type: EventName): Listener[] {
    return listOf(this._events?.[type]).map((listener) => listener.listener ?? listener);
  }

  rawListeners(type: EventName): Listener[] {
    return listOf(this._events?.[type]);
  }

  listenerCount(type: EventName): number {
    const listeners = this._events?.[type];
    return typeof listeners === "function" ? 1 : (listeners?.length ?? 0);
  }

  eventNames(): EventName[] {
    return this._eventsCount > 0 ? Reflect.ownKeys(this._events ?? {}) : [];
  }
}

interface Options {
  captureRejections?: boolean;
}

export type EventEmitter = Emitter;

export const EventEmitter = function (this: Emitter, options?: Options) {
  EventEmitter.init.call(this, options);
  return this;
} as unknown as {
  new (options?: Options): Emitter;
  prototype: Emitter;
  defaultMaxListeners: number;
  init(this: Emitter, options?: Options): void;
};
Object.defineProperty(EventEmitter, "name", { value: "EventEmitter" });

const { prototype } = EventEmitter;
// Enumerable, since libraries mix them in with `Object.assign`.
for (const name of Object.getOwnPropertyNames(Emitter.prototype)) {
  if (name !== "constructor") Reflect.set(prototype, name, Reflect.get(Emitter.prototype, name));
}
Object.assign(prototype, { on: prototype.addListener, off: prototype.removeListener });
Object.assign(prototype, { _events: undefined, _eventsCount: 0, _maxListeners: undefined });
Object.defineProperty(prototype, CAPTURES, { value: false, writable: true });

EventEmitter.init = function (options) {
  if (this._events === undefined || this._events === Object.getPrototypeOf(this)._events) clear(this);
  this._maxListeners ??= undefined;
  Reflect.set(this, "domain", null);
  if (options?.captureRejections) validateBoolean(options.captureRejections, "options.captureRejections");
  this[CAPTURES] = options?.captureRejections || prototype[CAPTURES];
};

Object.defineProperties(EventEmitter, {
  captureRejections: {
    enumerable: true,
    get: () => prototype[CAPTURES],
    set(value: unknown) {
      validateBoolean(value, "EventEmitter.captureRejections");
      prototype[CAPTURES] = value;
    },
  },
  defaultMaxListeners: {
    enumerable: true,
    get: () => defaultMaxListeners,
    set(limit: unknown) {
      defaultMaxListeners = checkedLimit(limit, "defaultMaxListeners");
    },
  },
});
