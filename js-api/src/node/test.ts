// `node:test`. As in workerd, it has the mocks and no runner.
import { invalidArgType, invalidArgValue } from "./errors.ts";
import { type Callback, validateBoolean, validateFunction, validateInteger, validateObject } from "./validators.ts";

interface Options {
  times?: number;
  getter?: boolean;
  setter?: boolean;
}

interface MockState {
  calls: object[];
  implementation: Callback;
  /** By the number of the call that they are for. */
  readonly once: Map<number, Callback>;
  readonly restore: () => void;
}

export class MockFunctionContext {
  readonly #state: MockState;

  constructor(state: MockState) {
    this.#state = state;
  }

  get calls(): object[] {
    return [...this.#state.calls];
  }

  callCount(): number {
    return this.#state.calls.length;
  }

  mockImplementation(implementation: unknown): void {
    validateFunction(implementation, "implementation");
    this.#state.implementation = implementation;
  }

  mockImplementationOnce(implementation: unknown, onCall = this.callCount()): void {
    validateFunction(implementation, "implementation");
    validateInteger(onCall, "onCall", this.callCount());
    this.#state.once.set(onCall, implementation);
  }

  resetCalls(): void {
    this.#state.calls = [];
  }

  restore(): void {
    this.#state.restore();
  }
}

function spyOn(original: Callback, state: MockState, times: number): Callback {
  if (times !== Infinity) validateInteger(times, "options.times", 1);
  const context = new MockFunctionContext(state);
  const record = (values: unknown[], receiver: unknown, newTarget?: Callback): unknown => {
    const number = state.calls.length;
    const implementation = state.once.get(number) ?? state.implementation;
    state.once.delete(number);
    if (number + 1 === times) state.restore();
    let [result, error]: unknown[] = [];
    try {
      result = newTarget
        ? Reflect.construct(implementation, values, newTarget)
        : Reflect.apply(implementation, receiver, values);
    } catch (thrown) {
      throw (error = thrown);
    } finally {
      const target = newTarget && original;
      state.calls.push({
        arguments: values,
        error,
        result,
        stack: new Error(),
        target,
        this: newTarget ? result : receiver,
      });
    }
    return result;
  };
  return new Proxy(original, {
    apply: (_, receiver, values) => record(values, receiver),
    construct: (_, values, newTarget) => record(values, undefined, newTarget as Callback) as object,
    get: (_, key, receiver) => (key === "mock" ? context : Reflect.get(original, key, receiver)),
  });
}

/** The options may take the place of the implementation. */
function sortArguments(implementation: unknown, options: unknown): [Callback | undefined, Options] {
  if (typeof implementation === "object" && implementation !== null) return [undefined, implementation];
  if (implementation !== undefined) validateFunction(implementation, "implementation");
  validateObject(options, "options");
  return [implementation, options];
}

function findDescriptor(owner: object | null, name: PropertyKey): PropertyDescriptor | undefined {
  return owner === null
    ? undefined
    : (Object.getOwnPropertyDescriptor(owner, name) ?? findDescriptor(Object.getPrototypeOf(owner), name));
}

export class MockTracker {
  #restorers: (() => void)[] = [];

  fn(original: unknown = function () {}, implementation?: unknown, options: unknown = {}): Callback {
    if (typeof original === "object" && original !== null) return this.fn(undefined, undefined, original);
    validateFunction(original, "original");
    const [replacement = original, { times = Infinity }] = sortArguments(implementation, options);
    const restore = (): void => void (state.implementation = original);
    const state: MockState = { calls: [], implementation: replacement, once: new Map(), restore };
    this.#restorers.push(restore);
    return spyOn(original, state, times);
  }

  method(owner: object, name: unknown, implementation?: unknown, options: unknown = {}): Callback {
    if (typeof name !== "string" && typeof name !== "symbol")
      throw invalidArgType("methodName", ["string", "symbol"], name);
    if (typeof owner !== "function") validateObject(owner, "object");
    const [replacement, { getter = false, setter = false, times = Infinity }] = sortArguments(implementation, options);
    validateBoolean(getter, "options.getter");
    validateBoolean(setter, "options.setter");
    if (getter && setter) throw invalidArgValue("options.setter", setter, "cannot be used with 'options.getter'");
    const slot = getter ? "get" : setter ? "set" : "value";
    const descriptor = findDescriptor(owner, name);
    const original: unknown = descriptor?.[slot];
    if (typeof original !== "function") throw invalidArgValue("methodName", original, "must be a method");
    const restore = (): void => void Object.defineProperty(owner, name, descriptor!);
    const state = { calls: [], implementation: replacement ?? (original as Callback), once: new Map(), restore };
    const spy = spyOn(original as Callback, state, times);
    Object.defineProperty(owner, name, { ...descriptor, [slot]: spy });
    this.#restorers.push(restore);
    return spy;
  }

  #accessor(
    kind: "getter" | "setter",
    owner: object,
    name: unknown,
    implementation: unknown,
    options: unknown,
  ): Callback {
    const [replacement, given] = sortArguments(implementation, options);
    if (given[kind] === false) throw invalidArgValue(`options.${kind}`, false, "cannot be false");
    return this.method(owner, name, replacement, { ...given, [kind]: true });
  }

  getter(owner: object, name: unknown, implementation?: unknown, options: unknown = {}): Callback {
    return this.#accessor("getter", owner, name, implementation, options);
  }

  setter(owner: object, name: unknown, implementation?: unknown, options: unknown = {}): Callback {
    return this.#accessor("setter", owner, name, implementation, options);
  }

  restoreAll(): void {
    for (const restore of this.#restorers) restore();
  }

  reset(): void {
    this.restoreAll();
    this.#restorers = [];
  }
}

export const mock = new MockTracker();
