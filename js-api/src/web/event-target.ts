// `EventTarget`, the global scope's listeners, and the reporting of errors that no caller can catch.
import { defineInterface, fieldError, isObject, parameterError } from "../core/conversions.ts";
import { describeThrown } from "../core/failure.ts";
import { flags } from "../core/flags.ts";
import { logUncaught, traceOf } from "../core/log.ts";
import { type Abortable, abortableOf } from "./abortable.ts";
import { DOMException } from "./dom-exception.ts";
import { ErrorEvent } from "./event-types.ts";
import { type Event, type EventState, eventState } from "./event.ts";

type Callback = (event: never) => unknown;
export type EventListener = Callback | { handleEvent: Callback };
export type ListenerOptions = boolean | { capture?: boolean; passive?: boolean; once?: boolean; signal?: object };

interface Listener {
  /** What Workers code passed. With `captures`, it tells one listener from another. */
  readonly identity: object;
  readonly captures: boolean;
  readonly callback: Callback;
  readonly receiver: unknown;
  readonly once: boolean;
  passive: boolean;
  stopFollowingSignal: (() => void) | undefined;
  removed: boolean;
}

/** The listeners for one type of event, by identity, in order of addition. */
interface Listeners {
  capturing: Map<object, Listener> | undefined;
  readonly others: Map<object, Listener>;
}

/** One target's listeners. */
class Registry {
  readonly byType = new Map<string, Listeners>();
  /** The values of handler attributes such as `onabort`, which take their place among the listeners. */
  attributes: Map<string, { value: object }> | undefined;
  onChange: ((type: string) => void) | undefined;

  /** Returns nothing if such a listener is there already. */
  add(
    type: string,
    identity: object,
    captures: boolean,
    callback: Callback,
    receiver: unknown,
    once: boolean,
  ): Listener | undefined {
    let listeners = this.byType.get(type);
    if (listeners === undefined) this.byType.set(type, (listeners = { capturing: undefined, others: new Map() }));
    const group = captures ? (listeners.capturing ??= new Map()) : listeners.others;
    if (group.has(identity)) return undefined;
    const listener: Listener = {
      identity,
      captures,
      callback,
      receiver,
      once,
      passive: false,
      stopFollowingSignal: undefined,
      removed: false,
    };
    group.set(identity, listener);
    this.onChange?.(type);
    return listener;
  }

  remove(type: string, identity: object, captures: boolean): void {
    const listeners = this.byType.get(type);
    const group = captures ? listeners?.capturing : listeners?.others;
    const listener = group?.get(identity);
    if (!listeners || !group || !listener) return;
    listener.removed = true;
    listener.stopFollowingSignal?.();
    group.delete(identity);
    if (listeners.others.size === 0 && !listeners.capturing?.size) this.byType.delete(type);
    this.onChange?.(type);
  }

  /** In the order in which they are called. */
  snapshot(type: string): Listener[] {
    const listeners = this.byType.get(type);
    if (listeners === undefined) return [];
    const others = [...listeners.others.values()];
    return listeners.capturing ? [...listeners.capturing.values(), ...others] : others;
  }
}

function capturesWith(options: ListenerOptions | undefined): boolean {
  return !!(isObject(options) ? options.capture : options);
}

const globalRegistry = new Registry();
let registryOf: (target: object) => Registry;

export class EventTarget {
  #registry: Registry | undefined;

  static {
    registryOf = (target) =>
      target === globalThis ? globalRegistry : ((target as EventTarget).#registry ??= new Registry());
  }

  addEventListener(type: string, handler: EventListener | null, options?: ListenerOptions): void {
    const target = this ?? globalThis;
    const registry = registryOf(target);
    if (arguments.length === 0) throw parameterError("EventTarget", "addEventListener", 1, "string");
    type = `${type}`;
    if (arguments.length > 1 && (handler === null || handler === undefined)) return;
    if (!isObject(handler)) throw parameterError("EventTarget", "addEventListener", 2, "function or HandlerObject");
    const callback = typeof handler === "function" ? handler : handler.handleEvent;
    if (typeof callback !== "function") throw fieldError("HandlerObject", "handleEvent", "function");

    let once = false;
    let signal: Abortable | undefined;
    if (isObject(options)) {
      once = !!options.once;
      if (options.signal !== undefined) signal = abortableOf(options.signal, "AddEventListenerOptions");
    }
    if (signal?.aborted) return;
    const captures = capturesWith(options);
    const receiver = !flags.set_event_target_this ? globalThis : callback === handler ? target : handler;
    const listener = registry.add(type, handler, captures, callback, receiver, once);
    if (listener === undefined) return;
    listener.passive = isObject(options) && !!options.passive;
    listener.stopFollowingSignal = signal?.subscribe(() => registry.remove(type, handler, captures));
  }

  removeEventListener(type: string, handler: EventListener | null, options?: ListenerOptions): void {
    const registry = registryOf(this ?? globalThis);
    if (arguments.length === 0) throw parameterError("EventTarget", "removeEventListener", 1, "string");
    if (arguments.length > 1 && (handler === null || handler === undefined)) return;
    if (!isObject(handler)) throw parameterError("EventTarget", "removeEventListener", 2, "Object");
    registry.remove(`${type}`, handler, capturesWith(options));
  }

  dispatchEvent(event: Event): boolean {
    const state = eventState(event);
    if (state === undefined) throw parameterError("EventTarget", "dispatchEvent", 1, "Event");
    return dispatch(this ?? globalThis, event, state, flags.spec_compliant_dispatch_exceptions);
  }
}
defineInterface(EventTarget, "EventTarget");

/**
 * Dispatches an event of the runtime's own. False means that a listener prevented its default. A listener's error is
 * thrown from here, unless `reportErrors`.
 */
export function fireEvent(
  target: object,
  event: Event,
  reportErrors = flags.spec_compliant_dispatch_exceptions,
): boolean {
  const state = eventState(event) as EventState;
  state.trusted = true;
  return dispatch(target, event, state, reportErrors);
}

function dispatch(target: object, event: Event, state: EventState, reportErrors: boolean): boolean {
  if (state.dispatching) throw new DOMException("The event is already being dispatched.", "InvalidStateError");
  const registry = registryOf(target);
  const { type } = state;
  state.dispatching = true;
  state.target = target;
  state.prevented = false;
  try {
    const listeners = registry.snapshot(type);
    // workerd treats an `on<type>` property of any target as its first listener.
    const property: unknown = registry.attributes?.has(type) ? undefined : Reflect.get(target, `on${type}`);
    if (typeof property === "function") invoke(property as Callback, target, event, state, reportErrors);
    for (const listener of listeners) {
      if (state.listenersSkipped) break;
      if (listener.removed) continue;
      if (listener.once) registry.remove(type, listener.identity, listener.captures);
      state.passive = listener.passive;
      invoke(listener.callback, listener.receiver, event, state, reportErrors);
    }
  } finally {
    state.dispatching = state.passive = false;
  }
  return !state.prevented;
}

function invoke(callback: Callback, receiver: unknown, event: Event, state: EventState, reportErrors: boolean): void {
  try {
    if (Reflect.apply(callback, receiver, [event]) === true) state.prevented = true;
  } catch (error) {
    if (!reportErrors) throw error;
    state.reported ??= { error };
    reportError(error);
  }
}

export function hasListeners(target: object, type: string): boolean {
  return registryOf(target).byType.has(type);
}

/** Calls back after each addition or removal of a listener. */
export function watchListeners(target: EventTarget, onChange: (type: string) => void): void {
  registryOf(target).onChange = onChange;
}

/** Gives a class an attribute such as `onabort` for each type of event. */
export function defineHandlers({ prototype }: { readonly prototype: EventTarget }, types: readonly string[]): void {
  for (const type of types) {
    Object.defineProperty(prototype, `on${type}`, {
      get(this: EventTarget): object | null {
        return registryOf(this).attributes?.get(type)?.value ?? null;
      },
      set(this: EventTarget, value: unknown) {
        setHandler(this, type, value);
      },
      enumerable: true,
      configurable: true,
    });
  }
}

function setHandler(target: EventTarget, type: string, value: unknown): void {
  const registry = registryOf(target);
  const attributes = (registry.attributes ??= new Map());
  const existing = attributes.get(type);
  if (!isObject(value)) {
    attributes.delete(type);
    if (existing) registry.remove(type, existing, false);
  } else if (existing) {
    existing.value = value;
  } else {
    const attribute = { value };
    const callback = (event: Event): unknown =>
      typeof attribute.value === "function" ? Reflect.apply(attribute.value, target, [event]) : undefined;
    attributes.set(type, attribute);
    registry.add(type, attribute, false, callback, target, false);
  }
}

let reporting = false;

/** Tells the global scope's "error" listeners, then the log unless one of them prevents it. */
export function reportError(error: unknown): void {
  if (arguments.length === 0) throw parameterError("ServiceWorkerGlobalScope", "reportError", 1, "Value");
  if (reporting) return logUncaught(error);
  const trace = traceOf(error instanceof Error ? error : new Error());
  const [, filename, line, column] = /^ +at (?:.* \()?(?!ext:)([^ ]+):(\d+):(\d+)\)?$/m.exec(trace) ?? [];
  const message = `Uncaught ${isObject(error) ? describeThrown(error) : String(error)}`;
  const event = new ErrorEvent("error", { message, filename, lineno: Number(line), colno: Number(column) - 1, error });
  reporting = true;
  try {
    if (fireEvent(globalThis, event)) logUncaught(error);
  } finally {
    reporting = false;
  }
}
